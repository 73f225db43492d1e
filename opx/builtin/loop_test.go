package builtin_test

import (
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(onDeviceAndViaFallback(func(viaFallback bool) []opxtest.Case {
	yes, no, count := tensor.Scalar(true), tensor.Scalar(false), tensor.Scalar[int64]
	body := bodyMaker(viaFallback)
	doubles := body("body", 3, func(b *onnx.Builder, in []string) []string {
		return []string{in[1], b.Node("Add", nil, in[2], in[2]), in[2], in[0]}
	})
	untilTen := body("body", 3, func(b *onnx.Builder, in []string) []string {
		next := b.Node("Add", nil, in[2], in[0])
		return []string{b.Node("Less", nil, next, b.Initializer("ten", count(10))), next, next}
	})
	sums := body("body", 3, func(b *onnx.Builder, in []string) []string {
		sum := b.Node("Add", nil, in[0], b.Node("Mul", nil, in[1], in[2]))
		return []string{sum, sum, in[1]}
	})
	scan, pair := onnx.Attributes{"num_scan_inputs": 2}, o.Ramp(tensor.Float32, 3, 2)
	return []opxtest.Case{
		{Op: "Loop", Name: "scans", Bodies: doubles, In: o.Values(count(3), yes, vector(1, 3)),
			Want: o.Values(vector(8, 24), o.F32(o.Dims(3, 2), 1, 3, 2, 6, 4, 12), o.I64(0, 1, 2))},
		{Op: "Loop", Name: "only carries", Bodies: doubles, In: o.Values(count(3), nil, vector(1, 3)), Want: o.Values(vector(8, 24))},
		{Op: "Loop", Name: "no trips", Bodies: doubles, In: o.Values(count(-1), yes, vector(1, 3)), Want: o.Values(vector(1, 3), o.F32(o.Dims(0, 2)), o.I64())},
		{Op: "Loop", Name: "never starts", Bodies: doubles, In: o.Values(count(3), no, vector(1, 3)), Want: o.Values(vector(1, 3), o.F32(o.Dims(0, 2)), o.I64())},
		{Op: "Loop", Name: "empty", Bodies: doubles, In: o.Values(count(2), yes, vector()), Want: o.Values(vector(), o.F32(o.Dims(2, 0)), o.I64(0, 1))},
		{Op: "Loop", Name: "while", Bodies: untilTen, In: o.Values(nil, yes, count(1)), Want: o.Values(count(11))},
		{Op: "Loop", Name: "scans while", Bodies: untilTen, In: o.Values(count(99), yes, count(1)), Want: o.Values(count(11), o.I64(1, 2, 4, 7, 11))},
		{Op: "Loop", Name: "count comes first", Bodies: untilTen, In: o.Values(count(3), yes, count(1)), Want: o.Values(count(4))},
		{Op: "Loop", Name: "condition ignored", Bodies: untilTen, In: o.Values(count(7), nil, count(1)), Want: o.Values(count(22))},
		{Op: "Loop", Name: "rotates", In: o.Values(count(4), yes, count(10), count(20), count(30), count(40), count(50)),
			Want:   o.Values(count(20), count(30), count(10), count(3), count(50)),
			Bodies: body("body", 7, func(_ *onnx.Builder, in []string) []string { return []string{in[1], in[3], in[4], in[2], in[0], in[6]} })},
		{Op: "Loop", Name: "transposes itself", In: o.Values(count(3), yes, o.Ramp(tensor.Float32, 2, 2)), Want: o.Values(o.F32(o.Dims(2, 2), 0, 2, 1, 3)),
			Bodies: body("body", 3, func(b *onnx.Builder, in []string) []string { return []string{in[1], b.Node("Transpose", nil, in[2])} })},
		{Op: "Loop", Name: "grows", In: o.Values(count(2), yes, vector(7)), Want: o.Values(vector(7, 7, 7, 7)),
			Bodies: body("body", 3, func(b *onnx.Builder, in []string) []string {
				return []string{in[1], b.Node("Concat", onnx.Attributes{"axis": 0}, in[2], in[2])}
			})},
		{Op: "Loop", Name: "bad condition", In: o.Values(count(2), yes), Err: "must be one bool",
			Bodies: body("body", 2, func(_ *onnx.Builder, in []string) []string { return []string{in[0], in[0]} })},
		{Op: "Loop", Name: "too few inputs", Bodies: doubles, In: o.Values(count(2), yes), Err: "body must take 2 inputs"},

		{Op: "Scan", Attrs: scan, Bodies: sums, In: o.Values(vector(1, 1), pair, vector(1, 10, 100)),
			Want: o.Values(vector(421, 532), o.F32(o.Dims(3, 2), 1, 2, 21, 32, 421, 532), pair)},
		{Op: "Scan", Name: "axes and directions", Bodies: sums, In: o.Values(vector(0, 0, 0), pair, vector(1, 10)),
			Attrs: onnx.Attributes{"num_scan_inputs": 2, "scan_input_axes": []int{-1, 0}, "scan_input_directions": []int{1, 0},
				"scan_output_axes": []int{0, -1}, "scan_output_directions": []int{0, 1}},
			Want: o.Values(vector(1, 23, 45), o.F32(o.Dims(2, 3), 1, 3, 5, 1, 23, 45), pair)},
		{Op: "Scan", Name: "no positions", Attrs: scan, Bodies: sums, In: o.Values(vector(1, 1), o.F32(o.Dims(0, 2)), vector()),
			Want: o.Values(vector(1, 1), nil, o.F32(o.Dims(0, 2)))},
		{Op: "Scan", Name: "lengths differ", Attrs: scan, Bodies: sums, In: o.Values(vector(1, 1), pair, vector(1)), Err: "one length"},
	}
}))
