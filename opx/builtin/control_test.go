package builtin_test

import (
	"fmt"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

// A bodyFunc gives a body's outputs from its inputs.
type bodyFunc func(b *onnx.Builder, in []string) []string

// bodyOf fills a body. If viaFallback is set, its first output passes through a
// sequence, which keeps the body from growing in one piece.
func bodyOf(inputs int, viaFallback bool, compute bodyFunc) func(*onnx.Builder) {
	return func(b *onnx.Builder) {
		in := make([]string, inputs)
		for i := range in {
			in[i] = b.InputOf(fmt.Sprint("in", i), nil)
		}
		for i, name := range compute(b, in) {
			if viaFallback && i == 0 {
				name = b.Node("ConcatFromSequence", onnx.Attributes{"axis": 0, "new_axis": 1}, b.Node("SequenceConstruct", nil, name))
				name = b.Node("Squeeze", nil, name, b.Initializer("first", o.I64(0)))
			}
			b.OutputOf(name, nil)
		}
	}
}

var _ = addFamily(func() []opxtest.Case { return append(controlCases(false), controlCases(true)...) })

func controlCases(viaFallback bool) []opxtest.Case {
	yes, no, count := tensor.Scalar(true), tensor.Scalar(false), tensor.Scalar[int64]
	vector := func(values ...float64) *tensor.Tensor { return o.F32(o.Dims(len(values)), values...) }
	body := func(name string, inputs int, compute bodyFunc) map[string]func(*onnx.Builder) {
		return map[string]func(*onnx.Builder){name: bodyOf(inputs, viaFallback, compute)}
	}
	branches := func(then, otherwise *tensor.Tensor) map[string]func(*onnx.Builder) {
		gives := func(t *tensor.Tensor) func(*onnx.Builder) {
			return bodyOf(0, viaFallback, func(b *onnx.Builder, _ []string) []string { return []string{b.Initializer("given", t)} })
		}
		return map[string]func(*onnx.Builder){"then_branch": gives(then), "else_branch": gives(otherwise)}
	}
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
	cases := []opxtest.Case{
		{Op: "If", Name: "then", Bodies: branches(vector(1, 2), vector(3, 4)), In: o.Values(yes), Want: o.Values(vector(1, 2))},
		{Op: "If", Name: "else", Bodies: branches(vector(1, 2), vector(3, 4)), In: o.Values(tensor.Vector(false)), Want: o.Values(vector(3, 4))},
		{Op: "If", Name: "shapes differ", Bodies: branches(pair, vector()), In: o.Values(no), Want: o.Values(vector())},
		{Op: "If", Name: "strings", Bodies: branches(tensor.Vector("a"), tensor.Vector("b")), In: o.Values(no), Want: o.Values(tensor.Vector("b"))},
		{Op: "If", Name: "types differ", Bodies: branches(vector(1), o.I64(1)), In: o.Values(no), Err: "types float32 and int64"},
		{Op: "If", Name: "two conditions", Bodies: branches(pair, pair), In: o.Values(tensor.Vector(true, false)), Err: "must be a scalar"},
		{Op: "ai.graphcore.Call", In: o.Values(vector(5, 7), vector(1, 2)), Want: o.Values(vector(4, 5), vector(1, 2)),
			Bodies: body("callee", 2, func(b *onnx.Builder, in []string) []string { return []string{b.Node("Sub", nil, in...), in[1]} })},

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

		{Op: "SequenceMap", In: o.Values(tensor.Sequence{vector(1), vector(2, 3)}, vector(10)), Want: o.Values(tensor.Sequence{vector(11), vector(12, 13)}),
			Bodies: body("body", 2, func(b *onnx.Builder, in []string) []string { return []string{b.Node("Add", nil, in...)} })},
		{Op: "SequenceMap", Name: "lengths differ", In: o.Values(tensor.Sequence{pair}, tensor.Sequence{}), Err: "has 0 items",
			Bodies: body("body", 2, func(_ *onnx.Builder, in []string) []string { return in })},
	}
	for i := range cases {
		cases[i].Name += fmt.Sprint(" host=", viaFallback)
	}
	return cases
}
