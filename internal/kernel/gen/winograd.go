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
	evaluatePatch()
	evaluateFilters()
	interpolateSquare()
}

// plusAndMinus turns even into even + point*odd, and odd into even - point*odd.
func plusAndMinus(point, even, odd, temp Register) {
	VMOVAPS(odd, temp)
	VFNMADD213PS(even, point, odd)
	VFMADD231PS(temp, point, even)
}

func evaluatePatch() {
	framedFunction("evaluatePatch", "func(p *patchArgs)")
	Load(Param("p"), block)
	field, half := fieldOf("patchArgs"), AllocLocal(patchSide*patchSide*vectorBytes+vectorBytes)
	pixels, channel, out, point, stride, halves := RSI, RCX, RDI, RDX, R8, R9
	alignedTo(halves, half)
	MOVQ(field("pixels"), pixels)
	MOVQ(field("first"), channel)
	MOVQ(field("out"), out)
	MOVQ(field("pointStride"), stride)
	for i, x := range []float64{nearPoint, farPoint, nearPoint * nearPoint, farPoint * farPoint, nearPoint*nearPoint + farPoint*farPoint} {
		VMOVUPS(splat(x), inputConstants[i])
	}
	while(func() { CMPQ(channel, field("end")) }, JL, func() {
		for x := range patchSide {
			for y := range patchSide {
				MOVQ(at(pixels).Offset(8*(y*patchSide+x)), RBX)
				VMOVUPS(at(RBX).Idx(channel, 1), vec(y))
			}
			for y, value := range evaluateInputs() {
				VMOVUPS(value, at(halves).Offset((y*patchSide+x)*vectorBytes))
			}
		}
		MOVQ(out, point)
		for y := range patchSide {
			for x := range patchSide {
				VMOVUPS(at(halves).Offset((y*patchSide+x)*vectorBytes), vec(x))
			}
			for _, value := range evaluateInputs() {
				VMOVUPS(value, at(point))
				ADDQ(stride, point)
			}
		}
		ADDQ(U8(vectorBytes), channel)
		ADDQ(U8(vectorBytes), out)
	})
	leave()
}

// alignedTo points a register at the first whole vector of a local that has one to spare.
func alignedTo(pointer Register, local Mem) {
	LEAQ(local.Offset(vectorBytes-1), pointer)
	ANDQ(I8(-vectorBytes), pointer)
}

var inputConstants = []Register{Y11, Y12, Y13, Y14, Y15}

// evaluateInputs transforms Y0 to Y5, and returns where the results are.
func evaluateInputs() []Register {
	near, far, near2, far2, both := inputConstants[0], inputConstants[1], inputConstants[2], inputConstants[3], inputConstants[4]
	VADDPS(Y4, Y0, Y0)
	VFNMADD231PS(Y2, both, Y0)
	VADDPS(Y1, Y5, Y5)
	VFNMADD231PS(Y3, both, Y5)
	VMOVAPS(Y4, Y6)
	VMOVAPS(Y3, Y7)
	VFNMADD231PS(Y2, far2, Y6)
	VFNMADD231PS(Y1, far2, Y7)
	VFNMADD231PS(Y2, near2, Y4)
	VFNMADD231PS(Y1, near2, Y3)
	plusAndMinus(near, Y6, Y7, Y8)
	plusAndMinus(far, Y4, Y3, Y8)
	return []Register{Y0, Y6, Y7, Y4, Y3, Y5}
}

func evaluateFilters() {
	function("evaluateFilters", "func(p *filterArgs)")
	Load(Param("p"), block)
	field := fieldOf("filterArgs")
	tapRows, tapStride, outs, stride := []Register{RSI, R10, R11}, R8, []Register{RDI, RDX}, R9
	near, far, near2, far2, point, point2 := Y10, Y11, Y12, Y13, Y14, Y15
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
				for v := range 2 {
					var taps [3]Mem
					for y, row := range tapRows {
						taps[y] = rowsAt(row, tapStride, nil)[x].Offset(v * vectorBytes)
					}
					evaluate(taps, vec(3*v+x))
				}
			}
			for v := range 2 {
				g := vecs(3*v, 3)
				VMOVAPS(g[0], Y6)
				VMOVAPS(g[1], Y7)
				VMOVAPS(g[0], Y8)
				VFMADD231PS(g[2], near2, Y6)
				VFMADD231PS(g[2], far2, Y8)
				plusAndMinus(near, Y6, Y7, Y9)
				plusAndMinus(far, Y8, g[1], Y9)
				for i, value := range []Register{g[0], Y6, Y7, Y8, g[1], g[2]} {
					VMOVUPS(value, rowsAt(outs[i/3], stride, nil)[i%3].Offset(v*vectorBytes))
				}
			}
			for _, row := range tapRows {
				ADDQ(field("ldb"), row)
			}
			for _, out := range outs {
				ADDQ(U8(2*vectorBytes), out)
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
	rowBytes := patchSide * 2 * vectorBytes
	field, half := fieldOf("squareArgs"), AllocLocal(squareSide*rowBytes+vectorBytes)
	sums, lower, stride, triple, halves := RSI, RDI, R8, R9, R10
	t := tile{squareSide, 2, false}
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
				VMOVUPS(value, at(halves).Offset(y*rowBytes+(2*x+v)*vectorBytes))
			}
		}
		ADDQ(field("pointStride"), sums)
	}
	repeat(RCX, field("height"), func() {
		for v := range t.vectors {
			interpolateSums(column(v), func(x int) Mem { return at(halves).Offset((2*x + v) * vectorBytes) })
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

// interpolateSums transforms six sums in memory into four registers below Y8.
func interpolateSums(y []Register, sum func(int) Mem) {
	nearEven, nearOdd, farEven, farOdd := Y8, Y9, Y10, Y11
	for i, pair := range [][2]Register{{nearEven, nearOdd}, {farEven, farOdd}} {
		VMOVUPS(sum(2*i+1), Y12)
		VMOVUPS(sum(2*i+2), Y13)
		VADDPS(Y13, Y12, pair[0])
		VSUBPS(Y13, Y12, pair[1])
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
