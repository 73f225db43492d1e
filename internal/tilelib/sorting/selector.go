package sorting

import (
	"math"
	"math/bits"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A selector finds the first entries of a line in one pass. Once it has enough, the last of them is a
// limit that few later elements beat, so most of the line is only compared with one number.
type selector struct {
	*keyer
	descending bool
	ticker     tile.Ticker
	// found has room for the candidates that await a sort, and spare for as many.
	found, spare []entry
}

const (
	// mostInserted is the longest list that is kept in order entry by entry, and not in batches.
	mostInserted = 32
	// longestStretch is the most elements that are compared with one limit.
	longestStretch = 2048
)

// selectorEntries returns the room that a selector needs to keep so many of a line.
func selectorEntries(length, kept int) int { return 2 * min(length, kept+longestStretch) }

// fill sets best to the first entries of a line, whose positions start at origin. What is left of it is padded.
func (s *selector) fill(best []entry, line []byte, origin int) {
	length := len(line) / s.part.Size()
	k := min(len(best), length)
	for i := k; i < len(best); i++ {
		best[i] = padding
	}
	best, waiting := best[:0:k], s.found[:0]
	for first, end := 0, 0; first < length; first = end {
		if len(best) < k {
			end = min(first+longestStretch, k)
			waiting = s.appendAll(waiting, line, first, end)
		} else {
			// A stretch as long as all before it brings about k candidates.
			end = first + min(max(first, kernel.MarksPerWord), longestStretch, length-first)
			waiting = s.appendBetter(waiting, line, first, end, best[k-1])
		}
		s.ticker.Tick(end - first)
		switch {
		case k <= mostInserted:
			best, waiting = insertEach(best, waiting), waiting[:0]
		case len(waiting) >= k || end == length && len(waiting) > 0:
			best, waiting = s.admit(best, waiting), waiting[:0]
		}
	}
	for i := range best {
		best[i].position += uint64(origin)
	}
}

// admit merges candidates into the best so far, which it fills to their capacity.
func (s *selector) admit(best, candidates []entry) []entry {
	sorted, unused := radixSort(candidates, s.spare, s.ticker)
	if len(best) == 0 {
		return append(best, sorted...)
	}
	earlier := append(unused[:0], best...)
	mergeFrom(best, earlier, sorted, 0, s.ticker)
	return best
}

// appendAll appends the entries of some of a line's elements.
func (s *selector) appendAll(list []entry, line []byte, first, end int) []entry {
	return s.appendUpTo(list, line, first, end, math.MaxUint64)
}

// appendBetter appends those that come before an earlier entry, and may append others.
func (s *selector) appendBetter(list []entry, line []byte, first, end int, limit entry) []entry {
	switch {
	case limit.key == 0:
		return list
	case s.part == tensor.Float32:
		x := raw.As[float32](line)
		if bound := x[limit.position]; !math.IsNaN(float64(bound)) {
			return s.appendBeyond(list, x[first:end], first, bound)
		}
	}
	return s.appendUpTo(list, line, first, end, limit.key-1)
}

// appendBeyond appends the floats that beat a bound, and any NaN.
func (s *selector) appendBeyond(list []entry, x []float32, first int, bound float32) []entry {
	var room [longestStretch / kernel.MarksPerWord]uint64
	low, high := bound, float32(math.Inf(1))
	if s.descending {
		low, high = float32(math.Inf(-1)), bound
	}
	for w, marks := range kernel.MarkOutside(room[:], x, low, high) {
		for ; marks != 0; marks &= marks - 1 {
			i := w*kernel.MarksPerWord + bits.TrailingZeros64(marks)
			list = append(list, entry{s.key(uint64(math.Float32bits(x[i]))), uint64(first + i)})
		}
	}
	return list
}

func (s *selector) appendUpTo(list []entry, line []byte, first, end int, greatest uint64) []entry {
	switch s.part.Size() {
	case 1:
		return appendWords(list, line[first:end], first, s.keyer, greatest)
	case 2:
		return appendWords(list, raw.As[uint16](line)[first:end], first, s.keyer, greatest)
	case 4:
		return appendWords(list, raw.As[uint32](line)[first:end], first, s.keyer, greatest)
	}
	return appendWords(list, raw.As[uint64](line)[first:end], first, s.keyer, greatest)
}

func appendWords[W uint8 | uint16 | uint32 | uint64](list []entry, words []W, first int, k *keyer, greatest uint64) []entry {
	n := len(list)
	list = list[:n+len(words)]
	for i, word := range words {
		if key := k.key(uint64(word)); key <= greatest {
			list[n] = entry{key, uint64(first + i)}
			n++
		}
	}
	return list[:n]
}
