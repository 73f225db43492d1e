package sparse

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
)

// Meta-info is 16-bit words: a header, and then the buckets.
//
//	header:   signature (2 words), then a bit for each distance at which a partition has spilled
//	bucket:   subgroups, up to an id of 0 or the bucket's end
//	subgroup: id (partition + 1), words of its runs (2), blocks (2), then its runs
//	run:      row, length, then that many columns
//
// Rows and columns count blocks within the partition. A bucket's values are in the order of its columns.
// Users can load anything, so all that is read here is checked.
const (
	signatureWords = 2
	subgroupWords  = 5
	runWords       = 2
	wordBits       = 16
)

func (e *encoding) headerWords() int {
	return signatureWords + intmath.CeilDiv(e.partitions(), wordBits)
}

func readLong(words []uint16) uint32 { return uint32(words[0]) | uint32(words[1])<<wordBits }

func writeLong(words []uint16, n uint32) { words[0], words[1] = uint16(n), uint16(n>>wordBits) }

// marks is a set of distances.
type marks []uint16

func (m marks) has(i int) bool { return m[i/wordBits]>>(i%wordBits)&1 != 0 }
func (m marks) add(i int)      { m[i/wordBits] |= 1 << (i % wordBits) }
func (m marks) remove(i int)   { m[i/wordBits] &^= 1 << (i % wordBits) }

// next returns the first distance in [from, end), or end.
func (m marks) next(from, end int) int {
	for from < end && !m.has(from) {
		if m[from/wordBits] == 0 {
			from |= wordBits - 1
		}
		from++
	}
	return min(from, end)
}

// readHeader takes meta-info from its start.
func (e *encoding) readHeader(meta []uint16) (marks, error) {
	if got := readLong(meta); got != 0 && got != e.signature {
		return nil, errors.Errorf("the pattern was packed for another plan: its signature is %08x, but must be %08x", got, e.signature)
	}
	return marks(meta[signatureWords:e.headerWords()]), nil
}

// bucketOf takes the meta-info of buckets.
func (e *encoding) bucketOf(meta []uint16, i int) []uint16 {
	return meta[i*e.bucketWords:][:e.bucketWords]
}

// A subgroup is the blocks of one partition in one bucket.
type subgroup struct {
	partition int
	runs      []uint16
	// blocks counts from the first bucket's first.
	blocks span
}

func malformed(what string, got, limit int) error {
	return errors.Errorf("the meta-info is malformed: %s is %d, but must be at most %d", what, got, limit)
}

// eachSubgroup visits the subgroups of some buckets.
func (e *encoding) eachSubgroup(meta []uint16, buckets span, visit func(subgroup) error) error {
	for i := buckets.begin; i < buckets.end; i++ {
		rest, free := e.bucketOf(meta, i), span{i, i + 1}.times(e.bucketBlocks)
		for len(rest) >= subgroupWords && rest[0] != 0 {
			id, words, blocks := int(rest[0]), int(readLong(rest[1:])), int(readLong(rest[3:]))
			rest = rest[subgroupWords:]
			switch {
			case id > e.partitions():
				return malformed("a subgroup's id", id, e.partitions())
			case uint(words) > uint(len(rest)):
				return malformed("a subgroup's length", words, len(rest))
			case uint(blocks) > uint(free.size()):
				return malformed("a subgroup's count of blocks", blocks, free.size())
			}
			if err := visit(subgroup{id - 1, rest[:words], span{free.begin, free.begin + blocks}}); err != nil {
				return err
			}
			rest, free.begin = rest[words:], free.begin+blocks
		}
	}
	return nil
}

// A run is some blocks of one row.
type run struct {
	row     int
	columns []uint16
	// first is the position of the first block, as in a subgroup.
	first int
}

// eachRun visits the runs of a subgroup that lies in a region. Their columns are
// not yet checked: visit returns false if one of them lies outside.
func (s subgroup) eachRun(r region, visit func(run) bool) error {
	rest, left := s.runs, s.blocks
	for len(rest) >= runWords {
		row, length := int(rest[0]), int(rest[1])
		rest = rest[runWords:]
		switch {
		case row >= r.localRows():
			return malformed("a row", row, r.localRows()-1)
		case length > min(len(rest), left.size()):
			return malformed("a row's length", length, min(len(rest), left.size()))
		case !visit(run{row, rest[:length], left.begin}):
			return malformed("a column", largest(rest[:length]), r.localColumns()-1)
		}
		rest, left.begin = rest[length:], left.begin+length
	}
	return nil
}

func largest(columns []uint16) int {
	var most uint16
	for _, column := range columns {
		most = max(most, column)
	}
	return int(most)
}

// eachCheckedRun visits the runs of some buckets, with their columns checked.
func (e *encoding) eachCheckedRun(meta []uint16, buckets span, visit func(region, run)) error {
	return e.eachSubgroup(meta, buckets, func(s subgroup) error {
		r := e.region(s.partition)
		return s.eachRun(r, func(blocks run) bool {
			inside := largest(blocks.columns) < r.localColumns()
			if inside {
				visit(r, blocks)
			}
			return inside
		})
	})
}
