package quantized

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Codebook is a matrix of 4-bit codes, each of which stands for its level times the scale of its
// block. The codes lie column after column, and blocks take no notice of where a column ends.
type Codebook struct {
	Levels             [16]float32
	Columns, BlockSize int
	// Codes is a vector of bytes, whose high bits come first. Scales is a vector of float32.
	Codes, Scales *tile.Tensor
}

// Multiply returns the product of a float32 matrix with w. It is for the host.
func (w Codebook) Multiply(g *tile.Graph, a *tile.Tensor) *tile.Tensor {
	// What a core does in a cycle.
	const productsPerCycle, weightsPerCycle = 12, 0.5
	rows, depth := a.Dim(0), a.Dim(1)
	out, set := g.Linear("product", tensor.Float32, rows, w.Columns), g.Compute("codebook product")
	codelet := &codebookProduct{levels: w.Levels, blockSize: w.BlockSize, epilogue: epilogue.Epilogue{Alpha: 1}}
	g.Scope().FLOPs += 2 * int64(rows) * int64(depth) * int64(w.Columns)
	cycles := float64(depth*w.Columns) * (float64(rows)/productsPerCycle + 1/weightsPerCycle)
	eachShare(g, rows, w.Columns, cycles, func(s share) {
		// A share's operands start with the block in which its first column does.
		first, end := s.begin[1]*depth, s.end[1]*depth
		block := first / w.BlockSize
		codes := tile.In(w.Codes.Slice(0, block*w.BlockSize/2, intmath.CeilDiv(end, 2)))
		codes.Origin = []int{first % w.BlockSize}
		set.Add(s.tile, codelet, codelet.epilogue.ConnectBox(out, s.begin[:], s.end[:], tile.In(s.rowsOf(a)).Rows(),
			codes, tile.In(w.Scales.Slice(0, block, intmath.CeilDiv(end, w.BlockSize))), tile.Scratch(4*kernel.CodebookScratch))...)
	})
	return out
}

type codebookProduct struct {
	hostCodelet
	levels    [16]float32
	blockSize int
	// epilogue is empty, and only connects the result.
	epilogue epilogue.Epilogue
}

func (c *codebookProduct) Run(operands []tile.Operand) error {
	out, own := &operands[epilogue.OutOperand], operands[epilogue.Operands:]
	floats, a, codes := tile.Elements[float32], &own[0], &own[1]
	kernel.CodebookGemm(&kernel.CodebookGemmArgs{
		M: out.Shape[0], N: out.Shape[1], K: a.Shape[1], C: floats(out), LDC: out.Strides[0], A: floats(a), LDA: a.Strides[0],
		Levels: &c.levels, BlockSize: c.blockSize, Codes: codes.Data, First: codes.Origin[0], Scales: floats(&own[2]),
		Scratch: floats(&own[3]), Progress: out,
	})
	return nil
}
