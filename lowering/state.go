package lowering

import (
	"fmt"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/lengths"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/dynamic"
)

// State is an input that stays on the device, and that an output replaces.
type State struct {
	Input, Output int
	DType         tensor.DType
	// Capacity is the shape of Storage. The value fills its leading corner.
	Capacity []int
	// Storage is persistent. Lowering creates it if it is nil.
	Storage *tile.Tensor
	// Shape is the value's shape after the run. The last segment sets it.
	Shape []int

	opened bool
}

// CapacityError says that new values of state are larger than their storage.
type CapacityError struct {
	// Shapes has those of the new values, by state.
	Shapes map[int][]int
}

func (e *CapacityError) Error() string {
	return fmt.Sprintf("the state has no room for shapes %v", e.Shapes)
}

// openStates puts the state's storage in the place of the tied inputs.
func (g *growth) openStates() {
	f := g.root
	for _, s := range g.segment.States {
		if !s.opened {
			f.value(f.inputs[s.Input]).slot = 0
		}
	}
	for i := range g.segment.States {
		g.openState(&g.segment.States[i])
	}
}

func (g *growth) openState(s *State) {
	if s.opened {
		return
	}
	f := g.root
	id := f.inputs[s.Input]
	s.Shape, _ = f.value(id).info.Shape.Ints()
	if s.Storage == nil {
		f.in(f.homeOf(id), func() { g.createStorage(s, id) })
	}
	f.value(id).tensor, s.opened = lengths.Corner(s.Storage, s.Shape), true
}

func (g *growth) createStorage(s *State, id int) {
	f := g.root
	info, lines := f.value(id).info, f.value(id).lines
	switch {
	case lengths.IsPadded(lines) && !g.options.Target.IsHost():
		var err error
		s.Storage, err = dynamic.CreateSliceable(g.graph, f.values[id].Name, info.DType, s.Capacity, []int{slices.IndexFunc(lines.Shape, lengths.Varies)})
		must(err)
	case slices.Equal(s.Shape, s.Capacity) && !lengths.IsPadded(lines):
		s.Storage, _ = f.create(id, allUses)
	default:
		s.Storage = g.graph.Linear(f.values[id].Name, info.DType, s.Capacity...)
	}
	tile.Persist(s.Storage)
}

// stateInput opens the state that an input stands for, if another's layout waits on it.
func (f *frame) stateInput(id int) *tile.Tensor {
	f.openState(&f.segment.States[slices.IndexFunc(f.segment.States, func(s State) bool { return f.inputs[s.Input] == id })])
	return f.value(id).tensor
}

func (g *growth) isTiedOutput(output int) bool {
	return slices.ContainsFunc(g.segment.States, func(s State) bool { return s.Output == output })
}

func (g *growth) isTied(id int) bool {
	return slices.ContainsFunc(g.segment.States, func(s State) bool { return g.root.outputs[s.Output] == id })
}

func (g *growth) isState(id int) bool {
	return slices.ContainsFunc(g.segment.States, func(s State) bool { return g.root.inputs[s.Input] == id })
}

// checkStates looks at the new values whose shapes are known by now.
func (g *growth) checkStates() error {
	f, outgrown := g.root, map[int][]int{}
	for i, s := range g.segment.States {
		next := f.value(f.outputs[s.Output]).info
		if next == nil {
			continue
		}
		input := f.values[f.inputs[s.Input]]
		if next.Kind != ir.KindTensor || next.DType != s.DType || next.Rank() != len(s.Capacity) {
			return errors.Errorf("state %q is %v of rank %d, but the output tied to it is %v", input.Name, s.DType, len(s.Capacity), next)
		}
		shape, _ := next.Shape.Ints()
		if !hasFixedSizes(shape, input.Info.Shape) {
			return errors.Errorf("state %q is %v, but the output tied to it is %v", input.Name, input.Info, next)
		}
		for d, size := range shape {
			if size > s.Capacity[d] {
				outgrown[i] = shape
			}
		}
	}
	if len(outgrown) > 0 {
		return &CapacityError{outgrown}
	}
	return nil
}

// hasFixedSizes reports whether a shape has the sizes that an input declares, on which the rewrites rely.
func hasFixedSizes(shape []int, declared ir.Shape) bool {
	for axis, d := range declared {
		if size, fixed := d.Int(); fixed && size != shape[axis] {
			return false
		}
	}
	return true
}

// appendToState recognises a state's new value that is its old one with more
// along one axis, as a key/value cache is. It writes just the new part, at once,
// so that readers find the whole in one piece.
func (f *frame) appendToState(id int, value *tile.Tensor) *tile.Tensor {
	for _, s := range f.segment.States {
		if f != f.root || f.outputs[s.Output] != id || !s.opened {
			continue
		}
		whole := lengths.Corner(s.Storage, value.Shape())
		for axis, old := range s.Shape {
			if old < value.Dim(axis) && value.Slice(axis, 0, old).Equal(lengths.Corner(s.Storage, s.Shape)) {
				f.graph.Copy(whole.Slice(axis, old, value.Dim(axis)), value.Slice(axis, old, value.Dim(axis)))
				return whole
			}
		}
	}
	return value
}

// commitStates writes the new values that are not in place already.
func (g *growth) commitStates() {
	states := g.segment.States
	values := make([]*tile.Tensor, len(states))
	g.graph.Within(&tile.Scope{Name: "state", Type: "State"}, func() {
		for i, s := range states {
			values[i] = g.root.tensor(g.root.outputs[s.Output], allUses)
			inTheWay := slices.ContainsFunc(states, func(other State) bool { return values[i].SharesStorage(other.Storage) })
			if inTheWay && !values[i].Equal(lengths.Corner(s.Storage, values[i].Shape())) {
				g.graph.OnChip(values[i].Chip(), func() { values[i] = g.graph.Duplicate("next", values[i]) })
			}
		}
		for i, value := range values {
			g.graph.Copy(lengths.Corner(states[i].Storage, value.Shape()), value)
			states[i].Shape = value.Shape()
			if g.padded != nil {
				next := g.root.value(g.root.outputs[states[i].Output]).trueInfo()
				g.padded.States = append(g.padded.States, lengths.LinesOf(next.Shape))
			}
		}
	})
}
