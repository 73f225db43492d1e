package queue

import (
	"context"
	"sync/atomic"
)

// Turns bounds the work that is under way. Those who wait are served in order of arrival.
type Turns struct {
	taken   chan struct{}
	waiting atomic.Int64
}

// NewTurns allows n at once.
func NewTurns(n int) *Turns { return &Turns{taken: make(chan struct{}, n)} }

// Take waits for a turn.
func (t *Turns) Take(ctx context.Context) error {
	select {
	case t.taken <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// TakeUnlessBehind is Take, but returns [ErrFull] if so many are already waiting in it.
func (t *Turns) TakeUnlessBehind(ctx context.Context, most int) error {
	select {
	case t.taken <- struct{}{}:
		return nil
	default:
	}
	defer t.waiting.Add(-1)
	if t.waiting.Add(1) > int64(most) {
		return ErrFull
	}
	return t.Take(ctx)
}

// Give ends a turn.
func (t *Turns) Give() { <-t.taken }

// Taken returns how many turns are under way.
func (t *Turns) Taken() int { return len(t.taken) }
