package tile

import (
	"fmt"
	"iter"
	"slices"
	"sort"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/split"
)

// Block is a nest of loops, outermost first, that walks several arrays in step.
type Block struct {
	// Sizes has at least one loop.
	Sizes []int
	Views []Strided
}

// Zip cuts views of one shape into blocks in which each is a plain strided
// array. The loops of a block follow the first view through memory, and are
// merged wherever all the views allow.
func Zip(views ...*Tensor) []Block { return slices.Collect(Blocks(views...)) }

// Zip is the function [Zip], held to g's budget.
func (g *Graph) Zip(views ...*Tensor) (list []Block) {
	blockBytes := connectionBytes / 2 * len(views)
	for b := range Blocks(views...) {
		list = append(list, b)
		g.Tick(blockBytes)
		if len(list)%(bytesPerCheck/connectionBytes) == 0 {
			g.CheckMemory(len(list) * blockBytes)
		}
	}
	return list
}

// Blocks yields the blocks of [Zip] one at a time. Views that group a dimension
// in clashing ways have a number of them that grows with the elements.
func Blocks(views ...*Tensor) iter.Seq[Block] {
	return func(yield func(Block) bool) {
		checkShapes(views)
		if views[0].Len() > 0 {
			zip(yield, views)
		}
	}
}

// RowMajorBlocks yields the blocks of t zipped with a row-major array of its shape, which
// has no variable. Unlike those of [Blocks], each is valid only until the next.
func (t *Tensor) RowMajorBlocks(yield func(Block) bool) {
	room := &struct {
		numbers [3 * inlineRank]int
		views   [2]Strided
	}{}
	var loopRoom [3 * 2 * inlineRank]int
	for i := range t.parts {
		p, loops := &t.parts[i], loopRoom[:0]
		offset, next := 0, len(p.factors)-1
		for dim, dimStride := len(t.shape)-1, 1; dim >= 0; dim-- {
			offset += p.start(dim) * dimStride
			for stride := dimStride; next >= 0 && p.factors[next].dim == dim; next-- {
				f := p.factors[next]
				loops = append(loops, f.size, f.stride, stride)
				stride *= f.size
			}
			dimStride *= t.shape[dim]
		}
		room.views = [2]Strided{{Variable: p.variable, Offset: p.offset}, {Offset: offset}}
		if !yield(blockIn(room.numbers[:0], room.views[:], loops)) {
			return
		}
	}
}

func checkShapes(views []*Tensor) {
	for _, t := range views[1:] {
		if !slices.Equal(t.shape, views[0].shape) {
			panic(fmt.Sprintf("tile: cannot zip %v and %v", views[0], t))
		}
	}
}

// zip returns false once yield has.
func zip(yield func(Block) bool, views []*Tensor) bool {
	if i := slices.IndexFunc(views, func(t *Tensor) bool { return len(t.parts) > 1 }); i >= 0 {
		return zipParts(yield, views, i)
	}
	var room [4 * inlineRank * 2]int
	loops := room[:0]
	for dim, size := range views[0].shape {
		var ok bool
		if size == 1 {
			continue
		}
		if loops, ok = refine(loops, views, dim); !ok {
			return zipGroups(yield, views, dim)
		}
	}
	b := newBlock(loops, len(views))
	for i, t := range views {
		b.Views[i].Variable, b.Views[i].Offset = t.parts[0].variable, t.parts[0].offset
	}
	return yield(b)
}

// zipParts zips the views over each part of one of them.
func zipParts(yield func(Block) bool, views []*Tensor, split int) bool {
	t := views[split]
	pieces, end, sizes := make([]*Tensor, len(views)), make([]int, len(t.shape)), make([]int, len(t.shape))
	for _, p := range t.parts {
		for d := range sizes {
			sizes[d] = p.size(d)
			end[d] = p.origin[d] + sizes[d]
		}
		for i, view := range views {
			if i != split {
				pieces[i] = view.Box(p.origin, end)
			}
		}
		p.origin = nil
		pieces[split] = &Tensor{dtype: t.dtype, shape: sizes, parts: []part{p}}
		if !zip(yield, pieces) {
			return false
		}
	}
	return true
}

// zipGroups deals with a dimension that the views group in clashing ways, one
// of the largest groups at a time.
func zipGroups(yield func(Block) bool, views []*Tensor, dim int) bool {
	group := 1
	for _, t := range views {
		group = max(group, volume(t.parts[0].along(dim)[1:]))
	}
	pieces := make([]*Tensor, len(views))
	for begin := 0; begin < views[0].shape[dim]; begin += group {
		for i, t := range views {
			pieces[i] = t.Slice(dim, begin, begin+group)
		}
		if !zip(yield, pieces) {
			return false
		}
	}
	return true
}

