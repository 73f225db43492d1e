package ops

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func init() {
	unary := opdef.Arity{Required: 1, Inputs: 1, Outputs: 1}
	opdef.Define(opdef.Standard("MaxPool"), opdef.Arity{Required: 1, Inputs: 1, Outputs: 2}, func(a *opdef.Attributes) ir.Op {
		return &MaxPool{Window: parsePoolWindow(a), ColumnMajor: a.Bool("storage_order", false)}
	})
	opdef.Define(opdef.Standard("AveragePool"), unary, func(a *opdef.Attributes) ir.Op {
		return &AveragePool{Window: parsePoolWindow(a), CountIncludePad: a.Bool("count_include_pad", false)}
	})
	opdef.Define(opdef.Standard("LpPool"), unary, func(a *opdef.Attributes) ir.Op { return &LpPool{Window: parsePoolWindow(a), P: a.Int("p", 2)} })
	opdef.Define(opdef.Standard("MaxUnpool"), opdef.Arity{Required: 2, Inputs: 3, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		if a.Has("dilations") || a.Has("auto_pad") || a.Has("ceil_mode") {
			a.Fail("its only attributes are kernel_shape, strides and pads")
		}
		return &MaxUnpool{parsePoolWindow(a)}
	})
	for _, name := range []string{"GlobalMaxPool", "GlobalAveragePool"} {
		opdef.Define(opdef.Standard(name), unary, func(*opdef.Attributes) *GlobalPool { return &GlobalPool{Name: name} })
	}
	opdef.Define(opdef.Standard("GlobalLpPool"), unary, func(a *opdef.Attributes) *GlobalPool { return &GlobalPool{Name: "GlobalLpPool", P: a.Int("p", 2)} })
}

func parsePoolWindow(a *opdef.Attributes) Window {
	w := parseWindow(a)
	if w.KernelShape == nil {
		a.Fail("attribute \"kernel_shape\" is required")
	}
	w.CeilMode = a.Bool("ceil_mode", false)
	return w
}

func checkPositive(attribute string, n int) error {
	if n < 1 {
		return errors.Errorf("attribute %q is %d, but must be positive", attribute, n)
	}
	return nil
}

// inferPool describes the pooled values and, as a second output, their positions.
func (w Window) inferPool(c *ir.Inference, types infer.Types) error {
	x := c.In[0]
	if err := cmp.Or(types.CheckOperands(x), infer.CheckLeastRank("the input", x, 3)); err != nil {
		return err
	}
	if w.KernelShape == nil {
		return errors.New("attribute \"kernel_shape\" is required")
	}
	sizes, err := w.outputSizes(x.Shape[2:], ir.Dims(w.KernelShape...))
	if err != nil {
		return err
	}
	shape := slices.Concat(x.Shape[:2], sizes)
	c.SetTensor(0, x.DType, shape)
	c.SetTensor(1, tensor.Int64, shape)
	return nil
}

// pooling sets the gradient of an op's one input. That input is read if the op is not linear.
//
//go:noinline
func (t tape) pooling(op ir.Op, isLinear bool) error {
	x := t.Inputs[0]
	shape := t.shapeOf(x)
	if isLinear {
		x = nil
	}
	t.In[0] = t.Apply(&backward.Pool{Of: op}, t.Out[0], x, shape)
	return nil
}

// MaxPool takes the greatest element of each window. Its second output is where they were found.
type MaxPool struct {
	Window
	// ColumnMajor counts those positions with the first spatial axis fastest.
	ColumnMajor bool
}

func (*MaxPool) Type() ir.OpType                { return opdef.Standard("MaxPool") }
func (op *MaxPool) Infer(c *ir.Inference) error { return op.inferPool(c, infer.Floats|infer.Bytes) }

// Gradient implements [ir.Differentiable]. The first of a window's greatest elements takes all.
func (op *MaxPool) Gradient(b *ir.Backward) error { return tape{b}.pooling(op, false) }

// AveragePool takes the mean of each window.
type AveragePool struct {
	Window
	CountIncludePad bool
}

