package gather

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/tilelib/combine"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A codelet serves the indices that fall in a block of the table. Its operands
// are the values, the block, whose Origin is its first row, and the indices.
type codelet struct {
	// bounds are the sizes of the whole table's row dimensions.
	bounds []int
	// partial is set if other blocks hold some of the rows.
	partial bool
	// fold puts the values in the table. It is nil for taking them out.
	fold combine.Func
}

func (c *codelet) Run(o []tile.Operand) error {
	if c.partial {
		clear(o[0].Data)
	}
	if o[2].DType == tensor.Int32 {
		return serve[int32](c, o)
	}
	return serve[int64](c, o)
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

type walker[I int32 | int64] struct {
	*codelet
	values, table, indices *tile.Operand
	coordinates            []I
	outer, run             int
	// steps is the work done since the last tick.
	steps int
}

const stepsPerIndex, stepsPerTick = 16, 1 << 16

func serve[I int32 | int64](c *codelet, o []tile.Operand) error {
	w := walker[I]{codelet: c, values: &o[0], table: &o[1], indices: &o[2], coordinates: tile.Elements[I](&o[2])}
	w.outer, w.run = runOf(o)
	return w.walk(0, 0, 0, 0)
}

// step is an operand's stride, or 0 where it is repeated.
func step(o *tile.Operand, dim int) int {
	if o.Shape[dim] == 1 {
		return 0
	}
	return o.Strides[dim]
}

// walk loops over a dimension, from an offset in each operand.
func (w *walker[I]) walk(dim, value, table, index int) error {
	valueStep, tableStep, indexStep := step(w.values, dim), step(w.table, dim), step(w.indices, dim)
	size, offset := w.values.DType.Size(), 0
	for i := range w.values.Shape[dim] {
		var err error
		if dim+1 < w.outer {
			err = w.walk(dim+1, value, table, index)
		} else if i == 0 || indexStep != 0 {
			offset, err = w.locate(index)
		}
		if err != nil {
			return err
		}
		if w.steps += stepsPerIndex + w.run; w.steps > stepsPerTick {
			w.values.Tick(w.steps)
			w.steps = 0
		}
		if dim+1 == w.outer && offset != elsewhere {
			w.fold.Move(w.table.Data[(table+offset)*size:][:w.run], w.values.Data[value*size:][:w.run], w.table.Journal)
		}
		value, table, index = value+valueStep, table+tableStep, index+indexStep
	}
	return nil
}

// elsewhere is the offset of a row that another block holds.
const elsewhere = -1

// locate returns the offset in the block of the row that an index names.
func (w *walker[I]) locate(index int) (int, error) {
	rank, offset, held := len(w.values.Shape), 0, true
	for k, bound := range w.bounds {
		given := int64(w.coordinates[index+k*w.indices.Strides[rank]])
		if given < -int64(bound) || given >= int64(bound) {
			return 0, errors.Errorf("index %d is out of range for an axis of size %d", given, bound)
		}
		position := int(given) - w.table.Origin[k]
		if given < 0 {
			position += bound
		}
		held = held && position >= 0 && position < w.table.Shape[rank+k]
		offset += position * w.table.Strides[rank+k]
	}
	if !held {
		return elsewhere, nil
	}
	return offset, nil
}
