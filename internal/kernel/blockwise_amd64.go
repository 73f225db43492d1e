//go:build !purego

package kernel

import (
	"math"

	"golang.org/x/sys/cpu"
)

// useDottedAVX2 says whether to use AVX-VNNI, which is VPDPBUSD without AVX-512. GODEBUG=cpu.avxvnni=off clears it.
var useDottedAVX2 = useSIMD && !useAVX512 && cpu.X86.HasAVXVNNI

// A tile is two vectors wide.
func blockPanelWidth() int   { return 2 * widestLanes() }
func blockTileRows(bool) int { return widestLanes() / 2 }

// floatRunLength keeps the chains of sums short, so that for a single row the processor can overlap them.
func floatRunLength(blockSize int) int { return min(blockSize, 32) }

func planRuns(f *BlockFormat) runPlan {
	// Without VNNI, the products of 4-bit codes are summed in halves of words, which hold this many.
	const longestNarrowRun = 32
	switch {
	case useVNNI || useDottedAVX2:
		return runPlan{f.BlockSize, uint32(f.middleCode()), math.MaxUint32}
	case f.Bits == 4:
		return runPlan{min(f.BlockSize, longestNarrowRun), uint32(f.middleCode()), math.MaxUint16}
	}
	return runPlan{length: f.BlockSize}
}

func blockTile(t *blockTileArgs, p *BlockPacking) {
	switch {
	case !useSIMD || p.Width != blockPanelWidth():
		blockTilePlain(t, p)
	case t.inIntegers:
		integerBlockTileSIMD(t)
	default:
		floatBlockTileSIMD(t)
	}
}
