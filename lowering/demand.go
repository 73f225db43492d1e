package lowering

import (
	"slices"
)

// deepestGrowth bounds how many nodes grow within each other, and so the stack.
const deepestGrowth = 512

// produce grows the node that computes a value. Its inputs grow when it asks for
// them, unless the demands nest too deep: then all that it depends on goes first.
func (f *frame) produce(id int) {
	f.depth++
	if f.depth > deepestGrowth {
		var positions []int
		f.walkPending([]int{id}, func(id int) bool {
			positions = append(positions, f.values[id].producer)
			return true
		})
		slices.Sort(positions)
		for _, position := range positions {
			if t := f.task(position); t != nil && !t.grown {
				t.grow()
			}
		}
	} else {
		f.task(f.values[id].producer).grow()
	}
	f.depth--
}

// walkPending visits the values that are not yet at hand, among some and all
// that they depend on. It stops, and returns false, as soon as visit does.
func (f *frame) walkPending(stack []int, visit func(id int) bool) bool {
	seen := map[int]bool{omitted: true}
	for len(stack) > 0 {
		id := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if seen[id] {
			continue
		}
		seen[id] = true
		k := f.value(id)
		if k.tensor != nil || !k.creating && (k.info.Const != nil || k.slot > 0) {
			continue
		}
		if !visit(id) {
			return false
		}
		if producer := f.task(f.values[id].producer); producer != nil && !k.creating {
			stack = append(stack, producer.inputs...)
		}
	}
	return true
}

// canExist reports whether some inputs of a node can be had now. They cannot if
// they depend on a value that is being created or grown: the request would close
// a cycle, so it is dropped.
func (f *frame) canExist(t *task, inputs []int) bool {
	ids := make([]int, len(inputs))
	for i, input := range inputs {
		if !t.context.HasIn(input) {
			return false
		}
		ids[i] = t.inputs[input]
	}
	return t.frame.walkPending(ids, func(id int) bool {
		// A body that the search entered has no inputs until it is grown.
		if t.frame != f || f.value(id).creating {
			return false
		}
		if producer := f.values[id].producer; producer >= 0 {
			// A sweep needs the inputs of all its nodes, which this walk does not see.
			return !f.task(producer).growing && f.task(producer).sweep == nil
		}
		return f == f.root
	})
}
