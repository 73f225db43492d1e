package builtin_test

import (
	"fmt"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

const callOp = "ai.graphcore.Call"

// calling is a row for an operator that lies in a Call, so that its bodies can capture the row's inputs.
func calling(op, name, refusal string, compute func(b *onnx.Builder, in []string) string, in ...tensor.Value) opxtest.Case {
	body := bodyMaker(false)("callee", len(in), func(b *onnx.Builder, in []string) []string { return []string{compute(b, in)} })
	return opxtest.Case{Op: callOp, Name: op + " " + name, Bodies: body, In: in, GradientErr: refusal}
}

// repeated adds a Loop that carries one value.
func repeated(b *onnx.Builder, trips, start string, next func(b *onnx.Builder, i, x string) string) string {
	body := b.Subgraph()
	name := func(stem string) string { return body.InputOf(stem+" from "+start, nil) }
	i, proceed, x := name("i"), name("proceed"), name("x")
	body.OutputOf(body.Node("Identity", nil, proceed), nil)
	body.OutputOf(next(body, i, x), nil)
	return b.Node("Loop", onnx.Attributes{"body": body}, trips, "", start)
}

// listed adds a Loop that appends each of its states to a list, and joins that.
func listed(join onnx.Attributes) func(b *onnx.Builder, in []string) string {
	return func(b *onnx.Builder, in []string) string {
		w := b.Node("Identity", nil, in[1]) // the body's inputs hide those names
		body := subgraphOf(b, 4, false, func(b *onnx.Builder, carried []string) []string {
			next := layerOf(b, carried[3], w)
			return []string{carried[1], b.Node("SequenceInsert", nil, carried[2], next), next}
		})
		trips := b.Initializer("trips", tensor.Scalar[int64](4))
		b.NodeTo([]string{"list", "last"}, "Loop", onnx.Attributes{"body": body}, trips, "", b.Node("SequenceEmpty", nil), in[0])
		return b.Node("Mul", nil, b.Node("ConcatFromSequence", join, "list"), b.Node("ReduceSum", nil, "last"))
	}
}

func layerOf(b *onnx.Builder, x, w string) string {
	return b.Node("Tanh", nil, b.Node("MatMul", nil, x, w))
}

var _ = addGradientFamily(func() []opxtest.Case {
	x, w, rows := floats(1, 2, 3), floats(2, 3, 3), floats(3, 4, 2, 3)
	count := func(b *onnx.Builder, n int64) string { return b.Initializer(fmt.Sprint("count", n), tensor.Scalar(n)) }
	length := func(b *onnx.Builder, x string) string {
		return b.Node("Gather", nil, b.Node("Shape", nil, x), b.Initializer("axis", tensor.Scalar[int64](0)))
	}
	chooses := func(b *onnx.Builder, in []string) string {
		return addIf(b, in[0], func(b *onnx.Builder) string { return layerOf(b, in[1], in[2]) }, unaryOf("Sin", in[1]))
	}
	return []opxtest.Case{
		calling(callOp, "a layer", "", func(b *onnx.Builder, in []string) string { return layerOf(b, in[0], in[1]) }, x, w),
		calling("If", "then", "", chooses, tensor.Scalar(true), x, w),
		calling("If", "else", "", chooses, tensor.Scalar(false), x, w),
		calling("If", "a condition on data", "", func(b *onnx.Builder, in []string) string {
			return chooses(b, []string{b.Node("Less", nil, b.Node("ReduceSum", nil, in[0]), b.Node("ReduceSum", nil, in[1])), in[0], in[1]})
		}, x, w),
		calling("If", "branches of two shapes", "", func(b *onnx.Builder, in []string) string {
			return addIf(b, in[0], func(b *onnx.Builder) string { return layerOf(b, in[1], in[2]) }, unaryOf("Sin", in[2]))
		}, tensor.Scalar(true), x, w),
		calling("Loop", "a map of a constant list within", "", func(b *onnx.Builder, in []string) string {
			return repeated(b, count(b, 2), in[0], func(b *onnx.Builder, i, x string) string {
				negate := subgraphOf(b, 1, false, func(b *onnx.Builder, in []string) []string { return []string{b.Node("Neg", nil, in[0])} })
				list := b.Node("SequenceMap", onnx.Attributes{"body": negate}, b.Node("SplitToSequence", nil, b.Initializer("factors", vector(2, 3))))
				return b.Node("Mul", nil, x, b.Node("CastLike", nil, b.Node("SequenceAt", nil, list, i), x))
			})
		}, x),
		calling("Loop", "a loop along a tensor", "", func(b *onnx.Builder, in []string) string {
			return repeated(b, length(b, in[2]), in[0], func(b *onnx.Builder, i, x string) string {
				return layerOf(b, b.Node("Add", nil, x, b.Node("Gather", nil, in[2], i)), in[1])
			})
		}, x, w, rows),
		calling("Loop", "a loop that slices", "", func(b *onnx.Builder, in []string) string {
			return repeated(b, count(b, 3), in[0], func(b *onnx.Builder, i, x string) string {
				return b.Node("Mul", nil, x, windowAt(b, in[1], i, 1, 0, 1))
			})
		}, x, w),
		calling("Loop", "nested", "", func(b *onnx.Builder, in []string) string {
			return repeated(b, count(b, 3), in[0], func(b *onnx.Builder, i, x string) string {
				twice := func(b *onnx.Builder) string {
					return repeated(b, length(b, x), x, func(b *onnx.Builder, _, x string) string { return layerOf(b, x, in[1]) })
				}
				return addIf(b, b.Node("Greater", nil, i, count(b, 0)), twice, unaryOf("Sin", x))
			})
		}, x, w),
		calling("Loop", "a list that is stacked", "", listed(onnx.Attributes{"axis": -2, "new_axis": 1}), x, w),
		calling("Loop", "a list that is joined", "", listed(onnx.Attributes{"axis": -1}), x, w),
		calling("Loop", "no trips", "", func(b *onnx.Builder, in []string) string {
			return repeated(b, count(b, 0), in[0], func(b *onnx.Builder, _, x string) string { return layerOf(b, x, in[1]) })
		}, x, w),
		calling("Loop", "trips from data", "number of iterations depends on data", func(b *onnx.Builder, in []string) string {
			return repeated(b, b.Node("ArgMax", onnx.Attributes{"keepdims": 0}, in[0]), in[0], func(b *onnx.Builder, _, x string) string { return b.Node("Sin", nil, x) })
		}, floats(1, 3)),
		calling("Loop", "a growing value", "not a tensor of one shape", func(b *onnx.Builder, in []string) string {
			return repeated(b, count(b, 2), in[0], func(b *onnx.Builder, _, x string) string {
				return b.Node("Concat", onnx.Attributes{"axis": 0}, x, in[0])
			})
		}, x),
		calling("Loop", "no gradient within", "(Floor): it has no gradient", func(b *onnx.Builder, in []string) string {
			return repeated(b, count(b, 2), in[0], func(b *onnx.Builder, _, x string) string { return b.Node("Floor", nil, x) })
		}, x),
		{Op: "Scan", Name: "a state that feeds another", Attrs: onnx.Attributes{"num_scan_inputs": 1, "scan_input_directions": []int{1}, "scan_output_axes": []int{1, 0}},
			In: o.Values(x, floats(4, 2, 3), w, rows), Want: o.Values(x, x, nil, x),
			Bodies: bodyMaker(false)("body", 4, func(b *onnx.Builder, in []string) []string {
				return []string{layerOf(b, in[1], in[2]), b.Node("Mul", nil, in[0], in[3]), in[2], b.Node("Sin", nil, in[0]), in[3]}
			})},
	}
})
