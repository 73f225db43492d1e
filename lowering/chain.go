package lowering

import (
	"slices"

	"github.com/inlay/inlay/internal/apart"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// A chain is nodes that treat rows apart, and can between them work through a batch a piece at a time.
// So can any stretch of it. The other nodes among them read nothing that it computes, and run first.
type chain struct {
	links []link
	// items is the most pieces that all its values can be cut into.
	items int
	// isCut says, of each value that it reads or computes, whether that is in pieces.
	isCut map[int]bool
}

type link struct {
	*task
	roles []role
}

// chains cuts the frame's nodes into the longest chains.
func (f *frame) chains(yield func(*chain) bool) {
	var c chain
	end := func() bool {
		ended := c
		c = chain{}
		return len(ended.links) == 0 || yield(&ended)
	}
	for _, t := range f.tasks {
		l, items := newLink(t)
		if items > 1 {
			if !c.admits(l, items) && !end() {
				return
			}
			c.add(l, items)
		} else if c.precedes(t) && !end() {
			return
		}
	}
	end()
}

// rowsOf returns the size of a value's first axis, or 1 if it is not to be cut.
func rowsOf(info *ir.Info) int {
	if !info.IsConcrete() || info.Rank() == 0 {
		return 1
	}
	rows, _ := info.Shape[0].Int()
	return max(rows, 1)
}

// newLink also returns the most pieces that a node can be cut into.
func newLink(t *task) (l link, items int) {
	in, out := t.context.InInfo, t.context.OutInfo
	if len(out) == 0 || rowsOf(out[0]) == 1 || t.isKnown() || apart.CountsAcross(t.Node) || slices.ContainsFunc(in, isAwkward) {
		return l, 1
	}
	l = link{t, rowRoles(t.Op, in, out[0].Shape)}
	for i, id := range t.inputs {
		switch {
		case id == omitted:
		case i >= len(l.roles), l.conflicts(i):
			return l, 1
		case l.roles[i] != inPieces:
		case t.frame.values[id].fromWeights:
			// An Opx may keep its own form of a weight, for all shapes.
			return l, 1
		default:
			items = intmath.GCD(items, rowsOf(in[i]))
		}
	}
	for i, id := range t.outputs {
		switch {
		case id == omitted:
		case items == 0, isAwkward(out[i]), out[i].Const != nil:
			return l, 1
		default:
			items = intmath.GCD(items, rowsOf(out[i]))
		}
	}
	return l, items
}

// isAwkward finds the operands that are left to whole batches: empty ones, strings, and all but tensors.
func isAwkward(info *ir.Info) bool {
	return info != nil && (!info.IsConcrete() || info.DType == tensor.String || info.Shape.Len().Is(0))
}

// conflicts reports whether an input's value is first read in another role, as by a product of x with itself.
func (l link) conflicts(input int) bool {
	if !slices.ContainsFunc(l.roles, func(r role) bool { return r != inPieces }) {
		return false
	}
	first := slices.Index(l.inputs, l.inputs[input])
	return (l.roles[first] == inPieces) != (l.roles[input] == inPieces)
}

func (c *chain) admits(l link, items int) bool {
	for i, id := range l.inputs {
		if isCut, seen := c.isCut[id]; seen && isCut != (l.roles[i] == inPieces) {
			return false
		}
	}
	return intmath.GCD(c.items, items) > 1
}

func (c *chain) add(l link, items int) {
	if c.isCut == nil {
		c.isCut = map[int]bool{}
	}
	c.links, c.items = append(c.links, l), intmath.GCD(c.items, items)
	for i, id := range l.inputs {
		if id != omitted {
			c.isCut[id] = l.roles[i] == inPieces
		}
	}
	for _, id := range l.outputs {
		if id != omitted {
			c.isCut[id] = true
		}
	}
}

// precedes reports whether a node must run after the chain so far: it reads what
// the chain computes, or overwrites something, which the chain may read.
func (c *chain) precedes(t *task) bool {
	if len(c.links) == 0 || t.isKnown() {
		return false
	}
	return t.Overwrites != nil || slices.ContainsFunc(t.inputs, func(id int) bool {
		return id != omitted && c.isCut[id] && t.frame.values[id].producer >= c.links[0].position
	})
}
