package builtin_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/compare"
	"github.com/inlay/inlay/internal/pointwise"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// unaryModels has each operator of one float with its default attributes.
var unaryModels = map[string]func(x float64) float64{
	"Abs": math.Abs, "Acos": math.Acos, "Acosh": math.Acosh, "Asin": math.Asin, "Asinh": math.Asinh, "Atan": math.Atan, "Atanh": math.Atanh,
	"Ceil": math.Ceil, "Cos": math.Cos, "Cosh": math.Cosh, "Erf": math.Erf, "Exp": math.Exp, "Floor": math.Floor, "Log": math.Log,
	"Round": math.RoundToEven, "Sin": math.Sin, "Sinh": math.Sinh, "Sqrt": math.Sqrt, "Tan": math.Tan, "Tanh": math.Tanh,
	"Neg":             func(x float64) float64 { return -x },
	"Reciprocal":      func(x float64) float64 { return 1 / x },
	"Sign":            func(x float64) float64 { return oneIf(x > 0) - oneIf(x < 0) },
	"Relu":            func(x float64) float64 { return max(x, 0) },
	"Celu":            func(x float64) float64 { return max(x, 0) + min(math.Expm1(x), 0) },
	"Elu":             func(x float64) float64 { return max(x, 0) + min(math.Expm1(x), 0) },
	"Selu":            func(x float64) float64 { return 1.050701 * (max(x, 0) + 1.673263*min(math.Expm1(x), 0)) },
	"Gelu":            func(x float64) float64 { return x / 2 * (1 + math.Erf(x/math.Sqrt2)) },
	"HardSigmoid":     func(x float64) float64 { return min(max(0.2*x+0.5, 0), 1) },
	"HardSwish":       func(x float64) float64 { return x * min(max(x/6+0.5, 0), 1) },
	"LeakyRelu":       func(x float64) float64 { return max(x, 0) + 0.01*min(x, 0) },
	"Mish":            func(x float64) float64 { return x * math.Tanh(math.Log1p(math.Exp(x))) },
	"Sigmoid":         func(x float64) float64 { return 1 / (1 + math.Exp(-x)) },
	"Swish":           func(x float64) float64 { return x / (1 + math.Exp(-x)) },
	"Softplus":        func(x float64) float64 { return math.Log1p(math.Exp(x)) },
	"Softsign":        func(x float64) float64 { return x / (1 + math.Abs(x)) },
	"Shrink":          func(x float64) float64 { return x * oneIf(math.Abs(x) > 0.5) },
	"ThresholdedRelu": func(x float64) float64 { return x * oneIf(x > 1) },
}

var _ = addFamily(func() (cases []opxtest.Case) {
	points := []float64{-100, -4.5, -1.5, -0.75, -0.25, 0, 0.5, 0.875, 1, 2.5, 7, 100}
	for name, model := range unaryModels {
		want := make([]float64, len(points))
		for i, x := range points {
			want[i] = model(x)
		}
		for dtype, tolerance := range map[tensor.DType]float64{tensor.Float32: 1e-5, tensor.Float16: 1e-3} {
			cases = append(cases, opxtest.Case{Op: name, Name: dtype.String(), Tolerance: tolerance,
				In: o.Values(o.Of(dtype, o.Dims(3, 4), points...)), Want: o.Values(o.Of(dtype, o.Dims(3, 4), want...))})
		}
	}
	return cases
})

