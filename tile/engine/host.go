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

func (host) constantMemory(h *home) region        { return region{tiles: [][]byte{h.variable.Data()}} }
func (host) alignment() int                       { return raw.CacheLine }
func (host) accountFullest([]*reservation, []int) {}
func (host) broadcast(Step) *leaf                 { return nil }

func (host) prepare(tile.Sequence) {}

func (c host) surveyCompute(set *tile.ComputeSet) {
	connections := 0
	for i := range set.Vertices {
		connections += len(set.Vertices[i].Connections)
		for _, connection := range set.Vertices[i].Connections {
			if connection.Tensor != nil {
				c.touch(connection.Tensor, connection.Access)
			}
		}
	}
	if c.bindings[set] == nil {
		c.borrow(sizeOf[binding](connections))
		c.bindings[set] = c.stage(set, make([]binding, 0, connections))
	}
}

// stage appends a binding for each connection of each vertex.
func (c host) stage(set *tile.ComputeSet, bindings []binding) []binding {
	for _, vertex := range set.Vertices {
		scratch := 0
		c.borrow(len(vertex.Connections) * bindingBytes)
		for i := range vertex.Connections {
			b := bind(&vertex.Connections[i], func(*tile.Variable, int, int) bool { return true })
			if b.isTemporary() {
				b.view.Offset = scratch
				scratch += intmath.RoundUp(b.bytes, c.alignment())
			}
			bindings = append(bindings, b)
		}
		c.scratchBytes = max(c.scratchBytes, scratch)
	}
	return bindings
}

func (c host) emitCompute(steps sequence, set *tile.ComputeSet) sequence {
	if len(set.Vertices) == 0 {
		return steps
	}
	bound := c.bindVertices(set.Chip, set.Vertices, c.bindings[set], func(v *vertex, b *binding) address {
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
	l := c.newLeaf(cost, bound, c.estimateWork(set.Scope, bound))
	for i := range bound {
		l.computing.add(bound[i].tile)
	}
	return append(steps, l)
}

// These are what a core does in a cycle, with operands that are small or not in its cache.
const (
	macsPerCycle         = 8
	operandBytesPerCycle = 8
)

// estimateWork is the most of what the codelets, the operands' sizes and the scope's
// arithmetic suggest, since a codelet need not have an estimate for the host.
func (c host) estimateWork(scope *tile.Scope, bound vertices) (cycles float64) {
	if len(bound) == 1 || c.target.Threads == 1 {
		return 0
	}
	core := asCore(c.target)
	for i := range bound {
		bytes := 0.0
		for _, o := range bound[i].operands {
			bytes += float64(o.Len()) * float64(o.DType.Size())
		}
		cycles += max(cyclesOrZero(&bound[i], &core), bytes/operandBytesPerCycle)
	}
	if !c.counted[scope] {
		c.counted[scope] = true
		cycles = max(cycles, float64(scope.FLOPs)/(2*macsPerCycle))
	}
	return cycles
}

// asCore gives the host the rates that a codelet's estimate divides by.
func asCore(t tile.Target) tile.Target {
	t.Float32MACs, t.MixedMACs, t.Float16MACs = macsPerCycle, macsPerCycle, macsPerCycle
	return t
}

// cyclesOrZero allows for a codelet whose estimate works only on simulated targets.
func cyclesOrZero(v *vertex, target *tile.Target) float64 {
	defer func() { _ = recover() }()
	return float64(v.codelet.Cycles(target, v.operands))
}

func (c host) emitMoves(steps sequence, cost Step, moves ...tile.Move) sequence {
	for _, m := range moves {
		steps = c.emitCopy(steps, cost, m.Dst, m.Src)
	}
	return steps
}

func (c host) emitCopy(steps sequence, cost Step, dst, src *tile.Tensor) sequence {
	var copies deliveries
	size := dst.DType().Size()
	for b := range tile.Blocks(dst, src) {
		for _, share := range b.Shares(c.target.Shares(b.Len() * size / bytesPerCycle)) {
			// The loops stay in the destination's order, which suits the write buffers.
			slices.Reverse(share.Views)
			t := c.newCopy(share, c.locateView(share.Views[1]))
			c.keep(sizeOf[delivery](1))
			copies = append(copies, delivery{transfers: []transfer{c.keepTransfer(&t)}})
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
	return append(steps, c.newLeaf(cost, copies, copyWork(dst.Len()*size)))
}
