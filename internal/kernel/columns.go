package kernel

// The functions here work down the columns of a matrix x, whose rows lie stride apart and are
// as long as the other slices.

// Fold is a way to take an element into a running total.
type Fold uint8

// The folds. FoldSquares rounds each square, so that all processors agree with NumPy. FoldMax and FoldMin keep NaN.
const (
	FoldSum Fold = iota
	FoldSquares
	FoldMax
	FoldMin
)

// Columns folds each column, from the top, into its total.
func (f Fold) Columns(totals, x []float32, rows, stride int) {
	if hasColumns(x, rows, len(totals), stride) {
		foldColumns(f, totals, x, rows, stride)
	}
}

// SumInPairs sets totals to the sums of the columns of a dense matrix, which it overwrites.
// Rounding errors grow with the logarithm of the number of rows.
func SumInPairs(totals, x []float32) {
	for rows := len(x) / len(totals); rows > 1; rows -= rows / 2 {
		upper := x[:rows/2*len(totals)]
		Add(upper, upper, x[(rows-rows/2)*len(totals):][:len(upper)])
	}
	copy(totals, x)
}

// AddDeviations adds the differences of each column from its center to sums, and their squares to squares.
func AddDeviations(sums, squares, centers, x []float32, rows, stride int) {
	mustMatch("sums", len(sums), len(centers))
	mustMatch("squares", len(squares), len(centers))
	if hasColumns(x, rows, len(centers), stride) {
		addDeviations(sums, squares, centers, x, rows, stride)
	}
}

// ColumnSearch looks for the greatest element of each column. NaN beats every number.
type ColumnSearch struct {
	// Least looks for the least instead, and Last settles ties for the later row.
	Least, Last bool
}

// mostSearched is the most rows that floats can number.
const mostSearched = 1 << 24

// Find sets found to the row of each column's winner, as a float. It uses best for scratch memory.
func (s ColumnSearch) Find(found, best, x []float32, rows, stride int) {
	mustMatch("best", len(best), len(found))
	if rows > mostSearched {
		mismatch("a column", rows, mostSearched)
	}
	if !hasColumns(x, rows, len(found), stride) {
		return
	}
	// The search starts from the end that wins ties.
	walk := rowWalk{sign: 1, step: 1}
	if s.Least {
		walk.sign = -1
	}
	if s.Last {
		walk.first, walk.step = rows-1, -1
	}
	binary(opMul, best, x[walk.first*stride:][:len(best)], []float32{walk.sign})
	for i := range found {
		found[i] = float32(walk.first)
	}
	searchColumns(found, best, x, rows, stride, walk)
}

// A rowWalk goes up or down a matrix, and multiplies what it reads by sign.
type rowWalk struct {
	first, step int
	sign        float32
}

// hasColumns checks that x holds a matrix, and reports whether that has any elements.
func hasColumns(x []float32, rows, columns, stride int) bool {
	if rows == 0 || columns == 0 {
		return false
	}
	extent(0).along(rows, stride).along(columns, 1).mustFit("x", len(x))
	return true
}

func foldColumnsPlain(f Fold, totals, x []float32, rows, stride int) {
	for row := range rows {
		line := x[row*stride:][:len(totals)]
		if f != FoldSquares {
			binaryPlain([...]binaryOp{FoldSum: opAdd, FoldMax: opMax, FoldMin: opMin}[f], totals, totals, line)
			continue
		}
		for i, v := range line {
			totals[i] += float32(v * v)
		}
	}
}

func addDeviationsPlain(sums, squares, centers, x []float32, rows, stride int) {
	for row := range rows {
		for i, v := range x[row*stride:][:len(centers)] {
			d := v - centers[i]
			sums[i] += d
			squares[i] += d * d
		}
	}
}

func searchColumnsPlain(found, best, x []float32, rows, stride int, walk rowWalk) {
	for row := walk.first; row >= 0 && row < rows; row += walk.step {
		for i, v := range x[row*stride:][:len(best)] {
			v *= walk.sign
			if !(v <= best[i]) && !isNaN(best[i]) {
				best[i], found[i] = v, float32(row)
			}
		}
	}
}

func isNaN(x float32) bool { return x != x }
