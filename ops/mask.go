package ops

import (
	"cmp"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func init() {
	opdef.Define(opdef.Standard("Trilu"), opdef.Arity{Required: 1, Inputs: 2, Outputs: 1}, func(a *opdef.Attributes) ir.Op { return &Trilu{Upper: a.Bool("upper", true)} })
	opdef.Define(opdef.Standard("EyeLike"), opdef.Arity{Required: 1, Inputs: 1, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &EyeLike{DType: a.DType("dtype", tensor.Undefined), K: a.Int("k", 0)}
	})
	opdef.Define(opdef.Standard("OneHot"), opdef.Arity{Required: 3, Inputs: 3, Outputs: 1}, func(a *opdef.Attributes) ir.Op { return &OneHot{Axis: a.Int("axis", -1)} })
}

// Trilu keeps a triangle of each matrix, from the diagonal that its second input gives.
type Trilu struct{ Upper bool }

func (*Trilu) Type() ir.OpType { return opdef.Standard("Trilu") }

func (*Trilu) Infer(c *ir.Inference) error {
	c.Set(0, c.In[0].Type())
	if k := c.Input(1); k != nil {
		if err := cmp.Or(infer.Int64.Check("k", k.DType), infer.CheckOneElement("k", k)); err != nil {
			return err
		}
	}
	return infer.CheckLeastRank("the input", c.In[0], 2)
}

func (op *Trilu) Gradient(b *ir.Backward) error {
	b.In[0] = b.Apply(op, b.Out[0], b.Input(1))
	return nil
}

// EyeLike gives a matrix of its input's shape with ones on diagonal K. An undefined type is the input's.
type EyeLike struct {
	DType tensor.DType
	K     int
}

func (*EyeLike) Type() ir.OpType { return opdef.Standard("EyeLike") }

func (op *EyeLike) Infer(c *ir.Inference) error {
	if c.In[0].Rank() != 2 {
		return errors.Errorf("the input has shape %v, but must have rank 2", c.In[0].Shape)
	}
	return inferLike(c, op.DType, infer.Numbers|infer.Bool)
}

// Gradient is zero, since only the input's shape counts.
func (*EyeLike) Gradient(*ir.Backward) error { return nil }

// inferLike gives the output the input's shape, and its type too unless another is defined.
func inferLike(c *ir.Inference, dtype tensor.DType, allowed infer.Types) error {
	if dtype == tensor.Undefined {
		dtype = c.In[0].DType
	}
	c.SetTensor(0, dtype, c.In[0].Shape)
	return allowed.Check("the output", dtype)
}

// OneHot adds an axis, which may be negative. Its inputs are indices, the depth, and the values for off and on.
type OneHot struct{ Axis int }

func (*OneHot) Type() ir.OpType { return opdef.Standard("OneHot") }

func (op *OneHot) Infer(c *ir.Inference) error {
	indices, values := c.In[0], c.In[2]
	axis, err := infer.Axis(op.Axis, indices.Rank()+1)
	if err = cmp.Or(err, infer.Numbers.Check("indices", indices.DType), infer.CheckShape("values", values, ir.Int(2))); err != nil {
		return err
	}
	depth, err := needNumber(c, 1, "depth", infer.Numbers)
	if err != nil {
		return err
	}
	if depth.Less(ir.Int(0)) {
		return errors.Errorf("depth is %v, but cannot be negative", depth)
	}
	c.SetTensor(0, values.DType, slices.Insert(slices.Clone(indices.Shape), axis, depth))
	return nil
}

// needNumber needs an input of one element, as an integer that may be known in symbols or not at all.
func needNumber(c *ir.Inference, i int, what string, types infer.Types) (ir.Dim, error) {
	if err := cmp.Or(types.Check(what, c.In[i].DType), infer.CheckOneElement(what, c.In[i])); err != nil {
		return ir.Unknown(), err
	}
	if t := c.Need(i); t != nil {
		return ir.Int(int(max(math.MinInt, min(t.Int64s()[0], math.MaxInt)))), nil
	}
	if elems, ok := c.In[i].Elements(); ok {
		return elems[0], nil
	}
	return ir.Unknown(), nil
}
