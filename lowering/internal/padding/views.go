package padding

import (
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/lengths"
	"github.com/inlay/inlay/internal/tilelib/ragged"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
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
