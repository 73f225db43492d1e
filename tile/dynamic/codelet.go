package dynamic

import (
	"encoding/binary"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/combine"
	"github.com/inlay/inlay/tile"
)

// A codelet is what all the vertices of an access have in common.
type codelet struct {
	// fold is nil for reading.
	fold        combine.Func
	axes, shape []int
	// loops has the dimensions from the outermost in memory to the innermost.
	loops []loop
}

type loop struct {
	dim int
	// start is the position of the dimension's start in the index, or negative if it is not sliced.
	start int
	// indexStep is how far each step moves the starts in the index.
	indexStep int
}

// A task moves what a block of the tensor has of a box of the window. Its
// operands are the block, that box of the slice if there is one, and the index.
type task struct {
	*codelet
	window split.Box
	// partial is set if the task must leave zeros where other blocks have the elements.
	partial bool
}

func (t *task) Run(o []tile.Operand) error {
	w := walker{task: t, block: &o[0], slice: &o[1], index: &o[2]}
	for i := range w.index.Len() {
		axis := t.axes[i%len(t.axes)]
		if start := w.start(i); start >= uint64(t.shape[axis]) {
			var given any = start
			if w.index.DType.IsSigned() {
				given = int64(start)
			}
			return errors.Errorf("index %d is out of range for axis %d of size %d", given, axis, t.shape[axis])
		}
	}
	if t.partial {
		clear(w.slice.Data)
	}
	w.findRun()
	w.walk(0, 0, 0, 0)
	return nil
}

func (t *task) Cycles(target *tile.Target, o []tile.Operand) int {
	const cyclesPerStart, cyclesPerRun = 6, 2
	w := walker{task: t, block: &o[0], slice: &o[1]}
	w.findRun()
	size, runs, run := o[0].DType.Size(), 1, w.run
	for i, l := range t.loops[:w.outer] {
		n := min(o[0].Shape[l.dim], t.window.End[l.dim]-t.window.Begin[l.dim])
		if i == w.outer-1 && w.continues(l.dim) {
			run *= n
		} else {
			runs *= n
		}
	}
	cycles := runs*(cyclesPerRun+intmath.CeilDiv(run*size, target.VectorBytes)) + o[2].Len()*cyclesPerStart
	if t.partial {
		cycles += o[1].Len() * size / target.VectorBytes
	}
	return target.VertexCycles(cycles, 1)
}

type walker struct {
	*task
	block, slice, index *tile.Operand
	// The loops from outer on are not sliced, and make one run of elements in both operands.
	outer, run int
}

// start returns an element of the index. A negative one becomes too large for any axis.
func (w *walker) start(i int) uint64 {
	var bytes [8]byte
	size := w.index.DType.Size()
	copy(bytes[:], w.index.Data[i*size:][:size])
	value, unused := binary.LittleEndian.Uint64(bytes[:]), 64-8*size
	if w.index.DType.IsSigned() {
		return uint64(int64(value<<unused) >> unused)
	}
	return value
}

func (w *walker) findRun() {
	for w.outer, w.run = len(w.loops), 1; w.outer > 0; w.outer-- {
		l := w.loops[w.outer-1]
		if l.start >= 0 || l.indexStep > 0 || w.block.Shape[l.dim] > 1 && !w.continues(l.dim) {
			return
		}
		w.run *= w.block.Shape[l.dim]
	}
}

// continues reports whether each step along a dimension starts where the run ends.
func (w *walker) continues(dim int) bool {
	return w.block.Strides[dim] == w.run && (w.slice.Strides == nil || w.slice.Strides[dim] == w.run)
}

// walk runs a loop from an offset in each operand.
func (w *walker) walk(level, block, slice, index int) {
	if level == w.outer {
		w.move(block, slice, w.run)
		return
	}
	l := w.loops[level]
	origin, held := w.block.Origin[l.dim], w.block.Shape[l.dim]
	if l.start < 0 {
		w.steps(level, block, slice, index+origin*l.indexStep, 0, 0, held)
		return
	}
	// The window may wrap, so it is tried where it starts and one length earlier.
	first := int(w.start(index+l.start)) + w.window.Begin[l.dim] - origin
	for _, first := range [2]int{first, first - w.shape[l.dim]} {
		begin, end := max(first, 0), min(first+w.window.End[l.dim]-w.window.Begin[l.dim], held)
		if begin < end {
			w.steps(level, block, slice, index, begin, begin-first, end-begin)
		}
	}
}

// steps takes count steps of a loop, from a position in the block and one in the slice.
func (w *walker) steps(level, block, slice, index, inBlock, inSlice, count int) {
	l := w.loops[level]
	blockStep, sliceStep := w.block.Strides[l.dim], 0
	if w.slice.Strides != nil {
		sliceStep = w.slice.Strides[l.dim]
	}
	block, slice = block+inBlock*blockStep, slice+inSlice*sliceStep
	if level == w.outer-1 && w.continues(l.dim) {
		w.move(block, slice, count*w.run)
		return
	}
	for i := range count {
		w.walk(level+1, block+i*blockStep, slice+i*sliceStep, index+i*l.indexStep)
	}
}

func (w *walker) move(block, slice, elements int) {
	size := w.block.DType.Size()
	held := w.block.Data[block*size:][:elements*size]
	var given []byte
	if len(w.slice.Data) > 0 {
		given = w.slice.Data[slice*size:][:elements*size]
	}
	w.fold.Move(held, given, w.block.Journal)
}
