// Package collective combines and shares tensors among the replicas of a program.
//
// Each replica makes the same call on a tensor of its own, which lies on the graph's present chip.
// The data goes round a ring of those chips in fragments, one for each replica, so a link carries
// about the size of the tensor however many replicas there are. No call may be made inside a While or an If.
package collective

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Operator says how the replicas' elements are combined.
type Operator uint8

// And and Or take bools, Mean takes floats, and the others any numbers. SquareAdd sums the squares.
const (
	Add Operator = iota
	Mean
	Mul
	Min
	Max
	And
	Or
	SquareAdd
)

var functions = [...]expr.Func{Add: expr.Add, Mean: expr.Add, Mul: expr.Mul, Min: expr.Min, Max: expr.Max, And: expr.And, Or: expr.Or, SquareAdd: expr.Add}

func (op Operator) check(dtype tensor.DType) error {
	takes := dtype.IsFloat() || dtype.IsInteger() && op != Mean
	if op == And || op == Or {
		takes = dtype == tensor.Bool
	}
	if int(op) >= len(functions) || !takes {
		return errors.Errorf("collective operator %d cannot combine elements of %v", op, dtype)
	}
	return nil
}

// term is what a replica contributes for an element. A mean divides first, so that the sum cannot overflow.
func (op Operator) term(x *expr.Expr, replicas int) *expr.Expr {
	switch op {
	case Mean:
		return x.Div(expr.Const(float64(replicas)))
	case SquareAdd:
		return x.Mul(x)
	}
	return x
}

// AllReduce returns t combined over all replicas. Each gets the same bits.
func AllReduce(g *tile.Graph, t *tile.Tensor, op Operator) (*tile.Tensor, error) {
	fragment, err := ReduceScatter(g, t, op)
	if err != nil {
		return nil, err
	}
	fragments, err := AllGather(g, fragment)
	if err != nil {
		return nil, err
	}
	return g.Reshape(g.Reshape(fragments, fragments.Len()).Slice(0, 0, t.Len()), t.Shape()...), nil
}

// ReduceScatter combines t over all replicas, and gives each a fragment. The result, in row-major order and padded
// with zeros, is cut into equal vectors, of which replica k gets the kth.
func ReduceScatter(g *tile.Graph, t *tile.Tensor, op Operator) (*tile.Tensor, error) {
	if err := op.check(t.DType()); err != nil {
		return nil, err
	}
	if t.Len() == 0 {
		return g.Reshape(t, 0), nil
	}
	r, err := newRing(g, t.DType(), intmath.CeilDiv(t.Len(), g.Target().ReplicaCount()))
	if err != nil {
		return nil, err
	}
	r.fill(g.Reshape(t, t.Len()))
	own := op.term(expr.Arg(0), r.replicas)
	combined := own.Apply(functions[op], expr.Arg(1))
	// A lane's sum for a replica starts as many hops before it, and takes in each replica on the way.
	for _, l := range r.lanes {
		l.carried = elementwise.Map(g, own, r.slice(l, l.hops))
	}
	r.turn(func(l *lane, hop int, received *tile.Tensor) {
		if l.carried = received; hop < l.hops {
			l.carried = elementwise.Map(g, combined, r.slice(l, l.hops-hop), received)
		}
	})
	result := elementwise.Map(g, own, r.slice(r.whole(), 0))
	for _, l := range r.lanes {
		part := result.Slice(0, l.begin, l.end)
		elementwise.MapInto(g, part, expr.Arg(0).Apply(functions[op], expr.Arg(1)), part, l.carried)
	}
	return result, r.err
}

// AllGather returns every replica's t, along a new first dimension.
func AllGather(g *tile.Graph, t *tile.Tensor) (*tile.Tensor, error) {
	shape := append([]int{g.Target().ReplicaCount()}, t.Shape()...)
	if t.Len() == 0 {
		return g.Variable("gathered", t.DType(), shape...), nil
	}
	r, err := newRing(g, t.DType(), t.Len())
	if err != nil {
		return nil, err
	}
	own := g.Reshape(t, t.Len())
	r.update(r.whole(), 0, own)
	for _, l := range r.lanes {
		l.carried = own.Slice(0, l.begin, l.end)
	}
	r.turn(func(l *lane, hop int, received *tile.Tensor) {
		l.carried = received
		r.update(l, -hop, received)
	})
	return g.Reshape(r.fragments, shape...), r.err
}
