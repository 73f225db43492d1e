package quantized

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/internal/tilelib/gather"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// PackedBlocks is a matrix of blocks of codes, packed for the host.
type PackedBlocks struct {
	*kernel.BlockPacking
	// Data has a row of bytes for each panel. It is nil for a matrix that is absent.
	Data *tile.Tensor
}

// Multiply returns the product of a float32 matrix with w after an epilogue, times its product with up if that is present.
// Each vertex rounds its own rows to 8 bits, which costs less than a step for that would.
func (w PackedBlocks) Multiply(g *tile.Graph, a *tile.Tensor, up PackedBlocks, e epilogue.Epilogue, overwritesResidual bool) *tile.Tensor {
	const (
		productsPerCycle = 48
		// Fetching a weight takes as long as multiplying it by so many rows.
		fetchRows = 6
		// Fewer rows than this would not repay each share for fetching the same weights.
		leastRows = 32
	)
	rows, weights := a.Dim(0), float64(w.K)*float64(w.N)
	if up.Data != nil {
		weights *= 2
	}
	var out *tile.Tensor
	if overwritesResidual {
		out = e.OverwriteResidual()
	} else {
		out = g.Linear("product", tensor.Float32, rows, w.N)
	}
	g.Scope().FLOPs += int64(2 * float64(rows) * weights)
	shares := grid.Shares(g, float64(rows+fetchRows)*weights/productsPerCycle)
	down := rowShares(min(rows/leastRows, g.Target().Threads), shares)
	across := split.Even.Count(w.Panels(), shares/down)
	down = split.Even.Count(rows, shares/across)

	set, codelet := g.Compute("packed product"), &packedProduct{weights: w.BlockPacking, up: up.BlockPacking, epilogue: e}
	boxes := split.Grid{Shape: []int{rows, w.Panels()}, Counts: []int{down, across}}
	for i, b := range boxes.Boxes {
		s := share{i, [2]int{b.Begin[0], b.Begin[1] * w.Width}, [2]int{b.End[0], min(b.End[1]*w.Width, w.N)}}
		set.Add(i, codelet, e.ConnectBox(out, s.begin[:], s.end[:], tile.In(s.rowsOf(a)).Rows(), tile.In(w.panelsOf(s)), tile.In(up.panelsOf(s)),
			tile.Scratch(kernel.PackedGemmScratch(w.BlockPacking, s.end[0]-s.begin[0])))...)
	}
	return out
}

// rowShares returns the greatest divisor of shares that is no more than a limit, or 1.
func rowShares(limit, shares int) int {
	for limit > 1 && shares%limit != 0 {
		limit--
	}
	return max(limit, 1)
}

func (w PackedBlocks) panelsOf(s share) *tile.Tensor {
	if w.Data == nil {
		return nil
	}
	return w.Data.Slice(0, s.begin[1]/w.Width, intmath.CeilDiv(s.end[1], w.Width))
}

type packedProduct struct {
	hostCodelet
	weights, up *kernel.BlockPacking
	epilogue    epilogue.Epilogue
}

func (c *packedProduct) Run(operands []tile.Operand) error {
	out, own := &operands[epilogue.OutOperand], operands[epilogue.Operands:]
	floats, a := tile.Elements[float32], &own[0]
	kernel.PackedGemm(&kernel.PackedGemmArgs{
		M: out.Shape[0], N: out.Shape[1], C: floats(out), LDC: out.Strides[0], A: floats(a), LDA: a.Strides[0],
		B: kernel.PackedBlocks{BlockPacking: c.weights, Data: own[1].Data}, Up: kernel.PackedBlocks{BlockPacking: c.up, Data: own[2].Data},
		Epilogue: c.epilogue.ForKernel(operands), Scratch: own[3].Data, Progress: out,
	})
	return nil
}

// Columns returns the table whose rows are the columns of w, as float32.
func (w PackedBlocks) Columns() gather.Packed {
	packing := w.BlockPacking
	decode := func(dst, panels []byte, column int) { packing.DecodeColumn(raw.As[float32](dst), panels, column) }
	return gather.Packed{Data: w.Data, Rows: w.N, Length: w.K, DType: tensor.Float32, Read: decode}
}
