// Package epilogue is what a convolution or product does last, while its sums are at hand.
package epilogue

import (
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/tensor"
)

// KernelActivation returns an activation, which has been checked, for kernels of float32.
func KernelActivation(a pointwise.Activation) kernel.Activation {
	switch {
	case a.Name == "":
		return nil
	case a.IsClip():
		return kernel.Clip{Min: a.Min, Max: a.Max}
	}
	return elementwise.NewUnary[float32](a.Expr(tensor.Float32, expr.Arg(0)))
}
