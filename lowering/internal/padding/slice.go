package padding

import (
	"slices"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/lengths"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/ragged"
	"github.com/inlay/inlay/internal/tilelib/scan"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A cut is what a Slice takes along one axis.
type cut struct {
	axis, step int
	start      ir.Dim
}

// bounds are those of a Slice along one axis. Each layer of a model repeats them, so they are the keys of what is fitted.
type bounds struct {
	size, start, end ragged.Line
	step             int
}

func (b bounds) at(x int) (first, count ir.Dim) {
	return infer.SliceAxis(ir.Int(b.size.At(x)), ir.Int(b.start.At(x)), ir.Int(b.end.At(x)), ir.Int(b.step))
}

type (
	firstOf bounds
	countOf bounds
)

func (b firstOf) at(x int) ir.Dim {
	first, _ := bounds(b).at(x)
	return first
}

func (b countOf) at(x int) ir.Dim {
	_, count := bounds(b).at(x)
	return count
}

// slice works out the result at each length, since inference gives up where a bound might be negative.
func (n *node) slice() bool {
	starts, knowsStarts := n.in[1].Elements()
	ends, knowsEnds := n.in[2].Elements()
	axes, knowsAxes := n.list(3, len(starts), func(i int) int { return i })
	steps, knowsSteps := n.list(4, len(starts), func(int) int { return 1 })
	if !knowsStarts || !knowsEnds || !knowsAxes || !knowsSteps {
		return false
	}
	shape, cuts := slices.Clone(n.in[0].Shape), make([]cut, len(starts))
	for i := range cuts {
		axis := n.axis(axes[i])
		if starts[i].IsUnknown() || ends[i].IsUnknown() {
			return false
		}
		b := bounds{size: lengths.LineOf(shape[axis]), start: lengths.LineOf(starts[i]), end: lengths.LineOf(ends[i]), step: steps[i]}
		first, knowsFirst := n.span.Fit(firstOf(b), firstOf(b).at)
		count, knowsCount := n.span.Fit(countOf(b), countOf(b).at)
		if !knowsFirst || !knowsCount {
			return false
		}
		cuts[i], shape[axis] = cut{axis, steps[i], lengths.DimOf(first)}, lengths.DimOf(count)
	}
	n.out[0] = ir.TensorInfo(n.in[0].DType, shape)
	n.grow = func(n lengths.Node) { growSlice(n, cuts) }
	return n.straightenOutputs()
}

// list returns an input of plain numbers, or its default.
func (n *node) list(input, count int, standard func(i int) int) ([]int, bool) {
	if info := n.input(input); info != nil {
		elems, known := info.Elements()
		numbers, plain := ir.Shape(elems).Ints()
		return numbers, known && plain
	}
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = standard(i)
	}
	return numbers, true
}

// growSlice takes views first, so that less is left to gather.
func growSlice(n lengths.Node, cuts []cut) {
	t, shape := n.In(0), n.OutShape(0)
	var gathered []cut
	for _, c := range cuts {
		first, fixed := c.start.Int()
		if last := first + (shape[c.axis]-1)*c.step; fixed && c.step > 0 && last < t.Dim(c.axis) {
			t = n.Apply(&ops.Slice{}, t, n.Ints(first), n.Ints(last+1), n.Ints(c.axis), n.Ints(c.step))
		} else {
			gathered = append(gathered, c)
		}
	}
	for _, c := range gathered {
		offsets := apply(n, pointwise.Mul, scan.Counting(n.Graph, shape[c.axis]), n.Ints(c.step))
		positions := apply(n, pointwise.Add, offsets, n.Sizes(tensor.Int64, c.start))
		t = gatherWithin(n, t, c.axis, positions, ir.Int(t.Dim(c.axis)))
	}
	n.SetOut(0, t)
}

// gatherWithin takes the nearest position for one outside the first of an axis.
func gatherWithin(n lengths.Node, t *tile.Tensor, axis int, positions *tile.Tensor, size ir.Dim) *tile.Tensor {
	positions = apply(n, pointwise.Min, positions, n.Sizes(tensor.Int64, size.Sub(ir.Int(1))))
	positions = apply(n, pointwise.Max, positions, n.Ints(0))
	return n.Apply(&ops.Gather{Axis: axis}, t, positions)
}
