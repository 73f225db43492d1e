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

// computesOnCodes reports whether the device has kernels for all the common operators on 8-bit
// tensors. The host does. A simulated device has them only for plain products and convolutions.
func (r *run) computesOnCodes() bool { return !r.ScarceMemory }

// codedOperands is the nodes that dequantise the operands of a product.
type codedOperands struct {
	x, w *ir.Node
	// channelAxis is that of the weights' codes, which a matrix product may transpose.
	channelAxis int
}

// codedOperandsOf matches a Conv, MatMul or Gemm that is better done on codes.
func (r *run) codedOperandsOf(n *ir.Node) (o codedOperands, ok bool) {
	conv, convolves := forms.AsConv(n.Op)
	_, multiplies := forms.AsMatMul(n.Op)
	gemm, isGemm := n.Op.(*ops.Gemm)
	if !convolves && !multiplies && !isGemm || !described(n) {
		return o, false
	}
	weights := n.Inputs[1]
	switch turn, turns := opOf[*ops.Transpose](weights.Producer); {
	case convolves && conv.Group > 1 && !r.takesGroups(conv.Group, weights.Info.Shape), !convolves && weights.Info.Rank() != 2:
		return o, false
	case multiplies && turns && turn.Permutation(2)[0] == 1:
		weights = weights.Producer.Inputs[0]
	case multiplies, isGemm && !gemm.TransB:
		o.channelAxis = 1
	}
	o.x, o.w = dequantizing(n.Inputs[0], -1), dequantizing(weights, o.channelAxis)
	return o, o.x != nil && o.w != nil
}

// takesGroups leaves to float32 the groups that are too narrow for the integer product, unless they are depthwise.
func (r *run) takesGroups(groups int, weights ir.Shape) bool {
	const fewestChannels = 4
	depthwise := weights[0].Is(groups) && weights[1].Is(1)
	return r.computesOnCodes() && (depthwise || ir.Int(fewestChannels-1).Less(weights[1]))
}

// weightsKeptAsCodes returns the nodes that dequantise weights which fuseDequantizedOperands is yet to take.
func (r *run) weightsKeptAsCodes(g *ir.Graph) map[*ir.Node]bool {
	if !r.computesOnCodes() {
		return nil
	}
	kept := map[*ir.Node]bool{}
	for _, n := range g.Nodes {
		if o, ok := r.codedOperandsOf(n); ok && !o.x.Inputs[0].IsConstant() {
			kept[o.w] = true
		}
	}
	return kept
}

// fuseDequantizedOperands multiplies the codes of a product's operands, so that
// its weights are not dequantised in every run.
func fuseDequantizedOperands(e *editor, n *ir.Node) bool {
	o, ok := e.codedOperandsOf(n)
	if !ok || !o.w.Inputs[0].IsConstant() {
		return false
	}
	codes := o.w.Inputs[0]
	if channels := codes.Info.Const.Shape()[o.channelAxis]; int64(codes.Info.Const.Len()) > int64(channels)*maxExactDepth {
		return false
	}
	var scaled ir.Op
	if op, ok := forms.AsConv(n.Op); ok {
		scaled = &forms.ScaledConv{Conv: *op}
	} else if op, ok := forms.AsMatMul(n.Op); ok {
		scaled = &forms.ScaledMatMul{MatMul: *op}
		if o.channelAxis == 0 {
			codes = e.add(n, &ops.Transpose{}, codes)
		}
	} else {
		return false
	}
	scale := e.add(n, plain(pointwise.Mul), e.reshape(n, o.x.Inputs[1]), o.w.Inputs[1])
	return e.become(n, n, scaled, o.x.Inputs[0], codes, n.Input(forms.BiasInput), n.Input(forms.ResidualInput), o.x.Input(2), o.w.Input(2), scale)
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
