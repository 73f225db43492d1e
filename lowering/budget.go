package lowering

import (
	"context"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/limit"
)

// A budget is the [tile.Budget] of one segment. A model's weights may be packed once for
// free. Whatever else the programs of one run hold counts towards the limit on memory.
type budget struct {
	ctx   context.Context
	check func(bytes int) error
	// before is what earlier segments hold, and own what this one does. The Segment
	// keeps own and not the budget, so that a cached program holds no caller's context.
	before int
	own    *int
	// shared is what the Prepared holds for all programs, less the weights as they are stored.
	shared int
	// pending is the part of shared that the innermost [budget.keepWhile] has charged.
	pending int
	// keeps is set while the charges are for the Prepared. They never are on a
	// simulated target, where it serves one set of shapes.
	keeps, mayKeep bool
}

func (b *budget) Context() context.Context { return b.ctx }

func (b *budget) Check(bytes int) error {
	if b.check == nil {
		return nil
	}
	return b.check(intmath.SaturatingAdd(b.shared+b.before+*b.own-limit.Programs, bytes))
}

func (b *budget) Charge(bytes int) error {
	err := b.Check(bytes)
	if err == nil {
		b.credit(-bytes)
	}
	return err
}

func (b *budget) credit(bytes int) {
	if b.keeps {
		b.shared -= bytes
		b.pending -= bytes
	} else {
		*b.own -= bytes
	}
}

// keepWhile says whom the charges of some work are for. If the work
// is abandoned, the Prepared does not keep what it made, nor pay for it.
func (b *budget) keepWhile(keeps bool, work func()) {
	outerKeeps, outerPending := b.keeps, b.pending
	b.keeps, b.pending = keeps && b.mayKeep, 0
	defer func() {
		b.shared -= b.pending
		b.keeps, b.pending = outerKeeps, outerPending
	}()
	work()
	b.pending = 0
}
