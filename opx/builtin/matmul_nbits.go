package builtin

import (
	"slices"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/quantized"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	register(func(op *ops.MatMulNBits) opx.Opx { return &matMulNBits{op: op} })
}

type matMulNBits struct {
	opx.Base
	op *ops.MatMulNBits
	// scales and zeros are the float32 forms of constant inputs.
	scales, zeros *tile.Tensor
}

func (x *matMulNBits) Grow(c *opx.Context) error {
	g, op := c.Graph, x.op
	a := c.In(0)
	a = g.Reshape(a, a.Len()/op.K, op.K)
	if !g.Target().IsHost() && !c.HasIn(ops.NBitsGroups) {
		x.growOnTiles(formula{c}, a)
		return nil
	}
	a = elementwise.Cast(g, a, tensor.Float32)
	var bias *tile.Tensor
	if c.HasIn(ops.NBitsBias) {
		bias = elementwise.Cast(g, g.Reshape(c.In(ops.NBitsBias), op.N), tensor.Float32)
	}
	w := quantized.Blockwise{
		Bits: op.Bits, BlockSize: op.BlockSize, Codes: g.Reshape(c.In(1), op.N, op.ColumnBytes()),
		Scales: x.perBlock(c, ops.NBitsScales, &x.scales), Zeros: x.perBlock(c, ops.NBitsZeros, &x.zeros),
	}
	var out *tile.Tensor
	if !c.HasIn(ops.NBitsGroups) {
		out = w.Multiply(g, a, bias)
	} else {
		noteOnTiles(c, "the whole matrix is expanded to float32, since g_idx takes its rows out of their blocks")
		out = c.Apply(&forms.MatMul{Alpha: 1}, a, x.dequantize(c, w).Transpose(1, 0), bias)
	}
	c.SetOut(0, g.Reshape(elementwise.Cast(g, out, c.OutType(0)), c.OutShape(0)...))
	return nil
}

func (x *matMulNBits) growOnTiles(f formula, a *tile.Tensor) {
	byColumn := func(input int) *tile.Tensor {
		if t := f.In(input); t != nil {
			return f.Graph.Reshape(t, x.op.N, t.Len()/x.op.N)
		}
		return nil
	}
	w := quantized.Coded{
		Coding: quantized.Coding{Bits: x.op.Bits, BlockSize: x.op.BlockSize},
		Codes:  byColumn(1), Scales: byColumn(ops.NBitsScales), Zeros: byColumn(ops.NBitsZeros),
	}
	bias := byColumn(ops.NBitsBias)
	if bias != nil {
		bias = bias.Squeeze(1)
	}
	f.yield(0, w.Multiply(blockingDevice(f.Context, a.DType()), a, bias))
}

// perBlock returns the scales or zero points as float32[N, blocks], or the default
// zero point as a scalar. On the host a weight is converted once, and kept.
func (x *matMulNBits) perBlock(c *opx.Context, input int, kept **tile.Tensor) *tile.Tensor {
	g, op := c.Graph, x.op
	switch {
	case !c.HasIn(input):
		return c.Scalar(tensor.Float32, float64(int(1)<<(op.Bits-1)))
	case g.Target().IsHost() && c.InType(input) != tensor.Float32 && c.Node.Inputs[input].IsConstant():
		if *kept == nil {
			// A float for each block, and a byte on the way to it.
			g.CheckMemory((4 + 1) * op.N * op.Blocks())
			*kept = c.Constant(x.widened(g, c.Const(input)))
			c.Release(c.Const(input))
		}
		return *kept
	}
	t := c.In(input)
	if t = g.Reshape(t, op.N, t.Len()/op.N); t.DType() == tensor.Uint8 {
		t = unpackCodes(c, t, op.Bits).Slice(1, 0, op.Blocks())
	}
	return elementwise.Cast(g, t, tensor.Float32)
}

// widened is perBlock for a value that is known.
func (x *matMulNBits) widened(g *tile.Graph, t *tensor.Tensor) *tensor.Tensor {
	op, blocks := x.op, x.op.Blocks()
	var err error
	if t.DType() == tensor.Uint8 {
		codes, packed := make([]uint8, op.N*blocks), t.Bytes()
		for i := range codes {
			g.Tick(1)
			bit := i/blocks*(len(packed)/op.N)*8 + i%blocks*op.Bits
			codes[i] = packed[bit/8] >> (bit % 8) & uint8(1<<op.Bits-1)
		}
		t = tensor.Vector(codes...)
	}
	if t, err = elementwise.Convert(t, tensor.Float32, expr.Rounding{}); err == nil {
		t, err = t.Reshape(op.N, blocks)
	}
	if err != nil {
		panic(err)
	}
	return t
}

// unpackCodes gives each code along the last axis a byte of its own. A byte's first code is in its low bits.
func unpackCodes(c *opx.Context, packed *tile.Tensor, bits int) *tile.Tensor {
	var shifts []uint8
	for shift := 0; shift < 8; shift += bits {
		shifts = append(shifts, uint8(shift))
	}
	return extractCodes(c, packed, bits, shifts...)
}

// extractCodes replaces each byte along the last axis by the codes that start at some of its bits.
func extractCodes(c *opx.Context, packed *tile.Tensor, bits int, shifts ...uint8) *tile.Tensor {
	if bits == 8 {
		return packed
	}
	code := expr.Arg(0).Apply(expr.ShiftRight, expr.Arg(1)).Apply(expr.And, expr.Const(float64(int(1)<<bits-1)))
	codes := elementwise.Map(c.Graph, code, packed.Unsqueeze(packed.Rank()), c.Constant(tensor.Vector(shifts...)))
	shape := slices.Clone(packed.Shape())
	shape[len(shape)-1] *= len(shifts)
	return c.Graph.Reshape(codes, shape...)
}

// dequantize returns the weights as float32[N, K].
func (x *matMulNBits) dequantize(c *opx.Context, w quantized.Blockwise) *tile.Tensor {
	g, op, codes := c.Graph, x.op, unpackCodes(c, w.Codes, x.op.Bits)
	spread := func(t *tile.Tensor) *tile.Tensor { return t.Unsqueeze(2) }
	if groups := c.In(ops.NBitsGroups); groups != nil {
		codes = codes.Slice(1, 0, op.K)
		spread = func(t *tile.Tensor) *tile.Tensor { return c.Apply(&ops.Gather{Axis: 1}, t, groups) }
	} else {
		codes = g.Reshape(codes, op.N, op.Blocks(), op.BlockSize)
	}
	if w.Zeros.Rank() > 0 {
		w.Zeros = spread(w.Zeros)
	}
	var terms termList
	weights := terms.compute(g, terms.dequantized(coded{codes, spread(w.Scales), w.Zeros}))
	return g.Reshape(weights, op.N, weights.Len()/op.N).Slice(1, 0, op.K)
}
