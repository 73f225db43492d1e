package lowering

import (
	"slices"

	"github.com/inlay/inlay/ir"
)

// mayShare reports whether an op declares that its outputs may lie in an input's storage.
func mayShare(op ir.Op, input int) bool {
	_, nests := op.(ir.Nester)
	return nests || isView(op, input)
}

func isView(op ir.Op, input int) bool {
	viewer, views := op.(ir.Viewer)
	return views && viewer.Views(input)
}

// findFamilies groups the values that are declared to share storage, and notes when each group is last overwritten.
func (s *schedule) findFamilies() {
	for id, v := range s.values {
		v.family, v.lastWrite = id, -1
	}
	for _, n := range s.nodes {
		for i, input := range n.inputs {
			if input == omitted || !mayShare(n.Op, i) {
				continue
			}
			for _, output := range n.outputs {
				if output != omitted {
					s.familyOf(output).family = s.familyOf(input).family
				}
			}
		}
	}
	for _, n := range s.nodes {
		for i, input := range n.inputs {
			if input != omitted && n.Inputs[i] == n.Overwrites {
				s.familyOf(input).lastWrite = n.position
			}
		}
	}
}

// familyOf returns the value that stands for a group.
func (s *schedule) familyOf(id int) *value {
	for v := s.values[id]; v.family != id; v = s.values[id] {
		v.family = s.values[v.family].family
		id = v.family
	}
	return s.values[id]
}

// isWrittenLater reports whether a later node overwrites a value, which may be omitted, or one that shares its storage.
func (t *task) isWrittenLater(id int) bool {
	return id != omitted && t.frame.familyOf(id).lastWrite > t.position
}

// separateOutputs copies an output that shares storage in a way that its op does
// not declare, as when an Opx with nothing to do hands on its input, if a later
// node overwrites either side. The pass that let that node overwrite knew only the declarations.
func (t *task) separateOutputs() {
	f, outputs := t.frame, t.context.Out
	if !slices.ContainsFunc(t.inputs, t.isWrittenLater) && !slices.ContainsFunc(t.outputs, t.isWrittenLater) {
		return
	}
	for i, id := range t.outputs {
		if id == omitted || outputs[i].IsConstant() {
			continue
		}
		own, clashes := f.familyOf(id), false
		endangers := func(other int) bool {
			return other != omitted && f.familyOf(other) != own && max(own.lastWrite, f.familyOf(other).lastWrite) > t.position
		}
		for k, input := range t.inputs {
			if inPlace := i == 0 && t.context.Node.Overwrites == t.Inputs[k]; !inPlace && endangers(input) && t.seen(input) != nil {
				clashes = clashes || t.seen(input).SharesStorage(outputs[i])
			}
		}
		for k, sibling := range t.outputs[:i] {
			clashes = clashes || endangers(sibling) && outputs[k].SharesStorage(outputs[i])
		}
		if clashes {
			outputs[i] = f.graph.Duplicate("output", outputs[i])
		}
	}
}
