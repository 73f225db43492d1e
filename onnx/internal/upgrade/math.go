package upgrade

import (
	"math"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx/internal/wire"
	"github.com/inlay/inlay/tensor"
)

// broadcastFromAxis handles a second operand that lines up with the first from
// a given axis, and not from the last.
func broadcastFromAxis(r *rewrite) {
	aligned := r.has("axis")
	if axis := take(r, "axis", int64(0)); take(r, "broadcast", int64(0)) != 0 && aligned {
		r.setInput(1, r.alignAt(r.input(1), r.input(0), axis))
	}
}

// alignAt appends sizes of 1 to v, so that its first axis meets the given axis of x.
func (r *rewrite) alignAt(v, x *ir.Value, axis int64) *ir.Value {
	if n, ok := v.Info.Shape.Len().Int(); v.Info.Ranked && ok && n == 1 {
		return v
	}
	if !v.Info.Ranked || !x.Info.Ranked {
		r.fail("in opset %d, broadcasting from an axis needs operands of known rank", r.opset)
		return v
	}
	rank := int64(x.Info.Rank())
	if axis < 0 {
		axis += rank
	}
	if axis < 0 || axis > rank-int64(v.Info.Rank()) {
		r.fail("%v does not broadcast to %v from axis %d", v.Info, x.Info, axis)
		return v
	}
	var axes []int64
	for a := int64(v.Info.Rank()); a < rank-axis; a++ {
		axes = append(axes, a)
	}
	if axes == nil {
		return v
	}
	return r.emit("Unsqueeze", nil, v, r.ints("axes", axes...))
}

func slopePerChannel(r *rewrite) {
	x, slope := r.input(0), r.input(1)
	if (!slope.Info.Ranked || slope.Info.Rank() == 1) && (!x.Info.Ranked || x.Info.Rank() > 1) {
		r.setInput(1, r.alignAt(slope, x, 1))
	}
}

func castByName(r *rewrite) {
	if name, ok := r.Attributes["to"].(string); ok {
		code := wire.DataTypeNamed(name)
		if code < 0 {
			r.fail("%q is no element type", name)
		}
		r.Attributes["to"] = int64(code)
	}
}

func clipBounds(r *rewrite) {
	r.atMost(1)
	limits := []float32{-math.MaxFloat32, math.MaxFloat32}
	for i, name := range []string{"min", "max"} {
		// From opset 6 the defaults are the limits of float32, whatever the type.
		if x := r.input(0); r.has(name) || r.opset >= 6 && x.Info.DType == tensor.Float64 {
			r.setInput(1+i, r.like(x, name, tensor.Scalar(take(r, name, limits[i]))))
		}
	}
}

// flattenFromAxis keeps the old meaning of axis: it and all later axes count as one.
func flattenFromAxis(r *rewrite) {
	x, axis := r.input(0), take(r, "axis", int64(1))
	rank := int64(x.Info.Rank())
	if axis == -1 || x.Info.Ranked && axis == rank-1 {
		r.Attributes["axis"] = int64(-1)
		return
	}
	shape := r.emit("Shape", nil, x)
	r.setInput(0, r.emit("Flatten", attributes{"axis": axis}, x))
	r.Attributes["axis"] = int64(-1)
	r.then(0, "Reshape", attributes{"allowzero": int64(1)}, shape)
}

func topK(r *rewrite) {
	r.atMost(1)
	r.require("k")
	r.setInput(1, r.ints("k", take(r, "k", int64(0))))
}

// negativeIndicesAreOff moves them past any depth, since they now count from the end.
func negativeIndicesAreOff(r *rewrite) {
	indices := r.toInt64(r.input(0))
	negative := r.emit("Less", nil, indices, r.constant("zero", tensor.Scalar[int64](0)))
	r.setInput(0, r.emit("Where", nil, negative, r.constant("off", tensor.Scalar[int64](math.MaxInt32)), indices))
}

func dftAxis(r *rewrite) {
	r.atMost(2)
	r.setInput(2, r.constant("axis", tensor.Scalar(take(r, "axis", int64(1)))))
}
