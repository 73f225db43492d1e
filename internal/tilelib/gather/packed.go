package gather

import (
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Packed is a table on the host whose rows no strides describe.
type Packed struct {
	Data *tile.Tensor
	// The table has so many rows, each of Length elements of DType.
	Rows, Length int
	DType        tensor.DType
	// Read sets dst to a row, given the bytes of Data.
	Read func(dst, data []byte, row int)
}

// Take adds the step that looks the indices up, and returns a matrix with a row for each.
func (p Packed) Take(g *tile.Graph, indices *tile.Tensor) *tile.Tensor {
	count := indices.Len()
	indices = elementwise.Cast(g, g.Reshape(indices, count), tensor.Int64)
	out, set := g.Linear("gathered", p.DType, count, p.Length), g.Compute("gather")
	shares := split.Even.Count(count, grid.Shares(g, float64(out.Len())*cyclesPerPackedElement))
	for i := range shares {
		begin, end := split.Even.Bounds(count, shares, i)
		set.Add(i, packedCodelet{p.Rows, p.Read}, tile.Out(out.Slice(0, begin, end)), tile.In(indices.Slice(0, begin, end)), tile.In(p.Data))
	}
	return out
}

// cyclesPerPackedElement allows for decoding it, or for a cache line of its own.
const cyclesPerPackedElement = 4

type packedCodelet struct {
	rows int
	read func(dst, data []byte, row int)
}

func (c packedCodelet) Run(o []tile.Operand) error {
	out, rows := &o[0], int64(c.rows)
	size := out.Shape[1] * out.DType.Size()
	for i, index := range tile.Elements[int64](&o[1]) {
		if index < -rows || index >= rows {
			return outOfRange(index, c.rows)
		}
		out.Tick(size)
		c.read(out.Data[i*size:][:size], o[2].Data, int((index+rows)%rows))
	}
	return nil
}

func (packedCodelet) Cycles(_ *tile.Target, o []tile.Operand) int {
	return o[0].Len() * cyclesPerPackedElement
}
