package quantized

import (
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/tile"
)

// Window is how a kernel slides over an image. Each list has an entry for every spatial dimension.
type Window struct {
	Kernel, Strides, Dilations, PadsBefore, PadsAfter, Output []int
}

// Patches turns a convolution on the host into a matrix product. Given images of
// bytes, [batch, field..., channels], it returns a row for each output pixel with
// what its window covers, tap by tap. Padding is the scalar zero.
func Patches(g *tile.Graph, images, zero *tile.Tensor, w Window) *tile.Tensor {
	for d := range w.Kernel {
		if w.PadsBefore[d]+w.PadsAfter[d] == 0 {
			continue
		}
		padding := func(size int) *tile.Tensor {
			return zero.Broadcast(slices.Replace(slices.Clone(images.Shape()), d+1, d+2, size)...)
		}
		images = tile.Concat(d+1, padding(w.PadsBefore[d]), images, padding(w.PadsAfter[d]))
	}
	images = g.Contiguous(images)
	rank := len(w.Kernel)
	patches := g.Variable("patches", images.DType(), slices.Concat(images.Shape()[:1], w.Output, w.Kernel, images.Shape()[rank+1:])...)
	pixels := intmath.Product(patches.Shape()[:rank+1])
	depth := patches.Len() / pixels
	if slices.Max(w.Kernel) == 1 && slices.Max(w.Strides) == 1 {
		return g.Reshape(images, pixels, depth)
	}
	// A view cannot overlap itself, but a vertex can read with any strides.
	dense, _ := images.Strided()
	strides := slices.Concat(dense.Strides[:rank+1], dense.Strides[1:])
	for d := range rank {
		strides[1+d] *= w.Strides[d]
		strides[1+rank+d] *= w.Dilations[d]
	}
	const bytesPerCycle = 4
	g.Spread(tile.Work{Name: "patches", CyclesPerItem: float64(depth) / bytesPerCycle, Run: func(o []tile.Operand) error {
		start := 0
		for d, index := range o[0].Origin {
			start += index * strides[d]
		}
		kernel.CopyStrided(o[0].Data, o[1].Data[start:], 1, o[0].Shape, o[0].Strides, strides)
		return nil
	}}, rank+1, tile.Out(patches), tile.In(images).Whole())
	return g.Reshape(patches, pixels, depth)
}
