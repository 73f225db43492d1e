package conv

import (
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A layout places an operand of one step. Each block is cut into pieces, which
// are dealt out to the tiles that use that block.
type layout struct {
	tiling              *tiling
	shape, block, piece box
	// loops has the loop that each dimension follows, and shared those that none does.
	loops  box
	shared [loops - rank]int
	// readers is the number of tiles that share a block, and firstReader the one that gets its first piece.
	readers, firstReader int
	// stretch is the most elements of a step that a tile holds, if the layout is even. It then has no use for piece.
	stretch int
}

// inputBlock returns how much of an axis of the input goes with a block of the output, and at least 1.
func (a *axis) inputBlock(block, count int) int {
	return max(min(intmath.CeilDiv(block*a.stride, a.spacing), a.in), intmath.CeilDiv(a.in, count), 1)
}

func (t *tiling) inputLayout() layout {
	block := t.block.input()
	for d := range t.window {
		block[fieldLoop+d] = t.window[d].inputBlock(t.block[fieldLoop+d], t.counts[fieldLoop+d])
	}
	l := layout{
		tiling: t, shape: t.inputShape(), block: block, readers: t.counts.taps() * t.counts[outLoop],
		loops: box{0, 1, 2, 3, groupLoop, inLoop}, shared: [...]int{kernelLoop, kernelLoop + 1, kernelLoop + 2, outLoop},
	}.cut()
	if t.order == Swapped || l.isSliced() && t.window.pointwise() {
		return l.evened()
	}
	return l
}

func (t *tiling) weightsLayout() layout {
	l := layout{
		tiling: t, shape: t.sizes.weights(), block: t.block.weights(), readers: t.counts.pixels(),
		loops: box{kernelLoop, kernelLoop + 1, kernelLoop + 2, inLoop, groupLoop, outLoop}, shared: [...]int{0, 1, 2, 3},
	}.cut()
	if t.order != Swapped || l.isSliced() {
		return l.evened()
	}
	return l
}

// outputLayout shares each block among the tiles that hold its partials.
func (t *tiling) outputLayout() layout { return t.clusterLayout(t.counts.depth()) }

// clusterLayout shares each block of the output among so many of those tiles.
func (t *tiling) clusterLayout(tiles int) layout {
	return layout{
		tiling: t, shape: t.sizes.output(), block: t.block.output(), readers: tiles,
		loops: box{0, 1, 2, 3, groupLoop, outLoop}, shared: [...]int{inLoop, kernelLoop, kernelLoop + 1, kernelLoop + 2},
	}.cut()
}

// leastPiece is the fewest elements that are worth a tile of their own.
const leastPiece = 8

// isSliced reports whether each step of a loop has its own part of the operand.
func (l *layout) isSliced() bool { return l.tiling.steps > 1 && l.dimOf(l.tiling.serialLoop) >= 0 }

// cut settles the piece. If the operand is sliced it divides the block, so that the pieces of
// all steps can lie together. Otherwise it is a stretch of the block.
func (l layout) cut() layout {
	l.piece = l.block
	inner := intmath.Product(l.block[:])
	tiles := min(l.readers, inner/leastPiece)
	for d := 0; d < rank && tiles > 1; d++ {
		size := l.block[d]
		inner /= size
		ways := min(tiles, size)
		switch {
		case size == 1:
		case l.isSliced():
			for size%ways != 0 {
				ways--
			}
			l.piece[d], tiles = size/ways, tiles/ways
		case inner == 1:
			l.piece[d] = min(intmath.RoundUp(intmath.CeilDiv(size, ways), leastPiece), size)
		default:
			l.piece[d], tiles = intmath.CeilDiv(size, ways), tiles/ways
		}
	}
	return l
}

func (l *layout) pieceLen() int {
	if l.isEven() {
		return l.stretch
	}
	return intmath.Product(l.piece[:])
}

// pieces returns how many a full block has.
func (l *layout) pieces() int {
	if l.isEven() {
		return intmath.CeilDiv(intmath.Product(l.block[:]), l.stretch) + 1
	}
	n := 1
	for d, size := range l.block {
		if l.piece[d] < size {
			n *= intmath.CeilDiv(size, l.piece[d])
		}
	}
	return n
}

// spread reports whether the operand lies on more than one tile.
func (l *layout) spread() bool { return l.isEven() || l.piece != l.shape }

// fragmented reports whether the callers' shape, in which groups and channels
// are one dimension, breaks the view of a block into parts. A vertex then gets a copy.
func (l *layout) fragmented() bool {
	channels := rank - 1
	if l.tiling.order == Swapped {
		// The callers' output channels are the batch here, and their input channels those of the weights.
		if channels = l.dimOf(batchLoop); channels < 0 {
			channels = l.dimOf(inLoop)
		}
	}
	return l.block[groupLoop] > 1 && l.shape[channels]%l.block[channels] != 0
}

// dimOf returns the dimension that follows a loop, or -1.
func (l *layout) dimOf(loop int) int { return slices.Index(l.loops[:], loop) }

// each visits the pieces, with their tiles.
func (l *layout) each(visit func(begin, end box, tile int)) {
	var blocks box
	var sharers, sharer [loops - rank]int
	for d, size := range l.shape {
		blocks[d] = intmath.CeilDiv(size, l.block[d])
	}
	for i, loop := range l.shared {
		sharers[i] = l.tiling.counts[loop]
	}
	eachIndex(blocks[:], func(index []int) {
		var at nest
		var pieces, begin, end box
		for d, i := range index {
			at[l.loops[d]], pieces[d] = i, intmath.CeilDiv(blockSpan(l.shape[d], l.block[d], i).size(), l.piece[d])
		}
		unravel(sharer[:], sharers[:], l.firstReader)
		eachIndex(pieces[:], func(within []int) {
			for d, i := range within {
				block := blockSpan(l.shape[d], l.block[d], index[d])
				s := blockSpan(block.size(), l.piece[d], i)
				begin[d], end[d] = block.begin+s.begin, block.begin+s.end
			}
			for i, loop := range l.shared {
				at[loop] = sharer[i]
			}
			visit(begin, end, l.tiling.tileOf(&at))
			advance(sharer[:], sharers[:])
		})
	})
}

// stackBox returns a box of some layers of a stack, which has a dimension before an operand's.
func stackBox(stack *tile.Tensor, layers span, begin, end box) *tile.Tensor {
	from, to := [rank + 1]int{layers.begin}, [rank + 1]int{layers.end}
	copy(from[1:], begin[:])
	copy(to[1:], end[:])
	return stack.Box(from[:], to[:])
}

// createStack returns so many operands, with the same piece of all of them together on its tile.
func (l *layout) createStack(g *tile.Graph, name string, dtype tensor.DType, layers int) *tile.Tensor {
	return g.Repeated(name, stackKey{*l, dtype, layers}, func() *tile.Tensor { return l.layStack(g, name, dtype, layers) })
}

type stackKey struct {
	layout layout
	dtype  tensor.DType
	layers int
}

func (l *layout) layStack(g *tile.Graph, name string, dtype tensor.DType, layers int) *tile.Tensor {
	if l.isEven() {
		return l.layEvenly(g, name, dtype, layers)
	}
	contiguous := l.block
	if l.isSliced() {
		contiguous = l.piece
	}
	stack := blocked(g, name, dtype, append([]int{layers}, l.shape[:]...), append([]int{layers}, contiguous[:]...))
	l.each(func(begin, end box, on int) { g.Map(stackBox(stack, span{0, layers}, begin, end), on) })
	return stack
}

// create returns the operand of one step.
func (l *layout) create(g *tile.Graph, name string, dtype tensor.DType) *tile.Tensor {
	return l.createStack(g, name, dtype, 1).Squeeze(0)
}

// createWhole returns the operand of all the steps.
func (l layout) createWhole(g *tile.Graph, name string, dtype tensor.DType) *tile.Tensor {
	if l.isSliced() {
		return l.unstack(g, l.createStack(g, name, dtype, l.tiling.steps))
	}
	return l.create(g, name, dtype)
}

// stack views a whole operand as a layer for each step.
func (l *layout) stack(g *tile.Graph, whole *tile.Tensor) *tile.Tensor {
	dim := l.dimOf(l.tiling.serialLoop)
	return g.Reshape(whole, slices.Insert(slices.Clone(l.shape[:]), dim, l.tiling.steps)...).MoveDim(dim, 0)
}

// unstack undoes stack. For one that createStack made, that is a view, since blocks divide a step's channels.
func (l *layout) unstack(g *tile.Graph, stack *tile.Tensor) *tile.Tensor {
	dim, shape := l.dimOf(l.tiling.serialLoop), l.shape
	shape[dim] *= l.tiling.steps
	return g.Reshape(stack.MoveDim(0, dim), shape[:]...)
}

// holds reports whether each piece of a stack is contiguous and starts on its tile.
func (l *layout) holds(stack *tile.Tensor) bool {
	holds := true
	l.each(func(begin, end box, on int) {
		if holds {
			piece := stackBox(stack, span{0, stack.Dim(0)}, begin, end)
			holds = piece.IsContiguous() && piece.TileOf() == on
		}
	})
	return holds
}

// blocked returns an unmapped tensor in which each block is contiguous.
func blocked(g *tile.Graph, name string, dtype tensor.DType, shape, block []int) *tile.Tensor {
	if intmath.Product(shape) == 0 {
		return g.Variable(name, dtype, shape...)
	}
	counts := make([]int, len(shape))
	for d, size := range shape {
		counts[d] = intmath.CeilDiv(size, block[d])
		if counts[d] > 1 && intmath.CeilDiv(size, counts[d]) != block[d] {
			// Whole grains leave a last block smaller than an even partition would.
			whole, rest := slices.Clone(shape), slices.Clone(shape)
			whole[d], rest[d] = size-size%block[d], size%block[d]
			return tile.Concat(d, blocked(g, name, dtype, whole, block), blocked(g, name, dtype, rest, block))
		}
	}
	t, err := g.Partitionable(name, dtype, shape, counts)
	if err != nil {
		panic(err) // Only the size can be refused, and Variable panics for that too.
	}
	return t
}
