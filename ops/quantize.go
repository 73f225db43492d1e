package ops

import (
	"cmp"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

const (
	// codeTypes is what can be quantised to.
	codeTypes = byteTypes | float8Types | 1<<tensor.Int16 | 1<<tensor.Uint16 |
		1<<tensor.Int4 | 1<<tensor.Uint4 | 1<<tensor.Int2 | 1<<tensor.Uint2 | 1<<tensor.Float4E2M1
	// dequantizedTypes is what codes stand for.
	dequantizedTypes = floatTypes &^ (1 << tensor.Float64)
	float32Type      = typeSet(1 << tensor.Float32)
	int32Type        = typeSet(1 << tensor.Int32)
)

func init() {
	for _, domain := range []string{"", Microsoft} {
		n := arity{required: 2, inputs: 3, outputs: 1}
		define(ir.OpType{Domain: domain, Name: "QuantizeLinear"}, n, func(a *Attributes) ir.Op {
			return &QuantizeLinear{
				Domain: domain, Granularity: parseGranularity(a), Saturate: a.Bool("saturate", true),
				To: a.DType("output_dtype", tensor.Undefined), Precision: a.DType("precision", tensor.Undefined),
			}
		})
		define(ir.OpType{Domain: domain, Name: "DequantizeLinear"}, n, func(a *Attributes) ir.Op {
			return &DequantizeLinear{Domain: domain, Granularity: parseGranularity(a), To: a.DType("output_dtype", tensor.Undefined)}
		})
	}
	define(Standard("DynamicQuantizeLinear"), arity{required: 1, inputs: 1, outputs: 3}, plainOp(&DynamicQuantizeLinear{}))
}

// Granularity says which elements share a scale and a zero point. If the scale
// has one element, all do.
type Granularity struct {
	Axis int
	// BlockSize is 0 for a vector with an entry for each index along the axis.
	BlockSize int
}

func parseGranularity(a *Attributes) Granularity {
	q := Granularity{Axis: a.Int("axis", 1), BlockSize: a.Int("block_size", 0)}
	if q.BlockSize < 0 || q.BlockSize > ir.MaxSymbol {
		a.Fail("attribute \"block_size\" is %d, but must be from 0 to %d", q.BlockSize, ir.MaxSymbol)
	}
	return q
}

func (q Granularity) check(x, scale, zero *ir.Info) error {
	if !scale.Shape.Len().Differs(ir.Int(1)) && checkOneElement("", zero) == nil {
		return nil
	}
	axis, err := ResolveAxis(q.Axis, x.Rank())
	if err != nil {
		return err
	}
	shape := x.Shape[axis : axis+1]
	if q.BlockSize > 0 {
		shape = withSize(x.Shape, axis, shape[0].CeilDiv(ir.Int(q.BlockSize)))
	}
	return firstFault(checkHasShape("the scale", scale, shape...), checkHasShape("the zero point", zero, shape...))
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
	return firstFault(
		(dequantizedTypes|int32Type).check("the input", x.DType),
		(dequantizedTypes|int32Type|1<<tensor.Float8E8M0).check("the scale", scale.DType),
		floatTypes.check("the precision", cmp.Or(op.Precision, tensor.Float32)),
		codeTypes.check("the output", to), checkZeroType(zero, to), op.check(x, scale, zero))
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
	return firstFault(
		(codeTypes|int32Type).check("the input", x.DType), (dequantizedTypes|1<<tensor.Float8E8M0).check("the scale", scale.DType),
		dequantizedTypes.check("the output", to), checkZeroType(zero, x.DType), op.check(x, scale, zero))
}

// DynamicQuantizeLinear quantises to uint8 over the range of its input, and also gives the scale and zero point.
type DynamicQuantizeLinear struct{}

func (*DynamicQuantizeLinear) Type() ir.OpType { return Standard("DynamicQuantizeLinear") }

func (*DynamicQuantizeLinear) Infer(c *ir.Inference) error {
	c.SetTensor(0, tensor.Uint8, c.In[0].Shape)
	c.SetTensor(1, tensor.Float32, nil)
	c.SetTensor(2, tensor.Uint8, nil)
	return float32Type.check("the input", c.In[0].DType)
}
