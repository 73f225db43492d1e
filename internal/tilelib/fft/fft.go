// Package fft computes discrete Fourier transforms of any length in O(n log n).
// Its signals are float64 tensors [rows, length, 2] of real and imaginary parts.
package fft

import (
	"math"
	"math/bits"
	"math/cmplx"
	"slices"

	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Direction is the sign of a transform's exponent. Neither direction divides by the length.
type Direction float64

// The directions.
const (
	Forward Direction = -1
	Inverse Direction = 1
)

// root returns the kth power of the nth root of unity.
func (d Direction) root(k, n int64) complex128 {
	k %= n
	if 4*k%n == 0 {
		return [...]complex128{1, complex(0, d), -1, complex(0, -d)}[4*k/n]
	}
	return cmplx.Rect(1, float64(d)*2*math.Pi*float64(k)/float64(n))
}

const (
	// largestRadix is the largest prime for which a plain sum beats a convolution.
	largestRadix = 61
	complexBytes = 16
	// longestRow keeps a pass over a row, which cannot be interrupted, to a tenth of a second.
	longestRow = 1 << 20
)

// Transform transforms each row.
func Transform(g *tile.Graph, x *tile.Tensor, d Direction) *tile.Tensor {
	n := x.Dim(1)
	radices := primeFactors(n)
	switch {
	case n == 1:
		return x
	case slices.Max(radices) > largestRadix:
		return byConvolution(g, x, d)
	case len(radices) > 1 && (n > longestRow || !grid.Fits(g.Target(), 4*n*complexBytes)):
		return inTwoSteps(g, x, d, radices)
	}
	work := tile.Work{Name: "fft", Run: func(o []tile.Operand) error {
		out, in := tile.Elements[complex128](&o[0]), tile.Elements[complex128](&o[1])
		for row := 0; row < len(out); row += n {
			stockham(&o[0], out[row:][:n], in[row:][:n], tile.Elements[complex128](&o[3])[:n], tile.Elements[complex128](&o[2]), radices)
		}
		return nil
	}}
	for _, radix := range radices {
		work.CyclesPerItem += float64(4 * n * radix)
	}
	y, roots := g.Variable("spectrum", tensor.Float64, x.Shape()...), tabulate(g, n, func(k int) complex128 { return d.root(int64(k), int64(n)) })
	g.Spread(work, 1, tile.Out(y), tile.In(x), tile.In(roots).Whole(), tile.Scratch(n*complexBytes))
	return y
}

func primeFactors(n int) []int {
	var factors []int
	for p := 2; p <= n/p; p++ {
		for ; n%p == 0; n /= p {
			factors = append(factors, p)
		}
	}
	if n > 1 {
		factors = append(factors, n)
	}
	return factors
}

// stockham makes a pass for each radix, between two buffers, which leaves the result in order.
func stockham(ticker tile.Ticker, out, in, spare, roots []complex128, radices []int) {
	if len(radices)%2 == 0 {
		out, spare = spare, out
	}
	stride := 1
	for _, radix := range radices {
		ticker.Tick(len(in) * radix)
		if radix == 2 {
			halve(out, in, roots, stride)
		} else {
			divide(out, in, roots, stride, radix)
		}
		in, out, spare, stride = out, spare, out, stride*radix
	}
}

// halve is divide for radix 2.
func halve(out, in, roots []complex128, stride int) {
	half := len(in) / 2
	for j := 0; j < half; j += stride {
		root, upper, sums, differences := roots[j], in[half+j:][:stride], out[2*j:][:stride], out[2*j+stride:][:stride]
		for q, a := range in[j:][:stride] {
			sums[q], differences[q] = a+upper[q], (a-upper[q])*root
		}
	}
}

// divide turns each of stride interleaved transforms into radix shorter ones.
func divide(out, in, roots []complex128, stride, radix int) {
	n, part := len(in), len(in)/radix
	for j := 0; j < part; j += stride {
		for u := range radix {
			for q := range stride {
				sum, turn := in[j+q], 0
				for r := part; r < n; r += part {
					if turn += u * part; turn >= n {
						turn -= n
					}
					sum += in[j+q+r] * roots[turn]
				}
				out[radix*j+u*stride+q] = sum * roots[j*u]
			}
		}
	}
}

// inTwoSteps takes a row that is too long for a vertex as a matrix, and transforms its columns and then its rows.
func inTwoSteps(g *tile.Graph, x *tile.Tensor, d Direction, radices []int) *tile.Tensor {
	rows, n, height := x.Dim(0), x.Dim(1), 1
	for i := 0; i < len(radices); i += 2 {
		height *= radices[i]
	}
	width := n / height
	// turned transposes matrices of h by w, and lists their rows in some length.
	turned := func(t *tile.Tensor, h, w, length int) *tile.Tensor {
		return g.Reshape(g.Reshape(t, rows, h, w, 2).Transpose(0, 2, 1, 3), rows*n/length, length, 2)
	}
	x = g.Reshape(Transform(g, turned(x, height, width, height), d), rows, n, 2)
	x = Modulate(g, x, func(i int) complex128 { return d.root(int64(i/height*(i%height)), int64(n)) })
	return turned(Transform(g, turned(x, width, height, width), d), height, width, n)
}

// byConvolution is Bluestein's algorithm, which needs only transforms of a power of two.
func byConvolution(g *tile.Graph, x *tile.Tensor, d Direction) *tile.Tensor {
	n := x.Dim(1)
	padded := 1 << bits.Len(uint(2*n-2))
	chirp := func(k int) complex128 { return d.root(int64(k)*int64(k), 2*int64(n)) }
	filter := tabulate(g, padded, func(k int) complex128 { return cmplx.Conj(chirp(min(k, padded-k))) / complex(float64(padded), 0) })
	x = Transform(g, Fit(g, Modulate(g, x, chirp), 1, padded), Forward)
	x = Transform(g, multiply(g, x, Transform(g, filter.Unsqueeze(0), Forward)), Inverse)
	return Modulate(g, x.Slice(1, 0, n), chirp)
}

// Fit cuts a dimension of a float64 tensor to a size, or pads it with zeros.
func Fit(g *tile.Graph, x *tile.Tensor, dim, size int) *tile.Tensor {
	if size <= x.Dim(dim) {
		return x.Slice(dim, 0, size)
	}
	shape := slices.Clone(x.Shape())
	shape[dim] = size - shape[dim]
	return tile.Concat(dim, x, g.Constant("zero", tensor.Scalar(0.0)).Broadcast(shape...))
}

// Modulate multiplies each row by a function of the position.
func Modulate(g *tile.Graph, x *tile.Tensor, factor func(k int) complex128) *tile.Tensor {
	return multiply(g, x, tabulate(g, x.Dim(1), factor))
}

func tabulate(g *tile.Graph, n int, at func(k int) complex128) *tile.Tensor {
	const factorCycles = 40
	table := g.Variable("factors", tensor.Float64, n, 2)
	g.Spread(tile.Work{Name: "factors", CyclesPerItem: factorCycles, Run: func(o []tile.Operand) error {
		values := tile.Elements[complex128](&o[0])
		for k := range values {
			o[0].Tick(factorCycles)
			values[k] = at(o[0].Origin[0] + k)
		}
		return nil
	}}, 1, tile.Out(table))
	return table
}

func multiply(g *tile.Graph, x, row *tile.Tensor) *tile.Tensor {
	y := g.Variable("product", tensor.Float64, x.Shape()...)
	g.Spread(tile.Work{Name: "modulate", CyclesPerItem: 6, Run: func(o []tile.Operand) error {
		out, a, b := tile.Elements[complex128](&o[0]), tile.Elements[complex128](&o[1]), tile.Elements[complex128](&o[2])
		for i := range out {
			out[i] = a[i] * b[i]
		}
		return nil
	}}, 2, tile.Out(y), tile.In(x), tile.In(row.Broadcast(x.Shape()...)))
	return y
}

// Frames takes float64 signals [batch, samples, parts] to [batch, frames, length, parts], with a frame every step.
func Frames(g *tile.Graph, x *tile.Tensor, length, step int) *tile.Tensor {
	parts := x.Dim(2)
	shape := []int{x.Dim(0), (x.Dim(1)-length)/step + 1, length, parts}
	y := g.Variable("frames", tensor.Float64, shape...)
	work := tile.Work{CyclesPerItem: 1, Run: func(o []tile.Operand) error {
		out, in, size := tile.Elements[float64](&o[0]), tile.Elements[float64](&o[1]), o[0].Shape[2]*parts
		for i := range len(out) / size {
			copy(out[i*size:][:size], in[i/o[0].Shape[1]*o[1].Strides[0]+i%o[0].Shape[1]*step*parts:])
		}
		return nil
	}}
	grid.Each(g, "frames", shape[:3], grid.Counts(g.Target(), shape[:3], grid.Shares(g, float64(max(x.Len(), y.Len())))), func(b *grid.Box) {
		patch := x.Box([]int{b.Begin[0], b.Begin[1]*step + b.Begin[2]}, []int{b.End[0], (b.End[1]-1)*step + b.End[2]})
		b.Add(work, b.Of(y).Len(), tile.Out(b.Of(y)), tile.In(patch))
	})
	return y
}
