package passes

import (
	"cmp"
	"context"

	"github.com/inlay/inlay/internal/limit"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// A run is what the passes of one table share. It holds them to their time and memory.
type run struct {
	Options
	ticker limit.Ticker
	// fillable is how many more elements fusions may fill new constants with.
	fillable int
	// declared has the type of 16 bits that the file gives to each value that was widened.
	declared map[*ir.Value]tensor.DType
	// failure is the first fault that a rewrite has found in the model.
	failure error
}

// maxFilled is far more elements than the biases and scales of a real model have.
const maxFilled = 1 << 22

func newRun(o Options) *run {
	if o.Context == nil {
		o.Context = context.Background()
	}
	return &run{Options: o, fillable: maxFilled, declared: map[*ir.Value]tensor.DType{}}
}

// pass makes a pass of a rewrite that may tick.
func (r *run) pass(name string, rewrite func(*ir.Graph)) ir.Pass {
	return ir.Pass{Name: name, Run: func(g *ir.Graph) (err error) {
		defer func() {
			cause := recover()
			err = r.Context.Err()
			if cause != nil && cause != err {
				panic(cause)
			}
			err, r.failure = cmp.Or(err, r.failure), nil
		}()
		r.fillable = maxFilled
		rewrite(g)
		return nil
	}}
}

// everywhere is pass for a rewrite that also applies to the bodies of nodes.
//
//go:noinline
func (r *run) everywhere(name string, rewrite func(*ir.Graph)) ir.Pass {
	return r.pass(name, func(g *ir.Graph) {
		forBodies(g, rewrite)
		rewrite(g)
	})
}

// tick counts steps of work, and abandons the pass soon after the context is done.
func (r *run) tick(steps int) { r.ticker.Tick(r.Context, steps) }

// visit is tick for looking at a node.
func (r *run) visit(n *ir.Node) {
	const stepsPerValue = 256
	r.tick(stepsPerValue * (len(n.Inputs) + len(n.Outputs)))
}

// mayFill reports whether there is room for a new constant of so many elements, and takes it.
func (r *run) mayFill(elements int) bool {
	if elements > r.fillable {
		return false
	}
	r.fillable -= elements
	return true
}
