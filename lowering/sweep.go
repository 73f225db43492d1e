package lowering

import (
	"fmt"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A sweep is a stretch of a chain that is grown once, at the sizes of a piece, as the body of a [tile.Sweep].
type sweep struct {
	whole, piece      *frame
	links             []link
	items, pieceItems int
	// cutInputs and wholeInputs are the values that it reads and does not compute.
	cutInputs, wholeInputs []int
}

// A piecesNote is what a profile says of each node of a sweep.
type piecesNote struct{ items, pieceItems int }

func (n piecesNote) count() int { return intmath.CeilDiv(n.items, n.pieceItems) }

func (n piecesNote) String() string {
	return fmt.Sprintf("a batch of %d in %d pieces of %d", n.items, n.count(), n.pieceItems)
}

// planSweep leaves the nodes as they are unless each, given pieces, infers pieces.
func (f *frame) planSweep(links []link, items, pieceItems int) {
	first, last := links[0].position, links[len(links)-1].position
	piece := &frame{growth: f.growth, schedule: f.schedule, known: newTable(len(f.values)), begin: first, tasks: make([]*task, last+1-first)}
	s := &sweep{whole: f, piece: piece, links: links, items: items, pieceItems: pieceItems}
	for _, l := range links {
		f.graph.Tick(stepsPerNode)
		if !s.infer(l) {
			return
		}
	}
	for _, l := range links {
		l.sweep = s
	}
}

// describePiece returns a piece of a value, whose contents are not known.
func (s *sweep) describePiece(whole *ir.Info) *ir.Info {
	shape := slices.Clone(whole.Shape)
	shape[0] = ir.Int(rowsOf(whole) / s.items * s.pieceItems)
	return ir.TensorInfo(whole.DType, shape)
}

func (s *sweep) infer(l link) bool {
	for i, id := range l.inputs {
		if id == omitted || s.piece.value(id).info != nil {
			continue
		}
		if k := s.piece.value(id); l.roles[i] == inPieces {
			k.info, s.cutInputs = s.describePiece(l.context.InInfo[i]), append(s.cutInputs, id)
		} else {
			k.info, s.wholeInputs = l.context.InInfo[i], append(s.wholeInputs, id)
		}
	}
	t := &task{node: l.node, frame: s.piece}
	in := t.inputInfos()
	if i := slices.Index(l.roles, asShape); i >= 0 {
		in[i] = listOf(s.describePiece(l.context.OutInfo[0]).Shape)
	}
	if stop, err := t.infer(in); stop != nil || err != nil {
		return false
	}
	for i, id := range l.outputs {
		if id == omitted {
			continue
		}
		info := t.context.OutInfo[i]
		if info.Const != nil || !info.Shape.Equal(s.describePiece(l.context.OutInfo[i]).Shape) {
			return false
		}
		s.piece.value(id).info = info
	}
	s.piece.tasks[l.position-s.piece.begin] = t
	return true
}

func listOf(shape ir.Shape) *ir.Info {
	sizes, _ := shape.Ints()
	list := make([]int64, len(sizes))
	for i, size := range sizes {
		list[i] = int64(size)
	}
	return ir.ConstInfo(tensor.Vector(list...))
}

// isReadOutside reports whether anything but the sweep needs a value.
func (s *sweep) isReadOutside(id int) bool {
	v := s.whole.values[id]
	return v.isOutput || slices.ContainsFunc(v.uses, func(u use) bool {
		reader := s.whole.task(u.node)
		return reader == nil || reader.sweep != s && !reader.isKnown()
	})
}

func (s *sweep) results() (ids []int) {
	for _, l := range s.links {
		for _, id := range l.outputs {
			if id != omitted && s.isReadOutside(id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// grow gives the steps to the last node, so that those which the sweep has passed over run before it.
func (s *sweep) grow() {
	f, last := s.whole, s.links[len(s.links)-1]
	for _, id := range s.wholeInputs {
		if f.value(id).info.Const == nil {
			s.piece.value(id).tensor = f.tensor(id, allUses)
		}
	}
	inputs, unarranged := s.demandCutInputs()
	s.protectInputs()
	ids := s.results()
	f.budget.keepWhile(false, func() {
		f.graph.Within(last.newScope(), func() {
			last.steps = f.graph.Record(func() {
				body := func(pieces []*tile.Tensor) []*tile.Tensor { return s.growPiece(pieces, unarranged, ids) }
				for i, t := range f.graph.Sweep(s.items, s.pieceItems, inputs, body) {
					f.value(ids[i]).tensor = t
				}
			})
		})
	})
	for _, l := range s.links {
		l.grown = true
	}
}

// demandCutInputs leaves a value that comes from off the device, for the sweep alone, as the caller
// has it. It lists those, which are then laid out a piece at a time.
func (s *sweep) demandCutInputs() (inputs []*tile.Tensor, unarranged []int) {
	f := s.whole
	for _, id := range s.cutInputs {
		if k := f.value(id); k.tensor == nil && k.slot > 0 && k.info.Const == nil && !s.isReadOutside(id) {
			shape, _ := k.info.Shape.Ints()
			f.graph.Within(&tile.Scope{}, func() {
				k.tensor = f.loadInto(f.graph.Variable(f.values[id].Name, opx.DeviceType(k.info.DType), shape...), Source{Slot: k.slot - 1})
			})
			unarranged = append(unarranged, id)
		}
		inputs = append(inputs, f.tensor(id, allUses))
	}
	return inputs, unarranged
}

// protectInputs keeps the nodes from overwriting what the sweep is given, which later pieces may read.
func (s *sweep) protectInputs() {
	given := map[*value]bool{}
	for _, id := range slices.Concat(s.cutInputs, s.wholeInputs) {
		given[s.whole.familyOf(id)] = true
	}
	for _, l := range s.links {
		if l.Overwrites != nil && given[s.whole.familyOf(l.inputs[slices.Index(l.Inputs, l.Overwrites)])] {
			apart := *l.Node
			apart.Overwrites = nil
			s.piece.task(l.position).context.Node = &apart
		}
	}
}

func (s *sweep) growPiece(inputs []*tile.Tensor, unarranged, results []int) []*tile.Tensor {
	f := s.piece
	for i, id := range s.cutInputs {
		f.value(id).tensor = inputs[i]
	}
	for _, id := range unarranged {
		f.arrange(id)
	}
	outputs := make([]*tile.Tensor, len(results))
	for i, id := range results {
		outputs[i] = f.tensor(id, allUses)
	}
	f.addSteps()
	note := piecesNote{s.items, s.pieceItems}
	for _, t := range f.tasks {
		if t != nil && t.grown {
			t.scope.FLOPs *= int64(note.count())
			t.scope.Notes = append(t.scope.Notes, note)
		}
	}
	return outputs
}

// arrange copies a row-major value to the layout that its readers want, if that is another.
func (f *frame) arrange(id int) {
	k := f.value(id)
	given := k.tensor
	k.tensor = nil
	layout, _ := f.create(id, allUses)
	k.tensor = given
	if !layout.IsContiguous() {
		f.graph.Within(f.task(f.firstReader(id)).newScope(), func() { f.graph.Copy(layout, given) })
		k.tensor = layout
	}
}

// firstReader returns the position of the frame's first node to read a value.
func (f *frame) firstReader(id int) int {
	uses := f.values[id].uses
	return uses[slices.IndexFunc(uses, func(u use) bool { return f.task(u.node) != nil })].node
}
