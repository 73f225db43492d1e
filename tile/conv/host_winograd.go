package conv

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// What the parts of Winograd's method cost, in multiplications of the direct one, as BenchmarkWinograd has them on Zen 3.
const (
	// pointProducts is for a square of outputs and a pair of channels.
	pointProducts = 36
	// transformCost is for each input and output channel of a square.
	transformCost = 380
	// fewSquares is the fewest rows that keep a product's multipliers busy.
	fewSquares = 4
	// leastWinogradMACs leaves the rounding of the direct method to what is quick anyway.
	leastWinogradMACs = 1 << 22
)

// filterCost is for each pair of channels. The filters of a wide tile spill from L1, so with AVX-512 on Zen 5 they gain less than the products.
func filterCost() int {
	if kernel.TileColumns() > kernel.Panel {
		return 330
	}
	return 190
}

// winogradCost models one group of a block of outputs.
func (p *problem) winogradCost(block *box) int {
	squares := block[batchLoop] * block[fieldLoop] * intmath.CeilDiv(block[groupLoop-2], kernel.WinogradSide) * intmath.CeilDiv(block[groupLoop-1], kernel.WinogradSide)
	in, out := p.sizes[inLoop]*p.sizes[kernelLoop], block[outLoop]
	return in*columnsCost(out)*(max(squares, fewSquares)*pointProducts+filterCost()) + squares*(in+out)*transformCost
}

// winogradOnHost reports whether Winograd's method applies, and is clearly faster than the direct one.
func (p *problem) winogradOnHost() bool {
	window, whole, macs := p.window.forKernel(), p.sizes.output(), p.sizes.volume()
	return macs >= leastWinogradMACs && p.directOnHost() && kernel.SuitsWinograd(&window, p.sizes[inLoop], p.sizes[outLoop]) &&
		p.winogradCost(&whole) < macs/p.sizes[groupLoop]/p.sizes[outLoop]/8*7*columnsCost(p.sizes[outLoop])
}

// winogradGrid cuts between squares and between panels. The one repeats the transforms of
// the filters and the other those of the input, so it takes more shares than threads only if that is cheap.
func (p *problem) winogradGrid(target *tile.Target) grid {
	shares, whole := newGrid(p.sizes[:rank]), p.sizes.output()
	shares.grains[groupLoop-2], shares.grains[groupLoop-1] = kernel.WinogradSide, kernel.WinogradSide
	most := shares.deal(span{groupLoop, outLoop}, target.Shares(p.sizes[groupLoop]*p.winogradCost(&whole)/hostMACs))
	cut := func(ways [2]int) (cost int) {
		shares.deal(span{batchLoop, groupLoop}, ways[0])
		shares.deal(span{outLoop, rank}, ways[1])
		var block box
		for d := range block {
			block[d] = shares.largest(span{d, d + 1})
		}
		return intmath.CeilDiv(intmath.Product(shares.counts), target.Threads) * block[groupLoop] * p.winogradCost(&block)
	}
	best := [2]int{most, 1}
	least := cut(best)
	for n := most; n > 0 && n >= min(most, target.Threads); n -= target.Threads {
		for rows := n; rows > 0; rows-- {
			if n%rows == 0 {
				ways := [2]int{rows, n / rows}
				if cost := cut(ways); cost < least-least/32 {
					best, least = ways, cost
				}
			}
		}
	}
	cut(best)
	shares.keepTilesWhole()
	return shares
}

// winogradScratch returns the bytes of scratch for a share of some images.
func (v *blockVertex) winogradScratch(batch, inChannels int) int {
	return tensor.Float32.Size() * kernel.WinogradScratch(&kernel.ConvArgs{Window: v.window.forKernel(), Batch: batch, InChannels: inChannels})
}
