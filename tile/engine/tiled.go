package engine

import (
	"slices"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/tile"
)

// tiled compiles for tiles with private memories, between which exchanges move the operands.
type tiled struct{ *compiler }

func (tiled) livesInStream(*home) bool { return false }
func (c tiled) alignment() int         { return c.target.VectorBytes }

func (c tiled) broadcast(cost Step) *leaf {
	cost.Cycles, cost.SyncCycles = int64(c.target.SyncCycles), int64(c.target.SyncCycles)
	return &leaf{cost: cost}
}

func (a *assembler) firstTile(chip int) int {
	if chip < 0 || chip >= a.target.ChipCount() {
		a.fail("there is no chip %d among %d", chip, a.target.ChipCount())
	}
	return chip * a.target.Tiles
}

func (c tiled) divide(h *home) {
	mapping, first := h.variable.Mapping(), c.firstTile(h.variable.Chip())
	if h.variable.Storage() == tile.Temporary {
		// The first run needs its home. Those of the others are charged for in any case.
		c.keep(sizeOf[slot](len(mapping)) + sizeOf[tile.Range](len(mapping)))
	} else {
		c.borrow(sizeOf[slot](len(mapping)))
	}
	h.slots = make([]slot, len(mapping))
	c.blocks.reset()
	for i, r := range mapping {
		c.tick(1)
		if r.Tile >= c.target.Tiles {
			c.fail("variable %q is mapped to tile %d of %d", h.variable.Name(), r.Tile, c.target.Tiles)
		}
		if r.Tile == tile.Unmapped {
			h.slots[i].share = -1
			continue
		}
		size := c.blocks.at(first + r.Tile)
		h.slots[i] = slot{c.blocks.placeOf(first + r.Tile), *size}
		*size += (r.End - r.Begin) * h.variable.ElemSize()
	}
	h.shares = c.blockShares()
	if len(h.shares) == 0 {
		c.fail("variable %q is not mapped to tiles", h.variable.Name())
	}
}

// blockShares returns a share for each size in a.blocks.
func (a *assembler) blockShares() []share {
	a.keep(sizeOf[share](len(a.blocks.tiles)))
	shares := make([]share, len(a.blocks.tiles))
	for i, on := range a.blocks.tiles {
		shares[i] = share{tile: on, size: a.blocks.values[i]}
	}
	return shares
}

// constantMemory returns a region that the first run fills.
func (c tiled) constantMemory(h *home) region {
	memory := regionFor(h.shares)
	c.keep(sizeOf[[]byte](len(memory.tiles)))
	for i, r := range h.variable.Mapping() {
		if bytes := (r.End - r.Begin) * h.variable.ElemSize(); r.Tile != tile.Unmapped && bytes < h.shares[h.slots[i].share].size {
			c.keep(bytes)
		}
	}
	c.later(func(a *assembler) { a.fillConstant(h, memory) })
	return memory
}

// fillConstant copies only for the tiles that have several ranges.
func (a *assembler) fillConstant(h *home, memory region) {
	data, size := h.variable.DataWithin(a.ctx), h.variable.ElemSize()
	for i, r := range h.variable.Mapping() {
		if r.Tile == tile.Unmapped {
			continue
		}
		share := h.shares[h.slots[i].share]
		stretch, own, total := data[r.Begin*size:r.End*size:r.End*size], memory.on(share.tile), share.size
		if len(stretch) == total {
			*own = stretch
			continue
		}
		if *own == nil {
			*own = make([]byte, total)
		}
		a.tick(len(stretch))
		kernel.CopyInPieces((*own)[h.slots[i].offset:], stretch, size, []int{r.End - r.Begin}, []int{1}, []int{1}, a.look)
	}
}

func (c tiled) emitMoves(steps sequence, cost Step, moves ...tile.Move) sequence {
	if !slices.ContainsFunc(moves, func(m tile.Move) bool { return m.Dst.Len() > 0 }) {
		return steps
	}
	l := c.addLeaf(leaf{})
	family := c.familyOf(cost, moves)
	family.members = append(family.members, emittedCopy{l, cost})
	c.later(func(a *assembler) { l.tasks = a.buildMoves(cost, moves).deliveries })
	return append(steps, l)
}
