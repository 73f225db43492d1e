package forms

import (
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// GroupNorm is an instance or group normalisation, and then an activation.
type GroupNorm struct {
	// Groups is 0 if each channel is a group.
	Groups     int
	Epsilon    float32
	Activation pointwise.Activation
}

// AsGroupNorm returns a copy of a normalisation by channels or groups of them, if it asks for no more than float32.
func AsGroupNorm(op ir.Op) (*GroupNorm, bool) {
	switch op := op.(type) {
	case *ops.InstanceNormalization:
		return &GroupNorm{Epsilon: op.Epsilon}, true
	case *ops.GroupNormalization:
		return &GroupNorm{Groups: op.Groups, Epsilon: op.Epsilon}, op.StashType != tensor.Float64
	case *GroupNorm:
		return new(*op), true
	}
	return nil, false
}

func (*GroupNorm) Type() ir.OpType { return private("GroupNorm") }

// InPlacePriority offers the input, whose statistics are complete before any of it is written.
func (*GroupNorm) InPlacePriority(input int) float64 { return float64(max(1-input, 0)) }

func (op *GroupNorm) Infer(c *ir.Inference) error {
	plain := ops.GroupNormalization{Groups: max(op.Groups, 1)}
	return plain.Infer(c)
}