var _ = addFamily(func() (cases []opxtest.Case) {
	add := func(op string, in, out tensor.DType, model func(a, b float64) float64) {
		a, b := o.Random(1, in, 3, 1, 21), o.Random(2, in, 5, 21)
		atA, atB := o.Reader(a), o.Reader(b)
		want := o.Tabulate(out, o.Dims(3, 5, 21), func(i []int) float64 { return model(atA(i[0], 0, i[2]), atB(i[1], i[2])) })
		cases = append(cases, opxtest.Case{Op: op, Name: in.String(), In: o.Values(a, b), Want: o.Values(want)})
	}
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64, tensor.BFloat16, tensor.Uint8} {
		add("Add", dtype, dtype, func(a, b float64) float64 { return a + b })
		add("Sub", dtype, dtype, func(a, b float64) float64 { return a - b })
		add("Mul", dtype, dtype, func(a, b float64) float64 { return a * b })
		add("Min", dtype, dtype, math.Min)
		add("Max", dtype, dtype, math.Max)
	}
	add("Div", tensor.Float32, tensor.Float32, func(a, b float64) float64 { return a / b })
	add("Equal", tensor.Int16, tensor.Bool, func(a, b float64) float64 { return oneIf(a == b) })
	add("Less", tensor.Int32, tensor.Bool, func(a, b float64) float64 { return oneIf(a < b) })
	add("LessOrEqual", tensor.Int64, tensor.Bool, func(a, b float64) float64 { return oneIf(a <= b) })
	add("Greater", tensor.Float16, tensor.Bool, func(a, b float64) float64 { return oneIf(a > b) })
	add("GreaterOrEqual", tensor.Uint32, tensor.Bool, func(a, b float64) float64 { return oneIf(a >= b) })
	add("And", tensor.Bool, tensor.Bool, math.Min)
	add("Or", tensor.Bool, tensor.Bool, math.Max)
	add("Xor", tensor.Bool, tensor.Bool, func(a, b float64) float64 { return oneIf(a != b) })
	add("BitwiseAnd", tensor.Int8, tensor.Int8, func(a, b float64) float64 { return float64(int(a) & int(b)) })
	add("BitwiseOr", tensor.Uint16, tensor.Uint16, func(a, b float64) float64 { return float64(int(a) | int(b)) })
	add("BitwiseXor", tensor.Int64, tensor.Int64, func(a, b float64) float64 { return float64(int(a) ^ int(b)) })
	return cases
})

