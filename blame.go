package inlay

import (
	"context"
	"fmt"
	"slices"
	"sort"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// mostSuspects bounds the sizes that are tried, each of which costs a pass over the graph.
const mostSuspects = 8

// blame adds, to the error of an inner node, the input that caused it, where that can be told.
func blame(ctx context.Context, g *ir.Graph, inputs []tensor.Value, err error) error {
	var failed *ir.NodeError
	if !errors.As(err, &failed) || len(inputs) != len(g.Inputs) {
		return err
	}
	c := inquiry{ctx: ctx, graph: g}
	for i, input := range inputs {
		// An input that is tied to state is nil.
		info := g.Inputs[i].Info
		if input != nil {
			info = ir.InfoOf(input)
		}
		c.given = append(c.given, info)
	}
	infos, shapeErr := infer.Values(ctx, g, c.given)
	if misfit := new(ir.NodeError); errors.As(shapeErr, &misfit) {
		return c.blameLength(misfit, err)
	}
	if shapeErr != nil {
		return err
	}
	for _, n := range g.Nodes {
		if _, isGather := n.Op.(*ops.Gather); isGather && n.Name != "" && n.Name == failed.Node {
			return c.blameIndices(n, infos, err)
		}
	}
	return err
}

// An inquiry looks into a run that failed.
type inquiry struct {
	ctx   context.Context
	graph *ir.Graph
	given []*ir.Info
}

// An openSize is where a symbol first stands in the inputs, and what the run gave it.
type openSize struct {
	input      string
	axis, size int
	symbol     ir.Dim
}

func (s openSize) tooLong(err error, bound string) error {
	return &InputError{s.input, errors.WithMessagef(err, "dimension %d is %d, %s", s.axis, s.size, bound)}
}

// openSizes lists the largest first.
func (c *inquiry) openSizes() (sizes []openSize) {
	seen := map[string]bool{}
	for i, v := range c.graph.Inputs {
		if len(v.Info.Shape) != len(c.given[i].Shape) {
			continue
		}
		for axis, d := range v.Info.Shape {
			symbol, isNamed := d.Symbol()
			if size, isGiven := c.given[i].Shape[axis].Int(); isNamed && isGiven && !seen[symbol] {
				seen[symbol] = true
				sizes = append(sizes, openSize{v.Name, axis, size, d})
			}
		}
	}
	sort.SliceStable(sizes, func(i, j int) bool { return sizes[i].size > sizes[j].size })
	return sizes[:min(len(sizes), mostSuspects)]
}

const (
	// shortest is the least size that is tried. One of 1 broadcasts, and so says nothing of a bound.
	shortest = 2
	// commonPeriod is a multiple of the strides and patch sizes that models have.
	commonPeriod = 256 * 9 * 5 * 7
)

// blameLength looks for a size that the model's shapes allow up to a bound. The misfit is where the given shapes fail.
func (c *inquiry) blameLength(misfit *ir.NodeError, err error) error {
	for _, s := range c.openSizes() {
		if s.size <= shortest || !c.allows(s.symbol, shortest) {
			continue
		}
		bound := shortest - 1 + sort.Search(s.size-shortest, func(i int) bool { return !c.allows(s.symbol, shortest+i) })
		// A model whose sizes must divide evenly has no bound.
		recurs := !c.allows(s.symbol, bound-1) || c.allows(s.symbol, bound+commonPeriod)
		if !recurs && c.grows(misfit, s.symbol, bound) && c.ctx.Err() == nil {
			return s.tooLong(err, fmt.Sprintf("but the model takes at most %d", bound))
		}
	}
	return err
}

// grows reports whether a node's inputs change between the shortest size and a bound.
// If they do not, a stride has made all those sizes 1, and they pass only because that broadcasts.
func (c *inquiry) grows(misfit *ir.NodeError, symbol ir.Dim, bound int) bool {
	least, most := c.infosWith(symbol, shortest), c.infosWith(symbol, bound)
	differs := func(v *ir.Value) bool {
		return least[v] != nil && most[v] != nil && !slices.EqualFunc(least[v].Shape, most[v].Shape, ir.Dim.Equal)
	}
	return slices.ContainsFunc(c.graph.Nodes, func(n *ir.Node) bool {
		return n.Name == misfit.Node && n.Op.Type() == misfit.Type && slices.ContainsFunc(n.Inputs, differs)
	})
}

func (c *inquiry) allows(symbol ir.Dim, size int) bool { return c.infosWith(symbol, size) != nil }

// infosWith describes every value when a symbol has another size. It is nil if a node would fail.
func (c *inquiry) infosWith(symbol ir.Dim, size int) map[*ir.Value]*ir.Info {
	infos := slices.Clone(c.given)
	for i, v := range c.graph.Inputs {
		for axis, d := range v.Info.Shape {
			if d.Equal(symbol) && axis < len(infos[i].Shape) {
				infos[i] = ir.TensorInfo(infos[i].DType, infer.WithSize(infos[i].Shape, axis, ir.Int(size)))
			}
		}
	}
	values, _ := infer.Values(c.ctx, c.graph, infos)
	return values
}

// blameIndices names the input that a Gather's indices are, or whose positions they count.
func (c *inquiry) blameIndices(gather *ir.Node, infos map[*ir.Value]*ir.Info, err error) error {
	table, indices := gather.Inputs[0], gather.Inputs[1]
	source := indices
	for source.Producer != nil && slices.Contains([]string{"Reshape", "Cast"}, source.Producer.Op.Type().Name) {
		source = source.Producer.Inputs[0]
	}
	if slices.Contains(c.graph.Inputs, source) {
		return errors.WithMessagef(err, "input %q", source.Name)
	}
	if !table.IsConstant() || gather.Op.(*ops.Gather).Axis != 0 || !c.counts(indices) {
		return err
	}
	// RoBERTa's positions start from 2.
	const firstPosition = 2
	rows, shape := table.Info.Const.Shape()[0], infos[indices].Shape
	for _, s := range c.openSizes() {
		if s.size+firstPosition > rows && len(shape) > 0 && shape[len(shape)-1].Is(s.size) {
			return s.tooLong(err, fmt.Sprintf("which runs past the model's table of %d positions", rows))
		}
	}
	return err
}

// counts reports whether a value is made from a range or a running sum.
func (c *inquiry) counts(v *ir.Value) bool {
	feeds := map[*ir.Value]bool{v: true}
	for _, n := range slices.Backward(c.graph.Nodes) {
		if !slices.ContainsFunc(n.Outputs, func(output *ir.Value) bool { return output != nil && feeds[output] }) {
			continue
		}
		if name := n.Op.Type().Name; name == "Range" || name == "CumSum" {
			return true
		}
		for _, input := range n.Inputs {
			feeds[input] = input != nil && input.Info.DType.IsInteger()
		}
	}
	return false
}
