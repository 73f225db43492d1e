package forms

import (
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// RoundingLSTM takes its input and each hidden state to 8 bits before they are multiplied.
type RoundingLSTM struct{ *ops.Recurrent }

func (*RoundingLSTM) Type() ir.OpType { return private("RoundingLSTM") }
