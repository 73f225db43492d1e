//go:build !(amd64 || arm64) || purego

package kernel

func blockPanelWidth() int             { return Panel }
func floatRunLength(blockSize int) int { return blockSize }
func blockTileRows(bool) int           { return 1 }
func planRuns(f *BlockFormat) runPlan  { return runPlan{length: f.BlockSize} }

func roundBlocks(t *roundBlocksArgs)              { roundBlocksPlain(t) }
func blockTile(t *blockTileArgs, p *BlockPacking) { blockTilePlain(t, p) }
