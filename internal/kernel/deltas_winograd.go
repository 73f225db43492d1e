package kernel

import (
	"unsafe"

	"github.com/inlay/inlay/internal/intmath"
)

// The deltas of a 3x3 filter take the steps of Winograd's method backwards. Patches of the input and squares of
// the gradient are evaluated at the 36 points, multiplied point by point and summed over squares, and the taps come of those sums.
const (
	// The size of a block, tuned with BenchmarkDeltas on Zen 5.
	deltaSquares, deltaChannels = 128, 64

	deltaSumStride = deltaChannels*deltaChannels + Panel
)

// tapsOfPoints is the matrix from the sums at the points to the taps.
var tapsOfPoints = func() (m [tapsPerPlane * patchPoints]float32) {
	divisors := line{1, nearDivisor, nearDivisor, farDivisor, farDivisor, 1}
	var powers [3]line
	for tap := range powers {
		var unit line
		unit[tap] = 1
		powers[tap] = evaluateTaps(unit)
	}
	for i := range m {
		tap, y, x := i/patchPoints, i/patchSide%patchSide, i%patchSide
		m[i] = powers[tap/3][y] / divisors[y] * powers[tap%3][x] / divisors[x]
	}
	return m
}()

// SuitsWinogradDeltas reports whether WinogradDeltas takes a window and channels.
func SuitsWinogradDeltas(w *Window, inChannels, outChannels int) bool {
	return w.Kernel[0] == 1 && SuitsWinograd(w, inChannels, outChannels)
}

// A deltaBlock is some squares. Its patches are those of one slab of input channels.
type deltaBlock struct {
	winogradBlock
	args *DeltaArgs
	own  span
	// transposed is [point][channel][square], and gradients [tile of columns][point][square][column]. Both have the patches' stride.
	transposed, gradients []float32
}

// newDeltaBlock takes a ConvArgs that the block may change.
func newDeltaBlock(p *DeltaArgs, forward *ConvArgs) deltaBlock {
	*forward = ConvArgs{Window: p.Window, Batch: p.Batch, InChannels: p.InChannels, Input: p.Input}
	b := deltaBlock{winogradBlock: newWinogradBlock(forward), args: p}
	b.own = p.own(b.total)
	b.squares, b.depth = evenShare(b.own.size(), deltaSquares), deltaChannels
	b.patchStride = b.squares*deltaChannels + Panel
	return b
}

func (b *deltaBlock) tileFloats() int { return patchPoints * b.patchStride }

// WinogradDeltaScratch returns how many floats of scratch WinogradDeltas needs. It depends only on sizes and the part.
func WinogradDeltaScratch(p *DeltaArgs) int {
	b := newDeltaBlock(p, new(ConvArgs))
	return (2+intmath.CeilDiv(p.OutChannels, deltaChannels))*b.tileFloats() + patchPoints*deltaSumStride + deltaChannels
}

// WinogradDeltas is Deltas with a quarter of the multiplications, and the errors of [Winograd], for deltas whose LDB is Panel.
// The part must have a square of pixels.
func WinogradDeltas(p *DeltaArgs) {
	p.mustBeValid()
	p.Input.mustHold("Input", p.Batch, &p.In, p.InChannels)
	extent(0).along(p.OutChannels, 1).along(p.pixels(), p.PixelStride).mustFit("Gradient", len(p.Gradient))
	var forward ConvArgs
	b := newDeltaBlock(p, &forward)
	rest := p.Scratch
	b.patches, rest = cut(rest, b.tileFloats())
	b.transposed, rest = cut(rest, b.tileFloats())
	b.sums, rest = cut(rest, patchPoints*deltaSumStride)
	b.zeros, b.gradients = cut(rest, deltaChannels)
	_ = b.gradients[intmath.CeilDiv(p.OutChannels, deltaChannels)*b.tileFloats()-1]
	clear(b.zeros)
	for b.first = b.own.first; b.first < b.own.end; b.first += b.squares {
		b.squares = min(b.squares, b.own.end-b.first)
		b.evaluateGradients()
		for channel := 0; channel < p.InChannels; channel += deltaChannels {
			b.evaluateSlab(channel)
			for column := 0; column < p.OutChannels; column += deltaChannels {
				b.addProducts(channel, column)
			}
		}
	}
}

