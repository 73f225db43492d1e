package sorting

import (
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/inlay/inlay/tile"
)

// An entry is a record of one key. The sort and the merges compare keys alone, and are stable.
type entry struct{ key, position uint64 }

const entryBytes = 2 * wordBytes

// padding fills out a run. It only ever follows all the entries of its line, and so loses every tie.
var padding = entry{key: math.MaxUint64}

// entriesPerTick bounds the work between looks at the context.
const entriesPerTick = 1 << 16

func (e entry) isBefore(other entry) bool {
	return e.key < other.key || e.key == other.key && e.position < other.position
}

// insertEach adds entries to an ordered list, and drops the last of it once it is at its capacity.
// It starts from the end, since where a line has a trend its last few candidates beat all the others.
func insertEach(list, entries []entry) []entry {
	for _, e := range slices.Backward(entries) {
		at := len(list)
		switch {
		case at < cap(list):
			list = list[:at+1]
		case e.isBefore(list[at-1]):
			at--
		default:
			continue
		}
		for ; at > 0 && e.isBefore(list[at-1]); at-- {
			list[at] = list[at-1]
		}
		list[at] = e
	}
	return list
}

// radixSort orders entries, with the help of as many spare ones. It returns the two lists, which may have changed places.
func radixSort(entries, spare []entry, ticker tile.Ticker) (sorted, unused []entry) {
	var varying uint64
	for _, e := range entries {
		varying |= e.key ^ entries[0].key
	}
	for shift := uint(0); shift < 64; shift += 8 {
		if uint8(varying>>shift) != 0 {
			sortByDigit(spare[:len(entries)], entries, shift, ticker)
			entries, spare = spare[:len(entries)], entries
		}
	}
	return entries, spare
}

func sortByDigit(dst, src []entry, shift uint, ticker tile.Ticker) {
	var next [256]int
	shift %= 64
	for batch := range slices.Chunk(src, entriesPerTick) {
		for _, e := range batch {
			next[uint8(e.key>>shift)]++
		}
		ticker.Tick(len(batch))
	}
	total := 0
	for digit, count := range &next {
		next[digit] = total
		total += count
	}
	for batch := range slices.Chunk(src, entriesPerTick) {
		for _, e := range batch {
			at := &next[uint8(e.key>>shift)]
			dst[*at] = e
			*at++
		}
		ticker.Tick(len(batch))
	}
}

// mergeFrom fills dst with the merge of two ordered runs, less so many entries at its start. Ties go to a.
func mergeFrom(dst, a, b []entry, skipped int, ticker tile.Ticker) {
	for part := range slices.Chunk(dst, entriesPerTick) {
		least := max(skipped-len(b), 0)
		fromA := least + sort.Search(min(skipped, len(a))-least, func(i int) bool {
			return b[skipped-least-i-1].key < a[least+i].key
		})
		mergeFronts(part, a[fromA:], b[skipped-fromA:])
		skipped += len(part)
		ticker.Tick(len(part))
	}
}

// mergeFronts fills dst from two ordered runs. It has no jump on which of them goes next.
func mergeFronts(dst, a, b []entry) {
	i, j := 0, 0
	for i < len(a) && j < len(b) && i+j < len(dst) {
		x, y := a[i], b[j]
		_, fromB := bits.Sub64(y.key, x.key, 0)
		dst[i+j] = entry{x.key ^ (x.key^y.key)&-fromB, x.position ^ (x.position^y.position)&-fromB}
		i += 1 - int(fromB)
		j += int(fromB)
	}
	rest := dst[i+j:]
	copy(rest[copy(rest, a[i:]):], b[j:])
}
