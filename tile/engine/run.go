package engine

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/limit"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Run is a workspace on loan. It belongs to one goroutine, until [Run.End].
type Run struct {
	device  *Device
	ctx     context.Context
	done    <-chan struct{}
	options RunOptions
	last    *Executable
	// root is the run that this one is nested in, or else itself. Its worked is the work of both so far.
	root   *Run
	worked float64
	nesting

	// arena has the temporary memory of each tile of each replica, or the host's one.
	arena       [][]byte
	arenaMemory []byte
	// replicas has the regions of each. regions is those of the replica at work, which is one of the active.
	replicas            [][]region
	regions             []region
	active              replicaRange
	replica, microBatch int
	streams             [][]byte
	workers             []worker
	job                 job
	failure             atomic.Pointer[error]
	journal             journal
	committed           bool

	// needed is the most arena and scratch memory that an executable of this run has asked for.
	needed int
	// lastNeeded is when a run last needed much of the workspace.
	lastNeeded time.Time
}

// A worker is what one thread needs to run tasks.
type worker struct {
	run      *Run
	scratch  []byte
	operands []tile.Operand
	sizes    []int
	ticker   limit.Ticker
	_        [raw.CacheLine]byte
}

func newRun(d *Device) *Run {
	replicas := d.target.ReplicaCount()
	r := &Run{device: d, arena: make([][]byte, replicas*memories(&d.target)), replicas: make([][]region, replicas), active: replicaRange{0, replicas}, workers: make([]worker, d.pool.threads)}
	for i := range r.workers {
		r.workers[i].run = r
	}
	r.job.run = r
	return r
}

// reset drops what belongs to the caller.
func (r *Run) reset() {
	r.ctx, r.done, r.options, r.root, r.last, r.job.tasks = nil, nil, RunOptions{}, nil, nil, nil
	r.worked, r.needed, r.committed = 0, 0, false
	r.nesting = nesting{}
	r.unbind()
	for i := range r.workers {
		clear(r.workers[i].operands[:cap(r.workers[i].operands)])
	}
	r.failure.Store(nil)
}

func (r *Run) unbind() {
	for _, regions := range r.replicas {
		clear(regions)
	}
	clear(r.streams)
}

// Nested begins a run with a workspace of its own, which r waits for. It shares
// r's context and profile, and its programs are counted beside what r has left on the tiles.
func (r *Run) Nested() *Run {
	inner := r.device.borrow(r.ctx, RunOptions{Profile: r.options.Profile, Poison: r.options.Poison})
	inner.root, inner.outer = r.root, r
	return inner
}

// End finishes the run. Unless commit is set, what it wrote to its State is undone.
func (r *Run) End(commit bool) {
	needed := r.needed + r.journal.usedBytes()
	if state := r.options.State; state != nil {
		r.journal.close(commit || r.committed)
		state.unlock()
	}
	if r.root == r {
		r.device.pool.leave()
	}
	if r.root == r && r.options.Profile != nil {
		r.options.Profile.completeMemory()
	}
	r.device.giveBack(r, needed)
}

// Execute runs e with an input for each Load, and returns an output for each
// Store. The inputs are only read, and the outputs belong to the caller.
func (r *Run) Execute(e *Executable, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	outputs := make([]*tensor.Tensor, len(e.outputs))
	if err := r.ExecuteInto(e, inputs, outputs); err != nil {
		return nil, err
	}
	return outputs, nil
}

// ExecuteInto is Execute with an entry of outputs for each Store. One that is nil receives a new
// tensor. Any other is written, and must share no memory with an input or another output.
// After an error their contents are arbitrary.
func (r *Run) ExecuteInto(e *Executable, inputs, outputs []*tensor.Tensor) error {
	if err := r.admit(e, inputs); err != nil {
		return err
	}
	if err := e.assemble(r.ctx); err != nil {
		return err
	}
	if err := r.bind(e, inputs, outputs); err != nil {
		return err
	}
	r.last = e
	return e.program.execute(r)
}

func (r *Run) admit(e *Executable, inputs []*tensor.Tensor) error {
	if err := r.interrupted(); err != nil {
		return err
	}
	own := &r.device.target
	switch {
	case e.target.IsHost() != own.IsHost() || memories(&e.target) != memories(own):
		return errors.Errorf("the executable is for %s with %d tiles, but the device is %s with %d", e.target.Name, e.target.Tiles*e.target.ChipCount(), own.Name, own.Tiles*own.ChipCount())
	case e.target.ReplicaCount() != own.ReplicaCount():
		return errors.Errorf("the executable is for %d replicas, but the device has %d", e.target.ReplicaCount(), own.ReplicaCount())
	case e.previous != nil && e.previous != r.last:
		return errors.New("the executable continues one that this run has not just executed")
	case len(inputs) != len(e.inputs):
		return errors.Errorf("the program takes %d inputs, but %d were given", len(e.inputs), len(inputs))
	case len(e.persistent) > 0 && r.options.State == nil:
		return errors.Errorf("variable %q is persistent, so the run needs a State", e.persistent[0].variable.Name())
	}
	for i, want := range e.inputs {
		if got := inputs[i]; got == nil || !want.describes(got) {
			return errors.Errorf("input %d is %v, but must be %v%v", i, got, want.dtype, want.shape)
		}
	}
	return r.account(e)
}

