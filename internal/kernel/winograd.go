package kernel

import (
	"math"

	"github.com/inlay/inlay/internal/intmath"
)

// Winograd's F(4x4, 3x3) gets a square of 4x4 outputs from 36 products for each pair of channels,
// in place of 144. A patch of 6x6 inputs and a filter are each evaluated at 6x6 points, multiplied
// point by point and summed over input channels, and the outputs are interpolated from the sums.
//
// Filters are evaluated anew, a few at a time in L1, for each block of squares. That costs as much
// as two more squares, about what fetching a stored form of four times the size would, and it
// takes neither memory nor time at load.
const (
	// WinogradSide is the height and width of a square of outputs.
	WinogradSide = 4
	// WinogradInputs is what the input channels must be a multiple of.
	WinogradInputs = 8

	patchSide   = WinogradSide + 2
	patchPoints = patchSide * patchSide

	// The size of a block, tuned with BenchmarkWinograd on Zen 3.
	blockSquares  = 54
	blockChannels = 64
)

// Along each axis the points are 0, ±nearPoint, ±farPoint and infinity. They
// round several times less than the usual 1 and 2.
const (
	nearPoint, farPoint = 1 / math.Sqrt2, math.Sqrt2
	// The denominators of Lagrange's polynomials. Those of 0 and infinity are 1.
	nearDivisor, farDivisor = -1.5, 6
)

// SuitsWinograd reports whether Winograd takes a window and channels.
func SuitsWinograd(w *Window, inChannels, outChannels int) bool {
	ones := [3]int{1, 1, 1}
	return w.Kernel == [3]int{1, 3, 3} && w.Stride == ones && w.Dilation == ones &&
		w.In[0] == 1 && w.Out[0] == 1 && w.PadBefore[0] == 0 &&
		inChannels > 0 && inChannels%WinogradInputs == 0 && outChannels%Panel == 0
}

// WinogradScratch returns how many floats of scratch Winograd needs. It depends only on Batch, Out and InChannels.
func WinogradScratch(p *ConvArgs) int {
	b := newWinogradBlock(p)
	return b.patchFloats() + b.sumFloats() + b.filterFloats() + p.InChannels
}

// Winograd is Conv with a quarter of the multiplications, for the arguments that SuitsWinograd.
// Its errors are relative to the largest terms in a square and not to each output's own, and an
// infinity or NaN may turn all the squares whose patches hold it into NaN.
func Winograd(p *ConvArgs) {
	if isEmpty(p.Batch, &p.Out, p.OutChannels) {
		return
	}
	if !SuitsWinograd(&p.Window, p.InChannels, p.OutChannels) {
		panic("kernel: the convolution does not suit Winograd")
	}
	p.mustFit(WinogradScratch(p))
	b := newWinogradBlock(p)
	b.patches, b.zeros = cut(p.Scratch, b.patchFloats())
	b.sums, b.zeros = cut(b.zeros, b.sumFloats())
	b.filters, b.zeros = cut(b.zeros, b.filterFloats())
	clear(b.zeros[:p.InChannels])
	for b.first = 0; b.first < b.total; b.first += b.squares {
		b.squares = min(b.squares, b.total-b.first)
		b.convolve()
	}
}

func cut(x []float32, n int) (head, rest []float32) { return x[:n:n], x[n:] }

// A winogradBlock is some successive squares, which are numbered in row-major order.
type winogradBlock struct {
	*ConvArgs
	down, across, total int // squares in the output
	first, squares      int
	depth               int // input channels in a slab

	patches []float32 // [slab][point][square][channel of the slab]
	filters []float32 // [point of one row][channel of one slab][column of one panel]
	sums    []float32 // [point][square][column of one panel]
	zeros   []float32 // a pixel of padding
	// The strides from point to point have a spare cache line, which spreads points over cache sets.
	patchStride, filterStride, sumStride int
}

func newWinogradBlock(p *ConvArgs) winogradBlock {
	b := winogradBlock{ConvArgs: p, down: intmath.CeilDiv(p.Out[1], WinogradSide), across: intmath.CeilDiv(p.Out[2], WinogradSide)}
	b.total = p.Batch * b.down * b.across
	b.squares = evenShare(b.total, blockSquares)
	b.depth = evenShare(p.InChannels/WinogradInputs, blockChannels/WinogradInputs) * WinogradInputs
	b.patchStride, b.filterStride, b.sumStride = b.squares*b.depth+Panel, (b.depth+1)*Panel, (b.squares|1)*Panel
	return b
}

func (b *winogradBlock) patchFloats() int {
	return intmath.CeilDiv(b.InChannels, b.depth) * patchPoints * b.patchStride
}
func (b *winogradBlock) filterFloats() int { return patchSide * b.filterStride }
func (b *winogradBlock) sumFloats() int    { return patchPoints * b.sumStride }

// slab returns the patches of the slab that starts at an input channel, and its depth.
func (b *winogradBlock) slab(channel int) (patches []float32, depth int) {
	return b.patches[channel/b.depth*patchPoints*b.patchStride:], min(b.depth, b.InChannels-channel)
}

// weightsOf returns the weights from the first tap of an input channel on, in the panel of a column.
func (b *winogradBlock) weightsOf(channel, column int) []float32 {
	return b.Weights[column/Panel*b.PanelStride+channel*b.LDB:]
}

// A square is the outputs from a corner on, of which the last may be cut off.
type square struct {
	corner        pixel
	height, width int
}

func (b *winogradBlock) square(i int) square {
	i += b.first
	y, x := i/b.across%b.down*WinogradSide, i%b.across*WinogradSide
	return square{pixel{i / b.across / b.down, [3]int{0, y, x}}, min(WinogradSide, b.Out[1]-y), min(WinogradSide, b.Out[2]-x)}
}

func (b *winogradBlock) convolve() {
	var room [blockSquares]square
	squares := room[:b.squares]
	for i := range squares {
		squares[i] = b.square(i)
		var pixels patchPixels
		b.locatePatch(&pixels, &squares[i])
		b.evaluatePatch(i, &pixels)
	}
	for column := 0; column < b.OutChannels; column += Panel {
		for channel := 0; channel < b.InChannels; channel += b.depth {
			b.multiplySlab(channel, column)
		}
		b.interpolate(squares, column)
	}
}

// patchPixels points at the first channel of each pixel of a patch.
type patchPixels [patchPoints]*float32

func (b *winogradBlock) locatePatch(pixels *patchPixels, s *square) {
	corner := b.source(s.corner, [3]int{})
	rows, columns := inside(corner.at[1], 1, s.height+2, b.In[1]), inside(corner.at[2], 1, s.width+2, b.In[2])
	for i := range pixels {
		pixels[i] = &b.zeros[0]
	}
	start := b.Input.offset(corner)
	for y := rows.first; y < rows.end; y++ {
		for x := columns.first; x < columns.end; x++ {
			pixels[y*patchSide+x] = &b.Input.Data[start+y*b.Input.Strides[1]+x*b.Input.Strides[2]]
		}
	}
}
