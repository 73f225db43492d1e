package backward

import (
	"context"
	"sync"

	"github.com/inlay/inlay/ir"
)

// This file keeps gradients out of a program that only infers.

// Opxs is set by package builtin. The linker drops a method that nothing calls, and with it all that the method would register.
var Opxs interface{ RegisterGradients() }

var registration sync.Once

// RegisterOpxs must be called before a gradient is lowered.
func RegisterOpxs() {
	if Opxs != nil {
		registration.Do(Opxs.RegisterGradients)
	}
}

// Differentiate serves ONNX's Gradient operator, and is set by package train. It appends to g
// the gradients of the sum of its first output for some of its inputs, and gives nil for zeros.
var Differentiate func(ctx context.Context, g *ir.Graph, inputs []*ir.Value) ([]*ir.Value, error)
