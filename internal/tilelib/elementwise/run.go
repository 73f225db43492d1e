package elementwise

import (
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/tile"
)

// An evaluation works through the elements of one vertex, a chunk at a time.
// A chunk is part of a long row, or several short rows.
type evaluation struct {
	*program
	out     *tile.Operand
	in      []tile.Operand
	scratch []byte
	// registerBytes is the distance between registers.
	registerBytes int
	// rows and columns are the sizes of the two innermost loops, and chunkRows
	// and chunkColumns those of a full chunk.
	rows, columns, chunkRows, chunkColumns int
	// varying has a bit for each input that is not one element throughout a chunk.
	// A value that depends on none of those is computed as a single element.
	varying uint64
	// direct has a bit for each input whose chunks are read where they lie.
	direct uint64
	// starts holds where the chunk begins in each input, in bytes.
	starts [expr.MaxInputs]int
}

// run takes the output, the inputs, and the scratch memory for chunks of the given length.
func (p *program) run(operands []tile.Operand, chunk int) error {
	last := len(operands) - 1
	e := evaluation{program: p, out: &operands[0], in: operands[1:last], scratch: operands[last].Data, registerBytes: chunk * p.widest}
	e.shapeChunks(chunk)
	for _, v := range p.constants {
		copy(e.register(v, 1), v.data)
	}
	for plane := range e.out.Len() / (e.rows * e.columns) {
		for row := 0; row < e.rows; row += e.chunkRows {
			for column := 0; column < e.columns; column += e.chunkColumns {
				e.out.Tick(e.chunkRows * e.chunkColumns * len(p.steps))
				if err := e.chunk(plane, row, column); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// innerStrides returns the strides of the two innermost loops.
func innerStrides(o *tile.Operand) (row, column int) {
	last := len(o.Strides) - 1
	if last > 0 {
		row = o.Strides[last-1]
	}
	return row, o.Strides[last]
}

// leastRow is the shortest row that is worth a call of its own, to save
// repeating an input's element along it.
const leastRow = 128

func (e *evaluation) shapeChunks(chunk int) {
	shape := e.out.Shape
	e.rows, e.columns = 1, shape[len(shape)-1]
	if len(shape) > 1 {
		e.rows = shape[len(shape)-2]
	}
	e.chunkRows, e.chunkColumns = 1, min(e.columns, chunk)
	if e.columns <= chunk/2 && (e.columns < leastRow || !e.repeatsAlongRows()) {
		e.chunkRows = min(e.rows, chunk/e.columns)
	}
	for i, v := range e.inputs {
		if v.register == noRegister {
			continue
		}
		if row, column := innerStrides(&e.in[i]); column != 0 || row != 0 && e.chunkRows > 1 {
			e.varying |= 1 << i
		}
		if e.varying>>i&1 != 0 && e.isDense(&e.in[i]) {
			e.direct |= 1 << i
		}
	}
}

func (e *evaluation) repeatsAlongRows() bool {
	for i, v := range e.inputs {
		if v.register != noRegister {
			if row, column := innerStrides(&e.in[i]); column == 0 && row != 0 {
				return true
			}
		}
	}
	return false
}

// isDense reports whether the elements of a chunk lie side by side.
func (e *evaluation) isDense(o *tile.Operand) bool {
	row, column := innerStrides(o)
	return column == 1 && (e.chunkRows == 1 || row == e.columns)
}

// offset returns the position of an element, given that of its plane in row-major order.
func offset(o *tile.Operand, plane, row, column int) int {
	rowStride, columnStride := innerStrides(o)
	at := row*rowStride + column*columnStride
	for d := len(o.Shape) - 3; plane > 0; d-- {
		at += plane % o.Shape[d] * o.Strides[d]
		plane /= o.Shape[d]
	}
	return at
}

func (e *evaluation) register(v *value, n int) []byte {
	return e.scratch[v.register*e.registerBytes:][:n*v.size]
}

func (e *evaluation) chunk(plane, row, column int) error {
	rows, columns := min(e.chunkRows, e.rows-row), min(e.chunkColumns, e.columns-column)
	for i, v := range e.inputs {
		if v.register == noRegister {
			continue
		}
		start := offset(&e.in[i], plane, row, column) * v.size
		// The first chunk of a plane is a full one, so it serves for any later one with its start.
		if e.direct>>i&1 == 0 && (start != e.starts[i] || row+column == 0) {
			e.gather(v, e.in[i].Data[start:], rows, columns)
		}
		e.starts[i] = start
	}
	n, size := rows*columns, e.result.size
	dst := e.out.Data[offset(e.out, plane, row, column)*size:]
	if e.isDense(e.out) {
		return e.compute(dst[:n*size], n)
	}
	result := e.register(e.result, n)
	if err := e.compute(result, n); err != nil {
		return err
	}
	rowStride, columnStride := innerStrides(e.out)
	kernel.CopyStrided(dst, result, size, []int{rows, columns}, []int{rowStride, columnStride}, []int{columns, 1})
	return nil
}

// gather brings a chunk of an input to its register.
func (e *evaluation) gather(v *value, src []byte, rows, columns int) {
	if e.varying&v.sources == 0 {
		copy(e.register(v, 1), src)
		return
	}
	rowStride, columnStride := innerStrides(&e.in[v.input])
	dst := e.register(v, rows*columns)
	if columnStride == 0 {
		kernel.Repeat(dst, src, v.size, columns, rows, rowStride)
		return
	}
	kernel.CopyStrided(dst, src, v.size, []int{rows, columns}, []int{columns, 1}, []int{rowStride, columnStride})
}

// compute runs the steps on n elements. Only the last writes to the result, which may therefore be an input.
func (e *evaluation) compute(result []byte, n int) error {
	for i := range e.steps {
		s := &e.steps[i]
		count := n
		if e.varying&s.out.sources == 0 {
			count = 1
		}
		var in [3][]byte
		for k, v := range s.in {
			in[k] = e.read(v, count, s.takesScalars)
		}
		dst := result[:min(len(result), count*s.out.size)]
		if s.out != e.result {
			dst = e.register(s.out, count)
		}
		if err := s.run(dst, in[0], in[1], in[2]); err != nil {
			return err
		}
	}
	if e.varying&e.result.sources == 0 {
		fill(result, e.result.size)
	}
	return nil
}

// read returns n elements of a value, or one if all are the same and that will do.
func (e *evaluation) read(v *value, n int, scalarWillDo bool) []byte {
	switch {
	case v.input >= 0 && e.direct&v.sources != 0:
		return e.in[v.input].Data[e.starts[v.input]:][:n*v.size]
	case e.varying&v.sources != 0:
		return e.register(v, n)
	case scalarWillDo:
		return e.register(v, 1)
	}
	return fill(e.register(v, n), v.size)
}

// fill repeats the first size bytes of data throughout it.
func fill(data []byte, size int) []byte {
	kernel.Repeat(data, data, size, len(data)/size, 1, 0)
	return data
}
