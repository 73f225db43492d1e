package builtin_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/compare"
	"github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tilelib/attention"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/opx/builtin"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// An attendCase is an attention.Problem of values.
type attendCase struct {
	q, k, v, keep, bias *tensor.Tensor
	lengths             []int32
	// joined has the keys and values of the queries lie apart from those before them.
	joined bool
	// byColumns has every tensor stored with its last two dimensions swapped.
	byColumns bool
	attention.Rules
	options opx.Options
}

func (c attendCase) String() string {
	return fmt.Sprintf("%v q %v k %v v %v keep %t bias %t lengths %v joined %t by columns %t %+v",
		c.k.DType(), c.q.Shape(), c.k.Shape(), c.v.Shape(), c.keep != nil, c.bias != nil, c.lengths, c.joined, c.byColumns, c.Rules)
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomAttendCase has NaN wherever a sample's length makes an element irrelevant.
func randomAttendCase(r *rand.Rand, queries, capacity, width, valueWidth int) attendCase {
	sometimes := func() bool { return r.IntN(3) == 0 }
	batch, keyHeads := 1+r.IntN(2), 1+r.IntN(3)
	heads := keyHeads * oneOf(r, 1, 1, 2, 3, 4, 7, 16)
	dtype := oneOf(r, tensor.Float32, tensor.Float32, tensor.Float32, tensor.Float16, tensor.BFloat16, tensor.Float64)
	c := attendCase{q: tensortest.Random(r.Uint64(), dtype, batch, heads, queries, width), joined: sometimes() && capacity > queries}
	c.byColumns = r.IntN(6) == 0
	c.Rules = attention.Rules{Scale: oneOf[float32](r, 0.125, 1, -0.5), Fill: oneOf(r, float32(math.Inf(-1)), -3), Softcap: oneOf[float32](r, 0, 0, 2),
		Causal: !sometimes(), Past: max(capacity-queries, 0), Window: oneOf(r, 0, 0, 1+r.IntN(capacity+1)), ZeroNaN: sometimes(), ZeroHidden: sometimes()}
	if !sometimes() {
		for range oneOf(r, 1, batch) {
			c.lengths = append(c.lengths, int32(oneOf(r, r.IntN(capacity+1), r.IntN(capacity+1), r.IntN(min(queries, capacity)+1), capacity)))
		}
	}
	upToLength := func(keyAxis int, shape []int, value func() float64) *tensor.Tensor {
		return tensortest.Tabulate(dtype, shape, func(i []int) float64 {
			if c.lengths != nil && i[keyAxis] >= int(c.lengths[i[0]%len(c.lengths)]) {
				return math.NaN()
			}
			return value()
		})
	}
	uniform := func() float64 { return 2*r.Float64() - 1 }
	c.k = upToLength(2, []int{batch, keyHeads, capacity, width}, uniform)
	c.v = upToLength(2, []int{batch, keyHeads, capacity, valueWidth}, uniform)
	masks := []int{batch, oneOf(r, 1, heads), oneOf(r, 1, queries), capacity}
	if kept := oneOf(r, 0.7, 2/float64(capacity+2)); sometimes() {
		c.keep = tensortest.Tabulate(tensor.Bool, masks, func([]int) float64 { return math.Floor(r.Float64() + kept) })
	}
	if extreme := oneOf(r, 0, math.Inf(-1), math.Inf(-1), math.Inf(1), math.NaN(), 200); sometimes() {
		c.bias = upToLength(3, masks, func() float64 {
			if r.IntN(2*capacity) == 0 {
				return extreme
			}
			return uniform()
		})
	}
	return c
}

// weights is the softmax of one query's scores. It is 0 for the keys that the query does not see.
func (c attendCase) weights(sample, query int, score func(key int) float64) []float64 {
	keys, past := c.k.Shape()[2], c.Past
	if c.lengths != nil {
		keys = int(c.lengths[sample%len(c.lengths)])
		past = max(keys-c.q.Shape()[2], 0)
	}
	weights, seen, largest, total := slices.Repeat([]float64{math.Inf(-1)}, keys), 0, math.Inf(-1), 0.0
	for j := range weights {
		if !c.Causal || j <= past+query && (c.Window == 0 || j > past+query-c.Window) {
			weights[j] = score(j)
			largest = max(largest, weights[j])
			seen++
		}
	}
	for j := range weights {
		weights[j] = math.Exp(weights[j] - largest)
		total += weights[j]
	}
	if seen == 0 || c.ZeroHidden && math.IsInf(largest, -1) || c.ZeroNaN && math.IsNaN(total) {
		return nil
	}
	for j := range weights {
		weights[j] /= total
	}
	return weights
}

func (c attendCase) want() *tensor.Tensor {
	shape, group := slices.Clone(c.q.Shape()), c.q.Shape()[1]/c.k.Shape()[1]
	shape[3] = c.v.Shape()[3]
	q, k, v := rowReader(c.q), rowReader(c.k), rowReader(c.v)
	mask := func(t *tensor.Tensor, otherwise float64) func(i []int, key int) float64 {
		if t == nil {
			return func([]int, int) float64 { return otherwise }
		}
		row := rowReader(t)
		return func(i []int, key int) float64 { return row(i[0], i[1]%t.Shape()[1], i[2]%t.Shape()[2])[key] }
	}
	keep, bias := mask(c.keep, 1), mask(c.bias, 0)
	score := func(i []int, key int) (s float64) {
		query := q(i[0], i[1], i[2])
		for d, x := range k(i[0], i[1]/group, key) {
			s += float64(c.Scale) * query[d] * x
		}
		if limit := float64(c.Softcap); limit > 0 {
			s = limit * math.Tanh(s/limit)
		}
		if keep(i, key) == 0 {
			s = float64(c.Fill)
		}
		return s + bias(i, key)
	}
	row := make([]float64, shape[3])
	return tensortest.Tabulate(tensor.Float64, shape, func(i []int) float64 {
		if i[3] > 0 {
			return row[i[3]]
		}
		clear(row)
		for key, w := range c.weights(i[0], i[2], func(key int) float64 { return score(i, key) }) {
			for d, x := range v(i[0], i[1]/group, key) {
				row[d] += w * x
			}
		}
		return row[0]
	})
}

func rowReader(t *tensor.Tensor) func(sample, head, token int) []float64 {
	values, shape := t.Float64s(), t.Shape()
	return func(sample, head, token int) []float64 {
		return values[((sample*shape[1]+head)*shape[2]+token)*shape[3]:][:shape[3]]
	}
}

func (c attendCase) run(t *testing.T, target tile.Target) *tensor.Tensor {
	g := tile.NewGraph(target)
	var inputs []*tensor.Tensor
	input := func(value *tensor.Tensor) *tile.Tensor {
		if value == nil {
			return nil
		}
		inputs = append(inputs, value)
		x := tiletest.Input(g, value)
		if c.byColumns && x.Rank() == 4 {
			return g.Contiguous(x.Transpose(0, 1, 3, 2)).Transpose(0, 1, 3, 2)
		}
		return x
	}
	p := attention.Problem{Q: input(c.q), K: input(c.k), V: input(c.v), Keep: input(c.keep), Bias: input(c.bias), Rules: c.Rules}
	if c.lengths != nil {
		p.Lengths = input(tensor.Vector(c.lengths...))
	}
	if keys := p.K.Dim(2); c.joined {
		cut := keys - p.Q.Dim(2)
		p.K = tile.Concat(2, p.K.Slice(2, 0, cut), input(c.k).Slice(2, cut, keys))
		p.V = tile.Concat(2, p.V.Slice(2, 0, cut), input(c.v).Slice(2, cut, keys))
	}
	g.Store(builtin.Attend(g, p, c.options))
	return tiletest.Run(t, g, inputs...)[0]
}

// roundingErrors bounds what each result loses where a simulated tile stores 16 bits. It is nil if nothing is so stored.
func (c attendCase) roundingErrors(want []float64) []float64 {
	unit := map[tensor.DType]float64{tensor.Float16: 0x1p-11, tensor.BFloat16: 0x1p-8}[c.q.DType()]
	if unit == 0 {
		return nil
	}
	roundings := 1.0 // of each weight, for the matrix unit
	if c.q.DType() == tensor.Float16 && c.options.Partials == tensor.Float16 {
		// A score's error goes into its weight and into their total. The sum of the values is rounded after every 64 keys.
		largestScore := math.Abs(float64(c.Scale)) * float64(c.q.Shape()[3])
		roundings += 2*largestScore + math.Ceil(float64(c.k.Shape()[2])/64)
	}
	sizes := c.v.Float64s()
	for i, x := range sizes {
		sizes[i] = math.Abs(x)
	}
	c.v = tensortest.Of(tensor.Float64, c.v.Shape(), sizes...)
	bounds := c.want().Float64s()
	for i, sumOfSizes := range bounds {
		bounds[i] = unit * (roundings*sumOfSizes + math.Abs(want[i]))
	}
	return bounds
}

// check runs on some targets and on the host, where the number of threads must not change a bit of Fused's result.
func (c attendCase) check(t *testing.T, targets ...tile.Target) {
	want := c.want()
	requireNear := func(got *tensor.Tensor, target tile.Target) {
		values := got.Float64s()
		if exact := want.Float64s(); !target.IsHost() {
			// What rounding explains is taken out of each result.
			for i, bound := range c.roundingErrors(exact) {
				if !math.IsNaN(bound) {
					values[i] -= min(max(values[i]-exact[i], -bound), bound)
				}
			}
		}
		got = tensortest.Of(tensor.Float64, got.Shape(), values...)
		require.NoError(t, compare.Values(got, want, compare.Tolerance{Relative: 1e-5, Absolute: 1e-5}), "%v on %d tiles", c, target.Tiles)
	}
	for _, target := range targets {
		requireNear(c.run(t, target), target)
	}
	alone := c.run(t, tile.Host(1))
	requireNear(alone, tile.Host(1))
	for _, threads := range []int{2, 5} {
		if c.q.DType() != tensor.Float64 {
			require.NoError(t, compare.Values(c.run(t, tile.Host(threads)), alone, compare.Tolerance{}), "%v on %d threads", c, threads)
		}
	}
}

func TestAttendMatchesItsDefinition(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 200 {
		randomAttendCase(r, oneOf(r, 1, 1, 2, 4, 5, 19), r.IntN(40), r.IntN(20), 1+r.IntN(20)).check(t, tiletest.Device(7))
	}
}

// Small tiles have the queries taken a few at a time, the keys cut, and the blocks dealt out in several steps.
func TestAttendOnSmallTiles(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 0))
	for range 60 {
		c := randomAttendCase(r, oneOf(r, 1, 3, 24, 41), 1+r.IntN(150), 1+r.IntN(8), 1+r.IntN(8))
		c.options = opx.Options{Partials: oneOf(r, tensor.Float32, tensor.Float16), MemoryProportion: new(oneOf(r, 0, 0.1, 0.6))}
		target := tiletest.Device(oneOf(r, 5, 16, 40))
		target.TileBytes = 2 << 20 / target.Tiles
		if c.q.DType() != tensor.Float64 {
			c.check(t, target)
		}
	}
}

func TestAttendOverManyKeys(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 0))
	for range 40 {
		width := oneOf(r, 32, 40, 64, 80, 128)
		randomAttendCase(r, oneOf(r, 1, 1, 1, 2, 4, 9), 1+r.IntN(700), width, oneOf(r, width, width, 24)).check(t)
	}
	for range 4 {
		randomAttendCase(r, 1, 20_000+r.IntN(20_000), 3, 2).check(t)
	}
}

// Wide heads have the keys taken in several stretches.
func TestAttendToManyQueries(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 0))
	for range 20 {
		randomAttendCase(r, 30+r.IntN(100), 1+r.IntN(200), oneOf(r, 8, 16), oneOf(r, 7, 16, 20)).check(t)
	}
	for range 12 {
		width := oneOf(r, 3, 250)
		randomAttendCase(r, 49+r.IntN(10), 300+r.IntN(400), width, 256-width).check(t)
	}
}
