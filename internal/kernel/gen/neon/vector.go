package main

import (
	"maps"
	"math"
	"slices"
)

// unroll is how many vectors a sweep takes at a time.
const unroll = 4

// arrays are the registers for the parameters that point to arrays.
var arrays = map[string]register{
	"dst": "R2", "src": "R3", "x": "R3", "a": "R3", "b": "R4", "scale": "R4", "bias": "R5",
	"center": "R4", "factor": "R5", "shift": "R7",
}

// open loads the parameters that point to arrays.
func open(names ...string) {
	for _, name := range names {
		get(parameter(name), arrays[name])
	}
}

// cursor is one vector's place in a sweep over arrays.
type cursor struct {
	slot  int            // which vector of an unrolled step
	lanes int            // all of them, or one for the last elements
	sizes map[string]int // of the elements of the arrays that were touched
}

func (c cursor) address(array string, size int) string {
	c.sizes[array] = size
	return at(arrays[array], c.slot*c.lanes*size)
}

func (c cursor) loadSized(array string, size int) vector {
	return load(c.lanes*size, c.address(array, size))
}

func (c cursor) storeSized(x vector, array string, size int) {
	store(x, c.lanes*size, c.address(array, size))
}

func (c cursor) load(array string) vector { return c.loadSized(array, floatBytes) }
func (c cursor) store(x vector)           { c.storeSized(x, "dst", floatBytes) }

// padded applies an instruction that makes the unused lanes harmless, if there are any.
func (c cursor) padded(pad instruction, x vector) vector {
	if c.lanes == lanes {
		return x
	}
	return pad.of(x)
}

// sweepBy runs body over as many elements as the parameter n says, in steps of each size in turn.
func sweepBy(steps []int, body func(cursor)) {
	left := get(parameter("n"), "R6")
	for _, step := range steps {
		consume(left, step, func() {
			sizes, width := map[string]int{}, min(step, lanes)
			interleave(step/width, func(slot int) { body(cursor{slot, width, sizes}) })
			for _, array := range slices.Sorted(maps.Keys(sizes)) {
				advance(arrays[array], step*sizes[array])
			}
		})
	}
}

func sweep(body func(cursor)) { sweepBy([]int{unroll * lanes, lanes, 1}, body) }

// mapTo sweeps with a function whose results go to dst, and returns.
func mapTo(f func(cursor) vector) {
	sweep(func(c cursor) { c.store(f(c)) })
	emit("RET")
}

func heldParameter(name string) vector { return broadcast(hold(), parameter(name)) }

func unaries() {
	for _, op := range []struct {
		name string
		f    func(vector) vector
	}{
		{"exp", exp}, {"log", logarithm}, {"erf", erf}, {"tanh", tanh}, {"sigmoid", sigmoid}, {"silu", silu},
		{"gelu", gelu}, {"geluTanh", geluTanh}, {"hardSwish", hardSwish},
		{"sqrt", func(x vector) vector { return fsqrt.of(x) }},
	} {
		function(op.name, "(dst, src *float32, n int)")
		open("dst", "src")
		mapTo(func(c cursor) vector { return op.f(c.load("src")) })
	}
	function("clip", "(dst, src *float32, n int, low, high float32)")
	open("dst", "src")
	low, high := heldParameter("low"), heldParameter("high")
	mapTo(func(c cursor) vector { return fmin.of(fmax.of(c.load("src"), low), high) })
}

func binaries() {
	for _, op := range []struct {
		name string
		instruction
	}{{"add", fadd}, {"sub", fsub}, {"mul", fmul}, {"div", fdiv}, {"max", fmax}, {"min", fmin}} {
		function(op.name, "(dst, a, b *float32, n, aStep, bStep int)")
		open("dst", "a", "b")
		withOperand("a", func(a func(cursor) vector) {
			withOperand("b", func(b func(cursor) vector) {
				mapTo(func(c cursor) vector { return op.of(a(c), b(c)) })
			})
		})
	}
	function("axpy", "(dst, x *float32, n int, alpha float32)")
	open("dst", "x")
	alpha := heldParameter("alpha")
	mapTo(func(c cursor) vector { return fmla.onto(c.load("dst"), c.load("x"), alpha) })
}

// withOperand emits body, which must return, for an operand that is an array and for a scalar.
func withOperand(name string, body func(read func(cursor) vector)) {
	unless(isZero("MOVD", parameter(name+"Step")), func() { body(func(c cursor) vector { return c.load(name) }) })
	scalar := broadcast(hold(), at(arrays[name], 0))
	body(func(cursor) vector { return scalar })
}

// reduction is a way to merge vectors, and adjacent lanes.
type reduction struct {
	start           float64
	merge, pairwise instruction
}

var (
	adding   = reduction{0, fadd, faddp}
	greatest = reduction{math.Inf(-1), fmax, fmaxp}
)

