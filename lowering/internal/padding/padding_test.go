package padding_test

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

const batch, heads, width = 2, 2, 4

// A model has the inputs past key, past value, new and mask, and the outputs present key, present value and y.
type model struct {
	*onnx.Builder
	keys, values string
	// more are outputs after those.
	more  []string
	names int
}

type attributes = onnx.Attributes

func (m *model) constant(t *tensor.Tensor) string {
	m.names++
	return m.Initializer(fmt.Sprint("constant", m.names), t)
}

func (m *model) ints(values ...int64) string { return m.constant(o.I64(values...)) }
func (m *model) number(n int64) string       { return m.constant(tensor.Scalar(n)) }
func (m *model) float(x float32) string      { return m.constant(tensor.Scalar(x)) }

func (m *model) op(name string, inputs ...string) string { return m.Node(name, nil, inputs...) }

func (m *model) cast(x string, to tensor.DType) string {
	return m.Node("Cast", attributes{"to": int(to)}, x)
}

func (m *model) size(x string, axis int64) string {
	return m.op("Gather", m.op("Shape", x), m.number(axis))
}

func (m *model) list(scalars ...string) string {
	for i, x := range scalars {
		scalars[i] = m.op("Unsqueeze", x, m.ints(0))
	}
	return m.Node("Concat", attributes{"axis": 0}, scalars...)
}

func (m *model) past() string  { return m.size("pastKey", 2) }
func (m *model) total() string { return m.size(m.keys, 2) }

// bias hides the keys that the mask does.
func (m *model) bias() string {
	hidden := m.op("Sub", m.float(1), m.cast("mask", tensor.Float32))
	return m.op("Unsqueeze", m.op("Mul", hidden, m.float(-1e4)), m.ints(1, 2))
}

func (m *model) scores() string {
	return m.op("MatMul", "new", m.Node("Transpose", attributes{"perm": []int{0, 1, 3, 2}}, m.keys))
}

func (m *model) attend(bias string) string {
	return m.op("MatMul", m.op("Softmax", m.op("Add", m.scores(), bias)), m.values)
}

func (m *model) attendWhere(seen string) string {
	return m.attend(m.op("Where", seen, m.float(0), m.float(-1e4)))
}

// tokens is the new ones as [batch, tokens, heads*width].
func (m *model) tokens() string {
	return m.op("Reshape", m.Node("Transpose", attributes{"perm": []int{0, 2, 1, 3}}, "new"), m.ints(0, 0, heads*width))
}

// withCaches adds an operator that extends the caches itself.
func (m *model) withCaches(op string, a attributes, inputs ...string) string {
	m.keys, m.values = "keys", "values"
	m.NodeTo([]string{"attended", m.keys, m.values}, op, a, inputs...)
	return "attended"
}

func (m *model) groupQuery(a attributes, more ...string) string {
	last := m.op("Sub", m.Node("ReduceSum", attributes{"keepdims": 0}, "mask", m.ints(1)), m.number(1))
	a["num_heads"], a["kv_num_heads"] = heads, heads
	x := m.tokens()
	inputs := []string{x, x, m.op("Neg", x), "pastKey", "pastValue", m.cast(last, tensor.Int32), m.cast(m.size("mask", 1), tensor.Int32)}
	return m.withCaches("com.microsoft.GroupQueryAttention", a, append(inputs, more...)...)
}

type example struct {
	name  string
	build func(m *model) (y string)
	// programs is the most that it may take to serve all the lengths, or 0 if each takes its own.
	programs int
	// growsY says that y's size follows the length, which only the host can serve.
	growsY bool
	// dtype is that of the caches and the new tokens, if that is not float32.
	dtype tensor.DType
}

