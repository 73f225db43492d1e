package passes

import (
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// This file keeps large weights of 16 bits in that size where they are cast to float32. Folding
// leaves such a Cast if all its readers can do without, and once fusions are done they take it in.

// isLargeWeight reports whether v is worth keeping in 16 bits. A vector is not, since fusions read its values.
func isLargeWeight(v *ir.Value) bool {
	count, known := v.Info.Shape.Len().Int()
	return known && v.Info.Rank() > 1 && count > smallBytes/tensor.Float32.Size()
}

// widenedWeight returns the large tensor of 16 bits that v is cast from, or nil.
func widenedWeight(v *ir.Value) *ir.Value {
	if !isOp[*ops.Cast](v.Producer) || v.Info.DType != tensor.Float32 {
		return nil
	}
	if source := v.Producer.Inputs[0]; isHalf(source) && isLargeWeight(source) {
		return source
	}
	return nil
}

// takesHalfWeights reports whether an input of a node in float32 may have 16 bits.
func takesHalfWeights(n *ir.Node, input int) bool {
	if !described(n) {
		return false
	}
	switch n.Op.(type) {
	case *ops.MatMul, *forms.MatMul, *ops.Gemm:
		return input == 1
	case *ops.Gather:
		return input == 0
	}
	// The kernels for depthwise and other narrow groups read only float32, and few weights.
	conv, ok := forms.AsConv(n.Op)
	if !ok || input != 1 {
		return false
	}
	outputs, known := n.Inputs[1].Info.Shape[0].Int()
	return known && (conv.Group == 1 || outputs/conv.Group >= kernel.Panel)
}

func (r *run) narrow(g *ir.Graph) {
	if r.Float32Arithmetic && readsHalves(g) {
		r.sweep(g, undescribed, takeInCast)
	}
}

// takeInCast moves the Cast of a weight past a view or a Gather, and into a product.
func takeInCast(e *editor, n *ir.Node) bool {
	input := 1
	if rearranges(n) || isOp[*ops.Gather](n) {
		input = 0
	}
	if n.Input(input) == nil || !rearranges(n) && !takesHalfWeights(n, input) {
		return false
	}
	weight := widenedWeight(n.Inputs[input])
	if weight == nil || !e.isStatic(weight) && !isViewOfConstant(weight) {
		return false
	}
	inputs := slices.Clone(n.Inputs)
	inputs[input] = weight
	if input == 0 {
		moved := e.add(n, n.Op, inputs...)
		moved.Info = ir.TensorInfo(weight.Info.DType, n.Outputs[0].Info.Shape)
		return e.become(n, n, castTo(tensor.Float32), moved)
	}
	if matmul, ok := forms.AsMatMul(n.Op); ok {
		return e.become(n, n, matmul, inputs...)
	}
	conv, ok := forms.AsConv(n.Op)
	return ok && e.become(n, n, conv, inputs...)
}

func isViewOfConstant(v *ir.Value) bool {
	for views := 0; views < maxViews && isOp[ir.Viewer](v.Producer); views++ {
		v = v.Producer.Inputs[0]
	}
	return v.IsConstant()
}

// rearranges reports whether n, which may be nil, only views all of its first input in another shape or order.
func rearranges(n *ir.Node) bool { return reshapes(n) || isOp[*ops.Transpose](n) }
