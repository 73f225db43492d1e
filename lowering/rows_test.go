package lowering_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/tensor"
)

// batch is a prime, and is also the size of other axes, so that shapes cannot tell one from another.
const batch = 5

// A rowCase adds nodes that read x, of shape [batch batch batch 4], and returns their result.
type rowCase func(n *network, x string) string

func applying(op string, attributes attrs, others func(n *network) []string) rowCase {
	return func(n *network, x string) string {
		inputs := []string{x}
		if others != nil {
			inputs = append(inputs, others(n)...)
		}
		return n.Node(op, attributes, inputs...)
	}
}

func weights(shapes ...[]int) func(*network) []string {
	return func(n *network) (names []string) {
		for _, shape := range shapes {
			names = append(names, n.op("Abs", n.weight(shape...)))
		}
		return names
	}
}

func inputs(shapes ...[]int) func(*network) []string {
	return func(n *network) (names []string) {
		for _, shape := range shapes {
			names = append(names, n.input(shape...))
		}
		return names
	}
}

func lists(values ...[]int64) func(*network) []string {
	return func(n *network) (names []string) {
		for _, list := range values {
			names = append(names, n.ints(list...))
		}
		return names
	}
}

// reshaped gives a case its operand in another shape.
func reshaped(inner rowCase, shape ...int64) rowCase {
	return func(n *network, x string) string { return inner(n, n.op("Reshape", x, n.ints(shape...))) }
}

// quantized gives a case its operand as bytes, with their scale and zero point.
func quantized(inner func(n *network, x, scale, zero string) string) rowCase {
	return func(n *network, x string) string {
		scale, zero := n.scalar(0.02), n.constant(tensor.Scalar(uint8(120)))
		return inner(n, n.op("QuantizeLinear", x, scale, zero), scale, zero)
	}
}

// dequantized is an op with a weight, between the nodes that a quantiser puts round it.
func dequantized(op string, weightShape ...int) rowCase {
	return quantized(func(n *network, x, scale, zero string) string {
		weight := n.op("DequantizeLinear", n.constant(n.random(tensor.Int8, weightShape...)), n.scalar(0.11))
		return n.op("QuantizeLinear", n.op(op, n.op("DequantizeLinear", x, scale, zero), weight), n.scalar(0.037), zero)
	})
}

func (n *network) codes(shape ...int) string { return n.constant(n.random(tensor.Uint8, shape...)) }

// indices returns an input of positions below 4.
func (n *network) indices(shape ...int) string {
	return n.op("Mod", n.feed(n.random(tensor.Int64, shape...)), n.constant(tensor.Scalar(int64(4))))
}

func firstOutput(n *network, outputs []string) string {
	n.output(outputs[1:]...)
	return outputs[0]
}

func resizing(mode string, scales ...float32) rowCase {
	return func(n *network, x string) string {
		return n.Node("Resize", attrs{"mode": mode}, x, "", n.floats(scales...))
	}
}

func quantizingAlong(axis int) rowCase {
	return func(n *network, x string) string {
		return n.Node("QuantizeLinear", attrs{"axis": axis}, x, n.floats(0.1, 0.2, 0.01, 0.02, 0.05), n.codes(batch))
	}
}

func topKAlong(axis int) rowCase {
	return func(n *network, x string) string {
		return firstOutput(n, n.outputsOf(2, "TopK", attrs{"axis": axis}, x, n.ints(batch)))
	}
}

func gatheringElementsAlong(axis int) rowCase {
	return func(n *network, x string) string {
		return n.Node("GatherElements", attrs{"axis": axis}, x, n.indices(batch, 2, 3, 4))
	}
}

func softmaxOfCodesAlong(axis int) rowCase {
	return quantized(func(n *network, x, scale, zero string) string {
		return n.Node("com.microsoft.QLinearSoftmax", attrs{"axis": axis, "opset": 13}, x, scale, zero, n.scalar(1.0/256), n.codes())
	})
}

