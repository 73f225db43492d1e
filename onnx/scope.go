package onnx

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx/internal/wire"
	"github.com/inlay/inlay/tensor"
)

// A frame is what the main graph, or one call of a function, shares with its bodies.
type frame struct {
	opsets              map[string]int
	arguments, defaults attributeSet
	nodePrefix          string
}

// A scope gives meaning to the names in a graph or in one call of a function.
type scope struct {
	*importer
	frame
	target target
	// values has nil for an omitted input of a function.
	values      map[string]*ir.Value
	valuePrefix string
	// source is the graph in the file whose values a Gradient names.
	source *wire.GraphProto

	// Only a body has these.
	outer   *scope
	closure *closure
	copies  map[*ir.Value]*ir.Value // what stands here for an outer value
}

// A closure is the bodies of one node, and the outer values that any of them reads.
type closure struct {
	bodies   []*scope
	captured []*ir.Value
	seen     map[*ir.Value]bool
}

func (s *scope) newConstant(name string, t *tensor.Tensor, sparse bool) *ir.Value {
	v := s.target.Constant(s.valuePrefix+name, t)
	v.Sparse = sparse
	return v
}

// lookupAll gives nil for an empty name.
func (s *scope) lookupAll(names []string) ([]*ir.Value, error) {
	values := make([]*ir.Value, len(names))
	for i, name := range names {
		var ok bool
		if values[i], ok = s.lookup(name); !ok && name != "" {
			return nil, errors.Errorf("no value is named %q", name)
		}
	}
	return values, nil
}

func (s *scope) lookup(name string) (*ir.Value, bool) {
	if v, ok := s.values[name]; ok || s.outer == nil {
		return v, ok
	}
	outer, ok := s.outer.lookup(name)
	if outer == nil {
		return nil, ok
	}
	if c := s.closure; !outer.IsConstant() && !c.seen[outer] {
		c.captured, c.seen[outer] = append(c.captured, outer), true
	}
	return s.copyOf(outer), true
}

func (s *scope) copyOf(outer *ir.Value) *ir.Value {
	if s.copies[outer] == nil {
		info := outer.Info
		if !outer.IsConstant() {
			info = info.Type()
		}
		s.copies[outer] = s.target.NewValue(outer.Name, info)
		s.copies[outer].Sparse = outer.Sparse
	}
	return s.copies[outer]
}

// newBody returns the scope of an empty subgraph.
func (s *scope) newBody(graphName, name string, c *closure) *scope {
	prefix := s.newPrefix(name)
	inner := &scope{
		importer: s.importer, frame: s.frame, target: target{Graph: &ir.Graph{Name: graphName}, bodyPrefix: prefix},
		values: map[string]*ir.Value{}, valuePrefix: prefix,
		outer: s, closure: c, copies: map[*ir.Value]*ir.Value{},
	}
	if c.seen == nil {
		c.seen = map[*ir.Value]bool{}
	}
	c.bodies = append(c.bodies, inner)
	return inner
}

// body imports a subgraph. It lacks its captured inputs until c is closed.
func (s *scope) body(g *wire.GraphProto, name string, c *closure) (*ir.Graph, error) {
	inner := s.newBody(g.GetName(), name, c)
	if err := inner.fill(g, nil, valueNames(g.Output)); err != nil {
		return nil, err
	}
	declareControls(inner.target.Graph, fedInputs(g))
	return inner.target.Graph, nil
}

// declaredOutputs has nil for a declaration that cannot be read, since they are only hints.
func (s *scope) declaredOutputs(g *wire.GraphProto) []*ir.Info {
	infos := make([]*ir.Info, len(g.Output))
	for i, x := range g.Output {
		if info, err := s.store.limits.info(x.Type, fixedDim); err == nil {
			infos[i] = info
		}
	}
	return infos
}

// declareControls describes what may be a Loop's counter and condition as scalars or as
// vectors of one element, by their declared ranks. Parsing the node reads that and erases it.
func declareControls(body *ir.Graph, declared []*wire.ValueInfoProto) {
	for i, dtype := range []tensor.DType{tensor.Int64, tensor.Bool} {
		if i >= len(declared) || body.Inputs[i].Info.DType != dtype {
			continue
		}
		if shape := declared[i].Type.GetShape(); shape != nil {
			body.Inputs[i].Info = ir.TensorInfo(dtype, ir.Dims(1)[:min(len(shape.Dim), 1)])
		}
	}
}

// close appends the captured values to the inputs of every body, and returns them.
func (c *closure) close() []*ir.Value {
	for _, body := range c.bodies {
		for _, outer := range c.captured {
			body.target.Inputs = append(body.target.Inputs, body.copyOf(outer))
		}
	}
	return c.captured
}
