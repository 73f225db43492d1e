package nn

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/dimorder"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Columns views a tensor, as it lies in memory, as a stack of matrices whose columns run along
// one axis. It serves the host where [Rows] would be too short for vectors, or need a transposing copy.
type Columns struct {
	graph *tile.Graph
	// ordered has its dimensions in the order that they have in memory.
	ordered              *tile.Tensor
	order                []int
	count, rows, columns int
}

const (
	// blockElements is how many elements a vertex takes through its scratch memory at once.
	blockElements = 8192
	// leastColumns is how many columns a block has room for, which keeps a core's vector units busy.
	leastColumns = 32
	// From longRow on, adjacent elements are better taken as a row.
	longRow = 40
)

// ColumnsOf takes an axis of x for a column.
func ColumnsOf(g *tile.Graph, x *tile.Tensor, axis int) *Columns {
	order := dimorder.Of(x)
	ordered, at := x.Transpose(order...), dimorder.Inverse(order)[axis]
	return &Columns{g, ordered, order, intmath.Product(ordered.Shape()[:at]), x.Dim(axis), intmath.Product(ordered.Shape()[at+1:])}
}

// IsFaster reports whether the methods apply, and beat those of Rows.
func (c *Columns) IsFaster() bool {
	suits := c.rows > 0 && c.rows <= blockElements/leastColumns && (c.columns > 1 || c.rows < longRow) && c.count*c.columns >= leastColumns
	return suits && c.graph.Target().IsHost() && c.ordered.DType() == tensor.Float32
}

// Softmax normalises the exponentials of each column. With overwrite, it may do so in place.
func (c *Columns) Softmax(overwrite bool) *tile.Tensor {
	return c.mapBlocks("softmax", overwrite, func(b block) {
		b.subtractMaxima()
		kernel.Exp.Apply(b.data, b.data)
		copy(b.spare, b.data)
		kernel.SumInPairs(b.totals, b.spare)
		for row := range b.rows {
			kernel.Div(b.row(row), b.row(row), b.totals)
		}
	})
}

// LogSoftmax is the logarithm of Softmax.
func (c *Columns) LogSoftmax(overwrite bool) *tile.Tensor {
	return c.mapBlocks("log softmax", overwrite, func(b block) {
		b.subtractMaxima()
		kernel.Exp.Apply(b.spare, b.data)
		kernel.SumInPairs(b.totals, b.spare)
		kernel.Log.Apply(b.totals, b.totals)
		b.subtractTotals()
	})
}

// A block is a dense matrix in scratch memory, with room for another and for a total of each column.
type block struct {
	data, spare, totals []float32
	rows                int
}

func (b block) row(i int) []float32 { return b.data[i*len(b.totals):][:len(b.totals)] }

func (b block) subtractTotals() {
	for row := range b.rows {
		kernel.Sub(b.row(row), b.row(row), b.totals)
	}
}

func (b block) subtractMaxima() {
	copy(b.totals, b.data)
	kernel.FoldMax.Columns(b.totals, b.data, b.rows, len(b.totals))
	b.subtractTotals()
}

func (c *Columns) mapBlocks(name string, overwrite bool, f func(block)) *tile.Tensor {
	const cyclesPerElement, mostColumns = 2, 512
	g, shape, result := c.graph, []int{c.count, c.rows, c.columns}, c.ordered
	if !overwrite || !result.IsContiguous() {
		result = g.Variable("columns", tensor.Float32, result.Shape()...)
	}
	x, y := g.Reshape(c.ordered, shape...), g.Reshape(result, shape...)
	width := min(blockElements/c.rows, mostColumns) &^ (leastColumns - 1)
	work := tile.Work{CyclesPerItem: cyclesPerElement, Run: func(o []tile.Operand) error {
		throughBlocks(&o[0], &o[1], tile.Elements[float32](&o[2]), width, f)
		return nil
	}}
	scratch := tile.Scratch((2*c.rows + 1) * width * tensor.Float32.Size())
	counts := split.Even.Counts([]int{c.count, c.columns / leastColumns}, grid.Shares(g, cyclesPerElement*float64(x.Len())))
	grid.Each(g, name, shape, []int{counts[0], 1, counts[1]}, func(b *grid.Box) {
		b.Add(work, b.Len(), tile.Out(b.Of(y)).AnyStrides(), tile.In(b.Of(x)).AnyStrides(), scratch)
	})
	return result.Transpose(dimorder.Inverse(c.order)...)
}

// throughBlocks applies f to up to width columns at a time: a strip of one matrix, or several side by side.
func throughBlocks(out, in *tile.Operand, scratch []float32, width int, f func(block)) {
	count, rows, columns, size := in.Shape[0], in.Shape[1], in.Shape[2], tensor.Float32.Size()
	together := max(width/columns, 1)
	for i := 0; i < count; i += together {
		for j := 0; j < columns; j += width {
			sizes := [...]int{rows, min(together, count-i), min(width, columns-j)}
			across := sizes[1] * sizes[2]
			n, dense := rows*across, [...]int{across, sizes[2], 1}
			b := block{scratch[:n], scratch[n : 2*n], scratch[2*n:][:across], rows}
			out.Tick(n)
			src, srcStrides := stripAt(in, i, j)
			kernel.CopyStrided(raw.Bytes(b.data), src, size, sizes[:], dense[:], srcStrides[:])
			f(b)
			dst, dstStrides := stripAt(out, i, j)
			kernel.CopyStrided(dst, raw.Bytes(b.data), size, sizes[:], dstStrides[:], dense[:])
		}
	}
}

// stripAt returns an operand from a column of one matrix on, and its strides as [row, matrix, column].
func stripAt(o *tile.Operand, matrix, column int) ([]byte, [3]int) {
	return o.Data[(matrix*o.Strides[0]+column*o.Strides[2])*tensor.Float32.Size():], [3]int{o.Strides[1], o.Strides[0], o.Strides[2]}
}
