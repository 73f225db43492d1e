package onnx

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"strconv"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx/internal/upgrade"
	"github.com/inlay/inlay/onnx/internal/wire"
)

var constantType = opdef.Standard("Constant")

// Supported reports whether a model may use the operator.
func Supported(t ir.OpType) bool { return t == constantType || opdef.Defined(t) || upgrade.Replaces(t) }

// Operators lists the operators that a model may use, by domain and name.
func Operators() []ir.OpType {
	types := slices.Concat([]ir.OpType{constantType}, opdef.Types(), upgrade.Replaced())
	sortTypes(types)
	return slices.Compact(types)
}

func sortTypes(types []ir.OpType) {
	sort.Slice(types, func(i, j int) bool {
		return cmp.Or(cmp.Compare(types[i].Domain, types[j].Domain), cmp.Compare(types[i].Name, types[j].Name)) < 0
	})
}

func domain(name string) string {
	if name == "ai.onnx" {
		return ""
	}
	return name
}

//go:noinline
func opType(n *wire.NodeProto) ir.OpType {
	return ir.OpType{Domain: domain(n.GetDomain()), Name: n.GetOpType()}
}

// nodeName makes up a name for a node without one, from its place in its graph.
func nodeName(n *wire.NodeProto, index int) string {
	if n.GetName() != "" {
		return n.GetName()
	}
	return n.GetOpType() + "_" + strconv.Itoa(index)
}

func opsets(imports []*wire.OperatorSetIdProto) map[string]int {
	versions := map[string]int{}
	for _, x := range imports {
		name := domain(x.GetDomain())
		versions[name] = max(versions[name], intmath.Clamp(x.GetVersion()))
	}
	return versions
}

func checkOpset(t ir.OpType, versions map[string]int) error {
	newest, versioned := upgrade.Newest(t.Domain)
	switch version := versions[t.Domain]; {
	case versioned && version == 0:
		return errors.Errorf("operator %v is used, but no opset is imported for its domain", t)
	case versioned && version > newest:
		return errors.Errorf("operator %v is of opset %d, and the newest supported is %d", t, version, newest)
	}
	return nil
}

// A census walks the nodes as an import would, so that the import stays within the limits.
type census struct {
	*Model
	nodes             int
	calling, arranged map[*function]bool
}

func (m *Model) takeCensus() error {
	m.Operators = map[ir.OpType]int{}
	c := census{Model: m, calling: map[*function]bool{}, arranged: map[*function]bool{}}
	return c.walk(m.graph, m.versions, 0)
}

func (c *census) walk(g *wire.GraphProto, versions map[string]int, depth int) error {
	if depth > c.limits.Nesting {
		return tooDeep(c.limits)
	}
	if c.nodes += len(g.Node); c.nodes > c.limits.Nodes {
		return tooManyNodes(c.limits)
	}
	for _, n := range g.Node {
		var err error
		if f := c.callee(n); f != nil {
			err = c.call(f, depth+1)
		} else {
			c.Operators[opType(n)]++
			err = checkOpset(opType(n), versions)
		}
		for _, attribute := range n.Attribute {
			if err == nil && attribute.G != nil {
				err = c.walk(attribute.G, versions, depth+1)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// bytesPerNode is about what a node takes once it is loaded, rewritten and compiled.
const bytesPerNode = 2 << 10

func (c *census) call(f *function, depth int) error {
	if c.calling[f] {
		return errors.Errorf("function %v is recursive", f.id.OpType)
	}
	c.calling[f] = true
	defer delete(c.calling, f)
	if c.arranged[f] {
		c.nodes += f.size / 1024 // or one huge node could be inlined a million times
		if err := c.store.spend(len(f.body.Node)*bytesPerNode + f.size); err != nil {
			return errors.WithMessagef(err, "function %v", f.id.OpType)
		}
	}
	if err := c.walk(f.body, f.opsets, depth); err != nil || c.arranged[f] {
		return err
	}
	c.arranged[f] = true
	return errors.WithMessagef(arrangeClosed(f.body), "function %v", f.id.OpType)
}

// inherit gives a function the model's version of each versioned domain that it does not import.
func inherit(own, model map[string]int) map[string]int {
	versions := map[string]int{"": model[""], opdef.ML: model[opdef.ML]}
	maps.Copy(versions, own)
	return versions
}
