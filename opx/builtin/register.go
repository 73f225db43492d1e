// Package builtin registers the Opxs of package ops, and of the ops that only
// the compiler makes. It exports nothing, and package lowering imports it.
//
// A family of operators has the same file name here as in package ops.
package builtin

import (
	"reflect"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/opx"
)

// register gives a creator to the operators whose op is an Op, which is a pointer.
//
// All pointer types share one copy of this function and of those like it, unless it is inlined.
// Their work is left to registerLike, since each generic function on the way keeps a table of types for every Op.
//
//go:noinline
func register[Op ir.Op](create func(op Op) opx.Opx) {
	registerLike(*new(Op), func(op ir.Op) opx.Opx { return create(op.(Op)) })
}

// registerLike gives a creator to the operators whose op has the Go type of a nil pointer. They
// are those defined to give one, or else the one that a zero op reports.
func registerLike(none ir.Op, create func(op ir.Op) opx.Opx) {
	goType := reflect.TypeOf(none)
	types := opdef.TypesOf(goType)
	if len(types) == 0 {
		types = []ir.OpType{reflect.New(goType.Elem()).Interface().(ir.Op).Type()}
	}
	for _, t := range types {
		opx.Register(t, create)
	}
}

// registerGrow is register for an Opx that has no say in layouts.
//
//go:noinline
func registerGrow[Op ir.Op](grow func(c *opx.Context, op Op) error) {
	registerLike(*new(Op), func(op ir.Op) opx.Opx {
		return growOnly{grow: func(c *opx.Context) error { return grow(c, op.(Op)) }}
	})
}

type growOnly struct {
	opx.Base
	grow func(c *opx.Context) error
}

func (x growOnly) Grow(c *opx.Context) error { return x.grow(c) }

// registerFallback is register for an operator that always runs between segments.
//
//go:noinline
func registerFallback[Op ir.Op](run func(call *opx.HostCall, op Op) error) {
	registerLike(*new(Op), func(op ir.Op) opx.Opx {
		return fallbackOnly{run: func(call *opx.HostCall) error { return run(call, op.(Op)) }}
	})
}

type fallbackOnly struct {
	opx.Base
	run func(call *opx.HostCall) error
}

func (fallbackOnly) Grow(*opx.Context) error {
	return errors.New("it runs only between segments, so it cannot be applied within another operator")
}
func (fallbackOnly) OnHost(*opx.Context) bool             { return true }
func (x fallbackOnly) RunOnHost(call *opx.HostCall) error { return x.run(call) }