var examples = []example{
	{name: "fused attention", programs: 1, build: func(m *model) string { return m.attend(m.bias()) }},
	{name: "soft cap", programs: 1, build: func(m *model) string {
		return m.op("MatMul", m.op("Softmax", m.op("Add", m.op("Tanh", m.scores()), m.bias())), m.values)
	}},
	{name: "weights as an output", programs: 1, growsY: true, build: func(m *model) string {
		return m.op("Softmax", m.op("Add", m.scores(), m.bias()))
	}},
	{name: "sliding window by ranges", programs: 1, build: func(m *model) string {
		key := m.op("Range", m.number(0), m.total(), m.number(1))
		query := m.op("Unsqueeze", m.op("Range", m.past(), m.total(), m.number(1)), m.ints(1))
		return m.attendWhere(m.op("And", m.op("LessOrEqual", key, query), m.op("Greater", key, m.op("Sub", query, m.number(5)))))
	}},
	{name: "mask gathered from its flat form", programs: 1, build: func(m *model) string {
		rows := m.op("Mul", m.constant(o.Tabulate(tensor.Int64, o.Dims(batch, 1, 1, 1), func(i []int) float64 { return float64(i[0]) })), m.size("mask", 1))
		at := m.op("Add", rows, m.op("Range", m.number(0), m.total(), m.number(1)))
		return m.attendWhere(m.op("Gather", m.op("Reshape", m.cast("mask", tensor.Bool), m.ints(-1)), at))
	}},
	{name: "mask gathered and scattered by tuples", programs: 1, build: func(m *model) string {
		shape := m.list(m.number(batch), m.total(), m.number(1))
		sample := m.op("Expand", m.constant(o.Tabulate(tensor.Int64, o.Dims(batch, 1, 1), func(i []int) float64 { return float64(i[0]) })), shape)
		backwards := m.op("Unsqueeze", m.op("Range", m.number(-1), m.op("Sub", m.number(-1), m.total()), m.number(-1)), m.ints(1))
		tuples := m.Node("Concat", attributes{"axis": 2}, sample, m.op("Expand", backwards, shape))
		mask := m.op("ScatterND", m.op("Mul", "mask", m.number(0)), tuples, m.op("GatherND", "mask", tuples))
		return m.attendWhere(m.op("Unsqueeze", m.cast(mask, tensor.Bool), m.ints(1, 2)))
	}},
	{name: "triangle after the past", programs: 1, build: func(m *model) string {
		ones := m.Node("ConstantOfShape", attributes{"value": tensor.Vector[float32](-1e4)}, m.list(m.size("new", 2), m.total()))
		return m.attend(m.op("Trilu", ones, m.op("Add", m.past(), m.number(1))))
	}},
	{name: "corner of a table", programs: 1, build: func(m *model) string {
		table := m.constant(o.Random(1, tensor.Float32, 40, 40))
		return m.attend(m.op("Slice", table, m.list(m.past(), m.number(0)), m.list(m.total(), m.total()), m.ints(0, 1)))
	}},
	{name: "last few keys", programs: 2, build: func(m *model) string {
		recent := m.op("Slice", m.keys, m.ints(-6), m.ints(math.MaxInt64), m.ints(2))
		return m.op("Add", m.attend(m.bias()), m.op("ReduceMax", recent, m.ints(2)))
	}},
	{name: "positions from the mask", programs: 1, build: func(m *model) string {
		position := m.op("Slice", m.op("CumSum", "mask", m.number(1)), m.list(m.past()), m.ints(math.MaxInt64), m.ints(1))
		return m.op("Mul", m.attend(m.bias()), m.op("Unsqueeze", m.cast(position, tensor.Float32), m.ints(1, 3)))
	}},
	{name: "choice by the length", programs: 2, build: func(m *model) string {
		branch := func(x float32) *onnx.Builder {
			b := m.Subgraph()
			b.OutputOf(b.Node("Identity", nil, m.float(x)), nil)
			return b
		}
		scale := m.Node("If", attributes{"then_branch": branch(2), "else_branch": branch(3)}, m.op("Greater", m.total(), m.number(10)))
		return m.op("Mul", m.attend(m.bias()), scale)
	}},
	{name: "quantised bias", programs: 1, build: func(m *model) string {
		scale, zero := m.float(0.25), m.constant(tensor.Scalar[uint8](3))
		codes := m.op("QuantizeLinear", m.cast("mask", tensor.Float32), scale, zero)
		return m.attend(m.op("DequantizeLinear", m.op("Unsqueeze", codes, m.ints(1, 2)), scale, zero))
	}},
	{name: "mean has no rule", build: func(m *model) string {
		return m.op("Add", m.attend(m.bias()), m.op("ReduceMean", m.keys, m.ints(2)))
	}},
	{name: "division by padding", build: func(m *model) string {
		ratio := m.op("Div", m.number(7), m.op("Add", "mask", m.number(1)))
		return m.attend(m.op("Unsqueeze", m.cast(ratio, tensor.Float32), m.ints(1, 2)))
	}},
	{name: "negative power of padding", build: func(m *model) string {
		position := m.op("Range", m.op("Neg", m.total()), m.number(0), m.number(1))
		return m.attend(m.cast(m.op("Pow", position, m.number(-1)), tensor.Float32))
	}},
	{name: "positions that are overwritten", programs: 1, build: func(m *model) string {
		first := m.op("Gather", m.op("Gather", "mask", m.number(0)), m.number(0))
		moved := m.op("Add", m.op("Range", m.past(), m.total(), m.number(1)), first)
		again := m.op("Range", m.past(), m.op("Add", m.op("Max", m.past(), m.number(0)), m.op("Min", m.size("new", 2), m.number(9))), m.number(1))
		sum := m.op("Add", m.op("CumSum", moved, m.number(0)), m.op("CumSum", m.op("Mul", again, m.op("ReduceSum", moved)), m.number(0)))
		return m.op("Mul", m.attend(m.bias()), m.op("Unsqueeze", m.cast(sum, tensor.Float32), m.ints(1)))
	}},
	{name: "mask under a square of the length", programs: 1, growsY: true, build: func(m *model) string {
		m.more = []string{m.attend(m.bias())}
		square := m.op("Expand", m.number(5), m.list(m.total(), m.total()))
		return m.cast(m.Node("Concat", attributes{"axis": 0}, "mask", square), tensor.Float32)
	}},
	{name: "Attention", programs: 1, build: func(m *model) string {
		m.Opset("", 24)
		seen := m.op("Unsqueeze", m.cast("mask", tensor.Bool), m.ints(1, 2))
		return m.withCaches("Attention", attributes{"is_causal": 1}, "new", "new", m.op("Neg", "new"), seen, "pastKey", "pastValue")
	}},
	{name: "MultiHeadAttention", programs: 1, build: func(m *model) string {
		x, a := m.tokens(), attributes{"num_heads": heads, "unidirectional": 1}
		return m.withCaches("com.microsoft.MultiHeadAttention", a, x, x, m.op("Neg", x), "", m.cast("mask", tensor.Int32), "", "pastKey", "pastValue")
	}},
	{name: "GroupQueryAttention", programs: 1, build: func(m *model) string { return m.groupQuery(attributes{}) }},
	{name: "GroupQueryAttention with a bias", programs: 1, build: func(m *model) string {
		return m.groupQuery(attributes{}, "", "", "", m.op("CastLike", m.op("Mul", m.bias(), m.float(1e-4)), "new"))
	}},
	{name: "GroupQueryAttention with angles and a window", programs: 1, build: func(m *model) string {
		cos, sin := m.constant(o.Random(1, tensor.Float32, 40, width/2)), m.constant(o.Random(2, tensor.Float32, 40, width/2))
		return m.groupQuery(attributes{"do_rotary": 1, "local_window_size": 4}, cos, sin)
	}},
}

