package kernel

import "math/bits"

// A Loop is vector code for a function of up to three operands, element by element. Its twin is the
// caller's own loop, which takes the elements that it leaves: the last few, and those that are out of
// its range, such as a divisor of zero.
type Loop struct {
	simd func(dst, a, b, c *byte, n int) (done int)
	// Sizes has the bytes in an element of the result and of each operand, or 0 if there is none.
	Sizes [4]uint8
}

// LoopStep is a multiple of the elements that any Loop takes at a time.
const LoopStep = 32

// Loops returns those that this architecture has. They go by a function and the types of its operands,
// such as "Less int32", or by those of a conversion, such as "int64 to float32".
func Loops() map[string]Loop { return loops }

// Run computes elements from the first on, and returns how many. The result may be one of the operands.
func (l *Loop) Run(dst, a, b, c []byte) (done int) {
	n := len(dst) >> bits.TrailingZeros8(l.Sizes[0])
	if len(a) < n*int(l.Sizes[1]) || len(b) < n*int(l.Sizes[2]) || len(c) < n*int(l.Sizes[3]) {
		panic("kernel: an operand is shorter than the result")
	}
	return l.run(dst, a, b, c, n)
}
