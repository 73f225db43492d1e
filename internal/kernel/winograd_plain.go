package kernel

import "unsafe"

// A line is the values along one axis of a patch, a filter or a square.
type line [patchSide]float32

// evaluateInputs, evaluateTaps and interpolateSums are the three transforms along one axis.
func evaluateInputs(d line) line {
	const near2, far2 = nearPoint * nearPoint, farPoint * farPoint
	nearEven, nearOdd := d[4]-far2*d[2], nearPoint*(d[3]-far2*d[1])
	farEven, farOdd := d[4]-near2*d[2], farPoint*(d[3]-near2*d[1])
	return line{
		d[0] - (near2+far2)*d[2] + d[4], nearEven + nearOdd, nearEven - nearOdd,
		farEven + farOdd, farEven - farOdd, d[1] - (near2+far2)*d[3] + d[5],
	}
}

func evaluateTaps(g line) line {
	near, far := g[0]+nearPoint*nearPoint*g[2], g[0]+farPoint*farPoint*g[2]
	return line{g[0], near + nearPoint*g[1], near - nearPoint*g[1], far + farPoint*g[1], far - farPoint*g[1], g[2]}
}

func interpolateSums(m line) line {
	nearEven, nearOdd := (m[1]+m[2])*(1/nearDivisor), (m[1]-m[2])*(nearPoint/nearDivisor)
	farEven, farOdd := (m[3]+m[4])*(1.0/farDivisor), (m[3]-m[4])*(farPoint/farDivisor)
	return line{
		m[0] + nearEven + farEven, nearOdd + farOdd,
		nearPoint*nearPoint*nearEven + farPoint*farPoint*farEven, nearPoint*nearPoint*nearOdd + farPoint*farPoint*farOdd + m[5],
	}
}

// alongBoth transforms a matrix, given as columns, along both axes, and returns its rows.
func alongBoth(columns *[patchSide]line, transform func(line) line) (rows [patchSide]line) {
	for x := range columns {
		for y, value := range transform(columns[x]) {
			rows[y][x] = value
		}
	}
	for y := range rows {
		rows[y] = transform(rows[y])
	}
	return rows
}

func (b *winogradBlock) evaluatePatchPlain(square, plane int, pixels *patchPixels) {
	for c := range b.InChannels {
		var columns [patchSide]line
		for i, first := range pixels {
			columns[i%patchSide][i/patchSide] = unsafe.Slice(first, b.InChannels)[c]
		}
		rows := alongBoth(&columns, evaluateInputs)
		patches, _ := b.patchesOf(slab{plane, c})
		for point := range patchPoints {
			patches[point*b.patchStride+square*b.depth+c%b.depth] = rows[point/patchSide][point%patchSide]
		}
	}
}

// evaluateFiltersPlain fills a panel of filters for one row of points.
func (b *winogradBlock) evaluateFiltersPlain(filters []float32, s slab, column, depth, row int) {
	weights, ldb, tapStride := b.weightsOf(s, column)
	for i := range depth * Panel {
		taps := weights[i/Panel*ldb+i%Panel:]
		var across line
		for x := range 3 {
			across[x] = evaluateTaps(line{taps[x*tapStride], taps[(3+x)*tapStride], taps[(6+x)*tapStride]})[row]
		}
		for x, value := range evaluateTaps(across) {
			filters[x*b.filterStride+i] = value
		}
	}
}

func (b *winogradBlock) multiplySlabPlain(s slab, columns span) {
	patches, depth := b.patchesOf(s)
	g := GemmArgs{M: b.squares, N: columns.size(), K: depth, LDA: b.depth, LDB: Panel, PanelStride: depth * Panel, LDC: b.columns, Alpha: 1}
	for point := range patchPoints {
		for column := columns.first; point%patchSide == 0 && column < columns.end; column += Panel {
			b.evaluateFiltersPlain(b.filters[(column-columns.first)*depth:], s, column, depth, point/patchSide)
		}
		g.A, g.B, g.C = patches[point*b.patchStride:], b.filters[point%patchSide*b.filterStride:], b.sums[point*b.sumStride:]
		if s != b.firstSlab() {
			g.Residual, g.ResidualStride = g.C, b.columns
		}
		gemm(&g)
	}
}

func (b *winogradBlock) interpolatePlain(squares []square, columns span) {
	for i := range squares {
		for column := columns.first; column < columns.end; column += Panel {
			b.interpolatePanel(&squares[i], b.sums[i*b.columns+column-columns.first:], column)
		}
	}
}

func (b *winogradBlock) interpolatePanel(s *square, sums []float32, column int) {
	var results [WinogradSide][WinogradSide][Panel]float32
	for j := range Panel {
		var columns [patchSide]line
		for point := range patchPoints {
			columns[point%patchSide][point/patchSide] = sums[point*b.sumStride+j]
		}
		rows := alongBoth(&columns, interpolateSums)
		for at := range WinogradSide * WinogradSide {
			results[at/WinogradSide][at%WinogradSide][j] = rows[at/WinogradSide][at%WinogradSide]
		}
	}
	for at := range s.height * s.width {
		y, x, out := at/s.width, at%s.width, s.corner
		out.at[1], out.at[2] = out.at[1]+y, out.at[2]+x
		e := Epilogue{Bias: b.Bias, Residual: b.Residual.from(out), Activation: b.Activation}
		e.finish(b.Output.from(out)[column:], results[y][x][:], 0, column)
	}
}
