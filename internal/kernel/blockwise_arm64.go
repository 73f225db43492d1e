//go:build !purego

package kernel

import "math"

func blockPanelWidth() int { return Panel }

func floatRunLength(blockSize int) int { return blockSize }

func blockTileRows(inIntegers bool) int {
	if useDotProduct || !inIntegers {
		return 4
	}
	return 2
}

// planRuns has codes of 8 bits multiplied as signed, less the middle one.
func planRuns(f *BlockFormat) runPlan {
	if f.Bits == 4 {
		return runPlan{f.BlockSize, uint32(f.middleCode()), math.MaxUint32}
	}
	return runPlan{length: f.BlockSize}
}

func blockTile(t *blockTileArgs, p *BlockPacking) {
	switch {
	case !useSIMD:
		blockTilePlain(t, p)
	case !t.inIntegers:
		floatBlockTileSIMD(t)
	case useDotProduct:
		dottedBlockTileSIMD(t)
	default:
		multipliedBlockTileSIMD(t)
	}
}
