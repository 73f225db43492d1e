package reduce

import (
	"math"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// The host folds and searches float32 down the columns of a matrix, a vector of columns at a time.
// Work of another shape is brought to that one: small matrices are set side by side, and narrow rows joined.

const (
	// wideRow is how many columns keep a core's vector units busy.
	wideRow = 32
	// A matrix of up to smallMatrix elements costs less to copy than a call of its own.
	smallMatrix = 128
	// From leastSummedLine on, adjacent elements are summed faster where they lie.
	leastSummedLine = 24
	// A vertex's scratch memory has room for so many elements of those, after two chunks.
	copiedElements = wideRow * smallMatrix
	hostScratch    = 2*chunk + copiedElements
)

// A stack is an operand of count matrices. One of rank 2 has matrices of one column.
type stack struct {
	*tile.Operand
	count, rows, columns int
}

func stackOf(o *tile.Operand) stack {
	return stack{o, o.Shape[0], o.Shape[1], intmath.Product(o.Shape[2:])}
}

func (s stack) isWorthCopying() bool {
	return s.columns < wideRow && s.rows*s.columns <= smallMatrix && s.count*s.columns >= wideRow
}

// eachStrip visits all the columns, up to a chunk at a time: those of x are numbered from first to end.
func (s stack) eachStrip(scratch []float32, visit func(first, end int, x matrix[float32])) {
	data := tile.Elements[float32](s.Operand)
	if !s.isWorthCopying() {
		for i := range s.count {
			for j := 0; j < s.columns; j += chunk {
				first, width := i*s.columns+j, min(chunk, s.columns-j)
				s.Tick(s.rows * width)
				visit(first, first+width, matrix[float32]{data[i*s.Strides[0]+j:], s.rows, s.Strides[1]})
			}
		}
		return
	}
	room, step := scratch[2*chunk:], min(copiedElements/s.rows, chunk)/s.columns&^(wideRow-1)
	for i := 0; i < s.count; i += step {
		count := min(step, s.count-i)
		width := count * s.columns
		s.Tick(s.rows * width)
		kernel.CopyStrided(raw.Bytes(room), raw.Bytes(data[i*s.Strides[0]:]), tensor.Float32.Size(),
			[]int{s.rows, count, s.columns}, []int{width, s.columns, 1}, []int{s.Strides[1], s.Strides[0], 1})
		visit(i*s.columns, i*s.columns+width, matrix[float32]{room, s.rows, width})
	}
}

// rowsToJoin returns how many adjacent rows of a matrix to take for one.
func rowsToJoin(x matrix[float32], columns int) int {
	const leastRows, widest = 4, 8 * wideRow
	joined := 1
	for x.stride == columns && joined*columns%wideRow != 0 && 2*joined*columns <= widest && 2*joined*leastRows <= x.rows {
		joined *= 2
	}
	return joined
}

// A columnFolder is a folder whose fold the kernel has.
type columnFolder struct {
	folder[float32]
	// elements takes in elements, and merging partial totals.
	elements, merging kernel.Fold
}

func (s stage) hostVertex() func([]tile.Operand) error {
	f := &columnFolder{folder: folder[float32]{s, &float32Vectors}}
	switch s.fold {
	case Sum, Mean, LogSum:
		f.elements, f.merging = kernel.FoldSum, kernel.FoldSum
	case L2, SumSquare:
		f.elements, f.merging = kernel.FoldSquares, kernel.FoldSum
	case Max:
		f.elements, f.merging = kernel.FoldMax, kernel.FoldMax
	case Min:
		f.elements, f.merging = kernel.FoldMin, kernel.FoldMin
	default:
		return f.folder.run
	}
	return f.run
}

func (f *columnFolder) run(o []tile.Operand) error {
	in, out, scratch := stackOf(&o[1]), tile.Elements[float32](&o[0]), tile.Elements[float32](&o[2])
	areLines, isSum := len(in.Shape) == 2, f.merging == kernel.FoldSum
	switch {
	case areLines && isSum && in.rows >= leastSummedLine && in.rows <= kernel.LongestShortRow:
		f.sumLines(out, in)
	case in.rows == 0 || areLines && !in.isWorthCopying():
		return f.folder.run(o)
	case isSum && in.isWorthCopying():
		in.eachStrip(scratch, func(first, end int, x matrix[float32]) { f.sumCopy(out[first:end], x.data[:x.rows*x.stride]) })
	default:
		in.eachStrip(scratch, func(first, end int, x matrix[float32]) { f.columns(out[first:end], x, scratch) })
	}
	f.finishTotals(out)
	return nil
}

func (f *columnFolder) sumLines(totals []float32, in stack) {
	for first := 0; first < len(totals); first += chunk {
		part, x := totals[first:min(first+chunk, len(totals))], tile.Elements[float32](in.Operand)[first*in.Strides[0]:]
		in.Tick(len(part) * in.rows)
		kernel.SumShortRows(part, x, in.rows, in.Strides[0], f.elements == kernel.FoldSquares)
	}
}

// sumCopy overwrites a dense matrix, which lets it add in pairs.
func (f *columnFolder) sumCopy(totals, x []float32) {
	if f.elements == kernel.FoldSquares {
		kernel.Mul(x, x, x)
	}
	kernel.SumInPairs(totals, x)
}

func (f *columnFolder) columns(totals []float32, x matrix[float32], scratch []float32) {
	n, joined := len(totals), rowsToJoin(x, len(totals))
	if joined == 1 {
		f.inBlocks(totals, x, scratch)
		return
	}
	wide, rows := scratch[chunk:][:joined*n], x.rows/joined
	f.inBlocks(wide, matrix[float32]{x.data, rows, len(wide)}, scratch)
	copy(totals, wide)
	f.merging.Columns(totals, wide[n:], joined-1, n)
	f.elements.Columns(totals, x.data[rows*len(wide):], x.rows%joined, n)
}

// inBlocks sets totals, and keeps rounding errors to the root of the number of rows.
func (f *columnFolder) inBlocks(totals []float32, x matrix[float32], scratch []float32) {
	const leastBlock = 64
	block, partial := max(leastBlock, int(math.Sqrt(float64(x.rows)))), totals
	for first := 0; first < x.rows; first += block {
		start, rows := first, min(block, x.rows-first)
		if f.elements == kernel.FoldSquares {
			clear(partial)
		} else {
			copy(partial, x.data[first*x.stride:])
			start++
		}
		if left := first + rows - start; left > 0 {
			f.elements.Columns(partial, x.data[start*x.stride:], left, x.stride)
		}
		if first > 0 {
			f.merging.Columns(totals, partial, 1, 0)
		}
		partial = scratch[:len(totals)]
	}
}

// searchOnHost is the vertex for float32, with scratch memory as its last operand.
func (s Search) searchOnHost(o []tile.Operand) error {
	best, found := tile.Elements[float32](&o[0]), tile.Elements[int64](&o[1])
	in, scratch := stackOf(&o[2]), tile.Elements[float32](&o[4])
	in.eachStrip(scratch, func(first, end int, x matrix[float32]) { s.columns(best[first:end], found[first:end], x, scratch) })
	renumber(o)
	return nil
}

// columns sets found to the row of each column's winner, and best to the winner.
func (s Search) columns(best []float32, found []int64, x matrix[float32], scratch []float32) {
	n, joined := len(best), rowsToJoin(x, len(best))
	rows, winners := x.rows/joined, scratch[:joined*n]
	kernel.ColumnSearch(s).Find(winners, scratch[chunk:][:len(winners)], x.data, rows, joined*x.stride)
	if joined == 1 {
		for column, row := range winners {
			best[column], found[column] = x.data[int(row)*x.stride+column], int64(row)
		}
		return
	}
	for column := range n {
		at := int(winners[column]) * joined
		for k := 1; k < joined; k++ {
			at = s.better(x, column, at, int(winners[k*n+column])*joined+k)
		}
		for row := rows * joined; row < x.rows; row++ {
			at = s.better(x, column, at, row)
		}
		best[column], found[column] = x.data[at*x.stride+column], int64(at)
	}
}

// better returns the one of two rows that wins in a column.
func (s Search) better(x matrix[float32], column, i, j int) int {
	a, b := x.data[i*x.stride+column], x.data[j*x.stride+column]
	if s.Least {
		a, b = -a, -b
	}
	switch aIsNaN, bIsNaN := a != a, b != b; {
	case a > b || aIsNaN && !bIsNaN:
		return i
	case b > a || bIsNaN && !aIsNaN:
		return j
	case s.Last:
		return max(i, j)
	}
	return min(i, j)
}
