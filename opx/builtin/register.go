// Package builtin registers an Opx for each op of package ops, and for those that
// only the compiler makes. It exports nothing, and package lowering imports it.
//
// A family of operators has the same file name here as in package ops.
package builtin

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/opx"
)

// register gives a creator to the operators whose op is a T. They are the types
// listed, or else the one that a zero T reports.
func register[T any, Op interface {
	*T
	ir.Op
}](create func(op Op) opx.Opx, types ...ir.OpType) {
	if len(types) == 0 {
		types = []ir.OpType{Op(new(T)).Type()}
	}
	for _, t := range types {
		opx.Register(t, func(op ir.Op) opx.Opx { return create(op.(Op)) })
	}
}

// registerGrow is register for an Opx that has no say in layouts.
func registerGrow[T any, Op interface {
	*T
	ir.Op
}](grow func(c *opx.Context, op Op) error, types ...ir.OpType) {
	register(func(op Op) opx.Opx { return growOnly{grow: func(c *opx.Context) error { return grow(c, op) }} }, types...)
}

type growOnly struct {
	opx.Base
	grow func(c *opx.Context) error
}

func (x growOnly) Grow(c *opx.Context) error { return x.grow(c) }

// registerHost is register for an operator that always runs on the host.
func registerHost[T any, Op interface {
	*T
	ir.Op
}](run func(call *opx.HostCall, op Op) error, types ...ir.OpType) {
	register(func(op Op) opx.Opx { return hostOnly{run: func(call *opx.HostCall) error { return run(call, op) }} }, types...)
}

type hostOnly struct {
	opx.Base
	run func(call *opx.HostCall) error
}

func (hostOnly) Grow(*opx.Context) error              { return errors.New("it runs only on the host") }
func (hostOnly) OnHost(*opx.Context) bool             { return true }
func (x hostOnly) RunOnHost(call *opx.HostCall) error { return x.run(call) }
