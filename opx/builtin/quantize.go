package builtin

import (
	"cmp"
	"slices"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/tilelib/dimorder"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/quantized"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	register(func(op *ops.QuantizeLinear) opx.Opx {
		inFloat32 := cmp.Or(op.Precision, tensor.Float32) == tensor.Float32
		return &linearCoding{Granularity: op.Granularity, mayUseKernel: inFloat32, formula: func(c *opx.Context, x, scale, zero *expr.Expr) *expr.Expr {
			precision := cmp.Or(op.Precision, divisionType(c.InType(1)))
			return encodeExpr(x.Cast(precision).Div(scale.Cast(precision)), precision, zero, c.OutType(0), op.Saturate)
		}}
	})
	register(func(op *ops.DequantizeLinear) opx.Opx {
		return &linearCoding{Granularity: op.Granularity, formula: func(c *opx.Context, x, scale, zero *expr.Expr) *expr.Expr {
			noteNarrowCodes(c)
			if !c.IsApplied() && c.Node.Inputs[0].IsConstant() {
				noteOnTiles(c, "the weights are expanded whole, where a real device would expand a piece at a time beside their reader")
			}
			return dequantizeExpr(x, scale, zero).Cast(c.OutType(0))
		}}
	})
	registerGrow(func(c *opx.Context, _ *ops.DynamicQuantizeLinear) error {
		q := quantizeDynamically(c.Graph, c.In(0))
		for i, t := range []*tile.Tensor{q.codes, q.scale, q.zero} {
			c.SetOut(i, t)
		}
		return nil
	})
}

// divisionType returns the type in which to divide by a scale.
func divisionType(scale tensor.DType) tensor.DType {
	switch scale {
	case tensor.Int32:
		return tensor.Float64
	case tensor.Float8E8M0:
		return tensor.Float32
	}
	return scale
}

// encodeExpr takes a float, already divided by its scale, to a code. The zero point may be nil.
func encodeExpr(x *expr.Expr, from tensor.DType, zero *expr.Expr, to tensor.DType, saturate bool) *expr.Expr {
	working := expr.WorkingType(from)
	x = x.Cast(working)
	if to.IsInteger() {
		x = x.Apply(expr.Round)
	}
	if zero != nil {
		x = x.Add(zero.Cast(working))
	}
	if to.IsInteger() {
		return x.Saturate(to)
	}
	return x.CastWith(to, expr.Rounding{Saturate: saturate})
}

func quantizeExpr(x, scale, zero *expr.Expr, to tensor.DType) *expr.Expr {
	return encodeExpr(x.Div(scale.Cast(tensor.Float32)), tensor.Float32, zero, to, true)
}

// centredExpr is codes less their zero point, which may be nil.
func centredExpr(codes, zero *expr.Expr, to tensor.DType) *expr.Expr {
	if zero == nil {
		return codes.Cast(to)
	}
	return codes.Cast(to).Sub(zero.Cast(to))
}

func dequantizeExpr(codes, scale, zero *expr.Expr) *expr.Expr {
	return centredExpr(codes, zero, tensor.Float32).Mul(scale.Cast(tensor.Float32))
}

// coded is a quantised tensor. The scale and the zero point may be nil.
type coded struct{ codes, scale, zero *tile.Tensor }

// codedInput reads the inputs of a quantised value. A scale or zero point of one element becomes a scalar.
func codedInput(c *opx.Context, q ops.Quantized) coded {
	return coded{optionalInput(c, q.Codes), parameterInput(c, q.Scale), parameterInput(c, q.Zero)}
}

func optionalInput(c *opx.Context, input int) *tile.Tensor {
	if input == ops.Absent {
		return nil
	}
	return c.In(input)
}

func parameterInput(c *opx.Context, input int) *tile.Tensor {
	t := optionalInput(c, input)
	if t != nil && t.Len() == 1 {
		return c.Graph.Reshape(t)
	}
	return t
}

// alongAxis makes a vector broadcast along an axis that so many others follow. It passes anything else on.
func alongAxis(t *tile.Tensor, following int) *tile.Tensor {
	if t == nil || t.Rank() != 1 {
		return t
	}
	for range following {
		t = t.Unsqueeze(1)
	}
	return t
}

var toDynamicCodes = quantizeExpr(expr.Arg(0), expr.Arg(1), expr.Arg(2), tensor.Uint8)

