package builtin_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A qdqBuilder builds a model whose scales are powers of two, so that float32 computes it exactly.
type qdqBuilder struct {
	*onnx.Builder
	dtype     tensor.DType
	constants uint64
}

func (b *qdqBuilder) constant(value *tensor.Tensor) string {
	b.constants++
	return b.Initializer(fmt.Sprint("c", b.constants), value)
}

// coded quantises and dequantises. The zero point is that of unsigned codes.
func (b *qdqBuilder) coded(x string, scale float32, zero float64) string {
	if b.dtype == tensor.Int8 {
		zero -= 128
	}
	s, z := b.constant(tensor.Scalar(scale)), b.constant(o.Of(b.dtype, nil, zero))
	return b.Node("DequantizeLinear", nil, b.Node("QuantizeLinear", nil, x, s, z), s, z)
}

// product takes an x whose scale is 1. Its bias is a multiple of biasUnit, in units of the sums.
func (b *qdqBuilder) product(op string, attrs onnx.Attributes, x string, biasUnit float64, shape ...int) string {
	r := rand.New(rand.NewPCG(b.constants, 1))
	scale := func(i []int) float64 { return math.Ldexp(1, -8-i[0]%2) }
	codes := o.Tabulate(tensor.Int8, shape, func([]int) float64 { return math.Round(30 * r.NormFloat64()) })
	weights := b.Node("DequantizeLinear", onnx.Attributes{"axis": 0}, b.constant(codes), b.constant(o.Tabulate(tensor.Float32, shape[:1], scale)))
	bias := o.Tabulate(tensor.Float32, shape[:1], func(i []int) float64 { return float64(r.IntN(4000)-2000) * biasUnit * scale(i) })
	return b.Node(op, attrs, x, weights, b.constant(bias))
}

// network has one of each layer that stays in 8 bits.
func (b *qdqBuilder) network() {
	padded := func(attrs onnx.Attributes) onnx.Attributes {
		return amended(attrs, onnx.Attributes{"pads": []int{1, 1, 1, 1}})
	}
	clip := func(x string, low, high float32) string {
		return b.Node("Clip", nil, x, b.constant(tensor.Scalar(low)), b.constant(tensor.Scalar(high)))
	}
	x := b.coded(b.Input("x", tensor.Float32, "batch", 3, 15, 15), 1, 130)
	x = b.coded(b.Node("Relu", nil, b.product("Conv", padded(onnx.Attributes{"strides": []int{2, 2}}), x, 1, 24, 3, 3, 3)), 1, 20)
	x = b.coded(b.Node("MaxPool", padded(onnx.Attributes{"kernel_shape": []int{3, 3}}), x), 1, 20)
	y := b.coded(clip(b.product("Conv", padded(onnx.Attributes{"group": 24}), x, 0.25, 24, 1, 3, 3), -30.5, 41.25), 1, 100)
	y = b.coded(b.product("Conv", onnx.Attributes{"group": 3}, y, 1, 24, 8, 1, 1), 0.5, 128)
	sum := b.coded(b.Node("Relu", nil, b.Node("Add", nil, x, y)), 2, 6)
	gated := b.coded(b.Node("Mul", nil, y, b.coded(b.Node("GlobalAveragePool", nil, x), 1, 0)), 32, 128)
	leaky := b.coded(b.Node("LeakyRelu", onnx.Attributes{"alpha": 0.25}, y), 1, 50)
	x = b.coded(b.Node("Concat", onnx.Attributes{"axis": 1}, sum, gated, leaky), 1, 50)
	x = b.coded(b.Node("AveragePool", onnx.Attributes{"kernel_shape": []int{2, 4}, "strides": []int{3, 4}, "pads": []int{1, 0, 0, 0}, "count_include_pad": 1}, x), 1, 64)
	x = b.coded(b.Node("Flatten", nil, x), 1, 64)
	x = b.coded(b.Node("Slice", nil, x, b.constant(tensor.Vector[int64](5)), b.constant(tensor.Vector[int64](405)), b.constant(tensor.Vector[int64](1))), 0.5, 101)
	x = b.coded(x, 1, 64)
	b.OutputOf(b.coded(b.product("Gemm", onnx.Attributes{"transB": 1}, x, 1, 70, 400), 4, 128), nil)
}

