package builtin

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/quantized"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// onCodes uses the host's kernels for 8-bit tensors. It returns nil if none applies.
func (x qlinear) onCodes(c *opx.Context, operands []coded, result coded) *tile.Tensor {
	switch op := x.op.Float.(type) {
	case *ops.Identity:
		return x.lookUp(c, nil, operands[0], result)
	case *ops.Elementwise:
		if len(operands) == 1 {
			return x.lookUp(c, op, operands[0], result)
		} else if len(operands) == 2 {
			return x.combine(c, op.Name == pointwise.Mul.Name, operands[0], operands[1], result)
		}
	case *ops.Concat:
		return x.join(c, op, operands, result)
	case *ops.AveragePool, *ops.GlobalPool:
		return x.average(c, operands[0], result)
	}
	return nil
}

// constantCoding is the parameters of a coded tensor, if they are known and ordinary.
type constantCoding struct {
	kernel.Coding
	scale float32
}

func (q coded) constantCoding(dtype tensor.DType) (c constantCoding, ok bool) {
	scale, ok := q.scale.ConstantValue()
	if !ok || q.zero != nil && !q.zero.IsConstant() {
		return c, false
	}
	c.Signed, c.scale = dtype == tensor.Int8, float32(scale.Float64s()[0])
	if q.zero != nil {
		zero, _ := q.zero.ConstantValue()
		c.Zero = zero.Bytes()[0]
	}
	return c, c.scale > 1e-18 && c.scale < 1e18
}

// clipIn returns the activation's bounds in units of a scale, if it does no more than clip.
func (x qlinear) clipIn(scale float32) (kernel.Clip, bool) {
	if x.activation.Name == "" {
		return kernel.Clip{Min: float32(math.Inf(-1)), Max: float32(math.Inf(1))}, true
	}
	return kernel.Clip{Min: x.activation.Min / scale, Max: x.activation.Max / scale}, x.activation.IsClip()
}

// lookUp applies a function of one operand, or only the activation, to every code, and then uses that as a table.
func (x qlinear) lookUp(c *opx.Context, function *ops.Elementwise, q, result coded) *tile.Tensor {
	codes, everyByte := q.codes, make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	q.codes = c.Constant(tensor.Vector(everyByte...)).Reinterpret(codes.DType())
	var terms termList
	real := terms.dequantized(q)
	if function != nil {
		real = pointwise.Op(*function).Expr(tensor.Float32, real)
	}
	return quantized.LookUp(c.Graph, codes, x.quantized(c, &terms, real, result))
}

// combine adds or multiplies.
func (x qlinear) combine(c *opx.Context, multiplies bool, a, b, result coded) *tile.Tensor {
	// Beyond this a sum's zero points, which are taken off last, would drown it, and nearly any product saturates.
	const largestRatio = 256
	left, knownLeft := a.constantCoding(c.OutType(0))
	right, knownRight := b.constantCoding(c.OutType(0))
	out, knownOut := result.constantCoding(c.OutType(0))
	bounds, clips := x.clipIn(out.scale)
	var op *kernel.CodeOperator
	switch scale := left.scale * right.scale / out.scale; {
	case !knownLeft || !knownRight || !knownOut || !clips:
		return nil
	case multiplies && scale <= largestRatio:
		op = kernel.NewCodeProduct(left.Coding, right.Coding, out.Coding, scale, bounds)
	case !multiplies && max(left.scale, right.scale) <= largestRatio*out.scale:
		op = kernel.NewCodeSum(left.Coding, right.Coding, out.Coding, left.scale/out.scale, right.scale/out.scale, bounds)
	default:
		return nil
	}
	return quantized.Combine(c.Graph, op, c.OutShape(0), a.codes, b.codes)
}

func (x qlinear) join(c *opx.Context, op *ops.Concat, operands []coded, result coded) *tile.Tensor {
	out, knownOut := result.constantCoding(c.OutType(0))
	var parts []*tile.Tensor
	for _, q := range operands {
		switch own, known := q.constantCoding(c.OutType(0)); {
		case q.codes.Len() == 0:
		case known && knownOut && own == out && x.activation.Name == "":
			parts = append(parts, q.codes)
		default:
			parts = append(parts, x.lookUp(c, nil, q, result))
		}
	}
	return quantized.Join(c.Graph, nonNegative(op.Axis, parts[0].Rank()), parts)
}

func (x qlinear) average(c *opx.Context, q, result coded) *tile.Tensor {
	g, images, last := c.Graph, q.codes, q.codes.Rank()-1
	if x.op.ChannelsLast {
		images = images.MoveDim(last, 1)
	}
	out, known := result.constantCoding(c.OutType(0))
	bounds, clips := x.clipIn(out.scale)
	window, even := averagingWindow(x.op.Float, images.Shape()[2:])
	if !known || !clips || !even || !quantized.CanPool(images, window) {
		return nil
	}
	var terms termList
	divisor := expr.Const(float64(out.scale * float32(intmath.Product(window.Kernel))))
	t := byteTerms{LeftZero: q.zero, ResultZero: result.zero, Scale: terms.compute(g, terms.arg(q.scale).Cast(tensor.Float32).Div(divisor))}
	t.Alpha, t.Activation = 1, pointwise.Activation{Name: pointwise.Clip.Name, Min: bounds.Min, Max: bounds.Max}
	if t.ResultZero == nil {
		t.ResultZero = c.Scalar(c.OutType(0), 0)
	}
	means := quantized.SumPool(g, images, window, t)
	if x.op.ChannelsLast {
		return means.MoveDim(1, last)
	}
	return means
}

// averagingWindow also reports whether every mean is over as many elements as the kernel has.
func averagingWindow(op ir.Op, field []int) (w quantized.Window, even bool) {
	if slices.Contains(field, 0) {
		return w, false
	}
	pool, ok := op.(*ops.AveragePool)
	if !ok {
		return quantized.Window(ops.Window{}.Resolve(field, field)), true
	}
	w = quantized.Window(pool.Resolve(field, pool.KernelShape))
	for d, size := range field {
		beyond := (w.Output[d]-1)*w.Strides[d] + (w.Kernel[d]-1)*w.Dilations[d] + 1 - w.PadsBefore[d] - size
		if beyond > w.PadsAfter[d] || !pool.CountIncludePad && max(w.PadsBefore[d], beyond) > 0 {
			return w, false
		}
	}
	return w, true
}

// maxPoolOfCodes uses the host's kernel for 8-bit tensors. It returns nil if that does not apply.
func maxPoolOfCodes(c *opx.Context, op *ops.MaxPool) *tile.Tensor {
	if !c.Graph.Target().IsHost() || !c.InType(0).IsInteger() || c.HasOut(1) {
		return nil
	}
	window := quantized.Window(op.Resolve(c.InShape(0)[2:], op.KernelShape))
	if !quantized.CanPool(c.In(0), window) {
		return nil
	}
	return quantized.MaxPool(c.Graph, c.In(0), window)
}