func (e example) device(t *testing.T, options devicex.Options) *devicex.Devicex {
	d, err := e.tryDevice(t, options)
	require.NoError(t, err)
	return d
}

func (e example) tryDevice(t *testing.T, options devicex.Options) (*devicex.Devicex, error) {
	m := &model{Builder: onnx.NewBuilder()}
	dtype := cmp.Or(e.dtype, tensor.Float32)
	m.Input("pastKey", dtype, "batch", heads, "past", width)
	m.Input("pastValue", dtype, "batch", heads, "past", width)
	m.Input("new", dtype, "batch", heads, "tokens", width)
	m.Input("mask", tensor.Int64, "batch", "total")
	m.keys = m.Node("Concat", attributes{"axis": 2}, "pastKey", "new")
	m.values = m.Node("Concat", attributes{"axis": -2}, "pastValue", m.op("Neg", "new"))
	y := e.build(m)
	for _, output := range append([]string{m.keys, m.values, y}, m.more...) {
		m.OutputOf(output, nil)
	}
	data, err := m.Bytes()
	require.NoError(t, err)
	file, err := onnx.FromBytes(data, onnx.Limits{})
	require.NoError(t, err)
	g, err := file.Graph(t.Context(), onnx.GraphOptions{})
	if err != nil {
		return nil, err
	}
	// Padding then holds NaN, and integers of -1.
	options.Poison = true
	d, err := devicex.New(t.Context(), g, options)
	if err == nil {
		t.Cleanup(d.Close)
	}
	return d, err
}

