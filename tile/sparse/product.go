package sparse

import (
	"cmp"

	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

// shapes returns those of X and of the result.
func (p *Plan) shapes(form Form) (right, result []int) {
	q := &p.params
	out, in := swapIf(form.TransposeLeft, q.M, q.K)
	right, result = []int{q.Groups, 0, 0}, []int{q.Groups, 0, 0}
	right[1], right[2] = swapIf(form.TransposeRight, in, q.N)
	result[1], result[2] = swapIf(form.TransposeResult, out, q.N)
	return right, result
}

// turnedIf swaps the last two of three dimensions.
func turnedIf(turn bool, t *tile.Tensor) *tile.Tensor {
	if turn {
		return t.Transpose(0, 2, 1)
	}
	return t
}

// CreateRight returns new, mapped variables for X, laid out as a product of the form reads it.
func (p *Plan) CreateRight(g *tile.Graph, name string, form Form) (*tile.Tensor, error) {
	if err := p.checkGraph(g); err != nil {
		return nil, err
	}
	return p.strategy.createRight(p, g, name, form), nil
}

// A product is one to be added to a graph.
type product struct {
	*encoding
	g *tile.Graph
	w *Operand
	// x is [groups, depth, n].
	x *tile.Tensor
	// byColumns is set if the encoded matrix is multiplied as its transpose.
	byColumns bool
	// shape is the result's, which is [groups, n, rows] if turned is set.
	shape    []int
	turned   bool
	epilogue epilogue.Epilogue
}

// Multiply adds a product to a graph, and returns its result. X may have any
// layout. The tail's bias runs along the result's last dimension, and its
// residual is never overwritten. The plan and its FLOPs go to the graph's scope.
func (p *Plan) Multiply(g *tile.Graph, w *Operand, x *tile.Tensor, form Form, tail conv.Tail) (*tile.Tensor, error) {
	right, result := p.shapes(form)
	e, err := epilogue.New(p.params.DType, result, result[2], tail.Alpha, tail.Bias, tail.Residual, pointwise.Activation(tail.Activation))
	if err = cmp.Or(p.checkGraph(g), p.checkOperand(w), epilogue.CheckOperand("the dense operand", x, p.params.DType, right...), err); err != nil {
		return nil, err
	}
	if e.Bias != nil {
		e.Bias = e.Bias.Broadcast(result...)
	}
	p.note(g)
	m := product{g: g, w: w, x: turnedIf(form.TransposeRight, x), shape: result, turned: form.TransposeResult, epilogue: e}
	m.encoding, m.byColumns = p.encodingFor(form.TransposeLeft)
	return p.strategy.multiply(m), nil
}

func (p *Plan) note(g *tile.Graph) {
	scope := g.Scope()
	scope.Notes = append(scope.Notes, p)
	scope.FLOPs += 2 * int64(p.params.NonZeros) * int64(p.params.N)
}

// boxOf cuts the first three dimensions of a tensor.
func boxOf(t *tile.Tensor, groups, rows, columns span) *tile.Tensor {
	return t.Box([]int{groups.begin, rows.begin, columns.begin}, []int{groups.end, rows.end, columns.end})
}

// connect returns the connections of a vertex that writes a box of the result.
func connect(e *epilogue.Epilogue, result *tile.Tensor, groups, rows, columns span, own ...tile.Connection) []tile.Connection {
	return e.ConnectBox(result, []int{groups.begin, rows.begin, columns.begin}, []int{groups.end, rows.end, columns.end}, own...)
}
