package embedding

import (
	"slices"

	"github.com/inlay/inlay/internal/intmath"
)

const (
	// batchTokens bounds a batch with its padding, unless it is one text.
	batchTokens = 1024
	// Lengths are rounded up to a multiple of this, so that fewer shapes are compiled.
	lengthStep = 4
)

// A row is a text in a batch.
type row struct {
	ids    []int64
	result *Embedding
}

func (e *encoder) paddedLength(r row) int {
	switch {
	case e.fixedLength > 0:
		return e.fixedLength
	case !e.hasMask:
		return len(r.ids)
	}
	return lowerLimit(intmath.RoundUp(len(r.ids), lengthStep), e.maxTokens)
}

// batches sorts the rows, longest first, and groups those that pad to one length.
func (e *encoder) batches(rows []row) (batches [][]row) {
	slices.SortStableFunc(rows, func(a, b row) int { return len(b.ids) - len(a.ids) })
	for len(rows) > 0 {
		length := e.paddedLength(rows[0])
		most := max(1, batchTokens/length)
		if e.fixedRows > 0 {
			most = e.fixedRows
		}
		count := 1
		for count < min(most, len(rows)) && e.paddedLength(rows[count]) == length {
			count++
		}
		batches = append(batches, rows[:count])
		rows = rows[count:]
	}
	return batches
}
