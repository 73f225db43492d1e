package tests

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// A wideModel is a float32 model of one input, x, and one output.
type wideModel struct {
	*onnx.Builder
	seed uint64
}

const wideRows, wideColumns = 6, 80

func (m *wideModel) constant(t *tensor.Tensor) string {
	m.seed++
	return m.Initializer("w"+strings.Repeat("'", int(m.seed)), t)
}

func (m *wideModel) number(x float64) string {
	return m.constant(tensortest.Of(tensor.Float32, nil, x))
}

func (m *wideModel) weights(scale float64, shape ...int) string {
	values := tensortest.Random(m.seed, tensor.Float32, shape...).Float64s()
	for i := range values {
		values[i] *= scale
	}
	return m.constant(tensortest.Of(tensor.Float32, shape, values...))
}

func (m *wideModel) do(op string, inputs ...string) string { return m.Node(op, nil, inputs...) }

func (m *wideModel) dense(x string, scale float64) string {
	return m.do("MatMul", x, m.weights(scale, wideColumns, wideColumns))
}

func (m *wideModel) cast(x string, to tensor.DType) string {
	return m.Node("Cast", onnx.Attributes{"to": int(to)}, x)
}

func (m *wideModel) ints(values ...int64) string { return m.constant(tensor.Vector(values...)) }

// hiddenRow is a mask that hides some keys from each query, and all from the first.
func (m *wideModel) hiddenRow(x string) string {
	first := m.do("Slice", x, m.ints(0), m.ints(wideRows), m.ints(1))
	seen := m.do("And", m.do("Greater", first, m.number(0)), m.constant(tensortest.Of(tensor.Bool, []int{wideRows, 1}, 0, 1, 1, 1, 1, 1)))
	return m.do("Where", seen, m.number(0), m.number(-math.MaxFloat32))
}

// positions counts the rows from 30,000, where float16 has only every 16th integer.
func (m *wideModel) positions(x string) string {
	rows := m.do("Gather", m.do("Shape", x), m.constant(tensortest.Of(tensor.Int64, nil, 0)))
	return m.do("Range", m.number(30000), m.do("Add", m.cast(rows, tensor.Float32), m.number(30000)), m.number(1))
}

var conversionCases = []struct {
	name  string
	build func(m *wideModel, x string) string
	// has is what the graph of a simulated target must contain in the end.
	has     []string
	warning string
}{
	{name: "batch norm is folded first", has: []string{"float16[1 4 6 80] = Conv", "Name: Clip"}, build: func(m *wideModel, x string) string {
		y := m.do("Conv", m.do("Unsqueeze", x, m.ints(0, 1)), m.weights(1e3, 4, 1, 1, 1))
		variance := m.constant(tensor.Vector[float32](1e6, 2e6, 3e6, 4e6))
		return m.do("Relu", m.do("BatchNormalization", y, m.weights(1, 4), m.weights(1, 4), m.weights(1, 4), variance))
	}},
	{name: "a spelt-out norm of zeros", has: []string{"float16[6 80] = RMSNormalization"}, build: func(m *wideModel, x string) string {
		y := m.dense(m.do("Mul", x, m.constant(tensortest.Of(tensor.Float32, []int{wideRows, 1}, 0, 1, 1, 1, 1, 300))), 1)
		meanSquare := m.do("ReduceMean", m.do("Mul", y, y), m.ints(-1))
		return m.do("Div", y, m.do("Sqrt", m.do("Add", meanSquare, m.number(1e-12))))
	}},
	{name: "an epsilon and squares outside any norm", build: func(m *wideModel, x string) string {
		y := m.dense(m.do("Mul", x, m.constant(tensortest.Of(tensor.Float32, []int{wideRows, 1}, 0, 1, 1, 1, 1, 300))), 1)
		length := m.do("Sqrt", m.do("ReduceSum", m.do("Mul", y, y), m.ints(-1)))
		largest := m.do("Add", m.do("ReduceMax", m.do("Abs", y), m.ints(-1)), m.number(1e-12))
		return m.do("Add", m.do("Div", y, m.do("Max", length, m.number(1e-12))), m.do("Div", y, largest))
	}},
	{name: "attention with a row that is all hidden", has: []string{"float16[6 80] = inlay.Attention"}, build: func(m *wideModel, x string) string {
		scores := m.do("MatMul", m.dense(x, 0.1), m.do("Transpose", m.dense(x, 0.1)))
		return m.do("MatMul", m.do("Softmax", m.do("Add", scores, m.hiddenRow(x))), m.dense(x, 1))
	}},
	{name: "a mask outside attention", warning: "1 of the products", build: func(m *wideModel, x string) string {
		scores := m.do("MatMul", m.dense(x, 0.1), m.do("Transpose", m.dense(x, 0.1)))
		return m.do("Softmax", m.do("Add", scores, m.hiddenRow(x)))
	}},
	{name: "weights that overflow", warning: "2 of the products", build: func(m *wideModel, x string) string {
		return m.dense(m.do("Abs", m.dense(x, 1e6)), 1)
	}},
	{name: "weights that vanish", warning: "1 of the products", has: []string{"float16[6 80] = MatMul"}, build: func(m *wideModel, x string) string {
		return m.dense(m.do("Abs", m.dense(x, 1)), 1e-9)
	}},
	{name: "angles of positions", build: func(m *wideModel, x string) string {
		angles := m.do("MatMul", m.do("Unsqueeze", m.positions(x), m.ints(1)), m.weights(1, 1, wideColumns))
		return m.dense(m.do("Mul", m.dense(x, 1), m.do("Cos", angles)), 1)
	}},
	{name: "a table of identifiers", build: func(m *wideModel, x string) string {
		table := m.constant(tensortest.Ramp(tensor.Float32, 100, wideColumns))
		rows := m.do("Gather", table, m.Node("ArgMax", onnx.Attributes{"axis": 1, "keepdims": 0}, x))
		odd := m.do("Mod", m.cast(rows, tensor.Int64), m.ints(2))
		return m.dense(m.cast(odd, tensor.Float32), 1)
	}},
	{name: "the scales of a Resize", has: []string{"float16[6 103] = Resize"}, build: func(m *wideModel, x string) string {
		return m.Node("Resize", onnx.Attributes{"mode": "linear"}, m.dense(x, 1), "", m.constant(tensor.Vector[float32](1, 1.2999)))
	}},
	{name: "a tied table", has: []string{"float16[6 80] = Gather", "float16[6 100] = MatMul"}, build: func(m *wideModel, x string) string {
		table := m.weights(1, 100, wideColumns)
		rows := m.do("Gather", table, m.Node("ArgMax", onnx.Attributes{"axis": 1, "keepdims": 0}, x))
		return m.do("MatMul", m.do("Tanh", rows), m.do("Transpose", table))
	}},
	{name: "the body of a loop", has: []string{"float16[6 80] = MatMul"}, build: func(m *wideModel, x string) string {
		body := &wideModel{m.Subgraph(), 50}
		body.Input("trip", tensor.Int64)
		body.Output(body.do("Identity", body.Input("continues", tensor.Bool)), tensor.Bool)
		body.OutputOf(body.do("Tanh", body.dense(body.Input("carried", tensor.Float32, wideRows, wideColumns), 0.2)), nil)
		return m.Node("Loop", onnx.Attributes{"body": body.Builder}, m.constant(tensortest.Of(tensor.Int64, nil, 3)), "", x)
	}},
}