// operatorsOf names the operators that give a type once the passes have run.
func (b *qdqBuilder) operatorsOf(t *testing.T, dtype tensor.DType) (names []string) {
	data, err := b.Bytes()
	require.NoError(t, err)
	model, err := onnx.FromBytes(data, onnx.Limits{})
	require.NoError(t, err)
	g, err := model.Graph(t.Context(), onnx.GraphOptions{})
	require.NoError(t, err)
	require.NoError(t, devicex.Rewrite(t.Context(), g, devicex.Options{Target: tile.Host(1)}))
	for _, n := range g.Nodes {
		if n.Outputs[0].Info.DType == dtype {
			names = append(names, n.Op.Type().Name)
		}
	}
	return names
}

func TestQuantizedNetworkStaysInEightBits(t *testing.T) {
	for _, dtype := range []tensor.DType{tensor.Uint8, tensor.Int8} {
		for _, returnsCodes := range []bool{false, true} {
			b := &qdqBuilder{Builder: onnx.NewBuilder(), dtype: dtype}
			b.network()
			if returnsCodes {
				// That keeps all the codes to their type.
				b.OutputOf(b.Node("QuantizeLinear", nil, "x", b.constant(tensor.Scalar[float32](2)), b.constant(o.Of(dtype, nil, 3))), nil)
			}
			require.Equal(t, []string{"DequantizeLinear"}, b.operatorsOf(t, tensor.Float32))
			fused, err := modeltest.Open(t, b.Builder, devicex.Options{Target: tile.Host(3)})
			require.NoError(t, err)
			plain, err := modeltest.Open(t, b.Builder, devicex.Options{Target: tiletest.Device(2), Passes: ir.PassOptions{Disable: []string{"fuse"}}})
			require.NoError(t, err)
			for _, batch := range []int{1, 9, 0} {
				r := rand.New(rand.NewPCG(1, 2))
				input := o.Values(o.Tabulate(tensor.Float32, o.Dims(batch, 3, 15, 15), func([]int) float64 { return 60 * r.NormFloat64() }))
				got, err := fused.Run(t.Context(), input, devicex.RunOptions{})
				require.NoError(t, err)
				want, err := plain.Run(t.Context(), input, devicex.RunOptions{})
				require.NoError(t, err)
				for i := range want {
					require.NoError(t, compare.Values(got[i], want[i], compare.Tolerance{}), "%v, batch %d, output %d", dtype, batch, i)
				}
				if logits := got[0].(*tensor.Tensor).Float64s(); batch > 0 {
					require.Greater(t, len(slices.Compact(slices.Sorted(slices.Values(logits)))), 30, "the network saturates")
				}
			}
		}
	}
}

