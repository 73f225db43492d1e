package builtin

import (
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/dynamic"
)

func init() {
	register(func(op *ops.Dynamic) opx.Opx {
		switch op.Kind {
		case ops.DynamicSlice:
			return dynamicSlice{dynamicWindow{op: op}}
		case ops.DynamicUpdate:
			return dynamicUpdate{dynamicWindow{op: op}, dynamic.Update}
		case ops.DynamicAdd:
			return dynamicUpdate{dynamicWindow{op: op}, dynamic.Add}
		}
		return dynamicZero{op: op}
	})
	register(func(op *ops.TensorScatter) opx.Opx { return tensorScatter{op: op} })
}

// The inputs of the dynamic ops.
const (
	dynamicTarget = iota
	dynamicIndex
	dynamicOperand
)

// updatedOutput sets the output to the first input, if it may be overwritten, or else to a copy.
func updatedOutput(c *opx.Context) *tile.Tensor {
	t := c.InPlace(0)
	if t == nil {
		t = c.Graph.Duplicate("output", c.In(0))
	}
	c.SetOut(0, t)
	return t
}

// dynamicWindow is the base of the Opx that lay a target and a slice out like each other.
type dynamicWindow struct {
	opx.Base
	op *ops.Dynamic
}

// shape is the window's, at the target's rank.
func (x dynamicWindow) shape(c *opx.Context) []int {
	shape := slices.Clone(c.InShape(dynamicTarget))
	for i, axis := range x.op.Axes {
		shape[axis] = x.op.Sizes[i]
	}
	return shape
}

// restore gives back to a slice of one rank less the sliced axis that it lacks.
func (x dynamicWindow) restore(c *opx.Context, slice *tile.Tensor) *tile.Tensor {
	view, _ := slice.Reshape(x.shape(c)...)
	return view
}

// targetFrom repeats the first layer of a slice along each sliced axis.
func (x dynamicWindow) targetFrom(c *opx.Context, slice *tile.Tensor) (*tile.Tensor, error) {
	shape := c.InShape(dynamicTarget)
	if slice.Len() == 0 {
		return dynamic.CreateSliceable(c.Graph, "target", c.InType(dynamicTarget), shape, x.op.Axes)
	}
	layer, counts := x.restore(c, slice), make([]int, len(x.op.Axes))
	for i, axis := range x.op.Axes {
		layer, counts[i] = layer.Slice(axis, 0, 1), shape[axis]
	}
	return dynamic.CreateSliceableFromSlice(c.Graph, "target", c.Graph.Clone("layer", c.InType(dynamicTarget), layer), x.op.Axes, counts)
}

// sliceFrom lays the third input out like a target's first window.
func (x dynamicWindow) sliceFrom(c *opx.Context, target *tile.Tensor) (*tile.Tensor, error) {
	slice, err := dynamic.CreateSlice(c.Graph, "slice", target, x.op.Axes, x.op.Sizes)
	if err != nil {
		return nil, err
	}
	slice, _ = slice.Reshape(c.InShape(dynamicOperand)...)
	return slice, nil
}

// completed maps linearly whatever a layout leaves open, since a window may fall anywhere.
func completed(c *opx.Context, layout *tile.Tensor) *tile.Tensor {
	if layout.Coverage() == layout.Len() {
		return layout
	}
	return layout.Or(c.Graph.Linear("linear", layout.DType(), layout.Shape()...))
}

type dynamicSlice struct{ dynamicWindow }

func (x dynamicSlice) Grow(c *opx.Context) error {
	t, index := c.In(dynamicTarget), c.In(dynamicIndex)
	if !c.HasIn(dynamicOperand) {
		c.SetOut(0, c.Must(dynamic.Slice(c.Graph, t, index, x.op.Axes, x.op.Sizes)))
		return nil
	}
	buffer := c.InPlace(dynamicOperand)
	if buffer == nil {
		buffer = c.Graph.Clone("output", c.OutType(0), c.In(dynamicOperand))
	}
	c.SetOut(0, buffer)
	return dynamic.SliceInto(c.Graph, x.restore(c, buffer), t, index, x.op.Axes)
}

func (dynamicSlice) CreatorType(_ *opx.Context, input int) opx.CreatorType {
	if input == dynamicIndex {
		return opx.Deadend
	}
	return opx.CanCreateOrUnwind
}

func (dynamicSlice) CreatePriority(*opx.Context, int) float64 { return -1 }

func (dynamicSlice) MustExistBeforeCreate(_ *opx.Context, input int) [][]int {
	if input == dynamicOperand {
		return [][]int{{dynamicTarget}}
	}
	return nil
}

func (x dynamicSlice) CreateInput(c *opx.Context, input int) (*tile.Tensor, error) {
	if input == dynamicOperand {
		return x.sliceFrom(c, c.In(dynamicTarget))
	}
	layer := x.shape(c)
	for _, axis := range x.op.Axes {
		layer[axis] = min(layer[axis], 1)
	}
	return x.targetFrom(c, c.Graph.Linear("layer", c.InType(input), layer...).Broadcast(x.shape(c)...))
}