// refine appends loops, each a size and then a stride for every view, that walk
// one dimension of all the views. It fails if their factors have no common refinement.
func refine(loops []int, views []*Tensor, dim int) ([]int, bool) {
	for span := 1; span < views[0].shape[dim]; {
		at, size := len(loops), views[0].shape[dim]/span
		loops = append(loops, 0)
		for _, t := range views {
			left, stride := factorAt(t.parts[0].along(dim), span)
			if left == 0 {
				return nil, false
			}
			size = min(size, left)
			loops = append(loops, stride)
		}
		loops[at] = size
		for _, t := range views {
			if left, _ := factorAt(t.parts[0].along(dim), span); left%size != 0 {
				return nil, false
			}
		}
		span *= size
	}
	return loops, true
}

// factorAt returns what is left of the factor that an index step of span falls
// in, and that step's stride. It returns zeros if the step does not divide the factor.
func factorAt(factors []factor, span int) (left, stride int) {
	for _, f := range slices.Backward(factors) {
		switch {
		case span < f.size && f.size%span == 0:
			return f.size / span, f.stride * span
		case span%f.size != 0:
			return 0, 0
		}
		span /= f.size
	}
	return 0, 0
}

// newBlock orders and merges loops in the form that refine gives them.
func newBlock(loops []int, views int) Block { return blockIn(nil, make([]Strided, views), loops) }

// blockIn is newBlock for given views, and uses numbers if they have room.
func blockIn(numbers []int, views []Strided, loops []int) Block {
	width := len(views) + 1
	var room [2 * inlineRank]int
	order := room[:0]
	for at := 0; at < len(loops); at += width {
		order = append(order, at)
	}
	slices.SortFunc(order, func(a, b int) int { return slices.Compare(loops[b+1:b+width], loops[a+1:a+width]) })
	kept := order[:0]
	for _, at := range order {
		if n := len(kept); n > 0 && continues(loops[kept[n-1]:], loops[at:at+width]) {
			loops[at] *= loops[kept[n-1]]
			kept = kept[:n-1]
		}
		if loops[at] > 1 {
			kept = append(kept, at)
		}
	}
	depth := max(len(kept), 1)
	if cap(numbers) < depth*width {
		numbers = make([]int, depth*width)
	}
	numbers = numbers[:depth*width]
	for column := range width {
		numbers[column*depth] = 1
		for level, at := range kept {
			numbers[column*depth+level] = loops[at+column]
		}
	}
	b := Block{numbers[:depth:depth], views}
	for i := range b.Views {
		b.Views[i].Strides = numbers[(i+1)*depth : (i+2)*depth : (i+2)*depth]
	}
	return b
}

// continues reports whether the outer loop takes up, in every view, where the inner one ends.
func continues(outer, inner []int) bool {
	for i, stride := range inner[1:] {
		if outer[i+1] != inner[0]*stride {
			return false
		}
	}
	return true
}

// Len returns the number of elements that the loops visit in each view.
func (b Block) Len() int { return intmath.Product(b.Sizes) }

// Reversed returns the block with its views in the opposite order, and its
// loops following the view that is now first.
func (b Block) Reversed() Block {
	var room [3 * inlineRank]int
	loops := room[:0]
	for level, size := range b.Sizes {
		loops = append(loops, size)
		for _, view := range slices.Backward(b.Views) {
			loops = append(loops, view.Strides[level])
		}
	}
	reversed := newBlock(loops, len(b.Views))
	for i := range b.Views {
		view := &b.Views[len(b.Views)-1-i]
		reversed.Views[i].Variable, reversed.Views[i].Offset = view.Variable, view.Offset
	}
	return reversed
}

// ByRange cuts b into pieces that each lie in one range of the mapping of a
// view's variable, and passes each with the range's position. A piece has b's
// innermost loops, the first perhaps shortened, and is valid only during the visit.
func (b Block) ByRange(view int, visit func(position int, piece Block)) {
	first := &b.Views[view]
	mapping, position := first.Variable.Mapping(), first.Variable.RangeOf(first.Offset)
	if first.Offset+b.reach(view, 0) < mapping[position].End {
		visit(position, b)
		return
	}
	room := &struct {
		sizes [inlineRank]int
		views [2]Strided
	}{}
	piece := Block{append(room.sizes[:0], b.Sizes...), append(room.views[:0], b.Views...)}
	w := rangeWalker{whole: b, piece: piece, view: view, visit: visit, mapping: mapping, position: position}
	w.level(0)
}

