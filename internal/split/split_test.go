package split_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/split"
)

var rules = []split.Rule{split.Even, split.LongerFirst, split.RoundUp}

func TestPieceLengths(t *testing.T) {
	for rule, want := range map[split.Rule][]int{split.Even: {2, 2, 2, 3}, split.LongerFirst: {3, 2, 2, 2}, split.RoundUp: {3, 3, 3, 0}} {
		var lengths []int
		for _, box := range (split.Grid{Shape: []int{9}, Counts: []int{4}, Rule: rule}).Boxes {
			lengths = append(lengths, box.Len())
		}
		require.Equal(t, want, lengths)
	}
	_, end := split.Even.Bounds(math.MaxInt, 1472, 1471)
	require.Equal(t, math.MaxInt, end)
}

func TestCutCoversAShapeInRowMajorOrder(t *testing.T) {
	for _, rule := range rules {
		for n := 1; n <= 120; n++ {
			next := 0
			for i, box := range rule.Cut([]int{3, 5, 7}, n).Boxes {
				require.Less(t, i, n)
				require.Positive(t, box.Len())
				require.Equal(t, next, (box.Begin[0]*5+box.Begin[1])*7+box.Begin[2])
				next += box.Len()
			}
			require.Equal(t, 3*5*7, next)
		}
	}
}

func TestDealSpacesBoxesOverTheRange(t *testing.T) {
	for boxes, want := range map[int][]int{2: {10, 12}, 4: {10, 11, 12, 13}, 6: {10, 10, 11, 12, 12, 13}} {
		var tiles []int
		split.Even.Cut([]int{100}, boxes).Deal(split.Tiles{First: 10, Count: 4}, func(tile int, _ split.Box) { tiles = append(tiles, tile) })
		require.Equal(t, want, tiles)
	}
}

func TestBalancedLeavesLittleTimeIdle(t *testing.T) {
	const columns = 1000
	for _, threads := range []int{1, 2, 16, 64} {
		for rows := 1; rows <= 5*threads; rows++ {
			counts := split.Balanced([]int{rows, columns}, threads)
			boxes, largest := counts[0]*counts[1], intmath.CeilDiv(rows, counts[0])*intmath.CeilDiv(columns, counts[1])
			require.LessOrEqual(t, boxes, 5*threads)
			require.LessOrEqual(t, intmath.CeilDiv(boxes, threads)*largest*threads, rows*columns*4/3, "%d rows on %d", rows, threads)
		}
	}
	require.Equal(t, []int{8, 1}, split.Balanced([]int{80, columns}, 8), "no more boxes than it takes")
	require.Equal(t, []int{1, 3}, split.Balanced([]int{0, 3}, 8))
}