func TestFunctionsOfOneTensorOfCodesMakeOneTable(t *testing.T) {
	for _, dtype := range []tensor.DType{tensor.Uint8, tensor.Int8} {
		b := &qdqBuilder{Builder: onnx.NewBuilder(), dtype: dtype}
		codes := b.Input("x", dtype, "rows", 300)
		x := b.Node("DequantizeLinear", nil, codes, b.constant(tensor.Scalar[float32](0.125)), b.constant(o.Of(dtype, nil, 60)))
		gate := b.coded(b.Node("HardSigmoid", onnx.Attributes{"alpha": 0.125}, x), 1.0/256, 0)
		gated := b.coded(b.Node("Mul", nil, gate, x), 0.125, 40)
		y := b.coded(b.Node("LeakyRelu", onnx.Attributes{"alpha": 0.5}, gated), 0.0625, 30)
		// This one has two sources.
		b.OutputOf(b.coded(b.Node("Add", nil, y, b.coded(b.Node("Transpose", nil, x), 0.25, 90)), 0.25, 64), nil)
		require.Equal(t, []string{"LookUp", "Transpose", "QLinear", "QLinear"}, b.operatorsOf(t, dtype))

		input := anyCodes(1, dtype, 300, 300)
		got, err := modeltest.Run(t, b.Builder, devicex.Options{Target: tile.Host(3)}, input)
		require.NoError(t, err)
		want, err := modeltest.Run(t, b.Builder, devicex.Options{Target: tile.Host(1), Passes: ir.PassOptions{Disable: []string{"fuse"}}}, input)
		require.NoError(t, err)
		require.NoError(t, compare.Values(got[0], want[0], compare.Tolerance{}))
	}
}

// randomWindow returns the attributes of a window, and a field that it fits.
func randomWindow(r *rand.Rand, axes, longest int) (attrs map[string][]int, field []int) {
	attrs = map[string][]int{"pads": make([]int, 2*axes)}
	for d := range axes {
		kernel, dilation := 1+r.IntN(4), 1+r.IntN(4)/3
		for name, value := range map[string]int{"kernel_shape": kernel, "dilations": dilation} {
			attrs[name] = append(attrs[name], value)
		}
		attrs["strides"] = append(attrs["strides"], 1+r.IntN(4)/2)
		attrs["pads"][d], attrs["pads"][axes+d] = r.IntN(kernel), r.IntN(kernel)
		field = append(field, (kernel-1)*dilation+1+r.IntN(longest))
	}
	return attrs, field
}

// The simulated device has other code for all of these.
func TestWindowsOfCodesAgreeWithTheSimulator(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	anyType := func() tensor.DType { return []tensor.DType{tensor.Uint8, tensor.Int8}[r.IntN(2)] }
	for trial := range uint64(60) {
		axes, dtype := 1+r.IntN(3), anyType()
		lists, field := randomWindow(r, axes, []int{700, 20, 4}[axes-1])
		attrs := onnx.Attributes{}
		for name, list := range lists {
			attrs[name] = list
		}
		groups := [][3]int{{1, 3, 20}, {1, 1, 5}, {1, 8, 70}, {1, 13, 17}, {3, 6, 18}, {70, 1, 1}, {64, 1, 1}, {3, 1, 2}}[r.IntN(8)]
		x := anyCodes(trial, dtype, slices.Concat([]int{1 + r.IntN(2), groups[0] * groups[1]}, field)...)
		b := &qdqBuilder{Builder: onnx.NewBuilder()}
		in, zero := b.InputOf("x", nil), b.constant(anyCodes(trial, dtype))
		b.OutputOf(b.Node("MaxPool", amended(attrs, onnx.Attributes{"ceil_mode": r.IntN(2)}), in), nil)
		filters := anyCodes(trial, anyType(), slices.Concat([]int{groups[0] * groups[2], groups[1]}, lists["kernel_shape"])...)
		w, wZero := b.constant(filters), b.constant(anyCodes(trial, filters.DType(), filters.Shape()[:r.IntN(2)]...))
		attrs["group"] = groups[0]
		b.OutputOf(b.Node("ConvInteger", attrs, in, w, zero, wZero), nil)
		one, bias := b.constant(tensor.Scalar[float32](1)), b.constant(o.Ramp(tensor.Int32, filters.Shape()[0]))
		b.OutputOf(b.Node("QLinearConv", attrs, in, one, zero, w, one, wZero, b.constant(tensor.Scalar[float32](700)), b.constant(anyCodes(trial, anyType())), bias), nil)

		got, err := modeltest.Run(t, b.Builder, devicex.Options{Target: tile.Host(1 + r.IntN(16))}, x)
		require.NoError(t, err)
		want, err := modeltest.Run(t, b.Builder, devicex.Options{Target: tiletest.Device(16)}, x)
		require.NoError(t, err)
		for i := range want {
			require.NoError(t, compare.Values(got[i], want[i], compare.Tolerance{}), "trial %d, output %d: %v on %v", trial, i, attrs, x.Shape())
		}
	}
}

