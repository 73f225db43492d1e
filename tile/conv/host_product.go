package conv

import (
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func (host) multiply(m *MatMul, g *tile.Graph, o operands) *tile.Tensor {
	if !m.plan.problem.directOnHost() {
		return m.convolve(g, o)
	}
	return g.Reshape(multiplyOnHost(g, o, m.out), m.outputShape...)
}

// multiplyOnHost multiplies float32 matrices by weights, which may have 16 bits. The
// operands have the rank of the output's shape, and the bias is a vector.
func multiplyOnHost(g *tile.Graph, o operands, shape []int) *tile.Tensor {
	n := len(shape)
	depth, columns := o.in.Dim(-1), shape[n-1]
	if n == 2 || o.weights.Len() > depth*columns {
		return multiplyBatches(g, o, shape)
	}
	rows := intmath.Product(shape[:n-1])
	o.in, o.weights, o.Residual = g.Reshape(o.in, rows, depth), g.Reshape(o.weights, depth, columns), reshape(g, o.Residual, rows, columns)
	return g.Reshape(multiplyBatches(g, o, []int{rows, columns}), shape...)
}

func multiplyBatches(g *tile.Graph, o operands, shape []int) *tile.Tensor {
	rows, last := len(shape)-2, len(shape)-1
	batch, depth, outputs := shape[:rows], o.in.Dim(-1), intmath.Product(shape)
	shares := newGrid(shape)
	shares.grains[rows] = kernelRows
	ways := hostShares(g.Target(), cappedMACs(outputs, depth), o.weights.Len(), outputs)
	shares.balance(span{rows, last}, shares.deal(span{0, rows}, ways), 1)

	weights, inPlace := panelsOf(o.weights)
	shared := shares.counts[rows] > 1 || !slices.Equal(o.weights.Shape()[:rows], batch)
	if !inPlace && shared || shape[rows] >= rowsToRepayPacking && hasFarRows(o.weights) {
		weights = packed(g, o.weights)
	}
	weights.whole, weights.rest = overBatch(weights.whole, batch), overBatch(weights.rest, batch)
	in, out := overBatch(withRuns(g, o.in, last), batch), o.hostOutput(g, tensor.Float32, shape, last)
	set, vertex := g.Compute("product"), &productVertex{o.Epilogue}
	scratch := tile.Scratch(wideningBytes(o.weights.DType(), depth, shape[last]))
	shares.each(func(begin, end []int) {
		left := in.Box(begin[:last], end[:last])
		weights.each(begin[:rows], end[:rows], span{begin[last], end[last]}, func(right *tile.Tensor, columns span) {
			begin[last], end[last] = columns.begin, columns.end
			addShare(g, set, vertex, o.ConnectBox(out, begin, end, scratch, tile.In(left).Rows(), tile.In(right).Rows())...)
		})
	})
	return out
}

const (
	// The kernel copies far rows together again for each block of the left operand. From so many rows on, one copy of them all is cheaper.
	rowsToRepayPacking = 256
	// cachedMatrix is the most elements that stay in L2 on Zen 3, where the kernel's own copies cost less than a step.
	cachedMatrix = 1 << 17
)

// hasFarRows reports whether matrices are row-major, too wide to be read as one panel, and too large for the cache.
func hasFarRows(t *tile.Tensor) bool {
	return t.Dim(-1) > narrowMatrix && t.Dim(-2)*t.Dim(-1) > cachedMatrix && hasRuns(t, t.Rank()-1)
}

// overBatch broadcasts the leading dimensions of t, which may be nil.
func overBatch(t *tile.Tensor, batch []int) *tile.Tensor {
	if t == nil || slices.Equal(t.Shape()[:len(batch)], batch) {
		return t
	}
	return t.Broadcast(slices.Concat(batch, t.Shape()[len(batch):])...)
}

// hostOutput returns the place that is given, or the residual if the result can be written over it as it lies, and else a new variable.
func (o *operands) hostOutput(g *tile.Graph, dtype tensor.DType, shape []int, channelDim int) *tile.Tensor {
	if o.into != nil {
		return o.into
	}
	if o.mayOverwrite && hasRuns(o.Residual, channelDim) {
		return o.OverwriteResidual()
	}
	return g.Variable("output", dtype, shape...)
}

// A productVertex multiplies a batch of matrices by a batch of panels.
type productVertex struct{ epilogue epilogue.Epilogue }

func (v *productVertex) Cycles(_ *tile.Target, o []tile.Operand) int {
	return o[inOperand].Len() * o[epilogue.OutOperand].Shape[len(o[epilogue.OutOperand].Shape)-1] / hostMACs
}

func (v *productVertex) Run(o []tile.Operand) error {
	out, left, right, residual := &o[epilogue.OutOperand], &o[inOperand], &o[weightsOperand], v.epilogue.ResidualOf(o)
	rows := len(out.Shape) - 2
	args := kernel.GemmArgs{
		M: out.Shape[rows], N: out.Shape[rows+1], K: left.Shape[rows+1], LDA: left.Strides[rows], LDC: out.Strides[rows],
		Alpha: v.epilogue.Alpha, Epilogue: v.epilogue.ForKernel(o),
	}
	args.LDB, args.PanelStride = panelStrides(right)
	for i := range intmath.Product(out.Shape[:rows]) {
		args.A, args.C = matrixOf(left, rows, i), matrixOf(out, rows, i)
		args.B, args.Halves, _ = weightsFrom(o, matrixOffset(right, rows, i), args.K, args.N)
		if residual.Data != nil {
			args.Residual = matrixOf(residual, rows, i)
		}
		gemm(out, &args)
	}
	return nil
}

// matrixOf returns matrix i of an operand whose first so many dimensions are the batch.
func matrixOf(o *tile.Operand, batchDims, i int) []float32 {
	return floatsFrom(o, matrixOffset(o, batchDims, i))
}

func matrixOffset(o *tile.Operand, batchDims, i int) int {
	offset := 0
	for d := batchDims - 1; d >= 0; d-- {
		offset += i % o.Shape[d] * o.Strides[d]
		i /= o.Shape[d]
	}
	return offset
}
