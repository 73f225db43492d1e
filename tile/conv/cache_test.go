package conv

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func TestCacheIsKeyedOnEverything(t *testing.T) {
	target := tile.IPU2()
	solve := func(d Dim, o Options) *tiling {
		p := Params{InputType: tensor.Float32, Batch: 1, Groups: 1, InChannels: 4, OutChannels: 4, Dims: []Dim{d}}.canonical(o.Partials)
		r, err := newRequest(&target, &p, 1, &o)
		require.NoError(t, err)
		result, err := r.solve(t.Context())
		require.NoError(t, err)
		return result
	}
	plain := Dim{Input: 8, Kernel: 3}
	truncated := Dim{Input: 10, Kernel: 3, InputTransform: Transform{Truncation: [2]int{2, 0}, Dilation: 1}}
	require.Same(t, solve(plain, Options{}), solve(truncated, Options{Partials: tensor.Float16}), "the canonical forms are equal")

	// These references have equal totals.
	against := func(step StepCycles) *tiling {
		return solve(plain, Options{Reference: &Estimate{Steps: 1, Step: step}})
	}
	require.NotSame(t, against(StepCycles{Compute: 500}), against(StepCycles{Sync: 500}))

	for start := range 10 {
		require.Equal(t, start, solve(plain, Options{StartTile: start}).start)
	}
}

func TestACancelledSearchFailsAndIsNotRemembered(t *testing.T) {
	target := tile.IPU2()
	params := Params{InputType: tensor.Float32, Batch: 3, Groups: 1, InChannels: 5, OutChannels: 7, Dims: []Dim{{Input: 11, Kernel: 2}}}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := NewPlan(&target, params, Options{Context: ctx})
	require.ErrorIs(t, err, context.Canceled)
	_, err = NewPlan(&target, params, Options{})
	require.NoError(t, err)
}
