package tests

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// A halfModel is built in some type, from constants that a type of 16 bits holds exactly.
type halfModel struct {
	*onnx.Builder
	dtype, half tensor.DType
	constants   int
}

func (m *halfModel) constant(t *tensor.Tensor) string {
	m.constants++
	rounded := o.Of(m.half, t.Shape(), t.Float64s()...)
	return m.Initializer(fmt.Sprint("c", m.constants), o.Of(m.dtype, t.Shape(), rounded.Float64s()...))
}

func (m *halfModel) number(x float64) string { return m.constant(o.F32(nil, x)) }

func (m *halfModel) weights(shape ...int) string {
	at := o.Reader(o.Random(uint64(m.constants), tensor.Float32, shape...))
	return m.constant(o.Tabulate(tensor.Float32, shape, func(i []int) float64 { return at(i...) / 8 }))
}

func (m *halfModel) ints(values ...int64) string {
	m.constants++
	return m.Initializer(fmt.Sprint("c", m.constants), o.I64(values...))
}

func (m *halfModel) do(op string, inputs ...string) string { return m.Node(op, nil, inputs...) }

func (m *halfModel) cast(x string, to tensor.DType) string {
	return m.Node("Cast", onnx.Attributes{"to": int(to)}, x)
}

// exact is a number that is as near as the model's own type comes, as exporters write it.
func (m *halfModel) exact(x float64) string {
	m.constants++
	return m.Initializer(fmt.Sprint("c", m.constants), o.Of(m.dtype, nil, x))
}

var halfNetworks = map[string]struct {
	input []int
	build func(m *halfModel, x string) string
}{
	"transformer": {o.Dims(2, 5, 96), func(m *halfModel, x string) string {
		project := func(x string) string { return m.do("Add", m.do("MatMul", x, m.weights(96, 96)), m.weights(96)) }
		scores := m.do("MatMul", project(x), m.Node("Transpose", onnx.Attributes{"perm": o.Dims(0, 2, 1)}, project(x)))
		x = m.do("Add", x, project(m.do("MatMul", m.do("Softmax", m.do("Div", scores, m.number(8))), project(x))))
		centred := m.do("Sub", x, m.do("ReduceMean", x, m.ints(-1)))
		variance := m.do("ReduceMean", m.do("Pow", centred, m.number(2)), m.ints(-1))
		x = project(m.do("Div", centred, m.do("Sqrt", m.do("Add", variance, m.number(0x1p-12)))))
		gate := m.do("Add", m.do("Erf", m.do("Div", x, m.exact(math.Sqrt2))), m.number(1))
		return m.do("Mul", m.do("Mul", x, gate), m.number(0.5))
	}},
	"convolutions": {o.Dims(1, 32, 24, 24), func(m *halfModel, x string) string {
		padded := onnx.Attributes{"pads": o.Dims(1, 1, 1, 1)}
		y := m.do("Relu", m.do("Add", m.Node("Conv", padded, x, m.weights(32, 32, 3, 3), m.weights(32)), x))
		y = m.Node("Conv", onnx.Attributes{"strides": o.Dims(2, 2)}, y, m.weights(70, 32, 3, 3))
		y = m.do("BatchNormalization", y, m.weights(70), m.weights(70), m.weights(70), m.do("Exp", m.weights(70)))
		y = m.do("Flatten", m.do("GlobalAveragePool", m.do("Conv", m.do("Relu", y), m.weights(80, 70, 1, 1))))
		return m.Node("Gemm", onnx.Attributes{"transB": 1}, y, m.weights(100, 80), m.weights(100))
	}},
	"tied table": {o.Dims(3, 64), func(m *halfModel, x string) string {
		table := m.weights(500, 64)
		rows := m.do("Gather", table, m.Node("ArgMax", onnx.Attributes{"axis": 1, "keepdims": 0}, x))
		return m.do("MatMul", m.do("Add", rows, x), m.do("Transpose", table))
	}},
	"sliced weights": {o.Dims(1, 80), func(m *halfModel, x string) string {
		return m.do("MatMul", x, m.do("Slice", m.weights(80, 200), m.ints(10), m.ints(190), m.ints(1)))
	}},
}

