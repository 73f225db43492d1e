package builtin

import (
	"slices"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tile"
)

func init() {
	register(func(op *ops.Slice) opx.Opx { return slice{op: op} })
	register(func(op *ops.Split) opx.Opx { return &split{op: op} })
	register(func(op *ops.Concat) opx.Opx { return &concat{op: op} })
}

// surround returns a window amid placeholders, which make a dimension up to its size.
func surround(window *tile.Tensor, dim, begin, size int) *tile.Tensor {
	if window.Dim(dim) == size {
		return window
	}
	shape := slices.Clone(window.Shape())
	shape[dim] = size
	rest := tile.Placeholder(window.DType(), shape...)
	return tile.Concat(dim, rest.Slice(dim, 0, begin), window, rest.Slice(dim, begin+window.Dim(dim), size))
}

type slice struct {
	unwindsFirst
	op *ops.Slice
}

func (x slice) Grow(c *opx.Context) error {
	t := c.In(0)
	for dim, r := range x.op.Ranges(c.InInfo) {
		last := r.Start + (r.Count-1)*r.Step
		t = stepThrough(c.Graph, t.Slice(dim, min(r.Start, last), max(r.Start, last)+1), dim, r.Step)
	}
	c.SetOut(0, t)
	return nil
}

func (x slice) Unwind(c *opx.Context, _ int, layout *tile.Tensor, _ int) (*tile.Tensor, bool) {
	shape := c.InShape(0)
	for dim, r := range x.op.Ranges(c.InInfo) {
		if r.Step != 1 {
			return nil, false
		}
		layout = surround(layout, dim, r.Start, shape[dim])
	}
	return layout, true
}

// stepThrough keeps every step-th index of a dimension, which must end on one. A negative step goes backwards.
func stepThrough(g *tile.Graph, t *tile.Tensor, dim, step int) *tile.Tensor {
	t = subsample(g, t, dim, max(step, -step))
	if step < 0 {
		t = reverse(g, t, dim)
	}
	return t
}

// subsample keeps every step-th index of a dimension, copying first if it must.
func subsample(g *tile.Graph, t *tile.Tensor, dim, step int) *tile.Tensor {
	view, ok := t.Subsample(dim, step)
	if !ok {
		view, _ = g.Contiguous(t).Subsample(dim, step)
	}
	return view
}

// reverse copies t with a dimension backwards, since no view has a negative stride.
func reverse(g *tile.Graph, t *tile.Tensor, dim int) *tile.Tensor {
	const longestLine = 1024
	length := t.Dim(dim)
	if length > longestLine {
		// A tile takes whole lines, so a long one is reversed as rows and then as columns.
		rest := length % longestLine
		shape := slices.Replace(slices.Clone(t.Shape()), dim, dim+1, length/longestLine, longestLine)
		body := t.Slice(dim, rest, length)
		flipped := reverse(g, reverse(g, g.Reshape(body, shape...), dim), dim+1)
		return tile.Concat(dim, g.Reshape(flipped, body.Shape()...), reverse(g, t.Slice(dim, 0, rest), dim))
	}
	if length < 2 {
		return t
	}
	lines := t.MoveDim(dim, t.Rank()-1)
	out, size := g.Variable("reversed", t.DType(), lines.Shape()...), t.DType().Size()
	g.Spread(tile.Work{Name: "reverse", CyclesPerItem: float64(length), Run: func(o []tile.Operand) error {
		for line := 0; line < len(o[0].Data); line += length * size {
			for i := range length {
				copy(o[0].Data[line+i*size:][:size], o[1].Data[line+(length-1-i)*size:])
			}
		}
		return nil
	}}, t.Rank()-1, tile.Out(out), tile.In(lines))
	return out.MoveDim(t.Rank()-1, dim)
}

// boundaries remembers where the parts of a Split or Concat begin, and where the last
// ends. Each of thousands of parts may ask, so they are found once for each set of shapes.
type boundaries struct {
	// inputs points into the InInfo that they were found for.
	inputs **ir.Info
	at     []int
}

func (b *boundaries) find(c *opx.Context, sizes func() []int) []int {
	if b.inputs != &c.InInfo[0] {
		b.inputs, b.at = &c.InInfo[0], []int{0}
		for i, size := range sizes() {
			b.at = append(b.at, b.at[i]+size)
		}
	}
	return b.at
}

type split struct {
	unwindsFirst
	op    *ops.Split
	parts boundaries
}

func (x *split) boundaries(c *opx.Context) []int {
	return x.parts.find(c, func() []int { return x.op.Sizes(c.InInfo, len(c.OutInfo)) })
}

func (x *split) Grow(c *opx.Context) error {
	t := c.In(0)
	splitInto(c.Out, t, nonNegative(x.op.Axis, t.Rank()), x.boundaries(c))
	return nil
}

// splitInto cuts t by halves, since each cut looks at all the pieces that a view is joined from.
func splitInto(parts []*tile.Tensor, t *tile.Tensor, axis int, boundaries []int) {
	if len(parts) == 1 {
		parts[0] = t
		return
	}
	half := len(parts) / 2
	middle := boundaries[half] - boundaries[0]
	splitInto(parts[:half], t.Slice(axis, 0, middle), axis, boundaries)
	splitInto(parts[half:], t.Slice(axis, middle, t.Dim(axis)), axis, boundaries[half:])
}

func (x *split) Unwind(c *opx.Context, output int, layout *tile.Tensor, _ int) (*tile.Tensor, bool) {
	axis := nonNegative(x.op.Axis, layout.Rank())
	return surround(layout, axis, x.boundaries(c)[output], c.InShape(0)[axis]), true
}

type concat struct {
	opx.Base
	op    *ops.Concat
	parts boundaries
}

func (x *concat) Grow(c *opx.Context) error {
	var views []*tile.Tensor
	for i, info := range c.InInfo {
		if !info.Shape.Len().Is(0) {
			views = append(views, c.In(i))
		}
	}
	joined := tile.Concat(nonNegative(x.op.Axis, views[0].Rank()), views...)
	// Joining a value to itself over and over doubles its pieces each time, so past some number they are copied into one.
	const mostInheritedPieces = 1024
	if len(c.Graph.Zip(joined)) > len(views)+mostInheritedPieces {
		joined = c.Graph.Contiguous(joined)
	}
	c.SetOut(0, joined)
	return nil
}

func (*concat) CreatorType(*opx.Context, int) opx.CreatorType { return opx.CanUnwind }

func (x *concat) Unwind(c *opx.Context, _ int, layout *tile.Tensor, input int) (*tile.Tensor, bool) {
	axis := nonNegative(x.op.Axis, layout.Rank())
	at := x.parts.find(c, func() []int {
		sizes := make([]int, len(c.InInfo))
		for i, info := range c.InInfo {
			if info.Rank() == layout.Rank() {
				sizes[i], _ = info.Shape[axis].Int()
			}
		}
		return sizes
	})
	if at[input] == at[input+1] {
		return tile.Placeholder(layout.DType(), c.InShape(input)...), true
	}
	return layout.Slice(axis, at[input], at[input+1]), true
}
