package engine

import (
	"slices"

	"github.com/inlay/inlay/tile"
)

// A copyFamily is steps that move the same elements between the same tiles, as those of equal layers do. It is measured once.
type copyFamily struct {
	moves   []tile.Move
	members []emittedCopy
}

type emittedCopy struct {
	leaf *leaf
	cost Step
}

// recentFamilies is how many are searched for a copy's own, among those of as many elements.
const recentFamilies = 8

// familyOf finds the family of a step, or starts one.
func (c tiled) familyOf(cost Step, moves []tile.Move) *copyFamily {
	elements := moves[0].Dst.Len()
	recent := c.copies[elements]
	for _, f := range recent {
		first := &f.members[0].cost
		if first.Kind == cost.Kind && first.Chip == cost.Chip && slices.EqualFunc(f.moves, moves, c.movesAlike) {
			return f
		}
	}
	f := &copyFamily{moves: moves}
	c.copies[elements] = append(recent[max(len(recent)+1-recentFamilies, 0):], f)
	c.unmeasured = append(c.unmeasured, f.measure)
	return f
}

func (c tiled) movesAlike(a, b tile.Move) bool {
	c.tick(stepsPerLookup)
	return a.Shift == b.Shift && a.Dst.DType() == b.Dst.DType() && a.Dst.SameLayout(b.Dst) && a.Src.SameLayout(b.Src)
}

func (f *copyFamily) measure(a *assembler) {
	a.twins = len(f.members) - 1
	measured := a.buildMoves(f.members[0].cost, f.moves).measure()
	for _, m := range f.members {
		*m.leaf = measured.as(m.cost)
	}
}

func (a *assembler) buildMoves(cost Step, moves []tile.Move) *exchange {
	x := a.newExchange(cost.Kind, cost.Chip)
	x.addMoves(moves)
	return x
}