// reach is the distance in a view from the first element of the loops from a level inwards to the last.
func (b Block) reach(view, level int) (elements int) {
	strides := b.Views[view].Strides
	for ; level < len(b.Sizes); level++ {
		elements += (b.Sizes[level] - 1) * strides[level]
	}
	return elements
}

type rangeWalker struct {
	whole, piece Block
	view         int
	visit        func(int, Block)
	mapping      []Range
	// position is that of the range last met.
	position int
}

// seek finds the range that holds an element, in a time that follows its distance from the last.
func (w *rangeWalker) seek(element int) {
	for _, near := range [...]int{w.position, min(w.position+1, len(w.mapping)-1)} {
		if r := &w.mapping[near]; r.Begin <= element && element < r.End {
			w.position = near
			return
		}
	}
	low, high := w.position, w.position
	for step := 1; w.mapping[low].Begin > element; step *= 2 {
		low, high = max(low-step, 0), low-1
	}
	for step := 1; w.mapping[high].End <= element && high < len(w.mapping)-1; step *= 2 {
		low, high = high+1, min(high+step, len(w.mapping)-1)
	}
	w.position = low + sort.Search(high-low, func(i int) bool { return w.mapping[low+i].End > element })
}

// level walks one loop. It leaves the offsets in w.piece as it found them.
func (w *rangeWalker) level(level int) {
	sizes, strides := w.whole.Sizes, w.whole.Views[w.view].Strides
	inner := w.whole.reach(w.view, level+1)
	for left := sizes[level]; left > 0; {
		first := w.piece.Views[w.view].Offset
		w.seek(first)
		steps := 1
		if room := w.mapping[w.position].End - 1 - inner - first; room < 0 {
			w.level(level + 1)
		} else {
			steps = left
			if strides[level] > 0 {
				steps = min(left, room/strides[level]+1)
			}
			w.emit(level, steps)
		}
		w.advance(level, steps)
		left -= steps
	}
	w.advance(level, -sizes[level])
}

func (w *rangeWalker) advance(level, steps int) {
	for i := range w.piece.Views {
		w.piece.Views[i].Offset += steps * w.whole.Views[i].Strides[level]
	}
}

func (w *rangeWalker) emit(level, steps int) {
	if len(w.piece.Sizes) != len(w.whole.Sizes)-level {
		w.piece.Sizes = append(w.piece.Sizes[:0], w.whole.Sizes[level:]...)
		for i := range w.piece.Views {
			w.piece.Views[i].Strides = w.whole.Views[i].Strides[level:]
		}
	}
	w.piece.Sizes[0] = steps
	w.visit(w.position, w.piece)
}

// Shares cuts b along its outermost loops, into about n blocks of near equal size, or a few times as many if that is more even.
func (b Block) Shares(n int) []Block {
	if n <= 1 {
		return []Block{b}
	}
	var shares []Block
	for _, box := range (split.Grid{Shape: b.Sizes, Counts: split.Balanced(b.Sizes, n)}).Boxes {
		share := Block{make([]int, len(b.Sizes)), slices.Clone(b.Views)}
		for level := range b.Sizes {
			share.Sizes[level] = box.End[level] - box.Begin[level]
			for i := range share.Views {
				share.Views[i].Offset += box.Begin[level] * share.Views[i].Strides[level]
			}
		}
		shares = append(shares, share)
	}
	return shares
}

// isDense reports whether b spans as many elements of a view's variable as it has.
func (b Block) isDense(view int) bool { return b.reach(view, 0)+1 == b.Len() }

// eachRun visits the stretches of a view's variable that b covers.
func (b Block) eachRun(view int, visit func(begin, end int)) {
	sizes, strides, length := b.Sizes, b.Views[view].Strides, 1
	for n := len(sizes); n > 0 && (strides[n-1] == length || strides[n-1] == 0); n-- {
		if strides[n-1] != 0 {
			length *= sizes[n-1]
		}
		sizes = sizes[:n-1]
	}
	for i := range intmath.Product(sizes) {
		begin := b.Views[view].Offset
		for level := len(sizes) - 1; level >= 0; level-- {
			begin += i % sizes[level] * strides[level]
			i /= sizes[level]
		}
		visit(begin, begin+length)
	}
}
