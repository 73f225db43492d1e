package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// These are as in package kernel, whose plain transforms say what the ones here compute.
const (
	squareSide, patchSide   = 4, 6
	nearPoint, farPoint     = 1 / math.Sqrt2, math.Sqrt2
	nearDivisor, farDivisor = -1.5, 6.0
)

func winograd() {
	evaluatePixels("evaluatePatch", patchSide, evaluateInputs)
	evaluatePixels("evaluateSquare", squareSide, evaluateOutputs)
	evaluateFilters()
	interpolateSquare()
}

// plusAndMinus turns even into even + point*odd, and odd into even - point*odd.
func plusAndMinus(point, even, odd, temp Register) {
	VMOVAPS(odd, temp)
	VFNMADD213PS(even, point, odd)
	VFMADD231PS(temp, point, even)
}

// evaluatePixels transforms the first so many rows and columns of a patch.
func evaluatePixels(name string, side int, transform func() []Register) {
	framedFunction(name, "func(p *patchArgs)")
	Load(Param("p"), block)
	field, half := fieldOf("patchArgs"), AllocLocal(patchSide*patchSide*vectorBytes+vectorBytes)
	pixels, channel, out, point, stride, halves := RSI, RCX, RDI, RDX, R8, R9
	alignedTo(halves, half)
	MOVQ(field("pixels"), pixels)
	MOVQ(field("first"), channel)
	MOVQ(field("out"), out)
	MOVQ(field("pointStride"), stride)
	for i, x := range []float64{nearPoint, farPoint, nearPoint * nearPoint, farPoint * farPoint, nearPoint*nearPoint + farPoint*farPoint} {
		VMOVUPS(splat(x), inputConstants()[i])
	}
	evaluate := func(mask Register) {
		for x := range side {
			for y := range side {
				MOVQ(at(pixels).Offset(8*(y*patchSide+x)), RBX)
				load(at(RBX).Idx(channel, 1), mask, vec(y))
			}
			for y, value := range transform() {
				VMOVUPS(value, at(halves).Offset((y*patchSide+x)*vectorBytes))
			}
		}
		MOVQ(out, point)
		for y := range patchSide {
			for x := range side {
				VMOVUPS(at(halves).Offset((y*patchSide+x)*vectorBytes), vec(x))
			}
			for _, value := range transform() {
				store(value, mask, at(point))
				ADDQ(stride, point)
			}
		}
	}
	bytesLeft := func() {
		MOVQ(field("end"), RBX)
		SUBQ(channel, RBX)
	}
	while(func() { bytesLeft(); CMPQ(RBX, U8(vectorBytes)) }, JGE, func() {
		evaluate(nil)
		ADDQ(U8(vectorBytes), channel)
		ADDQ(U8(vectorBytes), out)
	})
	if wide() && side == patchSide { // The input channels fill whole vectors only on AVX2.
		SHRQ(U8(2), RBX)
		unless(JE, func() {
			loadMask(tileMask(), RBX, point)
			evaluate(tileMask())
		})
	}
	leave()
}

// alignedTo points a register at the first whole vector of a local that has one to spare.
func alignedTo(pointer Register, local Mem) {
	LEAQ(local.Offset(vectorBytes-1), pointer)
	ANDQ(I8(-vectorBytes), pointer)
}

func inputConstants() []Register { return vecs(11, 5) }

// evaluateInputs transforms the first six registers, and returns where the results are.
func evaluateInputs() []Register {
	x, c := vecs(0, 9), inputConstants()
	near, far, near2, far2, both := c[0], c[1], c[2], c[3], c[4]
	VADDPS(x[4], x[0], x[0])
	VFNMADD231PS(x[2], both, x[0])
	VADDPS(x[1], x[5], x[5])
	VFNMADD231PS(x[3], both, x[5])
	VMOVAPS(x[4], x[6])
	VMOVAPS(x[3], x[7])
	VFNMADD231PS(x[2], far2, x[6])
	VFNMADD231PS(x[1], far2, x[7])
	VFNMADD231PS(x[2], near2, x[4])
	VFNMADD231PS(x[1], near2, x[3])
	plusAndMinus(near, x[6], x[7], x[8])
	plusAndMinus(far, x[4], x[3], x[8])
	return []Register{x[0], x[6], x[7], x[4], x[3], x[5]}
}

// evaluateOutputs is evaluateInputs for the first four registers, which hold a line of a square.
func evaluateOutputs() []Register {
	y, c := vecs(0, 9), inputConstants()
	for i, pair := range [][2]Register{{y[4], y[5]}, {y[6], y[7]}} {
		for parity, sum := range pair {
			VMOVAPS(y[parity], sum)
			VFMADD231PS(y[2+parity], c[2+i], sum)
		}
		plusAndMinus(c[i], pair[0], pair[1], y[8])
	}
	return []Register{y[0], y[4], y[5], y[6], y[7], y[3]}
}

