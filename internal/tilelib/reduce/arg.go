package reduce

import (
	"fmt"
	"math"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/tilelib/dimorder"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Search says which element [Arg] looks for. NaN beats every number.
type Search struct {
	// Least looks for the least element, and not the greatest.
	Least bool
	// Last settles ties for the later position.
	Last bool
}

// Arg returns int64 positions along an axis of x, which must not be empty and is left with size 1.
func Arg(g *tile.Graph, s Search, x *tile.Tensor, axis int) *tile.Tensor {
	cyclesPerElement := 3.0
	order := dimorder.Of(x)
	x, axis = x.Transpose(order...), slices.Index(order, axis)
	shape := slices.Clone(x.Shape())
	x = g.Reshape(x, intmath.Product(shape[:axis]), shape[axis], intmath.Product(shape[axis+1:]))
	work := tile.Work{CyclesPerItem: cyclesPerElement, Run: s.vertex(x.DType())}
	scratch := tile.Scratch(0)
	if g.Target().IsHost() && x.DType() == tensor.Float32 {
		cyclesPerElement = 0.5
		work = tile.Work{CyclesPerItem: cyclesPerElement, Run: s.searchFloats}
		scratch = tile.Scratch(hostScratch * x.DType().Size())
	}
	var positions *tile.Tensor
	for positions == nil || x.Dim(1) > 1 {
		counts := countsFor(g, x, cyclesPerElement)
		best := g.Variable("best", x.DType(), x.Dim(0), counts[1], x.Dim(2))
		found := g.Variable("positions", tensor.Int64, best.Shape()...)
		grid.Each(g, "search", x.Shape(), counts, func(b *grid.Box) {
			in := tile.In(b.Of(x)).Rows()
			in.Origin = slices.Clone(b.Begin)
			b.Add(work, in.Tensor.Len(), tile.Out(resultsOf(b, best)), tile.Out(resultsOf(b, found)), in, tile.In(b.Of(positions)), scratch)
		})
		x, positions = best, found
	}
	shape[axis] = 1
	return g.Reshape(positions, shape...).Transpose(dimorder.Inverse(order)...)
}

func (s Search) vertex(dtype tensor.DType) func([]tile.Operand) error {
	run, ok := searches[dtype]
	if !ok {
		panic(fmt.Sprintf("reduce: cannot search %v", dtype))
	}
	return func(o []tile.Operand) error {
		run(s, o)
		return nil
	}
}

var searches = map[tensor.DType]func(Search, []tile.Operand){
	tensor.Float32: search[float32], tensor.Float64: search[float64],
	tensor.Int8: search[int8], tensor.Int16: search[int16], tensor.Int32: search[int32], tensor.Int64: search[int64],
	tensor.Uint8: search[uint8], tensor.Uint16: search[uint16], tensor.Uint32: search[uint32], tensor.Uint64: search[uint64],
}

// search takes, as its fourth operand, the positions that an earlier stage found its elements at.
func search[T number](s Search, o []tile.Operand) {
	best, found := tile.Elements[T](&o[0]), tile.Elements[int64](&o[1])
	in, earlier := tile.Elements[T](&o[2]), tile.Elements[int64](&o[3])
	length, inner, strides := o[2].Shape[1], o[2].Shape[2], o[2].Strides
	for k := range best {
		o[0].Tick(length)
		i, j := k/inner, k%inner
		line := in[i*strides[0]+j:]
		at := searchLine(s, line, length, strides[1])
		best[k], found[k] = line[at*strides[1]], int64(o[2].Origin[1]+at)
		if len(earlier) > 0 {
			found[k] = earlier[(i*length+at)*inner+j]
		}
	}
}

// searchLine starts from the end that wins ties.
func searchLine[T number](s Search, x []T, length, stride int) int {
	at, step := 0, 1
	if s.Last {
		at, step = length-1, -1
	}
	best := x[at*stride]
	for i := at; i >= 0 && i < length; i += step {
		switch v := x[i*stride]; {
		case math.IsNaN(float64(v)):
			return i
		case s.Least && v < best, !s.Least && v > best:
			at, best = i, v
		}
	}
	return at
}
