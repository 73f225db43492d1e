package forms

import (
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// IsProduct reports whether op sums products of floats, as a device does on its matrix unit.
//
//go:noinline
func IsProduct(op ir.Op) bool {
	switch op.(type) {
	case *ops.MatMul, *MatMul, *ops.Gemm, *ops.Einsum, *ops.MatMulNBits, *ops.MatMulBnb4, *ops.Recurrent,
		*ops.Conv, *Conv, *ops.ConvTranspose, *ops.MultiConv, *MultiConv,
		*Attention, *ops.Attention, *ops.MultiHeadAttention, *ops.GroupQueryAttention:
		return true
	}
	return false
}
