package onnx

import (
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/onnx/internal/upgrade"
	"github.com/inlay/inlay/onnx/internal/wire"
)

// An origin tells a node from all others, though it be imported again.
type origin struct {
	graph   *wire.GraphProto
	outputs string
}

// bindGradient turns the names in a Gradient's attributes into a body: the part of the graph that leads from xs and zs to y.
func (s *scope) bindGradient(n *wire.NodeProto, node *upgrade.Node) error {
	at := origin{s.source, strings.Join(n.Output, " ")}
	if slices.Contains(s.gradients, at) {
		return errors.New("its y depends on its own output")
	}
	if len(s.gradients) >= s.limits.Nesting {
		return tooDeep(s.limits)
	}
	s.gradients = append(s.gradients, at)
	defer func() { s.gradients = s.gradients[:len(s.gradients)-1] }()

	a := &opdef.Attributes{Values: node.Attributes}
	names, y := slices.Concat(a.Texts("xs"), a.Texts("zs")), a.Text("y", "")
	if len(names) != len(node.Inputs) || slices.Contains(node.Inputs, nil) {
		return errors.Errorf("xs and zs name %d tensors, and it must be given a value for each", len(names))
	}
	part, err := s.partBetween(names, y)
	if err != nil {
		return err
	}
	var c closure
	inner := s.newBody(node.Name, node.Name, &c)
	inner.source = s.source
	for i, name := range names {
		inner.values[name] = inner.target.AddInput(inner.valuePrefix+name, node.Inputs[i].Info.Type())
	}
	if err := inner.fill(part, nil, []string{y}); err != nil {
		return err
	}
	node.Attributes["y"], node.Captured = inner.target.Graph, c.close()
	return nil
}

// partBetween returns the nodes of the scope's graph that y depends on, once some values are given.
func (s *scope) partBetween(inputs []string, y string) (*wire.GraphProto, error) {
	producers, isGiven := map[string]bool{}, map[string]bool{}
	for _, n := range s.source.Node {
		for _, name := range n.Output {
			producers[name] = true
		}
	}
	for _, name := range append(slices.Clip(inputs), y) {
		if _, exists := s.lookup(name); name == "" || !exists && !producers[name] {
			return nil, errors.Errorf("xs, zs and y must name tensors of its graph, and none is named %q", name)
		}
	}
	if !producers[y] && !slices.Contains(inputs, y) {
		return nil, errors.Errorf("its y, %q, must be computed by a node of its own graph", y)
	}
	for _, name := range inputs {
		if isGiven[name] {
			return nil, errors.Errorf("xs and zs name %q twice", name)
		}
		isGiven[name] = true
	}
	part, isNeeded := &wire.GraphProto{}, map[string]bool{y: true}
	for i := len(s.source.Node) - 1; i >= 0; i-- {
		n := *s.source.Node[i]
		if !slices.ContainsFunc(n.Output, func(name string) bool { return name != "" && isNeeded[name] && !isGiven[name] }) {
			continue
		}
		n.Name, n.Output = new(nodeName(&n, i)), slices.Clone(n.Output)
		for k, name := range n.Output {
			if isGiven[name] {
				n.Output[k] = name + "/replaced"
			}
		}
		for _, name := range namesRead(&n) {
			isNeeded[name] = true
		}
		part.Node = append(part.Node, &n)
	}
	slices.Reverse(part.Node)
	return part, nil
}

// namesRead includes those that the node's bodies capture.
func namesRead(n *wire.NodeProto) []string {
	names := slices.Clip(n.Input)
	for _, attribute := range n.Attribute {
		if attribute.G != nil {
			captured, _ := arrange(attribute.G, nil) // it has been arranged before
			names = append(names, captured...)
		}
	}
	return names
}
