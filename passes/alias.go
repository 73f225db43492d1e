package passes

import (
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// A storage is the contents that one value was given, which its views share. A
// node that overwrites it makes a new storage in the same place.
type storage struct {
	value *ir.Value
	// readers is the nodes that read it through any alias.
	readers []*ir.Node
	// pinned says why it may not be overwritten, if so.
	pinned string
	place  *place
}

// A place is memory that holds storages one after another.
type place struct {
	// into is the place that this one turned out to be, or nil.
	into *place
	// tied is the graph output that must end up here, or -1 if it holds no state.
	tied int
	// outputs is the graph outputs that lie here, or two of them, which is enough to tell that one is not tied.
	outputs []int
	// viewed says that something is written or returned here through a view.
	viewed bool
}

func (p *place) find() *place {
	for p.into != nil {
		if p.into.into != nil {
			p.into = p.into.into
		}
		p = p.into
	}
	return p
}

// aliases lists the storages that each value may lie in.
type aliases map[*ir.Value][]*storage

// maxStorages bounds those lists, which a chain of concatenations would make ever longer.
const maxStorages = 32

func (r *run) analyseAliases(g *ir.Graph) aliases {
	a := make(aliases, 2*len(g.Nodes))
	for i, v := range g.Inputs {
		s := a.create(v, "it is a graph input")
		if tied, ok := r.State[i]; ok {
			s.pinned, s.place.tied = "", tied
		} else if r.CopiedInputs {
			s.pinned = ""
		}
	}
	for _, n := range g.Nodes {
		r.visit(n)
		a.noteReads(n)
		a.noteOutputs(n)
	}
	for i, v := range g.Outputs {
		for _, s := range a[v] {
			s.pinned = "it is a graph output"
			if len(s.place.outputs) < 2 {
				s.place.outputs = append(s.place.outputs, i)
			}
			s.place.viewed = s.place.viewed || s.value != v
		}
	}
	return a
}

//go:noinline
func (a aliases) create(v *ir.Value, pinned string) *storage {
	s := &storage{value: v, pinned: pinned, place: &place{tied: -1}}
	a[v] = append(slices.Clip(a[v]), s)
	return s
}

// readsOnlyShapes reports whether op's output is settled before anything runs.
func readsOnlyShapes(op ir.Op) bool {
	switch op.(type) {
	case *ops.Shape, *ops.Size, *forms.Dims:
		return true
	}
	return false
}

// noteReads counts a view as a reader too, since lowering may have to copy for it.
func (a aliases) noteReads(n *ir.Node) {
	if readsOnlyShapes(n.Op) {
		return
	}
	for _, v := range n.Inputs {
		if v != nil && a[v] == nil {
			a.create(v, "it is a constant")
		}
		for _, s := range a[v] {
			s.readers = append(s.readers, n)
		}
	}
}

func (a aliases) noteOutputs(n *ir.Node) {
	shared := a.viewedBy(n)
	_, nests := n.Op.(ir.Nester)
	for _, v := range n.Outputs {
		if v == nil {
			continue
		}
		a[v] = shared
		switch {
		case nests:
			a.create(v, "it may be a constant of a body, or another of its outputs")
		case v.Info.Const != nil || v.Info.Elems != nil || readsOnlyShapes(n.Op):
			a.create(v, "it is a constant")
		case shared == nil:
			a.create(v, "")
		}
	}
}

// viewedBy returns the storages that n's outputs may share with its inputs.
func (a aliases) viewedBy(n *ir.Node) (shared []*storage) {
	viewer, views := n.Op.(ir.Viewer)
	_, nests := n.Op.(ir.Nester)
	for i, v := range n.Inputs {
		if nests || views && viewer.Views(i) {
			shared = append(shared, a[v]...)
		}
	}
	if len(shared) <= maxStorages {
		return shared
	}
	// None of them is followed further, so none may be overwritten. State must still be seen to be shared.
	for _, s := range shared {
		s.pinned, s.place.viewed = "it has too many aliases to follow", true
	}
	return shared[:1]
}

// join records that an output is written over v, unless that would leave
// anything but its tied output, laid out as it was, in the place of a state.
func (a aliases) join(v, out *ir.Value) bool {
	joined := place{tied: -1}
	var places []*place
	for _, s := range slices.Concat(a[v], a[out]) {
		p := s.place.find()
		places = append(places, p)
		joined.tied = max(joined.tied, p.tied)
		joined.outputs = append(joined.outputs, p.outputs...)
		joined.viewed = joined.viewed || p.viewed || s.value != v && s.value != out
	}
	if joined.tied >= 0 && (joined.viewed || slices.ContainsFunc(joined.outputs, func(i int) bool { return i != joined.tied })) {
		return false
	}
	slices.Sort(joined.outputs)
	joined.outputs = slices.Compact(joined.outputs)
	joined.outputs = joined.outputs[:min(len(joined.outputs), 2)]
	for _, p := range places {
		p.into = &joined
	}
	return true
}
