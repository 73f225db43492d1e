package batch

import (
	"slices"

	"github.com/inlay/inlay/internal/apart"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/ops"
)

// The rules here return the outer of a node's outputs, whose axes are known. They are for ops
// that move the rows within an axis. Package apart has those that leave them where they are.

func (s *step) outer() (int, error) {
	if apart.CountsAcross(s.Node) {
		return 0, mixes("its positions count from the start of the batch")
	}
	if outer, isIndexed := s.indexedByRow(); isIndexed {
		return outer, nil
	}
	outer, err := s.outerOfElements()
	s.out[0].integers = s.integers()
	if err == nil && s.out[0].integers == nil && slices.ContainsFunc(s.in, (*fact).countsRows) {
		return 0, mixes(readsRowNumber)
	}
	return outer, err
}

func (s *step) outerOfElements() (int, error) {
	axis, rank := s.out[0].axis, s.out[0].whole.Rank()
	switch op := s.Op.(type) {
	case *ops.Reshape, *ops.Flatten, *ops.Squeeze, *ops.Unsqueeze:
		return s.reshape()
	case *ops.Range:
		if s.integers() == nil {
			return 0, mixes(readsRowNumber)
		}
		return 1, nil
	case *ops.Tile:
		return s.tile()
	case *ops.Slice:
		return s.slice(op)
	case *ops.Concat:
		if (op.Axis+rank)%rank == axis {
			return s.concat()
		}
	case *ops.Split:
		if (op.Axis+rank)%rank == axis {
			return s.split()
		}
	}
	return s.byTable()
}

func (s *step) byTable() (outer int, err error) {
	out := s.out[0]
	whole, _ := infosIn(s.in)
	axes := apart.Along(s.Op, whole, out.whole.Shape, out.axis)
	for i, f := range s.in {
		switch {
		case f == nil, s.concatSkips(f):
			continue
		case i >= len(axes):
			return 0, unproved(hasNoRule)
		case f.kind == sizes && axes[i] != apart.Shape:
			return 0, mixes(readsBatchSize)
		case f.kind != byRow && axes[i] < 0:
			continue
		case f.kind != byRow:
			return 0, mixes(readsRowTable)
		case axes[i] < 0:
			return 0, mixes(readsOtherRows)
		}
		var agrees bool
		if outer, agrees = commonOuter(outer, f.outer); !agrees || f.axis != axes[i] || f.size(f.axis) != out.size(out.axis) {
			return 0, mixes(reordersRows)
		}
	}
	return outer, nil
}

// concatSkips finds an input that adds nothing to a Concat, and so may have any shape.
func (s *step) concatSkips(f *fact) bool {
	_, joins := s.Op.(*ops.Concat)
	return joins && f.whole.Shape.Len().Is(0)
}

// inner is how many positions in a row along its axis belong to one row of the batch.
func (s *step) inner(f *fact) int { return f.size(f.axis) / (max(f.outer, 1) * s.rows) }

// reshape keeps the number of stretches that the elements fall into.
func (s *step) reshape() (int, error) {
	in, out := s.in[0], s.out[0]
	from, _ := in.whole.Shape.Ints()
	to, _ := out.whole.Shape.Ints()
	before, after := intmath.Product(from[:in.axis]), intmath.Product(to[:out.axis])
	if in.outer == anyOuter && after%before == 0 && before*from[in.axis]%(after*to[out.axis]) == 0 {
		return anyOuter, nil
	}
	runs := before * max(in.outer, 1)
	if in.kind != byRow || runs%after != 0 || to[out.axis]%(runs/after*s.rows) != 0 {
		return 0, mixes("it deals their elements out to other rows")
	}
	return runs / after, nil
}

func (s *step) tile() (int, error) {
	in, out := s.in[0], s.out[0]
	switch {
	case in.kind == sizes:
		return 0, mixes(readsBatchSize)
	case in.kind == byRow && in.axis != out.axis:
		return 0, mixes(reordersRows)
	case in.kind == byRow:
		return in.outer * (out.size(out.axis) / in.size(in.axis)), nil
	case out.size(out.axis)/s.rows%in.size(out.axis) != 0:
		return 0, mixes(readsRowTable)
	case in.size(out.axis) == 1:
		return anyOuter, nil
	}
	return 1, nil
}

// slice may take some of the stretches that hold all the rows, as where two batches that were joined are parted again.
func (s *step) slice(op *ops.Slice) (int, error) {
	in, out := s.in[0], s.out[0]
	if in.kind != byRow {
		return 0, mixes(readsRowTable)
	}
	wholeIn, pieceIn := infosIn(s.in)
	whole, piece := op.Ranges(wholeIn), op.Ranges(pieceIn)
	for axis := range whole {
		if axis != in.axis && whole[axis] != piece[axis] {
			return 0, mixes(readsBatchSize)
		}
	}
	if in.outer == anyOuter && out.axis == in.axis {
		return anyOuter, nil
	}
	taken, stretch := whole[in.axis], s.rows*s.inner(in)
	inPiece := ops.SliceRange{Start: taken.Start / s.rows * s.pieceRows, Step: 1, Count: taken.Count / s.rows * s.pieceRows}
	if taken.Step != 1 || taken.Start%stretch != 0 || taken.Count%stretch != 0 || piece[in.axis] != inPiece {
		return 0, mixes("it takes rows out of their places")
	}
	return taken.Count / stretch, nil
}

// concat lays the stretches of its inputs one after another.
func (s *step) concat() (int, error) {
	outer, inner := 0, 0
	for _, f := range s.in {
		switch {
		case s.concatSkips(f):
			continue
		case f.kind != byRow:
			return 0, mixes(readsRowTable)
		case f.axis != s.out[0].axis || inner > 0 && s.inner(f) != inner:
			return 0, unproved(reordersRows)
		}
		outer, inner = outer+max(f.outer, 1), s.inner(f)
	}
	return outer, nil
}

// split undoes concat, for parts of one size.
func (s *step) split() (int, error) {
	in, part := s.in[0], s.out[0]
	if in.kind != byRow {
		return 0, mixes(readsRowTable)
	}
	for _, f := range s.out {
		if !f.whole.Shape.Equal(part.whole.Shape) || !f.piece.Shape.Equal(part.piece.Shape) {
			return 0, unproved(hasNoRule)
		}
	}
	if in.outer%len(s.out) != 0 {
		return 0, mixes("it takes rows out of their places")
	}
	return in.outer / len(s.out), nil
}