var _ = addFamily(func() []opxtest.Case {
	const big = 1<<53 + 1
	inf, nan := float32(math.Inf(1)), float32(math.NaN())
	f32, f64, i32, u8, bools, texts := tensor.Vector[float32], tensor.Vector[float64], tensor.Vector[int32], tensor.Vector[uint8], tensor.Vector[bool], tensor.Vector[string]
	row := oneOutputCase
	many := slices.Repeat(o.Values(f32(1, 2)), 70)
	return []opxtest.Case{
		row("Add", "int64 is exact", nil, o.I64(big+2), o.I64(big), o.I64(2)),
		row("Add", "empty", nil, o.Ramp(tensor.Float32, 0, 2), o.Ramp(tensor.Float32, 0, 1), f32(1, 2)),
		row("Div", "truncates", nil, o.I64(-3, big, math.MinInt64), o.I64(-7, 2*big, math.MinInt64), o.I64(2, 2, -1)),
		{Op: "Div", Name: "by zero", In: o.Values(i32(1, 2), i32(1, 0)), Err: "division by zero"},
		{Op: "Mod", Name: "by zero", In: o.Values(u8(1, 2), u8(0)), Err: "division by zero"},
		row("Mod", "", nil, o.I64(2, -2, 0, 1), o.I64(-7, 7, -6, big), o.I64(3, -3, 3, 2)),
		row("Mod", "fmod", onnx.Attributes{"fmod": 1}, f32(-1.5, 2, nan), f32(-7.5, 2, 1), f32(3, inf, 0)),
		row("Pow", "", nil, f32(8, nan, 0.25), f32(2, -1, -2), f32(3, 0.5, -2)),
		row("Pow", "square", nil, f32(4, 9), f32(2, -3), tensor.Scalar[int64](2)),
		row("Pow", "cube", nil, f32(8, -27), f32(2, -3), f32(3)),
		row("Pow", "integers", nil, o.I64(450283905890997363, 0, -1), o.I64(3, 2, -1), i32(37, -1, -3)),
		row("Pow", "float exponent", nil, o.I64(450283905890997363, 3), o.I64(3, 10), f32(37, 0.5)),
		row("Abs", "integers", nil, o.I64(big, 0), o.I64(-big, 0)),
		row("Sign", "unsigned", nil, u8(0, 1), u8(0, 200)),
		row("Relu", "keeps NaN", nil, f32(nan, 0, inf), f32(nan, -inf, inf)),
		row("Max", "keeps NaN", nil, f64(math.NaN(), 3), f64(1, 3), f64(math.NaN(), 0), f64(2)),
		row("Sum", "one", nil, f32(1, 2), f32(1, 2)),
		row("Sum", "many", nil, f32(70, 140), many...),
		row("Mean", "", nil, f32(2, 3), f32(1, 4), f32(2), f32(3, 3)),
		row("Mean", "many", nil, f32(1, 2), many...),
		row("Not", "", nil, bools(false, true), bools(true, false)),
		row("BitwiseNot", "", nil, i32(-1, 4), i32(0, -5)),
		row("BitShift", "left", onnx.Attributes{"direction": "LEFT"}, u8(2, 128, 0), u8(1, 3, 1), u8(1, 7, 9)),
		row("BitShift", "right", onnx.Attributes{"direction": "RIGHT"}, u8(64, 0), u8(128, 128), u8(1, 8)),
		row("IsNaN", "", nil, bools(true, false), o.Of(tensor.Float8E4M3FN, o.Dims(2), math.NaN(), 1)),
		row("IsInf", "", nil, bools(true, true, false), f32(inf, -inf, nan)),
		row("IsInf", "negative", onnx.Attributes{"detect_positive": 0}, bools(false, true), f32(inf, -inf)),
		row("IsInf", "neither", onnx.Attributes{"detect_positive": 0, "detect_negative": 0}, bools(false, false), f32(inf, -inf)),
		row("Clip", "", nil, i32(0, 2, 3), i32(-1, 2, 9), tensor.Scalar[int32](0), tensor.Scalar[int32](3)),
		row("Clip", "only max", nil, tensor.Scalar[float32](3), tensor.Scalar[float32](5), nil, f32(3)),
		row("Clip", "min above max", nil, f32(1, 1), f32(0, 5), tensor.Scalar[float32](2), tensor.Scalar[float32](1)),
		row("PRelu", "", nil, o.F32(o.Dims(2, 2), -2, 1, 3, 2), o.F32(o.Dims(2, 2), -1, 1, -1, 2), o.F32(o.Dims(2, 1), 2, -3)),
		row("LeakyRelu", "steep", onnx.Attributes{"alpha": 3.0}, f32(-3, 1), f32(-1, 1)),
		row("Celu", "alpha", onnx.Attributes{"alpha": 2.0}, f32(-1.2642411, 1), f32(-2, 1)),
		row("Gelu", "tanh", onnx.Attributes{"approximate": "tanh"}, f64(-0.15880801, 0.84119199), f64(-1, 1)),
		row("Shrink", "integers", onnx.Attributes{"bias": 1.0, "lambd": 1.5}, o.I64(-1, 0, big-1), o.I64(-2, 1, big)),
		row("Shrink", "fractional bias", onnx.Attributes{"bias": 1.5}, i32(-3, 3), i32(-5, 5)),
		row("Equal", "strings", nil, bools(true, false), texts("a", "b"), texts("a")),
		row("Where", "", nil, o.Shaped(o.Dims(2, 2), int64(big), 2, 0, 0), o.Shaped(o.Dims(2, 1), true, false), o.I64(big, 2), o.I64(0)),
		row("Where", "strings", nil, texts("a", "z"), bools(true, false), texts("a", "b"), texts("z")),
		row("Where", "complex", nil, tensor.Vector(1i, 4i), bools(true, false), tensor.Vector(1i, 2i), tensor.Vector(3i, 4i)),
	}
})

