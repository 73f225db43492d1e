// Package elementwise evaluates expressions over tensors, element by element, in one pass.
//
//	y := elementwise.Map(g, expr.Arg(0).Sub(expr.Arg(1)).Apply(expr.Exp), input, means)
//
// An ill-typed expression is a bug in the caller, and panics with an error.
package elementwise

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Map returns a new variable that holds e of the inputs, which broadcast as in
// NumPy. It is laid out as by [Output]. An input that e does not use may be nil.
func Map(g *tile.Graph, e *expr.Expr, inputs ...*tile.Tensor) *tile.Tensor {
	dst := Output(g, programFor(e, inputs).result.dtype, broadcastShape(inputs), inputs...)
	MapInto(g, dst, e, inputs...)
	return dst
}

// Apply is Map for one function.
func Apply(g *tile.Graph, fn expr.Func, inputs ...*tile.Tensor) *tile.Tensor {
	e := &expr.Expr{Func: fn}
	for i := range inputs {
		e.Operands = append(e.Operands, expr.Arg(i))
	}
	return Map(g, e, inputs...)
}

// Cast returns t if it has the type, and else a converted copy.
func Cast(g *tile.Graph, t *tile.Tensor, to tensor.DType) *tile.Tensor {
	if t.DType() == to {
		return t
	}
	return Map(g, expr.Arg(0).Cast(to), t)
}

// MapInto sets dst, which has e's type, to e of the inputs, which broadcast to
// its shape and may share its storage. If dst is not yet mapped, it is mapped linearly.
func MapInto(g *tile.Graph, dst *tile.Tensor, e *expr.Expr, inputs ...*tile.Tensor) {
	p, s := programFor(e, inputs), strategyFor(g)
	if dst.DType() != p.result.dtype {
		panic(errors.Errorf("an expression of type %v cannot be stored in %v", p.result.dtype, dst))
	}
	if dst.Len() == 0 {
		return
	}
	chunk := min(dst.Len(), s.prepare(dst))
	connections := append(make([]tile.Connection, 0, len(inputs)+2), tile.Out(dst))
	for i, t := range inputs {
		if p.inputs[i].register == noRegister {
			connections = append(connections, tile.In(nil))
		} else {
			connections = append(connections, tile.In(arrange(g, s, t, dst)))
		}
	}
	g.Pointwise(tile.Work{
		Name: "map", CyclesPerItem: p.cyclesPerElement(g.Target(), s),
		Run: func(operands []tile.Operand) error { return p.run(operands, chunk) },
	}, append(connections, tile.Scratch(p.registers*chunk*p.widest))...)
}

// broadcastShape leaves it to [tile.Tensor.Broadcast] to object to sizes that clash.
func broadcastShape(inputs []*tile.Tensor) []int {
	var shape []int
	for _, t := range inputs {
		if t == nil {
			continue
		}
		if added := t.Rank() - len(shape); added > 0 {
			shape = slices.Concat(t.Shape()[:added], shape)
		}
		for d, size := range t.Shape() {
			if size != 1 {
				shape[len(shape)-t.Rank()+d] = size
			}
		}
	}
	return shape
}
