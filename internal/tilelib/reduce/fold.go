package reduce

import (
	"math"

	"github.com/inlay/inlay/tile"
)

const (
	// chunk is how many elements go through scratch memory at once.
	chunk = 1024
	// scratchRows is how many chunks a vertex needs.
	scratchRows = 3
)

// A folder is the vertex of a stage.
type folder[T number] struct {
	stage
	*vectors[T]
}

//go:noinline
func folding[T number](s stage, v *vectors[T]) func([]tile.Operand) error {
	return (&folder[T]{s, v}).run
}

// run reduces dimension 1 of its input, which has rank 2 or 3.
func (f *folder[T]) run(o []tile.Operand) error {
	out, in, scratch := tile.Elements[T](&o[0]), tile.Elements[T](&o[1]), tile.Elements[T](&o[2])
	shape, strides := o[1].Shape, o[1].Strides
	switch {
	case shape[1] == 0:
		fill(out, f.identity(f.fold))
	case len(shape) == 2:
		for i := range out {
			o[0].Tick(shape[1])
			out[i] = f.line(in[i*strides[0]:][:shape[1]], scratch)
		}
	default:
		for i := range shape[0] {
			for j := 0; j < shape[2]; j += chunk {
				o[0].Tick(shape[1] * min(chunk, shape[2]-j))
				f.columns(out[i*shape[2]+j:][:min(chunk, shape[2]-j)], matrix[T]{in[i*strides[0]+j:], shape[1], strides[1]}, scratch)
			}
		}
	}
	f.finishTotals(out)
	return nil
}

func (f *folder[T]) identity(op Op) T {
	switch op {
	case Prod:
		return 1
	case Max, LogSumExp:
		return f.lowest
	case Min:
		return f.highest
	}
	return 0
}

func (f *folder[T]) finishTotals(totals []T) {
	switch {
	case f.finish == Mean:
		// The mean of no integers stays 0.
		if f.count > 0 || isFloat[T]() {
			for i := range totals {
				totals[i] /= T(f.count)
			}
		}
	case isFloat[T]() && f.finish == L2:
		mapFloat64(totals, totals, math.Sqrt)
	case isFloat[T]() && f.finish == LogSum:
		mapFloat64(totals, totals, math.Log)
	}
}

// line folds adjacent elements.
func (f *folder[T]) line(x, scratch []T) T {
	switch f.fold {
	case Prod:
		return productOf(x)
	case Max:
		return f.maxOf(x, scratch)
	case Min:
		return f.minOf(x, scratch)
	case L2, SumSquare:
		return f.dot(x, x)
	case L1:
		return f.sumOfTerms(x, nil, scratch)
	}
	if !isFloat[T]() {
		x = shortened(x, scratch, f.add) // the order of integers is of no account
	} else if f.fold == LogSumExp {
		shift := scratch[len(scratch)-1:]
		shift[0] = finiteOrZero(f.maxOf(x, scratch))
		return T(float64(shift[0]) + math.Log(float64(f.sumOfTerms(x, shift, scratch))))
	}
	return f.sum(x)
}

// isFloat is a constant, so that integers carry no code for what only floats do.
func isFloat[T number]() bool { return T(1)/2 != 0 }

// sumOfTerms halves a long line, so that rounding errors grow with the logarithm of its length.
func (f *folder[T]) sumOfTerms(x, shift, scratch []T) T {
	if len(x) > chunk {
		return f.sumOfTerms(x[:len(x)/2], shift, scratch) + f.sumOfTerms(x[len(x)/2:], shift, scratch)
	}
	return f.sum(f.terms(x, shift, scratch[:len(x)]))
}

// terms returns what a sum adds up for the elements x, using room if they differ.
func (f *folder[T]) terms(x, shift, room []T) []T {
	switch f.fold {
	case L1:
		f.abs(room, x)
	case L2, SumSquare:
		f.mul(room, x, x)
	case LogSumExp:
		f.sub(room, x, shift)
		f.exp(room, room)
	default:
		return x
	}
	return room
}

type matrix[T number] struct {
	data         []T
	rows, stride int
}

// columns folds the rows of x into totals.
func (f *folder[T]) columns(totals []T, x matrix[T], scratch []T) {
	switch {
	case f.fold == Prod:
		combineRows(totals, x, f.mul)
	case f.fold == Max:
		combineRows(totals, x, f.max)
	case f.fold == Min:
		combineRows(totals, x, f.min)
	case isFloat[T]() && f.fold == LogSumExp:
		shift := scratch[2*len(totals):][:len(totals)]
		combineRows(shift, x, f.max)
		for i, largest := range shift {
			shift[i] = finiteOrZero(largest)
		}
		f.sumRows(totals, x, shift, scratch)
		mapFloat64(totals, totals, math.Log)
		f.add(totals, totals, shift)
	default:
		f.sumRows(totals, x, nil, scratch)
	}
}

//go:noinline
func combineRows[T number](totals []T, x matrix[T], combine func(dst, a, b []T)) {
	copy(totals, x.data)
	for i := 1; i < x.rows; i++ {
		combine(totals, totals, x.data[i*x.stride:][:len(totals)])
	}
}

// sumRows adds in blocks, so that rounding errors grow with the root of the number of rows.
func (f *folder[T]) sumRows(totals []T, x matrix[T], shift, scratch []T) {
	const leastBlock = 64
	n, block := len(totals), max(leastBlock, int(math.Sqrt(float64(x.rows))))
	room, partial := scratch[:n], totals
	for first := 0; first < x.rows; first += block {
		copy(partial, f.terms(x.data[first*x.stride:][:n], shift, room))
		for i := first + 1; i < min(first+block, x.rows); i++ {
			f.add(partial, partial, f.terms(x.data[i*x.stride:][:n], shift, room))
		}
		if first > 0 {
			f.add(totals, totals, partial)
		}
		partial = scratch[n : 2*n]
	}
}

// finiteOrZero gives a shift under which infinite elements yield infinities, and not NaN.
func finiteOrZero[T number](x T) T {
	if math.IsInf(float64(x), 0) {
		return 0
	}
	return x
}
