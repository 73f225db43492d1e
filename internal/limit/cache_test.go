package limit

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCacheForgetsTheOldestAndKeepsNoFailure(t *testing.T) {
	c, computed := Cache[string, int]{Capacity: 2}, 0
	_, err := c.Get("a", func() (int, error) { return 0, context.Canceled })
	require.ErrorIs(t, err, context.Canceled)
	var got []int
	for _, key := range []string{"a", "b", "a", "c", "b", "a"} {
		value, err := c.Get(key, func() (int, error) {
			computed++
			return computed, nil
		})
		require.NoError(t, err)
		got = append(got, value)
	}
	require.Equal(t, []int{1, 2, 1, 3, 2, 4}, got)
	require.Equal(t, 2, c.Len())
}
