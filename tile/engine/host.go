package engine

import (
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tile"
)

// host compiles for tiles that share one memory. A vertex reads its operands
// where they lie, and copies those in the wrong layout to its thread's scratch memory.
type host struct{ *compiler }

func (host) divide(h *home) { h.shares = []share{{size: h.variable.Len() * h.variable.ElemSize()}} }

func (host) livesInStream(h *home) bool {
	return h.streamTime > 0 && h.lastWrite <= h.streamTime && !h.kept && !h.inherited
}

func (host) constantMemory(v *tile.Variable) [][]byte { return [][]byte{v.Data()} }
func (host) alignment() int                           { return raw.CacheLine }
func (host) accountFullest([][]buffer, []int)         {}
func (host) broadcast(Step) *leaf                     { return nil }

func (c host) stage(set *tile.ComputeSet, s *staging) {
	for _, vertex := range set.Vertices {
		scratch := 0
		for i := range vertex.Connections {
			b := bind(&vertex.Connections[i], func(*tile.Variable, int, int) bool { return true })
			if b.isTemporary() {
				b.view.Offset = scratch
				scratch += intmath.RoundUp(b.bytes, c.alignment())
			}
			s.bindings = append(s.bindings, b)
		}
		c.scratchBytes = max(c.scratchBytes, scratch)
	}
}

func (c host) emitCompute(steps sequence, set *tile.ComputeSet) sequence {
	bound := c.bindVertices(set, func(v *vertex, b *binding) address {
		at := address{scratchRegion, 0, b.view.Offset}
		if b.copyIn {
			v.fetch = c.stagingTransfers(b.staged, at, inward, v.fetch)
		}
		if b.copyOut {
			v.flush = c.stagingTransfers(b.staged, at, outward, v.flush)
		}
		return at
	})
	cost := c.newCost(set, set.Scope, set.Name, Compute)
	cost.Tiles = min(len(bound), c.target.Tiles)
	return append(steps, &leaf{cost: cost, tasks: bound})
}

func (c host) emitCopy(steps sequence, cost Step, dst, src *tile.Tensor) sequence {
	const bytesPerCycle = 4
	var copies deliveries
	size := dst.DType().Size()
	for _, b := range tile.Zip(dst, src) {
		for _, share := range b.Shares(c.target.Shares(b.Len() * size / bytesPerCycle)) {
			if c.stopped() {
				return steps
			}
			// The loops stay in the destination's order, which suits the write buffers.
			slices.Reverse(share.Views)
			copies = append(copies, c.newCopy(share, c.locateView(share.Views[1])))
		}
	}
	if len(copies) == 0 {
		return steps
	}
	if cost.Kind == Exchange {
		// Nothing crosses between memories here.
		cost.Kind = Compute
	} else {
		cost.Bytes = int64(dst.Len() * size)
	}
	return append(steps, &leaf{cost: cost, tasks: copies, serial: dst.Len()*size < leastParallelBytes})
}
