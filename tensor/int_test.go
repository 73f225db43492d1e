package tensor

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestGoIntIsInt64(t *testing.T) {
	ids, err := New([]int{1, -2}, 1, 2)
	require.NoError(t, err)
	require.Equal(t, "int64[1 2]", ids.String())
	require.Equal(t, []int64{1, -2}, ids.Int64s())
	require.Equal(t, Scalar[int64](16000), Scalar(16000))
	require.Equal(t, Vector[int64](1, 2), Vector(1, 2))

	ints, err := Data[int](Vector[int32](-3, 4))
	require.NoError(t, err)
	require.Equal(t, []int{-3, 4}, ints)
	_, err = Data[int](Vector[uint64](1, math.MaxUint64))
	require.ErrorContains(t, err, "element 1 does not fit")
	_, err = Data[int](Vector[float32](1))
	require.ErrorContains(t, err, "not integers")
}
