package ops

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// QLinear is one of ONNX Runtime's operators on 8-bit tensors, which mean: dequantise
// the inputs, apply a float operator, and quantise the result.
type QLinear struct {
	Name  string
	Float ir.Op
	// ChannelsLast belongs to the pools.
	ChannelsLast bool
	// Flattens has Softmax take in all the axes after its own, as it did before opset 13.
	Flattens bool
}

var qlinearArities = map[string]opdef.Arity{
	"Add": {Required: 2, Inputs: 8}, "Mul": {Required: 2, Inputs: 8},
	"Sigmoid": {Required: 2, Inputs: 5}, "LeakyRelu": {Required: 2, Inputs: 5}, "Softmax": {Required: 2, Inputs: 5},
	"AveragePool": {Required: 2, Inputs: 5}, "GlobalAveragePool": {Required: 5, Inputs: 5},
	"Where": {Required: 9, Inputs: 9}, "Concat": {Required: 5, Inputs: opdef.Many},
}

func init() {
	for name, n := range qlinearArities {
		t := microsoftType("QLinear" + name)
		n.Outputs = 1
		opdef.Define(t, n, func(a *opdef.Attributes) *QLinear {
			// The float operator reads its own attributes.
			parseFloat := opdef.ParserOf(opdef.Standard(name))
			op := &QLinear{Name: t.Name, Float: parseFloat(a)}
			switch name {
			case "AveragePool", "GlobalAveragePool":
				op.ChannelsLast = a.Bool("channels_last", false)
			case "Softmax":
				a.Require("opset")
				op.Flattens = a.Int("opset", 13) < 13
			case "Concat":
				if len(a.Inputs)%3 != 2 {
					a.Fail("has %d inputs, but takes two and then three for each tensor", len(a.Inputs))
				}
			}
			return op
		})
	}
}

func (op *QLinear) Type() ir.OpType { return ir.OpType{Domain: opdef.Microsoft, Name: op.Name} }

// Inputs says where a node with so many inputs has the operands of the float
// operator, and the scale and zero point of its result. Where's condition has no scale.
func (op *QLinear) Inputs(count int) (operands []Quantized, result Quantized) {
	first, quantized := 0, 1
	switch op.Name {
	case "QLinearAdd", "QLinearMul":
		quantized = 2
	case "QLinearWhere":
		first, quantized, operands = 1, 2, []Quantized{{0, Absent, Absent}}
	case "QLinearConcat":
		first, quantized = 2, count/3
	}
	for at := first; at < first+3*quantized; at += 3 {
		operands = append(operands, Quantized{at, at + 1, at + 2})
	}
	if op.Name == "QLinearConcat" {
		return operands, Quantized{Absent, 0, 1}
	}
	return operands, Quantized{Absent, first + 3*quantized, first + 3*quantized + 1}
}

func (op *QLinear) Infer(c *ir.Inference) error {
	operands, result := op.Inputs(len(c.In))
	inner, dtype := ir.Inference{Out: make([]*ir.Info, 1)}, tensor.Undefined
	for _, operand := range operands {
		q := operand.describe(c)
		if operand.Scale == Absent {
			inner.In = append(inner.In, q.codes)
			continue
		}
		if q.codes == nil || q.scale == nil || c.Input(result.Scale) == nil {
			return errors.New("a tensor or a scale is omitted")
		}
		dtype = q.codes.DType
		if err := cmp.Or(q.check(infer.Bytes, infer.CheckOneElement), checkZeroType(c.Input(result.Zero), dtype)); err != nil {
			return err
		}
		inner.In = append(inner.In, ir.TensorInfo(tensor.Float32, op.moveChannels(q.codes.Shape, q.codes.Rank()-1, 1)))
	}
	if err := cmp.Or(result.describe(c).check(infer.Bytes, infer.CheckOneElement), op.Float.Infer(&inner)); err != nil {
		return err
	}
	shape := inner.Out[0].Shape
	c.SetTensor(0, dtype, op.moveChannels(shape, 1, len(shape)-1))
	return nil
}

func (op *QLinear) moveChannels(shape ir.Shape, from, to int) ir.Shape {
	if !op.ChannelsLast || len(shape) < 2 {
		return shape
	}
	return slices.Insert(slices.Delete(slices.Clone(shape), from, from+1), to, shape[from])
}
