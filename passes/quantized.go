package passes

import (
	"math"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// fuseIntegerProductScale takes in the Cast and Mul that follow a MatMulInteger
// in a dynamically quantised model. The rest of the epilogue then fuses as for a MatMul.
func fuseIntegerProductScale(e *editor, n *ir.Node) bool {
	for x, scale := range operands(n, pointwise.Mul) {
		if _, casts := opOf[*ops.Cast](e.sole(x)); !casts || x.Info.DType != tensor.Float32 || !sameType(x, n.Outputs[0]) {
			continue
		}
		main := e.sole(x.Producer.Inputs[0])
		if op, ok := opOf[*ops.QuantizedProduct](main); ok && op.Name == "MatMulInteger" && described(main) && main.Inputs[1].Info.Rank() == 2 {
			scaled := &forms.ScaledMatMul{MatMul: forms.MatMul{Alpha: 1}}
			return e.become(n, main, scaled, main.Inputs[0], main.Inputs[1], nil, nil, main.Input(2), main.Input(3), scale)
		}
	}
	return false
}

// maxExactDepth is the most products of bytes whose sum is sure to fit int32.
const maxExactDepth = math.MaxInt32 / (255 * 255)

// fuseDequantizedOperands multiplies the codes of a product's operands, so that
// its weights are not dequantised in every run.
func fuseDequantizedOperands(e *editor, n *ir.Node) bool {
	var scaled ir.Op
	weights, channelAxis, transposed := n.Input(1), 0, false
	if op, ok := forms.AsConv(n.Op); ok && op.Group == 1 {
		scaled = &forms.ScaledConv{Conv: *op}
	}
	if op, ok := forms.AsMatMul(n.Op); ok && weights.Info.Rank() == 2 {
		scaled, channelAxis = &forms.ScaledMatMul{MatMul: *op}, 1
		if turn, ok := opOf[*ops.Transpose](weights.Producer); ok && turn.Permutation(2)[0] == 1 {
			weights, channelAxis, transposed = weights.Producer.Inputs[0], 0, true
		}
	}
	if scaled == nil {
		return false
	}
	x, w := dequantizing(n.Inputs[0], -1), dequantizing(weights, channelAxis)
	if x == nil || w == nil || !w.Inputs[0].IsConstant() {
		return false
	}
	codes := w.Inputs[0]
	if channels := codes.Info.Const.Shape()[channelAxis]; int64(codes.Info.Const.Len()) > int64(channels)*maxExactDepth {
		return false
	}
	if transposed {
		codes = e.add(n, &ops.Transpose{}, codes)
	}
	scale := e.add(n, plain(pointwise.Mul), e.reshape(n, x.Inputs[1]), w.Inputs[1])
	return e.become(n, n, scaled, x.Inputs[0], codes, n.Input(forms.BiasInput), n.Input(forms.ResidualInput), x.Input(2), w.Input(2), scale)
}

// dequantizing returns the node that takes bytes to the float32 v, if it has one
// scale or one for each index along the axis, which may be -1 for none.
func dequantizing(v *ir.Value, axis int) *ir.Node {
	n := v.Producer
	op, ok := opOf[*ops.DequantizeLinear](n)
	if !ok || !described(n) || op.BlockSize != 0 || v.Info.DType != tensor.Float32 {
		return nil
	}
	codes, scale := n.Inputs[0].Info, n.Inputs[1].Info
	if codes.DType != tensor.Int8 && codes.DType != tensor.Uint8 || scale.DType != tensor.Float32 || scale.Rank() > 1 {
		return nil
	}
	if own, err := infer.Axis(op.Axis, codes.Rank()); scale.Shape.Len().Is(1) || err == nil && own == axis {
		return n
	}
	return nil
}
