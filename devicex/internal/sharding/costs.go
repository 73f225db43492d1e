package sharding

import (
	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tile/engine"
)

// Probe is a graph's first segment, compiled for one chip however full that would be.
type Probe struct {
	Graph   *ir.Graph
	Profile *engine.Profile
	// IsWhole says that no segment follows.
	IsWhole bool
	// Infos describes the values at the sizes of the run, as far as those are known.
	Infos map[*ir.Value]*ir.Info
	// StateBytes has the storage of each input that stays on the device.
	StateBytes map[*ir.Value]int
}

// A cost is that of a node, or of those that must stay together, with the work on weights that they are the first to need.
type cost struct {
	nodes  []*ir.Node
	cycles float64
	// weights includes state.
	weights []weight
	// working is the most bytes of other values that are live as it runs.
	working float64
	// crossing is the bytes that a cut before it would send to the next chip.
	crossing float64
}

type weight struct {
	value *ir.Value
	bytes float64
}

// costs lists the nodes that depend on an input, in order.
func (p *Probe) costs() []cost {
	var costs []cost
	// owner has the position in costs that answers for each node, those of bodies included.
	owner, onWeights := map[*ir.Node]int{}, weightNodes(p.Graph)
	together := map[*ir.Place]int{}
	for _, n := range p.Graph.Nodes {
		if onWeights[n] {
			continue
		}
		i, isKnown := together[n.Place]
		if n.Place == nil || !isKnown {
			i, costs = len(costs), append(costs, cost{})
			together[n.Place] = i
		}
		costs[i].nodes = append(costs[i].nodes, n)
		for pending := []*ir.Node{n}; len(pending) > 0; pending = pending[1:] {
			if _, isOwned := owner[pending[0]]; !isOwned {
				owner[pending[0]] = i
				pending = append(pending, p.addWeights(&costs[i], pending[0], onWeights)...)
			}
		}
	}
	p.addSteps(costs, owner)
	p.addCrossings(costs, owner)
	return costs
}

// addWeights adds those that a node reads, and returns the other nodes whose cost is part of its own.
func (p *Probe) addWeights(c *cost, n *ir.Node, onWeights map[*ir.Node]bool) (parts []*ir.Node) {
	for _, v := range n.Inputs {
		switch {
		case v == nil:
		case v.IsConstant():
			c.weights = append(c.weights, weight{v, float64(len(v.Info.Const.Bytes()))})
		case p.StateBytes[v] > 0 && !forms.ReadsOnlySizes(n):
			c.weights = append(c.weights, weight{v, float64(p.StateBytes[v])})
		case onWeights[v.Producer]:
			parts = append(parts, v.Producer)
		}
	}
	if op, nests := n.Op.(ir.Nester); nests {
		for _, body := range op.Bodies() {
			parts = append(parts, body.Nodes...)
		}
	}
	return parts
}

func (p *Probe) addSteps(costs []cost, owner map[*ir.Node]int) {
	resident, measured, cycles := 0, 0, 0.0
	for _, m := range p.Profile.Memory.Tiles {
		resident += m.Constants + m.State
	}
	for _, s := range p.Profile.Steps {
		node, _ := s.Scope.Owner.(*ir.Node)
		if i, isOwned := owner[node]; isOwned {
			costs[i].cycles += float64(s.Cycles)
			costs[i].working = max(costs[i].working, float64(s.LiveBytes-resident))
			measured, cycles = max(measured, i+1), cycles+float64(s.Cycles)
		}
	}
	if p.IsWhole {
		return
	}
	// Sizes past a cut are not known, so cycles there are taken to follow the weights.
	cyclesPerByte := (cycles + 1) / float64(resident+1)
	for i := measured; i < len(costs); i++ {
		costs[i].cycles = 1
		for _, w := range costs[i].weights {
			costs[i].cycles += cyclesPerByte * w.bytes
		}
	}
}

func (p *Probe) addCrossings(costs []cost, owner map[*ir.Node]int) {
	// A value crosses every cut between the first and the last of the nodes that compute or read it.
	type reach struct{ first, last int }
	reaches := map[*ir.Value]reach{}
	for i, c := range costs {
		for _, n := range c.nodes {
			for _, v := range n.Inputs {
				if v == nil || v.IsConstant() || forms.ReadsOnlySizes(n) {
					continue
				}
				r, isRead := reaches[v]
				if !isRead {
					r = reach{i, i}
				}
				if v.Producer != nil {
					r = reach{min(r.first, owner[v.Producer]), max(r.last, owner[v.Producer])}
				}
				reaches[v] = reach{r.first, max(r.last, i)}
			}
		}
	}
	changes := make([]float64, len(costs)+1)
	for v, r := range reaches {
		changes[r.first+1] += bytesOf(p.Infos[v])
		changes[r.last+1] -= bytesOf(p.Infos[v])
	}
	crossing := 0.0
	for i := range costs {
		crossing += changes[i]
		costs[i].crossing = crossing
	}
}

// bytesOf takes a size that is not known to be 1. A value that is known needs no copy.
func bytesOf(info *ir.Info) float64 {
	if info == nil || info.Const != nil {
		return 0
	}
	bytes := info.DType.Size()
	for _, d := range info.Shape {
		if size, isKnown := d.Int(); isKnown {
			bytes *= size
		}
	}
	return float64(bytes)
}