func (x dynamicSlice) Unwind(c *opx.Context, _ int, layout *tile.Tensor, input int) (*tile.Tensor, bool) {
	if input == dynamicOperand {
		return layout, true
	}
	target, err := x.targetFrom(c, completed(c, layout))
	return target, err == nil
}

// dynamicUpdate also serves DynamicAdd.
type dynamicUpdate struct {
	dynamicWindow
	write func(g *tile.Graph, t, index, slice *tile.Tensor, axes []int) error
}

func (x dynamicUpdate) Grow(c *opx.Context) error {
	index, slice := c.In(dynamicIndex), x.restore(c, c.In(dynamicOperand))
	return x.write(c.Graph, updatedOutput(c), index, slice, x.op.Axes)
}

// counterpart returns the slice for the target, and the target for the slice.
func (dynamicUpdate) counterpart(input int) int { return dynamicTarget + dynamicOperand - input }

// follows reports whether an input is to be laid out from its counterpart. Without hints, the target is.
func (x dynamicUpdate) follows(c *opx.Context, input int) bool {
	if c.Node.LayoutFrom == nil {
		return input == dynamicTarget
	}
	from, hinted := c.Node.LayoutFrom[input]
	return hinted && from == x.counterpart(input)
}

func (x dynamicUpdate) CreatorType(c *opx.Context, input int) opx.CreatorType {
	switch {
	case input == dynamicIndex:
		return opx.Deadend
	case x.follows(c, input):
		return opx.CanCreateOrUnwind
	case x.follows(c, x.counterpart(input)):
		return opx.Deadend
	}
	return opx.CanUnwind
}

func (dynamicUpdate) CreatePriority(*opx.Context, int) float64 { return math.MaxFloat64 }

func (x dynamicUpdate) MustExistBeforeCreate(c *opx.Context, input int) [][]int {
	if input == dynamicIndex || !x.follows(c, input) {
		return nil
	}
	return [][]int{{x.counterpart(input)}}
}

func (x dynamicUpdate) CreateInput(c *opx.Context, input int) (*tile.Tensor, error) {
	if input == dynamicTarget {
		return x.targetFrom(c, c.In(dynamicOperand))
	}
	return x.sliceFrom(c, c.In(dynamicTarget))
}

func (x dynamicUpdate) Unwind(c *opx.Context, _ int, layout *tile.Tensor, input int) (*tile.Tensor, bool) {
	if input == dynamicTarget {
		return completed(c, layout), true
	}
	return completed(c, layout.Box(make([]int, layout.Rank()), x.shape(c))).Reshape(c.InShape(input)...)
}

type dynamicZero struct {
	unwindsFirst
	op *ops.Dynamic
}

func (x dynamicZero) Grow(c *opx.Context) error {
	return dynamic.Zero(c.Graph, updatedOutput(c), c.In(dynamicIndex), x.op.Axes, x.op.Sizes)
}

type tensorScatter struct {
	opx.Base
	op *ops.TensorScatter
}

func (x tensorScatter) axes(c *opx.Context) []int {
	return []int{nonNegative(x.op.Axis, c.InInfo[0].Rank())}
}

func (x tensorScatter) Grow(c *opx.Context) error {
	cache, update, axes := updatedOutput(c), c.In(1), x.axes(c)
	if !c.HasIn(2) {
		return dynamic.Update(c.Graph, cache, c.Ints(0), update, axes)
	}
	size, length := int64(cache.Dim(axes[0])), int64(update.Dim(axes[0]))
	starts := c.Graph.Variable("starts", tensor.Int64, cache.Dim(0))
	c.Graph.Spread(tile.Work{Name: "write indices", CyclesPerItem: 8, Run: func(o []tile.Operand) error {
		starts := tile.Elements[int64](&o[0])
		for i, start := range tile.Elements[int64](&o[1]) {
			if !x.op.Circular && (start < 0 || start > size-length) {
				return errors.Errorf("write index %d is out of range for %d positions on an axis of size %d", start, length, size)
			}
			starts[i] = (start%size + size) % size
		}
		return nil
	}}, 1, tile.Out(starts), tile.In(c.In(2)))
	return dynamic.UpdateBatch(c.Graph, cache, starts, update, axes)
}

func (tensorScatter) CreatorType(_ *opx.Context, input int) opx.CreatorType {
	if input == 2 {
		return opx.Deadend
	}
	return opx.CanCreate
}

// CreatePriority puts the cache before all else, and the update after.
func (tensorScatter) CreatePriority(_ *opx.Context, input int) float64 {
	if input == 0 {
		return math.MaxFloat64
	}
	return -1
}

func (tensorScatter) MustExistBeforeCreate(_ *opx.Context, input int) [][]int {
	if input == 0 {
		return nil
	}
	return [][]int{{0}}
}

func (x tensorScatter) CreateInput(c *opx.Context, input int) (*tile.Tensor, error) {
	axes := x.axes(c)
	if input == 0 {
		return dynamic.CreateSliceable(c.Graph, "cache", c.InType(0), c.InShape(0), axes)
	}
	update, err := dynamic.CreateSlice(c.Graph, "update", c.In(0), axes, []int{c.InShape(1)[axes[0]]})
	if err != nil {
		return nil, err
	}
	return update.Squeeze(0), nil
}