func (*AveragePool) Type() ir.OpType                { return opdef.Standard("AveragePool") }
func (op *AveragePool) Infer(c *ir.Inference) error { return op.inferPool(c, infer.Floats) }

// Gradient implements [ir.Differentiable].
func (op *AveragePool) Gradient(b *ir.Backward) error { return tape{b}.pooling(op, true) }

// LpPool takes the P-norm of each window.
type LpPool struct {
	Window
	P int
}

func (*LpPool) Type() ir.OpType { return opdef.Standard("LpPool") }
func (op *LpPool) Infer(c *ir.Inference) error {
	return cmp.Or(checkPositive("p", op.P), op.inferPool(c, infer.Floats))
}

// Gradient implements [ir.Differentiable].
func (op *LpPool) Gradient(b *ir.Backward) error { return tape{b}.pooling(op, false) }

// GlobalPool pools over all the spatial axes.
type GlobalPool struct {
	// Name is "GlobalMaxPool", "GlobalAveragePool" or "GlobalLpPool".
	Name string
	P    int
}

func (op *GlobalPool) Type() ir.OpType { return opdef.Standard(op.Name) }

func (op *GlobalPool) Infer(c *ir.Inference) error {
	switch op.Name {
	case "GlobalMaxPool", "GlobalAveragePool":
	case "GlobalLpPool":
		if err := checkPositive("p", op.P); err != nil {
			return err
		}
	default:
		return errors.Errorf("there is no global pool %q", op.Name)
	}
	x := c.In[0]
	if err := cmp.Or(infer.Floats.CheckOperands(x), infer.CheckLeastRank("the input", x, 2)); err != nil {
		return err
	}
	c.SetTensor(0, x.DType, collapsedFrom(x.Shape, 2))
	return nil
}

// Gradient implements [ir.Differentiable].
func (op *GlobalPool) Gradient(b *ir.Backward) error {
	return tape{b}.pooling(op, op.Name == "GlobalAveragePool")
}

// collapsedFrom returns shape with size 1 from an axis on.
func collapsedFrom(shape ir.Shape, axis int) ir.Shape {
	return slices.Concat(shape[:axis], slices.Repeat(ir.Dims(1), len(shape)-axis))
}

// MaxUnpool puts elements, among zeros, at the row-major indices that a MaxPool gave.
// A third input, the output's shape, adds zeros after each axis.
type MaxUnpool struct{ Window }

func (*MaxUnpool) Type() ir.OpType { return opdef.Standard("MaxUnpool") }

// Indexed returns the shape that the indices refer to, for an input that Infer accepts.
func (op *MaxUnpool) Indexed(x ir.Shape) ir.Shape {
	shape, spatial := slices.Clone(x), len(x)-2
	for d, size := range x[2:] {
		extent := op.KernelShape[d] - entryOr(op.Pads, d, 0) - entryOr(op.Pads, spatial+d, 0)
		shape[d+2] = size.Sub(ir.Int(1)).Mul(ir.Int(entryOr(op.Strides, d, 1))).Add(ir.Int(extent))
	}
	return shape
}

func (op *MaxUnpool) Infer(c *ir.Inference) error {
	x := c.In[0]
	if err := cmp.Or(infer.Floats.CheckOperands(x), infer.CheckLeastRank("the input", x, 3), op.check(x.Rank()-2, ir.Dims(op.KernelShape...)),
		infer.Indexes.Check("the indices", c.In[1].DType), infer.CheckShape("the indices", c.In[1], x.Shape...)); err != nil {
		return err
	}
	indexed := op.Indexed(x.Shape)
	if c.Input(2) == nil {
		c.SetTensor(0, x.DType, indexed)
		return nil
	}
	shape, known, err := needSizes(c, 2, "output_shape")
	if !known {
		shape = ir.UnknownDims(x.Rank())
	}
	if err == nil && !slices.EqualFunc(shape, indexed, func(a, b ir.Dim) bool { return !a.Less(b) }) {
		err = errors.Errorf("output_shape is %v, but must be at least %v", shape, indexed)
	}
	c.SetTensor(0, x.DType, shape)
	return err
}
