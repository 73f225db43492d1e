// Package queue has requests wait for a turn, and joins those that are waiting into batches.
package queue

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pkg/errors"
)

// ErrFull refuses a request for which there is no room to wait.
var ErrFull = errors.New("the queue is full")

// Options says how a Queue waits and batches.
type Options struct {
	// Length is the most requests that wait.
	Length int
	// Rows is the most in a batch of several requests. Delay is how long the first may wait for them.
	Rows  int
	Delay time.Duration
	Turns *Turns
	// Ran is told of each batch that succeeds.
	Ran func(rows int, took time.Duration)
}

// A Job is one request.
type Job[In any] struct {
	Input In
	Rows  int
	// Kind is equal for jobs that may share a batch, and empty for one that must run alone.
	Kind string
}

// Times says where a job's time went.
type Times struct{ Waited, Ran time.Duration }

// A Queue runs jobs. It has goroutines only while it has jobs.
type Queue[In, Out any] struct {
	Options
	run func(context.Context, []In) ([]Out, error)

	mutex       sync.Mutex
	waiting     []*call[In, Out]
	dispatching bool
	// changed wakes a dispatcher that is waiting for a batch to fill.
	changed chan struct{}
}

type call[In, Out any] struct {
	Job[In]
	ctx     context.Context
	arrived time.Time
	done    chan result[Out]
}

type result[Out any] struct {
	output Out
	times  Times
	err    error
}

// New returns a Queue whose batches go to run, which gives an output for each input.
func New[In, Out any](options Options, run func(context.Context, []In) ([]Out, error)) *Queue[In, Out] {
	return &Queue[In, Out]{Options: options, run: run, changed: make(chan struct{}, 1)}
}

// Do waits for a job's output. An error is the job's own: it never comes from another in its batch.
func (q *Queue[In, Out]) Do(ctx context.Context, job Job[In]) (output Out, times Times, err error) {
	c := &call[In, Out]{Job: job, ctx: ctx, arrived: time.Now(), done: make(chan result[Out], 1)}
	if !q.add(c) {
		return output, times, ErrFull
	}
	select {
	case r := <-c.done:
		return r.output, r.times, r.err
	case <-ctx.Done():
		q.remove(c)
		return output, times, ctx.Err()
	}
}

// Waiting returns how many jobs have not yet begun.
func (q *Queue[In, Out]) Waiting() int {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return len(q.waiting)
}

func (q *Queue[In, Out]) add(c *call[In, Out]) bool {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if len(q.waiting) >= q.Length {
		return false
	}
	q.waiting = append(q.waiting, c)
	q.signal()
	if !q.dispatching {
		q.dispatching = true
		go q.dispatch()
	}
	return true
}

func (q *Queue[In, Out]) remove(c *call[In, Out]) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, func(other *call[In, Out]) bool { return other == c })
	q.signal()
}

func (q *Queue[In, Out]) signal() {
	select {
	case q.changed <- struct{}{}:
	default:
	}
}

// dispatch forms a batch only once it has a turn, so that batches grow while the server is busy.
// Each queue asks for one turn at a time, which shares them evenly between models.
func (q *Queue[In, Out]) dispatch() {
	for {
		delay, hasJobs := q.timeToFill()
		if !hasJobs {
			return
		}
		if delay > 0 {
			select {
			case <-q.changed:
			case <-time.After(delay):
			}
			continue
		}
		_ = q.Turns.Take(context.Background()) // It fails only with its context.
		batch := q.takeBatch()
		go func() {
			defer q.Turns.Give()
			q.runBatch(batch)
		}()
	}
}

// timeToFill returns how much longer to wait for the next batch. Without jobs it ends the dispatching.
func (q *Queue[In, Out]) timeToFill() (delay time.Duration, hasJobs bool) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.dispatching = len(q.waiting) > 0; !q.dispatching {
		return 0, false
	}
	if q.Delay == 0 || len(q.waiting) >= q.Length {
		return 0, true
	}
	if _, _, isFull := q.nextBatch(); isFull {
		return 0, true
	}
	return q.Delay - time.Since(q.waiting[0].arrived), true
}

func (q *Queue[In, Out]) takeBatch() (batch []*call[In, Out]) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if len(q.waiting) > 0 {
		batch, q.waiting, _ = q.nextBatch()
	}
	return batch
}

// nextBatch picks the oldest job, and those of its kind that fit beside it.
func (q *Queue[In, Out]) nextBatch() (batch, rest []*call[In, Out], isFull bool) {
	first := q.waiting[0]
	batch = append(batch, first)
	room := q.Rows - first.Rows
	for _, c := range q.waiting[1:] {
		isLike := c.Kind != "" && c.Kind == first.Kind
		if isLike && c.Rows <= room {
			batch = append(batch, c)
			room -= c.Rows
			continue
		}
		rest = append(rest, c)
		isFull = isFull || isLike
	}
	return batch, rest, isFull || room <= 0 || first.Kind == ""
}

// runBatch halves a batch that fails, until each fault stands alone.
func (q *Queue[In, Out]) runBatch(batch []*call[In, Out]) {
	batch = slices.DeleteFunc(slices.Clone(batch), func(c *call[In, Out]) bool { return c.ctx.Err() != nil })
	if len(batch) == 0 {
		return
	}
	began := time.Now()
	outputs, err := q.runWhileWanted(batch)
	took := time.Since(began)
	if err != nil && len(batch) > 1 {
		q.runBatch(batch[:len(batch)/2])
		q.runBatch(batch[len(batch)/2:])
		return
	}
	if err != nil {
		batch[0].done <- result[Out]{err: err}
		return
	}
	rows := 0
	for _, c := range batch {
		rows += c.Rows
	}
	q.Ran(rows, took)
	for i, c := range batch {
		c.done <- result[Out]{output: outputs[i], times: Times{Waited: began.Sub(c.arrived), Ran: took}}
	}
}

// runWhileWanted stops the run when the last of its callers has gone.
func (q *Queue[In, Out]) runWhileWanted(batch []*call[In, Out]) (_ []Out, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = errors.Errorf("internal error: %v", cause)
		}
	}()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var gone atomic.Int64
	inputs := make([]In, len(batch))
	for i, c := range batch {
		inputs[i] = c.Input
		stop := context.AfterFunc(c.ctx, func() {
			if gone.Add(1) == int64(len(batch)) {
				cancel()
			}
		})
		defer stop()
	}
	return q.run(ctx, inputs)
}