// stepInputs hides the second sample's third token, once that is in the past.
func stepInputs(past, tokens int) []tensor.Value {
	mask := o.Tabulate(tensor.Int64, o.Dims(batch, past+tokens), func(i []int) float64 {
		if i[0] == 1 && i[1] == 2 && past > 2 {
			return 0
		}
		return 1
	})
	return []tensor.Value{nil, nil, o.Random(uint64(past), tensor.Float32, batch, heads, tokens, width), mask}
}

func requireClose(t *testing.T, want, got tensor.Value, context ...any) {
	t.Helper()
	require.NoError(t, compare.Values(got, want, compare.Tolerance{Relative: 1e-4, Absolute: 1e-5}), context...)
}

// compiles tells a run that compiles by its allocations, which are then in the thousands.
func compiles(run func()) bool {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.Mallocs-before.Mallocs >= 100
}

var ties = []devicex.Tie{{Input: 0, Output: 0}, {Input: 1, Output: 1}}

func exactOptions() devicex.Options {
	options := devicex.Options{Target: tile.Host(1)}
	options.Passes.Disable = []string{"capacity"}
	return options
}

func targets(t *testing.T) map[string]devicex.Options {
	tiles, err := tile.TargetNamed("ipu2")
	require.NoError(t, err)
	tiles.Tiles = 7
	return map[string]devicex.Options{
		"by hand": {Target: tile.Host(2)},
		"host":    {Target: tile.Host(2), Ties: ties},
		"7 tiles": {Target: tiles, Ties: ties},
	}
}

func TestPaddedStepsEqualExactOnes(t *testing.T) {
	for _, e := range examples {
		for name, options := range targets(t) {
			for _, tokens := range []int{1, 3} {
				t.Run(fmt.Sprint(e.name, "/", name, "/", tokens), func(t *testing.T) { e.check(t, options, tokens) })
			}
		}
	}
}

func (e example) check(t *testing.T, options devicex.Options, tokens int) {
	exact, padded := e.device(t, exactOptions()), e.device(t, options)
	empty := o.Random(0, tensor.Float32, batch, heads, 0, width)
	caches := []tensor.Value{empty, empty}
	var run devicex.RunOptions
	if options.Ties != nil {
		run.State = padded.NewState()
		run.State.Set(0, empty)
		run.State.Set(1, empty)
	}
	programs, steps := 0, 0
	// A cache by hand starts with a capacity of 256 too, so only new spans compile.
	for past := 0; past < 30; past += tokens {
		inputs := stepInputs(past, tokens)
		want, err := exact.Run(t.Context(), slices.Concat(caches, inputs[2:]), devicex.RunOptions{})
		require.NoError(t, err)
		if run.State == nil {
			copy(inputs, caches)
		}
		var got []tensor.Value
		// The first steps may differ from the rest, for their empty past and sizes of 1.
		if compiled := compiles(func() { got, err = padded.Run(t.Context(), inputs, run) }); past > tokens {
			steps++
			if compiled {
				programs++
			}
		}
		require.NoError(t, err)
		for i := range options.Ties {
			got[i], err = run.State.Get(t.Context(), i)
			require.NoError(t, err)
		}
		for i := range want {
			requireClose(t, want[i], got[i], "output %d after %d", i, past)
		}
		caches = want[:2]
	}
	if e.programs == 0 || e.growsY && !options.Target.IsHost() {
		require.Equal(t, steps, programs)
	} else {
		require.Less(t, programs, e.programs)
	}
}

