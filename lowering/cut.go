package lowering

import (
	"slices"

	"github.com/inlay/inlay/internal/lengths"
)

// This file ends a segment. It demands what the segment is for: the outputs that it computes, and whatever outlives it.

// finish ends the last segment.
func (g *growth) finish() {
	g.segment.Results = make([]Source, len(g.root.outputs))
	for i, id := range g.root.outputs {
		if !g.isTiedOutput(i) {
			g.segment.Results[i] = g.offDevice(id)
		}
	}
	g.commitStates()
}

// stopAt ends a segment at a cut.
func (g *growth) stopAt(stop *cut, from *cursor) {
	f, s := g.root, g.segment
	touched := g.touched(stop)
	for _, id := range touched {
		if f.values[id].isOutput && g.isReturned(id) {
			g.offDevice(id)
		}
	}
	resume := stop.position
	if stop.fallback != nil {
		s.Fallback, s.pending, resume = g.fallback(stop), stop.outputs, resume+1
	}
	for _, input := range stop.needs {
		s.Needs = append(s.Needs, g.offDevice(stop.inputs[input]))
		s.pending = append(s.pending, stop.inputs[input])
	}
	resident := g.keep(touched, resume)
	s.next = &cursor{graph: from.graph, position: resume, known: f.known, resident: resident, slots: g.slots, states: s.States, bytes: from.bytes}
}

// touched lists the values that the segment has had to do with. No other is on the device, or can have become dead.
func (g *growth) touched(stop *cut) []int {
	f := g.root
	ids := append(g.inherited, stop.inputs...)
	for _, t := range f.tasks {
		ids = append(append(ids, t.inputs...), t.outputs...)
	}
	for _, s := range g.segment.States {
		ids = append(ids, f.inputs[s.Input])
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id int) bool { return id == omitted })
}

// isReturned reports whether an output of the graph goes to the caller, and not only to state.
func (g *growth) isReturned(id int) bool {
	if !g.isTied(id) {
		return true
	}
	for i, output := range g.root.outputs {
		if output == id && !g.isTiedOutput(i) {
			return true
		}
	}
	return false
}

func (g *growth) fallback(stop *cut) *Fallback {
	step := &Fallback{Node: stop.Node, Opx: stop.fallback, OutputBytes: stop.outputBytes, Chip: stop.place.Chip, Inputs: make([]*Source, len(stop.inputs))}
	for i, id := range stop.inputs {
		if id != omitted {
			step.Inputs[i] = new(g.offDevice(id))
		}
	}
	return step
}

// offDevice returns where the run finds a value between segments, storing it if need be.
func (g *growth) offDevice(id int) Source {
	k := g.root.value(id)
	if k.info.Const != nil {
		return Source{Constant: k.info.Const}
	}
	if k.slot == 0 {
		g.store(id)
		g.slots++
		k.slot, k.stored = g.slots, true
	}
	return Source{Slot: k.slot - 1, Stored: k.stored}
}

func (g *growth) store(id int) {
	k := g.root.value(id)
	if lengths.IsPadded(k.lines) {
		g.graph.Store(g.root.packOutput(id))
	} else if g.options.InPieces != nil {
		g.storeInStage(id)
	} else {
		g.graph.Store(g.root.tensor(id, allUses))
	}
	g.segment.Stores = append(g.segment.Stores, k.info)
	if g.padded != nil {
		g.padded.Stores = append(g.padded.Stores, lengths.LinesOf(k.trueInfo().Shape))
	}
}

// mostResident bounds the values that stay on the device across a cut, since each
// costs every segment that it passes through. The rest are stored, and loaded again.
const mostResident = 32

// keep leaves on the device the values that later segments need there, and returns them.
func (g *growth) keep(touched []int, resume int) (resident []int) {
	f := g.root
	for _, id := range touched {
		if g.wantsResidence(id, resume) {
			f.tensor(id, allUses)
			resident = append(resident, id)
		}
	}
	resident = g.spill(resident, resume)
	for _, id := range touched {
		k, v := f.value(id), f.values[id]
		if _, stays := slices.BinarySearch(resident, id); stays {
			g.graph.Keep(k.tensor)
		} else {
			k.tensor = nil
		}
		if k.slot > 0 && v.lastUse() < resume && !v.isOutput {
			g.segment.Expired = append(g.segment.Expired, k.slot-1)
			k.slot = 0
		}
	}
	return resident
}

func (g *growth) wantsResidence(id, resume int) bool {
	k, tied := g.root.value(id), g.isTied(id)
	switch {
	case k.info.Const != nil, !tied && g.root.values[id].lastUse() < resume:
		return false
	case !tied && slices.Contains(g.segment.pending, id):
		return false // the next segment has its contents
	case k.slot == 0:
		return true
	}
	// On the host, loading a value again is free. State must stay where it is updated.
	return k.tensor != nil && (!g.options.Target.IsHost() || g.isState(id))
}

// spill stores the values that are read last, and returns the others in their order.
func (g *growth) spill(resident []int, resume int) []int {
	f := g.root
	// A view of a weight would be copied, and state is updated where it lies.
	movable := slices.DeleteFunc(slices.Clone(resident), func(id int) bool {
		return g.isTied(id) || g.isState(id) || f.value(id).tensor.IsConstant()
	})
	if len(movable) <= mostResident {
		return resident
	}
	slices.SortStableFunc(movable, func(a, b int) int { return f.values[a].nextUse(resume) - f.values[b].nextUse(resume) })
	spilt := movable[mostResident:]
	slices.Sort(spilt)
	for _, id := range spilt {
		g.offDevice(id)
	}
	return slices.DeleteFunc(resident, func(id int) bool {
		_, found := slices.BinarySearch(spilt, id)
		return found
	})
}