func quantizeDynamically(g *tile.Graph, x *tile.Tensor) coded {
	scale, zero := quantized.Calibrate(g, x)
	if hasQuantizeKernel(g, tensor.Uint8, x, scale) {
		return coded{quantized.Quantize(g, tensor.Uint8, x, scale, zero), scale, zero}
	}
	return coded{elementwise.Map(g, toDynamicCodes, x, scale, zero), scale, zero}
}

// hasQuantizeKernel reports whether [quantized.Quantize] applies, and needs no copy.
func hasQuantizeKernel(g *tile.Graph, to tensor.DType, x, scale *tile.Tensor) bool {
	return g.Target().IsHost() && (to == tensor.Uint8 || to == tensor.Int8) && x.DType() == tensor.Float32 &&
		scale.DType() == tensor.Float32 && scale.Rank() == 0 && x.Len() > 0 && x.Transpose(dimorder.Of(x)...).IsContiguous()
}

// linearCoding lowers QuantizeLinear and DequantizeLinear.
type linearCoding struct {
	opx.Base
	ops.Granularity
	formula func(c *opx.Context, x, scale, zero *expr.Expr) *expr.Expr
	expr    *expr.Expr
	// mayUseKernel says that the formula quantises, and does not ask to divide in a type other than float32.
	mayUseKernel bool
}

func (x *linearCoding) CreatorType(_ *opx.Context, input int) opx.CreatorType {
	if input == 0 && x.BlockSize == 0 {
		return opx.CanUnwind
	}
	return opx.Deadend
}

func (x *linearCoding) Grow(c *opx.Context) error {
	q := codedInput(c, ops.Quantized{Codes: 0, Scale: 1, Zero: 2})
	if x.mayUseKernel && hasQuantizeKernel(c.Graph, c.OutType(0), q.codes, q.scale) {
		c.SetOut(0, quantized.Quantize(c.Graph, c.OutType(0), q.codes, q.scale, q.zero))
		return nil
	}
	if x.expr == nil {
		args := argumentsFor([]*tile.Tensor{q.codes, q.scale, q.zero})
		x.expr = x.formula(c, args[0], args[1], args[2])
	}
	axis := nonNegative(x.Axis, q.codes.Rank())
	if x.BlockSize > 0 && q.scale.Rank() > 0 {
		x.growBlocks(c, q, axis)
		return nil
	}
	following := q.codes.Rank() - 1 - axis
	mapOutput(c, x.expr, q.codes, alongAxis(q.scale, following), alongAxis(q.zero, following))
	return nil
}

// growBlocks gives blocks a dimension of their own: first the whole ones, then the last if it is short.
func (x *linearCoding) growBlocks(c *opx.Context, q coded, axis int) {
	g, out := c.Graph, c.NewOut(0)
	g.MapLinearly(out)
	mapBlocks := func(first, count, size int) {
		elements := func(t *tile.Tensor) *tile.Tensor {
			t = t.Slice(axis, first*x.BlockSize, first*x.BlockSize+count*size)
			return g.Reshape(t, slices.Replace(slices.Clone(t.Shape()), axis, axis+1, count, size)...)
		}
		parameters := func(t *tile.Tensor) *tile.Tensor {
			if t == nil {
				return nil
			}
			return t.Slice(axis, first, first+count).Unsqueeze(axis + 1)
		}
		if count*size > 0 {
			elementwise.MapInto(g, elements(out), x.expr, elements(q.codes), parameters(q.scale), parameters(q.zero))
		}
	}
	whole := out.Dim(axis) / x.BlockSize
	mapBlocks(0, whole, x.BlockSize)
	mapBlocks(whole, 1, out.Dim(axis)%x.BlockSize)
}

// A termList gathers the inputs of an expression.
type termList []*tile.Tensor

// arg returns the argument that stands for t, or nil for nil.
//
//go:noinline
func (l *termList) arg(t *tile.Tensor) *expr.Expr {
	if t == nil {
		return nil
	}
	*l = append(*l, t)
	return expr.Arg(len(*l) - 1)
}

func (l *termList) dequantized(q coded) *expr.Expr {
	if q.scale == nil {
		return l.arg(q.codes)
	}
	return dequantizeExpr(l.arg(q.codes), l.arg(q.scale), l.arg(q.zero))
}

// compute maps an expression of the arguments so far, and starts the list afresh.
func (l *termList) compute(g *tile.Graph, e *expr.Expr) *tile.Tensor {
	t := elementwise.Map(g, e, *l...)
	*l = nil
	return t
}