func TestBufferWithRoomIsUpdatedInPlace(t *testing.T) {
	const room = 12
	e := examples[len(examples)-1]
	for name, options := range targets(t) {
		t.Run(name, func(t *testing.T) {
			exact, padded := e.device(t, exactOptions()), e.device(t, options)
			buffer, err := tensor.Zeros(tensor.Float32, batch, heads, room, width)
			require.NoError(t, err)
			caches := []tensor.Value{buffer, buffer}
			var run devicex.RunOptions
			if options.Ties != nil {
				run.State = padded.NewState()
				run.State.Set(0, buffer)
				run.State.Set(1, buffer)
			}
			// It grows once it is full.
			for past := range room + 4 {
				inputs := stepInputs(past, 1)
				want, err := exact.Run(t.Context(), slices.Concat(caches, inputs[2:]), devicex.RunOptions{})
				require.NoError(t, err)
				if run.State == nil {
					copy(inputs, caches)
				}
				var got []tensor.Value
				compiled := compiles(func() { got, err = padded.Run(t.Context(), inputs, run) })
				require.NoError(t, err)
				require.Equal(t, past == 0 || past == room, compiled, "after %d", past)
				requireClose(t, want[2], got[2], "after %d", past)
				caches = want[:2]
			}
		})
	}
}

func TestIndexIntoPaddingIsRefused(t *testing.T) {
	e := example{build: func(m *model) string {
		fifth := m.Node("Gather", attributes{"axis": 2}, m.keys, m.op("ReduceSum", m.op("Slice", "mask", m.ints(0, 0), m.ints(1, 1)), m.ints(0)))
		return m.op("Add", m.attend(m.bias()), fifth)
	}}
	d := e.device(t, devicex.Options{Target: tile.Host(1), Ties: ties})
	state := d.NewState()
	for tie := range ties {
		state.Set(tie, o.Random(1, tensor.Float32, batch, heads, 3, width))
	}
	inputs := stepInputs(3, 1)
	mask, _ := tensor.Data[int64](inputs[3].(*tensor.Tensor))
	mask[0] = 4
	_, err := d.Run(t.Context(), inputs, devicex.RunOptions{State: state})
	require.ErrorContains(t, err, "index 4 is outside an axis of size 4")
	mask[0] = -4
	_, err = d.Run(t.Context(), inputs, devicex.RunOptions{State: state})
	require.NoError(t, err)
}

func TestMaskOfTheWrongLengthIsRefused(t *testing.T) {
	e := example{build: func(m *model) string {
		x := m.tokens()
		return m.withCaches("com.microsoft.MultiHeadAttention", attributes{"num_heads": heads}, x, x, x, "", m.cast("mask", tensor.Int32), "", "pastKey", "pastValue")
	}}
	past := o.Random(1, tensor.Float32, batch, heads, 3, width)
	_, err := e.device(t, devicex.Options{Target: tile.Host(1)}).Run(t.Context(), append(o.Values(past, past), stepInputs(0, 1)[2:]...), devicex.RunOptions{})
	require.ErrorContains(t, err, "the mask has shape [2 1]")
}

func TestPaddingGivesWayToTheLimitOnMemory(t *testing.T) {
	e := examples[1]
	for name, options := range targets(t) {
		// At the capacity, each cache has 16 KiB on the host.
		for limit := 4 << 10; limit < 128<<10; limit += limit / 2 {
			t.Run(fmt.Sprint(name, "/", limit), func(t *testing.T) {
				options.MemoryLimit = limit
				padded := newStream(t, e.device(t, options), options, 2)
				options := options
				options.Passes.Disable = []string{"capacity"}
				exact := newStream(t, e.device(t, options), options, 2)
				for past := 2; past < 6; past++ {
					want, err := exact.step(stepInputs(past, 1))
					if err != nil {
						require.Less(t, limit, 16<<10, err)
						return
					}
					got, err := padded.step(stepInputs(past, 1))
					require.NoError(t, err)
					requireClose(t, want[2], got[2])
				}
			})
		}
	}
}
