package lengths

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/tilelib/ragged"
	"github.com/inlay/inlay/ir"
)

const longest = 1 << 30

func TestSignNarrowsASpan(t *testing.T) {
	s := NewSpan(t.Context(), 50, longest)
	require.True(t, s.IsPositive(ragged.Line{Base: -20, Slope: 2}))
	require.False(t, s.IsPositive(ragged.Line{Base: -longest / 2, Slope: 1}))
	require.Equal(t, []int{11, longest / 2}, []int{s.First, s.Last})
}

func TestSpanEndsWhereASizeFirstLeavesItsLine(t *testing.T) {
	s := NewSpan(t.Context(), 19, longest)
	remainder, ok := s.Straighten(X.Sub(X.FloorDiv(ir.Int(8)).Mul(ir.Int(8))))
	require.True(t, ok)
	require.Equal(t, ragged.Line{Base: -16, Slope: 1}, LineOf(remainder))
	require.Equal(t, []int{16, 23}, []int{s.First, s.Last})
}

func TestFittingIsBoundedAndCanBeCancelled(t *testing.T) {
	s, calls := NewSpan(t.Context(), 0, longest), 0
	for key := range 4 {
		s.Fit(key/2, func(x int) ir.Dim {
			calls++
			return ir.Int(x)
		})
	}
	require.Less(t, calls, mostTrials+10)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.PanicsWithValue(t, context.Canceled, func() { NewSpan(ctx, 0, longest).Fit(0, ir.Int) })
}
