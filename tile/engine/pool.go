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
	// unclaimed packs a range of tasks as begin<<32 | end.
	unclaimed  atomic.Uint64
	unfinished atomic.Int32
	_          [raw.CacheLine]byte
}

// claim takes a task. Threads work inwards from both ends, so that from step to
// step each tends to meet the data that it left in its cache.
func (j *job) claim(thread int) (int, bool) {
	for {
		span := j.unclaimed.Load()
		begin, end := int(span>>32), int(uint32(span))
		switch {
		case begin >= end:
			return 0, false
		case thread%2 == 0 && j.unclaimed.CompareAndSwap(span, span+1<<32):
			return begin, true
		case thread%2 == 1 && j.unclaimed.CompareAndSwap(span, span-1):
			return end - 1, true
		}
	}
}

// work runs tasks until none is left, and reports whether there was one.
func (j *job) work(thread int) (worked bool) {
	for {
		i, ok := j.claim(thread)
		if !ok {
			return worked
		}
		// A claimed task holds the job open, so its fields cannot change under us.
		j.run.workers[thread].perform(j.tasks, i)
		j.unfinished.Add(-1)
		worked = true
	}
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
	j.unclaimed.Store(uint64(n))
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
