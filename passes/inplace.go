package passes

import (
	"slices"
	"sort"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

func (r *run) inPlace(g *ir.Graph) {
	forBodies(g, newRun(Options{Context: r.Context, refused: r.refused}).decide)
	r.decide(g)
}

// A proposal is a node's offer to write its first output over one input.
type proposal struct {
	node     *ir.Node
	input    int
	priority float64
}

// decide sets Overwrites where that is safe, and orders the nodes to keep it so.
func (r *run) decide(g *ir.Graph) {
	var proposals []proposal
	for _, n := range g.Nodes {
		n.Overwrites = nil
		if op, ok := n.Op.(ir.InPlacer); ok && n.Outputs[0] != nil {
			for i, v := range n.Inputs {
				if priority := op.InPlacePriority(i); v != nil && priority > 0 {
					proposals = append(proposals, proposal{n, i, priority})
				}
			}
		}
	}
	sort.SliceStable(proposals, func(i, j int) bool { return proposals[i].priority > proposals[j].priority })
	a, order := r.analyseAliases(g), r.newSchedule(g.Nodes)
	for _, p := range proposals {
		r.visit(p.node)
		if p.node.Overwrites != nil {
			continue
		}
		if reason := p.try(a, order); reason != "" && r.refused != nil {
			r.refused(p.node, p.input, reason)
		}
	}
}

// try accepts the proposal, or returns why not.
func (p proposal) try(a aliases, order *schedule) string {
	n, v := p.node, p.node.Inputs[p.input]
	if !sameType(v, n.Outputs[0]) {
		return "its type or shape may differ from the output's"
	}
	for _, s := range a[v] {
		if s.pinned != "" {
			return s.pinned
		}
	}
	if p.readsAlias(a) {
		return "another input shares its storage"
	}
	var readers []*ir.Node
	for _, s := range a[v] {
		if !order.affords(len(s.readers)) {
			return "it has too many readers to order"
		}
		readers = append(readers, s.readers...)
	}
	if slices.ContainsFunc(readers, func(reader *ir.Node) bool { return areApart(reader, n) }) {
		return "another reader runs elsewhere"
	}
	delayed, ok := order.delayedFor(n, readers)
	if !ok {
		return "another reader cannot run earlier"
	}
	if !a.join(v, n.Outputs[0]) {
		return "it holds state, and would be left holding something else"
	}
	order.runAfter(n, readers, delayed)
	n.Overwrites = v
	return ""
}

// readsAlias reports whether the node would read, through another input, what it has overwritten.
func (p proposal) readsAlias(a aliases) bool {
	v := p.node.Inputs[p.input]
	op, elementwise := p.node.Op.(*ops.Elementwise)
	for i, other := range p.node.Inputs {
		if i == p.input || elementwise && other == v && op.InPlacePriority(i) > 0 {
			continue
		}
		if slices.ContainsFunc(a[other], func(s *storage) bool { return slices.Contains(a[v], s) }) {
			return true
		}
	}
	return false
}

// A schedule keeps a list of nodes in an order that respects a growing set of constraints.
type schedule struct {
	nodes    []*ir.Node
	position map[*ir.Node]int
	// followers lists the nodes that must run after each.
	followers map[*ir.Node][]*ir.Node
	// effort is how many more nodes may be looked at in long searches, which keeps the pass linear.
	effort int
}

// A search of shortSearch nodes is free. The longer ones share effortPerNode for each node, and leastEffort.
const (
	shortSearch   = 16
	effortPerNode = 16
	leastEffort   = 1 << 16
)

// affords reports whether so many nodes may be looked at, and counts them.
func (s *schedule) affords(nodes int) bool {
	if nodes <= shortSearch {
		return true
	}
	if nodes > s.effort {
		return false
	}
	s.effort -= nodes
	return true
}

func (r *run) newSchedule(nodes []*ir.Node) *schedule {
	s := &schedule{nodes, make(map[*ir.Node]int, len(nodes)), make(map[*ir.Node][]*ir.Node, len(nodes)), leastEffort + effortPerNode*len(nodes)}
	for i, n := range nodes {
		r.visit(n)
		s.position[n] = i
		for _, v := range n.Inputs {
			if v != nil && v.Producer != nil {
				s.followers[v.Producer] = append(s.followers[v.Producer], n)
			}
		}
	}
	return s
}

func (s *schedule) last(nodes []*ir.Node) int {
	last := 0
	for _, n := range nodes {
		last = max(last, s.position[n])
	}
	return last
}

// delayedFor returns the nodes that must move for n to run after the readers, or
// false if a reader must itself follow n, or is too far off. It looks no further than the last reader.
func (s *schedule) delayedFor(n *ir.Node, readers []*ir.Node) (map[*ir.Node]bool, bool) {
	last := s.last(readers)
	if last <= s.position[n] {
		return nil, true
	}
	if !s.affords(last - s.position[n]) {
		return nil, false
	}
	delayed, reads := map[*ir.Node]bool{n: true}, make(map[*ir.Node]bool, len(readers))
	for _, reader := range readers {
		reads[reader] = true
	}
	for queue := []*ir.Node{n}; len(queue) > 0; queue = queue[1:] {
		if !s.affords(len(s.followers[queue[0]])) {
			return nil, false
		}
		for _, follower := range s.followers[queue[0]] {
			if s.position[follower] > last || delayed[follower] {
				continue
			}
			if reads[follower] {
				return nil, false
			}
			delayed[follower] = true
			queue = append(queue, follower)
		}
	}
	return delayed, true
}

// runAfter moves the delayed nodes behind the last reader, and keeps n there.
func (s *schedule) runAfter(n *ir.Node, readers []*ir.Node, delayed map[*ir.Node]bool) {
	for _, reader := range readers {
		if reader != n {
			s.followers[reader] = append(s.followers[reader], n)
		}
	}
	first := s.position[n]
	window := s.nodes[first : s.last(readers)+1]
	var early, late []*ir.Node
	for _, m := range window {
		if delayed[m] {
			late = append(late, m)
		} else {
			early = append(early, m)
		}
	}
	for i, m := range append(early, late...) {
		window[i], s.position[m] = m, first+i
	}
}