func eachHalfType(t *testing.T, test func(t *testing.T, half tensor.DType)) {
	for _, half := range []tensor.DType{tensor.Float16, tensor.BFloat16} {
		t.Run(half.String(), func(t *testing.T) { test(t, half) })
	}
}

// operatorsOf returns the operators that do any work, but for conversions and the sums that may take them in.
func operatorsOf(p *inlay.Profile) (types []string) {
	for _, op := range p.Ops {
		types = append(types, op.Type)
	}
	return slices.DeleteFunc(types, func(name string) bool { return name == "Cast" || name == "Add" || name == "inlay.Elementwise" })
}

func TestHalfModelsFuseAsFloatOnesDoAndKeepSmallWeights(t *testing.T) {
	eachHalfType(t, func(t *testing.T, half tensor.DType) {
		for name, network := range halfNetworks {
			values := o.Random(1, half, network.input...).Float64s()
			try := func(dtype tensor.DType, options ...inlay.Option) (*tensor.Tensor, *inlay.Profile) {
				m := &halfModel{Builder: onnx.NewBuilder(), dtype: dtype, half: half}
				x := o.Of(dtype, network.input, values...)
				output(m.Builder, "y", network.build(m, m.InputOf("x", ir.InfoOf(x))))
				s, inputs := open(t, m.Builder, append(options, inlay.WithThreads(2))...), inlay.Values{"x": x}
				y := run(t, s, inputs)["y"].(*tensor.Tensor)
				require.Equal(t, dtype, y.DType())
				return o.F32(y.Shape(), y.Float64s()...), profile(t, s, inputs)
			}
			want, floats := try(tensor.Float32)
			got, halves := try(half)
			// The result is rounded once, and so are weights that take in a batch norm.
			lastPlace := map[tensor.DType]float64{tensor.Float16: 0x1p-10, tensor.BFloat16: 0x1p-7}[half]
			tolerance := compare.Tolerance{Relative: lastPlace, Absolute: lastPlace / 4}
			require.NoError(t, compare.Values(got, want, tolerance), name)
			require.Equal(t, operatorsOf(floats), operatorsOf(halves), name)
			require.Less(t, halves.Memory[0].Weights, floats.Memory[0].Weights*55/100, name)
			for _, pass := range []string{"fold", "fuse", "narrow", "layout"} {
				got, _ = try(half, inlay.WithoutPasses(pass))
				require.NoError(t, compare.Values(got, want, tolerance), "%s without %s", name, pass)
			}
		}
	})
}

func TestWeightsThatAFloatModelCastsStaySmall(t *testing.T) {
	eachHalfType(t, func(t *testing.T, half tensor.DType) {
		table, weights, ids := o.Random(1, half, 300, 64), o.Random(2, half, 90, 64), inlay.Values{"ids": o.I64(7, 299, 0)}
		build := func(stored tensor.DType) *inlay.Session {
			m := &halfModel{Builder: onnx.NewBuilder(), dtype: stored, half: half}
			rows := m.do("Gather", m.cast(m.constant(table), tensor.Float32), m.Input("ids", tensor.Int64, "n"))
			output(m.Builder, "y", m.Node("Gemm", onnx.Attributes{"transB": 1}, rows, m.cast(m.constant(weights), tensor.Float32)))
			return open(t, m.Builder)
		}
		s := build(half)
		requireClose(t, run(t, build(tensor.Float32), ids)["y"], run(t, s, ids)["y"])
		require.Less(t, profile(t, s, ids).Memory[0].Weights, (table.Len()+weights.Len())*3)
	})
}

