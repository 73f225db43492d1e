package queue

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/require"
)

// A bench has a queue that doubles numbers in a second, fails for a negative one, and panics for 13. Its clock is synctest's.
type bench struct {
	*Queue[int, int]
	jobs    sync.WaitGroup
	mutex   sync.Mutex
	batches [][]int
	answers map[int]any
}

func newBench(options Options) *bench {
	b := &bench{answers: map[int]any{}}
	options.Turns, options.Ran = NewTurns(1), func(int, time.Duration) {}
	b.Queue = New(options, func(ctx context.Context, inputs []int) (outputs []int, err error) {
		b.batches = append(b.batches, inputs)
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if slices.Contains(inputs, 13) {
			panic("unlucky")
		}
		if slices.Min(inputs) < 0 {
			return nil, errors.New("negative")
		}
		for _, n := range inputs {
			outputs = append(outputs, 2*n)
		}
		return outputs, nil
	})
	return b
}

func (b *bench) send(ctx context.Context, n, rows int, kind string) {
	b.jobs.Go(func() {
		output, _, err := b.Do(ctx, Job[int]{Input: n, Rows: rows, Kind: kind})
		b.mutex.Lock()
		defer b.mutex.Unlock()
		if b.answers[n] = output; err != nil {
			b.answers[n] = err.Error()
		}
	})
	synctest.Wait()
}

func TestJoinsWaitingJobsOfOneKind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(Options{Length: 7, Rows: 4})
		for n, job := range []Job[int]{{0, 1, "a"}, {0, 2, "a"}, {0, 1, "b"}, {0, 3, "a"}, {0, 2, "a"}, {0, 1, ""}, {0, 1, ""}, {0, 9, "b"}, {0, 1, "a"}} {
			b.send(t.Context(), n, job.Rows, job.Kind)
		}
		b.jobs.Wait()
		require.Equal(t, [][]int{{0}, {1, 4}, {2}, {3}, {5}, {6}, {7}}, b.batches)
		require.Equal(t, map[int]any{0: 0, 1: 2, 2: 4, 3: 6, 4: 8, 5: 10, 6: 12, 7: 14, 8: ErrFull.Error()}, b.answers)
	})
}

func TestAFaultFailsOnlyItsOwnJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(Options{Length: 9, Rows: 5, Delay: time.Minute})
		for _, n := range []int{1, -1, 2, 13, 3} {
			b.send(t.Context(), n, 1, "a")
		}
		b.jobs.Wait()
		require.Len(t, b.batches[0], 5)
		require.Equal(t, map[int]any{1: 2, -1: "negative", 2: 4, 13: "internal error: unlucky", 3: 6}, b.answers)
	})
}

func TestDelayEndsWhenTheBatchIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(Options{Length: 9, Rows: 2, Delay: time.Minute})
		for jobs, want := range []time.Duration{0, time.Minute + time.Second, time.Second} {
			began := time.Now()
			for n := range jobs {
				b.send(t.Context(), n, 1, "a")
			}
			b.jobs.Wait()
			require.Equal(t, want, time.Since(began))
		}
	})
}

func TestARunStopsOnlyWhenAllItsCallersHaveGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(Options{Length: 9, Rows: 2, Delay: time.Minute})
		leaving, leave := context.WithCancel(t.Context())
		b.send(leaving, 1, 1, "a")
		b.send(t.Context(), 2, 1, "a")
		b.send(leaving, 3, 1, "a")
		leave()
		b.jobs.Wait()
		require.Equal(t, [][]int{{1, 2}}, b.batches)
		require.Equal(t, 4, b.answers[2])

		leaving, leave = context.WithCancel(t.Context())
		b.send(leaving, 4, 2, "a")
		require.Equal(t, 1, b.Turns.Taken())
		leave()
		synctest.Wait()
		require.Zero(t, b.Turns.Taken())
	})
}

func TestTurnsShedThoseFarBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := NewTurns(1)
		require.NoError(t, turns.TakeUnlessBehind(t.Context(), 1))
		second := make(chan error)
		go func() { second <- turns.TakeUnlessBehind(t.Context(), 1) }()
		synctest.Wait()
		require.Equal(t, ErrFull, turns.TakeUnlessBehind(t.Context(), 1))
		turns.Give()
		require.NoError(t, <-second)
	})
}
