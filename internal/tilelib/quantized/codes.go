package quantized

import (
	"slices"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/tilelib/dimorder"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// The functions here work on 8-bit codes one by one, and are for the host. Their results lie in memory as their first operands do.

// Add adds tensors of one shape and type.
func Add(g *tile.Graph, a, b *tile.Tensor, sum *kernel.CodeSum) *tile.Tensor {
	work := tile.Work{Name: "add codes", CyclesPerItem: 0.4, Run: func(o []tile.Operand) error {
		sum.Apply(o[0].Data, o[1].Data, o[2].Data)
		return nil
	}}
	return mapCodes(g, work, a.DType(), nil, a, b)
}

// LookUp replaces each code by an entry in a table of 256. The index is the code's byte, whatever its sign.
func LookUp(g *tile.Graph, x, table *tile.Tensor) *tile.Tensor {
	work := tile.Work{Name: "look up codes", CyclesPerItem: 0.5, Run: func(o []tile.Operand) error {
		kernel.LookUpCodes(o[0].Data, o[1].Data, (*[256]byte)(o[2].Data))
		return nil
	}}
	return mapCodes(g, work, table.DType(), table, x)
}

// mapCodes gives the work vectors of the result and the operands, and then all of a table, which may be nil.
func mapCodes(g *tile.Graph, work tile.Work, dtype tensor.DType, table *tile.Tensor, operands ...*tile.Tensor) *tile.Tensor {
	order := dimorder.Of(operands[0])
	out := g.Variable("codes", dtype, operands[0].Transpose(order...).Shape()...)
	connections := []tile.Connection{tile.Out(g.Reshape(out, out.Len()))}
	for _, t := range operands {
		connections = append(connections, tile.In(g.Reshape(g.Contiguous(t.Transpose(order...)), out.Len())))
	}
	g.Spread(work, 1, append(connections, tile.In(table).Whole())...)
	return out.Transpose(dimorder.Inverse(order)...)
}

// Join concatenates tensors into one variable, which saves each of its readers a copy.
func Join(g *tile.Graph, axis int, parts []*tile.Tensor) *tile.Tensor {
	order := dimorder.Of(slices.MaxFunc(parts, func(a, b *tile.Tensor) int { return a.Len() - b.Len() }))
	return g.Contiguous(tile.Concat(axis, parts...).Transpose(order...)).Transpose(dimorder.Inverse(order)...)
}
