package ops

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
)

func init() {
	unary, binary := opdef.Arity{Required: 1, Inputs: 1, Outputs: 1}, opdef.Arity{Required: 2, Inputs: 2, Outputs: 1}
	opdef.Define(opdef.Standard("Identity"), unary, opdef.Plain(&Identity{}))
	opdef.Define(opdef.Standard("Reshape"), binary, func(a *opdef.Attributes) ir.Op { return &Reshape{AllowZero: a.Bool("allowzero", false)} })
	opdef.Define(opdef.Standard("Flatten"), unary, func(a *opdef.Attributes) ir.Op { return &Flatten{Axis: a.Int("axis", 1)} })
	opdef.Define(opdef.Standard("Squeeze"), opdef.Arity{Required: 1, Inputs: 2, Outputs: 1}, opdef.Plain(&Squeeze{}))
	opdef.Define(opdef.Standard("Unsqueeze"), binary, opdef.Plain(&Unsqueeze{}))
	opdef.Define(opdef.Standard("Transpose"), unary, func(a *opdef.Attributes) ir.Op { return &Transpose{Perm: a.Ints("perm")} })
	opdef.Define(opdef.Standard("Expand"), binary, opdef.Plain(&Expand{}))
}

// viewsFirst makes an op an [ir.Viewer] of its first input.
type viewsFirst struct{}

func (viewsFirst) Views(input int) bool { return input == 0 }

// reshapeGradient is that of every op that keeps the elements and their order.
//
//go:noinline
func reshapeGradient(b *ir.Backward) error {
	b.In[0] = tape{b}.reshaped(b.Out[0], b.Inputs[0])
	return nil
}

// Identity passes on a value of any kind.
type Identity struct{ viewsFirst }

func (*Identity) Type() ir.OpType { return opdef.Standard("Identity") }

// TakesAnyValue implements [ir.Polymorphic].
func (*Identity) TakesAnyValue() {}

func (*Identity) Infer(c *ir.Inference) error {
	c.Set(0, c.In[0])
	return nil
}

func (*Identity) Gradient(b *ir.Backward) error {
	b.In[0] = b.Out[0]
	return nil
}

// Reshape gives its first input the shape that its second lists.
type Reshape struct {
	viewsFirst
	// AllowZero makes a 0 mean zero, and not the input's size on that axis.
	AllowZero bool
}

func (*Reshape) Type() ir.OpType { return opdef.Standard("Reshape") }

func (op *Reshape) Infer(c *ir.Inference) error {
	x := c.In[0]
	if err := infer.CheckIntegerList("the shape", c.In[1]); err != nil {
		return err
	}
	asked, ok := c.NeedDims(1)
	if !ok {
		c.Set(0, infer.Unranked(x.DType))
		return nil
	}
	shape, err := op.resolve(x.Shape, asked)
	if err != nil {
		return errors.WithMessagef(err, "cannot reshape %v to %v", x.Shape, ir.Shape(asked))
	}
	c.Set(0, reshaped(x, shape))
	return nil
}

func (*Reshape) Gradient(b *ir.Backward) error { return reshapeGradient(b) }

// resolve replaces 0 and -1, which a symbolic size may also turn out to be.
func (op *Reshape) resolve(from, asked ir.Shape) (ir.Shape, error) {
	shape, free := slices.Clone(asked), -1
	for axis, d := range asked {
		switch {
		case d.Is(-1) && free >= 0:
			return nil, errors.New("only one size may be -1")
		case d.Is(-1):
			shape[axis], free = ir.Int(1), axis
		case d.Less(ir.Int(-1)):
			return nil, errors.Errorf("size %v is negative", d)
		case d.Is(0) && !op.AllowZero && axis >= len(from):
			return nil, errors.Errorf("the input has no axis %d to copy", axis)
		case d.Is(0) && !op.AllowZero:
			shape[axis] = from[axis]
		case !ir.Int(0).AtMost(d) && !slices.ContainsFunc(from, d.Equal):
			shape[axis] = ir.Unknown()
		}
	}
	if !op.AllowZero && (free >= 0 || !countSettles(from, shape)) {
		for axis := range min(len(from), len(shape)) {
			shape[axis] = shape[axis].IfZero(from[axis])
		}
	}
	if free >= 0 {
		if shape.Len().Is(0) {
			return nil, errors.New("-1 is ambiguous beside a size of 0")
		}
		shape[free] = from.Len().FloorDiv(shape.Len())
	}
	if from.IsConcrete() && shape.IsConcrete() && !from.Len().Equal(shape.Len()) {
		return nil, errors.New("the numbers of elements differ")
	}
	return shape, nil
}

