package engine

import (
	"slices"

	"github.com/pkg/errors"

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

func (c tiled) divide(h *home) {
	mapping := h.variable.Mapping()
	shareOf := make(map[int]int, len(mapping))
	h.slots = make([]slot, len(mapping))
	for i, r := range mapping {
		if r.Tile >= c.target.Tiles {
			c.fail("variable %q is mapped to tile %d of %d", h.variable.Name(), r.Tile, c.target.Tiles)
		}
		if r.Tile == tile.Unmapped || r.Tile >= c.target.Tiles {
			h.slots[i].share = -1
			continue
		}
		n, ok := shareOf[r.Tile]
		if !ok {
			n, shareOf[r.Tile] = len(h.shares), len(h.shares)
			h.shares = append(h.shares, share{tile: r.Tile})
		}
		h.slots[i] = slot{n, h.shares[n].size}
		h.shares[n].size += (r.End - r.Begin) * h.variable.ElemSize()
	}
	if len(h.shares) == 0 {
		c.fail("variable %q is not mapped to tiles", h.variable.Name())
	}
}

func (c tiled) constantMemory(v *tile.Variable) [][]byte {
	data, size := v.Data(), v.ElemSize()
	tiles := make([][]byte, c.target.Tiles)
	for _, r := range v.Mapping() {
		if r.Tile == tile.Unmapped {
			continue
		}
		// A tile's first range is not copied. It has no spare capacity, so a second one is.
		if stretch := data[r.Begin*size : r.End*size : r.End*size]; tiles[r.Tile] == nil {
			tiles[r.Tile] = stretch
		} else {
			tiles[r.Tile] = append(tiles[r.Tile], stretch...)
		}
	}
	return tiles
}

func (c tiled) stage(set *tile.ComputeSet, into *staging) {
	c.setList = append(c.setList, into)
	s := stager{into, c.alignment(), map[*tile.Tensor]*gather{}, map[gatherKey]*gather{}}
	s.name = set.Name
	if set.Scope.Name != "" {
		s.name = set.Scope.Name + "/" + set.Name
	}
	s.bytes, s.offsets = make([]int, c.target.Tiles), make([]int, c.target.Tiles)
	for _, vertex := range set.Vertices {
		if vertex.Tile < 0 || vertex.Tile >= c.target.Tiles {
			c.fail("compute set %q has a vertex on tile %d of %d", set.Name, vertex.Tile, c.target.Tiles)
			return
		}
		onTile := func(v *tile.Variable, first, last int) bool {
			r := v.Mapping()[v.RangeOf(first)]
			return r.Tile == vertex.Tile && last < r.End
		}
		for i := range vertex.Connections {
			b := bind(&vertex.Connections[i], onTile)
			if b.copyIn {
				b.view.Offset = s.receive(vertex.Tile, s.gatherOf(b.staged, vertex.Connections[i].Access), b.bytes)
			} else if b.isTemporary() {
				b.view.Offset = s.reserve(vertex.Tile, b.bytes)
			}
			s.bindings = append(s.bindings, b)
		}
	}
}

// emitCompute puts a compute set between the exchanges that bring its inputs and take its outputs.
func (c tiled) emitCompute(steps sequence, set *tile.ComputeSet) sequence {
	s := c.stagings[set]
	before := c.newExchange(c.newCost(set, set.Scope, set.Name+" inputs", Exchange))
	after := c.newExchange(c.newCost(set, set.Scope, set.Name+" outputs", Exchange))
	for _, g := range s.gathers {
		before.addGather(g, s.offsets)
	}
	bound := c.bindVertices(set, func(v *vertex, b *binding) address {
		at := address{arenaRegion, int32(v.tile), s.offsets[v.tile] + b.view.Offset}
		if b.copyOut {
			after.addScatter(b.staged, at)
		}
		return at
	})
	compute := &leaf{cost: c.newCost(set, set.Scope, set.Name, Compute), tasks: bound}
	c.estimateCompute(&compute.cost, bound)
	return after.appendTo(append(before.appendTo(steps), compute))
}

// estimateCompute counts a compute set as lasting as long as its slowest tile.
func (c tiled) estimateCompute(cost *Step, bound vertices) {
	defer func() {
		if cause := recover(); cause != nil && c.err == nil {
			c.err = &StepError{Scope: cost.Scope, Step: cost.Name, Err: errors.Errorf("panic in Cycles: %v", cause)}
		}
	}()
	cycles := make([]int64, c.target.Tiles)
	for i := range bound {
		v := &bound[i]
		cycles[v.tile] += max(int64(v.codelet.Cycles(&c.target, v.operands)), 1)
	}
	cost.Cycles = slices.Max(cycles)
	for _, n := range cycles {
		cost.BusyCycles += n
		if n > 0 {
			cost.Tiles++
		}
	}
}

func (c tiled) emitCopy(steps sequence, cost Step, dst, src *tile.Tensor) sequence {
	x := c.newExchange(cost)
	for _, b := range tile.Zip(dst, src) {
		c.byMemory(b, x.addCopy)
	}
	return x.appendTo(steps)
}
