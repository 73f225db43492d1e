package passes

import (
	"cmp"
	"math"
	"slices"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// A recomputation cuts the forward pass into stretches. What one hands to a later one is a checkpoint, and is kept.
// The backward pass reads copies of the other values, each of which is computed just before it is first read.
type recomputation struct {
	*run
	g       *ir.Graph
	forward []*ir.Node
	// steady has the values that cost no memory to keep: the weights, what depends on them alone, and sizes.
	steady map[*ir.Value]bool
	// lastRead has the position of the last forward node that reads each value's elements.
	lastRead map[*ir.Value]int
	dropped  map[*ir.Value]bool
	// copies has what the copied nodes read for each forward value.
	copies map[*ir.Value]*ir.Value
}

// recompute takes a graph whose backward pass follows so many nodes.
func (r *run) recompute(g *ir.Graph, forward int, weights []*ir.Value) {
	c := &recomputation{run: r, g: g, forward: g.Nodes[:forward:forward],
		steady: map[*ir.Value]bool{}, lastRead: map[*ir.Value]int{}, dropped: map[*ir.Value]bool{}, copies: map[*ir.Value]*ir.Value{}}
	rest := g.Nodes[forward:]
	c.survey(weights)
	first := 0
	for _, end := range c.cuts(rest) {
		c.drop(first, end)
		first = end
	}
	g.Nodes = c.forward
	for _, n := range rest {
		r.visit(n)
		n.Inputs = slices.Clone(n.Inputs)
		for i, v := range n.Inputs {
			if c.dropped[v] && !forms.ReadsOnlySizes(n) {
				n.Inputs[i] = c.again(v, n)
			}
		}
		g.Nodes = append(g.Nodes, n)
	}
}

func (c *recomputation) isSteady(v *ir.Value) bool {
	if v == nil || c.steady[v] || v.Info.Const != nil || v.Info.Elems != nil {
		return true
	}
	// A list that a shape may need would cut the program once more.
	count, isKnown := v.Info.Shape.Len().Int()
	return v.Info.DType == tensor.Int64 && v.Info.Rank() < 2 && isKnown && count <= ir.MaxElems
}

func (c *recomputation) survey(weights []*ir.Value) {
	for _, w := range weights {
		c.steady[w] = true
	}
	for position, n := range c.forward {
		isSteady := true
		for _, v := range n.Inputs {
			if !forms.ReadsOnlySizes(n) && !c.isSteady(v) {
				c.lastRead[v], isSteady = position, false
			}
		}
		for _, v := range n.Outputs {
			c.steady[v] = isSteady
		}
	}
}

// weigh estimates the bytes of a value.
func (c *recomputation) weigh(v *ir.Value) float64 {
	const typicalSize = 32
	if c.isSteady(v) || !v.Info.Ranked {
		return 0
	}
	bytes := float64(v.Info.DType.Size())
	for _, d := range v.Info.Shape {
		size, _ := d.Substitute(func(string) ir.Dim { return ir.Int(typicalSize) }).Int()
		bytes *= float64(max(size, 1))
	}
	return bytes
}

// cuts returns where each stretch but the last ends. Of n nodes whose results the backward pass reads, it makes √n stretches
// that hold about as many bytes each, and moves each cut by up to half a stretch to where the fewest bytes cross it.
func (c *recomputation) cuts(rest []*ir.Node) (ends []int) {
	isSaved := map[*ir.Value]bool{}
	for _, n := range rest {
		for _, v := range n.Inputs {
			isSaved[v] = isSaved[v] || !forms.ReadsOnlySizes(n)
		}
	}
	// A place follows a node whose result is saved, since a cut there hinders no fusion that the gradient does not.
	type place struct {
		end             int
		saved, crossing float64
	}
	var places []place
	var saved, crossing float64
	expiring := make([]float64, len(c.forward))
	for position, n := range c.forward {
		before := saved
		for _, v := range n.Outputs {
			if isSaved[v] {
				saved += c.weigh(v)
			}
			if last, isRead := c.lastRead[v]; isRead {
				crossing += c.weigh(v)
				expiring[last] += c.weigh(v)
			}
		}
		crossing -= expiring[position]
		if saved > before {
			places = append(places, place{position + 1, saved, crossing})
		}
	}
	stretches := math.Ceil(math.Sqrt(float64(len(places))))
	share := saved / stretches
	for k := 1.0; k < stretches; k++ {
		best, offset := place{crossing: math.Inf(1)}, 0.0
		for ; len(places) > 1 && places[0].saved < (k+0.5)*share; places = places[1:] {
			p, distance := places[0], math.Abs(places[0].saved-k*share)
			if p.crossing < best.crossing || p.crossing == best.crossing && distance < offset {
				best, offset = p, distance
			}
		}
		if best.end > 0 {
			ends = append(ends, best.end)
		}
	}
	return ends
}

// drop marks the values of a stretch that are not to be kept.
func (c *recomputation) drop(first, end int) {
	for _, n := range c.forward[first:end] {
		for _, v := range n.Outputs {
			c.dropped[v] = repeatable(n.Op) && !c.isSteady(v) && c.lastRead[v] < end
		}
	}
}

// again returns what stands for a forward value in the copied nodes, and adds those that it takes.
func (c *recomputation) again(v *ir.Value, reader *ir.Node) *ir.Value {
	switch {
	case c.copies[v] != nil:
	case c.isSteady(v):
		return v
	case !c.dropped[v] && v.Info.Kind != ir.KindTensor:
		return v
	case !c.dropped[v]:
		recall := &ir.Node{Name: reader.Name, Op: &backward.Recall{}, Inputs: []*ir.Value{v}, Place: cmp.Or(v.Producer, reader).Place}
		recall.Outputs = copyValues(c.g, c.copies, recall.Inputs, recall)
		c.g.Nodes = append(c.g.Nodes, recall)
	default:
		c.repeat(v.Producer)
	}
	return c.copies[v]
}

func (c *recomputation) repeat(n *ir.Node) {
	c.visit(n)
	copied := &ir.Node{Name: n.Name + "/again", Op: n.Op, LayoutFrom: n.LayoutFrom, Place: n.Place}
	for _, v := range n.Inputs {
		copied.Inputs = append(copied.Inputs, c.again(v, copied))
	}
	copied.Outputs = copyValues(c.g, map[*ir.Value]*ir.Value{}, n.Outputs, copied)
	for i, v := range n.Outputs {
		if c.dropped[v] {
			c.copies[v] = copied.Outputs[i]
		}
	}
	c.g.Nodes = append(c.g.Nodes, copied)
}
