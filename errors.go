package inlay

import (
	"fmt"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
)

// ErrClosed is what a Session and its States return after Close, and a State after its own.
var ErrClosed = errors.New("the Session is closed")

// UnsupportedError lists all the operators that keep a model from opening.
//
// Errors that one node causes are an *[ir.NodeError], and a model too large for
// a simulated device gives an *engine.OutOfMemoryError.
type UnsupportedError struct {
	// Source is the model's file.
	Source    string
	Operators []ir.OpType
}

func (e *UnsupportedError) Error() string {
	names := make([]string, len(e.Operators))
	for i, t := range e.Operators {
		names[i] = fmt.Sprintf("%q", t)
	}
	return e.Source + ": unsupported operators: " + strings.Join(names, ", ") + opdef.Advice(e.Operators)
}

// LimitError says that a run would take Need bytes, which is more than the Limit set by [Limits.Memory].
type LimitError = devicex.LimitError

// InputError says that an input is missing, unknown, not of the type that the model declares, or too long for it.
type InputError struct {
	Input string
	Err   error
}

func (e *InputError) Error() string { return fmt.Sprintf("input %q: %v", e.Input, e.Err) }

func (e *InputError) Unwrap() error { return e.Err }
