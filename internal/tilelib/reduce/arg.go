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
		work = tile.Work{CyclesPerItem: cyclesPerElement, Run: s.searchOnHost}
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
		renumber(o)
		return nil
	}
}

var searches = map[tensor.DType]func(Search, []tile.Operand){
	tensor.Float32: searchFloats[float32], tensor.Float64: searchFloats[float64],
	tensor.Int8: searchIntegers[uint8], tensor.Int16: searchIntegers[uint16], tensor.Int32: searchIntegers[uint32], tensor.Int64: searchIntegers[uint64],
	tensor.Uint8: searchIntegers[uint8], tensor.Uint16: searchIntegers[uint16], tensor.Uint32: searchIntegers[uint32], tensor.Uint64: searchIntegers[uint64],
}

// renumber turns the rows that a vertex found into positions along the whole axis.
// Its fourth operand has the positions that an earlier stage found its elements at.
func renumber(o []tile.Operand) {
	found, in, earlier := tile.Elements[int64](&o[1]), stackOf(&o[2]), tile.Elements[int64](&o[3])
	if len(earlier) > 0 {
		for k, at := range found {
			found[k] = earlier[(k/in.columns*in.rows+int(at))*in.columns+k%in.columns]
		}
	} else if origin := int64(in.Origin[1]); origin > 0 {
		for k := range found {
			found[k] += origin
		}
	}
}

// walk starts from the end that wins ties.
func (s Search) walk(length int) (first, step int) {
	if s.Last {
		return length - 1, -1
	}
	return 0, 1
}

func searchFloats[T float32 | float64](s Search, o []tile.Operand) {
	best, found, in := tile.Elements[T](&o[0]), tile.Elements[int64](&o[1]), tile.Elements[T](&o[2])
	length, inner, strides := o[2].Shape[1], o[2].Shape[2], o[2].Strides
	for k := range best {
		o[0].Tick(length)
		line := in[k/inner*strides[0]+k%inner:]
		at := searchLine(s, line, length, strides[1])
		best[k], found[k] = line[at*strides[1]], int64(at)
	}
}

func searchLine[T float32 | float64](s Search, x []T, length, stride int) int {
	at, step := s.walk(length)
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

type unsigned interface {
	uint8 | uint16 | uint32 | uint64
}

func searchIntegers[T unsigned](s Search, o []tile.Operand) {
	best, found, in := tile.Elements[T](&o[0]), tile.Elements[int64](&o[1]), tile.Elements[T](&o[2])
	length, inner, strides := o[2].Shape[1], o[2].Shape[2], o[2].Strides
	first, step := s.walk(length)
	// Flipping the top bit gives signed integers the order of unsigned ones, and flipping every bit reverses that.
	var flip T
	if o[2].DType.IsSigned() {
		flip = ^(^flip >> 1)
	}
	if s.Least {
		flip = ^flip
	}
	for k := range best {
		o[0].Tick(length)
		line := in[k/inner*strides[0]+k%inner:]
		at := first + step*stepsToGreatest(line, first*strides[1], step*strides[1], length, flip)
		best[k], found[k] = line[at*strides[1]], int64(at)
	}
}

// stepsToGreatest is kept apart so that its loop has the registers to itself.
//
//go:noinline
func stepsToGreatest[T unsigned](x []T, at, stride, length int, flip T) (steps int) {
	greatest := x[at] ^ flip
	for i := range length {
		if v := x[at] ^ flip; v > greatest {
			greatest, steps = v, i
		}
		at += stride
	}
	return steps
}
