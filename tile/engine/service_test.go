package engine

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// idleProgram claims some cycles for each of a number of bytes, in every iteration.
func idleProgram(t *testing.T, target tile.Target, bytes int, cycles float64, iterations int) *Executable {
	g := tile.NewGraph(target)
	x := g.Linear("x", tensor.Uint8, bytes)
	g.Repeat(iterations, func() {
		g.Spread(tile.Work{Name: "idle", CyclesPerItem: cycles, Run: func([]tile.Operand) error { return nil }}, 1, tile.Out(x))
	})
	e, err := Compile(t.Context(), g)
	require.NoError(t, err)
	return e
}

func mustRun(t *testing.T, d *Device, e *Executable) {
	_, err := d.Run(t.Context(), e, nil)
	require.NoError(t, err)
}

func (d *Device) idleBytes() (bytes int, waiting bool) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, r := range d.idle {
		bytes += r.heldBytes()
	}
	return bytes, d.trimmer != nil
}

func TestLargeWorkspaceIsKeptOnlyWhileItIsNeeded(t *testing.T) {
	target := tile.Host(1)
	large, small := idleProgram(t, target, 8*smallWorkspace, 1, 1), idleProgram(t, target, 100, 1, 1)
	for name, next := range map[string]*Executable{"idle": nil, "small runs": small, "large runs": large} {
		synctest.Test(t, func(t *testing.T) {
			d, err := New(target)
			require.NoError(t, err)
			mustRun(t, d, large)
			d.mutex.Lock()
			first := d.idle[0]
			d.mutex.Unlock()
			for range 20 {
				time.Sleep(keepTime / 10)
				if next != nil {
					mustRun(t, d, next)
				}
			}
			synctest.Wait()
			bytes, waiting := d.idleBytes()
			require.Equal(t, next == large, bytes > smallWorkspace, name)
			require.Equal(t, next == large, waiting, name)
			require.True(t, next != large || first == d.idle[0], "it was made anew")
			d.Close()
			bytes, waiting = d.idleBytes()
			require.Zero(t, bytes)
			require.False(t, waiting)
		})
	}
}

func TestOnlyLongRunsStartHelpers(t *testing.T) {
	target := tile.Host(2)
	for _, c := range []struct {
		cycles     float64
		iterations int
		helped     bool
	}{{1000, 1, false}, {100_000, 1, true}, {1000, 100, true}} {
		d, err := New(target)
		require.NoError(t, err)
		if d.pool.threads < 2 {
			t.Skip("there is one processor")
		}
		e := idleProgram(t, target, 100, c.cycles, c.iterations)
		for range 20 {
			mustRun(t, d, e)
		}
		started := true
		d.pool.start.Do(func() { started = false })
		require.Equal(t, c.helped, started, "%+v", c)
		d.Close()
	}
}

func TestWaitForAStateEndsWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, err := New(tile.Host(1))
		require.NoError(t, err)
		defer d.Close()
		var state State
		e, holder := idleProgram(t, tile.Host(1), 1, 1, 1), d.Begin(t.Context(), RunOptions{State: &state})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = d.Run(ctx, e, &state)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		holder.End(true)
		_, err = d.Run(t.Context(), e, &state)
		require.NoError(t, err)
	})
}
