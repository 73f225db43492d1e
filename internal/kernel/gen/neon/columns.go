package main

// A columnWalk keeps some arrays in registers, a strip at a time, as it goes down the matrix x.
type columnWalk struct {
	// The first `written` of the arrays are stored back.
	arrays  []string
	written int
	// top and next, which may be nil, come before a strip's first row and after each.
	top, next func()
	// step takes a vector of x into those of the arrays.
	step func(x vector, state []vector)
}

func (w columnWalk) emit() {
	const row, counter register = "R8", "R9"
	pointers := []register{"R2", "R3", "R4"}[:len(w.arrays)]
	var states [unroll][]vector
	for i, name := range w.arrays {
		get(parameter(name), pointers[i])
		for slot := range states {
			states[slot] = append(states[slot], hold())
		}
	}
	x, left, stride := get(parameter("x"), "R5"), get(parameter("n"), "R6"), get(parameter("stride"), "R7")
	for _, step := range []int{unroll * lanes, lanes, 1} {
		bytes := min(step, lanes) * floatBytes
		strip := states[:step*floatBytes/bytes]
		consume(left, step, func() {
			for slot, state := range strip {
				for i, pointer := range pointers {
					loadInto(state[i], bytes, at(pointer, slot*bytes))
				}
			}
			get(x, row)
			optionally(w.top)
			repeat(counter, parameter("rows"), func() {
				for slot, state := range strip {
					w.step(load(bytes, at(row, slot*bytes)), state)
				}
				optionally(w.next)
				emit("ADD %s, %s", stride, row)
			})
			for slot, state := range strip {
				for i, pointer := range pointers[:w.written] {
					store(state[i], bytes, at(pointer, slot*bytes))
				}
			}
			for _, pointer := range append([]register{x}, pointers...) {
				advance(pointer, step*floatBytes)
			}
		})
	}
	emit("RET")
}

func optionally(emit func()) {
	if emit != nil {
		emit()
	}
}

// columnKernels take their strides in bytes.
func columnKernels() {
	fold := func(name string, step func(x vector, state []vector)) {
		function(name, "(totals, x *float32, n, rows, stride int)")
		columnWalk{arrays: []string{"totals"}, written: 1, step: step}.emit()
	}
	by := func(i instruction) func(vector, []vector) {
		return func(x vector, state []vector) { i.onto(state[0], state[0], x) }
	}
	fold("foldSum", by(fadd))
	fold("foldSquares", func(x vector, state []vector) { fadd.onto(state[0], state[0], fmul.of(x, x)) })
	fold("foldMax", by(fmax))
	fold("foldMin", by(fmin))

	function("addDeviations", "(sums, squares, centers, x *float32, n, rows, stride int)")
	columnWalk{arrays: []string{"sums", "squares", "centers"}, written: 2, step: func(x vector, state []vector) {
		d := fsub.of(x, state[2])
		fadd.onto(state[0], state[0], d)
		fmla.onto(state[1], d, d)
	}}.emit()

	function("searchColumns", "(found, best, x *float32, n, rows, stride int, first, step, sign float32)")
	first, step, sign, row := heldParameter("first"), heldParameter("step"), heldParameter("sign"), hold()
	columnWalk{
		arrays: []string{"found", "best"}, written: 2,
		top: func() { mov.onto(row, first) }, next: func() { fadd.onto(row, row, step) },
		step: func(x vector, state []vector) {
			found, best := state[0], state[1]
			x = fmul.of(x, sign)
			// A best that is at least x is no NaN.
			beats := eor.of(fcmeq.of(best, best), fcmge.of(best, x))
			bit.onto(found, row, beats)
			bit.onto(best, x, beats)
		},
	}.emit()
}
