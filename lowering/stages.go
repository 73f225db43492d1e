package lowering

import (
	"fmt"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tile"
)

// This file grows a segment on several chips. A node works on its own chip's copy of each input, so no Opx
// knows of chips. Without a pipeline the stages take turns, and each starts by fetching what it lacks.

// A stage is a stretch of a segment's nodes that have one place.
type stage struct {
	ir.Place
	// previous is nil for the first.
	previous *stage
	tasks    []*task
	// received has its copies of values from elsewhere, which the moves bring.
	received map[int]*tile.Tensor
	moves    []tile.Move
	// first and last are the steps around those of the tasks.
	first, last tile.Sequence
}

// place gives each node its place.
func (s *schedule) place(places map[*ir.Node]ir.Place) {
	var waiting []*node
	var latest ir.Place
	for _, n := range s.nodes {
		waiting = append(waiting, n)
		place, isListed := places[n.Node]
		if !isListed || n.fromWeights {
			continue
		}
		for _, w := range waiting {
			w.place = place
		}
		waiting, latest = waiting[:0], place
	}
	for _, w := range waiting {
		w.place = latest
	}
}

func (g *growth) isPipelined() bool { return g.options.MicroBatches > 1 }

func (g *growth) planStages() {
	if g.options.Places == nil && g.options.InPieces == nil {
		return
	}
	s := &stage{received: map[int]*tile.Tensor{}}
	if len(g.root.tasks) > 0 {
		s.Place = g.root.tasks[0].place
	}
	g.stages = []*stage{s}
	for _, t := range g.root.tasks {
		if t.place != s.Place {
			if g.isPipelined() && t.place.Stage <= s.Stage {
				panic(t.Blame(errors.Errorf("it is in stage %d on chip %d, but follows stage %d on chip %d", t.place.Stage, t.place.Chip, s.Stage, s.Chip)))
			}
			s = &stage{Place: t.place, previous: s, received: map[int]*tile.Tensor{}}
			g.stages = append(g.stages, s)
		}
		t.stage, s.tasks = s, append(s.tasks, t)
	}
}

// in builds on the chip of a stage, or if that is nil on the present one.
func (g *growth) in(s *stage, build func()) {
	if s == nil {
		build()
	} else {
		g.graph.OnChip(s.Chip, build)
	}
}

// isElsewhere reports whether a node runs on another chip than the one that is being built.
func (t *task) isElsewhere() bool { return t.stage != nil && t.stage.Chip != t.frame.graph.Chip() }

// homeOf returns the stage that computes a value, or else the first that reads it. It is nil where tasks have none.
func (f *frame) homeOf(id int) *stage {
	if f != f.root || f.stages == nil {
		return nil
	}
	v := f.values[id]
	if t := f.task(v.producer); t != nil && f.value(id).info.Const == nil {
		return t.stage
	}
	for _, u := range v.uses {
		if t := f.task(u.node); t != nil && !t.isKnown() {
			return t.stage
		}
	}
	return f.stages[0]
}

// seen returns a value as the node has it, or nil if that is not yet on the device.
func (t *task) seen(id int) *tile.Tensor {
	if t.stage != nil && t.stage.received[id] != nil {
		return t.stage.received[id]
	}
	return t.frame.value(id).tensor
}

// receive returns a stage's own form of a value. A copy is laid out as the original is on its chip.
func (f *frame) receive(s *stage, id int, t *tile.Tensor) *tile.Tensor {
	if own := s.received[id]; own != nil {
		return own
	}
	switch {
	case t.Len() == 0, liesOn(t, s.Chip) && (t.IsConstant() || !f.isPipelined() || f.homeOf(id) == s):
		return t
	case f.isPipelined() && !t.IsConstant():
		t = f.handOn(s.previous, id, t)
	}
	var own *tile.Tensor
	f.in(s, func() {
		f.graph.Within(&tile.Scope{Name: f.values[id].Name}, func() { own = f.graph.Clone("received", t.DType(), t) })
	})
	s.received[id] = own
	if !t.IsConstant() {
		s.moves = append(s.moves, tile.Move{Dst: own, Src: t})
		return own
	}
	f.graph.CheckMemory(t.Len() * t.DType().Size())
	value, _ := t.ConstantValue()
	f.graph.Initialize(own, value)
	return own
}

func liesOn(t *tile.Tensor, chip int) bool {
	for v := range t.Variables {
		if v.Chip() != chip {
			return false
		}
	}
	return true
}

// handOn returns a value as a stage of a pipeline passes it to the next. All stages hand over
// at once, so what this one has itself received must first be moved out of the way.
func (f *frame) handOn(s *stage, id int, t *tile.Tensor) *tile.Tensor {
	t = f.receive(s, id, t)
	if !slices.ContainsFunc(s.moves, func(m tile.Move) bool { return m.Dst.SharesStorage(t) }) {
		return t
	}
	f.record(s, &s.last, &tile.Scope{Name: f.values[id].Name + " passed on", Type: copyType}, func() { t = f.graph.Duplicate("copy", t) })
	return t
}

// record appends what build adds to some steps of a stage.
func (g *growth) record(s *stage, steps *tile.Sequence, scope *tile.Scope, build func()) {
	g.in(s, func() {
		g.graph.Within(scope, func() { *steps = append(*steps, g.graph.Record(build)...) })
	})
}

func (f *frame) loadInStage(s *stage, t *tile.Tensor, source Source) *tile.Tensor {
	load := f.graph.Load
	if source.Constant == nil && f.options.InPieces[source.Slot] {
		load = f.graph.LoadPiece
	}
	f.record(s, &s.first, &tile.Scope{}, func() { load(t) })
	f.segment.Loads = append(f.segment.Loads, source)
	return t
}

func (g *growth) storeInStage(id int) {
	s, t := g.root.homeOf(id), g.root.tensor(id, allUses)
	g.record(s, &s.last, &tile.Scope{}, func() { g.graph.StorePiece(t) })
}

// copyType is what PopART calls a copy between chips.
const copyType = "IpuCopy"

// addStages appends what the tasks grew, with the copies between them.
func (g *growth) addStages() {
	switch {
	case g.stages == nil:
		g.root.addSteps()
	case g.isPipelined():
		g.addPipeline()
	default:
		for _, s := range g.stages {
			scope := &tile.Scope{Name: fmt.Sprintf("copy to chip %d", s.Chip), Type: copyType}
			g.graph.Within(scope, func() { g.graph.Exchange(s.moves...) })
			g.graph.Add(s.steps())
		}
	}
}

func (g *growth) addPipeline() {
	if count := g.options.MicroBatches; count < len(g.stages) {
		panic(errors.Errorf("%d micro-batches are too few for a pipeline of %d stages", count, len(g.stages)))
	}
	var bodies []tile.Sequence
	var handover []tile.Move
	for _, s := range g.stages {
		bodies, handover = append(bodies, s.steps()), append(handover, s.moves...)
		g.segment.Stages = append(g.segment.Stages, s.Chip)
	}
	scope := &tile.Scope{Name: "handover between stages", Type: copyType}
	g.graph.Within(scope, func() { g.graph.Pipeline(g.options.MicroBatches, bodies, handover...) })
}

func (s *stage) steps() tile.Sequence {
	steps := tile.Sequence{s.first}
	for _, t := range s.tasks {
		steps = append(steps, t.steps)
	}
	return append(steps, s.last)
}
