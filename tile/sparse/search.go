package sparse

import (
	"math"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/tensor"
)

// choose returns the best encoding of W or its transpose.
func (p *Plan) choose(transposed bool) (*encoding, error) {
	q, edge := &p.params, p.params.Block.edge()
	rows, columns := swapIf(transposed, q.M/edge, q.K/edge)
	e := encoding{
		dtype: q.DType, partials: tensor.Float32, transposed: transposed, edge: edge, blocks: q.NonZeros / (edge * edge),
		groups: cutInto(q.Groups, 1), rows: cutInto(rows, 1), columns: cutInto(columns, 1), batch: cutInto(q.N, 1),
	}
	e = p.strategy.partition(&p.request, e)
	if n := e.largestIndex(); n > maxIndex {
		return nil, errors.Errorf("on %d tiles the meta-info needs offsets up to %d, but 16 bits hold only %d", p.target.Tiles, n, maxIndex)
	}
	return &e, nil
}

const (
	// hostRows keeps a partition's sums within L1, and hostColumns its panel of X within L2.
	hostRows, hostColumns = 128, 2048
	// leastHostRows lets a transposed result be written in whole cache lines.
	leastHostRows = 16
	// hostPartitions is the number beyond which partitions grow instead.
	hostPartitions = 4096
)

// partition makes partitions that suit the caches, whatever n is. They have
// several groups only if they have whole matrices.
func (host) partition(r *request, e encoding) encoding {
	rows := min(max(e.groups.size*e.rows.size*e.edge/r.target.Tiles, leastHostRows), hostRows)
	e.groups, e.rows, e.columns = cutBy(e.groups.size, 1), cutBy(e.rows.size, rows/e.edge), cutBy(e.columns.size, hostColumns/e.edge)
grow:
	for e.partitions() > hostPartitions {
		grown := &e.groups
		switch rowsCan, columnsCan := e.rows.count > 1 && 2*e.rows.each <= maxIndex, e.columns.count > 1 && 2*e.columns.each <= maxIndex; {
		case rowsCan && (!columnsCan || e.rows.each < e.columns.each):
			grown = &e.rows
		case columnsCan:
			grown = &e.columns
		case e.rows.count*e.columns.count > 1 || 2*max(e.localRows(), e.localColumns()) > maxIndex:
			break grow
		}
		*grown = cutBy(grown.size, 2*grown.each)
	}
	e.sizeBuckets(r.settings.Oversize, 0)
	return e
}

// A score ranks encodings by each of its fields in turn.
type score struct {
	excessIndex, excessBytes, cycles int
}

func (s score) beats(t score) bool {
	if s.excessIndex != t.excessIndex {
		return s.excessIndex < t.excessIndex
	}
	return s.excessBytes < t.excessBytes || s.excessBytes == t.excessBytes && s.cycles < t.cycles
}

// partition tries every way to give each tile one part of n in one partition.
func (tiled) partition(r *request, e encoding) encoding {
	if e.dtype == tensor.Float16 && e.edge > 1 {
		e.partials = r.settings.Partials
	}
	best, least := e, score{excessIndex: math.MaxInt}
	cuts := []*cut{&e.groups, &e.rows, &e.columns, &e.batch}
	var try func(level, tiles int)
	try = func(level, tiles int) {
		if level == len(cuts) {
			e.sizeBuckets(r.settings.Oversize, r.target.ExchangeBytes)
			if s := r.score(&e); s.beats(least) {
				best, least = e, s
			}
			return
		}
		c := cuts[level]
		for *c = cutInto(c.size, 1); c.count <= tiles; *c = cutBy(c.size, c.each-1) {
			try(level+1, tiles/c.count)
			if c.each == 1 {
				break
			}
		}
	}
	try(0, r.target.Tiles)
	return best
}

func (r *request) score(e *encoding) score {
	spills := e.expectedSpills()
	cycles, bytes := e.productCost(&r.target, false, spills, spills)
	if r.operation == layerOperation {
		backCycles, backBytes := e.productCost(&r.target, true, spills, spills)
		// The weights' gradient reads what the other two passes read, and sums whole buckets.
		gradientBytes := e.batch.count * e.bucketValues() * floatBytes
		cycles += backCycles + (cycles+backCycles)/2 + gradientBytes/r.target.ExchangeBytes
		bytes = max(bytes, backBytes) + 2*gradientBytes
	}
	return score{max(e.largestIndex()-maxIndex, 0), max(bytes-r.budget(), 0), cycles}
}

// budget is the bytes of a tile that temporaries should keep within.
func (r *request) budget() int { return int(r.settings.MemoryProportion * float64(r.target.TileBytes)) }

// expectedSpills estimates the steps of propagation for a full, uniformly random pattern.
func (e *encoding) expectedSpills() float64 {
	partitions := float64(e.partitions())
	mean := float64(e.blocks)
	for _, c := range []cut{e.groups, e.rows, e.columns} {
		mean *= float64(c.each) / float64(c.size)
	}
	room := float64(e.batch.count*e.bucketBlocks) - mean
	switch {
	case partitions == 1 || mean == 0:
		return 0
	case room < 0:
		return partitions
	}
	// A partition's count is near normal. Most that overflow find room next door, and ever fewer go further.
	overflowing := partitions * math.Erfc((room+0.5)/math.Sqrt(2*mean)) / 2
	return math.Log2(1 + overflowing)
}
