package quantized

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Blockwise is a matrix whose columns are blocks of packed codes, each of which
// stands for (code-zero)*scale. The first dimension of each tensor is over the columns.
type Blockwise struct {
	Bits, BlockSize int
	// Codes is bytes, and the others are float32. Zeros may be a scalar.
	Codes, Scales, Zeros *tile.Tensor
}

// Multiply returns the product of a float32 matrix with w, plus a bias that may be nil. It is for the host.
func (w Blockwise) Multiply(g *tile.Graph, a, bias *tile.Tensor) *tile.Tensor {
	const productsPerCycle = 6
	rows, depth, columns := a.Dim(0), a.Dim(1), w.Codes.Dim(0)
	out, set := g.Linear("product", tensor.Float32, rows, columns), g.Compute("blockwise product")
	codelet := &blockwiseProduct{bits: w.Bits, blockSize: w.BlockSize, epilogue: epilogue.Epilogue{Alpha: 1, Bias: bias}}
	g.Scope().FLOPs += 2 * int64(rows) * int64(depth) * int64(columns)
	eachShare(g, rows, columns, float64(rows)*float64(depth)*float64(columns)/productsPerCycle, func(s share) {
		set.Add(s.tile, codelet, codelet.epilogue.ConnectBox(out, s.begin[:], s.end[:], tile.In(s.rowsOf(a)).Rows(),
			tile.In(s.columnsOf(w.Codes)), tile.In(s.columnsOf(w.Scales)), tile.In(s.columnsOf(w.Zeros)),
			tile.Scratch(4*kernel.BlockwiseScratch(depth, w.BlockSize)))...)
	})
	return out
}

type blockwiseProduct struct {
	hostCodelet
	bits, blockSize int
	// epilogue has only a bias, since the kernel takes no more.
	epilogue epilogue.Epilogue
}

func (c *blockwiseProduct) Run(operands []tile.Operand) error {
	out, own := &operands[epilogue.OutOperand], operands[epilogue.Operands:]
	floats, a := tile.Elements[float32], &own[0]
	kernel.BlockwiseGemm(&kernel.BlockwiseGemmArgs{
		M: out.Shape[0], N: out.Shape[1], K: a.Shape[1], C: floats(out), LDC: out.Strides[0], A: floats(a), LDA: a.Strides[0],
		Bits: c.bits, BlockSize: c.blockSize, Codes: own[1].Data, Scales: floats(&own[2]), Zeros: floats(&own[3]),
		Bias: c.epilogue.ForKernel(operands).Bias, Scratch: floats(&own[4]), Progress: out,
	})
	return nil
}

// hostCodelet is the base of a codelet for the host. A simulated target meets one only in a graph that was rewritten for the host.
type hostCodelet struct{}

func (hostCodelet) Cycles(target *tile.Target, operands []tile.Operand) int {
	out, depth := &operands[epilogue.OutOperand], operands[epilogue.Operands].Shape[1]
	return target.VertexCycles(out.Len(), float64(depth)/float64(target.Float32MACs))
}

// A share is a box of a product's result, whose columns start at a panel.
type share struct {
	tile       int
	begin, end [2]int
}

// eachShare cuts a result by columns, so that each weight is fetched once, unless it has more rows.
func eachShare(g *tile.Graph, rows, columns int, cycles float64, visit func(share)) {
	panels, shares := intmath.CeilDiv(columns, kernel.Panel), grid.Shares(g, cycles)
	across := split.Even.Count(panels, shares)
	if rows > columns {
		across = 1
	}
	down := split.Even.Count(rows, shares/across)
	boxes := split.Grid{Shape: []int{rows, panels}, Counts: []int{down, across}}
	for i, b := range boxes.Boxes {
		visit(share{i, [2]int{b.Begin[0], b.Begin[1] * kernel.Panel}, [2]int{b.End[0], min(b.End[1]*kernel.Panel, columns)}})
	}
}

func (s share) rowsOf(t *tile.Tensor) *tile.Tensor { return t.Slice(0, s.begin[0], s.end[0]) }

// columnsOf cuts the first dimension of t, unless it is nil or a scalar.
func (s share) columnsOf(t *tile.Tensor) *tile.Tensor {
	if t == nil || t.Rank() == 0 {
		return t
	}
	return t.Slice(0, s.begin[1], s.end[1])
}
