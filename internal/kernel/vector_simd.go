//go:build (amd64 || arm64) && !purego

package kernel

import (
	"iter"
	"math"
)

// sumBurst is short enough that float32 totals lose little before they are added in float64.
const sumBurst = 1 << 12

// bursts yields the start and length of each piece of n elements.
func bursts(n, limit int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for i := 0; i < n && yield(i, min(limit, n-i)); i += limit {
		}
	}
}

func unary(op Function, dst, src []float32) {
	if !useSIMD {
		unaryPlain(op, dst, src)
		return
	}
	for i, n := range bursts(len(dst), burst) {
		to, from := &dst[i], &src[i]
		switch op {
		case Exp:
			expSIMD(to, from, n)
		case Log:
			logSIMD(to, from, n)
		case Sqrt:
			sqrtSIMD(to, from, n)
		case Erf:
			erfSIMD(to, from, n)
		case Tanh:
			tanhSIMD(to, from, n)
		case Sigmoid:
			sigmoidSIMD(to, from, n)
		case SiLU:
			siluSIMD(to, from, n)
		case Gelu:
			geluSIMD(to, from, n)
		case GeluTanh:
			geluTanhSIMD(to, from, n)
		case HardSwish:
			hardSwishSIMD(to, from, n)
		}
	}
}

func clip(dst, src []float32, low, high float32) {
	if !useSIMD {
		clipPlain(dst, src, low, high)
		return
	}
	low, high = clipBounds(low, high)
	for i, n := range bursts(len(dst), burst) {
		clipSIMD(&dst[i], &src[i], n, low, high)
	}
}

func binary(op binaryOp, dst, a, b []float32) {
	if !useSIMD {
		binaryPlain(op, dst, a, b)
		return
	}
	aStep, bStep := operandStep(a), operandStep(b)
	for i, n := range bursts(len(dst), burst) {
		to, x, y := &dst[i], &a[i*aStep], &b[i*bStep]
		switch op {
		case opAdd:
			addSIMD(to, x, y, n, aStep, bStep)
		case opSub:
			subSIMD(to, x, y, n, aStep, bStep)
		case opMul:
			mulSIMD(to, x, y, n, aStep, bStep)
		case opDiv:
			divSIMD(to, x, y, n, aStep, bStep)
		case opMax:
			maxSIMD(to, x, y, n, aStep, bStep)
		case opMin:
			minSIMD(to, x, y, n, aStep, bStep)
		}
	}
}

func axpy(dst, x []float32, alpha float32) {
	if !useSIMD {
		axpyPlain(dst, x, alpha)
		return
	}
	for i, n := range bursts(len(dst), burst) {
		axpySIMD(&dst[i], &x[i], n, alpha)
	}
}

func sum(x []float32, center float32) (total float64) {
	if !useSIMD {
		return sumPlain(x, center)
	}
	for i, n := range bursts(len(x), sumBurst) {
		total += float64(sumSIMD(&x[i], n, center))
	}
	return total
}

func sumSquares(x []float32, center float32) (total float64) {
	if !useSIMD {
		return sumSquaresPlain(x, center)
	}
	for i, n := range bursts(len(x), sumBurst) {
		total += float64(sumSquaresSIMD(&x[i], n, center))
	}
	return total
}

func dot(a, b []float32) (total float64) {
	if !useSIMD {
		return dotPlain(a, b)
	}
	for i, n := range bursts(len(a), sumBurst) {
		total += float64(dotSIMD(&a[i], &b[i], n))
	}
	return total
}

func maxOf(x []float32) (largest float32) {
	if !useSIMD {
		return maxOfPlain(x)
	}
	largest = float32(math.Inf(-1))
	for i, n := range bursts(len(x), burst) {
		largest = max(largest, maxOfSIMD(&x[i], n))
	}
	return largest
}

func expAndSum(dst, src []float32, largest float32) (total float64) {
	if !useSIMD {
		return expAndSumPlain(dst, src, largest)
	}
	for i, n := range bursts(len(dst), sumBurst) {
		total += float64(expAndSumSIMD(&dst[i], &src[i], n, largest))
	}
	return total
}

func normalize(dst, src, scale, bias []float32, center, factor float32) {
	if !useSIMD {
		normalizePlain(dst, src, scale, bias, center, factor)
		return
	}
	for i, n := range bursts(len(dst), burst) {
		normalizeSIMD(&dst[i], &src[i], &scale[i], element(bias, i), n, center, factor)
	}
}

func standardize(dst, src, center, factor, shift []float32, bounds Clip) {
	if !useSIMD {
		standardizePlain(dst, src, center, factor, shift, bounds)
		return
	}
	step := operandStep(center)
	low, high := clipBounds(bounds.Min, bounds.Max)
	for i, n := range bursts(len(dst), burst) {
		standardizeSIMD(&dst[i], &src[i], &center[i*step], &factor[i*step], &shift[i*step], n, step, low, high)
	}
}

// wholeVectors returns how many of n elements the conversions in assembly take.
func wholeVectors(n int) int {
	if !useSIMD {
		return 0
	}
	return n &^ (lanes - 1)
}

func widenFloat16(dst []float32, src []uint16) {
	whole := wholeVectors(len(dst))
	for i, n := range bursts(whole, burst) {
		widenFloat16SIMD(&dst[i], &src[i], n)
	}
	widenFloat16Plain(dst[whole:], src[whole:])
}

func narrowFloat16(dst []uint16, src []float32) {
	whole := wholeVectors(len(dst))
	for i, n := range bursts(whole, burst) {
		narrowFloat16SIMD(&dst[i], &src[i], n)
	}
	narrowFloat16Plain(dst[whole:], src[whole:])
}

func widenBFloat16(dst []float32, src []uint16) {
	whole := wholeVectors(len(dst))
	for i, n := range bursts(whole, burst) {
		widenBFloat16SIMD(&dst[i], &src[i], n)
	}
	widenBFloat16Plain(dst[whole:], src[whole:])
}

func narrowBFloat16(dst []uint16, src []float32) {
	whole := wholeVectors(len(dst))
	for i, n := range bursts(whole, burst) {
		narrowBFloat16SIMD(&dst[i], &src[i], n)
	}
	narrowBFloat16Plain(dst[whole:], src[whole:])
}