func TestRoundingThatAModelCanObserve(t *testing.T) {
	const f16, f32 = tensor.Float16, tensor.Float32
	inf := math.Inf(1)
	for name, c := range map[string]struct {
		build   func(m *halfModel, x string) string
		x, want []float64
	}{
		"round trip": {func(m *halfModel, x string) string { return m.cast(x, f16) }, []float64{2049, 1e5, 1e-9}, []float64{2048, inf, 0}},
		"before arithmetic": {func(m *halfModel, x string) string {
			return m.do("Sub", m.cast(x, f16), m.number(2048))
		}, []float64{2049, 1e5}, []float64{0, inf}},
		"between operators": {func(m *halfModel, x string) string {
			return m.do("Sub", m.cast(m.cast(m.do("Add", m.cast(x, f16), m.number(1)), f32), f16), m.number(2048))
		}, []float64{2048}, []float64{0}},
		"before a product": {func(m *halfModel, x string) string {
			return m.do("MatMul", m.cast(m.do("Softmax", x), f16), m.constant(o.F32(o.Dims(2, 1), 0, 60000)))
		}, []float64{20, 0}, []float64{0}},
		"comparison": {func(m *halfModel, x string) string {
			return m.do("Equal", m.do("Add", m.cast(x, f16), m.number(1)), m.number(2048))
		}, []float64{2048, 2046}, []float64{1, 0}},
		"overflow": {func(m *halfModel, x string) string {
			return m.do("IsInf", m.do("Mul", m.cast(x, f16), m.number(300)))
		}, []float64{300, 200}, []float64{1, 0}},
		"integer": {func(m *halfModel, x string) string {
			return m.cast(m.do("Add", m.cast(x, f16), m.number(0.75)), tensor.Int32)
		}, []float64{1024}, []float64{1025}},
	} {
		t.Run(name, func(t *testing.T) {
			eachTarget(t, func(t *testing.T, target inlay.Option) {
				m := &halfModel{Builder: onnx.NewBuilder(), dtype: f16, half: f16}
				output(m.Builder, "y", m.cast(c.build(m, m.Input("x", f32, 1, "n")), f32))
				y := run(t, open(t, m.Builder, target), inlay.Values{"x": o.F32(o.Dims(1, len(c.x)), c.x...)})["y"]
				require.Equal(t, c.want, y.(*tensor.Tensor).Float64s())
			})
		})
	}
}

func TestOnlyTheHostLeavesResultsUnrounded(t *testing.T) {
	m := &halfModel{Builder: onnx.NewBuilder(), dtype: tensor.Float16, half: tensor.Float16}
	output(m.Builder, "y", m.do("Sub", m.do("Add", m.Input("x", tensor.Float16, 1), m.number(1)), m.number(2048)))
	result := func(options ...inlay.Option) float64 {
		return run(t, open(t, m.Builder, options...), inlay.Values{"x": o.Of(tensor.Float16, o.Dims(1), 2048)})["y"].(*tensor.Tensor).Float64s()[0]
	}
	require.Equal(t, 1.0, result())
	for _, option := range []inlay.Option{inlay.WithTiles(7), inlay.WithPartials(tensor.Float16), inlay.WithoutPasses("widen")} {
		require.Zero(t, result(option))
	}
}

func TestHalfStateIsCarriedThroughALoop(t *testing.T) {
	eachHalfType(t, func(t *testing.T, half tensor.DType) {
		const n = 80
		m := &halfModel{Builder: onnx.NewBuilder(), dtype: half, half: half}
		doubling := m.constant(o.Tabulate(half, o.Dims(n, n), func(i []int) float64 { return float64(2 * max(0, 1-(i[0]-i[1])*(i[0]-i[1]))) }))
		body := m.Subgraph()
		body.InputOf("i", nil)
		body.OutputOf(body.InputOf("more", nil), nil)
		body.OutputOf(body.Node("MatMul", nil, body.InputOf("h", nil), doubling), nil)
		row := m.Node("Loop", onnx.Attributes{"body": body}, m.Initializer("trips", tensor.Scalar[int64](3)), "", m.Input("x", half, 1, n))
		output(m.Builder, "all", m.Node("Concat", onnx.Attributes{"axis": 0}, m.Input("past", half, "rows", n), m.do("Neg", row)))
		filled := func(rows int, x float64) *tensor.Tensor {
			return o.Tabulate(half, o.Dims(rows, n), func([]int) float64 { return x })
		}
		got := run(t, open(t, m.Builder), inlay.Values{"x": filled(1, 0.5), "past": filled(2, -4)})["all"]
		requireClose(t, filled(3, -4), got)
	})
}

