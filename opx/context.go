package opx

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Context is a node at concrete sizes, in the graph that it is being lowered to.
//
// Its methods that can fail panic with the error, and lowering returns that as
// the node's. This keeps an Opx that composes others short.
type Context struct {
	Graph   *tile.Graph
	Node    *ir.Node
	Options *Options
	// InInfo has nil for an omitted input. An input that Infer needed has its Const set.
	InInfo, OutInfo []*ir.Info
	// Out receives the outputs. Omitted ones may stay nil.
	Out     []*tile.Tensor
	Lowerer Lowerer
}

// Lowerer is what a Context needs of lowering.
type Lowerer interface {
	// Input lays out, or computes, an input that is not omitted.
	Input(input int) *tile.Tensor
	// BodyOutputs and GrowBody serve the methods of Context that have their names.
	BodyOutputs(body int) ([]*ir.Info, bool)
	GrowBody(body int, inputs []*tile.Tensor) []*tile.Tensor
	// Release serves the method of Context.
	Release(t *tensor.Tensor)
}

// DeviceType returns the type that holds an element type on tiles. A string is
// held as its int32 position in a table of the run's distinct strings, the empty
// one first, so ops that only move or compare elements work on strings too.
func DeviceType(dtype tensor.DType) tensor.DType {
	if dtype == tensor.String {
		return tensor.Int32
	}
	return dtype
}

// HasIn reports whether an input is given.
func (c *Context) HasIn(i int) bool { return i < len(c.InInfo) && c.InInfo[i] != nil }

// HasOut reports whether an output is wanted.
func (c *Context) HasOut(i int) bool { return i < len(c.Node.Outputs) && c.Node.Outputs[i] != nil }

// In returns an input, or nil if it is omitted. One that is never asked for takes no room on the device.
func (c *Context) In(i int) *tile.Tensor {
	if !c.HasIn(i) {
		return nil
	}
	return c.Lowerer.Input(i)
}

// Const returns the contents of an input if they are known now, and else nil.
func (c *Context) Const(i int) *tensor.Tensor {
	if !c.HasIn(i) {
		return nil
	}
	return c.InInfo[i].Const
}

// Release says that the Opx has made its own form of a constant, whose bytes need not stay in memory.
func (c *Context) Release(t *tensor.Tensor) { c.Lowerer.Release(t) }

// InShape returns the shape of an input.
//
//go:noinline
func (c *Context) InShape(i int) []int { return concrete(c.InInfo[i]) }

// OutShape returns the shape of an output.
//
//go:noinline
func (c *Context) OutShape(i int) []int { return concrete(c.OutInfo[i]) }

func concrete(info *ir.Info) []int {
	shape, _ := info.Shape.Ints()
	return shape
}

// InType returns the [DeviceType] of an input.
//
//go:noinline
func (c *Context) InType(i int) tensor.DType { return DeviceType(c.InInfo[i].DType) }

// OutType returns the [DeviceType] of an output.
//
//go:noinline
func (c *Context) OutType(i int) tensor.DType { return DeviceType(c.OutInfo[i].DType) }

// SetOut sets an output. It does nothing if the node does not list it.
//
//go:noinline
func (c *Context) SetOut(i int, t *tile.Tensor) {
	if i < len(c.Out) {
		c.Out[i] = t
	}
}

// NewOut sets an output to a new row-major variable, which [tile.Graph.Spread]
// will map, and returns it. It returns nil for an omitted output.
func (c *Context) NewOut(i int) *tile.Tensor {
	if !c.HasOut(i) {
		return nil
	}
	c.Out[i] = c.Graph.Variable("output", c.OutType(i), c.OutShape(i)...)
	return c.Out[i]
}

// InPlace returns an input if the first output may be written over it, and else
// nil. Storage that is constant or that aliases itself, as a broadcast does, never may.
func (c *Context) InPlace(i int) *tile.Tensor {
	if !c.HasIn(i) || c.Node.Overwrites == nil || c.Node.Overwrites != c.Node.Inputs[i] {
		return nil
	}
	if t := c.In(i); t.IsWritable() {
		return t
	}
	return nil
}

// BodyOutputs describes the outputs of a body that is given what
// [Delegator.BodyInputs] says. It returns false unless the body can be grown as
// one piece of program, with no cut and no fallback operator.
func (c *Context) BodyOutputs(body int) ([]*ir.Info, bool) { return c.Lowerer.BodyOutputs(body) }

// GrowBody adds the steps of a body that BodyOutputs accepts, and returns its
// outputs. The inputs are only read, and the outputs may be views of them. One
// that is nil or left out is the input of the node that becomes it, or else a constant.
func (c *Context) GrowBody(body int, inputs []*tile.Tensor) []*tile.Tensor {
	return c.Lowerer.GrowBody(body, inputs)
}

