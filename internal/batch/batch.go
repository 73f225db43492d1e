// Package batch cuts a run's batch into pieces, for micro-batches and replicas. It proves that
// running a graph on each piece gives the answers of one run, and cuts and joins the tensors.
// It also joins the requests of several callers into one batch.
package batch

import (
	"slices"
	"strings"

	"github.com/inlay/inlay/ir"
)

// none stands for the axis of a value that does not have the batch.
const none = -1

// Axes says along which axis each declared input has the batch, or -1. The batch is the size whose
// name has "batch" in it, or else the first input's first size. An input without that size is taken
// to have an open batch along its first axis, if that is open too and not known to be another size.
func Axes(declared []*ir.Info) []int {
	size := batchSize(declared)
	_, isFixed := size.Int()
	axes := make([]int, len(declared))
	for i, info := range declared {
		axes[i] = axisOf(info, size)
		if axes[i] == none && !isFixed && startsOpen(info, declared, size) {
			axes[i] = 0
		}
	}
	return axes
}

// Items returns how many items a run's inputs hold: the size of the batch, or 1 if there is none.
func Items(g *ir.Graph, inputs []*ir.Info) int {
	declared := infosOf(g.Inputs)
	if rows, isFixed := batchSize(declared).Int(); isFixed {
		return rows * fixedRuns(declared, inputs)
	}
	return openRows(declared, inputs)
}

//go:noinline
func infosOf(values []*ir.Value) []*ir.Info {
	infos := make([]*ir.Info, len(values))
	for i, v := range values {
		infos[i] = v.Info
	}
	return infos
}

// batchSize is unknown if the inputs have no axis, or the first leaves its rank or first size unnamed.
func batchSize(declared []*ir.Info) ir.Dim {
	for _, info := range declared {
		if axis := slices.IndexFunc(info.Shape, isCalledBatch); axis != none {
			return info.Shape[axis]
		}
	}
	for _, info := range declared {
		if isUnranked(info) {
			break
		}
		if info.Rank() > 0 {
			return info.Shape[0]
		}
	}
	return ir.Unknown()
}

// isCalledBatch passes over the symbols for unnamed sizes, which are made from their inputs' names.
func isCalledBatch(size ir.Dim) bool {
	name, _ := size.Symbol()
	return !strings.HasPrefix(name, "?") && strings.Contains(strings.ToLower(name), "batch")
}

func isUnranked(info *ir.Info) bool { return info.Kind == ir.KindTensor && !info.Ranked }

// axisOf finds the batch in an input by its name. Only a first axis can have a batch that is fixed.
func axisOf(info *ir.Info, batch ir.Dim) int {
	axis := slices.IndexFunc(info.Shape, batch.Equal)
	if _, isFixed := batch.Int(); isFixed && axis != 0 {
		return none
	}
	if axis == none {
		return slices.IndexFunc(info.Shape, isCalledBatch)
	}
	return axis
}

// startsOpen reports whether an input's first size is open, and is nowhere a later size or beside the batch, as a length would.
func startsOpen(info *ir.Info, declared []*ir.Info, batch ir.Dim) bool {
	if info.Rank() == 0 {
		return isUnranked(info)
	}
	for _, other := range declared {
		axis := slices.IndexFunc(other.Shape, info.Shape[0].Equal)
		if axis > 0 || axis == 0 && axisOf(other, batch) != none {
			return false
		}
	}
	return !info.Shape[:1].IsConcrete()
}

// sizeAt returns a size of an input, or -1 if it lacks the axis or leaves it open.
//
//go:noinline
func sizeAt(inputs []*ir.Info, input, axis int) int {
	if axis == none || input >= len(inputs) || inputs[input] == nil || axis >= inputs[input].Rank() {
		return none
	}
	if size, isFixed := inputs[input].Shape[axis].Int(); isFixed {
		return size
	}
	return none
}

// openRows returns the size of a batch that the model leaves open.
func openRows(declared, inputs []*ir.Info) int {
	size := batchSize(declared)
	for i, axis := range Axes(declared) {
		isSure := size.IsUnknown() || slices.ContainsFunc(declared[i].Shape, size.Equal)
		if rows := sizeAt(inputs, i, axis); isSure && rows != none {
			return rows
		}
	}
	return 1
}

// fixedRuns returns how many of a model's fixed batches the longest input holds.
func fixedRuns(declared, inputs []*ir.Info) int {
	runs := 1
	for i := range declared {
		if rows := sizeAt(declared, i, 0); rows > 0 {
			runs = max(runs, sizeAt(inputs, i, 0)/rows)
		}
	}
	return runs
}
