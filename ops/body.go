package ops

import (
	"cmp"
	"slices"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
)

// Caller is an op that can say what it gives its bodies.
type Caller interface {
	ir.Nester
	// BodyInputs describes the inputs of each body, in terms that hold every time that it runs.
	BodyInputs(in []*ir.Info) ([]*ir.Info, error)
}

// nested is the base of an op with bodies.
type nested struct{ bodies []*ir.Graph }

func (n nested) Bodies() []*ir.Graph { return n.bodies }
func (nested) TakesAnyValue()        {}

// WithBodies returns a copy of an If, a Call, a Loop, a Scan or a SequenceMap that has other bodies. It returns nil for any other op.
func WithBodies(op Caller, bodies ...*ir.Graph) Caller {
	switch op := op.(type) {
	case *If:
		return &If{nested{bodies}}
	case *Call:
		return &Call{nested{bodies}}
	case *SequenceMap:
		return &SequenceMap{nested{bodies}, op.Listed}
	case *Loop:
		copied := *op
		copied.bodies = bodies
		return &copied
	case *Scan:
		copied := *op
		copied.bodies = bodies
		return &copied
	}
	return nil
}

// parseBodies reads graphs that take so many inputs besides the captured ones,
// and that give the node's outputs after skipping some of their own.
func parseBodies(a *opdef.Attributes, inputs, skipped int, names ...string) nested {
	var n nested
	for _, name := range names {
		body := a.Graph(name)
		if got := len(body.Inputs) - a.Captured; got != inputs {
			a.Fail("%s must take %d inputs, but takes %d", name, inputs, got)
		}
		if least := skipped + len(a.Outputs); len(body.Outputs) < least {
			a.Fail("%s must give %d outputs, but gives %d", name, least, len(body.Outputs))
		}
		// The shapes come from the node's inputs, whatever the body declares.
		for _, v := range body.Inputs[:min(inputs, len(body.Inputs))] {
			if v.Info.Ranked {
				v.Info = infer.Unranked(v.Info.DType)
			}
		}
		n.bodies = append(n.bodies, body)
	}
	return n
}

// inferBody describes the types of a body's outputs, and any that are constant,
// without changing the body. Nothing is known of what a node that fails gives:
// it may never run.
func inferBody(body *ir.Graph, inputs []*ir.Info) []*ir.Info {
	known := make(map[*ir.Value]*ir.Info, len(inputs)+len(body.Nodes))
	describe := func(values []*ir.Value) []*ir.Info {
		infos := make([]*ir.Info, len(values))
		for i, v := range values {
			if infos[i] = known[v]; v != nil && infos[i] == nil {
				infos[i] = &ir.Info{}
				if v.IsConstant() {
					infos[i] = v.Info
				}
			}
		}
		return infos
	}
	for i, v := range body.Inputs {
		known[v] = inputs[i]
	}
	for _, n := range body.Nodes {
		for i, info := range inferInner(n, describe(n.Inputs)) {
			if n.Outputs[i] != nil {
				known[n.Outputs[i]] = info
			}
		}
	}
	return describe(body.Outputs)
}

// inferInner takes a loop that holds another as it is already described. To search for
// the invariants of all again would take time exponential in the depth of nesting.
func inferInner(n *ir.Node, in []*ir.Info) []*ir.Info {
	if _, loops := n.Op.(Iterator); !loops || !holdsLoop(n.Op) {
		out, _, _ := ir.Infer(n.Op, in, len(n.Outputs))
		return out
	}
	out := make([]*ir.Info, len(n.Outputs))
	for i, v := range n.Outputs {
		if v != nil {
			out[i] = withoutSymbols(v.Info)
		}
	}
	return out
}

func holdsLoop(op ir.Op) bool {
	nester, nests := op.(ir.Nester)
	if !nests {
		return false
	}
	for _, body := range nester.Bodies() {
		for _, n := range body.Nodes {
			if _, loops := n.Op.(Iterator); loops || holdsLoop(n.Op) {
				return true
			}
		}
	}
	return false
}

// withoutSymbols keeps only the sizes that are plain numbers.
func withoutSymbols(info *ir.Info) *ir.Info {
	if !info.Ranked || info.Shape.IsConcrete() {
		return info.Type()
	}
	shape := slices.Clone(info.Shape)
	for axis, d := range shape {
		if _, plain := d.Int(); !plain {
			shape[axis] = ir.Unknown()
		}
	}
	return ir.TensorInfo(info.DType, shape)
}

// eitherInfo describes a value that is one of two, which the specification gives one type.
// It returns a itself if that covers b, and says nothing of contents.
func eitherInfo(a, b *ir.Info) *ir.Info {
	switch {
	case a == nil || isNoItem(b):
		return a
	case b == nil:
		return nil
	case isNoItem(a):
		return b
	case a.Kind == ir.KindUnknown:
		return a
	case b.Kind == ir.KindUnknown && a.Kind == ir.KindTensor:
		return eitherInfo(a, infer.Unranked(a.DType))
	case a.Kind != b.Kind || a.DType != b.DType:
		return &ir.Info{}
	case a.Kind == ir.KindTensor:
		return eitherTensor(a.Type(), b)
	}
	if item := eitherInfo(a.Item, b.Item); item != a.Item {
		return &ir.Info{Kind: a.Kind, DType: a.DType, Item: item}
	}
	return a
}

func eitherTensor(a, b *ir.Info) *ir.Info {
	if a.Ranked && (!b.Ranked || a.Rank() != b.Rank()) {
		return infer.Unranked(a.DType)
	}
	for axis, d := range a.Shape {
		if !d.IsUnknown() && !d.Equal(b.Shape[axis]) {
			a = ir.TensorInfo(a.DType, infer.WithSize(a.Shape, axis, ir.Unknown()))
		}
	}
	return a
}

// checkScalarOf checks an input, if given, that must be one element of a type.
func checkScalarOf(what string, info *ir.Info, types infer.Types) error {
	switch {
	case info == nil || info.Kind == ir.KindUnknown:
		return nil
	case info.Kind != ir.KindTensor:
		return checkKind(what, info, ir.KindTensor)
	case info.Ranked:
		return cmp.Or(types.Check(what, info.DType), infer.CheckOneElement(what, info))
	}
	return types.Check(what, info.DType)
}