// runConverted returns a model's output, its graph after the passes, and the warnings.
func runConverted(t *testing.T, data []byte, x *tensor.Tensor, options ...inlay.Option) (y *tensor.Tensor, graph, warnings string) {
	var dump strings.Builder
	warn := inlay.WithWarnings(func(warning string) { warnings += warning })
	s, err := inlay.OpenBytes(data, append(options, warn, inlay.WithDump(&dump, "layout"))...)
	require.NoError(t, err)
	defer s.Close()
	out, err := s.Run(t.Context(), inlay.Values{"x": x})
	require.NoError(t, err)
	return out[s.Outputs()[0].Name].(*tensor.Tensor), dump.String(), warnings
}

func buildWide(t *testing.T, x *tensor.Tensor, build func(m *wideModel, x string) string) []byte {
	m := &wideModel{Builder: onnx.NewBuilder()}
	m.OutputOf(build(m, m.InputOf("x", ir.InfoOf(x))), nil)
	data, err := m.Bytes()
	require.NoError(t, err)
	return data
}

func TestFloat16StaysNearFloat32(t *testing.T) {
	x := tensortest.Random(99, tensor.Float32, wideRows, wideColumns)
	for _, c := range conversionCases {
		t.Run(c.name, func(t *testing.T) {
			data := buildWide(t, x, c.build)
			want, _, _ := runConverted(t, data, x)
			largest := max(slices.Max(want.Float64s()), -slices.Min(want.Float64s()))
			require.Positive(t, largest)
			for _, tiles := range []int{0, 7} {
				got, graph, warnings := runConverted(t, data, x, inlay.WithFloat16(), inlay.WithTiles(tiles))
				require.Equal(t, tensor.Float32, got.DType())
				require.Equal(t, want.Shape(), got.Shape())
				require.InDeltaSlice(t, want.Float64s(), got.Float64s(), 4e-3*largest, graph)
				require.Equal(t, c.warning == "", warnings == "", warnings)
				require.Contains(t, warnings, c.warning)
				for _, text := range c.has {
					require.True(t, tiles == 0 || strings.Contains(graph, text), "no %q in %s", text, graph)
				}
			}
		})
	}
}

func TestFloat16HalvesTheHostsWeights(t *testing.T) {
	x := tensortest.Random(99, tensor.Float32, wideRows, wideColumns)
	data := buildWide(t, x, func(m *wideModel, x string) string {
		table := m.weights(1, 300, wideColumns)
		rows := m.do("Gather", table, m.Node("ArgMax", onnx.Attributes{"axis": 1, "keepdims": 0}, x))
		return m.do("MatMul", m.dense(rows, 1), m.do("Transpose", table))
	})
	_, graph, _ := runConverted(t, data, x, inlay.WithFloat16())
	require.Equal(t, 2, strings.Count(graph, "const "), graph)
	require.NotRegexp(t, `const .*float32`, graph)
}

func TestFloat16PartialsWarnWithoutAFloat16Product(t *testing.T) {
	x := tensortest.Random(99, tensor.Float32, wideRows, wideColumns)
	data := buildWide(t, x, func(m *wideModel, x string) string { return m.dense(x, 1) })
	for _, tiles := range []int{0, 7} {
		options := []inlay.Option{inlay.WithTiles(tiles), inlay.WithPartials(tensor.Float16)}
		_, _, warnings := runConverted(t, data, x, options...)
		require.Contains(t, warnings, "--float16")
		_, _, warnings = runConverted(t, data, x, append(options, inlay.WithFloat16())...)
		require.Empty(t, warnings)
	}
}
