package quantized

import (
	"slices"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/tilelib/dimorder"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// The functions here work on 8-bit codes one by one, and are for the host. Their results lie in memory as their largest operands do.

// Combine applies an operator to tensors of one type, which broadcast to a shape.
func Combine(g *tile.Graph, op *kernel.CodeOperator, shape []int, a, b *tile.Tensor) *tile.Tensor {
	work := tile.Work{Name: "combine codes", CyclesPerItem: 0.4, Run: func(o []tile.Operand) error {
		op.Apply(o[0].Data, o[1].Data, o[2].Data)
		return nil
	}}
	return mapCodes(g, work, a.DType(), shape, []*tile.Tensor{a, b})
}

// LookUp replaces each code by an entry in a table of 256. The index is the code's byte, whatever its sign.
func LookUp(g *tile.Graph, x, table *tile.Tensor) *tile.Tensor {
	work := tile.Work{Name: "look up codes", CyclesPerItem: 0.5, Run: func(o []tile.Operand) error {
		kernel.LookUpCodes(o[0].Data, o[1].Data, (*[256]byte)(o[2].Data))
		return nil
	}}
	return mapCodes(g, work, table.DType(), x.Shape(), []*tile.Tensor{x}, table)
}

// Quantize takes float32 to codes of a type, by a float32 scalar and a zero point that may be nil.
func Quantize(g *tile.Graph, dtype tensor.DType, x, scale, zero *tile.Tensor) *tile.Tensor {
	work := tile.Work{Name: "quantize", CyclesPerItem: 0.6, Run: func(o []tile.Operand) error {
		coding := kernel.Coding{Signed: dtype == tensor.Int8, Zero: scalarCode(&o[3])}
		coding.Quantize(o[0].Data, tile.Elements[float32](&o[1]), tile.Elements[float32](&o[2])[0])
		return nil
	}}
	return mapCodes(g, work, dtype, x.Shape(), []*tile.Tensor{x}, scale, zero)
}

// mapCodes gives the work vectors of the result and the operands, and then all of each parameter.
func mapCodes(g *tile.Graph, work tile.Work, dtype tensor.DType, shape []int, operands []*tile.Tensor, parameters ...*tile.Tensor) *tile.Tensor {
	like := largest(operands).Broadcast(shape...)
	order := dimorder.Of(like)
	out := g.Variable("codes", dtype, like.Transpose(order...).Shape()...)
	connections := []tile.Connection{tile.Out(g.Reshape(out, out.Len()))}
	for _, t := range operands {
		connections = append(connections, tile.In(g.Reshape(g.Contiguous(t.Broadcast(shape...).Transpose(order...)), out.Len())))
	}
	for _, t := range parameters {
		connections = append(connections, tile.In(t).Whole())
	}
	g.Spread(work, 1, connections...)
	return out.Transpose(dimorder.Inverse(order)...)
}

// Join concatenates tensors into one variable, which saves each of its readers a copy.
func Join(g *tile.Graph, axis int, parts []*tile.Tensor) *tile.Tensor {
	order := dimorder.Of(largest(parts))
	return g.Contiguous(tile.Concat(axis, parts...).Transpose(order...)).Transpose(dimorder.Inverse(order)...)
}

func largest(tensors []*tile.Tensor) *tile.Tensor {
	return slices.MaxFunc(tensors, func(a, b *tile.Tensor) int { return a.Len() - b.Len() })
}
