package sparse

import (
	"fmt"
	"hash/fnv"
	"math"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
)

// A cut splits a size into count parts of each, the last perhaps smaller.
type cut struct {
	size, each, count int
}

// cutInto returns the most even cut that has at most count parts.
func cutInto(size, count int) cut {
	each := intmath.CeilDiv(size, count)
	return cut{size, each, intmath.CeilDiv(size, each)}
}

// cutBy returns the most even cut whose parts are at most each.
func cutBy(size, each int) cut { return cutInto(size, intmath.CeilDiv(size, each)) }

func (c cut) part(i int) span { return c.parts(span{i, i + 1}) }

func (c cut) parts(s span) span { return span{s.begin * c.each, min(s.end*c.each, c.size)} }

type span struct {
	begin, end int
}

func (s span) size() int        { return s.end - s.begin }
func (s span) times(n int) span { return span{s.begin * n, s.end * n} }

// An encoding cuts a matrix into partitions, and gives each some buckets of one size.
// Partitions are numbered by group, row and column, and their buckets follow in that order.
type encoding struct {
	dtype, partials tensor.DType
	// transposed is set if the matrix is W's transpose.
	transposed bool
	// edge is that of a square block. Rows and columns count blocks.
	edge                  int
	groups, rows, columns cut
	// batch cuts n. Each part of it has a bucket of every partition. The host has one part.
	batch cut
	// blocks is the capacity.
	blocks                    int
	bucketBlocks, bucketWords int

	// metaAt and valuesAt are where the encoding starts in an operand.
	metaAt, valuesAt int
	// signature tells a pattern for this encoding from others.
	signature uint32
}

// maxIndex is the largest number that a word of meta-info holds.
const maxIndex = math.MaxUint16

func (e *encoding) area() int         { return e.edge * e.edge }
func (e *encoding) partitions() int   { return e.groups.count * e.rows.count * e.columns.count }
func (e *encoding) buckets() int      { return e.partitions() * e.batch.count }
func (e *encoding) bucketValues() int { return e.bucketBlocks * e.area() }
func (e *encoding) words() int        { return e.headerWords() + e.buckets()*e.bucketWords }
func (e *encoding) values() int       { return e.buckets() * e.bucketValues() }

// localRows and localColumns are those of the largest partition, whose groups are stacked.
func (e *encoding) localRows() int    { return e.groups.each * e.rows.each }
func (e *encoding) localColumns() int { return e.groups.each * e.columns.each }

// largestIndex is the largest id, length or offset that the meta-info may need.
func (e *encoding) largestIndex() int { return max(e.partitions(), e.localRows(), e.localColumns()) }

// A region is the blocks of a partition.
type region struct {
	groups, rows, columns span
}

func (r region) localRows() int    { return r.groups.size() * r.rows.size() }
func (r region) localColumns() int { return r.groups.size() * r.columns.size() }

func (e *encoding) region(partition int) region {
	row := partition / e.columns.count
	return region{e.groups.part(row / e.rows.count), e.rows.part(row % e.rows.count), e.columns.part(partition % e.columns.count)}
}

// sides returns the spans, in elements, that a product writes and that it sums over.
func (e *encoding) sides(r region, transposed bool) (out, in span) {
	return swapIf(transposed, r.rows.times(e.edge), r.columns.times(e.edge))
}

func swapIf[T any](swap bool, a, b T) (T, T) {
	if swap {
		return b, a
	}
	return a, b
}

// displaced returns the partition that lies at a distance from another. The
// partitions form a torus, and a distance is numbered as a partition is.
func (e *encoding) displaced(partition, distance int) int {
	columns := e.columns.count
	return (partition/columns+distance/columns)*columns%e.partitions() + (partition+distance)%columns
}

// sizeBuckets gives a bucket an even share of the blocks with room to spare, and
// enough meta-info that no pattern within the capacity can overflow.
func (e *encoding) sizeBuckets(oversize float64, wordBytes int) {
	buckets := e.buckets()
	e.bucketBlocks = max(int(math.Round(float64(intmath.CeilDiv(e.blocks, buckets))*(1+oversize))), 1)
	e.bucketBlocks = intmath.RoundUp(e.bucketBlocks, max(wordBytes/(e.area()*e.dtype.Size()), 1))

	// With this much, a bucket runs out of values before it runs out of words.
	room := runWords*e.bucketBlocks + subgroupWords*min(e.bucketBlocks, e.partitions())
	if spare := float64(buckets*e.bucketBlocks - e.blocks); spare > 0 {
		// Every subgroup completes a partition or fills a bucket, and only the latter
		// splits a row, which bounds the words of all their headers. A bucket that runs
		// out of words wastes no more values than its headers exceed their room by.
		// So to waste all that is spare would take more headers than there can be.
		headers := float64(runWords*min(e.blocks, e.partitions()*e.localRows()+buckets) + subgroupWords*(e.partitions()+buckets))
		enough := max(float64(e.bucketBlocks)*(headers/spare-1), headers/float64(buckets))
		room = min(room, int(enough)+1+subgroupWords+runWords)
	}
	e.bucketWords = intmath.RoundUp(e.bucketBlocks+room, max(wordBytes/2, 1))
}

// sign sets a signature that is not zero, which stands for an operand never written.
func (e *encoding) sign() {
	h := fnv.New32a()
	fmt.Fprint(h, e.dtype, e.transposed, e.edge, e.groups, e.rows, e.columns, e.batch.count, e.bucketBlocks, e.bucketWords)
	e.signature = h.Sum32() | 1
}