// countSettles reports whether a shape is the only one that has the input's number of
// elements, whatever is copied for a 0. That is so if just one size can be 0.
func countSettles(from, shape ir.Shape) bool {
	open := 0
	for _, d := range shape {
		if !ir.Int(0).Less(d) {
			open++
		}
	}
	return open <= 1 && from.Len().Equal(shape.Len())
}

// Flatten makes a matrix whose rows are the axes before Axis.
type Flatten struct {
	viewsFirst
	Axis int
}

func (*Flatten) Type() ir.OpType { return opdef.Standard("Flatten") }

func (op *Flatten) Infer(c *ir.Inference) (err error) {
	x, axis := c.In[0], op.Axis
	if axis != x.Rank() {
		if axis, err = infer.Axis(axis, x.Rank()); err != nil {
			return err
		}
	}
	c.Set(0, reshaped(x, ir.Shape{x.Shape[:axis].Len(), x.Shape[axis:].Len()}))
	return nil
}

func (*Flatten) Gradient(b *ir.Backward) error { return reshapeGradient(b) }

// needAxes reads input i as a list of axes of a tensor whose rank is rank(their
// number). count is -1 if their number is not known, and axes nil if they are not.
func needAxes(c *ir.Inference, i int, rank func(count int) int) (axes []int, count int, err error) {
	if err := infer.CheckIntegerList("axes", c.In[i]); err != nil {
		return nil, 0, err
	}
	listed, ok := c.NeedDims(i)
	if !ok {
		return nil, -1, nil
	}
	if axes, ok = ir.Shape(listed).Ints(); ok {
		axes, err = infer.Axes(axes, rank(len(axes)))
	} else if len(listed) > rank(len(listed)) {
		err = errors.Errorf("%d axes are too many for rank %d", len(listed), rank(len(listed)))
	}
	return axes, len(listed), err
}

// Squeeze removes the axes that its second input lists, or all of size 1 if it lists none.
type Squeeze struct{ viewsFirst }

func (*Squeeze) Type() ir.OpType { return opdef.Standard("Squeeze") }

func (*Squeeze) Infer(c *ir.Inference) error {
	x, one := c.In[0], ir.Int(1)
	if c.Input(1) == nil || c.In[1].Shape.Len().Is(0) {
		shape := slices.DeleteFunc(slices.Clone(x.Shape), one.Equal)
		if slices.ContainsFunc(shape, func(d ir.Dim) bool { return !d.Differs(one) }) {
			c.Set(0, infer.Unranked(x.DType))
		} else {
			c.Set(0, reshaped(x, shape))
		}
		return infer.CheckIntegerList("axes", c.Input(1))
	}
	axes, count, err := needAxes(c, 1, func(int) int { return x.Rank() })
	if err != nil || axes == nil {
		c.Set(0, rankOnly(x, count >= 0, x.Rank()-count))
		return err
	}
	shape := make(ir.Shape, 0, x.Rank())
	for axis, d := range x.Shape {
		if !slices.Contains(axes, axis) {
			shape = append(shape, d)
		} else if d.Differs(one) {
			return errors.Errorf("axis %d of shape %v must have size 1", axis, x.Shape)
		}
	}
	c.Set(0, reshaped(x, shape))
	return nil
}

func (*Squeeze) Gradient(b *ir.Backward) error { return reshapeGradient(b) }

// rankOnly describes a tensor of x's element type, of which at most the rank is known.
func rankOnly(x *ir.Info, known bool, rank int) *ir.Info {
	if !known || rank < 0 {
		return infer.Unranked(x.DType)
	}
	return ir.TensorInfo(x.DType, ir.UnknownDims(rank))
}

