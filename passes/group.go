package passes

import (
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// mostGrouped bounds a group, since all its operands are live at once.
const mostGrouped = 8

// planningSteps is about the work of asking whether a group may gain.
const planningSteps = 1 << 16

// groupConvolutions makes one MultiConv of convolutions that have equally many
// others before them on their longest paths, and so cannot depend on each other.
func (r *run) groupConvolutions(g *ir.Graph) {
	if r.MayGain == nil {
		return
	}
	groupOf := map[*ir.Node]*ir.Node{}
	for _, level := range convolutionLevels(g) {
		for members := range slices.Chunk(level, mostGrouped) {
			r.tick(planningSteps)
			group, op := newGroup(members)
			isTogether := !slices.ContainsFunc(members, func(n *ir.Node) bool { return areApart(n, group) })
			if len(members) > 1 && isTogether && r.MayGain(&op.MultiConv, infos(group.Inputs)) {
				for _, n := range members {
					groupOf[n], n.Outputs[0].Producer = group, group
				}
			}
		}
	}
	if len(groupOf) > 0 {
		placeGroups(g, groupOf)
	}
}

// placeGroups puts a group in its first member's place, and brings forward whatever the others need.
func placeGroups(g *ir.Graph, groupOf map[*ir.Node]*ir.Node) {
	order, placed := make([]*ir.Node, 0, len(g.Nodes)), map[*ir.Node]bool{}
	var place func(n *ir.Node)
	place = func(n *ir.Node) {
		if placed[n] {
			return
		}
		placed[n] = true
		for _, v := range n.Inputs {
			if v != nil && v.Producer != nil {
				place(v.Producer)
			}
		}
		order = append(order, n)
	}
	for _, n := range g.Nodes {
		if group := groupOf[n]; group != nil {
			n = group
		}
		place(n)
	}
	g.Nodes = order
}

// convolutionLevels lists the convolutions that can join a group, by the number that come before them.
func convolutionLevels(g *ir.Graph) (levels [][]*ir.Node) {
	before := map[*ir.Node]int{}
	for _, n := range g.Nodes {
		depth := 0
		for _, v := range n.Inputs {
			if v != nil {
				depth = max(depth, before[v.Producer])
			}
		}
		if canJoinGroup(n) {
			if depth == len(levels) {
				levels = append(levels, nil)
			}
			levels[depth] = append(levels[depth], n)
			depth++
		}
		before[n] = depth
	}
	return levels
}

// canJoinGroup wants known channels, from which a MultiConv works out the groups.
func canJoinGroup(n *ir.Node) bool {
	op, ok := forms.AsConv(n.Op)
	if !ok || n.Input(forms.ResidualInput) != nil || n.Outputs[0] == nil {
		return false
	}
	x, w := n.Inputs[0].Info.Shape, n.Inputs[1].Info.Shape
	if _, err := op.OutputShape(x, w); err != nil {
		return false
	}
	channels, known := x[1].Int()
	_, weightsKnown := w.Ints()
	return known && weightsKnown && channels > 0
}

func newGroup(members []*ir.Node) (*ir.Node, *forms.MultiConv) {
	op := &forms.MultiConv{}
	group := &ir.Node{Name: members[0].Name, Op: op, Place: members[0].Place}
	for i, n := range members {
		conv, _ := forms.AsConv(n.Op)
		op.Members = append(op.Members, ops.ConvMember{Window: conv.Window})
		op.Activations = append(op.Activations, conv.Activation)
		group.Inputs = append(group.Inputs, n.Inputs[0], n.Inputs[1], n.Input(forms.BiasInput))
		group.Outputs = append(group.Outputs, n.Outputs[0])
		if i > 0 {
			group.Merged = append(group.Merged, n.Name)
		}
		group.Merged = append(group.Merged, n.Merged...)
	}
	return group, op
}