func evaluateFilters() {
	function("evaluateFilters", "func(p *filterArgs)")
	Load(Param("p"), block)
	field := fieldOf("filterArgs")
	tapRows, tapStride, outs, stride := []Register{RSI, R10, R11}, R8, []Register{RDI, RDX}, R9
	near, far, near2, far2, point, point2 := vec(10), vec(11), vec(12), vec(13), vec(14), vec(15)
	MOVQ(field("weights"), tapRows[0])
	loadWithTriple(field("tapStride"), tapStride, RBX)
	LEAQ(at(tapRows[0]).Idx(RBX, 1), tapRows[1])
	LEAQ(at(tapRows[0]).Idx(RBX, 2), tapRows[2])
	MOVQ(field("out"), outs[0])
	loadWithTriple(field("pointStride"), stride, RBX)
	LEAQ(at(outs[0]).Idx(RBX, 1), outs[1])
	VMOVUPS(splat(nearPoint), near)
	VMOVUPS(splat(farPoint), far)
	VMOVUPS(splat(nearPoint*nearPoint), near2)
	VMOVUPS(splat(farPoint*farPoint), far2)

	// sweep has evaluate combine the three taps of each column, given their addresses.
	sweep := func(evaluate func(taps [3]Mem, to Register)) {
		repeat(RCX, field("depth"), func() {
			// The nine taps often share a cache set, so each line is read whole before the next.
			for x := range 3 {
				for v := range panelVectors() {
					var taps [3]Mem
					for y, row := range tapRows {
						taps[y] = rowsAt(row, tapStride, nil)[x].Offset(v * vectorBytes)
					}
					evaluate(taps, vec(3*v+x))
				}
			}
			for v := range panelVectors() {
				g := vecs(3*v, 3)
				VMOVAPS(g[0], vec(6))
				VMOVAPS(g[1], vec(7))
				VMOVAPS(g[0], vec(8))
				VFMADD231PS(g[2], near2, vec(6))
				VFMADD231PS(g[2], far2, vec(8))
				plusAndMinus(near, vec(6), vec(7), vec(9))
				plusAndMinus(far, vec(8), g[1], vec(9))
				for i, value := range []Register{g[0], vec(6), vec(7), vec(8), g[1], g[2]} {
					VMOVUPS(value, rowsAt(outs[i/3], stride, nil)[i%3].Offset(v*vectorBytes))
				}
			}
			for _, row := range tapRows {
				ADDQ(field("ldb"), row)
			}
			for _, out := range outs {
				ADDQ(U8(4*panelColumns), out)
			}
		})
		leave()
	}
	for _, end := range [][2]int{{0, 0}, {patchSide - 1, 2}} {
		CMPQ(field("row"), U8(end[0]))
		unless(JNE, func() { sweep(func(taps [3]Mem, to Register) { VMOVUPS(taps[end[1]], to) }) })
	}
	for i, x := range []float64{nearPoint, -nearPoint, farPoint, -farPoint} {
		CMPQ(field("row"), U8(i+1))
		unless(JNE, func() { VMOVUPS(splat(x), point); VMOVUPS(splat(x*x), point2) })
	}
	sweep(func(taps [3]Mem, to Register) {
		VMOVUPS(taps[0], to)
		VFMADD231PS(taps[1], point, to)
		VFMADD231PS(taps[2], point2, to)
	})
}

func interpolateSquare() {
	framedFunction("interpolateSquare", "func(p *squareArgs)")
	Load(Param("p"), block)
	rowBytes := patchSide * 4 * panelColumns
	field, half := fieldOf("squareArgs"), AllocLocal(squareSide*rowBytes+vectorBytes)
	sums, lower, stride, triple, halves := RSI, RDI, R8, R9, R10
	t := tile{squareSide, panelVectors(), false}
	column := func(v int) []Register { return []Register{t.sum(0, v), t.sum(1, v), t.sum(2, v), t.sum(3, v)} }
	alignedTo(halves, half)
	MOVQ(field("sums"), sums)
	IMUL3Q(U8(patchSide), field("pointStride"), stride)
	LEAQ(at(stride).Idx(stride, 2), triple)
	for x := range patchSide {
		LEAQ(at(sums).Idx(triple, 1), lower)
		for v := range t.vectors {
			interpolateSums(column(v), func(y int) Mem { return rowsAt([]Register{sums, lower}[y/3], stride, nil)[y%3].Offset(v * vectorBytes) })
			for y, value := range column(v) {
				VMOVUPS(value, at(halves).Offset(y*rowBytes+(t.vectors*x+v)*vectorBytes))
			}
		}
		ADDQ(field("pointStride"), sums)
	}
	repeat(RCX, field("height"), func() {
		for v := range t.vectors {
			interpolateSums(column(v), func(x int) Mem { return at(halves).Offset((t.vectors*x + v) * vectorBytes) })
		}
		t.finish(placement{row: U32(0), rows: field("width"), pointer: RBX})
		ADDQ(U32(rowBytes), halves)
		CMPQ(RCX, U8(1))
		unless(JE, func() { // A pointer never passes the last row.
			advanceField(storeField("out"), field("outRowStride"))
			CMPQ(storeField("residual"), U8(0))
			unless(JE, func() { advanceField(storeField("residual"), field("residualRowStride")) })
		})
	})
	leave()
}

func advanceField(pointer, step Mem) {
	MOVQ(step, RBX)
	ADDQ(RBX, pointer)
}

// interpolateSums transforms six sums in memory into four of the first eight registers.
func interpolateSums(y []Register, sum func(int) Mem) {
	nearEven, nearOdd, farEven, farOdd := vec(8), vec(9), vec(10), vec(11)
	for i, pair := range [][2]Register{{nearEven, nearOdd}, {farEven, farOdd}} {
		VMOVUPS(sum(2*i+1), vec(12))
		VMOVUPS(sum(2*i+2), vec(13))
		VADDPS(vec(13), vec(12), pair[0])
		VSUBPS(vec(13), vec(12), pair[1])
	}
	VMOVUPS(sum(0), y[0])
	VMOVUPS(sum(patchSide-1), y[3])
	for power, result := range y {
		near, far := []Register{nearEven, nearOdd}[power%2], []Register{farEven, farOdd}[power%2]
		start := VMULPS
		if power == 0 || power == squareSide-1 {
			start = VFMADD231PS
		}
		start(splat(math.Pow(nearPoint, float64(power))/nearDivisor), near, result)
		VFMADD231PS(splat(math.Pow(farPoint, float64(power))/farDivisor), far, result)
	}
}
