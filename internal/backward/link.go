package backward

import (
	"sync"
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
