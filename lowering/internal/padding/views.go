package padding

import (
	"slices"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/lengths"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/ragged"
	"github.com/inlay/inlay/internal/tilelib/scan"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func (n *node) reshape() bool {
	from, to := n.in[0].Shape, n.out[0].Shape
	if !from.Len().Equal(to.Len()) {
		return false
	}
	if !stretches(from).Equal(stretches(to)) {
		n.grow = growRepacked
	} else if _, ok := n.op.(*ops.Reshape); ok {
		n.shapeInput = 1
	}
	return true
}

// stretches multiplies the sizes from each that varies up to the next. Within such a stretch
// the true elements come first, so a reshape that keeps the stretches keeps the corner.
func stretches(shape ir.Shape) ir.Shape {
	products := ir.Dims(1)
	for _, size := range shape {
		if lengths.Varies(size) {
			products = append(products, ir.Int(1))
		}
		products[len(products)-1] = products[len(products)-1].Mul(size)
	}
	return products
}

func growRepacked(n lengths.Node) {
	vector := n.Graph.Linear("packed", n.InType(0), intmath.Product(n.InShape(0)))
	ragged.Pack(n.Graph, vector, n.In(0), n.X(), lengths.LinesOf(n.TrueIn[0].Shape))
	ragged.Unpack(n.Graph, n.NewOut(0), vector, n.X(), lengths.LinesOf(n.TrueOut[0].Shape))
}

func (n *node) concat(op *ops.Concat) bool {
	shape := n.out[0].Shape
	axis := (op.Axis + len(shape)) % len(shape)
	for _, part := range n.in {
		if !part.Shape.Len().Is(0) && !infer.WithSize(part.Shape, axis, shape[axis]).Equal(shape) {
			return false
		}
	}
	if lengths.Varies(shape[axis]) {
		n.grow = func(n lengths.Node) { growAppended(n, axis) }
	}
	return true
}

// growAppended writes each part over the padding of those before it.
func growAppended(n lengths.Node, axis int) {
	out, _ := n.Extend(0, 0)
	position := ir.Int(0)
	for i, part := range n.TrueIn {
		if part.Shape.Len().Is(0) {
			continue
		}
		if i > 0 {
			n.Put(out, axis, position, n.In(i))
		}
		position = position.Add(part.Shape[axis])
	}
	n.SetOut(0, out)
}

// A cut is what a Slice takes along one axis.
type cut struct {
	axis, step int
	start      ir.Dim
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
		size, start, end := lengths.LineOf(shape[axis]), lengths.LineOf(starts[i]), lengths.LineOf(ends[i])
		at := func(x int) (first, count ir.Dim) {
			return infer.SliceAxis(ir.Int(size.At(x)), ir.Int(start.At(x)), ir.Int(end.At(x)), ir.Int(steps[i]))
		}
		if starts[i].IsUnknown() || ends[i].IsUnknown() {
			return false
		}
		first, _ := n.span.Fit(func(x int) ir.Dim { first, _ := at(x); return first })
		count, _ := n.span.Fit(func(x int) ir.Dim { _, count := at(x); return count })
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
