package conv

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Tail is what a convolution or product does last, while its sums are at hand:
// the result is Activation(Alpha × sums + Bias + Residual). The zero value does nothing.
type Tail struct {
	// Alpha is 1 if nil. For integers it must be whole.
	Alpha *float32
	// Bias is a vector over the output's channels or columns, and Residual has
	// the output's shape. Both have its type, and either may be nil.
	Bias, Residual *tile.Tensor
	Activation     Activation
	// MayOverwrite lets the result take the residual's place where that is cheaper.
	MayOverwrite bool
}

// Activation is an elementwise function. Its fields are:
//
//	Name        string  // "" for none, "Clip", "SiLU", "GeluTanh", or an ONNX activation such as "Gelu" or "LeakyRelu"
//	Min, Max    float32 // Clip's bounds, which may be infinite
//	Alpha, Beta float32 // the ONNX attributes of those names, with no defaults
//
// Integers can only be clipped.
type Activation pointwise.Activation

// An ending is the part of a tail that a vertex holds.
type ending struct {
	alpha      float32
	activation kernel.Activation
	// wide is the activation for sums of float64.
	wide elementwise.Unary[float64]
	// accumulates is set if the output holds the residual.
	accumulates bool
	// biasFollowsBatch is set if the operands were swapped, so that the bias is [group, batch].
	biasFollowsBatch bool
}

var noEnding = ending{alpha: 1}

// operands are those of one convolution or product. A convolution's bias is [group, channel].
type operands struct {
	in, weights, bias, residual *tile.Tensor
	ending
	mayOverwrite bool
}

func checkOperand(name string, t *tile.Tensor, dtype tensor.DType, shape ...int) error {
	if t == nil || t.DType() != dtype || !slices.Equal(t.Shape(), shape) {
		return errors.Errorf("%s must be %v%v, not %v", name, dtype, slices.Clone(shape), t)
	}
	return nil
}

// operands checks the tail against an output.
func (t Tail) operands(in, weights *tile.Tensor, dtype tensor.DType, shape []int, channels int) (operands, error) {
	o := operands{in: in, weights: weights, bias: t.Bias, residual: t.Residual, ending: noEnding}
	activation := pointwise.Activation(t.Activation)
	if err := activation.Check(dtype); err != nil {
		return o, err
	}
	o.activation = epilogue.KernelActivation(activation)
	if dtype == tensor.Float64 {
		o.wide = elementwise.NewUnary[float64](activation.Expr(dtype, expr.Arg(0)))
	}
	if t.Alpha != nil {
		o.alpha = *t.Alpha
	}
	if dtype.IsInteger() && float32(int64(o.alpha)) != o.alpha {
		return o, errors.Errorf("alpha is %v, but must be whole for %v", o.alpha, dtype)
	}
	if t.Bias != nil {
		if err := checkOperand("the bias", t.Bias, dtype, channels); err != nil {
			return o, err
		}
	}
	if t.Residual == nil {
		return o, nil
	}
	o.mayOverwrite = t.MayOverwrite && t.Residual.IsWritable() && !t.Residual.SharesStorage(in) &&
		!t.Residual.SharesStorage(weights) && (t.Bias == nil || !t.Residual.SharesStorage(t.Bias))
	return o, checkOperand("the residual", t.Residual, dtype, shape...)
}

// isIdentity reports whether the tail leaves the sums as they are.
func (o *operands) isIdentity() bool {
	return o.bias == nil && o.residual == nil && o.alpha == 1 && o.activation == nil
}

// overwrite returns the residual to serve as the output.
func (o *operands) overwrite() (out *tile.Tensor) {
	out, o.residual, o.accumulates = o.residual, nil, true
	return out
}

// connect connects an output.
func (e *ending) connect(out *tile.Tensor) tile.Connection {
	if e.accumulates {
		return tile.InOut(out)
	}
	return tile.Out(out)
}

// The operands of this package's vertices. Each has only as many as it needs.
const (
	outOperand = iota
	biasOperand
	residualOperand
	scratchOperand
	inOperand
	weightsOperand
	inMetadataOperand
	weightsMetadataOperand
)

// residualOf returns the operand that holds the residual, which has no Data if there is none.
func (e *ending) residualOf(o []tile.Operand) *tile.Operand {
	if e.accumulates {
		return &o[outOperand]
	}
	return &o[residualOperand]
}

// finish takes the sums for a run of the output from an index on, and stores the results.
func finish[T number](e *ending, o []tile.Operand, at *box, sums, spare []T) {
	out := &o[outOperand]
	if e.alpha != 1 {
		alpha := T(e.alpha)
		if out.DType.IsInteger() {
			alpha = T(int64(e.alpha))
		}
		for i := range sums {
			sums[i] *= alpha
		}
	}
	if bias := &o[biasOperand]; bias.Data != nil && e.biasFollowsBatch {
		addBatchBias(sums, spare, bias, *at, out.Shape[outLoop])
	} else if bias.Data != nil {
		addFrom(sums, spare, bias, dot(at[groupLoop:], bias.Strides))
	}
	if residual := e.residualOf(o); residual.Data != nil {
		addFrom(sums, spare, residual, dot(at[:], residual.Strides))
	}
	switch {
	case e.activation == nil:
	case sumType(out.DType) == tensor.Float32:
		e.activation.Apply(asFloat32(sums), asFloat32(sums))
	case out.DType == tensor.Float64:
		wide := raw.As[float64](raw.Bytes(sums))
		e.wide.Apply(wide, wide)
	default:
		bounds := e.activation.(kernel.Clip)
		for i, x := range sums {
			// Whatever the function leaves alone stays exact, even where float64 cannot hold it.
			if y := min(max(float64(x), float64(bounds.Min)), float64(bounds.Max)); y != float64(x) {
				sums[i] = T(y)
			}
		}
	}
	narrow(out, dot(at[:], out.Strides), sums)
}

// addBatchBias adds one number to each group's channels in a run of sums.
func addBatchBias[T number](sums, spare []T, bias *tile.Operand, at box, channels int) {
	for group, n := at[groupLoop], channels-at[outLoop]; len(sums) > 0; group, n = group+1, channels {
		widen(spare[:1], bias, group*bias.Strides[0]+at[batchLoop]*bias.Strides[1])
		n = min(n, len(sums))
		for i := range n {
			sums[i] += spare[0]
		}
		sums = sums[n:]
	}
}
