package ops

import (
	"math"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// A tape has what the Gradient methods of this package share.
type tape struct{ *ir.Backward }

// wants reports whether an input, which the node may not list, needs a gradient.
func (t tape) wants(input int) bool { return input < len(t.Wanted) && t.Wanted[input] }

// of applies a pointwise operator that has no attributes.
//
//go:noinline
func (t tape) of(f *pointwise.Function, operands ...*ir.Value) *ir.Value {
	return t.Apply(&Elementwise{Name: f.Name}, operands...)
}

// number returns a scalar of a value's type.
func (t tape) number(like *ir.Value, x float64) *ir.Value { return t.scalar(like.Info.DType, x) }

//go:noinline
func (t tape) scalar(dtype tensor.DType, x float64) *ir.Value {
	value, err := tensor.FromFloat64s(dtype, []float64{x})
	if err != nil {
		panic(err)
	}
	return t.Graph.Constant(t.Name+"/number", value)
}

// ints returns a constant vector, such as a list of axes.
//
//go:noinline
func (t tape) ints(values ...int) *ir.Value {
	wide := make([]int64, len(values))
	for i, n := range values {
		wide[i] = int64(n)
	}
	return t.Graph.Constant(t.Name+"/ints", tensor.Vector(wide...))
}

//go:noinline
func (t tape) shapeOf(v *ir.Value) *ir.Value { return t.Apply(&Shape{End: math.MaxInt}, v) }

// reshaped returns v in another value's shape.
//
//go:noinline
func (t tape) reshaped(v, like *ir.Value) *ir.Value {
	if haveOneShape(v, like) {
		return v
	}
	return t.Apply(&Reshape{AllowZero: true}, v, t.shapeOf(like))
}

// asScalar takes away the rank of a value of one element.
//
//go:noinline
func (t tape) asScalar(v *ir.Value) *ir.Value { return t.Apply(&Reshape{}, v, t.ints()) }

// zeros returns a broadcast of a value's type and shape.
//
//go:noinline
func (t tape) zeros(like *ir.Value) *ir.Value {
	return t.Apply(&Expand{}, t.number(like, 0), t.shapeOf(like))
}

// summed takes the gradient of a broadcast of a value to that of the value.
//
//go:noinline
func (t tape) summed(gradient, like *ir.Value) *ir.Value {
	if haveOneShape(gradient, like) {
		return gradient
	}
	return t.Apply(&backward.SumTo{}, gradient, t.shapeOf(like))
}

func haveOneShape(a, b *ir.Value) bool {
	return a.Info.Ranked && b.Info.Ranked && a.Info.Shape.Equal(b.Info.Shape)
}

// converted returns v in a type.
//
//go:noinline
func (t tape) converted(v *ir.Value, dtype tensor.DType) *ir.Value {
	if v.Info.DType == dtype {
		return v
	}
	return t.Apply(&Cast{To: dtype}, v)
}

// rankOf fails the gradient unless a value's rank is known.
//
//go:noinline
func (t tape) rankOf(v *ir.Value) int {
	if !v.Info.Ranked {
		panic(errors.Errorf("its gradient needs the rank of %q, which is known only at run time", v.Name))
	}
	return v.Info.Rank()
}

// output returns one of the node's outputs, which the node is made to give if it omits it.
//
//go:noinline
func (t tape) output(i int) *ir.Value {
	for len(t.Outputs) <= i {
		t.Outputs = append(t.Outputs, nil)
	}
	if t.Outputs[i] == nil {
		t.Outputs[i] = t.Graph.NewValue(t.Name+"/kept", &ir.Info{})
		t.Outputs[i].Producer = t.Node
		if err := t.Infer(); err != nil {
			panic(errors.Unwrap(err)) // the node is blamed once
		}
	}
	return t.Outputs[i]
}

// infos describes the node's inputs, with nil for those that it omits.
func (t tape) infos() []*ir.Info {
	infos := make([]*ir.Info, len(t.Inputs))
	for i, x := range t.Inputs {
		if x != nil {
			infos[i] = x.Info
		}
	}
	return infos
}

// positions counts from 0 up to a size, which has one element.
//
//go:noinline
func (t tape) positions(size *ir.Value) *ir.Value {
	return t.Apply(&Range{}, t.scalar(tensor.Int64, 0), size, t.scalar(tensor.Int64, 1))
}

// sizeOf returns that of an axis, which is not negative, as a list of one.
//
//go:noinline
func (t tape) sizeOf(v *ir.Value, axis int) *ir.Value {
	return t.Apply(&Shape{Start: axis, End: axis + 1}, v)
}

// takeSum returns the gradient that the first input has so far, for the caller to add to.
//
//go:noinline
func (t tape) takeSum() *ir.Value {
	sum := t.Sum
	if t.Sum = nil; sum == nil {
		return t.zeros(t.Inputs[0])
	}
	return sum
}
