package engine

import (
	"context"
	"runtime/debug"
	"sync/atomic"

	"github.com/inlay/inlay/tile"
)

// An assembly is what a simulated program lacks until it first runs: the tasks of its steps,
// and the contents of its constants. The compiler has charged the budget for them.
type assembly struct {
	done atomic.Bool
	// turn is a lock that can be waited for under a context. It guards the rest.
	turn   chan struct{}
	homes  map[*tile.Variable]*home
	chores []chore
}

// later has a chore done before the first run.
func (c *compiler) later(work chore) {
	if c.assembly == nil {
		c.assembly = &assembly{turn: make(chan struct{}, 1), homes: c.homes}
	}
	c.assembly.chores = append(c.assembly.chores, work)
}

// assemble makes e ready to run. If it fails, the next call goes on from there.
func (e *Executable) assemble(ctx context.Context) error {
	s := e.assembly
	if s == nil || s.done.Load() {
		return nil
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// Weights may lie in a mapped file that has since been cut short.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	a := &assembler{Executable: e, meter: meter{ctx: ctx}, homes: s.homes}
	done, cause := a.share(s.chores, false)
	s.chores = s.chores[done:]
	if cause != nil {
		return errorOf(cause)
	}
	s.homes, s.chores = nil, nil
	s.done.Store(true)
	return nil
}