func TestARoundTripThroughFloat16IsOneOperator(t *testing.T) {
	m := &halfModel{Builder: onnx.NewBuilder(), dtype: tensor.Float16, half: tensor.Float16}
	rounded := m.cast(m.Input("x", tensor.Float32, 3), tensor.Float16)
	output(m.Builder, "wide", m.do("Softmax", m.cast(rounded, tensor.Float32)))
	output(m.Builder, "narrow", m.cast(m.do("LogSoftmax", rounded), tensor.Float32))
	require.Len(t, profile(t, open(t, m.Builder), inlay.Values{"x": o.Ramp(tensor.Float32, 3)}).Ops, 3)
}

func TestHalfTablesOfAnglesStaySmall(t *testing.T) {
	eachHalfType(t, func(t *testing.T, half tensor.DType) {
		const positions, pairs = 1000, 8
		m := &halfModel{Builder: onnx.NewBuilder(), dtype: half, half: half}
		table := func(x float64) string {
			return m.constant(o.Tabulate(half, o.Dims(positions, pairs), func([]int) float64 { return x }))
		}
		x := m.do("Neg", m.Input("x", half, 1, 1, 1, 2*pairs))
		output(m.Builder, "y", m.do("RotaryEmbedding", x, table(-1), table(0), m.Input("at", tensor.Int64, 1, 1)))
		s := open(t, m.Builder)
		inputs := inlay.Values{"x": o.Random(1, half, 1, 1, 1, 2*pairs), "at": o.Of(tensor.Int64, o.Dims(1, 1), 999)}
		requireClose(t, inputs["x"], run(t, s, inputs)["y"])
		require.Less(t, profile(t, s, inputs).Memory[0].Weights, 2*positions*pairs*3)
	})
}

func TestPrunedWeightsTimesHalfWeights(t *testing.T) {
	const rows, depth = 1024, 64 // the product is too large to be folded
	m := &halfModel{Builder: onnx.NewBuilder(), dtype: tensor.Float16, half: tensor.Float16}
	pruned := o.Tabulate(m.half, o.Dims(rows, depth), func(i []int) float64 {
		if i[0]%depth == i[1] {
			return 1
		}
		return 0
	})
	product := m.do("MatMul", m.constant(pruned), m.weights(depth, rows))
	output(m.Builder, "y", m.do("Add", product, m.Input("x", m.half, rows)))
	inputs := inlay.Values{"x": o.Random(1, m.half, rows)}
	requireClose(t, run(t, open(t, m.Builder), inputs)["y"], run(t, open(t, m.Builder, inlay.WithSparse()), inputs)["y"])
}

func TestHalfConvolutionOfUnknownRankIsPlannedInFloat32(t *testing.T) {
	eachHalfType(t, func(t *testing.T, half tensor.DType) {
		for _, groups := range []int{1, 8, 32} {
			inputs := inlay.Values{"x": o.Random(1, half, 1, 32, 9, 9)}
			build := func(x *ir.Info) *inlay.Session {
				m := &halfModel{Builder: onnx.NewBuilder(), dtype: half, half: half}
				output(m.Builder, "y", m.Node("Conv", onnx.Attributes{"group": groups}, m.InputOf("x", x), m.weights(32, 32/groups, 3, 3), m.weights(32)))
				return open(t, m.Builder)
			}
			ranked, unranked := build(ir.InfoOf(inputs["x"])), build(&ir.Info{Kind: ir.KindTensor, DType: half})
			requireClose(t, run(t, ranked, inputs)["y"], run(t, unranked, inputs)["y"])
			require.Contains(t, fmt.Sprint(profile(t, unranked, inputs).Ops), "float32[1 32 9 9] * "+half.String())
		}
	})
}

func TestHalfStateIsRoundedBetweenRuns(t *testing.T) {
	m := &halfModel{Builder: onnx.NewBuilder(), dtype: tensor.Float16, half: tensor.Float16}
	sum := m.do("Add", m.Input("sum", m.half, 2), m.Input("x", m.half, 2))
	output(m.Builder, "next", sum)
	output(m.Builder, "y", m.do("Neg", sum))
	state := newState(t, open(t, m.Builder, inlay.WithState("sum", "next")))
	for _, step := range [][]float64{{2048, 1}, {1, 1}, {1, 1}} {
		_, err := state.Run(t.Context(), inlay.Values{"x": o.Of(m.half, o.Dims(2), step...)})
		require.NoError(t, err)
	}
	requireState(t, state, "sum", o.Of(m.half, o.Dims(2), 2048, 3))
}
