package batch

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// A Split cuts a run's inputs into pieces, and joins their outputs. It is safe to share.
type Split struct {
	// Inputs describes those of one piece.
	Inputs []*ir.Info
	// InPieces says which inputs are cut. The others go whole to every piece.
	InPieces []bool

	// rows is the size of the batch, and pieceRows that of a piece. Where the pieces are independent runs, a run counts as one row.
	pieces, rows, pieceRows int
	axes                    []int
	outputs                 []output
}

// A place says where a value has the rows of a batch. Its axis is read as three:
// outer, the rows, and whatever is left. So [seq*batch, width] has them on axis 0, with seq as outer.
type place struct{ axis, outer int }

// runs counts the stretches of a tensor's elements, each of which has all the rows in turn.
func (p place) runs(shape []int) int { return intmath.Product(shape[:p.axis]) * p.outer }

type output struct {
	piece *ir.Info
	place
	// sizes is the output itself, if it lists sizes of the whole batch.
	sizes *tensor.Tensor
}

// Cut returns an input that is in pieces as one tensor, whose first axis numbers them. Rows that the
// batch lacks repeat its last. The result shares t's memory where it can.
func (s *Split) Cut(input int, t *tensor.Tensor) *tensor.Tensor {
	piece, _ := s.Inputs[input].Shape.Ints()
	shape := append([]int{s.pieces}, piece...)
	if s.cutsInPlace(input) {
		return part(t, shape)
	}
	cut := zeros(t.DType(), shape)
	runs := intmath.Product(piece[:s.axes[input]])
	width := t.Len() / (runs * s.rows)
	for row := range s.pieces * s.pieceRows {
		for run := range runs {
			move(cut, s.positionInPieces(row, run, runs), t, run*s.rows+min(row, s.rows-1), width)
		}
	}
	return cut
}

func (s *Split) cutsInPlace(input int) bool {
	shape := s.Inputs[input].Shape
	return shape.Len().Is(0) || s.rows == s.pieces*s.pieceRows && (s.pieces == 1 || shape[:s.axes[input]].Len().Is(1))
}

func (s *Split) positionInPieces(row, run, runs int) int {
	return (row/s.pieceRows*runs+run)*s.pieceRows + row%s.pieceRows
}

// Join returns what one run on the whole batch would give for an output. The first axis of t numbers
// the pieces, or if it is not in pieces, t is one piece's value that serves for all. The result may share t's memory.
func (s *Split) Join(output int, t *tensor.Tensor, inPieces bool) *tensor.Tensor {
	out, shape := s.outputs[output], slices.Clone(t.Shape())
	if inPieces {
		shape = shape[1:]
	}
	switch {
	case out.sizes != nil:
		return out.sizes.Clone()
	case out.axis == none:
		return part(t, shape)
	case len(shape) == 0:
		shape = []int{1}
	}
	runs := out.runs(shape)
	shape[out.axis] = shape[out.axis] / s.pieceRows * s.rows
	if t.Len() == 0 || inPieces && runs == 1 {
		return part(t, shape)
	}
	joined := zeros(t.DType(), shape)
	width := joined.Len() / (runs * s.rows)
	for row := range s.rows {
		source := row
		if !inPieces {
			source %= s.pieceRows
		}
		for run := range runs {
			move(joined, run*s.rows+row, t, s.positionInPieces(source, run, runs), width)
		}
	}
	return joined
}

// Bytes returns the most that Cut and Join allocate for one run, as far as sizes do not depend on data.
func (s *Split) Bytes() int {
	total := 0
	for i, info := range s.Inputs {
		if s.InPieces[i] && !s.cutsInPlace(i) {
			total = intmath.SaturatingAdd(total, s.bytesOfAll(info))
		}
	}
	for _, out := range s.outputs {
		if out.axis != none {
			total = intmath.SaturatingAdd(total, s.bytesOfAll(out.piece))
		}
	}
	return total
}

// stringHeader is what a string takes in a tensor. Its text is shared.
const stringHeader = 16

// bytesOfAll returns the size of a value in all the pieces.
func (s *Split) bytesOfAll(piece *ir.Info) int {
	size := piece.DType.Size()
	if piece.DType == tensor.String {
		size = stringHeader
	}
	bytes, fits := piece.Shape.Len().Mul(ir.Int(size * s.pieces)).Int()
	if !fits && piece.IsConcrete() {
		return math.MaxInt
	}
	return bytes
}

// The shapes below are those of tensors that exist, or of all their pieces, so they cannot be refused.

func zeros(dtype tensor.DType, shape []int) *tensor.Tensor {
	t, _ := tensor.Zeros(dtype, shape...)
	return t
}

// part views the first elements of t in a shape.
func part(t *tensor.Tensor, shape []int) *tensor.Tensor {
	count := intmath.Product(shape)
	if t.DType() == tensor.String {
		view, _ := tensor.New(stringsOf(t)[:count], shape...)
		return view
	}
	view, _ := tensor.FromBytes(t.DType(), t.Bytes()[:count*t.DType().Size()], shape...)
	return view
}

// move copies one row, where both tensors are read as matrices of a width.
func move(to *tensor.Tensor, toRow int, from *tensor.Tensor, fromRow, width int) {
	if to.DType() == tensor.String {
		copy(stringsOf(to)[toRow*width:], stringsOf(from)[fromRow*width:][:width])
		return
	}
	width *= to.DType().Size()
	copy(to.Bytes()[toRow*width:], from.Bytes()[fromRow*width:][:width])
}

func stringsOf(t *tensor.Tensor) []string {
	texts, _ := tensor.Data[string](t)
	return texts
}
