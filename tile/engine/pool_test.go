package engine

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestManyThreadsClaimEachTaskOnce(t *testing.T) {
	const threads = 64
	var j job
	for _, tasks := range []int{1, 2, 3, 64, 257, 100_000} {
		claims := make([]atomic.Int32, tasks)
		j.unclaimed.Store(packRange(firstTask, firstTask+tasks))
		var group sync.WaitGroup
		for thread := range threads {
			group.Go(func() {
				for i, ok := j.claim(thread); ok; i, ok = j.claim(thread) {
					claims[i].Add(1)
				}
			})
		}
		group.Wait()
		for i := range claims {
			require.Equal(t, int32(1), claims[i].Load())
		}
	}
}
