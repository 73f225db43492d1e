package survey

import (
	"slices"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// This file is the pass forwards.

// An origin is what a value is made from. That of a result is at least the greatest of its operands'.
type origin int

const (
	// fixed values come from constants and shapes.
	fixed origin = iota
	// counted values come from inputs that are not floats, such as positions, and raw ones from any inputs.
	counted
	raw
	// learned values have been through a layer.
	learned
)

// facts are what is known of a value.
type facts struct {
	origin origin
	use    use
	// source is the initializer that the value is, or is a view of.
	source *Tensor
	// isScores says that only masking and scaling lie between it and a Softmax.
	isScores bool
}

func (s *surveyor) of(v *ir.Value) *facts {
	f := s.facts[v]
	if f == nil {
		f = &facts{}
		if v != nil && v.IsConstant() {
			f.source = s.tensors[v.Name]
		}
		s.facts[v] = f
	}
	return f
}

func (s *surveyor) isFixed(v *ir.Value) bool { return s.of(v).origin == fixed }

func nameOf(n *ir.Node) string { return n.Op.Type().Name }

func isOneOf(n *ir.Node, names ...string) bool { return n != nil && slices.Contains(names, nameOf(n)) }

// isView holds for a node whose results have the elements of its first input, or some of them.
func isView(n *ir.Node) bool {
	return isOneOf(n, "Identity", "Cast", "CastLike", "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Expand", "Tile", "Slice", "Split")
}

func readsOnlyShape(n *ir.Node, input int) bool {
	return isOneOf(n, "Shape", "Size", "EyeLike", "RandomNormalLike", "RandomUniformLike") || input == 1 && isOneOf(n, "CastLike")
}

func (s *surveyor) trace(g *ir.Graph) {
	for _, n := range g.Nodes {
		result := s.originOf(n)
		for _, body := range bodiesOf(n) {
			s.enter(n, body)
			s.trace(body)
			for _, v := range body.Outputs {
				result = max(result, s.of(v).origin)
			}
		}
		for _, v := range n.Outputs {
			if v == nil {
				continue
			}
			s.of(v).origin = result
			if isView(n) {
				s.of(v).source = s.of(n.Input(0)).source
			}
		}
	}
}

func (s *surveyor) originOf(n *ir.Node) origin {
	if isView(n) {
		return s.of(n.Input(0)).origin
	}
	result := fixed
	for i, v := range n.Inputs {
		if !readsOnlyShape(n, i) {
			result = max(result, s.of(v).origin)
		}
	}
	// What follows a mean is a norm's scale and shift, and no longer the preparing of an input.
	if result > fixed && (s.weightOf(n) != nil || isOneOf(n, "ReduceMean", "ReduceL2", "LpNormalization", "MeanVarianceNormalization")) {
		return learned
	}
	return result
}

// weightOf returns a layer's first fixed operand in the place of a weight, or nil if the node is no layer.
func (s *surveyor) weightOf(n *ir.Node) *ir.Value {
	if n == nil {
		return nil
	}
	for i, v := range n.Inputs {
		isTable := i == 0 && isLookup(n) && v.Info.DType.IsFloat()
		if v != nil && s.isFixed(v) && (isTable || isWeightInput(n, i) || i > 0 && isQuantisedLayer(n)) {
			return v
		}
	}
	return nil
}

// enter describes the inputs of a body, which stand for the last of its node's.
func (s *surveyor) enter(n *ir.Node, body *ir.Graph) {
	for i, inner := range body.Inputs {
		if outer, varies := outerInput(n, body, i); varies {
			s.of(inner).origin = learned
		} else {
			s.of(inner).origin, s.of(inner).source = s.of(outer).origin, s.of(outer).source
		}
	}
}

// outerInput returns what a body's input is given, or nil, and whether that is only for the first iteration.
func outerInput(n *ir.Node, body *ir.Graph, input int) (outer *ir.Value, varies bool) {
	if k := input + len(n.Inputs) - len(body.Inputs); k >= 0 {
		outer = n.Inputs[k]
	}
	switch op := n.Op.(type) {
	case *ops.Loop:
		return outer, input <= ops.ConditionInput+op.Carried
	case *ops.Scan:
		return outer, input < op.Carried
	}
	return outer, false
}
