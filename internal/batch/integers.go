package batch

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/ops"
)

// Exporters write x[arange(batch), i] as a Gather from the flattened x at Range(batch)*length + i.
// Those positions differ between a piece and the whole batch, but each stays within its own row. This file proves that.

// integers says that each element of a value is stride times the number of its row, plus an
// offset from low to high. It is the offsets that are byRow, since each piece numbers its rows from 0.
type integers struct {
	stride, low, high int64
	// column is the one index of the last axis that this holds for, or none if it holds for all. The other columns have no stride.
	column int
}

func (f *fact) countsRows() bool { return f != nil && f.integers != nil && f.integers.stride != 0 }

// bounded returns nil for numbers that an int32 might not hold, so that neither the graph's arithmetic nor this file's can overflow.
//
//go:noinline
func (s *step) bounded(stride, low, high int64) *integers {
	if math.Abs(float64(stride))*float64(s.rows)+max(-float64(low), float64(high)) > math.MaxInt32 {
		return nil
	}
	return &integers{stride: stride, low: low, high: high, column: none}
}

// integersOf describes an input in all its columns, or returns nil.
func (s *step) integersOf(input int) *integers {
	f := s.in[input]
	switch {
	case f == nil, !infer.Indexes.Has(f.whole.DType):
	case f.kind == shared && f.whole.Const != nil && f.whole.Const.Len() > 0:
		numbers := f.whole.Const.Int64s()
		return s.bounded(0, slices.Min(numbers), slices.Max(numbers))
	case f.integers != nil && f.integers.column == none:
		return f.integers
	}
	return nil
}

// integers describes the first output. It is nil unless it accounts for every input that counts rows.
func (s *step) integers() *integers {
	if !infer.Indexes.Has(s.out[0].whole.DType) {
		return nil
	}
	switch op := s.Op.(type) {
	case *ops.Reshape, *ops.Flatten, *ops.Squeeze, *ops.Unsqueeze, *ops.Identity, *ops.Expand, *ops.Transpose, *ops.Slice, *ops.Tile:
		return s.integersOf(0)
	case *ops.Range:
		return s.counted()
	case *ops.ArgMax:
		return s.positions(op.Axis)
	case *ops.ArgMin:
		return s.positions(op.Axis)
	case *ops.Concat:
		return s.coordinates(op)
	case *forms.Elementwise:
		return s.term(op.Result)
	case *ops.Elementwise, *ops.Cast:
		term := &forms.Term{Op: op}
		for i := range s.in {
			term.Operands = append(term.Operands, &forms.Term{Input: i})
		}
		return s.term(term)
	}
	return nil
}

// counted describes a Range.
func (s *step) counted() *integers {
	out, start, delta := s.out[0], s.integersOf(0), s.integersOf(2)
	if start == nil || delta == nil || delta.low != delta.high || !out.isConcrete() {
		return nil
	}
	count, stride := int64(out.size(0)), int64(0)
	if count > math.MaxInt32 {
		return nil
	}
	if out.kind == byRow {
		count /= int64(s.rows)
		stride = count * delta.low
	}
	span := (count - 1) * delta.low
	return s.bounded(stride, start.low+min(span, 0), start.high+max(span, 0))
}

// positions describes indices along an axis of the first input.
func (s *step) positions(axis int) *integers {
	in := s.in[0]
	if in.countsRows() || !in.isConcrete() {
		return nil
	}
	rank := in.whole.Rank()
	return s.bounded(0, 0, int64(in.size((axis+rank)%rank)-1))
}

// coordinates describes columns that are joined into indices, of which one counts rows.
func (s *step) coordinates(op *ops.Concat) *integers {
	last := s.out[0].whole.Rank() - 1
	column := slices.IndexFunc(s.in, (*fact).countsRows)
	if column == none || slices.ContainsFunc(s.in[column+1:], (*fact).countsRows) || op.Axis != -1 && op.Axis != last || s.out[0].axis == last {
		return nil
	}
	counter := s.integersOf(column)
	if counter == nil || s.in[column].size(last) != 1 {
		return nil
	}
	joined := *counter
	joined.column = 0
	for _, f := range s.in[:column] {
		if !s.concatSkips(f) {
			joined.column += f.size(last)
		}
	}
	return &joined
}

func (s *step) term(t *forms.Term) *integers {
	switch {
	case t == nil:
		return nil
	case t.Op == nil:
		return s.integersOf(t.Input)
	}
	if cast, ok := t.Op.(*ops.Cast); ok && infer.Indexes.Has(cast.To) {
		return s.term(t.Operands[0])
	}
	op, ok := t.Op.(*ops.Elementwise)
	if !ok || len(t.Operands) != 2 {
		return nil
	}
	a, b := s.term(t.Operands[0]), s.term(t.Operands[1])
	switch {
	case op.Name == "Mod" && !op.Fmod && b.isConstant() && b.low > 0 && !slices.ContainsFunc(s.in, (*fact).countsRows):
		return s.bounded(0, 0, b.low-1)
	case a == nil || b == nil:
	case op.Name == "Add":
		return s.bounded(a.stride+b.stride, a.low+b.low, a.high+b.high)
	case op.Name == "Sub":
		return s.bounded(a.stride-b.stride, a.low-b.high, a.high-b.low)
	case op.Name == "Mul" && b.isConstant():
		return s.scaled(a, b.low)
	case op.Name == "Mul" && a.isConstant():
		return s.scaled(b, a.low)
	}
	return nil
}

func (n *integers) isConstant() bool { return n != nil && n.stride == 0 && n.low == n.high }

func (s *step) scaled(n *integers, factor int64) *integers {
	low, high := n.low*factor, n.high*factor
	return s.bounded(n.stride*factor, min(low, high), max(low, high))
}

// indexedByRow is the rule for an op whose second input has positions in its first, where each row names only positions of its own.
func (s *step) indexedByRow() (outer int, holds bool) {
	if len(s.in) < 2 || !s.in[1].countsRows() || s.in[0] == nil || s.in[0].kind != byRow || s.in[0].countsRows() {
		return 0, false
	}
	data, indices, out := s.in[0], s.in[1], s.out[0]
	counter, inner := indices.integers, int64(s.inner(data))
	if data.outer > 1 || counter.stride != inner || counter.low < 0 || counter.high >= inner {
		return 0, false
	}
	switch op := s.Op.(type) {
	case *ops.Gather:
		rank := data.whole.Rank()
		return indices.outer, counter.column == none && (op.Axis+rank)%rank == data.axis && out.axis == data.axis+indices.axis
	case *ops.GatherND:
		return indices.outer, op.BatchDims == 0 && indices.countingColumn() == data.axis && out.axis == indices.axis
	case *ops.ScatterND:
		updates := s.in[2]
		_, agrees := commonOuter(indices.outer, updates.outer)
		return 1, indices.countingColumn() == data.axis && agrees && updates.kind == byRow && updates.axis == indices.axis && !updates.countsRows()
	}
	return 0, false
}

// countingColumn returns the one coordinate that counts rows, or none.
func (f *fact) countingColumn() int {
	last := f.whole.Rank() - 1
	if f.size(last) == 1 {
		return 0
	}
	return f.integers.column
}
