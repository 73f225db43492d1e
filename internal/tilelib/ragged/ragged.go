// Package ragged serves tensors whose true sizes are known only at run time. Such a tensor
// fills the leading corner of a padded one, whose other elements may hold anything.
package ragged

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A Line is the number Base + Slope*x, for an x that the program is given.
type Line struct{ Base, Slope int }

// At returns the number for one x.
func (l Line) At(x int) int { return l.Base + l.Slope*x }

// Evaluate returns a tensor of int32, int64 or bool that holds some lines at x, which is one int32.
func Evaluate(g *tile.Graph, x *tile.Tensor, dtype tensor.DType, shape []int, lines []Line) *tile.Tensor {
	out := g.Variable("sizes", dtype, shape...)
	g.Spread(tile.Work{Name: "sizes", CyclesPerItem: float64(2 * len(lines)), Run: func(o []tile.Operand) error {
		x := int(tile.Elements[int32](&o[1])[0])
		for i, line := range lines {
			switch n := line.At(x); dtype {
			case tensor.Int64:
				tile.Elements[int64](&o[0])[i] = int64(n)
			case tensor.Int32:
				tile.Elements[int32](&o[0])[i] = int32(n)
			default:
				o[0].Data[i] = byte(n)
			}
		}
		return nil
	}}, 0, tile.Out(out), tile.In(x))
	return out
}

// intBytes is room for an int on any machine. Vertices keep their loops' sizes in scratch memory, so as to allocate nothing.
const intBytes = 8

// Fill sets the positions [from, to) along an axis of t to a value of one element. The bounds are
// int32. from has one element, or one for each index of axis 0. to has one, or is nil for the end.
func Fill(g *tile.Graph, t *tile.Tensor, axis int, from, to, value *tile.Tensor) {
	if t.Len() == 0 {
		return
	}
	rank, size := t.Rank(), t.DType().Size()
	g.Spread(tile.Work{Name: "fill padding", CyclesPerItem: 1, Run: func(o []tile.Operand) error {
		t, starts, loops := &o[0], tile.Elements[int32](&o[1]), tile.Elements[int](&o[4])
		sizes, still := loops[:rank], loops[rank:2*rank]
		copy(sizes, t.Shape)
		clear(still)
		end := t.Shape[axis]
		if len(o[2].Data) > 0 {
			end = min(end, int(tile.Elements[int32](&o[2])[0])-t.Origin[axis])
		}
		samples := 1
		if len(starts) > 1 {
			samples, sizes[0], starts = t.Shape[0], 1, starts[t.Origin[0]:]
		}
		for sample, start := range starts[:samples] {
			begin := max(int(start)-t.Origin[axis], 0)
			if sizes[axis] = end - begin; begin < end {
				offset := sample*t.Strides[0] + begin*t.Strides[axis]
				kernel.CopyStrided(t.Data[offset*size:], o[3].Data, size, sizes, t.Strides, still)
			}
		}
		return nil
	}}, axis+1, tile.InOut(t).AnyStrides(), tile.In(from).Whole(), tile.In(to).Whole(), tile.In(value).Whole(), tile.Scratch(2*rank*intBytes))
}

// Pack copies the corner of a padded tensor, whose true shape is some lines at x, to the start of a vector, in row-major order.
func Pack(g *tile.Graph, vector, padded, x *tile.Tensor, shape []Line) {
	repack(g, "pack", tile.In(padded), tile.Out(vector), x, shape)
}

// Unpack undoes [Pack]. The padded tensor may be larger along any axis.
func Unpack(g *tile.Graph, padded, vector, x *tile.Tensor, shape []Line) {
	repack(g, "unpack", tile.Out(padded), tile.In(vector), x, shape)
}

func repack(g *tile.Graph, name string, padded, vector tile.Connection, x *tile.Tensor, shape []Line) {
	rank, size := len(shape), padded.Tensor.DType().Size()
	// Where an element lies in the vector depends on x, so only vertices that share a memory can divide the work.
	shared := 0
	for g.Target().IsHost() && shape[shared].Slope == 0 {
		shared++
	}
	g.Spread(tile.Work{Name: name, CyclesPerItem: 1, Run: func(o []tile.Operand) error {
		t, x, loops := &o[0], int(tile.Elements[int32](&o[2])[0]), tile.Elements[int](&o[3])
		sizes, dense := loops[:rank], loops[rank:2*rank]
		elements, offset := 1, 0
		for d := rank - 1; d >= 0; d-- {
			sizes[d], dense[d] = shape[d].At(x), elements
			elements *= sizes[d]
			if d < shared {
				sizes[d] = max(min(t.Shape[d], sizes[d]-t.Origin[d]), 0)
				offset += t.Origin[d] * dense[d]
			}
		}
		switch {
		case slices.Contains(sizes, 0):
		case vector.Access == tile.Write:
			kernel.CopyStrided(o[1].Data[offset*size:], t.Data, size, sizes, dense, t.Strides)
		default:
			kernel.CopyStrided(t.Data, o[1].Data[offset*size:], size, sizes, t.Strides, dense)
		}
		return nil
	}}, shared, padded.AnyStrides(), vector.Whole(), tile.In(x).Whole(), tile.Scratch(2*rank*intBytes))
}

// CheckIndices counts negative indices from the true end of their axes, in place, and fails the run for
// one outside its axis. The indices are int64, and their last axis has one for each of the int32 sizes.
func CheckIndices(g *tile.Graph, indices, sizes *tile.Tensor) {
	g.Spread(tile.Work{Name: "check indices", CyclesPerItem: float64(4 * sizes.Len()), Run: func(o []tile.Operand) error {
		sizes := tile.Elements[int32](&o[1])
		for rest := tile.Elements[int64](&o[0]); len(rest) > 0; rest = rest[len(sizes):] {
			for k, size := range sizes {
				if rest[k] < -int64(size) || rest[k] >= int64(size) {
					return errors.Errorf("index %d is outside an axis of size %d", rest[k], size)
				}
				if rest[k] < 0 {
					rest[k] += int64(size)
				}
			}
		}
		return nil
	}}, indices.Rank()-1, tile.InOut(indices), tile.In(sizes).Whole())
}
