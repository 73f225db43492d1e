package conv

import "github.com/inlay/inlay/internal/intmath"

// leastCost returns bounds below the Cycles and Bytes of the estimate, from the blocks alone.
func (t *tiling) leastCost() (cycles, bytes int) {
	input := t.block[batchLoop] * t.block[groupLoop] * t.block[inLoop]
	for _, a := range t.reach {
		input *= a.read
	}
	block := t.block.weights()
	weights := intmath.Product(block[:])
	// A tile holds at most its share of a block, and receives the rest at up to twice the rate.
	received := input - input/(t.counts.taps()*t.counts[outLoop]) + weights - weights/t.counts.pixels()
	step := t.expandCycles(&t.block) + t.computeCycles(&t.block) + received*t.in.Size()/2/t.target.ExchangeBytes
	cycles, bytes = t.steps*step, input*t.in.Size()
	if t.counts.pixels() > 1 {
		bytes += weights * t.in.Size()
	}
	if t.counts.depth() == 1 {
		return cycles, bytes
	}
	// Its piece of the sums is at most two thirds of the partials, and it sends the rest.
	partials, reductions := t.block.outputs()*t.partials.Size(), t.steps
	if t.accumulates() {
		reductions = 1
	}
	return cycles + reductions*(partials/4/t.target.ExchangeBytes), bytes + partials
}
