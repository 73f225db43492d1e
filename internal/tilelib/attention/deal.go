package attention

import (
	"iter"

	"github.com/inlay/inlay/tile"
)

// A division cuts the work on each head of keys into pieces, in a way that depends only on its sample.
type division interface {
	pieces(s sample) int
	// cost is positive.
	cost(s sample, piece int) int64
}

func costOfHead(d division, s sample) (total int64) {
	for piece := range d.pieces(s) {
		total += d.cost(s, piece)
	}
	return total
}

// deal yields the heads of keys that a vertex works on, and which of their pieces. The pieces of all heads are
// laid end to end and cut into shares of even cost, and each belongs to the share that its middle is in.
func (j *job) deal(operands []tile.Operand, d division) iter.Seq2[head, span] {
	return func(yield func(head, span) bool) {
		lengths := tile.Elements[int32](&operands[lengthsOperand])
		// Samples of one length are taken as a run, so that a large batch need not be walked through.
		runs := max(len(lengths), 1)
		headsPerRun := j.batch / runs * j.keyHeads
		var total int64
		for run := range runs {
			total += int64(headsPerRun) * costOfHead(d, j.sampleOf(run, lengths))
		}
		share, shares := int64(operands[outOperand].Origin[0]), int64(j.shares)
		bound := func(share int64) int64 { return total/shares*share + total%shares*share/shares }
		begin, end := bound(share), bound(share+1)
		for run := 0; run < runs && end > 0; run++ {
			s := j.sampleOf(run, lengths)
			cost := costOfHead(d, s)
			for i := max(begin, 0) / max(cost, 1); cost > 0 && i < int64(headsPerRun) && i*cost < end; i++ {
				s.index = run + int(i)/j.keyHeads
				pieces := piecesBetween(d, s, begin-i*cost, end-i*cost)
				if pieces.size() > 0 && !yield(head{j, operands, s, int(i) % j.keyHeads}, pieces) {
					return
				}
			}
			begin -= int64(headsPerRun) * cost
			end -= int64(headsPerRun) * cost
		}
	}
}

// piecesBetween returns the pieces of a head whose middles are in a range of its cost.
func piecesBetween(d division, s sample, begin, end int64) (pieces span) {
	var before int64
	for piece := range d.pieces(s) {
		cost := d.cost(s, piece)
		if before+cost/2 < begin {
			pieces.begin++
		}
		if before+cost/2 < end {
			pieces.end++
		}
		before += cost
	}
	return pieces
}
