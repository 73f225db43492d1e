package passes

import (
	"maps"
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// simplifyShapes takes shape arithmetic out of the graph, and views that change nothing.
func (r *run) simplifyShapes(g *ir.Graph) {
	s := sizesOf(g)
	r.sweep(g, s.replaceKnown, settleCastLike, dropNoOp, sliceSplitItem, undescribed, mergeTransposes, s.unflattenSoftmax, s.mergeReshapes, hoistLastPosition)
}

func sizesOf(g *ir.Graph) *sizes {
	s := &sizes{bound: map[string]forms.InputAxis{}}
	for i, v := range g.Inputs {
		for axis, d := range v.Info.Shape {
			if name, ok := d.Symbol(); ok {
				if _, taken := s.bound[name]; !taken {
					s.bound[name] = forms.InputAxis{Input: i, Axis: axis}
				}
			}
		}
	}
	return s
}

// inputSizes is sizesOf the graph, worked out once.
func (e *editor) inputSizes() *sizes {
	if e.sizes == nil {
		e.sizes = sizesOf(e.g)
	}
	return e.sizes
}

// sizes expresses short tensors in the sizes of the graph's inputs.
type sizes struct {
	bound map[string]forms.InputAxis
}

// dims returns the op that gives these elements, and its inputs, or nil if there is none.
func (s *sizes) dims(g *ir.Graph, info *ir.Info) (*forms.Dims, []*ir.Value) {
	shape, concrete := info.Shape.Ints()
	if !concrete || info.Elems == nil || slices.ContainsFunc(info.Elems, ir.Dim.IsUnknown) {
		return nil, nil
	}
	op := &forms.Dims{DType: info.DType, Shape: shape, Elems: info.Elems, Symbols: map[string]forms.InputAxis{}}
	for _, d := range info.Elems {
		d.Substitute(func(name string) ir.Dim {
			op.Symbols[name] = forms.InputAxis{}
			return ir.Int(1)
		})
	}
	var inputs []*ir.Value
	for _, name := range slices.Sorted(maps.Keys(op.Symbols)) {
		at, ok := s.bound[name]
		if !ok {
			return nil, nil
		}
		if !slices.Contains(inputs, g.Inputs[at.Input]) {
			inputs = append(inputs, g.Inputs[at.Input])
		}
		op.Symbols[name] = forms.InputAxis{Input: slices.Index(inputs, g.Inputs[at.Input]), Axis: at.Axis}
	}
	return op, inputs
}

// replaceKnown replaces the outputs whose elements are all known.
func (s *sizes) replaceKnown(e *editor, n *ir.Node) bool {
	switch n.Op.(type) {
	case *forms.Dims, *ops.Identity:
		return false
	}
	for _, v := range n.Outputs {
		if v == nil {
			continue
		}
		if v.Info.Const != nil {
			e.forward(v, e.g.Constant(v.Name, v.Info.Const))
		} else if op, inputs := s.dims(e.g, v.Info); op != nil && len(n.Outputs) == 1 {
			e.retain(inputs)
			e.release(n.Inputs, nil)
			n.Op, n.Inputs = op, inputs
			return true
		} else if op != nil {
			e.forward(v, e.add(n, op, inputs...))
		}
	}
	return e.removed[n]
}

// shapeValue returns a value that lists the sizes, or nil if they are not those of the graph's inputs.
func (s *sizes) shapeValue(e *editor, n *ir.Node, shape ir.Shape) *ir.Value {
	info := ir.WithElements(tensor.Int64, ir.Dims(len(shape)), shape)
	if info.Const != nil {
		return e.g.NewValue(n.Outputs[0].Name+".shape", info)
	}
	if op, inputs := s.dims(e.g, info); op != nil {
		return e.add(n, op, inputs...)
	}
	return nil
}

// canSpell reports whether shapeValue would give a value.
func (s *sizes) canSpell(g *ir.Graph, shape ir.Shape) bool {
	info := ir.WithElements(tensor.Int64, ir.Dims(len(shape)), shape)
	op, _ := s.dims(g, info)
	return info.Const != nil || op != nil
}

// settleCastLike makes a CastLike a Cast, and leaves it to the rules that follow.
func settleCastLike(e *editor, n *ir.Node) bool {
	if op, ok := n.Op.(*ops.CastLike); ok && n.Inputs[1].Info.Kind == ir.KindTensor && n.Inputs[1].Info.DType != tensor.Undefined {
		e.become(n, n, op.Cast(n.Inputs[1].Info.DType), n.Inputs[0])
		e.reinfer(n)
	}
	return false
}

func dropNoOp(e *editor, n *ir.Node) bool {
	_, identity := n.Op.(*ops.Identity)
	if identity && n.Outputs[0] != nil || described(n) && len(n.Inputs) > 0 && changesNothing(n) {
		return e.forward(n.Outputs[0], n.Inputs[0])
	}
	return false
}

func changesNothing(n *ir.Node) bool {
	switch op := n.Op.(type) {
	case *ops.Slice:
		return op.KeepsAll(infos(n.Inputs))
	case *ops.Transpose:
		return slices.IsSorted(op.Permutation(n.Inputs[0].Info.Rank()))
	case *ops.Concat:
		return len(n.Inputs) == 1
	case *ops.Cast:
		// Saturation changes an infinity even within one float8 type.
		return op.To == n.Inputs[0].Info.DType && op.To != tensor.Float8E5M2
	case *ops.Expand:
		return sameType(n.Inputs[0], n.Outputs[0])
	}
	return reshapes(n) && sameType(n.Inputs[0], n.Outputs[0])
}

// reshapes reports whether n, which may be nil, only gives its first input another shape.
//
//go:noinline
func reshapes(n *ir.Node) bool {
	if n == nil {
		return false
	}
	switch n.Op.(type) {
	case *ops.Reshape, *ops.Flatten, *ops.Squeeze, *ops.Unsqueeze:
		return true
	}
	return false
}

func mergeTransposes(e *editor, n *ir.Node) bool {
	outer, ok := n.Op.(*ops.Transpose)
	if !ok {
		return false
	}
	first, rank := n.Inputs[0].Producer, n.Inputs[0].Info.Rank()
	inner, ok := opOf[*ops.Transpose](first)
	if !ok {
		return false
	}
	perm := make([]int, rank)
	for to, axis := range outer.Permutation(rank) {
		perm[to] = inner.Permutation(rank)[axis]
	}
	e.become(n, n, &ops.Transpose{Perm: perm}, first.Inputs[0])
	dropNoOp(e, n)
	return true
}

// mergeReshapes spells the final shape out, because a 0 in it referred to the shape between the two.
func (s *sizes) mergeReshapes(e *editor, n *ir.Node) bool {
	if !reshapes(n) || !reshapes(n.Inputs[0].Producer) {
		return false
	}
	x := n.Inputs[0].Producer.Inputs[0]
	if sameType(x, n.Outputs[0]) {
		return e.forward(n.Outputs[0], x)
	}
	shape := s.shapeValue(e, n, n.Outputs[0].Info.Shape)
	return shape != nil && e.become(n, n, &ops.Reshape{AllowZero: true}, x, shape)
}

// unflattenSoftmax takes away the reshapes around a Softmax, or its like, that keep the last axis.
func (s *sizes) unflattenSoftmax(e *editor, n *ir.Node) bool {
	if !reshapes(n) {
		return false
	}
	softmax, shape := e.sole(n.Inputs[0]), n.Outputs[0].Info.Shape
	op := overLastAxis(softmax)
	if op == nil || len(shape) == 0 || !reshapes(softmax.Inputs[0].Producer) {
		return false
	}
	if flat := n.Inputs[0].Info.Shape; !flat[len(flat)-1].Equal(shape[len(shape)-1]) {
		return false
	}
	x := s.shapedLike(e, n, softmax.Inputs[0], n.Outputs[0])
	return x != nil && e.become(n, softmax, op, x)
}

// shapedLike returns v in the shape of a value of as many elements, or nil if that cannot be spelled out.
func (s *sizes) shapedLike(e *editor, n *ir.Node, v, like *ir.Value) *ir.Value {
	if reshapes(v.Producer) {
		v = v.Producer.Inputs[0]
	}
	if sameType(v, like) {
		return v
	}
	if shape := s.shapeValue(e, n, like.Info.Shape); shape != nil {
		return e.add(n, &ops.Reshape{AllowZero: true}, v, shape)
	}
	return nil
}

// overLastAxis returns n's op for any rank, if it is a Softmax or its like over the last axis.
func overLastAxis(n *ir.Node) ir.Op {
	if n == nil {
		return nil
	}
	var axis int
	var last ir.Op
	switch op := n.Op.(type) {
	case *ops.Softmax:
		axis, last = op.Axis, &ops.Softmax{Axis: -1}
	case *ops.LogSoftmax:
		axis, last = op.Axis, &ops.LogSoftmax{Axis: -1}
	case *ops.Hardmax:
		axis, last = op.Axis, &ops.Hardmax{Axis: -1}
	}
	if axis != -1 && axis != n.Outputs[0].Info.Rank()-1 {
		return nil
	}
	return last
}
