package pointwise

import (
	"math"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/tensor"
)

// Activation is a function that a convolution or product applies to its result. The zero value is none.
type Activation struct {
	// Name is "Clip", "SiLU", "GeluTanh" or that of a fusable function.
	Name string
	// Min and Max are Clip's bounds, and may be infinite. Relu is a Clip.
	Min, Max float32
	// Alpha and Beta are the function's attributes of those names.
	Alpha, Beta float32
}

// namedActivations go by names of their own, although ONNX writes them with an attribute.
var namedActivations = map[string]Op{
	"SiLU":     {Name: Swish.Name, Alpha: 1},
	"GeluTanh": {Name: Gelu.Name, Approximate: true},
}

// Activation returns the op as an activation, if it is one. A Clip is not, since its bounds are inputs.
func (op Op) Activation() (Activation, bool) {
	if op.Function() == Relu {
		return Activation{Name: Clip.Name, Max: float32(math.Inf(1))}, true
	}
	for name, named := range namedActivations {
		if op == named {
			return Activation{Name: name}, true
		}
	}
	a := Activation{Name: op.Name, Alpha: op.Alpha, Beta: op.Beta}
	return a, op.Function().fusable && a.op() == op
}

func (a Activation) op() Op {
	if op, ok := namedActivations[a.Name]; ok {
		return op
	}
	return Op{Name: a.Name, Alpha: a.Alpha, Beta: a.Beta}
}

// IsClip reports whether the activation only holds values to its bounds.
func (a Activation) IsClip() bool { return a.Name == Clip.Name }

// Check refuses an unknown name, and for integers anything but a Clip.
func (a Activation) Check(dtype tensor.DType) error {
	f := a.op().Function()
	if a.Name == "" || a.IsClip() || f != nil && f.fusable && dtype.IsFloat() {
		return nil
	}
	return errors.Errorf("there is no activation %q for %v", a.Name, dtype)
}

// Expr applies the activation to x, which is a float of the given type.
func (a Activation) Expr(dtype tensor.DType, x *expr.Expr) *expr.Expr {
	switch {
	case a.Name == "":
		return x
	case !a.IsClip():
		return a.op().Expr(dtype, x)
	}
	if !math.IsInf(float64(a.Min), -1) {
		x = x.Max(number(a.Min))
	}
	if !math.IsInf(float64(a.Max), 1) {
		x = x.Min(number(a.Max))
	}
	return x
}