func integerProductWithZeros(shape ...int) rowCase {
	return reshaped(quantized(func(n *network, x, _, _ string) string {
		return n.op("MatMulInteger", x, n.codes(100, 3), n.codes(shape...))
	}), batch, 100)
}

var (
	channels = []int{batch}
	window   = attrs{"kernel_shape": []int{2, 2}}
	operand  = []int{batch, batch, batch, 4}
)

var treatRowsApart = map[string]rowCase{
	"Add":                   applying("Add", nil, inputs([]int{batch, 1, batch, 1})),
	"Add of a lower rank":   applying("Add", nil, inputs([]int{batch, batch, 4})),
	"Add of one row":        applying("Add", nil, inputs([]int{1, batch, 1, 4})),
	"Cast":                  applying("Cast", attrs{"to": int(tensor.Float64)}, nil),
	"Conv":                  applying("Conv", nil, weights([]int{batch, batch, 2, 2}, channels)),
	"Conv by an input":      applying("Conv", nil, inputs([]int{batch, batch, 2, 2})),
	"ConvTranspose":         applying("ConvTranspose", nil, weights([]int{batch, 3, 2, 2})),
	"InstanceNormalization": applying("InstanceNormalization", nil, weights(channels, channels)),
	"GroupNormalization":    applying("GroupNormalization", attrs{"num_groups": 1}, weights(channels, channels)),
	"BatchNormalization":    applying("BatchNormalization", nil, weights(channels, channels, channels, channels)),
	"LayerNormalization":    applying("LayerNormalization", attrs{"axis": 1}, weights(operand[1:])),
	"RMSNormalization":      applying("RMSNormalization", nil, weights([]int{4})),
	"LpNormalization":       applying("LpNormalization", nil, nil),
	"LRN":                   applying("LRN", attrs{"size": 3}, nil),
	"MaxPool":               applying("MaxPool", window, nil),
	"AveragePool":           applying("AveragePool", window, nil),
	"LpPool":                applying("LpPool", window, nil),
	"GlobalAveragePool":     applying("GlobalAveragePool", nil, nil),
	"DepthToSpace":          reshaped(applying("DepthToSpace", attrs{"blocksize": 2}, nil), batch, 4, 5, 5),
	"SpaceToDepth":          reshaped(applying("SpaceToDepth", attrs{"blocksize": 2}, nil), batch, 1, 10, 10),
	"MatMul":                applying("MatMul", nil, weights([]int{4, 3})),
	"MatMul of batches":     applying("MatMul", nil, inputs([]int{batch, 1, 4, 3})),
	"MatMul by heads":       applying("MatMul", nil, inputs([]int{batch, 4, 3})),
	"MatMul by a vector":    applying("MatMul", nil, weights([]int{4})),
	"Gemm":                  reshaped(applying("Gemm", nil, inputs([]int{100, batch}, []int{batch, batch})), batch, 100),
	"Gemm with a bias":      reshaped(applying("Gemm", nil, inputs([]int{100, batch}, channels)), batch, 100),
	"Attention":             applying("Attention", nil, inputs(operand, operand, []int{batch, 1, batch, batch})),
	"Attention, one mask":   applying("Attention", nil, inputs(operand, operand, []int{batch, batch})),
	"Softmax":               applying("Softmax", attrs{"axis": 1}, nil),
	"LogSoftmax":            applying("LogSoftmax", nil, nil),
	"ArgMax":                applying("ArgMax", attrs{"axis": -3}, nil),
	"ArgMin":                applying("ArgMin", attrs{"axis": 1, "keepdims": 0}, nil),
	"ReduceSum":             applying("ReduceSum", attrs{"keepdims": 0}, lists([]int64{1})),
	"TopK":                  topKAlong(1),
	"Reshape":               applying("Reshape", nil, lists([]int64{25, 20})),
	"Flatten":               applying("Flatten", attrs{"axis": 2}, nil),
	"Expand":                reshaped(applying("Expand", nil, lists([]int64{batch, 3, 100})), batch, 1, 100),
	"Transpose":             applying("Transpose", attrs{"perm": []int{0, 3, 1, 2}}, nil),
	"Concat":                applying("Concat", attrs{"axis": 1}, inputs(operand)),
	"Slice":                 applying("Slice", nil, lists([]int64{-batch, 1}, []int64{batch, 3})),
	"Pad":                   applying("Pad", nil, lists([]int64{0, 1, 0, 0, 0, 0, 2, 0})),
	"Resize":                resizing("linear", 1, 1, 2, 1.5),
	"Resize to sizes":       func(n *network, x string) string { return n.op("Resize", x, "", "", n.ints(batch, batch, 7, 9)) },
	"Split": func(n *network, x string) string {
		return firstOutput(n, n.outputsOf(2, "Split", attrs{"axis": 1}, x, n.ints(2, 3)))
	},
	"Gather":         func(n *network, x string) string { return n.Node("Gather", attrs{"axis": 1}, x, n.ints(4, 2, 0, 1, 3)) },
	"Gather of rows": func(n *network, _ string) string { return n.op("Gather", n.weight(batch, 3), n.indices(batch, 2)) },
	"GatherElements": gatheringElementsAlong(1),
	"MatMulNBits": reshaped(func(n *network, x string) string {
		return n.Node("com.microsoft.MatMulNBits", attrs{"K": 100, "N": 3, "bits": 4, "block_size": 32}, x, n.codes(3, 4, 16), n.weight(12))
	}, batch, 100),

	"QuantizeLinear":   quantizingAlong(1),
	"DequantizeLinear": quantized(func(n *network, x, _, zero string) string { return n.op("DequantizeLinear", x, n.scalar(0.3), zero) }),
	"MatMulInteger":    integerProductWithZeros(),
	"ConvInteger": quantized(func(n *network, x, _, zero string) string {
		return n.op("ConvInteger", x, n.codes(3, batch, 2, 2), zero)
	}),
	"QLinearConv": quantized(func(n *network, x, scale, zero string) string {
		return n.op("QLinearConv", x, scale, zero, n.codes(3, batch, 2, 2), scale, n.codes(), scale, zero)
	}),
	"QLinearMatMul": quantized(func(n *network, x, scale, zero string) string {
		return n.op("QLinearMatMul", x, scale, zero, n.codes(4, 3), scale, n.codes(), scale, zero)
	}),
	"QLinearAdd": quantized(func(n *network, x, scale, zero string) string {
		return n.op("com.microsoft.QLinearAdd", x, scale, zero, n.codes(operand[1:]...), scale, n.codes(), scale, zero)
	}),
	"QLinearGlobalAveragePool": quantized(func(n *network, x, scale, zero string) string {
		return n.op("com.microsoft.QLinearGlobalAveragePool", x, scale, zero, scale, zero)
	}),
	"QLinearSoftmax": softmaxOfCodesAlong(1),
	"QGemm": reshaped(quantized(func(n *network, x, scale, zero string) string {
		return n.op("com.microsoft.QGemm", x, scale, zero, n.codes(100, 3), scale, n.codes(), n.feed(n.random(tensor.Int32, batch, 3)))
	}), batch, 100),
	"dequantised Conv":   dequantized("Conv", 3, batch, 2, 2),
	"dequantised MatMul": dequantized("MatMul", 4, 3),
	"dequantised Add":    dequantized("Add", batch, batch, 4),
	"attention spelt out": func(n *network, x string) string {
		scores := n.op("Add", n.op("MatMul", x, n.input(batch, batch, 4, batch)), n.input(batch, 1, 1, batch))
		return n.op("MatMul", n.op("Softmax", scores), x)
	},
}

