package gather

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/tilelib/combine"
	"github.com/inlay/inlay/tile"
)

// A codelet serves the indices that fall in a block of the table. Its operands
// are the values, the block, whose Origin is its first row, and the indices.
type codelet struct {
	// bounds are the sizes of the whole table's row dimensions.
	bounds []int
	// partial is set if other blocks hold some of the rows.
	partial bool
	// puts is set if the values go into the table. They replace what is there, unless there is a fold.
	puts bool
	fold combine.Op
	// foldRun is the fold, or the replacement, of a run of elements.
	foldRun combine.Func
}

func (c *codelet) Run(o []tile.Operand) error {
	if c.partial {
		clear(o[0].Data)
	}
	w := walker{codelet: c, values: &o[0], table: &o[1], indices: &o[2]}
	w.outer, w.run = runOf(o)
	return w.walk(0, cursor{})
}

func (c *codelet) Cycles(target *tile.Target, o []tile.Operand) int {
	const cyclesPerCoordinate = 4
	outer, run := runOf(o)
	return target.VertexCycles(intmath.Product(o[0].Shape[:outer]), float64(cyclesPerCoordinate*len(c.bounds)+intmath.CeilDiv(run, target.VectorBytes)))
}

// runOf finds the innermost dimensions that one index moves as a run of bytes.
// It returns how many dimensions are left, at least one, and the run's length.
func runOf(o []tile.Operand) (outer, bytes int) {
	values, table, indices := &o[0], &o[1], &o[2]
	run := 1
	for outer = len(values.Shape); outer > 1; outer-- {
		d := outer - 1
		if values.Shape[d] > 1 && (indices.Shape[d] > 1 || values.Strides[d] != run || table.Strides[d] != run) {
			break
		}
		run *= values.Shape[d]
	}
	return outer, run * values.DType.Size()
}
