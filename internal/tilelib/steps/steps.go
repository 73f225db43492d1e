// Package steps counts the iterations of a loop on the device, and reads and
// writes the position of a tensor that belongs to each.
//
// Misuse is a bug in the caller, and panics with an error.
package steps

import (
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/dynamic"
)

// Counter is the number of iterations done.
type Counter struct {
	graph *tile.Graph
	value *tile.Tensor
}

var successor = expr.Arg(0).Add(expr.Const(1))

// NewCounter adds the step that sets a counter to 0.
func NewCounter(g *tile.Graph) *Counter {
	c := &Counter{g, g.Linear("counter", tensor.Int64)}
	c.reset()
	return c
}

func (c *Counter) reset() { c.graph.Copy(c.value, c.graph.Constant("zero", tensor.Scalar[int64](0))) }

// Value returns the counter itself, an int64 scalar.
func (c *Counter) Value() *tile.Tensor { return c.value }

// Position returns how far the loop has got along an axis, which it may walk from the end.
func (c *Counter) Position(length int, reverse bool) *tile.Tensor {
	if !reverse {
		return c.value
	}
	return elementwise.Map(c.graph, expr.Const(float64(length-1)).Sub(expr.Arg(0)), c.value)
}

// Advance adds the step that ends an iteration.
func (c *Counter) Advance() { elementwise.MapInto(c.graph, c.value, successor, c.value) }

// NewStack returns a variable whose positions along an axis are cheap to [Write].
func NewStack(g *tile.Graph, dtype tensor.DType, shape []int, axis int) *tile.Tensor {
	t, err := dynamic.CreateSliceable(g, "stack", dtype, shape, []int{axis})
	must(err)
	return t
}

// Readable returns t, or a copy, in a layout that [Read] need not move as a whole.
func Readable(g *tile.Graph, t *tile.Tensor) *tile.Tensor {
	if _, plain := t.Strided(); plain && g.Target().IsHost() {
		return t
	}
	stack := NewStack(g, t.DType(), t.Shape(), 0)
	g.Copy(stack, t)
	return stack
}

// Read returns a copy of one position of t's first axis, without that axis.
func Read(g *tile.Graph, t, position *tile.Tensor) *tile.Tensor {
	layer, err := dynamic.Slice(g, t, position, []int{0}, []int{1})
	must(err)
	return layer.Squeeze(0)
}

// Write sets one position of an axis to a layer that lacks that axis.
func Write(g *tile.Graph, stack *tile.Tensor, axis int, position, layer *tile.Tensor) {
	must(dynamic.Update(g, stack, position, layer.Unsqueeze(axis), []int{axis}))
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
