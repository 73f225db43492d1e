package builtin_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

// randomConvTranspose works out each output from the inputs and taps that reach it.
// A phased case is one that the host computes by phases, when its weights are constant.
func randomConvTranspose(seed uint64, phased bool) opxtest.Case {
	r := rand.New(rand.NewPCG(seed, 0))
	rank, groups, inputs, outputs := 1+int(seed%3), 1+r.IntN(2), 1+r.IntN(4), []int{1, 5, 16, 24}[seed%4]
	list := func(least, most int) []int {
		values := make([]int, rank)
		for d := range values {
			values[d] = least + r.IntN(most-least+1)
		}
		return values
	}
	sizes, kernel, strides, dilations, before, after, extra := list(3, 4), list(1, 5-rank), list(1, 5-rank), list(1, 2), list(0, 1), list(0, 1), list(0, 1)
	if phased {
		sizes, dilations, before, after = list(7, 9), list(1, 1), list(0, 3), list(0, 3)
		for d := range kernel {
			kernel[d] = strides[d] + r.IntN(5-rank)
		}
	}
	shape := []int{1 + r.IntN(2), groups * outputs}
	for d := range rank {
		shape = append(shape, (sizes[d]-1)*strides[d]+(kernel[d]-1)*dilations[d]+1+extra[d]-before[d]-after[d])
	}
	x := o.Random(seed, tensor.Float32, append([]int{shape[0], groups * inputs}, sizes...)...)
	w, bias := o.Random(seed+1, tensor.Float32, append([]int{groups * inputs, outputs}, kernel...)...), o.Random(seed+2, tensor.Float32, shape[1])
	xAt, wAt, biasAt := o.Reader(x), o.Reader(w), o.Reader(bias)
	var sum func(at, pixel, tap []int) float64
	sum = func(at, pixel, tap []int) (total float64) {
		d := len(pixel) - 2
		if d == rank {
			return xAt(pixel...) * wAt(tap...)
		}
		for k := range kernel[d] {
			if p := at[d] + before[d] - k*dilations[d]; p >= 0 && p%strides[d] == 0 && p/strides[d] < sizes[d] {
				total += sum(at, append(pixel, p/strides[d]), append(tap, k))
			}
		}
		return total
	}
	want := o.Tabulate(tensor.Float32, shape, func(i []int) float64 {
		total, first := biasAt(i[1]), i[1]/outputs*inputs
		for c := first; c < first+inputs; c++ {
			total += sum(i[2:], []int{i[0], c}, []int{c, i[1] % outputs})
		}
		return total
	})
	return opxtest.Case{Op: "ConvTranspose", Name: fmt.Sprint("seed ", seed, " phased ", phased), In: o.Values(x, w, bias), Want: o.Values(want),
		Attrs: onnx.Attributes{"group": groups, "strides": strides, "dilations": dilations, "pads": slices.Concat(before, after), "output_padding": extra}}
}

var _ = addFamily(func() []opxtest.Case {
	row := func(dtype tensor.DType, values ...float64) *tensor.Tensor {
		return o.Of(dtype, o.Dims(1, 1, len(values)), values...)
	}
	strided := func(name string, dtype tensor.DType, attrs onnx.Attributes, want ...float64) opxtest.Case {
		attrs["strides"] = []int{2}
		return opxtest.Case{Op: "ConvTranspose", Name: name, Attrs: attrs, In: o.Values(row(dtype, 1, 10), row(dtype, 1, 2, 3)), Want: o.Values(row(dtype, want...))}
	}
	image := o.Ramp(tensor.Float32, 1, 1, 2, 3)
	cases := []opxtest.Case{
		strided("same upper", tensor.Float16, onnx.Attributes{"auto_pad": "SAME_UPPER"}, 1, 2, 13, 20),
		strided("same lower", tensor.Float64, onnx.Attributes{"auto_pad": "SAME_LOWER"}, 2, 13, 20, 30),
		strided("smaller shape", tensor.BFloat16, onnx.Attributes{"output_shape": []int{4}}, 2, 13, 20, 30),
		strided("larger shape", tensor.Float32, onnx.Attributes{"output_shape": []int{6}}, 1, 2, 13, 20, 30, 0),
		strided("same upper, larger", tensor.Float32, onnx.Attributes{"auto_pad": "SAME_UPPER", "output_shape": []int{6}}, 1, 2, 13, 20, 30, 0),
		{Op: "ConvTranspose", Name: "same lower, short kernel", Attrs: onnx.Attributes{"auto_pad": "SAME_LOWER", "strides": []int{3}},
			In: o.Values(row(tensor.Float32, 1, 2), row(tensor.Float32, 1)), Want: o.Values(row(tensor.Float32, 1, 0, 0, 2, 0, 0))},
		{Op: "ConvTranspose", Name: "no input channels", In: o.Values(o.F32(o.Dims(1, 0, 2)), o.F32(o.Dims(0, 1, 1)), o.F32(o.Dims(1), 5)), Want: o.Values(row(tensor.Float32, 5, 5))},
		{Op: "ConvTranspose", Name: "an infinite weight meets no padding",
			In:   o.Values(row(tensor.Float32, slices.Repeat([]float64{1}, 40)...), row(tensor.Float32, math.Inf(1), 2)),
			Want: o.Values(row(tensor.Float32, append(slices.Repeat([]float64{math.Inf(1)}, 40), 2)...))},
		{Op: "ConvTranspose", Name: "wrong channels", In: o.Values(image, o.Ramp(tensor.Float32, 2, 1, 1, 1)), Err: "same input channels"},
		{Op: "Col2Im", In: o.Values(o.Ramp(tensor.Int16, 1, 4, 2), o.I64(1, 3), o.I64(1, 2)), Want: o.Values(o.Of(tensor.Int16, o.Dims(1, 2, 1, 3), 0, 3, 3, 4, 11, 7))},
		{Op: "Col2Im", Name: "spaced", Attrs: onnx.Attributes{"strides": []int{3}, "dilations": []int{2}, "pads": []int{1, 0}},
			In: o.Values(o.F32(o.Dims(1, 2, 2), 1, 2, 3, 4), o.I64(5), o.I64(2)), Want: o.Values(row(tensor.Float32, 0, 3, 2, 0, 4))},
		{Op: "Col2Im", Name: "wrong count", In: o.Values(o.Ramp(tensor.Float32, 1, 2, 3), o.I64(1, 3), o.I64(1, 2)), Err: "must have [1 2 2]"},
	}
	for seed := range uint64(12) {
		cases = append(cases, randomConvTranspose(seed, false), randomConvTranspose(seed, true))
	}
	return cases
})
