package tile

import (
	"slices"
	"sort"
)

// fewParts is the most that are searched one by one.
const fewParts = 16

// A partIndex finds the parts of a view by their place in it, or in storage.
type partIndex struct {
	tree *partTree
	// extents are in order and disjoint. overlapping is set if some had to be merged for that.
	extents     map[*Variable][]extent
	overlapping bool
}

// An extent reaches from one element of a variable to another, both included.
type extent struct {
	first, last int
}

func (p *part) extent() extent { return extent{p.offset, p.offset + reach(p.factors)} }

func (t *Tensor) indexed() *partIndex {
	if x := t.index.Load(); x != nil {
		return x
	}
	x := &partIndex{tree: newPartTree(t.parts, t.shape), extents: map[*Variable][]extent{}}
	for _, p := range t.parts {
		x.extents[p.variable] = append(x.extents[p.variable], p.extent())
	}
	for v, extents := range x.extents {
		x.extents[v] = union(extents)
		x.overlapping = x.overlapping || len(x.extents[v]) < len(extents)
	}
	t.index.Store(x)
	return x
}

// union sorts extents, and merges those that overlap.
func union(extents []extent) []extent {
	sort.Slice(extents, func(i, j int) bool { return extents[i].first < extents[j].first })
	merged := extents[:1]
	for _, e := range extents[1:] {
		if previous := &merged[len(merged)-1]; e.first <= previous.last {
			previous.last = max(previous.last, e.last)
		} else {
			merged = append(merged, e)
		}
	}
	return merged
}

func (x *partIndex) overlaps(p *part) bool {
	extents, e := x.extents[p.variable], p.extent()
	i := sort.Search(len(extents), func(i int) bool { return extents[i].last >= e.first })
	return i < len(extents) && extents[i].first <= e.last
}

// A partTree is a hierarchy of bounding boxes. It relies on parts that are
// near each other in a view's list being near in its shape, as Concat leaves them.
type partTree struct {
	begin, end []int
	// Either parts or halves is set.
	parts  []part
	halves []*partTree
}

func newPartTree(parts []part, shape []int) *partTree {
	tree := &partTree{begin: slices.Clone(shape), end: make([]int, len(shape))}
	cover := func(dim, begin, end int) {
		tree.begin[dim], tree.end[dim] = min(tree.begin[dim], begin), max(tree.end[dim], end)
	}
	if len(parts) <= fewParts {
		tree.parts = parts
	} else {
		tree.halves = []*partTree{newPartTree(parts[:len(parts)/2], shape), newPartTree(parts[len(parts)/2:], shape)}
	}
	for d := range shape {
		for _, p := range tree.parts {
			cover(d, p.start(d), p.start(d)+p.size(d))
		}
		for _, half := range tree.halves {
			cover(d, half.begin[d], half.end[d])
		}
	}
	return tree
}

// search visits, in order, lists that hold all the parts that meet a box.
func (t *partTree) search(begin, end []int, visit func([]part)) {
	for d := range begin {
		if t.begin[d] >= end[d] || t.end[d] <= begin[d] {
			return
		}
	}
	visit(t.parts)
	for _, half := range t.halves {
		half.search(begin, end, visit)
	}
}
