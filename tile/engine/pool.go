package engine

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/inlay/inlay/internal/raw"
)

// tasks is the independent pieces of one step.
type tasks interface {
	count() int
	runTask(w *worker, i int) error
}

// A job is a run's current step, on offer to the pool.
type job struct {
	run   *Run
	tasks tasks
	_     [raw.CacheLine]byte
	// unclaimed is a range of tasks, from packRange.
	unclaimed  atomic.Uint64
	unfinished atomic.Int32
	_          [raw.CacheLine]byte
}

// firstTask is where a job's range starts. Each thread may overshoot an empty range once, and its end must not wrap.
const firstTask = 1 << 16

func packRange(begin, end int) uint64 { return uint64(begin)<<32 | uint64(end) }

func unpackRange(span uint64) (begin, end int) { return int(span >> 32), int(uint32(span)) }

// claim takes a task. Threads work inwards from both ends, so that from step to
// step each tends to meet the data that it left in its cache. They add to the
// range, since a compare-and-swap would have all but one of many try again.
func (j *job) claim(thread int) (task int, ok bool) {
	if begin, end := unpackRange(j.unclaimed.Load()); begin >= end {
		return 0, false
	}
	if thread%2 == 0 {
		begin, end := unpackRange(j.unclaimed.Add(packRange(1, 0)))
		return begin - 1 - firstTask, begin <= end
	}
	begin, end := unpackRange(j.unclaimed.Add(-packRange(0, 1)))
	return end - firstTask, begin <= end
}

// work runs tasks until none is left, and reports whether there was one.
func (j *job) work(thread int) (worked bool) {
	var done int32
	for i, ok := j.claim(thread); ok; i, ok = j.claim(thread) {
		// A claimed task holds the job open, so its fields cannot change under us.
		j.run.workers[thread].perform(j.tasks, i)
		done++
	}
	if done > 0 {
		j.unfinished.Add(-done)
	}
	return done > 0
}

// A pool is the threads that help callers with their runs. A caller always
// works on its own steps, so a run needs no helper to finish.
type pool struct {
	threads int
	offers  []atomic.Pointer[job]
	closed  atomic.Bool
	_       [raw.CacheLine]byte
	// callers counts runs under way. Each takes the place of a helper.
	callers  atomic.Int32
	sleepers atomic.Int32
	wake     chan struct{}
	stop     chan struct{}
	start    sync.Once
	helpers  sync.WaitGroup
}

func newPool(threads int) *pool {
	// Spinning helpers beyond the processors would only hold up the working ones.
	threads = min(threads, runtime.GOMAXPROCS(0))
	return &pool{
		threads: threads,
		offers:  make([]atomic.Pointer[job], threads),
		wake:    make(chan struct{}, threads),
		stop:    make(chan struct{}),
	}
}

func (p *pool) enter() { p.callers.Add(1) }
func (p *pool) leave() { p.callers.Add(-1) }

func (p *pool) close() {
	p.start.Do(func() {})
	if !p.closed.Swap(true) {
		close(p.stop)
	}
	p.helpers.Wait()
}

// run returns when all of t is done.
func (p *pool) run(r *Run, t tasks) {
	n, j := t.count(), &r.job
	var offer *atomic.Pointer[job]
	if n > 1 && int(p.callers.Load()) < p.threads {
		offer = p.offer(j)
	}
	if offer == nil {
		r.runAlone(t)
		return
	}
	j.tasks = t
	j.unfinished.Store(int32(n))
	j.unclaimed.Store(packRange(firstTask, firstTask+n))
	p.rouse(n - 1)
	j.work(0)
	for spins := 1; j.unfinished.Load() > 0; spins++ {
		if spins%spinsBetweenYields == 0 {
			runtime.Gosched()
		}
	}
	offer.Store(nil)
}

func (p *pool) offer(j *job) *atomic.Pointer[job] {
	p.start.Do(p.startHelpers)
	for i := range p.offers {
		if p.offers[i].CompareAndSwap(nil, j) {
			return &p.offers[i]
		}
	}
	return nil
}

func (p *pool) startHelpers() {
	for thread := 1; thread < p.threads; thread++ {
		p.helpers.Go(func() { p.help(thread) })
	}
}

func (p *pool) rouse(helpers int) {
	for range min(helpers, int(p.sleepers.Load())) {
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
}

// Waking a parked goroutine takes tens of microseconds, longer than many steps,
// so a helper spins for a while first.
const (
	spinTime           = 300 * time.Microsecond
	spinsBetweenYields = 1 << 13
)

func (p *pool) help(thread int) {
	for !p.closed.Load() {
		p.spin(thread)
		p.sleepers.Add(1)
		if !p.visitOffers(thread) {
			select {
			case <-p.wake:
			case <-p.stop:
			}
		}
		p.sleepers.Add(-1)
	}
}

// spin works on whatever is offered until nothing has been for spinTime.
func (p *pool) spin(thread int) {
	for lastWork := time.Now(); time.Since(lastWork) < spinTime && thread <= p.threads-int(p.callers.Load()); {
		worked := false
		for range spinsBetweenYields / len(p.offers) {
			worked = p.visitOffers(thread) || worked
		}
		if worked {
			lastWork = time.Now()
		} else {
			runtime.Gosched()
		}
	}
}

func (p *pool) visitOffers(thread int) (worked bool) {
	for i := range p.offers {
		if j := p.offers[i].Load(); j != nil && j.work(thread) {
			worked = true
		}
	}
	return worked
}
