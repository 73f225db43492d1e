//go:build !purego

package kernel

import "math"

// A tile is two vectors wide.
func blockPanelWidth() int { return 2 * widestLanes() }
func blockTileRows() int   { return widestLanes() / 2 }

func planRuns(f *BlockFormat) runPlan {
	// Without VNNI, the products of 4-bit codes are summed in halves of words, which hold this many.
	const longestNarrowRun = 32
	switch {
	case useVNNI:
		return runPlan{f.BlockSize, uint32(f.middleCode()), math.MaxUint32}
	case f.Bits == 4:
		return runPlan{min(f.BlockSize, longestNarrowRun), uint32(f.middleCode()), math.MaxUint16}
	}
	return runPlan{length: f.BlockSize}
}

func blockTile(t *blockTileArgs, p *BlockPacking) {
	if useSIMD && p.Width == blockPanelWidth() {
		blockTileSIMD(t)
	} else {
		blockTilePlain(t, p)
	}
}
