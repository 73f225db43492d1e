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

// PackedProduct is Epilogue(A*Weights), times A*Up if that is present.
type PackedProduct struct {
	Weights, Up PackedBlocks
	Epilogue    epilogue.Epilogue
	// InIntegers has A rounded to 8 bits. Each vertex rounds its own rows, which costs less than a step for that would.
	InIntegers         bool
	OverwritesResidual bool
}

// Multiply returns the product for a float32 matrix.
func (p PackedProduct) Multiply(g *tile.Graph, a *tile.Tensor) *tile.Tensor {
	w, rows := p.Weights, a.Dim(0)
	var out *tile.Tensor
	if p.OverwritesResidual {
		out = p.Epilogue.OverwriteResidual()
	} else {
		out = g.Linear("product", tensor.Float32, rows, w.N)
	}
	g.Scope().FLOPs += int64(2 * float64(rows) * p.weights())
	set := g.Compute("packed product")
	codelet := &packedCodelet{weights: w.BlockPacking, up: p.Up.BlockPacking, inIntegers: p.InIntegers, epilogue: p.Epilogue}
	boxes := split.Grid{Shape: []int{rows, w.Panels()}, Counts: p.counts(g, rows)}
	for i, b := range boxes.Boxes {
		s := share{i, [2]int{b.Begin[0], b.Begin[1] * w.Width}, [2]int{b.End[0], min(b.End[1]*w.Width, w.N)}}
		scratch := kernel.PackedGemmScratch(w.BlockPacking, s.end[0]-s.begin[0], p.InIntegers)
		set.Add(i, codelet, p.Epilogue.ConnectBox(out, s.begin[:], s.end[:],
			tile.In(s.rowsOf(a)).Rows(), tile.In(w.panelsOf(s)), tile.In(p.Up.panelsOf(s)), tile.Scratch(scratch))...)
	}
	return out
}

func (p *PackedProduct) weights() float64 {
	count := float64(p.Weights.K) * float64(p.Weights.N)
	if p.Up.Data != nil {
		return 2 * count
	}
	return count
}

// counts returns how many ways to cut the rows and the panels. A cut between rows has the same weights
// fetched twice, and one between panels has the same rows prepared twice.
func (p *PackedProduct) counts(g *tile.Graph, rows int) []int {
	const (
		integerProductsPerCycle, floatProductsPerCycle = 48, 16
		weightsFetchedPerCycle                         = 8
		// leastRows repay a share for its own pass over the weights.
		leastRows = 32
	)
	productsPerCycle := float64(floatProductsPerCycle)
	if p.InIntegers {
		productsPerCycle = integerProductsPerCycle
	}
	shares := grid.Shares(g, p.weights()*(float64(rows)/productsPerCycle+1.0/weightsFetchedPerCycle))
	down := greatestDivisor(shares, min(rows/leastRows, g.Target().Threads))
	across := split.Even.Count(p.Weights.Panels(), shares/down)
	return []int{split.Even.Count(rows, shares/across), across}
}

// greatestDivisor returns that of n which is no more than a limit, or 1.
func greatestDivisor(n, limit int) int {
	for limit > 1 && n%limit != 0 {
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

type packedCodelet struct {
	hostCodelet
	weights, up *kernel.BlockPacking
	inIntegers  bool
	epilogue    epilogue.Epilogue
}

func (c *packedCodelet) Run(operands []tile.Operand) error {
	out, own := &operands[epilogue.OutOperand], operands[epilogue.Operands:]
	floats, a := tile.Elements[float32], &own[0]
	kernel.PackedGemm(&kernel.PackedGemmArgs{
		M: out.Shape[0], N: out.Shape[1], C: floats(out), LDC: out.Strides[0], A: floats(a), LDA: a.Strides[0], InIntegers: c.inIntegers,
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
