package quantized_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/tilelib/quantized"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

var errRefused = errors.New("refused")

// A budget allows so many bytes.
type budget struct {
	ctx   context.Context
	bytes int
}

func (b budget) Context() context.Context { return b.ctx }
func (b budget) Charge(bytes int) error   { return nil }

func (b budget) Check(bytes int) error {
	if bytes > b.bytes {
		return errRefused
	}
	return nil
}

func TestPackingKeepsToTheBudget(t *testing.T) {
	column, err := tensor.Zeros(tensor.Int8, 1000, 1)
	require.NoError(t, err)
	g := tile.NewGraph(tile.Host(1))

	// One column takes a whole panel.
	g.SetBudget(budget{t.Context(), 2 * column.Len()})
	require.PanicsWithValue(t, errRefused, func() { _, _ = quantized.PackMatrix(g, column, false) })

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	g.SetBudget(budget{cancelled, 1 << 20})
	_, err = quantized.PackMatrix(g, column, false)
	require.ErrorIs(t, err, context.Canceled)
}
