package tile

import (
	"fmt"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
)

// Slice returns the indexes [begin, end) of one dimension.
func (t *Tensor) Slice(dim, begin, end int) *Tensor {
	var room [2][inlineRank]int
	begins, ends := append(room[0][:0], t.shape...), append(room[1][:0], t.shape...)
	clear(begins)
	begins[dim], ends[dim] = begin, end
	return t.Box(begins, ends)
}

// Box slices the leading dimensions at once: dimension d keeps [begin[d], end[d]).
func (t *Tensor) Box(begin, end []int) *Tensor {
	whole := true
	for d := range begin {
		if begin[d] < 0 || begin[d] > end[d] || end[d] > t.shape[d] {
			panic(fmt.Sprintf("tile: box from %v to %v is outside %v", slices.Clone(begin), slices.Clone(end), t))
		}
		whole = whole && end[d]-begin[d] == t.shape[d]
	}
	if whole {
		return t
	}
	view, room := t.derive(t.shape)
	for d := range begin {
		view.shape[d] = end[d] - begin[d]
	}
	if view.Len() == 0 {
		return view
	}
	b := boxer{view: view, spare: room}
	if len(t.parts) > fewParts {
		t.indexed().tree.search(begin, end, func(parts []part) { b.addParts(parts, begin, end) })
	} else {
		b.addParts(t.parts, begin, end)
	}
	return view
}

// Index returns position i of a dimension, without that dimension.
func (t *Tensor) Index(dim, i int) *Tensor { return t.Slice(dim, i, i+1).Squeeze(dim) }

// Squeeze removes a dimension of size 1.
func (t *Tensor) Squeeze(dim int) *Tensor {
	if t.shape[dim] != 1 {
		panic(fmt.Sprintf("tile: cannot squeeze dimension %d of %v", dim, t))
	}
	return t.rearranged(slices.Delete(count(len(t.shape)), dim, dim+1))
}

// Unsqueeze inserts a dimension of size 1, which becomes dimension dim.
func (t *Tensor) Unsqueeze(dim int) *Tensor {
	return t.rearranged(slices.Insert(count(len(t.shape)), dim, newDim))
}

// Transpose returns the view whose dimension d is t's dimension perm[d].
func (t *Tensor) Transpose(perm ...int) *Tensor {
	valid := len(perm) == len(t.shape)
	for d := range perm {
		valid = valid && slices.Contains(perm, d)
	}
	if !valid {
		panic(fmt.Sprintf("tile: %v is no permutation of the dimensions of %v", slices.Clone(perm), t))
	}
	if slices.IsSorted(perm) {
		return t
	}
	return t.rearranged(perm)
}

// MoveDim makes dimension from into dimension to, and keeps the others in order.
func (t *Tensor) MoveDim(from, to int) *Tensor {
	return t.Transpose(slices.Insert(slices.Delete(count(len(t.shape)), from, from+1), to, from)...)
}

// count returns 0 to n-1, with room for one more.
func count(n int) []int {
	numbers := make([]int, n, n+1)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

const newDim = -1

// rearranged returns the view whose dimension d is t's dimension from[d], or a new
// one of size 1 for newDim. Only dimensions of size 1 may be left out.
func (t *Tensor) rearranged(from []int) *Tensor {
	view, factors := t.derive(from)
	for d, source := range from {
		view.shape[d] = 1
		if source != newDim {
			view.shape[d] = t.shape[source]
		}
	}
	for i := range t.parts {
		p := &t.parts[i]
		var origin []int
		if p.origin != nil {
			origin = make([]int, len(from))
		}
		for d, source := range from {
			if source == newDim {
				continue
			}
			if origin != nil {
				origin[d] = p.origin[source]
			}
			factors = run{inner: p.along(source)}.appendTo(factors, d)
		}
		view.parts = append(view.parts, part{p.variable, p.offset, origin, factors})
		factors = nil
	}
	return view
}

// Broadcast repeats t to a shape as NumPy does, without copying.
func (t *Tensor) Broadcast(shape ...int) *Tensor {
	if slices.Equal(t.shape, shape) {
		return t
	}
	added := len(shape) - len(t.shape)
	for d, size := range t.shape {
		if added < 0 || size != 1 && size != shape[added+d] {
			panic(fmt.Sprintf("tile: cannot broadcast %v to %v", t, slices.Clone(shape)))
		}
	}
	view, factors := t.derive(shape)
	if view.Len() == 0 {
		return view
	}
	for i := range t.parts {
		p := &t.parts[i]
		for d, size := range shape {
			if d < added || t.shape[d-added] != size {
				factors = appendFactor(factors, factor{d, size, 0})
			} else {
				factors = run{inner: p.along(d - added)}.appendTo(factors, d)
			}
		}
		var origin []int
		if p.origin != nil {
			origin = append(make([]int, added, len(shape)), p.origin...)
		}
		view.parts = append(view.parts, part{p.variable, p.offset, origin, factors})
		factors = nil
	}
	return view
}

// Subsample keeps the indexes 0, step, 2*step and so on of a dimension. It
// returns false if no view can, because the dimension is stored in groups.
func (t *Tensor) Subsample(dim, step int) (*Tensor, bool) {
	if step < 1 {
		panic(fmt.Sprintf("tile: cannot subsample by %d", step))
	}
	if step = min(step, t.shape[dim]); step <= 1 {
		return t, true
	}
	view, _ := t.derive(t.shape)
	view.shape[dim] = intmath.CeilDiv(t.shape[dim], step)
	for i := range t.parts {
		p := &t.parts[i]
		if len(p.along(dim)) > 1 {
			return nil, false
		}
		first, end := intmath.CeilDiv(p.start(dim), step), intmath.CeilDiv(p.start(dim)+p.size(dim), step)
		if first == end {
			continue
		}
		kept := p.movedTo(len(t.shape), dim, first)
		kept.factors = nil
		for _, f := range p.factors {
			if f.dim == dim {
				kept.offset += (first*step - p.start(dim)) * f.stride
				f.size, f.stride = end-first, f.stride*step
			}
			kept.factors = appendFactor(kept.factors, f)
		}
		view.parts = append(view.parts, kept)
	}
	return view, true
}

// movedTo returns p starting at another index of one dimension.
func (p *part) movedTo(rank, dim, start int) part {
	origin := make([]int, rank)
	copy(origin, p.origin)
	origin[dim] = start
	return part{p.variable, p.offset, origin, p.factors}
}

// Concat joins views along a dimension, without copying.
func Concat(dim int, views ...*Tensor) *Tensor {
	if len(views) == 1 {
		return views[0]
	}
	first := views[0]
	joined, _ := first.derive(first.shape)
	joined.shape[dim] = 0
	for _, t := range views {
		if t.dtype != first.dtype || len(t.shape) != len(first.shape) ||
			!slices.Equal(t.shape[:dim], first.shape[:dim]) || !slices.Equal(t.shape[dim+1:], first.shape[dim+1:]) {
			panic(fmt.Sprintf("tile: cannot join %v and %v along dimension %d", first, t, dim))
		}
		for i := range t.parts {
			p := &t.parts[i]
			joined.parts = append(joined.parts, p.movedTo(len(t.shape), dim, joined.shape[dim]+p.start(dim)))
		}
		joined.shape[dim] += t.shape[dim]
	}
	return joined
}