// fold merges all the lanes of some vectors into the first lane of the result.
func (r reduction) fold(totals ...vector) vector {
	for len(totals) > 1 {
		totals = append(totals[2:], r.merge.of(totals[0], totals[1]))
	}
	pairs := r.pairwise.of(totals[0], totals[0])
	return r.pairwise.of(pairs, pairs)
}

// sweepToTotal keeps so many running totals, and folds them.
func (r reduction) sweepToTotal(vectors int, step func(c cursor, total vector)) vector {
	totals := make([]vector, vectors)
	for i := range totals {
		totals[i] = fill(hold(), r.start)
	}
	sweepBy([]int{vectors * lanes, lanes, 1}, func(c cursor) { step(c, totals[c.slot]) })
	return r.fold(totals...)
}

// sweep ends a function with the result of sweepToTotal.
func (r reduction) sweep(vectors int, step func(c cursor, total vector)) {
	store(r.sweepToTotal(vectors, step), floatBytes, parameter("ret"))
	emit("RET")
}

func reductions() {
	const totals = 2 * unroll // so short a step needs more of them to hide its latency
	deviations := func(name string, fold func(d, total vector)) {
		function(name, "(x *float32, n int, center float32) float32")
		open("x")
		center := heldParameter("center")
		adding.sweep(totals, func(c cursor, total vector) { fold(c.padded(firstLane, fsub.of(c.load("x"), center)), total) })
	}
	deviations("sum", func(d, total vector) { fadd.onto(total, total, d) })
	deviations("sumSquares", func(d, total vector) { fmla.onto(total, d, d) })

	function("dot", "(a, b *float32, n int) float32")
	open("a", "b")
	adding.sweep(totals, func(c cursor, total vector) { fmla.onto(total, c.load("a"), c.load("b")) })

	function("maxOf", "(x *float32, n int) float32")
	open("x")
	greatest.sweep(totals, func(c cursor, total vector) { fmax.onto(total, total, c.padded(dup, c.load("x"))) })
}

func rows() {
	function("expAndSum", "(dst, src *float32, n int, largest float32) float32")
	open("dst", "src")
	largest := heldParameter("largest")
	adding.sweep(unroll, func(c cursor, total vector) {
		e := decay(fsub.of(c.load("src"), largest))
		c.store(e)
		fadd.onto(total, total, c.padded(firstLane, e))
	})

	function("normalize", "(dst, src, scale, bias *float32, n int, center, factor float32)")
	open("dst", "src", "scale", "bias")
	center, factor := heldParameter("center"), heldParameter("factor")
	standard := func(c cursor) vector { return fmul.of(fsub.of(c.load("src"), center), factor) }
	unless(is(arrays["bias"], "EQ", 0), func() {
		mapTo(func(c cursor) vector { return fmla.onto(c.load("bias"), standard(c), c.load("scale")) })
	})
	mapTo(func(c cursor) vector { return fmul.of(standard(c), c.load("scale")) })
}

func standardize() {
	function("standardize", "(dst, src, center, factor, shift *float32, n, step int, low, high float32)")
	open("dst", "src", "center", "factor", "shift")
	low, high := heldParameter("low"), heldParameter("high")
	mapWith := func(read func(c cursor, array string) vector) {
		mapTo(func(c cursor) vector {
			y := fmla.onto(mov.of(read(c, "shift")), fsub.of(c.load("src"), read(c, "center")), read(c, "factor"))
			return fmin.of(fmax.of(y, low), high)
		})
	}
	unless(isZero("MOVD", parameter("step")), func() { mapWith(cursor.load) })
	scalars := map[string]vector{}
	for _, array := range []string{"center", "factor", "shift"} {
		scalars[array] = broadcast(hold(), at(arrays[array], 0))
	}
	mapWith(func(_ cursor, array string) vector { return scalars[array] })
}

// conversions emits the kernels between float32 and the 16-bit formats, for whole vectors only.
func conversions() {
	convert := func(name, signature string, dstSize, srcSize int, f func(...vector) vector) {
		function(name, signature)
		open("dst", "src")
		sweepBy([]int{unroll * lanes, lanes}, func(c cursor) { c.storeSized(f(c.loadSized("src", srcSize)), "dst", dstSize) })
		emit("RET")
	}
	const widen, narrow = "(dst *float32, src *uint16, n int)", "(dst *uint16, src *float32, n int)"
	convert("widenFloat16", widen, 4, 2, fcvtl.of)
	convert("narrowFloat16", narrow, 2, 4, fcvtn.of)
	convert("widenBFloat16", widen, 4, 2, shll16.of)
	convert("narrowBFloat16", narrow, 2, 4, func(sources ...vector) vector {
		x := sources[0]
		lastKept := and.of(ushr(16).of(x), shared(splatBits(1)))
		rounded := iadd.of(iadd.of(x, shared(splatBits(0x7fff))), lastKept)
		quieted := orr.of(x, shared(splatBits(1<<22)))
		return shrn16.of(bif.onto(rounded, quieted, fcmeq.of(x, x)))
	})
}
