package onnx

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/internal/suggest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx/internal/upgrade"
	"github.com/inlay/inlay/onnx/internal/wire"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// GraphOptions says how to import a model.
type GraphOptions struct {
	// DistinctSymbols gives each symbolic size of an input a symbol of its own,
	// for files that use one name for sizes that differ.
	DistinctSymbols bool
	// Outputs, if not empty, names the values of the main graph to give in the
	// place of the declared outputs.
	Outputs []string
	// Overridden names some of [Model.Defaulted]. They become the graph's last inputs, in this order.
	Overridden []string
	// Constants has the values of some of [Model.Inputs], which the graph then lacks. Their types are not checked.
	Constants map[string]*tensor.Tensor
	// Variables names some of [Model.Initializers], which become inputs of the graph, after those of [Model.Inputs] and in the file's order.
	Variables []string
}

// Graph imports the model. Each call gives a graph of its own; they share their tensors.
func (m *Model) Graph(ctx context.Context, options GraphOptions) (g *ir.Graph, err error) {
	m.store.Lock()
	defer m.store.Unlock()
	err = m.guard(func() error {
		g, err = m.importGraph(ctx, options)
		return err
	})
	if err != nil {
		return nil, cmp.Or(ctx.Err(), errors.WithMessage(err, m.Source))
	}
	return g, nil
}

// An importer is what all scopes of one import share.
type importer struct {
	*Model
	ctx      context.Context
	prefixes map[string]int
	// variables has the initializers of the main graph that are to be inputs.
	variables map[string]bool
	// gradients has the Gradient nodes whose bodies are being imported, and repeated counts the nodes of all such bodies.
	gradients []origin
	repeated  int
}

func (m *Model) importGraph(ctx context.Context, options GraphOptions) (*ir.Graph, error) {
	if m.store.closed {
		return nil, errors.New("the model is closed")
	}
	if types := m.Unsupported(); len(types) > 0 {
		return nil, m.refusal(types)
	}
	s := &scope{
		importer: &importer{Model: m, ctx: ctx, prefixes: map[string]int{}, variables: map[string]bool{}},
		frame:    frame{opsets: m.versions},
		target:   target{Graph: &ir.Graph{Name: m.graph.GetName()}},
		values:   map[string]*ir.Value{},
	}
	for _, name := range options.Variables {
		s.variables[name] = true
	}
	dim := declaredDim
	if options.DistinctSymbols {
		dim = fixedDim
	}
	outputs := options.Outputs
	if len(outputs) == 0 {
		outputs = valueNames(m.graph.Output)
	}
	g, err := m.overriding(options.Overridden)
	if err != nil {
		return nil, err
	}
	for name, value := range options.Constants {
		s.values[name] = s.newConstant(name, value, false)
	}
	if err := s.fill(withoutInputs(g, options.Constants), dim, outputs); err != nil {
		return nil, err
	}
	return s.target.Graph, nil
}

func withoutInputs(g *wire.GraphProto, fixed map[string]*tensor.Tensor) *wire.GraphProto {
	rest := *g
	rest.Input = slices.DeleteFunc(slices.Clone(g.Input), func(x *wire.ValueInfoProto) bool { return fixed[x.GetName()] != nil })
	return &rest
}

func valueNames(list []*wire.ValueInfoProto) []string {
	names := make([]string, len(list))
	for i, x := range list {
		names[i] = x.GetName()
	}
	return names
}

// newPrefix returns a prefix for the names in a body or an inlined function.
// No two are the same, because unknown sizes are named after their values.
func (im *importer) newPrefix(name string) string {
	const longest = 96
	name = name[max(len(name)-longest, 0):]
	if im.prefixes[name]++; im.prefixes[name] > 1 {
		return name + "#" + strconv.Itoa(im.prefixes[name]) + "/"
	}
	return name + "/"
}

// fill imports g into the empty graph of s.
func (s *scope) fill(g *wire.GraphProto, dim func(*wire.Dimension) ir.Dim, outputs []string) (err error) {
	for _, x := range fedInputs(g) {
		info, err := s.limits.info(x.Type, dim)
		if err != nil {
			return errors.WithMessagef(err, "input %q", x.GetName())
		}
		s.values[x.GetName()] = s.target.AddInput(s.valuePrefix+x.GetName(), info)
	}
	if err := s.addInitializers(g); err != nil {
		return err
	}
	if err := s.addNodes(g); err != nil {
		return err
	}
	if s.target.Outputs, err = s.lookupAll(outputs); err != nil {
		return withOutputs(err, g, outputs)
	}
	if i := slices.Index(s.target.Outputs, nil); i >= 0 {
		return errors.Errorf("output %q has no value", outputs[i])
	}
	return nil
}

// withOutputs adds what the graph has to the error for an output that it lacks.
func withOutputs(err error, g *wire.GraphProto, asked []string) error {
	declared := valueNames(g.Output)
	if slices.Equal(declared, asked) {
		return err
	}
	return errors.Errorf("%v; the model's outputs are %s, and inner values may be named too", err, suggest.List(declared))
}

func (s *scope) addInitializers(g *wire.GraphProto) error {
	for _, x := range g.Initializer {
		t, err := s.store.dense(x)
		if err != nil {
			return errors.WithMessagef(err, "initializer %q", x.GetName())
		}
		s.values[x.GetName()] = s.newInitializer(x.GetName(), t, false)
	}
	for _, x := range g.SparseInitializer {
		name := x.GetValues().GetName()
		t, err := s.store.sparse(x)
		if err != nil {
			return errors.WithMessagef(err, "sparse initializer %q", name)
		}
		s.values[name] = s.newInitializer(name, t, true)
	}
	return nil
}

