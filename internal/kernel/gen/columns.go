package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// A columnWalk keeps some arrays in registers, a strip at a time, as it goes down the matrix x.
type columnWalk struct {
	// The first `written` of the arrays are stored back.
	arrays  []string
	written int
	// top and next, which may be nil, come before a strip's first row and after each.
	top, next func()
	// step takes a vector of x, which it may overwrite, into those of the arrays.
	step func(x Register, state []Register)
}

func (w columnWalk) emit() {
	const widest = 4
	x, stride, rows := integer("x"), integer("stride"), integer("rows")
	var arrays []Register
	for _, name := range w.arrays {
		arrays = append(arrays, integer(name))
	}
	index, left := GP64(), integer("n")
	XORQ(index, index)
	strip := func(vectors int, mask Register) {
		states := make([][]Register, vectors)
		for slot := range states {
			for _, array := range arrays {
				states[slot] = append(states[slot], cursor{index, slot, mask}.load(array))
			}
		}
		row := GP64()
		LEAQ(at(x).Idx(index, 4), row)
		optionally(w.top)
		repeat(GP64(), rows, func() {
			for slot, state := range states {
				v := newVector()
				load(at(row).Offset(slot*vectorBytes), mask, v)
				w.step(v, state)
			}
			optionally(w.next)
			ADDQ(stride, row)
		})
		for slot, state := range states {
			for i, array := range arrays[:w.written] {
				cursor{index, slot, mask}.store(state[i], array)
			}
		}
	}
	for _, vectors := range []int{widest, 1} {
		while(func() { CMPQ(left, U8(vectors*lanes)) }, JGE, func() {
			strip(vectors, nil)
			ADDQ(U8(vectors*lanes), index)
			SUBQ(U8(vectors*lanes), left)
		})
	}
	TESTQ(left, left)
	unless(JE, func() {
		mask := newMask()
		loadMask(mask, left, GP64())
		strip(1, mask)
	})
	leave()
}

func optionally(emit func()) {
	if emit != nil {
		emit()
	}
}

// columnKernels have one width, since they wait for memory. Their strides are in bytes.
func columnKernels() {
	for _, fold := range []struct {
		name string
		step func(x, total Register)
	}{
		{"foldSum", func(x, total Register) { VADDPS(x, total, total) }},
		{"foldSquares", func(x, total Register) { VADDPS(apply(VMULPS, x, x), total, total) }},
		{"foldMax", func(x, total Register) { keepingNaN(VMAXPS, x, total) }},
		{"foldMin", func(x, total Register) { keepingNaN(VMINPS, x, total) }},
	} {
		function(fold.name, "func(totals, x *float32, n, rows, stride int)")
		columnWalk{arrays: []string{"totals"}, written: 1, step: func(x Register, state []Register) { fold.step(x, state[0]) }}.emit()
	}

	function("addDeviations", "func(sums, squares, centers, x *float32, n, rows, stride int)")
	columnWalk{arrays: []string{"sums", "squares", "centers"}, written: 2, step: func(x Register, state []Register) {
		VSUBPS(state[2], x, x)
		VADDPS(x, state[0], state[0])
		VFMADD231PS(x, x, state[1])
	}}.emit()

	function("searchColumns", "func(found, best, x *float32, n, rows, stride int, first, step, sign float32)")
	first, step, sign, row := broadcast("first"), broadcast("step"), broadcast("sign"), newVector()
	columnWalk{
		arrays: []string{"found", "best"}, written: 2,
		top: func() { VMOVAPS(first, row) }, next: func() { VADDPS(step, row, row) },
		step: func(x Register, state []Register) {
			found, best := state[0], state[1]
			VMULPS(sign, x, x)
			beats := apply(VANDNPS, compare(best, unordered, best), compare(best, lessOrUnordered, x))
			VBLENDVPS(beats, row, found, found)
			VBLENDVPS(beats, x, best, best)
		},
	}.emit()
}
