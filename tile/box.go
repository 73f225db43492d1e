package tile

import "slices"

// A boxer gives a view under construction the parts of its box. The bounds are those of the leading dimensions.
type boxer struct {
	view *Tensor
	// spare and spareOrigins are room for the factors and origins of the next parts.
	spare        []factor
	spareOrigins []int
}

func (b *boxer) addParts(parts []part, begin, end []int) {
	for i := range parts {
		if p := &parts[i]; p.meets(begin, end) && !b.addWhole(p, begin) {
			var origin [2 * inlineRank]int
			var factors [2 * inlineRank]factor
			b.add(p, begin, p.offset, origin[:0], factors[:0])
		}
	}
}

func (p *part) meets(begin, end []int) bool {
	for d := range begin {
		if start := p.start(d); start >= end[d] || start+p.size(d) <= begin[d] {
			return false
		}
	}
	return true
}

// shift returns the index in p at which a box starts along a dimension.
func (p *part) shift(begin []int, dim int) int {
	if dim < len(begin) {
		return begin[dim] - p.start(dim)
	}
	return -p.start(dim)
}

// addWhole is the common case, in which p has all of the box, in one run along each dimension.
func (b *boxer) addWhole(p *part, begin []int) bool {
	offset, factors, rest := p.offset, b.spare, p.factors
	for dim, size := range b.view.shape {
		low, span, count := p.shift(begin, dim), 1, 0
		for ; count < len(rest) && rest[count].dim == dim; count++ {
			span *= rest[count].size
		}
		if low < 0 || low+size > span {
			return false
		}
		// Each factor takes a digit of the first index, and as many values as the box has.
		for _, f := range rest[:count] {
			span /= f.size
			digit := low / span
			offset, low = offset+digit*f.stride, low-digit*span
			if size > span-low {
				if low != 0 || size%span != 0 {
					return false
				}
				factors, size = appendFactor(factors, factor{dim, size / span, f.stride}), span
			}
		}
		rest = rest[count:]
	}
	b.view.parts = append(b.view.parts, part{variable: p.variable, offset: offset, factors: factors})
	return true
}

// add adds the parts that p contributes. origin and factors cover the dimensions so far.
func (b *boxer) add(p *part, begin []int, offset int, origin []int, factors []factor) {
	dim := len(origin)
	if dim == len(b.view.shape) {
		b.keep(p.variable, offset, origin, factors)
		return
	}
	shift, own := p.shift(begin, dim), p.along(dim)
	low, high := max(shift, 0), min(shift+b.view.shape[dim], volume(own))
	for low < high {
		r := firstRun(own, low, high)
		b.add(p, begin, offset+r.offset, append(origin, low-shift), r.appendTo(factors, dim))
		low = r.end()
	}
}

// keep adds a part. Those of a view share a few allocations.
func (b *boxer) keep(v *Variable, offset int, origin []int, factors []factor) {
	const fewest = 2
	ahead := max(len(b.view.parts), fewest)
	if cap(b.spare) < len(factors) {
		b.spare = make([]factor, 0, ahead*len(factors))
	}
	if cap(b.spareOrigins) < len(origin) {
		b.spareOrigins = make([]int, 0, ahead*len(origin))
	}
	b.spare, b.spareOrigins = append(b.spare, factors...), append(b.spareOrigins, origin...)
	b.view.parts = append(b.view.parts, part{v, offset, slices.Clip(b.spareOrigins), slices.Clip(b.spare)})
	b.spare, b.spareOrigins = b.spare[len(factors):], b.spareOrigins[len(origin):]
}

// A run is a stretch of indexes that factors can still describe: a shortened
// factor around whole inner ones.
type run struct {
	start, offset int
	outer         factor
	inner         []factor
}

func (r run) appendTo(factors []factor, dim int) []factor {
	if r.outer.size > 1 {
		factors = append(factors, factor{dim, r.outer.size, r.outer.stride})
	}
	for _, f := range r.inner {
		factors = append(factors, factor{dim, f.size, f.stride})
	}
	return factors
}

func (r run) end() int { return r.start + r.outer.size*volume(r.inner) }

// cut splits the indexes [low, high) of a list of factors into runs.
func cut(factors []factor, low, high int, visit func(run)) {
	for low < high {
		r := firstRun(factors, low, high)
		visit(r)
		low = r.end()
	}
}

// firstRun returns the longest run that starts the indexes [low, high) of a list of factors.
func firstRun(factors []factor, low, high int) run {
	start, offset := low, 0
	for ; len(factors) > 0; factors = factors[1:] {
		stride, inner := factors[0].stride, factors[1:]
		span := volume(inner)
		digit := low / span
		offset, low, high = offset+digit*stride, low-digit*span, high-digit*span
		if low == 0 && high >= span {
			return run{start, offset, factor{size: high / span, stride: stride}, inner}
		}
		high = min(high, span)
	}
	return run{start: start, offset: offset, outer: factor{size: 1}}
}
