package passes

import (
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// This file says how each operator takes part in the conversion to float16.

// startsFloat16 reports whether n is converted whatever its operands are: a product, or a look-up in a table of embeddings.
func startsFloat16(n *ir.Node) bool {
	switch n.Op.(type) {
	case *ops.MatMul, *forms.MatMul:
		// An outer product sums nothing. Exporters write positions times frequencies as one.
		left := n.Inputs[0].Info.Shape
		return len(left) > 0 && !left[len(left)-1].Is(1)
	case *ops.Einsum:
		return !slices.ContainsFunc(n.Inputs, func(v *ir.Value) bool { return v.Info.Rank() < 2 })
	case *ops.Gather, *forms.PanelGather:
		return n.Inputs[0].IsConstant() && isLargeWeight(n.Inputs[0])
	case *ops.Attention, *ops.MultiHeadAttention, *ops.GroupQueryAttention:
		// Their other outputs are caches, which would be converted whole, there and back, at every step.
		return !slices.ContainsFunc(n.Outputs[1:], func(v *ir.Value) bool { return v != nil })
	}
	return forms.IsProduct(n.Op)
}

func looksUp(n *ir.Node) bool { return isOp[*ops.Gather](n) || isOp[*forms.PanelGather](n) }

// followsFloat16 reports whether n is converted where its operands have been.
// Powers and sums are not, since their results leave the range of float16 so soon.
func followsFloat16(n *ir.Node) bool {
	switch op := n.Op.(type) {
	case *ops.Elementwise:
		squares := is(n, pointwise.Mul) && n.Inputs[0] == n.Inputs[1]
		return isContinuous(n) && !squares && !slices.Contains(steepFunctions, pointwise.Op(*op).Function())
	case *ops.Reduce:
		return op.Name == "ReduceMean" || op.Name == "ReduceMax" || op.Name == "ReduceMin"
	case *ops.Cumulative, *ops.DequantizeLinear, *forms.PackedMatMul:
		return false
	case *forms.MatMul, *forms.GroupNorm, *ops.RotaryEmbedding, *ops.MicrosoftRotaryEmbedding:
		return true
	}
	return isContinuous(n) || onlyMoves(n)
}

var steepFunctions = []*pointwise.Function{pointwise.Pow, pointwise.Exp, pointwise.Reciprocal, pointwise.Sinh, pointwise.Cosh, pointwise.Tan}

// keepsType reports whether an input stays float32 in a node that is converted.
func keepsType(n *ir.Node, input int) bool {
	switch n.Op.(type) {
	case *ops.Resize, *ops.Dropout:
		return input > 0 // coordinates, scales and the ratio
	case *ops.BatchNormalization:
		return input > 0 // a variance may be far out of range
	case *ops.MatMulNBits, *ops.MatMulBnb4:
		return input == 2 || input == 3 // scales and zero points
	case *forms.Attention:
		return input == 4 // the mask
	case *ops.Attention:
		return input == 3
	case *ops.MultiHeadAttention:
		return input == 5
	}
	return false
}

// takesAnyFloat reports whether n gives the same for a float16 operand as for that operand in float32.
func takesAnyFloat(n *ir.Node) bool {
	switch n.Op.(type) {
	case *ops.Cast, *ops.ArgMax, *ops.Shape, *ops.Size, *forms.Dims:
		return true
	}
	return false
}

// restoresRange reports whether n's results are of ordinary size, however large or small its operands are.
func restoresRange(n *ir.Node) bool {
	switch n.Op.(type) {
	case *ops.Softmax, *ops.LayerNormalization, *ops.RMSNormalization, *ops.InstanceNormalization, *ops.GroupNormalization,
		*forms.GroupNorm, *ops.LpNormalization, *ops.MeanVarianceNormalization:
		return true
	}
	return is(n, pointwise.Sigmoid) || is(n, pointwise.Tanh)
}

// isBound reports whether an input only limits the result. A huge one may then be infinite.
func isBound(n *ir.Node, input int) bool { return is(n, pointwise.Clip) && input > 0 }

// isBias reports whether an input is added to a sum of products, which dwarfs it if it is tiny.
func isBias(n *ir.Node, input int) bool {
	switch n.Op.(type) {
	case *forms.MatMul, *forms.Conv, *ops.Conv, *ops.ConvTranspose, *ops.Gemm, *ops.LayerNormalization:
		return input == forms.BiasInput
	}
	return false
}

// mayAddEpsilon reports whether a tiny operand of n leaves its result of ordinary size.
func mayAddEpsilon(n *ir.Node) bool {
	return isOp[*ops.Elementwise](n) && !is(n, pointwise.Mul) && !is(n, pointwise.Div)
}

// exactValues finds the floats from which elementwise arithmetic makes integers, such as sizes and indices.
func (r *run) exactValues(g *ir.Graph) map[*ir.Value]bool {
	exact := map[*ir.Value]bool{}
	for _, n := range slices.Backward(g.Nodes) {
		r.visit(n)
		cast, casts := n.Op.(*ops.Cast)
		passesOn := (isOp[*ops.Elementwise](n) || onlyMoves(n)) && exact[output(n)]
		if passesOn || casts && cast.To.IsInteger() || isOp[*ops.Range](n) {
			for _, v := range n.Inputs {
				if isFloat32(v) {
					exact[v] = true
				}
			}
		}
	}
	return exact
}

// isFloat32 reports whether v, which may be nil, is a tensor of float32.
func isFloat32(v *ir.Value) bool {
	return v != nil && v.Info.Kind == ir.KindTensor && v.Info.DType == tensor.Float32
}
