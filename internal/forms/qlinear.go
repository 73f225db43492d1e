package forms

import (
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// QLinear applies an activation before it quantises. Its float operator may be Identity.
type QLinear struct {
	ops.QLinear
	Activation pointwise.Activation
}

func (*QLinear) Type() ir.OpType { return private("QLinear") }
