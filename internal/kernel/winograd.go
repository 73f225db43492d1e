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
//
// A window may have any taps along depth. Their planes count as further input channels.
const (
	// WinogradSide is the height and width of a square of outputs.
	WinogradSide = 4
	// WinogradInputs is what the input channels must be a multiple of.
	WinogradInputs = 8

	patchSide    = WinogradSide + 2
	patchPoints  = patchSide * patchSide
	tapsPerPlane = 3 * 3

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
	ones := [2]int{1, 1}
	return [2]int(w.Kernel[1:]) == [2]int{3, 3} && [2]int(w.Stride[1:]) == ones && [2]int(w.Dilation[1:]) == ones &&
		inChannels > 0 && inChannels%WinogradInputs == 0 && outChannels%Panel == 0
}

// WinogradScratch returns how many floats of scratch Winograd needs. It depends only on Batch, Out, Kernel and InChannels.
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
	down, across, total int // squares in a plane of the output, and in all
	first, squares      int
	depth               int // input channels in a slab
	columns             int // output channels that are made together
	// planes is the taps along depth at which some square meets the input.
	planes span

	patches []float32 // [slab][point][square][channel of the slab]
	filters []float32 // [point of one row][panel][channel of one slab][column]
	sums    []float32 // [point][square][column]
	zeros   []float32 // a pixel of padding
	// The strides from point to point have a spare cache line, which spreads points over cache sets.
	patchStride, filterStride, sumStride int
}

func newWinogradBlock(p *ConvArgs) winogradBlock {
	b := winogradBlock{ConvArgs: p, down: intmath.CeilDiv(p.Out[1], WinogradSide), across: intmath.CeilDiv(p.Out[2], WinogradSide)}
	b.total = p.Batch * p.Out[0] * b.down * b.across
	b.squares = evenShare(b.total, blockSquares)
	b.depth = min(p.InChannels, evenShare(intmath.CeilDiv(p.InChannels, Panel), blockChannels/Panel)*Panel)
	b.columns = tileColumns()
	b.patchStride, b.filterStride, b.sumStride = b.squares*b.depth+Panel, b.depth*b.columns+Panel, b.squares*b.columns|Panel
	return b
}

func (b *winogradBlock) slabsPerPlane() int { return intmath.CeilDiv(b.InChannels, b.depth) }

func (b *winogradBlock) patchFloats() int {
	return b.Kernel[0] * b.slabsPerPlane() * patchPoints * b.patchStride
}
func (b *winogradBlock) filterFloats() int { return patchSide * b.filterStride }
func (b *winogradBlock) sumFloats() int    { return patchPoints * b.sumStride }

// A slab is the input channels from one on, under one tap along depth.
type slab struct{ plane, channel int }

func (b *winogradBlock) firstSlab() slab { return slab{b.planes.first, 0} }

func (b *winogradBlock) after(s slab) slab {
	if s.channel+b.depth < b.InChannels {
		return slab{s.plane, s.channel + b.depth}
	}
	return slab{s.plane + 1, 0}
}

// patchesOf returns the patches of a slab, and its depth.
func (b *winogradBlock) patchesOf(s slab) (patches []float32, depth int) {
	index := s.plane*b.slabsPerPlane() + s.channel/b.depth
	return b.patches[index*patchPoints*b.patchStride:], min(b.depth, b.InChannels-s.channel)
}

// weightsOffset locates the first tap of a slab, in the panel of a column.
func (b *winogradBlock) weightsOffset(s slab, column int) int {
	return column/Panel*b.PanelStride + (s.plane*tapsPerPlane*b.InChannels+s.channel)*b.LDB
}

// weightsOf returns the weights from there on, and their strides. Those of 16 bits are where widenSlab puts them.
func (b *winogradBlock) weightsOf(s slab, column int) (weights []float32, ldb, tapStride int) {
	if b.Halves.Data != nil {
		return b.Halves.Scratch[column%b.columns*tapsPerPlane*b.depth:], widenedStride(b.LDB), b.depth * Panel
	}
	return b.Weights[b.weightsOffset(s, column):], b.LDB, b.InChannels * b.LDB
}

// A square is the outputs from a corner on, of which the last may be cut off.
type square struct {
	corner        pixel
	height, width int
}

func (b *winogradBlock) square(i int) square {
	i += b.first
	plane, y, x := i/b.across/b.down, i/b.across%b.down*WinogradSide, i%b.across*WinogradSide
	return square{pixel{plane / b.Out[0], [3]int{plane % b.Out[0], y, x}}, min(WinogradSide, b.Out[1]-y), min(WinogradSide, b.Out[2]-x)}
}

func (b *winogradBlock) convolve() {
	var room [blockSquares]square
	squares := room[:b.squares]
	b.planes = span{}
	for i := range squares {
		squares[i] = b.square(i)
		b.planes = b.planes.union(b.tapsInside(0, squares[i].corner.at[0]))
	}
	b.planes.end = max(b.planes.end, 1) // The first product sets the sums.
	for i := range squares {
		for plane := b.planes.first; plane < b.planes.end; plane++ {
			var pixels patchPixels
			b.locatePatch(&pixels, &squares[i], plane)
			b.evaluatePatch(i, plane, &pixels)
		}
	}
	for column := 0; column < b.OutChannels; column += b.columns {
		columns := span{column, min(column+b.columns, b.OutChannels)}
		for s := b.firstSlab(); s.plane < b.planes.end; s = b.after(s) {
			if b.Halves.Data != nil {
				b.widenSlab(s, columns)
			}
			b.multiplySlab(s, columns)
			tick(b.Ticker, b.squares*patchPoints, b.depth*b.columns)
		}
		b.interpolate(squares, columns)
	}
}

// patchPixels points at the first channel of each pixel of a patch.
type patchPixels [patchPoints]*float32

func (b *winogradBlock) locatePatch(pixels *patchPixels, s *square, plane int) {
	corner := b.source(s.corner, [3]int{plane, 0, 0})
	rows, columns := inside(corner.at[1], 1, s.height+2, b.In[1]), inside(corner.at[2], 1, s.width+2, b.In[2])
	if uint(corner.at[0]) >= uint(b.In[0]) {
		rows = span{}
	}
	if rows.size() < patchSide || columns.size() < patchSide {
		for i := range pixels {
			pixels[i] = &b.zeros[0]
		}
	}
	start, data, step := b.Input.offset(corner), b.Input.Data, b.Input.Strides[2]
	for y := rows.first; y < rows.end; y++ {
		row, offset := (*[patchSide]*float32)(pixels[y*patchSide:]), start+y*b.Input.Strides[1]
		for x := columns.first; x < columns.end; x++ {
			row[x] = &data[offset+x*step]
		}
	}
}
