package lowering

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tile"
)

// body returns the frame of one of the node's bodies, or nil if that cannot be
// grown in one piece. A body that is invalid at these sizes is nil too: it may
// never run, and if it does the run will meet the error again.
func (t *task) body(index int) *frame {
	if f, inferred := t.bodies[index]; inferred {
		return f
	}
	if t.bodies == nil {
		t.bodies = map[int]*frame{}
	}
	t.bodies[index] = nil
	inputs := t.opx.(opx.Delegator).BodyInputs(&t.context, index)
	if inputs == nil {
		return nil
	}
	s := t.frame.scheduleOf(t.Op.(ir.Nester).Bodies()[index])
	f := &frame{growth: t.frame.growth, schedule: s, known: newTable(len(s.values))}
	for i, id := range f.inputs {
		if !inputs[i].IsConcrete() {
			return nil
		}
		f.value(id).info = inputs[i]
	}
	if stop, err := f.infer(); stop == nil && err == nil {
		t.bodies[index] = f
	}
	return t.bodies[index]
}

func (t *task) BodyOutputs(index int) ([]*ir.Info, bool) {
	f := t.body(index)
	if f == nil {
		return nil, false
	}
	infos := make([]*ir.Info, len(f.outputs))
	for i, id := range f.outputs {
		infos[i] = f.value(id).info
	}
	return infos, true
}

func (t *task) GrowBody(index int, inputs []*tile.Tensor) []*tile.Tensor {
	f := t.body(index)
	if f == nil {
		panic(errors.Errorf("body %d cannot be grown in one piece", index))
	}
	for i, given := range inputs {
		f.value(f.inputs[i]).tensor = given
	}
	t.passInputs(index, f)
	outputs := make([]*tile.Tensor, len(f.outputs))
	for i, id := range f.outputs {
		outputs[i] = f.tensor(id, allUses)
	}
	f.addSteps()
	// The body may be grown again, on other tensors.
	for id := range f.values {
		f.value(id).tensor = nil
	}
	for _, inner := range f.tasks {
		inner.grown, inner.steps = false, nil
	}
	return outputs
}

// passInputs gives a body those inputs of the node that it lacks and reads.
func (t *task) passInputs(index int, f *frame) {
	for input := range t.inputs {
		i := t.opx.(opx.Delegator).BodyInput(&t.context, index, input)
		if i < 0 {
			continue
		}
		if id := f.inputs[i]; f.value(id).tensor == nil && (len(f.values[id].uses) > 0 || f.values[id].isOutput) {
			f.value(id).tensor = t.Input(input)
		}
	}
}

func (t *task) bodyCount() int { return len(t.Op.(ir.Nester).Bodies()) }
