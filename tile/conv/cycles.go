package conv

import (
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// The cycles of this package's vertices on a simulated tile. See docs/device.md.

const (
	// The matrix unit holds the weights of matrixColumns output channels, each
	// with matrixRowBytes of input channels.
	matrixColumns, matrixRowBytes = 16, 32
	// passOverhead is what the supervisor spends on each set of weights, besides loading them.
	passOverhead = 50
	// workerSetup is the instructions that a worker takes to start on a pass, and to drain its pipeline.
	workerSetup = 42
	// rowSetup is the same for each further row of pixels, which is an entry in some worker's list.
	rowSetup = 23
	// regroupVectorCycles loads a vector, stores it elsewhere, and steps the addresses.
	regroupVectorCycles = 3
	// vectorSetup is the instructions around each vector of sums: clearing it and storing it.
	vectorSetup = 2
)

func (p *problem) matrixRows() int { return matrixRowBytes / p.in.Size() }

// peakMACs is the most that a tile multiplies in a cycle.
func (t *tiling) peakMACs() int {
	switch {
	case t.method == VectorUnit && t.in == tensor.Float32:
		// Both factors pass through one load port.
		return max(t.target.VectorBytes/(2*t.in.Size()), 1)
	case t.method == VectorUnit:
		return max(t.target.VectorBytes/max(t.in.Size(), t.partials.Size()), 1)
	case t.in == tensor.Float32:
		return t.target.Float32MACs
	case t.partials == tensor.Float16:
		return t.target.Float16MACs
	}
	return t.target.MixedMACs
}

// computeCycles estimates the multiplications of a block.
func (t *tiling) computeCycles(block *nest) int {
	target := t.target
	if t.method == VectorUnit {
		vectors := block.pixels() * intmath.CeilDiv(block[groupLoop]*block[outLoop], t.peakMACs())
		return target.VertexCycles(vectors, float64(block.depth()+vectorSetup))
	}
	depthPasses := block.taps() * intmath.CeilDiv(block[inLoop], t.matrixRows())
	if t.method == ExpandedMatrixUnit {
		depthPasses = intmath.CeilDiv(block.depth(), t.matrixRows())
	}
	load := matrixColumns * matrixRowBytes / target.VectorBytes
	stream := intmath.CeilDiv(intmath.RoundUp(block.pixels(), target.Workers)*t.matrixRows()*matrixColumns, t.peakMACs())
	pass := t.turns()*(passOverhead+target.Workers*workerSetup+rowSetup*(t.rowsOf(block)-1)) + load + stream
	return target.VertexCycles(0, 0) + t.regroupCycles(block) + block[groupLoop]*depthPasses*intmath.CeilDiv(block[outLoop], matrixColumns)*pass
}

// turns returns how often the pixels stream by for matrixColumns output channels. The matrix unit
// has an engine for each column, unless it multiplies at less than the full rate.
func (t *tiling) turns() int {
	const halfMACs, singleMACs = 4, 1
	if t.in == tensor.Float32 {
		return intmath.CeilDiv(matrixColumns*singleMACs, t.peakMACs())
	}
	return intmath.CeilDiv(matrixColumns*halfMACs, t.peakMACs())
}

// rowsOf returns the runs of evenly spaced pixels that one tap reads.
func (t *tiling) rowsOf(block *nest) int {
	if t.method != MatrixUnit || t.sizes.taps() <= 1 {
		return 1
	}
	return intmath.CeilDiv(block.pixels(), max(slices.Max(block[fieldLoop:fieldLoop+fieldDims]), 1))
}

// regroupCycles estimates putting the input into the planes of matrixRowBytes that the matrix unit streams.
// An exchange does that as it delivers, and so does expansion, which leaves a block that is read where it lies.
func (t *tiling) regroupCycles(block *nest) int {
	if t.method != MatrixUnit || t.counts[outLoop] > 1 || t.sizes.taps() > 1 {
		return 0
	}
	return regroupVectorCycles * vectorsOf(t.target, block.pixels()*block[groupLoop]*block[inLoop], t.in)
}

// expandCycles estimates copying the channels under each tap of each pixel.
func (t *tiling) expandCycles(block *nest) int {
	if t.method != ExpandedMatrixUnit {
		return 0
	}
	return block.pixels() * block[groupLoop] * block.taps() * (1 + vectorsOf(t.target, block[inLoop], t.in))
}

func vectorsOf(target *tile.Target, elements int, dtype tensor.DType) int {
	return intmath.CeilDiv(elements*dtype.Size(), target.VectorBytes)
}

func reduceCycles(target *tile.Target, elements, terms int, partials tensor.DType) int {
	return target.VertexCycles(vectorsOf(target, elements, partials), float64(terms+1))
}