var mixRows = map[string]rowCase{
	"Add of a weight for each row": applying("Add", nil, weights(operand)),
	"Add of a higher rank":         applying("Add", nil, inputs([]int{batch, 1, 1, 1, 1})),
	"Conv by itself":               func(n *network, x string) string { return n.op("Conv", x, x) },
	"BatchNormalization in training": func(n *network, x string) string {
		statistics := weights(channels, channels, channels, channels)(n)
		return n.outputsOf(3, "BatchNormalization", attrs{"training_mode": 1}, append([]string{x}, statistics...)...)[0]
	},
	"LayerNormalization":   applying("LayerNormalization", attrs{"axis": 0}, weights([]int{4})),
	"RMSNormalization":     applying("RMSNormalization", attrs{"axis": -4}, weights([]int{4})),
	"LpNormalization":      applying("LpNormalization", attrs{"axis": 0}, nil),
	"MaxPool with indices": func(n *network, x string) string { return firstOutput(n, n.outputsOf(2, "MaxPool", window, x)) },
	"MatMul of a vector": func(n *network, x string) string {
		return n.op("MatMul", n.input(batch), n.op("Flatten", x))
	},
	"Gemm transposed":     reshaped(applying("Gemm", attrs{"transA": 1}, weights([]int{batch, 3})), batch, 100),
	"Softmax":             applying("Softmax", attrs{"axis": 0}, nil),
	"LogSoftmax":          applying("LogSoftmax", attrs{"axis": -4}, nil),
	"ArgMax":              applying("ArgMax", attrs{"keepdims": 0}, nil),
	"ReduceSum":           applying("ReduceSum", attrs{"keepdims": 0}, lists([]int64{-4})),
	"CumSum":              applying("CumSum", nil, func(n *network) []string { return []string{n.constant(tensor.Scalar(int64(0)))} }),
	"TopK":                topKAlong(0),
	"Reshape across rows": applying("Reshape", nil, lists([]int64{4, 125})),
	"Transpose":           applying("Transpose", attrs{"perm": []int{1, 0, 2, 3}}, nil),
	"Concat":              applying("Concat", attrs{"axis": 0}, inputs(operand)),
	"Slice backwards":     applying("Slice", nil, lists([]int64{-1}, []int64{-100}, []int64{0}, []int64{-1})),
	"Pad that shifts":     applying("Pad", nil, lists([]int64{1, 0, 0, 0, -1, 0, 0, 0})),
	"Resize":              resizing("linear", 2, 1, 1, 1),
	"Resize to as many":   resizing("linear", 1.1, 1, 1, 1),
	"Gather":              func(n *network, x string) string { return n.op("Gather", x, n.ints(4, 2, 0, 1, 3)) },
	"GatherElements":      gatheringElementsAlong(0),

	"QuantizeLinear": quantizingAlong(0),
	"MatMulInteger":  integerProductWithZeros(batch),
	"QLinearSoftmax": softmaxOfCodesAlong(0),
	"DynamicQuantizeLinear": func(n *network, x string) string {
		return firstOutput(n, n.outputsOf(3, "DynamicQuantizeLinear", nil, x))
	},
	"DynamicQuantizeMatMul": func(n *network, x string) string {
		return n.op("com.microsoft.DynamicQuantizeMatMul", x, n.codes(4, 3), n.scalar(0.1))
	},
}

// around puts a case between nodes that treat rows apart.
func around(build rowCase) *network {
	n := newNetwork()
	x := n.op("Softmax", n.input(operand...))
	x = n.op("Mul", x, n.scalar(3))
	y := n.cast(tensor.Float32, build(n, x))
	n.output(n.op("Softsign", y), y)
	return n
}

func TestOpsThatTreatRowsApartJoinOneSweep(t *testing.T) {
	for name, build := range treatRowsApart {
		t.Run(name, func(t *testing.T) {
			n := around(build)
			for _, pieceItems := range []int{1, 2} {
				lowering.CutBatchesInto(t, pieceItems)
				n.requireSameInPieces(t)
				n.requireSameInPieces(t, "fuse")
				require.Len(t, sweepsOf(n.lower(t, 2)), 1)
				require.Empty(t, n.computedWhole(t))
			}
		})
	}
}

func TestOpsThatMixRowsGetWholeBatches(t *testing.T) {
	for name, build := range mixRows {
		t.Run(name, func(t *testing.T) {
			for _, pieceItems := range []int{1, 2} {
				lowering.CutBatchesInto(t, pieceItems)
				around(build).requireSameInPieces(t)
				around(build).requireSameInPieces(t, "fuse")
			}
		})
	}
}
