package inlay

import (
	"slices"
	"sync"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
)

// Operator is a custom operator. docs/custom-operators.md walks through one.
//
// A panic in Parse, in the op's Infer, in its Opx or in its vertices becomes an
// *[ir.NodeError] from the call that led to it.
type Operator struct {
	// Type may be of any domain. It serves every version: see [Attributes.Opset].
	Type ir.OpType
	// A node must give the first MinInputs inputs, and may list up to MaxInputs
	// and MaxOutputs. Use math.MaxInt for any number.
	MinInputs, MaxInputs, MaxOutputs int
	// Parse makes the op of a node, whose Type must be the operator's. A node
	// with an attribute that Parse does not read is refused.
	Parse func(a *Attributes) (ir.Op, error)
	// NewOpx makes the Opx for an op that Parse made.
	NewOpx opx.Creator
}

var registering sync.Mutex

// Register adds an operator for all models that are opened afterwards. It is
// safe to call at any time, and fails if the type is built in or registered already.
func Register(o Operator) error {
	registering.Lock()
	defer registering.Unlock()
	if err := o.check(); err != nil {
		return errors.WithMessagef(err, "registering operator %q", o.Type)
	}
	// The Opx goes first, so that a model never finds the operator without it.
	opx.Register(o.Type, o.NewOpx)
	arity := opdef.Arity{Required: o.MinInputs, Inputs: o.MaxInputs, Outputs: o.MaxOutputs, Gaps: true}
	opdef.Define(o.Type, arity, func(a *opdef.Attributes) ir.Op {
		op, err := o.parse(a)
		a.Check(err)
		return op
	})
	return nil
}

func (o Operator) check() error {
	switch {
	case o.Type.Name == "" || o.Parse == nil || o.NewOpx == nil:
		return errors.New("it needs a name, Parse and NewOpx")
	case o.MinInputs < 0 || o.MaxInputs < o.MinInputs || o.MaxOutputs < 1:
		return errors.Errorf("it cannot have from %d to %d inputs and at most %d outputs", o.MinInputs, o.MaxInputs, o.MaxOutputs)
	case o.Type.Domain == "ai.onnx":
		return errors.New(`ONNX's own domain is written ""`)
	case o.Type.Domain == opdef.Internal:
		return errors.New("its domain is reserved")
	case onnx.Supported(o.Type) || opx.Registered(o.Type):
		return errors.New("it is built in or registered already")
	}
	return nil
}

func (o Operator) parse(a *opdef.Attributes) (op ir.Op, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			op, err = nil, errors.Errorf("panic in Parse: %v", cause)
		}
	}()
	if op, err = o.Parse(&Attributes{a}); err == nil && (op == nil || op.Type() != o.Type) {
		return nil, errors.Errorf("its Parse gave a %T, which is not an op of that type", op)
	}
	return op, err
}

// Attributes are those of one node, for [Operator.Parse]. An attribute of the
// wrong kind reads as if it were absent, and the node is refused once Parse returns.
type Attributes struct{ node *opdef.Attributes }

// Opset returns the version at which the model imports the operator's domain, or 0 if it does not.
func (a *Attributes) Opset() int { return a.node.Opset }

// Has reports whether the attribute is given. That does not count as reading it.
func (a *Attributes) Has(name string) bool { return a.node.Has(name) }

// Require refuses the node unless all the attributes are given.
func (a *Attributes) Require(names ...string) { a.node.Require(names...) }

// Int reads an integer.
func (a *Attributes) Int(name string, otherwise int) int { return a.node.Int(name, otherwise) }

// Float reads a float.
func (a *Attributes) Float(name string, otherwise float32) float32 {
	return a.node.Float(name, otherwise)
}

// Text reads a string.
func (a *Attributes) Text(name, otherwise string) string { return a.node.Text(name, otherwise) }

// Ints reads a list of integers, or returns nil.
func (a *Attributes) Ints(name string) []int { return a.node.Ints(name) }

// Floats reads a list of floats, or returns nil.
func (a *Attributes) Floats(name string) []float32 { return slices.Clone(a.node.Floats(name)) }

// Texts reads a list of strings, or returns nil.
func (a *Attributes) Texts(name string) []string { return a.node.Texts(name) }

// Tensor reads a tensor, or returns nil. It must not be changed, nor read once the Session is closed.
func (a *Attributes) Tensor(name string) *tensor.Tensor { return a.node.Tensor(name) }
