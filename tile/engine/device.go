// Package engine compiles tile graphs and runs them, on the machine's own cores
// or on a simulated device.
//
// On a simulated target each tile has its own bytes. A vertex is handed slices
// of its tile's memory and nothing else, and what it needs from other tiles is
// really copied there by an exchange step. On the host all tiles share one
// arena, and operands are read where they lie.
package engine

import (
	"context"
	"sync"
	"time"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Device runs executables. It is safe for concurrent use: each run borrows a workspace.
type Device struct {
	target tile.Target
	pool   *pool

	mutex sync.Mutex
	idle  []*Run
	// trimmer is set while an idle workspace is waiting to be released.
	trimmer *time.Timer
}

// New starts a device. Close it to stop its threads.
func New(target tile.Target) (*Device, error) {
	if err := target.Validate(); err != nil {
		return nil, err
	}
	return &Device{target: target, pool: newPool(target.Threads)}, nil
}

// ErrClosed is the error of a run on a device that has been closed.
var ErrClosed = errors.New("the device is closed")

// Close stops the device's threads and drops its workspaces. Runs under way end at their next task.
func (d *Device) Close() {
	d.pool.close()
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.stopTrimmer()
	for _, r := range d.idle {
		r.release()
	}
	d.idle = nil
}

// Run executes e once. The state may be nil if e has no persistent variable.
// If the run fails, the state is left as it was.
func (d *Device) Run(ctx context.Context, e *Executable, state *State, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	r := d.Begin(ctx, RunOptions{State: state})
	outputs, err := r.Execute(e, inputs)
	r.End(err == nil)
	return outputs, err
}

// RunOptions adjust one run.
type RunOptions struct {
	// State holds the persistent variables.
	State *State
	// Profile, if not nil, has the run added to it. Such a run goes ahead even if
	// it does not fit, on tiles as large as it needs.
	Profile *Profile
	// Poison fills temporary memory and new outputs with a pattern first, to expose reads of what was never written.
	Poison bool
	// JournalBudget, if not nil, is asked before the record of what the run overwrites in its State grows
	// to so many bytes. Its error fails the run. Any thread may call it, but only one at a time.
	JournalBudget interface{ Check(bytes int) error }
}

// Begin starts a run of one executable and those that continue it. Runs on one
// State take turns. If the context ends the wait, the run's Execute returns its error.
func (d *Device) Begin(ctx context.Context, options RunOptions) *Run {
	if options.State != nil && !options.State.lock(ctx.Done()) {
		options.State = nil
	}
	d.pool.enter()
	r := d.borrow(ctx, options)
	r.root = r
	return r
}
