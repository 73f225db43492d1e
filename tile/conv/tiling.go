package conv

import (
	"fmt"

	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A tiling cuts each loop of a problem into blocks, and gives each combination of blocks a tile.
// It is the strategy for a simulated target.
type tiling struct {
	target *tile.Target
	// problem is what one step does, with the operands in their order.
	problem
	order Order
	// result is the type of the output, which a step's is not if the steps are summed.
	result            tensor.DType
	serialLoop, steps int
	method            Method
	// All blocks of a loop but the last have the size in block.
	block, counts nest
	// A block's tile is start plus its index times strides.
	start   int
	strides nest
	// evenTiles is how many tiles, from start on, an even layout would take. 0 rules one out.
	evenTiles int
	// fan is the number of partials that are summed first, if that takes two stages.
	fan int

	reach    [fieldDims]reach
	estimate Estimate
	// overflow grades by how much the temporaries exceed byteLimit, or the room that the operands leave.
	byteLimit, overflow int
}

// numberTiles makes neighbours differ in their pixels, so that they read the
// same weights, or else in their output channels.
func (t *tiling) numberTiles(pairWeights bool) {
	order := [...]int{outLoop, 3, 2, 1, batchLoop, kernelLoop + 2, kernelLoop + 1, kernelLoop, inLoop, groupLoop}
	if pairWeights {
		copy(order[:], []int{3, 2, 1, batchLoop, outLoop})
	}
	stride := 1
	for _, loop := range order {
		t.strides[loop], stride = stride, stride*t.counts[loop]
	}
}

// pairs reports whether every tile shares its input, or its weights, with its neighbour on the bus.
func (t *tiling) pairs() (input, weights bool) {
	for loop, count := range t.counts {
		if count > 1 && t.strides[loop] == 1 && t.start%2 == 0 {
			return loop == outLoop && count%2 == 0, loop < groupLoop && t.counts.pixels()%2 == 0
		}
	}
	return false, false
}

func (t *tiling) tileOf(at *nest) int { return (t.start + dot(at[:], t.strides[:])) % t.target.Tiles }

func (t *tiling) span(loop, i int) span { return blockSpan(t.sizes[loop], t.block[loop], i) }

// accumulates reports whether each step adds to the sums of those before it.
func (t *tiling) accumulates() bool { return t.steps > 1 && t.serialLoop == inLoop }

// loopName says what a loop counts, in the caller's terms.
func (t *tiling) loopName(loop int) string {
	switch {
	case loop == groupLoop:
		return "groups"
	case loop == inLoop:
		return "input channels"
	case loop >= kernelLoop:
		return "taps"
	case loop != batchLoop && loop != outLoop:
		return "positions of the field"
	case (loop == batchLoop) == (t.order == AsGiven):
		return "batch entries"
	}
	return "output channels"
}

// partition describes the tiling for parameters of so many spatial dimensions.
func (t *tiling) partition(dims int) Partition {
	counts, serial := t.counts, nest{batchLoop: 1, outLoop: 1, inLoop: 1}
	serial[t.serialLoop] = t.steps
	if t.order == Swapped {
		counts, serial = counts.swapped(), serial.swapped()
	}
	p := Partition{
		Method: t.method, Order: t.order,
		Batch: counts[batchLoop], Groups: counts[groupLoop], InChannels: counts[inLoop], OutChannels: counts[outLoop],
		SerialBatch: serial[batchLoop], SerialInChannels: serial[inLoop], SerialOutChannels: serial[outLoop],
	}
	copy(p.Field[:], counts[groupLoop-dims:groupLoop])
	copy(p.Kernel[:], counts[loops-dims:])
	return p
}

func (t *tiling) summary(p *Plan) (Partition, Estimate) {
	return t.partition(len(p.params.Dims)), t.estimate
}

func (t *tiling) describe(p *Plan) string {
	return fmt.Sprintf("%v; %d tiles", p.Partition(), t.estimate.Tiles)
}

func (t *tiling) appendNotes(p *Plan, notes []fmt.Stringer) []fmt.Stringer {
	if t.overflow > 0 {
		return append(notes, p, t.estimate, overflowNote{t})
	}
	return append(notes, p, t.estimate)
}

// An overflowNote tells the profile that a plan broke its limit on memory.
type overflowNote struct{ *tiling }

func (n overflowNote) String() string {
	if n.estimate.Bytes > n.byteLimit {
		return fmt.Sprintf("exceeds its memory proportion, since no plan keeps to %d temporary bytes a tile", n.byteLimit)
	}
	return "exceeds a tile's memory together with its operands, as every plan does"
}

// The views between the caller's operands and those of a swapped tiling, either way.

func inputAsWeights(t *tile.Tensor) *tile.Tensor { return t.Transpose(1, 2, 3, 5, 4, 0) }

func weightsAsInput(t *tile.Tensor) *tile.Tensor { return t.Transpose(5, 0, 1, 2, 4, 3) }

// swapEnds exchanges the batch and the channels of an input or an output, which may be nil.
func swapEnds(t *tile.Tensor) *tile.Tensor {
	if t == nil {
		return nil
	}
	return t.Transpose(5, 1, 2, 3, 4, 0)
}

func (t *tiling) createInput(_ *Plan, g *tile.Graph, name string) *tile.Tensor {
	if t.order == Swapped {
		return weightsAsInput(t.weightsLayout().createWhole(g, name, t.in))
	}
	return t.inputLayout().createWhole(g, name, t.in)
}

func (t *tiling) createWeights(_ *Plan, g *tile.Graph, name string) *tile.Tensor {
	if t.order == Swapped {
		return inputAsWeights(t.inputLayout().createWhole(g, name, t.in))
	}
	return t.weightsLayout().createWhole(g, name, t.in)
}

func (t *tiling) createLeft(m *MatMul, g *tile.Graph, name string) *tile.Tensor {
	return m.created(g, name, t.createInput(m.plan, g, name), m.left, m.params.Left)
}

func (t *tiling) createRight(m *MatMul, g *tile.Graph, name string) *tile.Tensor {
	return m.created(g, name, t.createWeights(m.plan, g, name), m.right, m.params.Right)
}
