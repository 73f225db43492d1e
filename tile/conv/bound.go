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
	exchanged := received * t.in.Size() / 2
	bytes = input * t.in.Size()
	if t.counts.pixels() > 1 {
		bytes += weights * t.in.Size()
	}
	if t.counts.depth() > 1 {
		// Its piece of the sums is at most two thirds of the partials, and it sends the rest.
		partials := t.block.outputs() * t.partials.Size()
		exchanged, bytes = exchanged+partials/4, bytes+partials
	}
	return t.steps * (t.expandCycles(&t.block) + t.computeCycles(&t.block) + exchanged/t.target.ExchangeBytes), bytes
}