// Must returns t, or fails the node with err.
func (c *Context) Must(t *tile.Tensor, err error) *tile.Tensor {
	if err != nil {
		panic(err)
	}
	return t
}

// Constant puts a value, which must not change, on the device.
func (c *Context) Constant(value *tensor.Tensor) *tile.Tensor {
	return c.Graph.Constant("constant", value)
}

// Scalar returns a constant of rank 0.
func (c *Context) Scalar(dtype tensor.DType, value float64) *tile.Tensor {
	t, err := tensor.FromFloat64s(dtype, []float64{value})
	if err != nil {
		panic(err)
	}
	return c.Constant(t)
}

// Ints returns a constant vector of int64, such as a list of axes.
func (c *Context) Ints(values ...int) *tile.Tensor {
	wide := make([]int64, len(values))
	for i, n := range values {
		wide[i] = int64(n)
	}
	return c.Constant(tensor.Vector(wide...))
}

// Apply lowers another op, on tensors that may be nil for omitted inputs, as
// part of this node. It returns the op's first output. An op that cuts the
// program cannot be applied: a fallback operator, or one whose shapes depend on data.
//
//go:noinline
func (c *Context) Apply(op ir.Op, inputs ...*tile.Tensor) *tile.Tensor {
	return c.ApplyN(op, 1, inputs...)[0]
}

// ApplyN is Apply for several outputs.
func (c *Context) ApplyN(op ir.Op, outputs int, inputs ...*tile.Tensor) []*tile.Tensor {
	inner := &Context{
		Graph: c.Graph, Options: c.Options, Lowerer: given{c.Lowerer, inputs},
		Node:   &ir.Node{Name: c.Node.Name, Op: op, Inputs: make([]*ir.Value, len(inputs)), Outputs: slices.Repeat([]*ir.Value{{}}, outputs)},
		InInfo: make([]*ir.Info, len(inputs)), Out: make([]*tile.Tensor, outputs),
	}
	for i, t := range inputs {
		if t != nil {
			inner.InInfo[i] = describe(t)
			inner.Node.Inputs[i] = &ir.Value{Info: inner.InInfo[i]}
		}
	}
	if err := inner.inferAndGrow(); err != nil {
		panic(errors.WithMessagef(err, "as %v", op.Type()))
	}
	return inner.Out
}

// IsApplied reports whether the op came by way of [Context.Apply]. Its Opx then
// serves this one call, so what it settles is not kept for other shapes.
func (c *Context) IsApplied() bool {
	_, applied := c.Lowerer.(given)
	return applied
}

// describe passes on the contents of a constant where that costs no large copy.
func describe(t *tile.Tensor) *ir.Info {
	if t.Len() <= ir.MaxElems || t.IsContiguous() {
		if value, ok := t.ConstantValue(); ok {
			return ir.ConstInfo(value)
		}
	}
	return ir.TensorInfo(t.DType(), ir.Dims(t.Shape()...))
}

func (c *Context) inferAndGrow() error {
	x, err := For(c.Node.Op)
	if err = cmp.Or(err, opdef.CheckArity(c.Node)); err != nil {
		return err
	}
	var needs []int
	if c.OutInfo, needs, err = ir.Infer(c.Node.Op, c.InInfo, len(c.Out)); err != nil {
		return err
	}
	if len(needs) > 0 {
		return errors.Errorf("input %d must be a constant", needs[0])
	}
	return c.Grow(x)
}

// Grow has x grow the node, unless its outputs are all empty or known, and checks what it sets.
func (c *Context) Grow(x Opx) error {
	if !c.settleOutputs() {
		if err := x.Grow(c); err != nil {
			return err
		}
	}
	for i, t := range c.Out {
		if c.HasOut(i) && (t == nil || t.DType() != c.OutType(i) || !slices.Equal(t.Shape(), c.OutShape(i))) {
			return errors.Errorf("its Opx set output %d to %v, not %v", i, t, c.OutInfo[i])
		}
	}
	return nil
}

func (c *Context) settleOutputs() bool {
	for i, info := range c.OutInfo {
		if c.HasOut(i) && !info.Shape.Len().Is(0) && (info.Const == nil || info.DType == tensor.String) {
			return false
		}
	}
	for i, info := range c.OutInfo {
		if c.HasOut(i) && c.NewOut(i).Len() > 0 {
			c.Out[i] = c.Constant(info.Const)
		}
	}
	return true
}

// given is the Lowerer of an applied op, whose inputs exist already.
type given struct {
	Lowerer
	inputs []*tile.Tensor
}

func (g given) Input(i int) *tile.Tensor { return g.inputs[i] }
