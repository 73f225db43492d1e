package sparse

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// The cycles of a simulated tile.
const (
	// runCycles reads a run's row and length, and sets up its pointers.
	runCycles = 6
	// elementCycles reads an element and its column.
	elementCycles = 2
	// vectorCycles fetches and uses a vector of X, or of a block's sums, from an address
	// that only the meta-info knows. It is fitted to Bow's published speed-ups.
	vectorCycles = 2.5
	// blockCycles starts the workers on a block that the matrix unit has loaded.
	blockCycles = 100
	// matrixEdge is the block that fills the matrix unit. A smaller one leaves part of it idle.
	matrixEdge = 16
	// navigateCycles is what the tile that steers propagation spends on a step.
	navigateCycles = 60
)

// stepCycles estimates a pass over a partition's buckets for n columns. Estimates
// cannot see the data, so the buckets count as full of the partition's own blocks.
func (e *encoding) stepCycles(target *tile.Target, n int) int {
	blocks := e.batch.count * e.bucketBlocks
	vectors := func(dtype tensor.DType) int { return intmath.CeilDiv(e.edge*n*dtype.Size(), target.VectorBytes) }
	each := elementCycles + vectorCycles*float64(vectors(e.dtype))
	if e.edge > 1 {
		load, stream := e.area()*e.dtype.Size()/target.VectorBytes, intmath.RoundUp(n, target.Workers)*e.edge*matrixEdge/e.matrixMACs(target)
		each = float64(blockCycles+load+stream) + vectorCycles*float64(vectors(e.dtype)+vectors(e.partials))
	}
	return target.VertexCycles(0, 0) + e.localRows()*vectors(e.partials) + min(blocks, e.localRows())*runCycles + int(float64(blocks)*each)
}

func (e *encoding) matrixMACs(target *tile.Target) int {
	switch {
	case e.dtype == tensor.Float32:
		return target.Float32MACs
	case e.partials == tensor.Float16:
		return target.Float16MACs
	}
	return target.MixedMACs
}

// streamCycles estimates a vertex that passes once over some bytes.
func streamCycles(target *tile.Target, bytes int) int {
	return target.VertexCycles(intmath.CeilDiv(bytes, target.VectorBytes), 1)
}

// productCost estimates the cycles of a product whose buckets move and are visited so
// many times, and the temporary bytes of its busiest tile.
func (e *encoding) productCost(target *tile.Target, transposed bool, moves, visits float64) (cycles, bytes int) {
	out, in := swapIf(transposed, e.localRows()*e.edge, e.localColumns()*e.edge)
	terms, readers := swapIf(transposed, e.columns.count, e.rows.count)
	inBytes, outBytes := in*e.batch.each*e.dtype.Size(), out*e.batch.each*e.partials.Size()
	bucketBytes := 2*e.bucketWords + e.bucketValues()*e.dtype.Size()
	sync, rate := target.SyncCycles, target.ExchangeBytes
	messages := func(senders int) int { return (senders - 1) * target.MessageCycles }

	// A tile holds its share of what it reads. If all pair up, neighbours receive the same buckets at twice the rate.
	fetch := sync + inBytes*(readers-1)/readers/rate + messages(readers)
	step := (e.batch.count-1)*bucketBytes/((2-e.batch.count%2)*rate) + messages(e.batch.count) + e.stepCycles(target, e.batch.each)
	reduce := outBytes*(terms-1)/terms/rate + messages(terms) + streamCycles(target, outBytes+outBytes/terms)
	if terms > 1 {
		reduce += sync
	}
	// A move takes three conditions, an exchange each for meta-info and values, and then a copy within the tile.
	move := 5*sync + 2*target.MessageCycles + navigateCycles + bucketBytes/rate + bucketBytes/target.VectorBytes
	spills := min(visits, 1)*float64(fetch+streamCycles(target, inBytes)) + moves*float64(move) + visits*float64(sync+step)

	stepping := inBytes + max(inBytes, e.batch.count*bucketBytes+e.stepScratch()) + 2*bucketBytes
	// Before it can branch on whether there are spills, one tile fetches the header and reads it.
	branch := 2*sync + target.VertexCycles(0, 0)
	return fetch + step + branch + reduce + int(spills), outBytes + max(stepping, outBytes+out*e.batch.each*floatBytes/terms)
}

// The cycles of one of the host's cores, fitted to BenchmarkHost on an AMD Zen 3.
const (
	// hostDenseMACs is what the dense product multiplies in a cycle. With few columns it
	// waits for its weights instead, of which a cycle brings hostDenseBytes.
	hostDenseMACs, hostDenseBytes = 14.4, 12.0
	// An element takes hostElementCycles for each panel, and hostVectorCycles for each vector in it.
	hostElementCycles, hostVectorCycles = 1.0, 1.25
	// The block kernel multiplies hostBlockMACs in a cycle, and takes hostBlockCycles to find a block.
	hostBlockMACs, hostBlockCycles = 13.5, 2.5
	// hostCallCycles is for each call of a kernel.
	hostCallCycles = 40
	// hostMoveCycles packs an element of X, or stores one of the result.
	hostMoveCycles = 1.6
)

// hostCycles estimates a product of n columns on one core.
func (e *encoding) hostCycles(n int) float64 {
	width := panelWidth(n)
	blocks, runs := float64(e.blocks), float64(min(e.blocks, e.partitions()*e.localRows()))
	panel := blocks*(hostElementCycles+hostVectorCycles*float64(width/kernel.NarrowestSparse)) + runs*hostCallCycles
	if e.edge > 1 {
		// The kernel's tile is 4 rows by 16 columns, and takes as long with 8.
		calls := float64(e.edge / 4 * intmath.CeilDiv(width, 16))
		panel = calls * (blocks*(float64(4*16*e.edge)/hostBlockMACs+hostBlockCycles) + runs*hostCallCycles)
	}
	moved := float64(e.groups.size*(e.rows.size+e.columns.size)*e.edge) * float64(width)
	return float64(intmath.CeilDiv(n, width)) * (panel + hostMoveCycles*moved)
}

// hostDenseCycles estimates the dense product on one core.
func (p *Params) hostDenseCycles() float64 {
	weights := float64(p.Groups) * float64(p.M) * float64(p.K)
	return weights * max(float64(p.N)/hostDenseMACs, floatBytes/hostDenseBytes)
}
