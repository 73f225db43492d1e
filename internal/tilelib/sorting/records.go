package sorting

import (
	"math/bits"
	"slices"

	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// recordsOf turns each row of x, of shape [lines, n, width], into a record: keys
// that order as the elements do, and then the row's position, which settles ties.
func recordsOf(g *tile.Graph, x *tile.Tensor, descending bool) *tile.Tensor {
	k := newKeyer(x.DType(), descending)
	size := k.part.Size()
	keys := x.Dim(2) * x.DType().Size() / size
	records := g.Variable("records", tensor.Uint64, x.Dim(0), x.Dim(1), keys+1)
	g.Spread(tile.Work{Name: "sort keys", CyclesPerItem: 4 * float64(keys+1), Run: func(o []tile.Operand) error {
		out, in := tile.Elements[uint64](&o[0]), o[1].Data
		for range o[0].Shape[0] {
			for row := range o[0].Shape[1] {
				if row%recordsPerTick == 0 {
					o[0].Tick(min(o[0].Shape[1], recordsPerTick) * (keys + 1))
				}
				for i := range keys {
					out[i], in = k.key(wordOf(in[:size])), in[size:]
				}
				out[keys], out = uint64(o[0].Origin[1]+row), out[keys+1:]
			}
		}
		return nil
	}}, 2, tile.Out(records), tile.In(x))
	return records
}

// positionsOf returns the last word of each record.
func positionsOf(records *tile.Tensor) *tile.Tensor {
	return records.Index(2, records.Dim(2)-1).Reinterpret(tensor.Int64)
}

// A list is records of so many words each.
type list struct {
	words []uint64
	width int
}

func (l list) len() int { return len(l.words) / l.width }

func (l list) at(i int) []uint64 { return l.words[i*l.width:][:l.width] }

func less(a, b []uint64) bool {
	for i, word := range a {
		if word != b[i] {
			return word < b[i]
		}
	}
	return false
}

func (l list) swap(i, j int) {
	a, b := l.at(i), l.at(j)
	for k := range a {
		a[k], b[k] = b[k], a[k]
	}
}

// sift restores a heap of n records, greatest first, below record i.
func (l list) sift(i, n int) {
	for child := 2*i + 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && less(l.at(child), l.at(child+1)) {
			child++
		}
		if !less(l.at(i), l.at(child)) {
			return
		}
		l.swap(i, child)
	}
}

const stepsPerLevel, recordsPerTick = 4, 256

// takeLeast fills l with the least of some records, in order.
func (l list) takeLeast(from []uint64, ticker tile.Ticker) {
	n := l.len()
	siftSteps := stepsPerLevel * l.width * bits.Len(uint(n))
	from = from[copy(l.words, from):]
	for i := n/2 - 1; i >= 0; i-- {
		ticker.Tick(siftSteps)
		l.sift(i, n)
	}
	greatest := l.at(0)
	for batch := range slices.Chunk(from, recordsPerTick*l.width) {
		ticker.Tick(len(batch))
		for ; len(batch) > 0; batch = batch[l.width:] {
			if less(batch[:l.width], greatest) {
				ticker.Tick(siftSteps)
				copy(greatest, batch)
				l.sift(0, n)
			}
		}
	}
	for n--; n > 0; n-- {
		ticker.Tick(siftSteps)
		l.swap(0, n)
		l.sift(0, n)
	}
}

// merge fills l with two ordered runs of records.
func (l list) merge(a, b []uint64) {
	for i := range l.len() {
		if len(a) == 0 || len(b) > 0 && less(b[:l.width], a) {
			a, b = b, a
		}
		a = a[copy(l.at(i), a):]
	}
}
