// Package forms has the ops that only the compiler makes. They are no part of the
// API, so they can change with the passes that make them and the Opxs that lower them.
package forms

import (
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
)

func private(name string) ir.OpType { return ir.OpType{Domain: opdef.Internal, Name: name} }