// Unsqueeze inserts the axes that its second input lists.
type Unsqueeze struct{ viewsFirst }

func (*Unsqueeze) Type() ir.OpType { return opdef.Standard("Unsqueeze") }

func (*Unsqueeze) Infer(c *ir.Inference) error {
	x := c.In[0]
	axes, count, err := needAxes(c, 1, func(count int) int { return x.Rank() + count })
	if err != nil || axes == nil {
		c.Set(0, rankOnly(x, count >= 0, x.Rank()+count))
		return err
	}
	slices.Sort(axes)
	shape, rest := make(ir.Shape, 0, x.Rank()+count), x.Shape
	for _, axis := range axes {
		before := axis - len(shape)
		shape = append(append(shape, rest[:before]...), ir.Int(1))
		rest = rest[before:]
	}
	c.Set(0, reshaped(x, append(shape, rest...)))
	return nil
}

func (*Unsqueeze) Gradient(b *ir.Backward) error { return reshapeGradient(b) }

// Transpose permutes axes.
type Transpose struct {
	viewsFirst
	// Perm is nil to reverse them.
	Perm []int
}

func (*Transpose) Type() ir.OpType { return opdef.Standard("Transpose") }

// Permutation returns, for each axis of the output, the input's axis. The caller must not change it.
//
//go:noinline
func (op *Transpose) Permutation(rank int) []int {
	if op.Perm != nil {
		return op.Perm
	}
	perm := firstAxes(rank)
	slices.Reverse(perm)
	return perm
}

// firstAxes returns 0, 1, ..., n-1.
func firstAxes(n int) []int {
	axes := make([]int, n)
	for i := range axes {
		axes[i] = i
	}
	return axes
}

func (op *Transpose) Infer(c *ir.Inference) error {
	x := c.In[0]
	perm := op.Permutation(x.Rank())
	shape := make(ir.Shape, x.Rank())
	for axis, size := range x.Shape {
		to := slices.Index(perm, axis)
		if to < 0 || len(perm) != x.Rank() {
			return errors.Errorf("perm %v is not a permutation of the axes of shape %v", perm, x.Shape)
		}
		shape[to] = size
	}
	if x.Rank() == 0 && len(perm) > 0 {
		return errors.Errorf("perm %v must be empty for a scalar", perm)
	}
	c.Set(0, rearranged(x, shape, func(index, from []int) {
		for to, axis := range perm {
			from[axis] = index[to]
		}
	}))
	return nil
}

func (op *Transpose) Gradient(b *ir.Backward) error {
	inverse := &Transpose{Perm: slices.Clone(op.Perm)}
	for to, from := range op.Perm {
		inverse.Perm[from] = to
	}
	b.In[0] = b.Apply(inverse, b.Out[0])
	return nil
}

// Expand broadcasts its first input with the shape that its second lists.
type Expand struct{ viewsFirst }

func (*Expand) Type() ir.OpType { return opdef.Standard("Expand") }

func (*Expand) Infer(c *ir.Inference) error {
	x := c.In[0]
	asked, ok, err := needSizes(c, 1, "the shape")
	if !ok {
		c.Set(0, infer.Unranked(x.DType))
		return err
	}
	shape, err := infer.Broadcast(x.Shape, asked)
	if err != nil {
		return err
	}
	c.Set(0, rearranged(x, shape, func(index, from []int) { copy(from, index[len(index)-len(from):]) }))
	return nil
}

func (*Expand) Gradient(b *ir.Backward) error {
	b.In[0] = tape{b}.summed(b.Out[0], b.Inputs[0])
	return nil
}

// needSizes reads input i as a list of sizes. It returns false if their number is not known.
func needSizes(c *ir.Inference, i int, what string) (ir.Shape, bool, error) {
	if err := infer.CheckIntegerList(what, c.In[i]); err != nil {
		return nil, false, err
	}
	sizes, ok := c.NeedDims(i)
	if slices.ContainsFunc(sizes, func(d ir.Dim) bool { return d.Less(ir.Int(0)) }) {
		return nil, false, errors.Errorf("%s %v has a negative size", what, ir.Shape(sizes))
	}
	return sizes, ok, nil
}
