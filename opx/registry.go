package opx

import (
	"sync"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
)

// Creator makes the Opx for an op.
type Creator func(op ir.Op) Opx

var (
	registryMutex sync.RWMutex
	creators      = map[ir.OpType]Creator{}
)

// Register gives an operator its creator. It panics if the operator has one.
// An operator that model files are to use goes through inlay.Register instead.
func Register(t ir.OpType, create Creator) {
	registryMutex.Lock()
	defer registryMutex.Unlock()
	if _, taken := creators[t]; taken {
		panic("opx: " + t.String() + " is registered twice")
	}
	creators[t] = create
}

// Registered reports whether an operator has a creator.
func Registered(t ir.OpType) bool {
	registryMutex.RLock()
	defer registryMutex.RUnlock()
	_, ok := creators[t]
	return ok
}

// For returns a new Opx for an op.
func For(op ir.Op) (Opx, error) {
	registryMutex.RLock()
	create, ok := creators[op.Type()]
	registryMutex.RUnlock()
	if !ok {
		return nil, errors.Errorf("operator %v has no Opx", op.Type())
	}
	return create(op), nil
}
