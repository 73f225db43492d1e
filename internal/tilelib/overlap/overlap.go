// Package overlap adds blocks into an image in which they may overlap. It undoes
// the sliding of a window, as the last step of a transposed convolution does.
package overlap

import (
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/internal/tilelib/combine"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Axis places blocks along a spatial axis of size Output: tap k of block p goes
// to position p*Stride + k*Dilation - PadBefore, if there is one.
type Axis struct {
	Stride, Dilation, PadBefore, Output int
}

// within returns the [first, end) of count steps from start that fall in [0, size).
func within(start, step, count, size int) (first, end int) {
	end = min(count, intmath.CeilDiv(max(size-start, 0), step))
	return min(end, intmath.CeilDiv(max(-start, 0), step)), end
}

// Add takes blocks [batch, positions..., taps..., channels] and a bias over the
// channels, which may be nil, to images [batch, output..., channels].
func Add(g *tile.Graph, blocks, bias *tile.Tensor, axes []Axis) (*tile.Tensor, error) {
	add, err := combine.Add.For(blocks.DType())
	if err != nil {
		return nil, err
	}
	if blocks.DType() == tensor.Float32 {
		add = func(dst, src []byte) { kernel.Add(raw.As[float32](dst), raw.As[float32](dst), raw.As[float32](src)) }
	}
	rank, shape := len(axes), []int{blocks.Dim(0)}
	for _, a := range axes {
		shape = append(shape, a.Output)
	}
	shape = append(shape, blocks.Dim(-1))
	y, v := g.Variable("image", blocks.DType(), shape...), &vertex{axes, add, blocks.DType().Size()}
	cycles := (2*float64(blocks.Len()) + float64(y.Len())) * float64(v.elemSize) / float64(g.Target().VectorBytes)
	work := tile.Work{CyclesPerItem: cycles / float64(y.Len()), Run: v.run}
	grid.Each(g, "overlap", shape, grid.Counts(g.Target(), shape, grid.Shares(g, cycles)), func(b *grid.Box) {
		begin, end := slices.Clone(b.Begin[:rank+1]), slices.Clone(b.End[:rank+1])
		for i, a := range axes {
			d, span := i+1, (blocks.Dim(rank+1+i)-1)*a.Dilation
			begin[d], end[d] = within(span-a.PadBefore-b.Begin[d], a.Stride, blocks.Dim(d), b.End[d]-b.Begin[d]+span)
		}
		channels := func(t *tile.Tensor) *tile.Tensor {
			if t == nil || t.Len() == 0 {
				return nil
			}
			return t.Slice(t.Rank()-1, b.Begin[rank+1], b.End[rank+1])
		}
		out, patch := tile.Out(b.Of(y)), tile.In(channels(blocks.Box(begin, end))).Rows()
		out.Origin, patch.Origin = slices.Clone(b.Begin), begin
		b.Add(work, out.Tensor.Len(), out, patch, tile.In(channels(bias)))
	})
	return y, nil
}

// A vertex has a dense box of the output, the blocks that reach it, and perhaps a bias.
type vertex struct {
	axes     []Axis
	add      combine.Func
	elemSize int
}

func (v *vertex) run(o []tile.Operand) error {
	out, in := &o[0], &o[1]
	if filled := copy(out.Data, o[2].Data); filled == 0 {
		clear(out.Data)
	} else {
		for filled < len(out.Data) {
			filled += copy(out.Data[filled:], out.Data[:filled])
		}
	}
	for n := 0; n < out.Shape[0] && len(in.Data) > 0; n++ {
		v.visit(out, in, 0, n*out.Strides[0], n*in.Strides[0])
	}
	return nil
}

// visit adds the taps along an axis and those after it, given offsets in the two operands.
func (v *vertex) visit(out, in *tile.Operand, axis, to, from int) {
	a, rank := &v.axes[axis], len(v.axes)
	d, tapDim, channels := axis+1, rank+axis+1, out.Shape[rank+1]
	for p := range in.Shape[d] {
		start := (in.Origin[d]+p)*a.Stride - a.PadBefore - out.Origin[d]
		tap, end := within(start, a.Dilation, in.Shape[tapDim], out.Shape[d])
		out.Tick(1 + (end-tap)*channels)
		together := 1
		if d == rank && a.Dilation == 1 && in.Strides[tapDim] == channels {
			together = end - tap
		}
		for ; tap < end; tap += together {
			dst, src := to+(start+tap*a.Dilation)*out.Strides[d], from+p*in.Strides[d]+tap*in.Strides[tapDim]
			if d < rank {
				v.visit(out, in, d, dst, src)
				continue
			}
			bytes := together * channels * v.elemSize
			v.add(out.Data[dst*v.elemSize:][:bytes], in.Data[src*v.elemSize:][:bytes])
		}
	}
}
