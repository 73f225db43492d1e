package conv

import "github.com/inlay/inlay/internal/intmath"

// leastCost returns bounds below the Cycles and Bytes of the estimate, from the blocks alone.
// They hold too if the blocks of the batch, groups and channels that are still whole are cut up to so many ways in all.
func (t *tiling) leastCost(ways int) (cycles, bytes int) {
	input := t.block[batchLoop] * t.block[groupLoop] * t.block[inLoop]
	for _, a := range t.reach {
		input *= a.read
	}
	block := t.block.weights()
	weights := intmath.Product(block[:])
	// A tile holds at most its share of a block, and receives the rest at up to twice the rate.
	received := input - intmath.CeilDiv(input, t.counts.taps()*t.counts[outLoop]) + weights - intmath.CeilDiv(weights, t.counts.pixels())
	start := t.target.VertexCycles(0, 0)
	work := t.expandCycles(&t.block) + t.computeCycles(&t.block) - start + received*t.in.Size()/2/t.target.ExchangeBytes
	if ways > 1 {
		work -= t.regroupCycles(&t.block)
	}
	cycles, bytes = t.steps*(start+work/ways), input*t.in.Size()
	if t.steps > 1 {
		const loopVertices = 3
		cycles += t.steps * loopVertices * start
	}
	if t.counts.pixels() > 1 {
		bytes += weights * t.in.Size()
	}
	if t.counts.depth() == 1 {
		return cycles, bytes / ways
	}
	// Its piece of the sums is at most two thirds of the partials, and it sends the rest.
	partials, reductions := t.block.outputs()*t.partials.Size(), t.steps
	if t.accumulates() {
		reductions = 1
	}
	return cycles + reductions*(partials/4/t.target.ExchangeBytes/ways), (bytes + partials) / ways
}

// leastHeld is a bound below the bytes of the operands that the fullest of so many tiles holds.
func (p *problem) leastHeld(tiles int) int {
	input, weights := p.inputShape(), p.sizes.weights()
	return (intmath.Product(input[:])+intmath.Product(weights[:]))/tiles*p.in.Size() + p.sizes.outputs()/tiles*p.out.Size()
}
