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

func (b *winogradBlock) evaluatePatch(square int, pixels *patchPixels) {
	if !useSIMD {
		b.evaluatePatchPlain(square, pixels)
		return
	}
	p := patchArgs{pixels: pixels, pointStride: b.patchStride * floatBytes}
	for channel := 0; channel < b.InChannels; channel += b.depth {
		patches, depth := b.slab(channel)
		p.out, p.first, p.end = &patches[square*b.depth], channel*floatBytes, (channel+depth)*floatBytes
		evaluatePatchSIMD(&p)
	}
}

func (b *winogradBlock) multiplySlab(channel, column int) {
	if !useSIMD {
		b.multiplySlabPlain(channel, column)
		return
	}
	patches, depth := b.slab(channel)
	f := filterArgs{
		weights: &b.weightsOf(channel, column)[0], out: &b.filters[0], depth: depth,
		ldb: b.LDB * floatBytes, tapStride: b.InChannels * b.LDB * floatBytes, pointStride: b.filterStride * floatBytes,
	}
	t := tileArgs{m: b.squares, n: Panel, k: depth, runs: 1, lda: b.depth * floatBytes, ldb: Panel * floatBytes}
	t.alpha, t.outStride, t.residualStride = 1, Panel*floatBytes, Panel*floatBytes
	// Each of the products fetches a quarter of one tap of the next weights.
	next := b.weightsAfter(channel, column)
	t.prefetchStep = intmath.CeilDiv(f.ldb, intmath.CeilDiv(b.squares, tileRows))
	for f.row = 0; f.row < patchSide; f.row++ {
		evaluateFiltersSIMD(&f)
		for x := range patchSide {
			point := f.row*patchSide + x
			t.a, t.b, t.out = &patches[point*b.patchStride], &b.filters[x*b.filterStride], &b.sums[point*b.sumStride]
			if channel > 0 {
				t.residual = t.out
			}
			t.prefetch = int(uintptr(unsafe.Pointer(next))-uintptr(unsafe.Pointer(t.b))) + point/4*f.tapStride + point%4*depth/4*f.ldb
			gemmTilesSIMD(&t)
		}
	}
}

// weightsAfter points at the weights that are needed after those of a slab and panel.
func (b *winogradBlock) weightsAfter(channel, column int) *float32 {
	if channel += b.depth; channel >= b.InChannels {
		channel, column = 0, (column+Panel)%b.OutChannels
	}
	return &b.weightsOf(channel, column)[0]
}

func (b *winogradBlock) interpolate(squares []square, column int) {
	if !useSIMD {
		b.interpolatePlain(squares, column)
		return
	}
	p := squareArgs{
		pointStride: b.sumStride * floatBytes, outRowStride: b.Output.Strides[1] * floatBytes, residualRowStride: b.Residual.Strides[1] * floatBytes,
	}
	p.bias, p.outStride, p.residualStride = element(b.Bias, column), b.Output.Strides[2]*floatBytes, b.Residual.Strides[2]*floatBytes
	activation := p.fuse(b.Activation)
	for i := range squares {
		s := &squares[i]
		out := b.Output.from(s.corner)
		p.sums, p.height, p.width = &b.sums[i*Panel], s.height, s.width
		p.out, p.residual = &out[column], element(b.Residual.from(s.corner), column)
		interpolateSquareSIMD(&p)
		if activation != nil && column+Panel == b.OutChannels {
			for y := range s.height {
				activateRows(activation, out[y*b.Output.Strides[1]:], s.width, b.OutChannels, b.Output.Strides[2])
			}
		}
	}
}
