package gather

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A walker is one run of a codelet. It turns a batch of indices into offsets and then moves their
// values, so that the loop which misses the cache is short, and many of its loads are in flight.
type walker struct {
	*codelet
	values, table, indices *tile.Operand
	// outer and run are what runOf returns.
	outer, run int
	// offsets holds, in bytes, those of so many indices from a first one, which may serve many lines.
	located struct{ first, count int }
	offsets [batchIndices]int
	// steps is the work done since the last tick.
	steps int
}

const (
	batchIndices  = 512
	stepsPerIndex = 16
	stepsPerTick  = 1 << 16
	// longestBatch is the most bytes to move between ticks, unless one run is longer.
	longestBatch = 1 << 20
	// shortLine is a length that costs less to serve than to start on.
	shortLine = 16
	// elsewhere is the offset of a row that another block holds.
	elsewhere = -1
)

// A cursor is an offset, or a stride, in each operand.
type cursor struct{ value, table, index int }

func (c cursor) plus(steps int, stride cursor) cursor {
	return cursor{c.value + steps*stride.value, c.table + steps*stride.table, c.index + steps*stride.index}
}

// step is an operand's stride, or 0 where it is repeated.
func step(o *tile.Operand, dim int) int {
	if o.Shape[dim] == 1 {
		return 0
	}
	return o.Strides[dim]
}

func (w *walker) strideAlong(dim int) cursor {
	return cursor{step(w.values, dim), step(w.table, dim), step(w.indices, dim)}
}

// walk loops over a dimension.
func (w *walker) walk(dim int, at cursor) error {
	n, stride := w.values.Shape[dim], w.strideAlong(dim)
	if dim+1 == w.outer {
		return w.serveLines(at, n, stride, 1, cursor{})
	}
	if dim+2 == w.outer {
		length, inner := w.values.Shape[dim+1], w.strideAlong(dim+1)
		// Two loops over the same part of the table must put their values in order.
		mayExchange := !w.puts || stride.table != 0 || inner.table != 0
		if length < min(n, shortLine) && mayExchange {
			return w.serveLines(at, n, stride, length, inner)
		}
	}
	for i := range n {
		if err := w.walk(dim+1, at.plus(i, stride)); err != nil {
			return err
		}
	}
	return nil
}

// serveLines serves some lines of n indices, a batch of each in turn.
func (w *walker) serveLines(at cursor, n int, stride cursor, lines int, between cursor) error {
	most := batchIndices
	if w.run > longestBatch/batchIndices {
		most = max(longestBatch/w.run, 1)
	}
	for first := 0; first < n; first += most {
		count := min(most, n-first)
		for line := range lines {
			if err := w.serveBatch(count, at.plus(first, stride).plus(line, between), stride); err != nil {
				return err
			}
			w.steps += count * (stepsPerIndex + w.run)
			if w.steps > stepsPerTick {
				w.values.Tick(w.steps)
				w.steps = 0
			}
		}
	}
	return nil
}

func (w *walker) serveBatch(count int, at, stride cursor) error {
	if w.takesFromVector(stride) && w.takeFromVector(count, at) {
		return nil
	}
	offsets := w.offsets[:count]
	if w.located.first != at.index || w.located.count != count {
		var err error
		if w.indices.DType == tensor.Int32 {
			err = locate(w, offsets, tile.Elements[int32](w.indices)[at.index:], stride)
		} else {
			err = locate(w, offsets, tile.Elements[int64](w.indices)[at.index:], stride)
		}
		if err != nil {
			return err
		}
		w.located.first, w.located.count = at.index, count
	}
	w.move(offsets, at, stride.value)
	return nil
}

// takesFromVector reports whether a line is values[i] = table[indices[i]], of single words that have no gaps.
func (w *walker) takesFromVector(stride cursor) bool {
	rank := len(w.values.Shape)
	return !w.puts && !w.partial && len(w.bounds) == 1 && stride == cursor{1, 0, 1} &&
		w.run == 4 && w.values.DType.Size() == 4 && w.bounds[0] > 0 && w.table.Strides[rank] == 1
}

