package kernel

// StreamArgs describes a product of a few rows of A with a block of B, which is one of a long
// run of blocks that come from memory. All three matrices are row-major, and A is M by K.
type StreamArgs struct {
	M, N, K       int
	A, B, C       []float32
	LDA, LDB, LDC int
	// Halves may stand for B. Their Scratch must have room for all of it.
	Halves Halves
	// Next, which may be empty, is brought into the cache at an even pace during the product.
	Next []byte
}

// DotRows computes C = A*Bᵀ, where B is N by K. Any of M, N and K may be zero.
func DotRows(p *StreamArgs) {
	if p.M > 0 && p.N > 0 {
		p.mustFit(p.N, p.K)
		dotRows(p)
	}
}

// MixRows adds A*B to C, where B is K by N. Any of M, N and K may be zero.
func MixRows(p *StreamArgs) {
	if p.M > 0 && p.N > 0 && p.K > 0 {
		p.mustFit(p.K, p.N)
		mixRows(p)
	}
}

func (p *StreamArgs) mustFit(rowsOfB, columnsOfB int) {
	extent(0).along(p.N, 1).along(p.M, p.LDC).mustFit("C", len(p.C))
	if p.K != 0 {
		extent(0).along(p.K, 1).along(p.M, p.LDA).mustFit("A", len(p.A))
		b := extent(0).along(columnsOfB, 1).along(rowsOfB, p.LDB)
		if p.Halves.Data == nil {
			b.mustFit("B", len(p.B))
			return
		}
		b.mustFit("B", len(p.Halves.Data))
		extent(rowsOfB*columnsOfB-1).mustFit("the scratch of Halves", len(p.Halves.Scratch))
	}
}

// widened returns the same product with a B of floats.
func (p *StreamArgs) widened(rowsOfB, columnsOfB int) StreamArgs {
	wide := *p
	if p.Halves.Data != nil {
		wide.B, wide.LDB, wide.Halves = p.Halves.Widen(rowsOfB, columnsOfB, p.LDB), columnsOfB, Halves{}
	}
	return wide
}

// ExpRows is the part of a softmax that can be done on a piece of each row. It raises largest[i]
// to the greatest of the n elements of row i, replaces each with e^(x-largest[i]), and sets
// totals[i] to their sum. That is NaN if the row holds NaN or +Inf, and largest[i] then means nothing.
func ExpRows(x []float32, n, stride int, largest, totals []float32) {
	mustMatch("totals", len(totals), len(largest))
	if n == 0 || len(totals) == 0 {
		clear(totals)
		return
	}
	extent(0).along(n, 1).along(len(totals), stride).mustFit("x", len(x))
	expRows(x, n, stride, largest, totals)
}

// RotateArgs describes turning the first pairs of some rows, all by the same angles.
type RotateArgs struct {
	Rows                 int
	Dst, Src             []float32
	DstStride, SrcStride int
	// Cos and Sin have an element for each pair.
	Cos, Sin []float32
	// Interleaved pairs each even element with the next. Otherwise element i goes with i+len(Cos).
	Interleaved bool
}

// Rotate turns each pair (a, b) into (a*cos - b*sin, a*sin + b*cos).
func Rotate(p *RotateArgs) {
	mustMatch("Sin", len(p.Sin), len(p.Cos))
	if p.Rows == 0 || len(p.Cos) == 0 {
		return
	}
	row := extent(0).along(2*len(p.Cos), 1)
	row.along(p.Rows, p.DstStride).mustFit("Dst", len(p.Dst))
	row.along(p.Rows, p.SrcStride).mustFit("Src", len(p.Src))
	rotate(p)
}

func dotRowsPlain(given *StreamArgs) {
	p := given.widened(given.N, given.K)
	for m := range p.M {
		for j := range p.N {
			var total float64
			if p.K > 0 {
				total = dotPlain(p.A[m*p.LDA:][:p.K], p.B[j*p.LDB:][:p.K])
			}
			p.C[m*p.LDC+j] = float32(total)
		}
	}
}

func mixRowsPlain(given *StreamArgs) {
	p := given.widened(given.K, given.N)
	for m := range p.M {
		addRowTimesPanel(p.C[m*p.LDC:][:p.N], p.A[m*p.LDA:][:p.K], p.B, p.LDB)
	}
}

func expRowsPlain(x []float32, n, stride int, largest, totals []float32) {
	for i := range totals {
		row := x[i*stride:][:n]
		largest[i] = max(largest[i], maxOfPlain(row))
		totals[i] = float32(expAndSumPlain(row, row, largest[i]))
	}
}

// rotatePlain turns the pairs from the first on.
func rotatePlain(p *RotateArgs, first int) {
	step, apart := 1, len(p.Cos)
	if p.Interleaved {
		step, apart = 2, 1
	}
	for i := first; i < len(p.Cos); i++ {
		cos, sin := p.Cos[i], p.Sin[i]
		for row := range p.Rows {
			x, y := p.Src[row*p.SrcStride+i*step:], p.Dst[row*p.DstStride+i*step:]
			a, b := x[0], x[apart]
			y[0], y[apart] = a*cos-b*sin, a*sin+b*cos
		}
	}
}
