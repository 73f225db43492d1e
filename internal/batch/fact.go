package batch

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
)

// A kind is how a value in a run on one piece stands to the same value in a run on the whole batch.
type kind uint8

const (
	// shared is equal to it.
	shared kind = iota
	// sizes is a constant in both, but not the same one.
	sizes
	// byRow is the piece's rows of it.
	byRow
)

// anyOuter is the outer of a value that does not vary along its axis, and so can be read in any way.
const anyOuter = 0

// A fact is what has been proved of a value. It is never changed once it is shared.
type fact struct {
	whole, piece *ir.Info
	kind         kind
	// place is for a value that is byRow.
	place
	// integers may be nil.
	integers *integers
}

//go:noinline
func sharedFact(info *ir.Info) *fact { return &fact{whole: info, piece: info} }

func (f *fact) isShared() bool { return f == nil || f.kind == shared }

//go:noinline
func (f *fact) isConcrete() bool { return f == nil || f.whole.IsConcrete() && f.piece.IsConcrete() }

func (f *fact) size(axis int) int {
	size, _ := f.whole.Shape[axis].Int()
	return size
}

// with returns the fact of a value that is like f, but described otherwise.
//
//go:noinline
func (f *fact) with(whole, piece *ir.Info) *fact {
	return &fact{whole: whole, piece: piece, kind: f.kind, place: f.place, integers: f.integers}
}

//go:noinline
func infosIn(facts []*fact) (whole, piece []*ir.Info) {
	whole, piece = make([]*ir.Info, len(facts)), make([]*ir.Info, len(facts))
	for i, f := range facts {
		if f != nil {
			whole[i], piece[i] = f.whole, f.piece
		}
	}
	return whole, piece
}

// commonOuter returns a way to read two axes alike.
func commonOuter(a, b int) (outer int, exists bool) {
	return max(a, b), a == b || a == anyOuter || b == anyOuter
}

const advice = "run the model without micro-batches and replicas, or export it with a fixed batch, whose runs are independent"

// mixes is the error of a node whose pieces are sure not to add up to its result.
//
//go:noinline
func mixes(how string) error {
	return errors.New("mixes the rows of a batch, since " + how + ": " + advice)
}

// unproved is the error of a node that may be right in pieces.
//
//go:noinline
func unproved(why string) error {
	return errors.New("is not known to treat the rows of a batch apart, since " + why + ": " + advice)
}

const (
	readsOtherRows = "one row of its result depends on others"
	readsBatchSize = "it computes with the size of the batch"
	readsRowNumber = "it computes with the numbers of the rows"
	readsRowTable  = "an input has an entry for each row, but is not cut with the batch"
	reordersRows   = "its inputs have the rows in different places"
	hasNoRule      = "there is no rule for it along this axis"
	hasOpenSizes   = "its sizes or settings depend on data"
)
