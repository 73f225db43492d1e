package builtin

import (
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/quantized"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() { registerFormula(growMatMulBnb4) }

func growMatMulBnb4(f formula, op *ops.MatMulBnb4) {
	if !f.Graph.Target().IsHost() && op.K%op.BlockSize == 0 {
		growBnb4OnTiles(f, op)
		return
	}
	g, a, codes, scales := f.Graph, f.wide(0), f.In(1), f.wide(2)
	a = g.Reshape(a, a.Len()/op.K, op.K)
	w := quantized.Codebook{
		Levels: op.Levels(), Columns: op.N, BlockSize: op.BlockSize,
		Codes: g.Reshape(codes, codes.Len()), Scales: g.Reshape(scales, scales.Len()),
	}
	if g.Target().IsHost() {
		f.yield(0, w.Multiply(g, a))
		return
	}
	noteOnTiles(f.Context, "the whole matrix is expanded to float32, since its blocks run on from one column into the next")
	weights := g.Reshape(f.decodeBlocks(w).Slice(0, 0, op.N*op.K), op.N, op.K)
	f.yield(0, f.Apply(&ops.MatMul{}, a, weights.Transpose(1, 0)))
}

func growBnb4OnTiles(f formula, op *ops.MatMulBnb4) {
	g, a := f.Graph, f.In(0)
	w := quantized.Coded{
		Coding: quantized.Coding{Bits: 4, BlockSize: op.BlockSize, Levels: new(op.Levels())},
		Codes:  g.Reshape(f.In(1), op.N, op.K/2), Scales: g.Reshape(f.In(2), op.N, op.K/op.BlockSize),
	}
	f.yield(0, w.Multiply(blockingDevice(f.Context, a.DType()), g.Reshape(a, a.Len()/op.K, op.K), nil))
}

// decodeBlocks returns a vector of the weights, and of what pads their last block.
func (f formula) decodeBlocks(w quantized.Codebook) *tile.Tensor {
	codes := extractCodes(f.Context, w.Codes, 4, 4, 0)
	blocks, size := w.Scales.Len(), min(w.BlockSize, codes.Len())
	if missing := blocks*size - codes.Len(); missing > 0 {
		codes = tile.Concat(0, codes, f.Scalar(tensor.Uint8, 0).Broadcast(missing))
	}
	weight := levelExpr(expr.Arg(0), w.Levels[:], 0).Mul(expr.Arg(1))
	weights := elementwise.Map(f.Graph, weight, f.Graph.Reshape(codes, blocks, size), w.Scales.Unsqueeze(1))
	return f.Graph.Reshape(weights, weights.Len())
}

// levelExpr finds a code's level by bisection, which needs no exchange as a Gather would. The levels are those of the codes from first on.
func levelExpr(code *expr.Expr, levels []float32, first int) *expr.Expr {
	if len(levels) == 1 {
		return expr.Const(float64(levels[0])).Cast(tensor.Float32)
	}
	half := len(levels) / 2
	isLow := code.Less(expr.Const(float64(first + half)))
	return expr.Where(isLow, levelExpr(code, levels[:half], first), levelExpr(code, levels[half:], first+half))
}
