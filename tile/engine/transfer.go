package engine

import (
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/tile"
)

// A transfer is a strided copy, cut into pieces that each go from one memory to one memory.
type transfer struct {
	elemSize                      int
	sizes, dstStrides, srcStrides []int
	dstRegion, srcRegion          int32
	// journaled is set if the destination is persistent.
	journaled bool
	// shift is how many replicas further back the source lies.
	shift  int32
	pieces []piece
}

// A piece runs the transfer's loops from level inwards, the first count times.
type piece struct {
	dstTile, srcTile     int32
	dstOffset, srcOffset int
	level, count         int
}

func (w *worker) move(transfers []transfer) {
	for i := range transfers {
		t := &transfers[i]
		for _, p := range t.pieces {
			dst, src := w.memory(t.dstRegion, p.dstTile)[p.dstOffset:], w.sender(t, p.srcTile)[p.srcOffset:]
			w.sizes = append(w.sizes[:0], t.sizes[p.level:]...)
			w.sizes[0] = p.count
			if t.journaled {
				w.saveStrided(dst, t.elemSize, w.sizes, t.dstStrides[p.level:])
			}
			kernel.CopyInPieces(dst, src, t.elemSize, w.sizes, t.dstStrides[p.level:], t.srcStrides[p.level:], w.look)
			w.Tick(stepsPerLookup + intmath.Product(w.sizes))
		}
	}
}

// longestCopy is the most bytes to copy between looks at the context.
const longestCopy = 1 << 20

// copy is the built-in one, but can be interrupted.
func (w *worker) copy(dst, src []byte) {
	for len(src) > 0 {
		n := copy(dst, src[:min(len(src), longestCopy)])
		dst, src = dst[n:], src[n:]
		w.Tick(n)
	}
}

// extent returns the number of elements in a piece, and how many at a time lie together at both ends.
func (t *transfer) extent(p piece) (elements, run int) {
	elements, run = 1, 1
	for level := len(t.sizes) - 1; level >= p.level; level-- {
		size := t.sizes[level]
		if level == p.level {
			size = p.count
		}
		if run == elements && t.dstStrides[level] == run && t.srcStrides[level] == run {
			run *= size
		}
		elements *= size
	}
	return elements, run
}

type direction bool

const (
	inward  direction = true
	outward direction = false
)

// stagingTransfers appends the copy between a view and the row-major temporary at an address.
func (a *assembler) stagingTransfers(view *tile.Tensor, temporary address, d direction, transfers []transfer) []transfer {
	for b := range view.RowMajorBlocks {
		t := a.newTransfer(b, temporary, d)
		transfers = append(transfers, a.keepTransfer(&t))
	}
	return transfers
}

// newTransfer copies between the two views of a block. The first may lie on any
// tiles. The second lies in one memory, with its element 0 at the given
// address, and is the destination if d is inward. The result lasts until the next call.
func (a *assembler) newTransfer(b tile.Block, near address, d direction) transfer {
	a.keep(sizeOf[transfer](1) + sizeOf[int](3*len(b.Sizes)))
	far := a.homeOf(b.Views[0].Variable)
	size := far.variable.ElemSize()
	t := transfer{
		elemSize: size, sizes: b.Sizes,
		dstStrides: b.Views[1].Strides, srcStrides: b.Views[0].Strides, dstRegion: near.region, srcRegion: far.region,
	}
	if d == outward {
		t.dstStrides, t.srcStrides, t.dstRegion, t.srcRegion = t.srcStrides, t.dstStrides, t.srcRegion, t.dstRegion
		t.journaled = far.variable.Storage() == tile.Persistent
	}
	a.pieces = a.pieces[:0]
	a.byMemory(far, b, func(at address, part tile.Block) {
		p := piece{near.tile, at.tile, near.offset + part.Views[1].Offset*size, at.offset, len(b.Sizes) - len(part.Sizes), part.Sizes[0]}
		if d == outward {
			p.dstTile, p.srcTile, p.dstOffset, p.srcOffset = p.srcTile, p.dstTile, p.srcOffset, p.dstOffset
		}
		a.keep(sizeOf[piece](1))
		a.pieces = append(a.pieces, p)
	})
	t.pieces = a.pieces
	return t
}

// keepTransfer returns a lasting copy of what newTransfer made.
func (a *assembler) keepTransfer(t *transfer) transfer {
	kept := *t
	kept.sizes, kept.dstStrides, kept.srcStrides = a.keepInts(t.sizes), a.keepInts(t.dstStrides), a.keepInts(t.srcStrides)
	kept.pieces = slices.Clone(t.pieces)
	return kept
}

// byMemory cuts a block where its first view, whose home is h, passes from one tile
// to another, and gives the address at which that view starts in each part.
func (a *assembler) byMemory(h *home, b tile.Block, visit func(at address, part tile.Block)) {
	if h.isWhole() {
		visit(a.locate(h, 0, b.Views[0].Offset), b)
		return
	}
	b.ByRange(0, func(position int, part tile.Block) { visit(a.locate(h, position, part.Views[0].Offset), part) })
}
