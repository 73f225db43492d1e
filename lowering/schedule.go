package lowering

import (
	"slices"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tile"
)

// A schedule is a graph in the order of execution, with its values numbered.
type schedule struct {
	nodes           []*node
	values          []*value
	inputs, outputs []int
}

// omitted is the number of an omitted input or output.
const omitted = -1

type node struct {
	*ir.Node
	position        int
	typeName        string
	opx             opx.Opx
	wasGrown        bool
	inputs, outputs []int
	place           ir.Place
	// fromWeights marks a node that reads nothing else.
	fromWeights bool
}

type value struct {
	*ir.Value
	// producer is the position of the node, or -1.
	producer int
	uses     []use
	isOutput bool
	// fromWeights marks a constant, and what is computed from constants alone.
	fromWeights bool
	// family leads to the value that stands for all that may share this one's storage.
	// That one's lastWrite is the position of the last node to overwrite any, or -1.
	family, lastWrite int

	// creators are the ranked candidates for a value without a producer, by the
	// uses that were searched: one, or all on a chip.
	creators map[use][]*candidate
	// weights has a constant's layouts, keyed likewise.
	weights map[use]*weight
	// packed has each distinct one of them once: see [Prepared.shareWeight].
	packed *[]*tile.Tensor
}

type use struct {
	node, input int
}

var allUses = use{-1, -1}

// onChip tells apart allUses on each chip.
func (u use) onChip(chip int) use {
	if u == allUses {
		u.input -= chip
	}
	return u
}

type weight struct {
	tensor   *tile.Tensor
	creation *Creation
}

func (v *value) lastUse() int {
	if len(v.uses) == 0 {
		return -1
	}
	return v.uses[len(v.uses)-1].node
}

// nextUse returns the first node from a position on that reads v. There must be one.
func (v *value) nextUse(position int) int {
	i, _ := slices.BinarySearchFunc(v.uses, position, func(u use, position int) int { return u.node - position })
	return v.uses[i].node
}

func newSchedule(g *ir.Graph) *schedule {
	s, ids := &schedule{}, map[*ir.Value]int{}
	number := func(values []*ir.Value) []int {
		numbers := make([]int, len(values))
		for i, v := range values {
			id, known := ids[v]
			if v == nil {
				id = omitted
			} else if !known {
				id, ids[v] = len(s.values), len(s.values)
				s.values = append(s.values, &value{Value: v, producer: -1, fromWeights: v.IsConstant()})
			}
			numbers[i] = id
		}
		return numbers
	}
	s.inputs = number(g.Inputs)
	for position, source := range order(g) {
		n := &node{Node: source, position: position, typeName: source.Op.Type().String(), inputs: number(source.Inputs), outputs: number(source.Outputs)}
		n.fromWeights = true
		for i, id := range n.inputs {
			if id != omitted {
				s.values[id].uses = append(s.values[id].uses, use{position, i})
				n.fromWeights = n.fromWeights && s.values[id].fromWeights
			}
		}
		for _, id := range n.outputs {
			if id != omitted {
				s.values[id].producer, s.values[id].fromWeights = position, n.fromWeights
			}
		}
		s.nodes = append(s.nodes, n)
	}
	s.outputs = number(g.Outputs)
	for _, id := range s.outputs {
		s.values[id].isOutput = true
	}
	s.findFamilies()
	return s
}

// order keeps the graph's order, but holds back work on constants alone until it
// is needed. Its result is then live only briefly, and is in the segment of its
// reader, which can so choose the weight's layout.
func order(g *ir.Graph) []*ir.Node {
	var nodes []*ir.Node
	held, weightViews := map[*ir.Node]bool{}, map[*ir.Value]bool{}
	var release func(values []*ir.Value)
	release = func(values []*ir.Value) {
		for _, v := range values {
			if v != nil && held[v.Producer] {
				delete(held, v.Producer)
				release(v.Producer.Inputs)
				nodes = append(nodes, v.Producer)
			}
		}
	}
	for _, n := range g.Nodes {
		if !readsOnlyWeights(n, weightViews) {
			release(n.Inputs)
			nodes = append(nodes, n)
			continue
		}
		held[n] = true
		if _, isView := n.Op.(ir.Viewer); isView {
			for _, v := range n.Outputs {
				weightViews[v] = true
			}
		}
	}
	release(g.Outputs)
	return nodes
}

// readsOnlyWeights finds the nodes whose inputs nothing overwrites, so that they can run at any time.
func readsOnlyWeights(n *ir.Node, weightViews map[*ir.Value]bool) bool {
	for _, v := range n.Inputs {
		if v != nil && !v.IsConstant() && !weightViews[v] {
			return false
		}
	}
	return true
}