func (b *deltaBlock) evaluateGradients() {
	p := b.args
	for i := range b.squares {
		s := b.square(i)
		corner := ((s.corner.image*p.Out[0]+s.corner.at[0])*p.Out[1]+s.corner.at[1])*p.Out[2] + s.corner.at[2]
		for column := 0; column < p.OutChannels; column += deltaChannels {
			var pixels patchPixels
			for y := range WinogradSide {
				for x := range WinogradSide {
					pixels[y*patchSide+x] = &b.zeros[0]
					if y < s.height && x < s.width {
						pixels[y*patchSide+x] = &p.Gradient[(corner+y*p.Out[2]+x)*p.PixelStride+column]
					}
				}
			}
			evaluateSquare(b.gradients[column/deltaChannels*b.tileFloats()+i*deltaChannels:], b.patchStride, &pixels, min(deltaChannels, p.OutChannels-column))
		}
	}
}

// evaluateOutputs is the transpose of interpolateSums, but for its divisors.
func evaluateOutputs(y line) line {
	const near2, far2 = nearPoint * nearPoint, farPoint * farPoint
	nearEven, nearOdd := y[0]+near2*y[2], nearPoint*(y[1]+near2*y[3])
	farEven, farOdd := y[0]+far2*y[2], farPoint*(y[1]+far2*y[3])
	return line{y[0], nearEven + nearOdd, nearEven - nearOdd, farEven + farOdd, farEven - farOdd, y[3]}
}

// evaluateSquarePlain reads the first four rows and columns of the pixels.
func evaluateSquarePlain(points []float32, pointStride int, pixels *patchPixels, channels int) {
	for c := range channels {
		var columns [patchSide]line
		for y := range WinogradSide {
			for x := range WinogradSide {
				columns[x][y] = unsafe.Slice(pixels[y*patchSide+x], channels)[c]
			}
		}
		rows := alongBoth(&columns, evaluateOutputs)
		for point := range patchPoints {
			points[point*pointStride+c] = rows[point/patchSide][point%patchSide]
		}
	}
}

func (b *deltaBlock) evaluateSlab(channel int) {
	b.Input.Data, b.InChannels = b.args.Input.Data[channel:], min(deltaChannels, b.args.InChannels-channel)
	for i := range b.squares {
		var pixels patchPixels
		s := b.square(i)
		b.locatePatch(&pixels, &s, 0)
		b.evaluatePatch(i, 0, &pixels)
	}
}

// addProducts adds the block to the deltas of the slab, in one tile of columns.
func (b *deltaBlock) addProducts(channel, column int) {
	p := b.args
	g := GemmArgs{
		M: b.InChannels, N: min(deltaChannels, p.OutChannels-column), K: b.squares, LDA: b.squares,
		LDB: deltaChannels, PanelStride: Panel, LDC: deltaChannels, Alpha: 1,
	}
	for point := range patchPoints {
		g.A, g.C = b.transposed[point*b.patchStride:], b.sums[point*deltaSumStride:]
		g.B = b.gradients[column/deltaChannels*b.tileFloats()+point*b.patchStride:]
		if column == 0 {
			transpose(g.A, g.LDA, b.patches[point*b.patchStride:], deltaChannels, g.K, g.M)
		}
		Gemm(&g)
	}
	// In a panel, the channels of one tap are a row of the result.
	taps := GemmArgs{
		M: tapsPerPlane, N: g.M * Panel, K: patchPoints, A: tapsOfPoints[:], LDA: patchPoints,
		LDB: deltaSumStride, PanelStride: deltaChannels, LDC: p.TapStride, Alpha: 1,
	}
	for j := 0; j < g.N; j += Panel {
		taps.B, taps.C = b.sums[j:], p.Deltas[(column+j)/Panel*p.PanelStride+channel*Panel:]
		if b.first > b.own.first {
			taps.Residual, taps.ResidualStride = taps.C, taps.LDC
		}
		Gemm(&taps)
	}
	tick(p.Ticker, g.K*patchPoints, g.M*g.N)
}
