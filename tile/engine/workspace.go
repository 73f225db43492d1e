package engine

import (
	"context"
	"slices"
	"time"

	"github.com/inlay/inlay/internal/raw"
)

const (
	// spareWorkspaces is how many workspaces are kept beyond one for each thread.
	spareWorkspaces = 4
	// A workspace larger than smallWorkspace is released once no run has needed half of it for keepTime.
	smallWorkspace = 1 << 20
	keepTime       = 3 * time.Second
)

func (d *Device) borrow(ctx context.Context, options RunOptions) *Run {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	var r *Run
	if last := len(d.idle) - 1; last >= 0 {
		r = d.idle[last]
		d.idle = slices.Delete(d.idle, last, last+1)
	} else {
		r = newRun(d)
	}
	r.ctx, r.done, r.options = ctx, ctx.Done(), options
	return r
}

// giveBack takes the bytes of its workspace that the run needed.
func (d *Device) giveBack(r *Run, needed int) {
	r.reset()
	large := r.isLarge()
	if large && needed >= r.heldBytes()/2 {
		r.lastNeeded = time.Now()
	}
	if r.hasExpired() {
		r.release()
		return
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if len(d.idle) >= d.target.Threads+spareWorkspaces || d.pool.closed.Load() {
		return
	}
	d.idle = append(d.idle, r)
	if large && d.trimmer == nil {
		d.trimmer = time.AfterFunc(keepTime, d.trim)
	}
}

func (d *Device) trim() {
	for _, r := range d.takeExpired() {
		r.release()
	}
}

// takeExpired removes the idle workspaces that have expired, and sets the trimmer if any others will.
func (d *Device) takeExpired() (expired []*Run) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.idle = slices.DeleteFunc(d.idle, func(r *Run) bool {
		gone := r.hasExpired()
		if gone {
			expired = append(expired, r)
		}
		return gone
	})
	d.stopTrimmer()
	if slices.ContainsFunc(d.idle, (*Run).isLarge) {
		d.trimmer = time.AfterFunc(keepTime/4, d.trim)
	}
	return expired
}

func (d *Device) stopTrimmer() {
	if d.trimmer != nil {
		d.trimmer.Stop()
		d.trimmer = nil
	}
}

func (r *Run) heldBytes() int {
	return len(r.arenaMemory) + len(r.workers)*len(r.workers[0].scratch) + r.journal.heldBytes()
}

func (r *Run) isLarge() bool { return r.heldBytes() > smallWorkspace }

func (r *Run) hasExpired() bool { return r.isLarge() && time.Since(r.lastNeeded) >= keepTime }

// release gives back the memory of a workspace that will not be used again.
func (r *Run) release() {
	raw.Release(r.arenaMemory)
	raw.Release(r.journal.saved[:cap(r.journal.saved)])
	for i := range r.workers {
		raw.Release(r.workers[i].scratch)
	}
}
