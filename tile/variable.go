package tile

import (
	"slices"
	"sort"
	"sync"
	"sync/atomic"
)

// Storage says how long a variable's contents last.
type Storage uint8

const (
	// Temporary storage lasts from its first use in a run to its last. It starts
	// with arbitrary contents, and if it is used only inside a loop it does so in
	// every iteration.
	Temporary Storage = iota
	// Constant storage is set when the graph is built, and never written.
	Constant
	// Persistent storage lives in an engine.State from run to run. It starts as zeros.
	Persistent
)

// Variable is a run of elements, each of which lives on one tile of its chip. A variable
// belongs to no graph: constant and persistent ones may serve several.
type Variable struct {
	name           string
	size, elemSize int
	chip           int
	storage        Storage
	partial        bool
	// data is read through Data, since packing may be yet to fill it.
	data    []byte
	packing atomic.Pointer[packing]
	// mapping is read through Mapping, since the layers may be yet to be applied to it.
	mapping    []Range
	wholeRange [1]Range
	// sharesMapping says that other variables have the same slice.
	sharesMapping bool
	// layers are the latest assignments, oldest first. Each is in order, and over twice
	// as long as the next, so that a range is merged a logarithmic number of times.
	layers  [][]Range
	layered atomic.Bool
	// flattening lets graphs that share the variable read its mapping at once.
	flattening sync.Mutex
}

// Unmapped is the tile of elements that have not been given one.
const Unmapped = -1

// Range gives the elements [Begin, End) of a variable to a tile.
type Range struct {
	Begin, End, Tile int
}

func newVariable(name string, size, elemSize int) *Variable {
	v := &Variable{name: name, size: size, elemSize: elemSize}
	v.wholeRange[0] = Range{0, size, Unmapped}
	v.mapping = v.wholeRange[:]
	return v
}

// Name returns the name that profiles and errors use.
func (v *Variable) Name() string { return v.name }

// Len returns the number of elements.
func (v *Variable) Len() int { return v.size }

// ElemSize returns the bytes that an element takes.
func (v *Variable) ElemSize() int { return v.elemSize }

// Storage returns how long the contents last.
func (v *Variable) Storage() Storage { return v.storage }

// IsPartial reports whether [Partial] has marked the variable.
func (v *Variable) IsPartial() bool { return v.partial }

// Mapping returns ranges that cover the variable in order. Neighbours are on
// different tiles. The caller must not change them.
func (v *Variable) Mapping() []Range {
	if v.layered.Load() {
		v.flatten()
	}
	return v.mapping
}

// RangeOf returns the position in the mapping of the range that holds an element.
func (v *Variable) RangeOf(element int) int {
	mapping := v.Mapping()
	return sort.Search(len(mapping)-1, func(i int) bool { return mapping[i].End > element })
}

// assign maps r, replacing whatever tiles its elements had.
func (v *Variable) assign(r Range) {
	if r.Begin >= r.End {
		return
	}
	if top := len(v.layers) - 1; top >= 0 && v.layers[top][len(v.layers[top])-1].End <= r.Begin {
		v.layers[top] = appendRange(v.layers[top], r)
		return
	}
	for n := len(v.layers); n > 1 && len(v.layers[n-2]) <= 2*len(v.layers[n-1]); n-- {
		v.mergeTopLayers()
	}
	v.layers = append(v.layers, []Range{r})
	v.layered.Store(true)
}

func (v *Variable) mergeTopLayers() {
	top := len(v.layers) - 1
	v.layers[top-1] = overlay(v.layers[top-1], v.layers[top])
	v.layers = slices.Delete(v.layers, top, top+1)
}

func (v *Variable) flatten() {
	v.flattening.Lock()
	defer v.flattening.Unlock()
	for len(v.layers) > 1 {
		v.mergeTopLayers()
	}
	if len(v.layers) == 1 {
		if v.sharesMapping {
			v.mapping, v.sharesMapping = slices.Clone(v.mapping), false
		}
		v.mapping, v.layers = overlay(v.mapping, v.layers[0]), nil
	}
	v.layered.Store(false)
}

// replaceMapping discards all that has been assigned.
func (v *Variable) replaceMapping(mapping []Range) { v.mapping, v.layers = mapping, nil }

// overlay replaces parts of under with over. Both are in order, and may have gaps.
func overlay(under, over []Range) []Range {
	// Taking in the ranges that only touch lets equal tiles merge.
	first := sort.Search(len(under), func(i int) bool { return under[i].End >= over[0].Begin })
	end := sort.Search(len(under), func(i int) bool { return under[i].Begin > over[len(over)-1].End })
	rest, done := under[first:end], 0
	merged := make([]Range, 0, len(rest)+len(over)+1)
	for _, r := range over {
		for ; len(rest) > 0 && rest[0].Begin < r.Begin; rest = rest[1:] {
			merged = appendRange(merged, Range{max(rest[0].Begin, done), min(rest[0].End, r.Begin), rest[0].Tile})
			if rest[0].End > r.End {
				break
			}
		}
		merged, done = appendRange(merged, r), r.End
	}
	for _, r := range rest {
		merged = appendRange(merged, Range{max(r.Begin, done), r.End, r.Tile})
	}
	if first == 0 && end == len(under) {
		return merged
	}
	return slices.Replace(under, first, end, merged...)
}

// appendRange drops an empty range, and merges one that continues the last.
func appendRange(ranges []Range, r Range) []Range {
	if r.Begin >= r.End {
		return ranges
	}
	if last := len(ranges) - 1; last >= 0 && ranges[last].End == r.Begin && ranges[last].Tile == r.Tile {
		ranges[last].End = r.End
		return ranges
	}
	return append(ranges, r)
}
