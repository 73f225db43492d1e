package builtin

import (
	"slices"

	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tile"
)

func init() {
	register(func(op *ops.Slice) opx.Opx { return slice{op: op} })
	register(func(op *ops.Split) opx.Opx { return split{op: op} })
	register(func(op *ops.Concat) opx.Opx { return concat{op: op} })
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
		t = subsample(c.Graph, t.Slice(dim, min(r.Start, last), max(r.Start, last)+1), dim, max(r.Step, -r.Step))
		if r.Step < 0 {
			t = reverse(c.Graph, t, dim)
		}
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

type split struct {
	unwindsFirst
	op *ops.Split
}

func (x split) Grow(c *opx.Context) error {
	t, begin := c.In(0), 0
	axis := nonNegative(x.op.Axis, t.Rank())
	for i, size := range x.op.Sizes(c.InInfo, len(c.Out)) {
		c.SetOut(i, t.Slice(axis, begin, begin+size))
		begin += size
	}
	return nil
}

func (x split) Unwind(c *opx.Context, output int, layout *tile.Tensor, _ int) (*tile.Tensor, bool) {
	axis, begin := nonNegative(x.op.Axis, layout.Rank()), 0
	for _, size := range x.op.Sizes(c.InInfo, len(c.Out))[:output] {
		begin += size
	}
	return surround(layout, axis, begin, c.InShape(0)[axis]), true
}

type concat struct {
	opx.Base
	op *ops.Concat
}

func (x concat) Grow(c *opx.Context) error {
	views := make([]*tile.Tensor, len(c.InInfo))
	for i := range views {
		views[i] = c.In(i)
	}
	joined := tile.Concat(nonNegative(x.op.Axis, views[0].Rank()), views...)
	// Joining a value to itself over and over doubles its pieces each time, so past some number they are copied into one.
	const mostInheritedPieces = 1024
	if len(tile.Zip(joined)) > len(views)+mostInheritedPieces {
		joined = c.Graph.Contiguous(joined)
	}
	c.SetOut(0, joined)
	return nil
}

func (concat) CreatorType(*opx.Context, int) opx.CreatorType { return opx.CanUnwind }

func (x concat) Unwind(c *opx.Context, _ int, layout *tile.Tensor, input int) (*tile.Tensor, bool) {
	axis, begin := nonNegative(x.op.Axis, layout.Rank()), 0
	for i := range input {
		begin += c.InShape(i)[axis]
	}
	return layout.Slice(axis, begin, begin+c.InShape(input)[axis]), true
}
