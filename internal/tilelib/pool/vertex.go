package pool

import (
	"math"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/tile"
)

// The operands of a vertex are a dense box of the output, the patch of the input
// that it reads, and perhaps a box of indices.

// runKernel is the vertex for float32 and up to three spatial axes.
func (p *pooling) runKernel(o []tile.Operand) error {
	out, in, ones := &o[0], &o[1], [3]int{1, 1, 1}
	args := kernel.PoolArgs{
		Window: kernel.Window{In: ones, Out: ones, Kernel: ones, Stride: ones, Dilation: ones},
		Batch:  out.Shape[0], Channels: out.Shape[len(out.Shape)-1],
		Input:  kernel.Image{Data: tile.Elements[float32](in), BatchStride: in.Strides[0]},
		Output: kernel.Image{Data: tile.Elements[float32](out), BatchStride: out.Strides[0]},
		Ticker: out,
	}
	for axis, a := range p.axes {
		d, k := axis+1, 3-len(p.axes)+axis
		args.In[k], args.Out[k], args.Input.Strides[k], args.Output.Strides[k] = in.Shape[d], out.Shape[d], in.Strides[d], out.Strides[d]
		args.Kernel[k], args.Stride[k], args.Dilation[k] = a.Kernel, a.Stride, a.Dilation
		args.PadBefore[k] = in.Origin[d] - a.position(out.Origin[d], 0)
	}
	if p.kind == Max {
		kernel.MaxPool(&args)
		return nil
	}
	kernel.SumPool(&args)
	if p.kind != Sum {
		for n := range args.Batch {
			p.divide(out, args.Output.Data[n*out.Strides[0]:], 0, 1)
		}
	}
	return nil
}

// divide turns sums into means, a run of pixels with one divisor at a time.
func (p *pooling) divide(out *tile.Operand, sums []float32, axis int, outer float64) {
	size, stride, origin := out.Shape[axis+1], out.Strides[axis+1], out.Origin[axis+1]
	for i := 0; i < size; {
		divisor, end := p.divisor(axis, origin+i), i+1
		if axis < len(p.axes)-1 {
			p.divide(out, sums[i*stride:], axis+1, outer*divisor)
		} else {
			for end < size && p.divisor(axis, origin+end) == divisor {
				end++
			}
			run := sums[i*stride : end*stride]
			kernel.Div(run, run, []float32{float32(outer * divisor)})
		}
		i = end
	}
}

type element interface {
	float32 | float64 | int8 | uint8
}

// plain is the vertex for any type and rank.
type plain[T element] struct {
	*pooling
	lowest T
}

// A pixel is the channels of one output position.
type pixel[T element] struct {
	out, in *tile.Operand
	// number counts the pixels of the vertex's output.
	number  int
	values  []T
	indices []int64
}

// coordinate returns the pixel's position in the whole output.
func (px *pixel[T]) coordinate(d int) int {
	return px.out.Origin[d] + px.number*len(px.values)/px.out.Strides[d]%px.out.Shape[d]
}

func (p plain[T]) run(o []tile.Operand) error {
	values, indices := tile.Elements[T](&o[0]), tile.Elements[int64](&o[2])
	last := len(o[0].Shape) - 1
	channels := o[0].Shape[last]
	for px := (pixel[T]{out: &o[0], in: &o[1]}); px.number*channels < len(values); px.number++ {
		px.values = values[px.number*channels:][:channels]
		image, index := px.coordinate(0), 0
		if p.indexStrides != nil {
			px.indices = indices[px.number*channels:][:channels]
			index = image*p.indexStrides[0] + o[0].Origin[last]*p.indexStrides[last]
		}
		p.start(&px)
		p.visit(&px, 0, (image-o[1].Origin[0])*o[1].Strides[0], index)
		p.finish(&px)
	}
	return nil
}

func (p plain[T]) start(px *pixel[T]) {
	clear(px.values)
	if p.kind == Max {
		for c := range px.values {
			px.values[c] = p.lowest
		}
	}
	for c := range px.indices {
		px.indices[c] = -1
	}
}

// visit takes in the taps along an axis and those after it.
func (p plain[T]) visit(px *pixel[T], axis, offset, index int) {
	if axis == len(p.axes) {
		p.accumulate(px, tile.Elements[T](px.in)[offset:][:len(px.values)], index)
		return
	}
	a, d := &p.axes[axis], axis+1
	output, indexStride := px.coordinate(d), 0
	if p.indexStrides != nil {
		indexStride = p.indexStrides[d]
	}
	first, end := a.taps(output, 0, p.input[d])
	px.out.Tick((1 + end - first) * len(px.values))
	for tap := first; tap < end; tap++ {
		at := a.position(output, tap)
		p.visit(px, axis+1, offset+(at-px.in.Origin[d])*px.in.Strides[d], index+at*indexStride)
	}
}

func (p plain[T]) accumulate(px *pixel[T], tap []T, index int) {
	values := px.values[:len(tap)]
	switch {
	case px.indices != nil:
		for c, v := range tap {
			if px.indices[c] < 0 || v > values[c] || math.IsNaN(float64(v)) && !math.IsNaN(float64(values[c])) {
				values[c], px.indices[c] = v, int64(index+c*p.indexStrides[len(p.indexStrides)-1])
			}
		}
	case p.kind == Max:
		for c, v := range tap {
			values[c] = max(values[c], v)
		}
	default:
		for c, v := range tap {
			values[c] += v
		}
	}
}

func (p plain[T]) finish(px *pixel[T]) {
	if p.kind != Mean && p.kind != PaddedMean {
		return
	}
	divisor := 1.0
	for axis := range p.axes {
		divisor *= p.divisor(axis, px.coordinate(axis+1))
	}
	for c, sum := range px.values {
		px.values[c] = T(float64(sum) / divisor)
	}
}
