//go:build (amd64 || arm64) && !purego

package kernel

import (
	"unsafe"

	"github.com/inlay/inlay/internal/intmath"
)

// patchArgs describes the evaluation of one patch over the channels of a slab, which are offsets in bytes.
type patchArgs struct {
	pixels                  *patchPixels
	first, end, pointStride int
	out                     *float32
}

// filterArgs describes the evaluation of a panel of filters at one row of points.
type filterArgs struct {
	weights, out                            *float32
	row, depth, ldb, tapStride, pointStride int
}

// squareArgs describes the interpolation of a panel of one square. Assembly changes out and residual.
type squareArgs struct {
	storeArgs
	sums                            *float32
	pointStride, height, width      int
	outRowStride, residualRowStride int
}

func (b *winogradBlock) evaluatePatch(square, plane int, pixels *patchPixels) {
	if !useSIMD {
		b.evaluatePatchPlain(square, plane, pixels)
		return
	}
	p := patchArgs{pixels: pixels, pointStride: b.patchStride * floatBytes}
	for channel := 0; channel < b.InChannels; channel += b.depth {
		patches, depth := b.patchesOf(slab{plane, channel})
		p.out, p.first, p.end = &patches[square*b.depth], channel*floatBytes, (channel+depth)*floatBytes
		evaluatePatchSIMD(&p)
	}
}

func (b *winogradBlock) multiplySlab(s slab, columns span) {
	if !useSIMD {
		b.multiplySlabPlain(s, columns)
		return
	}
	patches, depth := b.patchesOf(s)
	f := filterArgs{depth: depth, pointStride: b.filterStride * floatBytes}
	t := tileArgs{m: b.squares, n: columns.size(), k: depth, runs: 1, lda: b.depth * floatBytes, ldb: Panel * floatBytes, panelStride: depth * Panel * floatBytes}
	t.alpha, t.outStride, t.residualStride = 1, b.columns*floatBytes, b.columns*floatBytes
	// Each of the products fetches a quarter of one tap of the next weights.
	next, size := b.Halves.address(b.Weights, b.weightsAfter(s, columns)), b.Halves.elementBytes()
	t.prefetchStep, t.prefetchPanel = intmath.CeilDiv(b.LDB*size, intmath.CeilDiv(b.squares, tileRows)), b.PanelStride*size
	for f.row = 0; f.row < patchSide; f.row++ {
		for column := columns.first; column < columns.end; column += Panel {
			weights, ldb, tapStride := b.weightsOf(s, column)
			f.ldb, f.tapStride = ldb*floatBytes, tapStride*floatBytes
			f.weights, f.out = &weights[0], &b.filters[(column-columns.first)*depth]
			evaluateFiltersSIMD(&f)
		}
		for x := range patchSide {
			point := f.row*patchSide + x
			t.a, t.b, t.out = &patches[point*b.patchStride], &b.filters[x*b.filterStride], &b.sums[point*b.sumStride]
			if s != b.firstSlab() {
				t.residual = t.out
			}
			t.prefetch = int(uintptr(next)-uintptr(unsafe.Pointer(t.b))) + (point/4*b.InChannels+point%4*depth/4)*b.LDB*size
			gemmTilesSIMD(&t)
		}
	}
}

// weightsAfter locates the weights that are needed after those of a slab and some columns.
func (b *winogradBlock) weightsAfter(s slab, columns span) int {
	if s = b.after(s); s.plane < b.planes.end {
		return b.weightsOffset(s, columns.first)
	}
	return b.weightsOffset(b.firstSlab(), columns.end%b.OutChannels)
}

func (b *winogradBlock) interpolate(squares []square, columns span) {
	if !useSIMD {
		b.interpolatePlain(squares, columns)
		return
	}
	p := squareArgs{
		pointStride: b.sumStride * floatBytes, outRowStride: b.Output.Strides[1] * floatBytes, residualRowStride: b.Residual.Strides[1] * floatBytes,
	}
	p.outStride, p.residualStride = b.Output.Strides[2]*floatBytes, b.Residual.Strides[2]*floatBytes
	activation := p.fuse(b.Activation)
	for i := range squares {
		s := &squares[i]
		out, residual := b.Output.from(s.corner), b.Residual.from(s.corner)
		p.height, p.width = s.height, s.width
		for column := columns.first; column < columns.end; column += Panel {
			p.sums = &b.sums[i*b.columns+column-columns.first]
			p.out, p.residual, p.bias = &out[column], element(residual, column), element(b.Bias, column)
			interpolateSquareSIMD(&p)
		}
		if activation != nil && columns.end == b.OutChannels {
			for y := range s.height {
				activateRows(activation, out[y*b.Output.Strides[1]:], s.width, b.OutChannels, b.Output.Strides[2])
			}
		}
	}
}
