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
	// before is what earlier segments hold, and own what this one does.
	before, own int
	// shared is what the Prepared holds for all programs, less the weights as they are stored.
	shared int
	// keeps is set while the charges are for the Prepared. They never are on a
	// simulated target, where it serves one set of shapes.
	keeps, mayKeep bool
}

func (b *budget) Context() context.Context { return b.ctx }

func (b *budget) Check(bytes int) error {
	if b.check == nil {
		return nil
	}
	return b.check(intmath.SaturatingAdd(b.shared+b.before+b.own-limit.Programs, bytes))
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
	} else {
		b.own -= bytes
	}
}

// keepWhile says whom the charges are for, until the function that it returns is called.
func (b *budget) keepWhile(keeps bool) (restore func()) {
	was := b.keeps
	b.keeps = keeps && b.mayKeep
	return func() { b.keeps = was }
}
