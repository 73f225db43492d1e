package quantized

import (
	"math"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/parallel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Weights is a constant matrix of 8-bit integers, packed for the host. It serves any number of graphs.
type Weights struct {
	packing kernel.IntegerPacking
	columns int
	// panels has a row of bytes for each panel.
	panels *tile.Tensor
}

// Pack packs a matrix that is not empty.
func Pack(g *tile.Graph, matrix *tensor.Tensor) (*Weights, error) {
	const bytesWorthAThread = 64 << 10
	depth, columns := matrix.Shape()[0], matrix.Shape()[1]
	packing := kernel.NewIntegerPacking(matrix.Bytes(), depth, matrix.DType() == tensor.Uint8)
	panels, size := intmath.CeilDiv(columns, kernel.Panel), packing.PanelBytes()
	g.CheckMemory(int(min(int64(panels)*int64(size), math.MaxInt)))
	data, ctx := raw.Aligned(panels*size), g.Budget().Context()
	threads := min(g.Target().Threads, 1+len(data)/bytesWorthAThread)
	parallel.For(threads, func(thread int) {
		begin, end := split.Even.Bounds(panels, threads, thread)
		for i := begin; i < end && ctx.Err() == nil; i++ {
			packing.Pack(data[i*size:][:size], matrix.Bytes()[i*kernel.Panel:], min(kernel.Panel, columns-i*kernel.Panel), columns)
		}
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	packed, err := tensor.New(data, panels, size)
	if err != nil {
		return nil, err
	}
	return &Weights{packing, columns, g.Constant("packed", packed)}, nil
}

// Terms completes a product. Its sums are (a-LeftZero) * (weights-RightZero) + Offset,
// in int32. With a Scale, the result is the float32 epilogue of Scale*sums. Any of the tensors may be nil.
type Terms struct {
	// LeftZero has one element.
	LeftZero *tile.Tensor
	// These are vectors over the columns, or scalars.
	RightZero, Offset, Scale *tile.Tensor
	// The epilogue's bias is a vector over the columns.
	epilogue.Epilogue
}

// Multiply returns the product of a matrix of 8-bit integers with the weights.
func (w *Weights) Multiply(g *tile.Graph, a *tile.Tensor, terms Terms) *tile.Tensor {
	// What a core does in a cycle.
	const productsPerCycle, weightsPerCycle = 24, 6
	dtype, rows := tensor.Float32, a.Dim(0)
	if terms.Scale == nil {
		dtype = tensor.Int32
	}
	out := g.Linear("product", dtype, rows, w.columns)
	codelet := &integerProduct{packing: w.packing, epilogue: terms.Epilogue}
	codelet.epilogue.Compile(dtype)
	set, weights := g.Compute("integer product"), w.packing.K*w.columns
	g.Scope().FLOPs += 2 * int64(rows) * int64(weights)
	cycles := float64(weights) * max(float64(rows)/productsPerCycle, 1.0/weightsPerCycle)
	eachShare(g, rows, w.columns, cycles, func(s share) {
		set.Add(s.tile, codelet, terms.ConnectBox(out, s.begin[:], s.end[:], tile.In(s.rowsOf(a)).Rows(), tile.In(terms.LeftZero),
			tile.In(w.panels.Slice(0, s.begin[1]/kernel.Panel, intmath.CeilDiv(s.end[1], kernel.Panel))),
			tile.In(s.columnsOf(terms.RightZero)), tile.In(s.columnsOf(terms.Offset)), tile.In(s.columnsOf(terms.Scale)),
			tile.Scratch(w.packing.IntegerGemmScratch(s.end[0]-s.begin[0])))...)
	})
	return out
}

type integerProduct struct {
	hostCodelet
	packing  kernel.IntegerPacking
	epilogue epilogue.Epilogue
}

func (c *integerProduct) Run(operands []tile.Operand) error {
	out, own := &operands[epilogue.OutOperand], operands[epilogue.Operands:]
	a, leftZero, panels := &own[0], own[1].Data, own[2].Data
	p := kernel.IntegerGemmArgs{
		M: out.Shape[0], N: out.Shape[1], C: tile.Elements[float32](out), LDC: out.Strides[0],
		A: a.Data, LDA: a.Strides[0], ASigned: a.DType == tensor.Int8, IntegerPacking: c.packing, B: panels,
		BZero: own[3].Data, Offset: tile.Elements[int32](&own[4]), Scale: tile.Elements[float32](&own[5]), Scratch: own[6].Data,
		Alpha: c.epilogue.Alpha, Epilogue: c.epilogue.ForKernel(operands), Progress: out,
	}
	if len(leftZero) > 0 {
		p.AZero = leftZero[0]
	}
	kernel.IntegerGemm(&p)
	return nil
}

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

// hostCodelet is the base of a codelet that no simulated target is given.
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