func TestFusedChainGivesWhatItsOperatorsDo(t *testing.T) {
	b := onnx.NewBuilder()
	x, row := b.Input("x", tensor.Float16, 9, 40), b.Input("row", tensor.Float16, 40)
	sum := b.Node("Add", nil, x, row)
	y := b.Node("Where", nil, b.Node("Less", nil, x, row), b.Node("Elu", nil, b.Node("Mul", nil, sum, sum)), b.Node("Neg", nil, x))
	b.OutputOf(b.Node("Sqrt", nil, b.Node("Cast", onnx.Attributes{"to": int(tensor.Float64)}, y)), nil)
	inputs := o.Values(o.Random(1, tensor.Float16, 9, 40), o.Random(2, tensor.Float16, 40))
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		got, err := modeltest.Run(t, b, devicex.Options{Target: target}, inputs...)
		require.NoError(t, err)
		want, err := modeltest.Run(t, b, devicex.Options{Target: target, Passes: ir.PassOptions{Disable: []string{"fuse"}}}, inputs...)
		require.NoError(t, err)
		require.NoError(t, compare.Values(got[0], want[0], compare.Tolerance{}))
	})
}

func TestActivationsFuseIntoProducts(t *testing.T) {
	const channels, positions = 20, 300
	identity := o.Tabulate(tensor.Float32, o.Dims(channels, channels), func(i []int) float64 { return oneIf(i[0] == i[1]) })
	for f := range pointwise.Functions() {
		if _, fuses := (pointwise.Op{Name: f.Name}).Activation(); !fuses {
			continue
		}
		require.Contains(t, unaryModels, f.Name)
		for product, shapes := range map[string][2][]int{
			"MatMul": {{positions, channels}, {channels, channels}},
			"Conv":   {{1, channels, positions}, {channels, channels, 1}},
		} {
			for dtype, tolerance := range map[tensor.DType]float64{tensor.Float32: 1e-5, tensor.Float16: 1e-3} {
				x := o.Random(1, dtype, shapes[0]...)
				at := o.Reader(x)
				want := o.Tabulate(dtype, shapes[0], func(i []int) float64 { return unaryModels[f.Name](2 * at(i...)) })
				b := onnx.NewBuilder()
				input := b.InputOf("x", ir.InfoOf(x))
				weights := b.Initializer("w", o.Of(dtype, shapes[1], identity.Float64s()...))
				b.OutputOf(b.Node(f.Name, nil, b.Node("Add", nil, b.Node(product, nil, input, weights), input)), nil)
				tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
					d, err := modeltest.Open(t, b, devicex.Options{Target: target})
					require.NoError(t, err)
					nodes := 1
					if target.IsHost() && dtype == tensor.Float16 {
						nodes += 2 // the casts to float32 and back
					}
					require.Len(t, d.Graph().Nodes, nodes, "%s after %s", f.Name, product)
					got, err := d.Run(t.Context(), o.Values(x), devicex.RunOptions{})
					require.NoError(t, err)
					require.NoError(t, compare.Values(got[0], want, compare.Tolerance{Relative: tolerance, Absolute: tolerance}), "%s after %s", f.Name, product)
				})
			}
		}
	}
}

// A partial sum of these is beyond float16.
var _ = addFamily(func() []opxtest.Case {
	large, negative := o.Of(tensor.Float16, o.Dims(1), 40000), o.Of(tensor.Float16, o.Dims(1), -40000)
	return []opxtest.Case{
		{Op: "Sum", Name: "float16 sums in float32", In: o.Values(large, large, negative), Want: o.Values(large)},
		{Op: "Mean", Name: "float16 sums in float32", In: o.Values(large, large), Want: o.Values(large)},
		{Op: "Mean", Name: "many float16", In: slices.Repeat(o.Values(large), 70), Want: o.Values(large)},
	}
})