// Two groups of eight share a panel on some processors, unless their weights are too large.
func TestGroupsOfEightAgreeWithTheSimulator(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for trial := range uint64(12) {
		groups, channels := []int{2, 9, 20}[trial%3], []int{8, 5, 8, 252}[trial%4]
		deviation := []float64{20, 35, 500}[r.IntN(3)]
		filters := o.Tabulate(tensor.Int8, o.Dims(8*groups, channels, 3), func([]int) float64 {
			return min(max(math.Round(deviation*r.NormFloat64()), -128), 127)
		})
		b := &qdqBuilder{Builder: onnx.NewBuilder()}
		zero, wZero := b.constant(anyCodes(trial, tensor.Uint8)), b.constant(anyCodes(trial, tensor.Int8, 8*groups))
		b.OutputOf(b.Node("ConvInteger", onnx.Attributes{"group": groups}, b.InputOf("x", nil), b.constant(filters), zero, wZero), nil)
		x := anyCodes(trial, tensor.Uint8, 1, groups*channels, 3+1600/channels)

		got, err := modeltest.Run(t, b.Builder, devicex.Options{Target: tile.Host(16)}, x)
		require.NoError(t, err)
		want, err := modeltest.Run(t, b.Builder, devicex.Options{Target: tiletest.Device(16)}, x)
		require.NoError(t, err)
		require.NoError(t, compare.Values(got[0], want[0], compare.Tolerance{}), "trial %d", trial)
	}
}

var _ = addFamily(func() []opxtest.Case {
	scale, zero := tensor.Scalar[float32], tensor.Scalar[uint8]
	line := func(codes ...uint8) *tensor.Tensor { return o.Shaped(o.Dims(1, 1, len(codes)), codes...) }
	average := func(name string, attrs onnx.Attributes, want *tensor.Tensor) opxtest.Case {
		return oneOutputCase("com.microsoft.QLinearAveragePool", name, attrs, want, line(8, 14, 20), scale(1), zero(2), scale(1), zero(0))
	}
	return []opxtest.Case{
		oneOutputCase("ConvInteger", "of padding alone", onnx.Attributes{"pads": []int{2, 2}},
			o.Shaped[int32](o.Dims(1, 1, 2), 0, 0), line(), line(1, 2, 3), zero(7)),
		oneOutputCase("ConvInteger", "a stride never taken", onnx.Attributes{"strides": []int{math.MaxInt32 / 8}},
			o.Shaped[int32](o.Dims(1, 1, 1), 8), line(9, 10, 11), line(1, 2), zero(7)),
		oneOutputCase("MaxPool", "codes in much padding", onnx.Attributes{"kernel_shape": []int{200}, "pads": []int{99, 100}}, line(9, 9), line(9, 4)),
		average("without its padding", onnx.Attributes{"kernel_shape": []int{2}, "pads": []int{1, 0}}, line(6, 9, 15)),
		average("with its padding", onnx.Attributes{"kernel_shape": []int{2}, "pads": []int{1, 0}, "count_include_pad": 1}, line(3, 9, 15)),
		average("overhanging", onnx.Attributes{"kernel_shape": []int{2}, "strides": []int{2}, "ceil_mode": 1, "count_include_pad": 1}, line(9, 18)),
		oneOutputCase("com.microsoft.QLinearAdd", "of far greater scales", nil, line(10, 11),
			line(200, 200), scale(3e7), zero(200), line(1, 2), scale(1), zero(0), scale(1), zero(9)),
	}
})
