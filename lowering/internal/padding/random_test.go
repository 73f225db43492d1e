package padding_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/tensor"
)

var graphs = flag.Int("graphs", 60, "how many random graphs to try")

// A value is float32, or int64 if it is whole. Its sizes are left to the graph, so some graphs are wrong at some lengths.
type value struct {
	name    string
	rank    int
	isWhole bool
}

// A generator adds random operators to a model.
type generator struct {
	*model
	*rand.Rand
	values []value
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (g *generator) like(v value, name string) value { return value{name, v.rank, v.isWhole} }

func (g *generator) as(x string, v value) string {
	if v.isWhole {
		return g.cast(x, tensor.Int64)
	}
	return g.cast(x, tensor.Float32)
}

// length is a number that may follow the length, along a line or not.
func (g *generator) length() string {
	small := g.number(int64(g.IntN(12) - 4))
	base := pick(g.Rand, g.past(), g.total(), g.size("mask", 1))
	switch g.IntN(8) {
	case 0, 1:
		return small
	case 2, 3:
		return base
	case 4:
		return g.op(pick(g.Rand, "Div", "Mod", "Mul"), base, g.number(int64(2+g.IntN(4))))
	}
	return g.op(pick(g.Rand, "Add", "Sub", "Min", "Max"), base, small)
}

func (g *generator) counting(v value, axis int) string {
	return g.op("Range", g.number(0), g.size(v.name, int64(axis)), g.number(1))
}

func (g *generator) transposed(v value, perm []int) string {
	return g.Node("Transpose", attributes{"perm": perm}, v.name)
}

func (g *generator) slice(v value, axis int) string {
	step := pick[int64](g.Rand, 1, 1, 1, 2, -1)
	start, end := pick(g.Rand, g.number(0), g.length(), g.length()), pick(g.Rand, g.number(math.MaxInt64), g.length())
	if step < 0 {
		start, end = end, pick(g.Rand, g.number(math.MinInt64), start)
	}
	return g.op("Slice", v.name, g.list(start), g.list(end), g.ints(int64(axis)), g.ints(step))
}

// rearrange moves the elements of a value.
func (g *generator) rearrange(v value, axis int) value {
	along := attributes{"axis": axis}
	switch g.IntN(11) {
	case 0:
		return g.like(v, g.transposed(v, g.Perm(v.rank)))
	case 1:
		return value{g.Node("Flatten", along, v.name), 2, v.isWhole}
	case 2:
		var sizes []string
		for _, d := range g.Perm(v.rank) {
			sizes = append(sizes, g.size(v.name, int64(d)))
		}
		sizes[axis] = pick(g.Rand, sizes[axis], g.number(-1))
		return g.like(v, g.op("Reshape", v.name, g.list(sizes...)))
	case 3:
		parts := []string{v.name, g.op("Neg", v.name), g.slice(v, axis)}
		return g.like(v, g.Node("Concat", along, pick(g.Rand, parts...), pick(g.Rand, parts...), v.name))
	case 4:
		indices := pick(g.Rand, g.ints(-1, 0), g.ints(3), g.op("Neg", g.counting(v, axis)), g.op("Range", g.past(), g.total(), g.number(1)))
		return g.like(v, g.Node("Gather", along, v.name, indices))
	case 5:
		wider := g.op("Unsqueeze", v.name, g.ints(0))
		shape := g.Node("Concat", attributes{"axis": 0}, g.list(g.length()), g.op("Shape", v.name))
		return g.like(v, g.Node("ReduceSum", attributes{"keepdims": 0}, g.op("Expand", wider, shape), g.ints(0)))
	case 6:
		rows := g.op("Unsqueeze", g.op("Div", g.counting(v, 0), g.number(2)), g.ints(1))
		return g.like(v, g.op("ScatterND", v.name, rows, g.op("Neg", g.op("GatherND", v.name, rows))))
	case 7:
		g.names++
		halves := []string{fmt.Sprint("first", g.names), fmt.Sprint("second", g.names)}
		g.NodeTo(halves, "Split", attributes{"axis": axis, "num_outputs": 2}, v.name)
		return g.like(v, pick(g.Rand, halves...))
	}
	return g.like(v, g.slice(v, axis))
}

// compute works on the elements of a value.
func (g *generator) compute(v value, axis int) value {
	position := g.op("Reshape", g.counting(v, axis), g.ints(append([]int64{-1}, slices.Repeat([]int64{1}, v.rank-1-axis)...)...))
	switch g.IntN(11) {
	case 0:
		return g.like(v, g.op(pick(g.Rand, "Add", "Mul", "Max"), v.name, g.as(pick(g.Rand, position, g.length()), v)))
	case 1:
		condition := g.op(pick(g.Rand, "Less", "Equal", "GreaterOrEqual", "Greater", "LessOrEqual"), pick(g.Rand, position, g.length()), g.length())
		return g.like(v, g.op("Where", condition, v.name, g.op("Neg", v.name)))
	case 2:
		return g.like(v, g.op(pick(g.Rand, "ReduceSum", "ReduceMax", "ReduceMin", "ReduceL1"), v.name, g.ints(int64(axis))))
	case 3:
		return value{g.Node(pick(g.Rand, "Softmax", "LogSoftmax"), attributes{"axis": axis}, g.cast(v.name, tensor.Float32)), v.rank, false}
	case 4:
		return g.like(v, g.Node("CumSum", attributes{"exclusive": g.IntN(2)}, v.name, g.number(int64(axis))))
	case 5:
		other := pick(g.Rand, g.values...)
		return value{g.op("Add", g.cast(v.name, tensor.Float32), g.cast(other.name, tensor.Float32)), max(v.rank, other.rank), false}
	case 6:
		return value{g.Node("LayerNormalization", attributes{"axis": axis, "epsilon": float32(1)}, g.cast(v.name, tensor.Float32), g.float(2)), v.rank, false}
	case 7:
		return g.like(v, g.op("Sub", g.as(g.op("ConstantOfShape", g.op("Shape", v.name)), v), v.name))
	}
	if v.rank < 2 {
		return value{g.op("Unsqueeze", v.name, g.ints(int64(g.IntN(2)))), 2, v.isWhole}
	}
	if g.IntN(3) == 0 {
		return g.like(v, g.Node("Trilu", attributes{"upper": g.IntN(2)}, v.name, g.length()))
	}
	perm := []int{0, 1, 2, 3}[:v.rank]
	slices.Reverse(perm[v.rank-2:])
	operands, first := []string{v.name, g.transposed(v, perm)}, g.IntN(2)
	return g.like(v, g.op("MatMul", operands[first], operands[1-first]))
}

// randomExample gives y a fixed shape unless it is for the host.
func randomExample(seed uint64, isHost bool) example {
	return example{build: func(m *model) string {
		g := &generator{model: m, Rand: rand.New(rand.NewPCG(seed, 1))}
		g.values = []value{{m.keys, 4, false}, {"pastKey", 4, false}, {"mask", 2, true}, {m.op("Range", g.length(), m.total(), m.number(1)), 1, true}}
		v := pick(g.Rand, g.values...)
		for range 1 + g.IntN(4) {
			v = pick(g.Rand, g.rearrange, g.compute)(v, g.IntN(v.rank))
			g.values = append(g.values, v)
		}
		m.more = []string{m.attend(m.bias())}
		if isHost {
			return v.name
		}
		return m.op("ReduceL1", m.op("CumSum", m.op("Reshape", v.name, m.ints(-1)), m.number(0)))
	}}
}

func TestRandomGraphsPaddedAndExact(t *testing.T) {
	names, all := []string{"by hand", "host", "7 tiles"}, targets(t)
	// The reference is the host, on which everything fits.
	tiles := all["7 tiles"]
	tiles.Target.TileBytes = 1 << 28
	all["7 tiles"] = tiles
	reused := 0
	for seed := range uint64(*graphs) {
		name := names[seed%3]
		t.Run(fmt.Sprint(seed, "/", name), func(t *testing.T) { reused += compareStreams(t, seed, all[name]) })
	}
	require.Greater(t, reused, *graphs, "too few steps ran on a padded program")
}

// compareStreams returns how many steps at a new length compiled nothing.
func compareStreams(t *testing.T, seed uint64, options devicex.Options) (reused int) {
	e, r := randomExample(seed, options.Target.IsHost()), rand.New(rand.NewPCG(seed, 2))
	exactDevice, err := e.tryDevice(t, exactOptions())
	if err != nil {
		return 0
	}
	// The last two start just short of a capacity.
	past := pick(r, 0, 0, 0, 3, 3, 9, 60, 252)
	exact, padded := newStream(t, exactDevice, exactOptions(), past), newStream(t, e.device(t, options), options, past)
	tokens, longest := pick(r, 1, 1, 2), past
	for range 9 {
		count := pick(r, tokens, tokens, tokens, tokens, tokens, tokens, 3, 0)
		inputs, isDropped := stepInputs(past, count), r.IntN(6) == 0
		// Truncating leaves these in the padding.
		if isDropped {
			inputs[2] = o.Tabulate(tensor.Float32, o.Dims(batch, heads, count, width), func([]int) float64 { return math.NaN() })
		}
		want, wantErr := exact.step(inputs)
		var got []tensor.Value
		compiled := compiles(func() { got, err = padded.step(inputs) })
		require.Equal(t, wantErr == nil, err == nil, "%d after %d: exact gives %v, and padded %v", count, past, wantErr, err)
		for i := 2; i < len(want) && !isDropped; i++ {
			require.NoError(t, compare.Values(got[i], want[i], compare.Tolerance{Relative: 1e-3, Absolute: 1e-3}), "output %d, %d after %d", i, count, past)
		}
		if err == nil && isDropped {
			past = max(past-r.IntN(3), 0)
			exact.truncate(past)
			padded.truncate(past)
		} else if err == nil {
			past += count
		}
		for i := range ties {
			requireClose(t, exact.cache(i), padded.cache(i), "cache %d at %d", i, past)
		}
		if past > longest && !compiled {
			reused++
		}
		longest = max(longest, past)
	}
	return reused
}