func (s *scope) addNodes(g *wire.GraphProto) error {
	if len(s.gradients) > 0 {
		s.repeated += len(g.Node)
	}
	if s.repeated > s.limits.Nodes {
		return tooManyNodes(s.limits)
	}
	s.source = cmp.Or(s.source, g)
	for i, n := range g.Node {
		if err := s.ctx.Err(); err != nil {
			return err
		}
		name := s.nodePrefix + nodeName(n, i)
		outputs, err := s.addNode(n, name)
		if err == nil && len(n.Output) > len(outputs) {
			err = errors.Errorf("gives at most %d outputs, but has %d", len(outputs), len(n.Output))
		}
		if err != nil {
			return &ir.NodeError{Node: name, Type: opType(n), Err: err}
		}
		for k, output := range n.Output {
			if output != "" {
				s.values[output] = outputs[k]
			}
		}
	}
	return nil
}

func (s *scope) addNode(n *wire.NodeProto, name string) ([]*ir.Value, error) {
	inputs, err := s.lookupAll(n.Input)
	if err != nil {
		return nil, err
	}
	attributes, err := s.resolve(n)
	if err != nil {
		return nil, err
	}
	place, err := attributes.takePlace()
	if err != nil {
		return nil, err
	}
	first := len(s.target.Nodes)
	outputs, err := s.expand(n, name, inputs, attributes)
	if place != nil {
		for _, added := range s.target.Nodes[first:] {
			added.Place = cmp.Or(added.Place, place)
		}
	}
	return outputs, err
}

// expand adds the nodes that one of the file becomes.
func (s *scope) expand(n *wire.NodeProto, name string, inputs []*ir.Value, attributes attributeSet) ([]*ir.Value, error) {
	if f := s.callee(n); f != nil {
		return s.inline(f, name, inputs, attributes)
	}
	if opType(n) == constantType {
		return s.constant(n, attributes)
	}
	node := &upgrade.Node{Name: name, Type: opType(n), Inputs: inputs, Outputs: make([]string, len(n.Output))}
	for i, output := range n.Output {
		if output != "" {
			node.Outputs[i] = s.valuePrefix + output
		}
	}
	if err := s.setAttributes(node, attributes); err != nil {
		return nil, err
	}
	if node.Type == new(ops.Gradient).Type() {
		if err := s.bindGradient(n, node); err != nil {
			return nil, err
		}
	}
	into := s.target
	into.opset = s.opsets[node.Type.Domain]
	return upgrade.Add(into, node, into.opset)
}

func (s *scope) setAttributes(node *upgrade.Node, attributes attributeSet) (err error) {
	node.Attributes = make(map[string]any, len(attributes))
	var bodies closure
	for _, name := range attributes.names() {
		if x := attributes[name]; x.G != nil {
			node.Attributes[name], err = s.body(x.G, node.Name+"/"+name, &bodies)
			node.DeclaredResults = s.declaredOutputs(x.G)
		} else {
			node.Attributes[name], err = s.store.attribute(x)
		}
		if err != nil {
			return errors.WithMessagef(err, "attribute %q", name)
		}
	}
	node.Captured = bodies.close()
	return nil
}

// A target is a graph that takes nodes in their newest form.
type target struct {
	*ir.Graph
	// bodyPrefix is empty for the main graph.
	bodyPrefix string
	// opset is that of the node in the file that is being added.
	opset int
}

// qualified gives the body's prefix to the values that an upgrade adds. They are
// named after their node, and nodes of different bodies often share a name.
func (t target) qualified(names []string) []string {
	names = slices.Clone(names)
	for i, name := range names {
		if name != "" && !strings.HasPrefix(name, t.bodyPrefix) {
			names[i] = t.bodyPrefix + name
		}
	}
	return names
}

// Add implements [upgrade.Graph].
func (t target) Add(n *upgrade.Node) ([]*ir.Value, error) {
	a := &opdef.Attributes{Values: n.Attributes, Captured: len(n.Captured), Opset: t.opset}
	for _, v := range n.Inputs {
		a.Inputs = append(a.Inputs, v != nil)
	}
	for _, name := range n.Outputs {
		a.Outputs = append(a.Outputs, name != "")
	}
	hints := a.LayoutHints()
	op, err := opdef.Parse(n.Type, a)
	if err != nil {
		return nil, err
	}
	if loop, ok := op.(ops.Iterator); ok {
		loop.Ports().Declare(n.DeclaredResults)
	}
	inputs := slices.Concat(n.Inputs, n.Captured)
	if classifier, ok := op.(ops.Labeller); ok {
		inputs = append(inputs, t.Constant("labels", classifier.ClassLabels()))
	}
	node, err := t.NewNode(n.Name, op, inputs, t.qualified(n.Outputs)...)
	// Exporters leave branches that are invalid for the shapes at hand, and never taken with them.
	if err != nil && t.bodyPrefix == "" {
		return nil, errors.Unwrap(err) // the node in the file takes the blame
	}
	node.LayoutFrom = hints
	t.Nodes = append(t.Nodes, node)
	return node.Outputs, nil
}
