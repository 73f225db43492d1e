package ops

import (
	"cmp"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

const (
	// codeTypes is what can be quantised to.
	codeTypes = infer.Bytes | infer.Float8s | 1<<tensor.Int16 | 1<<tensor.Uint16 |
		1<<tensor.Int4 | 1<<tensor.Uint4 | 1<<tensor.Int2 | 1<<tensor.Uint2 | 1<<tensor.Float4E2M1
	// dequantizedTypes is what codes stand for.
	dequantizedTypes = infer.Floats &^ (1 << tensor.Float64)
)

func init() {
	for _, domain := range []string{"", opdef.Microsoft} {
		n := opdef.Arity{Required: 2, Inputs: 3, Outputs: 1}
		opdef.Define(ir.OpType{Domain: domain, Name: "QuantizeLinear"}, n, func(a *opdef.Attributes) *QuantizeLinear {
			return &QuantizeLinear{
				Domain: domain, Granularity: parseGranularity(a), Saturate: a.Bool("saturate", true),
				To: a.DType("output_dtype", tensor.Undefined), Precision: a.DType("precision", tensor.Undefined),
			}
		})
		opdef.Define(ir.OpType{Domain: domain, Name: "DequantizeLinear"}, n, func(a *opdef.Attributes) *DequantizeLinear {
			return &DequantizeLinear{Domain: domain, Granularity: parseGranularity(a), To: a.DType("output_dtype", tensor.Undefined)}
		})
	}
	opdef.Define(opdef.Standard("DynamicQuantizeLinear"), opdef.Arity{Required: 1, Inputs: 1, Outputs: 3}, opdef.Plain(&DynamicQuantizeLinear{}))
}

// Granularity says which elements share a scale and a zero point. If the scale
// has one element, all do.
type Granularity struct {
	Axis int
	// BlockSize is 0 for a vector with an entry for each index along the axis.
	BlockSize int
}

func parseGranularity(a *opdef.Attributes) Granularity {
	q := Granularity{Axis: a.Int("axis", 1), BlockSize: a.Int("block_size", 0)}
	if q.BlockSize < 0 || q.BlockSize > ir.MaxSymbol {
		a.Fail("attribute \"block_size\" is %d, but must be from 0 to %d", q.BlockSize, ir.MaxSymbol)
	}
	return q
}

func (q Granularity) check(x, scale, zero *ir.Info) error {
	if !scale.Shape.Len().Differs(ir.Int(1)) && infer.CheckOneElement("", zero) == nil {
		return nil
	}
	axis, err := infer.Axis(q.Axis, x.Rank())
	if err != nil {
		return err
	}
	shape := x.Shape[axis : axis+1]
	if q.BlockSize > 0 {
		shape = infer.WithSize(x.Shape, axis, shape[0].CeilDiv(ir.Int(q.BlockSize)))
	}
	return cmp.Or(infer.CheckShape("the scale", scale, shape...), infer.CheckShape("the zero point", zero, shape...))
}

// checkZeroType checks that a zero point, if given, has the type of its codes.
func checkZeroType(zero *ir.Info, codes tensor.DType) error {
	if zero != nil && zero.DType != codes {
		return errors.Errorf("a zero point has type %v, but its data has %v", zero.DType, codes)
	}
	return nil
}

// QuantizeLinear is saturate(round(x/scale) + zero).
type QuantizeLinear struct {
	Domain string
	Granularity
	// Saturate applies to the float8 types.
	Saturate bool
	// To is Undefined for the zero point's type, or else uint8. Precision, the type
	// in which x is divided, is Undefined for the scale's.
	To, Precision tensor.DType
}

func (op *QuantizeLinear) Type() ir.OpType {
	return ir.OpType{Domain: op.Domain, Name: "QuantizeLinear"}
}

func (op *QuantizeLinear) Infer(c *ir.Inference) error {
	x, scale, zero, to := c.In[0], c.In[1], c.Input(2), tensor.Uint8
	if zero != nil {
		to = zero.DType
	}
	to = cmp.Or(op.To, to)
	c.SetTensor(0, to, x.Shape)
	return cmp.Or(
		(dequantizedTypes|infer.Int32).Check("the input", x.DType),
		(dequantizedTypes|infer.Int32|1<<tensor.Float8E8M0).Check("the scale", scale.DType),
		infer.Floats.Check("the precision", cmp.Or(op.Precision, tensor.Float32)),
		codeTypes.Check("the output", to), checkZeroType(zero, to), op.check(x, scale, zero))
}

// DequantizeLinear is (x-zero) * scale.
type DequantizeLinear struct {
	Domain string
	Granularity
	// To is Undefined for the scale's type.
	To tensor.DType
}

func (op *DequantizeLinear) Type() ir.OpType {
	return ir.OpType{Domain: op.Domain, Name: "DequantizeLinear"}
}

func (op *DequantizeLinear) Infer(c *ir.Inference) error {
	x, scale, zero := c.In[0], c.In[1], c.Input(2)
	to := cmp.Or(op.To, scale.DType)
	c.SetTensor(0, to, x.Shape)
	return cmp.Or(
		(codeTypes|infer.Int32).Check("the input", x.DType), (dequantizedTypes|1<<tensor.Float8E8M0).Check("the scale", scale.DType),
		dequantizedTypes.Check("the output", to), checkZeroType(zero, x.DType), op.check(x, scale, zero))
}

// DynamicQuantizeLinear quantises to uint8 over the range of its input, and also gives the scale and zero point.
type DynamicQuantizeLinear struct{}

func (*DynamicQuantizeLinear) Type() ir.OpType { return opdef.Standard("DynamicQuantizeLinear") }

func (*DynamicQuantizeLinear) Infer(c *ir.Inference) error {
	c.SetTensor(0, tensor.Uint8, c.In[0].Shape)
	c.SetTensor(1, tensor.Float32, nil)
	c.SetTensor(2, tensor.Uint8, nil)
	return infer.Float32.Check("the input", c.In[0].DType)
}
