package batch_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// An axisCase is an op on an input whose sizes are all equal, and which may have the batch along any axis.
type axisCase struct {
	// apart has a character for each axis: "+" if the batch may be there, and "-" if not.
	apart string
	build rowCase
}

func applying(op string, attributes attrs, weights ...[]int) rowCase {
	return func(m *model, x string) string {
		inputs := []string{x}
		for _, shape := range weights {
			inputs = append(inputs, m.op("Abs", m.weight(shape...)))
		}
		return m.with(op, attributes, inputs...)
	}
}

// repeating gives an op so many different inputs of one shape.
func repeating(op string, attributes attrs, count int) rowCase {
	return func(m *model, x string) string {
		inputs := []string{x}
		for len(inputs) < count {
			x = m.op("Cos", x)
			inputs = append(inputs, x)
		}
		return m.with(op, attributes, inputs...)
	}
}

// onCodes gives a case its input in 8 bits, with the scale and zero point.
func onCodes(build func(m *model, x, scale, zero string) string) rowCase {
	return func(m *model, x string) string {
		scale, zero := m.constant(tensor.Scalar[float32](0.02)), m.constant(tensor.Scalar[uint8](120))
		return build(m, m.op("QuantizeLinear", x, scale, zero), scale, zero)
	}
}

func (m *model) codes(shape ...int) string {
	return m.constant(tensortest.Random(uint64(m.count), tensor.Uint8, shape...))
}

// betweenCodes puts a case between the nodes that a quantiser puts round it.
func betweenCodes(build rowCase) rowCase {
	return onCodes(func(m *model, x, scale, zero string) string {
		return m.op("QuantizeLinear", build(m, m.op("DequantizeLinear", x, scale, zero)), scale, zero)
	})
}

func softmaxOfCodes(opset int) rowCase {
	return onCodes(func(m *model, x, scale, zero string) string {
		return m.with("com.microsoft.QLinearSoftmax", attrs{"axis": 1, "opset": opset}, x, scale, zero, scale, zero)
	})
}

var (
	channels = []int{rows}
	matrix   = []int{rows, rows}
)

