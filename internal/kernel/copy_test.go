package kernel

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// layout stores a block with its dimensions in any order, and sometimes with gaps.
func (s source) layout(sizes []int, elemSize int) (data []byte, strides []int) {
	order, stride, last := s.Perm(len(sizes)), 1, 0
	if s.IntN(2) == 0 {
		slices.Sort(order)
	}
	strides = make([]int, len(sizes))
	for _, d := range slices.Backward(order) {
		strides[d] = stride + pick(s, 0, 0, 0, 1)
		stride, last = strides[d]*sizes[d], last+strides[d]*(sizes[d]-1)
	}
	data = guarded[byte](s.t, (last+1)*elemSize, s.IntN(4) > 0)
	for i := range data {
		data[i] = byte(s.Uint32())
	}
	return data, strides
}

func copyModel(dst, src []byte, elemSize int, sizes, dstStrides, srcStrides []int) {
	if len(sizes) == 0 {
		copy(dst[:elemSize], src)
		return
	}
	for i := range sizes[0] {
		copyModel(dst[i*dstStrides[0]*elemSize:], src[i*srcStrides[0]*elemSize:], elemSize, sizes[1:], dstStrides[1:], srcStrides[1:])
	}
}

func TestCopyStrided(t *testing.T) {
	trials(t, 1500, func(t *testing.T, s source) {
		elemSize, sizes := pick(s, 1, 2, 4, 4, 4, 8, 16), make([]int, pick(s, 0, 1, 2, 2, 2, 3, 4, 9))
		for d := range sizes {
			sizes[d] = 1 + s.IntN([]int{1: 1100, 2: pick(s, 9, 20, 150), 3: 18, 4: 9, 9: 3}[len(sizes)])
		}
		dst, dstStrides := s.layout(sizes, elemSize)
		src, srcStrides := s.layout(sizes, elemSize)
		if len(sizes) > 0 && s.IntN(6) == 0 {
			srcStrides[s.IntN(len(sizes))] = 0
		}
		want := slices.Clone(dst)
		copyModel(want, src, elemSize, sizes, dstStrides, srcStrides)
		CopyStrided(dst, src, elemSize, sizes, dstStrides, srcStrides)
		require.True(t, bytes.Equal(want, dst), "%d bytes, sizes %v, strides %v from %v", elemSize, sizes, dstStrides, srcStrides)
	})
}

func TestCopyStridedChecksExtents(t *testing.T) {
	four, five, one := make([]byte, 16), make([]byte, 20), []int{1}
	require.NotPanics(t, func() { CopyStrided(nil, nil, 4, []int{0}, one, one) })
	require.PanicsWithValue(t, "kernel: dst has 4 elements but needs 5", func() { CopyStrided(four, five, 4, []int{5}, one, one) })
	require.PanicsWithValue(t, "kernel: src has 4 elements but needs 5", func() { CopyStrided(five, four, 4, []int{5}, one, one) })
	require.PanicsWithValue(t, "kernel: cannot copy elements of 3 bytes", func() { CopyStrided(five, four, 3, one, one, one) })
}

func TestCopyInPieces(t *testing.T) {
	const rows, columns = 1501, 3001
	src := make([]byte, rows*columns*2)
	for i := range src {
		src[i] = byte(i % 251)
	}
	got, want, pauses := make([]byte, len(src)), make([]byte, len(src)), 0
	CopyStrided(want, src, 2, []int{rows, columns}, []int{columns, 1}, []int{1, rows})
	CopyInPieces(got, src, 2, []int{rows, columns}, []int{columns, 1}, []int{1, rows}, func() { pauses++ })
	require.True(t, bytes.Equal(want, got))
	require.Equal(t, 3, pauses)
}
