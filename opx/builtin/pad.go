package builtin

import (
	"slices"

	"github.com/inlay/inlay/internal/tilelib/dimorder"
	"github.com/inlay/inlay/internal/tilelib/gather"
	"github.com/inlay/inlay/internal/tilelib/scan"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	register(func(op *ops.Pad) opx.Opx { return pad{op: op} })
	registerGrow(func(c *opx.Context, _ *ops.CenterCropPad) error {
		before := make([]int, c.InInfo[0].Rank())
		for axis, size := range c.InShape(0) {
			before[axis] = (c.OutShape(0)[axis] - size) / 2
		}
		growPadded(c, before, constantBorder(zeroElement(c, c.InType(0))))
		return nil
	})
}

// zeroElement returns a scalar with no bit set, which is also the empty string.
func zeroElement(c *opx.Context, dtype tensor.DType) *tile.Tensor {
	zero, err := tensor.Zeros(dtype)
	if err != nil {
		panic(err)
	}
	return c.Constant(zero)
}

type pad struct {
	opx.Base
	op *ops.Pad
}

func (x pad) Grow(c *opx.Context) error {
	before, _, _ := x.op.Amounts(c.InInfo)
	switch {
	case x.op.Mode == "edge":
		growPadded(c, before, edgeBorder)
	case x.op.Mode != "constant":
		growPadded(c, before, periodicBorder(c.Graph, x.op.Mode == "reflect"))
	case c.HasIn(2):
		growPadded(c, before, constantBorder(c.Graph.Reshape(c.In(2))))
	default:
		growPadded(c, before, constantBorder(zeroElement(c, c.InType(0))))
	}
	return nil
}

// CreatorType lets the input take its part of the output's layout, unless some of it is cropped.
func (x pad) CreatorType(c *opx.Context, input int) opx.CreatorType {
	before, after, _ := x.op.Amounts(c.InInfo)
	if input != 0 || slices.ContainsFunc(slices.Concat(before, after), func(n int) bool { return n < 0 }) {
		return opx.Deadend
	}
	return opx.CanUnwind
}

func (x pad) Unwind(c *opx.Context, _ int, layout *tile.Tensor, input int) (*tile.Tensor, bool) {
	if x.CreatorType(c, input) == opx.Deadend {
		return nil, false
	}
	begin, _, _ := x.op.Amounts(c.InInfo)
	end := slices.Clone(begin)
	for axis, size := range c.InShape(0) {
		end[axis] += size
	}
	return layout.Box(begin, end), true
}

// A border gives count positions along an axis of t from first on, which all lie before it or all after.
type border func(t *tile.Tensor, axis, first, count int) *tile.Tensor

// growPadded joins the input with its borders. What goes after an axis follows from the output's size.
func growPadded(c *opx.Context, before []int, outside border) {
	x := c.In(0)
	t := x
	for axis, size := range c.OutShape(0) {
		begin := min(max(-before[axis], 0), t.Dim(axis))
		leading := min(max(before[axis], 0), size)
		kept := min(t.Dim(axis)-begin, size-leading)
		t = t.Slice(axis, begin, begin+kept)
		pieces := []*tile.Tensor{t}
		if leading > 0 {
			pieces = []*tile.Tensor{outside(t, axis, -leading, leading), t}
		}
		if trailing := size - leading - kept; trailing > 0 {
			pieces = append(pieces, outside(t, axis, kept, trailing))
		}
		t = tile.Concat(axis, pieces...)
	}
	if _, plain := t.Strided(); !plain && c.Graph.Target().IsHost() {
		t = inOrderOf(c.Graph, t, x)
	}
	c.SetOut(0, t)
}

// inOrderOf copies t so that its dimensions lie in memory as another tensor's do, unless that is
// row-major. Whoever reads a joined view copies it too, but cannot tell that it was channels-last.
func inOrderOf(g *tile.Graph, t, like *tile.Tensor) *tile.Tensor {
	order := dimorder.Of(like)
	if like.Len() == 0 || like.IsContiguous() || slices.IsSorted(order) {
		return t
	}
	return copiedInOrder(g, t, order)
}

func copiedInOrder(g *tile.Graph, t *tile.Tensor, order []int) *tile.Tensor {
	return g.Contiguous(t.Transpose(order...)).Transpose(dimorder.Inverse(order)...)
}

// stretched repeats a layer, or a scalar, to t's shape with count positions along an axis.
func stretched(layer, t *tile.Tensor, axis, count int) *tile.Tensor {
	shape := slices.Clone(t.Shape())
	shape[axis] = count
	return layer.Broadcast(shape...)
}

func constantBorder(value *tile.Tensor) border {
	return func(t *tile.Tensor, axis, _, count int) *tile.Tensor { return stretched(value, t, axis, count) }
}

func edgeBorder(t *tile.Tensor, axis, first, count int) *tile.Tensor {
	edge := min(max(first, 0), t.Dim(axis)-1)
	return stretched(t.Slice(axis, edge, edge+1), t, axis, count)
}

// periodicBorder repeats t, or if mirrored goes back and forth over it.
func periodicBorder(g *tile.Graph, mirrored bool) border {
	return func(t *tile.Tensor, axis, first, count int) *tile.Tensor {
		size, period := t.Dim(axis), t.Dim(axis)
		if mirrored {
			period = max(2*(size-1), 1)
		}
		source := func(i int) int {
			at := ((first+i)%period + period) % period
			if at >= size {
				return period - at
			}
			return at
		}
		if count >= size {
			return gather.Slices(t, scan.Tabulate(g, count, source), axis).Take(g)
		}
		// A short border is one stretch of t, forwards or backwards.
		begin := min(source(0), source(count-1))
		stretch := t.Slice(axis, begin, begin+count)
		if mirrored {
			return mirror(g, stretch, axis)
		}
		return stretch
	}
}

// mirror reverses a border. The host copies a thin one a layer at a time, which keeps its order in memory.
func mirror(g *tile.Graph, t *tile.Tensor, axis int) *tile.Tensor {
	const mostLayers = 8
	count := t.Dim(axis)
	if !g.Target().IsHost() || count < 2 || count > mostLayers {
		return reverse(g, t, axis)
	}
	layers := make([]*tile.Tensor, count)
	for i := range layers {
		layers[count-1-i] = t.Slice(axis, i, i+1)
	}
	return copiedInOrder(g, tile.Concat(axis, layers...), dimorder.Of(t))
}
