package quantized

import (
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Terms completes a product. Its sums are (a-LeftZero) * (weights-RightZero) + Offset,
// in int32. With a Scale, the result is the float32 epilogue of Scale*sums. Any of the tensors may be nil.
type Terms struct {
	// LeftZero has one element.
	LeftZero *tile.Tensor
	// These are vectors over the columns, or scalars.
	RightZero, Offset, Scale *tile.Tensor
	// The epilogue's bias is a vector over the columns.
	epilogue.Epilogue
	// ResultZero, a scalar, has that result quantised to its type. The epilogue
	// may then have no residual, and no activation but a Clip.
	ResultZero *tile.Tensor
}

// The operands of a vertex that completes sums, after those of its epilogue. Its own follow.
const (
	leftZeroOperand = epilogue.Operands + iota
	rightZeroOperand
	offsetOperand
	scaleOperand
	resultZeroOperand
	termOperands
)

// A finisher completes the sums of a vertex. It keeps none of the tensors of its terms.
type finisher struct{ epilogue epilogue.Epilogue }

func (t *Terms) finisher() *finisher {
	f := &finisher{epilogue.Epilogue{Alpha: t.Alpha, Activation: t.Activation}}
	f.epilogue.Compile(tensor.Float32)
	return f
}

// newResult returns the matrix that the terms give.
func (t *Terms) newResult(g *tile.Graph, rows, columns int) *tile.Tensor {
	dtype := tensor.Float32
	if t.ResultZero != nil {
		dtype = t.ResultZero.DType()
	} else if t.Scale == nil {
		dtype = tensor.Int32
	}
	return g.Variable("product", dtype, rows, columns)
}

// connect returns the connections of a vertex that computes a share of the result.
func (t *Terms) connect(out *tile.Tensor, s share, own ...tile.Connection) []tile.Connection {
	terms := append(make([]tile.Connection, 0, termOperands+len(own)),
		tile.In(t.LeftZero), tile.In(s.columnsOf(t.RightZero)), tile.In(s.columnsOf(t.Offset)), tile.In(s.columnsOf(t.Scale)), tile.In(t.ResultZero))
	return t.ConnectBox(out, s.begin[:], s.end[:], append(terms, own...)...)
}

// result describes a vertex's result from one of its columns on.
func (f *finisher) result(o []tile.Operand, column int) kernel.IntegerResult {
	out, zero := &o[epilogue.OutOperand], &o[resultZeroOperand]
	return kernel.IntegerResult{
		Offset: fromColumn(tile.Elements[int32](&o[offsetOperand]), column), Scale: fromColumn(tile.Elements[float32](&o[scaleOperand]), column),
		Alpha: f.epilogue.Alpha, Epilogue: f.epilogue.ForKernel(o, column),
		Quantizes: len(zero.Data) > 0, Coding: kernel.Coding{Signed: out.DType == tensor.Int8, Zero: scalarCode(zero)},
		C: out.Data[column*out.DType.Size():], LDC: out.Strides[0],
	}
}

// fromColumn cuts a list unless it has one entry for all columns, or none.
func fromColumn[T any](list []T, column int) []T {
	if len(list) <= 1 {
		return list
	}
	return list[column:]
}
