package elementwise

import (
	"math"
	"sync"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
)

// generalPower has as many bases and exponents as results.
var generalPower = binary(transcendentalCost, floatPower[float32]).withLoop("Pow float32")

var halfPower = unary(transcendentalCost, func(dst, base []float32) { floatPower(dst, base, []float64{0.5}) }).withLoop("HalfPower float32")

// float32Power allows either operand to be a single element, and has shortcuts for the usual exponents.
func float32Power(dst, base []float32, exponent []float64) {
	uniform := len(exponent) == 1
	switch {
	case uniform && exponent[0] == 1 && len(base) == len(dst):
		copy(dst, base)
	case uniform && exponent[0] == 2:
		kernel.Mul(dst, base, base)
	case uniform && exponent[0] == 3:
		cube(dst, base)
	case uniform && exponent[0] == 0.5:
		_ = halfPower.run(raw.Bytes(dst), raw.Bytes(base), nil, nil) // only integers fail
	case len(dst) < kernel.LoopStep:
		floatPower(dst, base, exponent)
	case uniform && exponent[0] == math.Trunc(exponent[0]) && math.Abs(exponent[0]) <= mostMultiplied:
		wholePower(dst, base, int(exponent[0]))
	default:
		repeatedPower(dst, base, exponent)
	}
}

// mostMultiplied is the highest power of a float32 that cannot leave the range of float64.
const mostMultiplied = 6

// wholePower serves negative bases too, which the vector code leaves to a slow loop.
func wholePower(dst, base []float32, exponent int) {
	for i, x := range base {
		power := 1.0
		for range max(exponent, -exponent) {
			power *= float64(x)
		}
		if exponent < 0 {
			power = 1 / power
		}
		dst[i] = float32(power)
	}
}

// powerPiece is how many elements of a power go through working memory at once.
const powerPiece = 256

func cube(dst, base []float32) {
	var room [powerPiece]float32
	for first := 0; first < len(dst); first += powerPiece {
		x := base[first:min(first+powerPiece, len(dst))]
		squares := room[:len(x)]
		kernel.Mul(squares, x, x)
		kernel.Mul(dst[first:][:len(x)], squares, x)
	}
}

// A powerFrame holds a piece of each operand that is a single element.
type powerFrame struct {
	bases     [powerPiece]float32
	exponents [powerPiece]float64
}

var powerFrames = sync.Pool{New: func() any { return new(powerFrame) }}

func repeatedPower(dst, base []float32, exponent []float64) {
	f := powerFrames.Get().(*powerFrame)
	kernel.Repeat(raw.Bytes(f.bases[:]), raw.Bytes(base), 4, powerPiece, 1, 0)
	kernel.Repeat(raw.Bytes(f.exponents[:]), raw.Bytes(exponent), 8, powerPiece, 1, 0)
	for first := 0; first < len(dst); first += powerPiece {
		n := min(powerPiece, len(dst)-first)
		x, y := f.bases[:n], f.exponents[:n]
		if len(base) > 1 {
			x = base[first:][:n]
		}
		if len(exponent) > 1 {
			y = exponent[first:][:n]
		}
		_ = generalPower.run(raw.Bytes(dst[first:][:n]), raw.Bytes(x), raw.Bytes(y), nil) // only integers fail
	}
	powerFrames.Put(f)
}