// takeFromVector serves such a line in one pass. It gives up at an index that is negative or too large.
func (w *walker) takeFromVector(count int, at cursor) bool {
	values, table := tile.Elements[uint32](w.values)[at.value:][:count], tile.Elements[uint32](w.table)[at.table:][:w.bounds[0]]
	if w.indices.DType == tensor.Int32 {
		return takeWords(values, table, tile.Elements[int32](w.indices)[at.index:])
	}
	return takeWords(values, table, tile.Elements[int64](w.indices)[at.index:])
}

//go:noinline
func takeWords[I int32 | int64](values, table []uint32, indices []I) bool {
	indices = indices[:len(values)]
	n, i := uint64(len(table)), 0
	for ; i < len(values)-3; i += 4 {
		a, b, c, d := uint64(indices[i]), uint64(indices[i+1]), uint64(indices[i+2]), uint64(indices[i+3])
		if a >= n || b >= n || c >= n || d >= n {
			return false
		}
		values[i], values[i+1], values[i+2], values[i+3] = table[a], table[b], table[c], table[d]
	}
	for ; i < len(values); i++ {
		if uint64(indices[i]) >= n {
			return false
		}
		values[i] = table[indices[i]]
	}
	return true
}

// An axis is one of the dimensions that an index chooses along.
type axis struct {
	// The block holds the positions from first, as many as held, of the table's bound. They lie stride bytes apart.
	bound, first, held, stride int
}

func (w *walker) axis(k int) axis {
	dim := len(w.values.Shape) + k
	return axis{w.bounds[k], w.table.Origin[k], w.table.Shape[dim], w.table.Strides[dim] * w.table.DType.Size()}
}

// locate sets the offsets, from where a line starts in the block, of the rows that some indices name.
func locate[I int32 | int64](w *walker, offsets []int, coordinates []I, stride cursor) error {
	along, k := stride.table*w.table.DType.Size(), 0
	if len(w.bounds) > 0 && setOffsets(offsets, coordinates, stride.index, along, w.axis(0)) {
		k++
	} else {
		for i := range offsets {
			offsets[i] = i * along
		}
	}
	for ; k < len(w.bounds); k++ {
		if err := addOffsets(offsets, coordinates[k*w.indices.Strides[len(w.values.Shape)]:], stride.index, w.axis(k)); err != nil {
			return err
		}
	}
	return nil
}

// setOffsets is the short way to start, with offsets that also move along the table. It gives up unless the block
// has the whole axis and each coordinate is a position on it.
//
//go:noinline
func setOffsets[I int32 | int64](offsets []int, coordinates []I, step, along int, a axis) bool {
	if a.held < a.bound {
		return false
	}
	at, start := 0, 0
	for i := range offsets {
		given := coordinates[at]
		if uint64(given) >= uint64(a.bound) {
			return false
		}
		offsets[i] = start + int(given)*a.stride
		at += step
		start += along
	}
	return true
}

func addOffsets[I int32 | int64](offsets []int, coordinates []I, step int, a axis) error {
	for i, offset := range offsets {
		given := int64(coordinates[i*step])
		position := given + int64(a.bound)&(given>>63) - int64(a.first)
		switch {
		case uint64(position) < uint64(a.held) && offset != elsewhere:
			offsets[i] = offset + int(position)*a.stride
		case given < -int64(a.bound) || given >= int64(a.bound):
			return outOfRange(given, a.bound)
		default:
			offsets[i] = elsewhere
		}
	}
	return nil
}

func outOfRange(index int64, size int) error {
	return errors.Errorf("index %d is out of range for an axis of size %d", index, size)
}

// move carries runs between a line of values and the rows at some offsets.
func (w *walker) move(offsets []int, at cursor, step int) {
	size := w.values.DType.Size()
	values, table := w.values.Data[at.value*size:], w.table.Data[at.table*size:]
	step *= size
	isJournaled := w.table.Journal != nil
	switch {
	case !w.puts:
		kernel.TakeRuns(values, table, offsets, step, w.run)
	case !isJournaled && w.fold == "":
		kernel.PutRuns(values, table, offsets, step, w.run)
	case !isJournaled && w.run == size && w.fold.Scatter(w.table.DType, values, table, offsets, step):
	default:
		for i, offset := range offsets {
			if offset != elsewhere {
				w.foldRun.Move(table[offset:][:w.run], values[i*step:][:w.run], w.table.Journal)
			}
		}
	}
}
