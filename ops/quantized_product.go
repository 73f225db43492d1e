package ops

import (
	"cmp"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// Absent is the position of an input that an operator does not have.
const Absent = -1

// Quantized gives the positions of a quantised value's inputs.
type Quantized struct{ Codes, Scale, Zero int }

// ProductInputs says where a [QuantizedProduct] finds each of its inputs.
type ProductInputs struct {
	// Left has no scale if the result is int32, or if Left is float and yet to be quantised.
	Left, Right Quantized
	// Result has no zero point unless the result is quantised.
	Result Quantized
	// Offset is int32 and added to the sums. Bias is added once they are scaled.
	Offset, Bias int
}

type productForm struct {
	opdef.Arity
	ProductInputs
}

var (
	unquantized      = Quantized{Absent, Absent, Absent}
	integerInputs    = ProductInputs{Quantized{0, Absent, 2}, Quantized{1, Absent, 3}, unquantized, Absent, Absent}
	requantizeInputs = ProductInputs{Quantized{0, 1, 2}, Quantized{3, 4, 5}, Quantized{Absent, 6, 7}, 8, Absent}

	productForms = map[ir.OpType]productForm{
		opdef.Standard("MatMulInteger"): {opdef.Arity{Required: 2, Inputs: 4}, integerInputs},
		opdef.Standard("ConvInteger"):   {opdef.Arity{Required: 2, Inputs: 4}, integerInputs},
		opdef.Standard("QLinearMatMul"): {opdef.Arity{Required: 8, Inputs: 8}, requantizeInputs},
		opdef.Standard("QLinearConv"):   {opdef.Arity{Required: 8, Inputs: 9}, requantizeInputs},
		{Domain: opdef.Microsoft, Name: "QGemm"}: {opdef.Arity{Required: 6, Inputs: 9},
			ProductInputs{Quantized{0, 1, 2}, Quantized{3, 4, 5}, Quantized{Absent, 7, 8}, 6, Absent}},
		{Domain: opdef.Microsoft, Name: "MatMulIntegerToFloat"}: {opdef.Arity{Required: 4, Inputs: 7},
			ProductInputs{Quantized{0, 2, 4}, Quantized{1, 3, 5}, unquantized, Absent, 6}},
		{Domain: opdef.Microsoft, Name: "DynamicQuantizeMatMul"}: {opdef.Arity{Required: 3, Inputs: 5},
			ProductInputs{Quantized{0, Absent, Absent}, Quantized{1, 2, 3}, unquantized, Absent, 4}},
	}
)

func init() {
	for t, form := range productForms {
		form.Outputs = 1
		opdef.Define(t, form.Arity, func(a *opdef.Attributes) *QuantizedProduct {
			op := &QuantizedProduct{Domain: t.Domain, Name: t.Name, Alpha: 1}
			switch t.Name {
			case "ConvInteger", "QLinearConv":
				op.Conv = &Conv{Window: parseWindow(a), Group: a.Int("group", 1)}
			case "QGemm":
				op.Alpha, op.TransA, op.TransB = a.Float("alpha", 1), a.Bool("transA", false), a.Bool("transB", false)
			}
			return op
		})
	}
}

// QuantizedProduct is any of the matrix products and convolutions of 8-bit
// operands, which differ in the order of their inputs and in what becomes of the sums.
type QuantizedProduct struct {
	Domain, Name string
	// Conv is nil for a matrix product.
	Conv *Conv
	// The rest belongs to QGemm.
	Alpha          float32
	TransA, TransB bool
}

func (op *QuantizedProduct) Type() ir.OpType { return ir.OpType{Domain: op.Domain, Name: op.Name} }

// Inputs says where the operator's inputs are.
func (op *QuantizedProduct) Inputs() ProductInputs { return productForms[op.Type()].ProductInputs }

// quantizedInfo describes the inputs of a quantised value. Any may be nil.
type quantizedInfo struct{ codes, scale, zero *ir.Info }

func inputAt(c *ir.Inference, i int) *ir.Info {
	if i == Absent {
		return nil
	}
	return c.Input(i)
}

func (q Quantized) describe(c *ir.Inference) quantizedInfo {
	return quantizedInfo{inputAt(c, q.Codes), inputAt(c, q.Scale), inputAt(c, q.Zero)}
}

// check checks the types, and the shapes of the scale and zero point by a rule.
func (q quantizedInfo) check(codes infer.Types, shape func(what string, info *ir.Info) error) error {
	var err error
	if q.codes != nil {
		err = cmp.Or(codes.Check("an operand", q.codes.DType), checkZeroType(q.zero, q.codes.DType))
	} else if q.zero != nil {
		err = codes.Check("the output's zero point", q.zero.DType)
	}
	if q.scale != nil {
		err = cmp.Or(err, dequantizedTypes.Check("a scale", q.scale.DType))
	}
	return cmp.Or(err, shape("a scale", q.scale), shape("a zero point", q.zero))
}

// oneOr returns a rule for shapes that allows one element, or a vector of a
// length, or else what broadcasts to a shape.
func oneOr(length ir.Dim, shape ir.Shape) func(string, *ir.Info) error {
	return func(what string, info *ir.Info) error {
		if infer.CheckOneElement(what, info) == nil {
			return nil
		} else if info.Rank() == 1 || shape == nil {
			return infer.CheckShape(what, info, length)
		}
		return infer.CheckBroadcastsTo(what, info, shape)
	}
}

// productRules holds the shape of a product, and what its operands' scales and zero points may be.
type productRules struct {
	shape       ir.Shape
	channels    ir.Dim
	left, right func(string, *ir.Info) error
}

func (op *QuantizedProduct) rules(a, b ir.Shape) (r productRules, err error) {
	r.left, r.right, r.channels = infer.CheckOneElement, infer.CheckOneElement, ir.Int(1)
	if op.Conv != nil {
		if r.shape, err = op.Conv.OutputShape(a, b); err == nil {
			r.channels, r.right = b[0], oneOr(b[0], nil)
		}
		return r, err
	}
	if op.Name == "QGemm" && (len(a) != 2 || len(b) != 2) {
		return r, errors.Errorf("A and B have shapes %v and %v, but must be matrices", a, b)
	}
	if op.TransA {
		a = ir.Shape{a[1], a[0]}
	}
	if op.TransB {
		b = ir.Shape{b[1], b[0]}
	}
	if r.shape, err = infer.MatMulShape(a, b); err != nil || len(b) < 2 {
		return r, err
	}
	r.channels = b[len(b)-1]
	r.right = oneOr(r.channels, nil)
	if len(a) > 1 {
		r.left, r.right = oneOr(a[len(a)-2], infer.WithSize(a, len(a)-1, ir.Int(1))), oneOr(r.channels, infer.WithSize(b, len(b)-2, ir.Int(1)))
	}
	return r, nil
}

func (op *QuantizedProduct) Infer(c *ir.Inference) error {
	in := op.Inputs()
	left, right, result := in.Left.describe(c), in.Right.describe(c), in.Result.describe(c)
	r, err := op.rules(left.codes.Shape, right.codes.Shape)
	if err != nil {
		return err
	}
	leftTypes, codes, dtype := infer.Bytes, infer.Bytes, tensor.Int32
	switch op.Name {
	case "QLinearMatMul":
		leftTypes, codes = infer.Bytes|infer.Float8s, infer.Bytes|infer.Float8s
	case "DynamicQuantizeMatMul":
		leftTypes = infer.Float32
	}
	switch {
	case (result.scale == nil) != (result.zero == nil):
		return errors.New("the output needs both a scale and a zero point, or neither")
	case result.zero != nil:
		dtype = result.zero.DType
	case right.scale != nil:
		dtype = right.scale.DType
	}
	c.SetTensor(0, dtype, r.shape)
	if bias := inputAt(c, in.Bias); bias != nil {
		err = cmp.Or(dequantizedTypes.CheckOperands(right.scale, bias), infer.CheckShape("the bias", bias, r.channels))
	} else if offset := inputAt(c, in.Offset); offset != nil && op.Conv != nil {
		err = cmp.Or(infer.Int32.Check("the bias", offset.DType), infer.CheckShape("the bias", offset, r.channels))
	} else if offset != nil {
		err = cmp.Or(infer.Int32.Check("C", offset.DType), infer.CheckBroadcastsTo("C", offset, r.shape))
	}
	return cmp.Or(left.check(leftTypes, r.left), right.check(codes, r.right), result.check(codes, infer.CheckOneElement), err)
}
