package tile

import (
	"fmt"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
)

// maxParts bounds the boxes that a reshape may break a view into. Past it, one
// copy costs less than carrying them through every later step.
const maxParts = 256

// Reshape returns t in another shape, with its elements in the same row-major
// order. It returns false if no view can express that; [Graph.Reshape] then copies.
func (t *Tensor) Reshape(shape ...int) (*Tensor, bool) {
	if slices.Equal(t.shape, shape) {
		return t, true
	}
	if intmath.Product(shape) != t.Len() {
		panic(fmt.Sprintf("tile: cannot reshape %v to %v", t, slices.Clone(shape)))
	}
	view, room := t.derive(shape)
	switch len(t.parts) {
	case 0:
		return view, true
	case 1:
		p := &t.parts[0]
		factors, ok := deal(room, p.factors, view.shape, 0)
		if !ok {
			return nil, false
		}
		view.parts = append(view.parts, part{variable: p.variable, offset: p.offset, factors: factors})
		return view, true
	}
	r := reshaper{from: t, to: view, limit: max(maxParts, len(t.parts))}
	for i := range t.parts {
		p := &t.parts[i]
		r.part(p, 0, 0, part{p.variable, p.offset, make([]int, len(shape)), nil})
	}
	if r.failed {
		return nil, false
	}
	return view, true
}

// deal appends the factors of a flat index, shared out among dimensions of the
// given sizes, of which the first is firstDim.
func deal(dealt, factors []factor, sizes []int, firstDim int) ([]factor, bool) {
	var room [2 * inlineRank]factor
	flat := room[:0]
	for _, f := range factors {
		flat = appendFactor(flat, factor{0, f.size, f.stride})
	}
	for d, need := range sizes {
		for need > 1 {
			f := &flat[0]
			take := min(need, f.size)
			if max(need, f.size)%take != 0 {
				return nil, false
			}
			need, f.size = need/take, f.size/take
			dealt = append(dealt, factor{firstDim + d, take, f.stride * f.size})
			if f.size == 1 {
				flat = flat[1:]
			}
		}
	}
	return dealt, true
}

// A reshaper reshapes a view of several parts. It works through the smallest
// groups of old and new dimensions that hold the same elements.
type reshaper struct {
	from, to *Tensor
	limit    int
	failed   bool
}

// part adds what p becomes. sofar covers the groups before oldDim and newDim.
func (r *reshaper) part(p *part, oldDim, newDim int, sofar part) {
	oldEnd, newEnd, more := r.nextGroup(oldDim, newDim)
	if !more {
		sofar.origin, sofar.factors = slices.Clone(sofar.origin), slices.Clone(sofar.factors)
		r.to.parts = append(r.to.parts, sofar)
		r.failed = r.failed || len(r.to.parts) > r.limit
		return
	}
	shape := r.to.shape[newDim:newEnd]
	r.stretches(p, oldDim, oldEnd, 0, 0, func(start, offset int, factors []factor) {
		boxesOf(shape, start, start+volume(factors), func(flat int, origin, sizes []int) {
			next := sofar
			cut(factors, flat-start, flat-start+intmath.Product(sizes), func(piece run) {
				var ok bool
				next.offset += offset + piece.offset
				if piece.outer.size*volume(piece.inner) == intmath.Product(sizes) {
					next.factors, ok = deal(sofar.factors, piece.appendTo(nil, 0), sizes, newDim)
				}
				r.failed = r.failed || !ok
			})
			if !r.failed {
				copy(next.origin[newDim:], origin)
				r.part(p, oldEnd, newEnd, next)
			}
		})
	})
}

func (r *reshaper) nextGroup(oldDim, newDim int) (oldEnd, newEnd int, more bool) {
	if intmath.Product(r.from.shape[oldDim:]) == 1 {
		return 0, 0, false
	}
	oldEnd, newEnd = oldDim, newDim
	for oldSize, newSize := 1, 1; oldSize != newSize || oldSize == 1; {
		if oldSize <= newSize {
			oldSize *= r.from.shape[oldEnd]
			oldEnd++
		} else {
			newSize *= r.to.shape[newEnd]
			newEnd++
		}
	}
	return oldEnd, newEnd, true
}

// stretches visits the unbroken ranges that p covers of the flat index over dimensions [dim, end).
func (r *reshaper) stretches(p *part, dim, end, start, offset int, visit func(start, offset int, factors []factor)) {
	span, covered := intmath.Product(r.from.shape[dim+1:end]), 1
	var inner []factor
	for d := dim + 1; d < end; d++ {
		inner = append(inner, p.along(d)...)
		covered *= p.size(d)
	}
	start += p.start(dim) * span
	if covered == span {
		var flat []factor
		for _, f := range slices.Concat(p.along(dim), inner) {
			flat = appendFactor(flat, factor{0, f.size, f.stride})
		}
		visit(start, offset, flat)
		return
	}
	for i := 0; i < p.size(dim) && !r.failed; i++ {
		cut(p.along(dim), i, i+1, func(at run) { r.stretches(p, dim+1, end, start+i*span, offset+at.offset, visit) })
	}
}

// boxesOf splits the range [low, high) of a shape's row-major index into boxes.
func boxesOf(shape []int, low, high int, visit func(flat int, origin, sizes []int)) {
	digits := make([]factor, len(shape))
	for d, size := range shape {
		digits[d].size = size
	}
	cut(digits, low, high, func(r run) {
		origin, sizes := make([]int, len(shape)), slices.Clone(shape)
		level := len(shape) - 1 - len(r.inner)
		for d, rest := len(shape)-1, r.start; d >= 0; d-- {
			origin[d], rest = rest%shape[d], rest/shape[d]
			if d < level {
				sizes[d] = 1
			}
		}
		sizes[level] = r.outer.size
		visit(r.start, origin, sizes)
	})
}