// bind gives every region of e its memory.
func (r *Run) bind(e *Executable, inputs, outputs []*tensor.Tensor) error {
	if len(outputs) != len(e.outputs) {
		return errors.Errorf("the program gives %d outputs, but there is room for %d", len(e.outputs), len(outputs))
	}
	r.prepareMemory(e)
	r.unbind()
	r.streams = r.streams[:0]
	for i, input := range inputs {
		data := input.Bytes()
		if want := e.inputs[i]; want.partial && !want.inPlace {
			// The transfer is fixed, and reads it all.
			data = make([]byte, want.shape[0]*want.dtype.Size())
			copy(data, input.Bytes())
		}
		r.streams = append(r.streams, data)
	}
	for i, want := range e.outputs {
		var err error
		if got := outputs[i]; got == nil {
			outputs[i], err = r.newOutput(want)
		} else if !want.describes(got) {
			err = errors.Errorf("output %d is %v%v, but is to be written to %v", i, want.dtype, want.shape, got)
		}
		if err != nil {
			return err
		}
		r.streams = append(r.streams, outputs[i].Bytes())
	}
	r.streams = append(r.streams, make([][]byte, e.windows)...)
	for replica := range r.replicas {
		r.bindReplica(e, replica)
	}
	r.become(0)
	return nil
}

func (r *Run) bindReplica(e *Executable, replica int) {
	regions := append(r.replicas[replica][:0], e.regions...)
	regions[arenaRegion].tiles = r.arena[replica*len(e.arenaBytes):]
	for i := range r.streams {
		regions[firstStreamRegion+i].tiles = r.streams[i : i+1]
	}
	for _, h := range e.persistent {
		regions[h.region] = r.options.State.memory(h, replica)
	}
	r.replicas[replica] = regions
}

// newOutput clears, although a program should write every element, so that one which does not cannot disclose the heap.
func (r *Run) newOutput(s stream) (*tensor.Tensor, error) {
	t, err := tensor.Zeros(s.dtype, s.shape...)
	if err == nil && r.options.Poison {
		fill(t.Bytes(), poison)
	}
	return t, err
}

const poison = 0xFF

// growArena cuts all the memories from one allocation, each capped to its own bytes.
func (r *Run) growArena(e *Executable) {
	grown := func(i int) int {
		have, need := len(r.arena[i]), e.arenaBytes[i%len(e.arenaBytes)]
		if have >= need {
			return have
		}
		// The slack spares a model whose shapes creep upwards a new arena at every run.
		return intmath.RoundUp(need+have/4, raw.CacheLine)
	}
	total, needed := 0, e.scratchBytes*len(r.workers)
	for i := range r.arena {
		total, needed = total+grown(i), needed+e.arenaBytes[i%len(e.arenaBytes)]
	}
	r.needed = max(r.needed, needed)
	if total == len(r.arenaMemory) {
		return
	}
	r.arenaMemory = raw.Aligned(total)
	rest := r.arenaMemory
	for i, old := range r.arena {
		size := grown(i)
		r.arena[i], rest = rest[:size:size], rest[size:]
		if e.previous != nil {
			r.carryOver(r.arena[i], old)
		}
	}
}

// carryOver copies, but gives up if the run is interrupted, since no step will then run.
func (r *Run) carryOver(dst, src []byte) {
	for done := 0; done < len(src) && r.interrupted() == nil; done += longestCopy {
		copy(dst[done:], src[done:min(done+longestCopy, len(src))])
	}
}

func (r *Run) prepareMemory(e *Executable) {
	r.growArena(e)
	if r.options.Poison && e.previous == nil {
		for _, memory := range r.arena {
			fill(memory, poison)
		}
	}
	for i := range r.workers {
		w := &r.workers[i]
		if len(w.scratch) < e.scratchBytes {
			w.scratch = raw.Aligned(e.scratchBytes)
		}
		if r.options.Poison {
			fill(w.scratch, poison)
		}
	}
}

func fill(b []byte, value byte) {
	for i := range b {
		b[i] = value
	}
}

// memory returns a tile's bytes in a region.
func (w *worker) memory(region, tile int32) []byte {
	if region == scratchRegion {
		return w.scratch
	}
	return *w.run.regions[region].on(int(tile))
}

func (w *worker) bytes(at address, n int) []byte {
	return w.memory(at.region, at.tile)[at.offset : at.offset+n : at.offset+n]
}

func (r *Run) runAlone(t tasks) {
	for i := range t.count() {
		r.workers[0].perform(t, i)
	}
}

// perform runs one task, unless the run is already lost.
func (w *worker) perform(t tasks, i int) {
	r := w.run
	if r.failure.Load() != nil {
		return
	}
	// Weights may lie in a mapped file that has since been cut short.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			r.fail(panicError(cause))
		}
	}()
	if err := r.interrupted(); err != nil {
		r.fail(err)
	} else if err := t.runTask(w, i); err != nil {
		r.fail(err)
	}
}

// Tick implements [tile.Ticker].
func (w *worker) Tick(steps int) {
	if w.ticker.Due(steps) {
		w.look()
	}
}

// look panics if the run has been interrupted.
func (w *worker) look() {
	if err := w.run.interrupted(); err != nil {
		panic(err)
	}
}

func (r *Run) fail(err error) { r.failure.CompareAndSwap(nil, &err) }

func (r *Run) interrupted() error {
	if r.device.pool.closed.Load() {
		return ErrClosed
	}
	if r.committed {
		return nil
	}
	select {
	case <-r.done:
		return r.ctx.Err()
	default:
		return nil
	}
}

// StepError is the failure of a step, as on an index out of range.
type StepError struct {
	Scope *tile.Scope
	Step  string
	Err   error
}

func (e *StepError) Error() string {
	if e.Scope.Name == "" {
		return fmt.Sprintf("%s: %v", e.Step, e.Err)
	}
	return fmt.Sprintf("%s: %s: %v", e.Scope.Name, e.Step, e.Err)
}

func (e *StepError) Unwrap() error { return e.Err }
