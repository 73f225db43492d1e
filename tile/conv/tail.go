package conv

import (
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Tail describes the epilogue of a convolution or product, which is fused into it:
// the result is Activation(Alpha × sums + Bias + Residual). The zero value does nothing.
type Tail struct {
	// Alpha is 1 if nil. For integers it must be whole.
	Alpha *float32
	// Bias is a vector over the output's channels or columns, and Residual has
	// the output's shape. Both have its type, and either may be nil.
	Bias, Residual *tile.Tensor
	Activation     Activation
	// MayOverwrite lets the result take the residual's place where that is cheaper.
	MayOverwrite bool
}

// Activation is an elementwise function. Its fields are:
//
//	Name        string  // "" for none, "Clip", "SiLU", "GeluTanh", or an ONNX activation such as "Gelu" or "LeakyRelu"
//	Min, Max    float32 // Clip's bounds, which may be infinite
//	Alpha, Beta float32 // the ONNX attributes of those names, with no defaults
//
// Integers can only be clipped.
type Activation pointwise.Activation

// operands are those of one convolution or product. A convolution's bias is [group, channel].
type operands struct {
	in, weights *tile.Tensor
	epilogue.Epilogue
	mayOverwrite bool
	// into is where the host is to put the result, or nil.
	into *tile.Tensor
}

// operands checks the tail against an output.
func (t Tail) operands(in, weights *tile.Tensor, dtype tensor.DType, shape []int, channels int) (operands, error) {
	e, err := epilogue.New(dtype, shape, channels, t.Alpha, t.Bias, t.Residual, pointwise.Activation(t.Activation))
	mayOverwrite := t.MayOverwrite && t.Residual != nil && t.Residual.IsWritable() && !t.Residual.SharesStorage(in) &&
		!t.Residual.SharesStorage(weights) && (t.Bias == nil || !t.Residual.SharesStorage(t.Bias))
	return operands{in: in, weights: weights, Epilogue: e, mayOverwrite: mayOverwrite}, err
}

// The operands of this package's vertices. Each has only as many as it needs.
const (
	scratchOperand = epilogue.Operands + iota
	inOperand
	weightsOperand
	inMetadataOperand
	weightsMetadataOperand
)
