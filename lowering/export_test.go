package lowering

import (
	"slices"
	"testing"
)

// CutBatchesInto has every chain cut into pieces of one size until the test ends.
func CutBatchesInto(t *testing.T, pieceItems int) {
	before := choosePieces
	t.Cleanup(func() { choosePieces = before })
	choosePieces = func(nodes []traffic, _ int, _ float64) []int { return slices.Repeat([]int{pieceItems}, len(nodes)) }
}

var PieceSizes = pieceSizes
