package engine

import (
	"slices"

	"github.com/pkg/errors"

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

func (c tiled) firstTile(chip int) int {
	if chip < 0 || chip >= c.target.ChipCount() {
		c.fail("there is no chip %d among %d", chip, c.target.ChipCount())
	}
	return chip * c.target.Tiles
}

func (c tiled) divide(h *home) {
	mapping, first := h.variable.Mapping(), c.firstTile(h.variable.Chip())
	c.borrow(sizeOf[slot](len(mapping)))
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

// blockShares returns a share for each size in c.blocks.
func (c tiled) blockShares() []share {
	c.borrow(sizeOf[share](len(c.blocks.tiles)))
	shares := make([]share, len(c.blocks.tiles))
	for i, on := range c.blocks.tiles {
		shares[i] = share{tile: on, size: c.blocks.values[i]}
	}
	return shares
}

// constantMemory copies only for the tiles that have several ranges.
func (c tiled) constantMemory(h *home) region {
	data, size := h.variable.Data(), h.variable.ElemSize()
	memory := regionFor(h.shares)
	c.keep(sizeOf[[]byte](len(memory.tiles)))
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
			c.keep(total)
			*own = make([]byte, total)
		}
		c.tick(len(stretch))
		kernel.CopyInPieces((*own)[h.slots[i].offset:], stretch, size, []int{r.End - r.Begin}, []int{1}, []int{1}, c.look)
	}
	return memory
}

func (c tiled) stage(set *tile.ComputeSet, into *staging) {
	c.setList = append(c.setList, into)
	s := stager{into, c.alignment(), &c.blocks, map[*tile.Tensor]*gather{}, map[gatherKey]*gather{}}
	s.name = set.Name
	if set.Scope.Name != "" {
		s.name = set.Scope.Name + "/" + set.Name
	}
	c.blocks.reset()
	for _, vertex := range set.Vertices {
		if vertex.Tile < 0 || vertex.Tile >= c.target.Tiles {
			c.fail("compute set %q has a vertex on tile %d of %d", set.Name, vertex.Tile, c.target.Tiles)
		}
		c.borrow(len(vertex.Connections) * bindingBytes)
		onTile := func(v *tile.Variable, first, last int) bool {
			r := v.Mapping()[v.RangeOf(first)]
			return v.Chip() == set.Chip && r.Tile == vertex.Tile && last < r.End
		}
		on := c.firstTile(set.Chip) + vertex.Tile
		for i := range vertex.Connections {
			b := bind(&vertex.Connections[i], onTile)
			if b.copyIn {
				b.view.Offset = s.receive(on, s.gatherOf(b.staged, vertex.Connections[i].Access), b.bytes)
			} else if b.isTemporary() {
				b.view.Offset = s.reserve(on, b.bytes)
			}
			s.bindings = append(s.bindings, b)
		}
	}
	s.shares = slices.DeleteFunc(c.blockShares(), func(s share) bool { return s.size == 0 })
}

// emitCompute puts a compute set between the exchanges that bring its inputs and take its outputs.
func (c tiled) emitCompute(steps sequence, set *tile.ComputeSet) sequence {
	s := c.stagings[set]
	before := c.newExchange(c.newCost(set, set.Scope, set.Name+" inputs", Exchange))
	offsets := &c.blocks
	offsets.reset()
	for _, block := range s.shares {
		*offsets.at(block.tile) = block.offset
	}
	for _, g := range s.gathers {
		before.addGather(g, offsets)
	}
	steps = before.appendTo(steps)
	after := c.newExchange(c.newCost(set, set.Scope, set.Name+" outputs", Exchange))
	bound := c.bindVertices(set, func(v *vertex, b *binding) address {
		at := address{arenaRegion, int32(v.tile), *offsets.at(v.tile) + b.view.Offset}
		if b.copyOut {
			after.addScatter(b.staged, at)
		}
		return at
	})
	cost := c.newCost(set, set.Scope, set.Name, Compute)
	c.estimateCompute(&cost, bound)
	// Simulating a cycle takes at least a real one.
	return after.appendTo(append(steps, c.newLeaf(cost, bound, float64(cost.BusyCycles))))
}

// estimateCompute counts a compute set as lasting as long as its slowest tile.
func (c tiled) estimateCompute(cost *Step, bound vertices) {
	c.cycles.reset()
	for i := range bound {
		c.tick(stepsPerLookup)
		*c.cycles.at(bound[i].tile) += c.cyclesOf(&bound[i], cost)
	}
	cost.Cycles, cost.Tiles = slices.Max(c.cycles.values), len(c.cycles.values)
	for _, n := range c.cycles.values {
		cost.BusyCycles += n
	}
}

func (c tiled) cyclesOf(v *vertex, step *Step) int64 {
	defer func() {
		if cause := recover(); cause != nil {
			panic(&StepError{Scope: step.Scope, Step: step.Name, Err: errors.Errorf("panic in Cycles: %v", cause)})
		}
	}()
	return max(int64(v.codelet.Cycles(&c.target, v.operands)), 1)
}

func (c tiled) emitMoves(steps sequence, cost Step, moves ...tile.Move) sequence {
	x := c.newExchange(cost)
	for _, m := range moves {
		x.shift = c.shiftOf(m)
		for b := range tile.Blocks(m.Dst, m.Src) {
			c.byMemory(b, x.addCopy)
		}
	}
	return x.appendTo(steps)
}
