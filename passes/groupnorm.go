package passes

import (
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// The rules here are for the host. A simulated target composes these norms of smaller steps, and would gain little.

// recogniseGroupNorm finds an instance normalisation of an image reshaped to [batch, group, rest], and then
// reshaped back. Those reshapes would each copy a channels-last image.
func recogniseGroupNorm(e *editor, n *ir.Node) bool {
	if e.ScarceMemory || !reshapes(n) {
		return false
	}
	norm := e.sole(n.Inputs[0])
	op, ok := opOf[*ops.InstanceNormalization](norm)
	if !ok || !described(norm) || !reshapes(norm.Inputs[0].Producer) || !norm.Inputs[1].IsConstant() || !norm.Inputs[2].IsConstant() {
		return false
	}
	x := norm.Inputs[0].Producer.Inputs[0]
	image, grouped := x.Info.Shape, norm.Inputs[0].Info.Shape
	if len(image) < 3 || len(grouped) != 3 || !grouped[0].Equal(image[0]) || !slices.EqualFunc(image, n.Outputs[0].Info.Shape, ir.Dim.Matches) {
		return false
	}
	channels, _ := image[1].Int()
	groups, _ := grouped[1].Int()
	if channels < 1 || groups < 1 || channels%groups != 0 || !e.mayFill(2*channels) {
		return false
	}
	byChannel := func(v *ir.Value) *ir.Value {
		values := make([]float64, 0, channels)
		for _, value := range v.Info.Const.Float64s() {
			values = append(values, slices.Repeat([]float64{value}, channels/groups)...)
		}
		return e.floats(v.Name, v.Info.DType, values, channels)
	}
	e.become(n, norm, &forms.GroupNorm{Groups: groups, Epsilon: op.Epsilon}, x, byChannel(norm.Inputs[1]), byChannel(norm.Inputs[2]))
	e.reinfer(n)
	return true
}

// extendGroupNorm gives an instance or group normalisation the scale, bias or activation that follows it.
func extendGroupNorm(e *editor, n *ir.Node) bool {
	if e.ScarceMemory {
		return false
	}
	for y, scale := range operands(n, pointwise.Mul) {
		if norm, op := e.groupNormBefore(n, y); op != nil && isPerChannel(scale, y) && isOnes(norm.Inputs[1]) && isZeros(norm.Inputs[2]) {
			return e.become(n, norm, op, norm.Inputs[0], e.flattened(n, scale), norm.Inputs[2])
		}
	}
	for y, bias := range operands(n, pointwise.Add) {
		if norm, op := e.groupNormBefore(n, y); op != nil && isPerChannel(bias, y) && isZeros(norm.Inputs[2]) {
			return e.become(n, norm, op, norm.Inputs[0], norm.Inputs[1], e.flattened(n, bias))
		}
	}
	activation, ok := activationOf(n)
	if !ok {
		return false
	}
	norm, op := e.groupNormBefore(n, n.Inputs[0])
	if op == nil {
		return false
	}
	op.Activation = activation
	return e.become(n, norm, op, slices.Clone(norm.Inputs)...)
}

// groupNormBefore returns the normalisation without an activation that gives y to n alone, and a copy of its op.
func (e *editor) groupNormBefore(n *ir.Node, y *ir.Value) (*ir.Node, *forms.GroupNorm) {
	norm := e.sole(y)
	if norm == nil || !described(norm) || !sameType(y, n.Outputs[0]) {
		return nil, nil
	}
	op, ok := forms.AsGroupNorm(norm.Op)
	if !ok || op.Activation.Name != "" {
		return nil, nil
	}
	return norm, op
}

// isPerChannel reports whether v has an element for each of an image's channels, whose number is known.
func isPerChannel(v, image *ir.Value) bool {
	_, known := image.Info.Shape[1].Int()
	return known && variesOnlyAlong(v, image.Info.Shape, 1)
}

// flattened returns v, which has a known number of elements, as a vector.
func (e *editor) flattened(current *ir.Node, v *ir.Value) *ir.Value {
	if v.IsConstant() {
		return e.vector(v)
	}
	count, _ := v.Info.Shape.Len().Int()
	return e.reshape(current, v, count)
}

func isZeros(v *ir.Value) bool {
	return v.IsConstant() && !slices.ContainsFunc(v.Info.Const.Float64s(), func(x float64) bool { return x != 0 })
}
