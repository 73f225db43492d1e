package limit

import "context"

// stepsPerLook is about a tenth of a millisecond of simple operations.
const stepsPerLook = 1 << 16

// A Ticker counts the steps of some work, and looks at a context now and then.
// It is not safe for concurrent use.
type Ticker struct{ steps int }

// Due counts steps, and reports whether it is time to look.
func (t *Ticker) Due(steps int) bool {
	t.steps += min(steps, stepsPerLook)
	if t.steps < stepsPerLook {
		return false
	}
	t.steps = 0
	return true
}

// Tick counts steps, and panics with the context's error once it is done. The
// panic carries the error out of sorts and callbacks, to whoever began the work.
func (t *Ticker) Tick(ctx context.Context, steps int) {
	if t.Due(steps) && ctx.Err() != nil {
		panic(ctx.Err())
	}
}
