package inference

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/lmtest"
)

type countedModel struct{ opened, closed atomic.Int32 }

func (m *countedModel) open() (*countedModel, error) {
	m.opened.Add(1)
	return m, nil
}

func (m *countedModel) Close() error {
	m.closed.Add(1)
	return nil
}

func TestAModelIsOpenedOnceAndClosedByItsLastUser(t *testing.T) {
	var model countedModel
	leases := make([]*lease, 8)
	var users sync.WaitGroup
	for i := range leases {
		users.Go(func() { _, leases[i], _ = acquire(t.Context(), t.Name(), model.open) })
	}
	users.Wait()
	assert.EqualValues(t, 1, model.opened.Load())
	for _, held := range leases {
		assert.Zero(t, model.closed.Load())
		require.NoError(t, held.release())
		require.NoError(t, held.release())
	}
	assert.EqualValues(t, 1, model.closed.Load())
}

func TestAModelThatFailedToOpenIsTriedAgain(t *testing.T) {
	_, _, err := acquire(t.Context(), t.Name(), func() (*countedModel, error) { return nil, errors.New("missing") })
	require.EqualError(t, err, "missing")
	_, held, err := acquire(t.Context(), t.Name(), new(countedModel).open)
	require.NoError(t, err)
	require.NoError(t, held.release())
}

func TestAModelIsClosedIfItsUsersAreDroppedWithoutTeardown(t *testing.T) {
	var model countedModel
	_, _, err := acquire(t.Context(), t.Name(), model.open)
	require.NoError(t, err)
	assert.Eventually(t, func() bool {
		runtime.GC()
		return model.closed.Load() == 1
	}, time.Minute, 10*time.Millisecond)
}

func TestCancellingOrTearingDownFailsTheBundleAndNoRecord(t *testing.T) {
	fn := &embedFn{Path: write(t, lmtest.Sentences()), Options: EmbedOptions{BatchSize: 1}}
	require.NoError(t, fn.Setup(t.Context()))
	process := func(ctx context.Context) error {
		return fn.ProcessElement(ctx, beam.PaneInfo{}, nil, 0, "", "a", nil, func(_ beam.X, message string) { t.Error(message) })
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, process(cancelled), context.Canceled)
	require.NoError(t, fn.Teardown())
	assert.ErrorContains(t, process(t.Context()), "closed")
}