var axisCases = map[string]axisCase{
	"Conv":                 {"+--", applying("Conv", nil, []int{rows, rows, 1})},
	"MaxPool":              {"+--", applying("MaxPool", attrs{"kernel_shape": []int{2}, "pads": []int{1, 0}})},
	"InstanceNorm":         {"+--", applying("InstanceNormalization", nil, channels, channels)},
	"BatchNormalization":   {"+-+", applying("BatchNormalization", nil, channels, channels, channels, channels)},
	"LayerNormalization":   {"+--", applying("LayerNormalization", attrs{"axis": 1}, []int{1})},
	"RMSNormalization":     {"++-", applying("RMSNormalization", nil, []int{1})},
	"LpNormalization":      {"+-+", applying("LpNormalization", attrs{"axis": -2})},
	"MeanVariance":         {"-+-", applying("MeanVarianceNormalization", attrs{"axes": []int{0, -1}})},
	"LogSoftmax":           {"++-", applying("LogSoftmax", nil)},
	"Hardmax":              {"+-+", applying("Hardmax", attrs{"axis": 1})},
	"ArgMax":               {"-++", applying("ArgMax", attrs{"keepdims": 0})},
	"ArgMin":               {"+-+", applying("ArgMin", attrs{"axis": 1})},
	"Trilu":                {"+--", applying("Trilu", nil)},
	"Det":                  {"+--", applying("Det", nil)},
	"MatMul":               {"++-", applying("MatMul", nil, matrix)},
	"MatMul by a vector":   {"++-", applying("MatMul", nil, channels)},
	"MatMul by its like":   {"+--", repeating("MatMul", nil, 2)},
	"Gemm":                 {"+-", applying("Gemm", nil, matrix, channels)},
	"Gemm transposed":      {"-+", applying("Gemm", attrs{"transA": 1}, matrix)},
	"Gemm from the right":  {"+-", func(m *model, x string) string { return m.with("Gemm", attrs{"transB": 1}, m.weight(matrix...), x) }},
	"Einsum of a diagonal": {"+--", applying("Einsum", attrs{"equation": "bii->bi"})},
	"Attention":            {"+---", repeating("Attention", nil, 4)},
	"LinearAttention": {"+--", func(m *model, x string) string {
		return m.several(2, "LinearAttention", attrs{"q_num_heads": 2, "kv_num_heads": 2, "update_rule": "linear"}, x, x, x)[0]
	}},
	"CausalConvWithState": {"+--", func(m *model, x string) string {
		return m.several(2, "CausalConvWithState", nil, x, m.weight(rows, 1, rows+1), "", m.op("Cos", x))[0]
	}},
	"TensorScatter": {"+--", repeating("TensorScatter", nil, 2)},
	"Tile":          {"+++", func(m *model, x string) string { return m.op("Tile", x, m.ints(1, 2, 3)) }},
	"Split": {"+-+", func(m *model, x string) string {
		return m.several(2, "Split", attrs{"axis": 1, "num_outputs": 2}, x)[1]
	}},
	"Resize": {"++-", func(m *model, x string) string {
		return m.with("Resize", attrs{"mode": "linear"}, x, "", m.constant(tensor.Vector[float32](1, 1, 2)))
	}},
	"Gather":   {"+-+", func(m *model, x string) string { return m.along(1, "Gather", x, m.reshape(m.ints(1, 0, 1, 1), 2, 2)) }},
	"GatherND": {"--+", func(m *model, x string) string { return m.op("GatherND", x, m.reshape(m.ints(1, 0, 1, 1), 2, 2)) }},

	"Scaler":            {"+-", applying("ai.onnx.ml.Scaler", attrs{"offset": []float32{1, 2, 3, 4}, "scale": []float32{2}})},
	"Binarizer":         {"++", applying("ai.onnx.ml.Binarizer", nil)},
	"Normalizer":        {"+-", applying("ai.onnx.ml.Normalizer", attrs{"norm": "L2"})},
	"Normalizer of one": {"-", applying("ai.onnx.ml.Normalizer", attrs{"norm": "L2"})},
	"FeatureVectorizer": {"+-", repeating("ai.onnx.ml.FeatureVectorizer", attrs{"inputdimensions": []int{rows, 2}}, 2)},

	"QuantizeLinear by channel": {"+-+", func(m *model, x string) string { return m.op("QuantizeLinear", x, m.weight(rows), m.codes(rows)) }},
	"MatMulInteger":             {"++-", onCodes(func(m *model, x, _, zero string) string { return m.op("MatMulInteger", x, m.codes(matrix...), zero) })},
	"ConvInteger":               {"+--", onCodes(func(m *model, x, _, zero string) string { return m.op("ConvInteger", x, m.codes(2, rows, 1), zero) })},
	"QLinearSoftmax":            {"+-+", softmaxOfCodes(13)},
	"QLinearSoftmax, flattened": {"+--", softmaxOfCodes(11)},
	"dequantised Sigmoid":       {"+++", betweenCodes(applying("Sigmoid", nil))},
	"dequantised MatMul": {"++-", betweenCodes(func(m *model, x string) string {
		return m.op("MatMul", x, m.op("DequantizeLinear", m.codes(matrix...), m.constant(tensor.Scalar[float32](0.1))))
	})},
	"MatMulNBits": {"++-", func(m *model, x string) string {
		return m.with("com.microsoft.MatMulNBits", attrs{"K": rows, "N": 3, "bits": 4, "block_size": 32}, x, m.codes(3, 1, 16), m.weight(3))
	}},
}

func TestOpsTakeTheBatchAlongJustTheAxesThatTheyTreatApart(t *testing.T) {
	for name, c := range axisCases {
		for axis, mark := range strings.Split(c.apart, "") {
			t.Run(fmt.Sprint(name, " ", axis), func(t *testing.T) {
				sizes := slices.Repeat([]any{rows}, len(c.apart))
				sizes[axis] = "batch"
				for _, disabled := range [][]string{nil, {"fuse", "pack"}} {
					m := newModel()
					m.output(c.build(m, m.input(sizes...)))
					r := m.open(t, disabled...)
					for pieces := 2; pieces <= rows; pieces += 2 {
						if mark == "+" {
							r.requireAccepted(pieces)
							continue
						}
						_, err := r.plan(pieces)
						require.ErrorAs(t, err, new(*ir.NodeError))
						require.ErrorContains(t, err, "the rows of a batch")
					}
				}
			})
		}
	}
}
