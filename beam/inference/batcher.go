package inference

import (
	"context"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"
	"github.com/pkg/errors"

	"github.com/inlay/inlay"
)

// waitingBytes ends a batch early, so that a count chosen for small records does not exhaust memory on large ones.
const waitingBytes = 64 << 20

func init() { registerEmitter[string]() }

// A task is what a transform does with its model.
type task[In, Out any] interface {
	// inspect refuses a record, or says how it may be batched.
	inspect(In) (traits, error)
	// run returns a result for each record. They are of one class.
	run(context.Context, []In) ([]Out, error)
}

type traits struct {
	// Records of one class may share a batch. One whose class is empty runs alone.
	class string
	bytes int64
}

type record[In any] struct {
	origin origin
	value  In
	class  string
}

// A batcher is all of a DoFn but its Setup.
type batcher[In, Out any] struct {
	task  task[In, Out]
	size  int
	lease *lease

	waiting []record[In]
	bytes   int64
	warned  bool
}

func (b *batcher[In, Out]) ProcessElement(ctx context.Context, pane beam.PaneInfo, window beam.Window, timestamp beam.EventTime,
	key beam.X, value In, emit emitter[Out], fail emitter[string]) error {
	from := origin{key, window, pane, timestamp}
	traits, err := b.task.inspect(value)
	if err != nil {
		reject(ctx, from, err, fail)
		return nil
	}
	b.waiting = append(b.waiting, record[In]{from, value, traits.class})
	b.bytes += traits.bytes
	if len(b.waiting) < b.size && b.bytes < waitingBytes {
		return nil
	}
	return b.flush(ctx, emit, fail)
}

func (b *batcher[In, Out]) FinishBundle(ctx context.Context, emit emitter[Out], fail emitter[string]) error {
	return b.flush(ctx, emit, fail)
}

func (b *batcher[In, Out]) Teardown() error {
	if b.lease == nil {
		return nil
	}
	return b.lease.release()
}

func (b *batcher[In, Out]) flush(ctx context.Context, emit emitter[Out], fail emitter[string]) error {
	batches := byClass(b.waiting)
	b.waiting, b.bytes = nil, 0
	for _, batch := range batches {
		if err := b.answer(ctx, batch, emit, fail); err != nil {
			return err
		}
	}
	return nil
}

func byClass[In any](records []record[In]) (batches [][]record[In]) {
	positions := map[string]int{}
	for _, r := range records {
		position, known := positions[r.class]
		if !known || r.class == "" {
			position = len(batches)
			positions[r.class] = position
			batches = append(batches, nil)
		}
		batches[position] = append(batches[position], r)
	}
	return batches
}

// answer gives each record one output. It returns only errors that are no record's fault, so that the runner retries the bundle.
func (b *batcher[In, Out]) answer(ctx context.Context, batch []record[In], emit emitter[Out], fail emitter[string]) error {
	results, err := b.run(ctx, batch)
	switch {
	case err == nil:
		for i, r := range batch {
			emit(r.origin, results[i])
		}
		recordsDone.Inc(ctx, int64(len(batch)))
		return nil
	case ctx.Err() != nil || errors.Is(err, inlay.ErrClosed):
		return err
	case len(batch) == 1:
		reject(ctx, batch[0].origin, err, fail)
		return nil
	}
	batchesRetried.Inc(ctx, 1)
	if !b.warned {
		b.warned = true
		log.Warnf(ctx, "inlay: a batch of %d records failed, so each runs alone: %v", len(batch), err)
	}
	for i := range batch {
		if err := b.answer(ctx, batch[i:i+1], emit, fail); err != nil {
			return err
		}
	}
	return nil
}

func (b *batcher[In, Out]) run(ctx context.Context, batch []record[In]) ([]Out, error) {
	values := make([]In, len(batch))
	for i, r := range batch {
		values[i] = r.value
	}
	start := time.Now()
	results, err := b.task.run(ctx, values)
	if err != nil {
		return nil, err
	}
	batchesRun.Inc(ctx, 1)
	batchSizes.Update(ctx, int64(len(batch)))
	batchLatencies.Update(ctx, time.Since(start).Microseconds())
	return results, nil
}

func reject(ctx context.Context, from origin, err error, fail emitter[string]) {
	fail(from, err.Error())
	recordsFailed.Inc(ctx, 1)
}
