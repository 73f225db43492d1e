// Package opdef is the registry of the operators that model files may use: how
// many inputs each takes, and how a node's attributes become an op.
package opdef

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"sync"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// The operator domains.
const (
	ML        = "ai.onnx.ml"
	Graphcore = "ai.graphcore"
	Microsoft = "com.microsoft"
	Training  = "ai.onnx.preview.training"
	// Internal holds the ops that only the compiler makes.
	Internal = "inlay"
)

// Standard returns the type of an operator in ONNX's own domain.
func Standard(name string) ir.OpType { return ir.OpType{Name: name} }

// Many stands for any number of inputs or outputs.
const Many = math.MaxInt

// Arity is how many inputs and outputs a node may list. The first Required
// inputs cannot be omitted, and neither can any input of a variadic operator
// unless Gaps is set.
type Arity struct {
	Required, Inputs, Outputs int
	Gaps                      bool
}

// A Parser makes the op of a node. It reports faults through [Attributes.Fail].
type Parser func(a *Attributes) ir.Op

// Plain returns the parser of an operator that has no attributes.
func Plain(op ir.Op) Parser { return func(*Attributes) ir.Op { return op } }

type definition struct {
	arity Arity
	parse Parser
}

var (
	definitionsMutex sync.RWMutex
	definitions      = map[ir.OpType]definition{}
	typesOf          = map[reflect.Type][]ir.OpType{}
)

// Define registers an operator. It panics if the type is taken. Where one struct
// serves several operators, parse returns it by its own type, for [TypesOf].
//
//go:noinline
func Define[Op ir.Op](t ir.OpType, n Arity, parse func(a *Attributes) Op) {
	var none Op
	define(t, reflect.TypeOf(none), definition{n, func(a *Attributes) ir.Op { return parse(a) }})
}

func define(t ir.OpType, goType reflect.Type, d definition) {
	definitionsMutex.Lock()
	defer definitionsMutex.Unlock()
	if _, taken := definitions[t]; taken {
		panic("opdef: " + t.String() + " is defined twice")
	}
	definitions[t] = d
	typesOf[goType] = append(typesOf[goType], t)
}

func definitionOf(t ir.OpType) (definition, bool) {
	definitionsMutex.RLock()
	defer definitionsMutex.RUnlock()
	d, ok := definitions[t]
	return d, ok
}

// ParserOf returns the parser of a defined operator, for another that has its attributes.
func ParserOf(t ir.OpType) Parser {
	d, _ := definitionOf(t)
	return d.parse
}

// Defined reports whether model files may use the operator.
func Defined(t ir.OpType) bool {
	_, ok := definitionOf(t)
	return ok
}

// Types lists the operators that model files may use, in no order.
func Types() []ir.OpType {
	definitionsMutex.RLock()
	defer definitionsMutex.RUnlock()
	return slices.Collect(maps.Keys(definitions))
}

// TypesOf lists the operators that were defined to give an op of a Go type.
func TypesOf(goType reflect.Type) []ir.OpType {
	definitionsMutex.RLock()
	defer definitionsMutex.RUnlock()
	return typesOf[goType]
}

// Parse makes the op of a node. It refuses any attribute that the op did not read.
func Parse(t ir.OpType, a *Attributes) (ir.Op, error) {
	d, ok := definitionOf(t)
	if !ok {
		return nil, errors.Errorf("operator %v is not supported", t)
	}
	if err := d.arity.check(len(a.Inputs), slices.Index(a.Inputs, false), len(a.Outputs)); err != nil {
		return nil, err
	}
	op := d.parse(a)
	if a.err != nil {
		return nil, a.err
	}
	for _, name := range slices.Sorted(maps.Keys(a.Values)) {
		if !slices.Contains(a.read, name) {
			return nil, errors.Errorf("attribute %q is not supported", name)
		}
	}
	return op, nil
}

// Extended marks an op whose node has more inputs than a file lists for its type, as one that a pass has fused.
type Extended interface{ HasMoreInputs() }

// CheckArity is the check that [Parse] makes, for a node that a program has built.
func CheckArity(n *ir.Node) error {
	switch n.Op.(type) {
	case Extended, ir.Nester, interface{ ClassLabels() *tensor.Tensor }:
		return nil
	}
	d, ok := definitionOf(n.Op.Type())
	if !ok {
		return nil
	}
	return d.arity.check(len(n.Inputs), slices.Index(n.Inputs, nil), len(n.Outputs))
}

// check takes the first input that is omitted, or -1.
func (n Arity) check(inputs, omitted, outputs int) error {
	switch {
	case inputs < n.Required:
		return errors.Errorf("needs at least %d inputs, but has %d", n.Required, inputs)
	case inputs > n.Inputs:
		return errors.Errorf("takes at most %d inputs, but has %d", n.Inputs, inputs)
	case outputs == 0:
		return errors.New("has no output")
	case outputs > n.Outputs:
		return errors.Errorf("gives at most %d outputs, but has %d", n.Outputs, outputs)
	case omitted >= 0 && (omitted < n.Required || n.Inputs == Many && !n.Gaps):
		return errors.Errorf("input %d cannot be omitted", omitted)
	}
	return nil
}

// Advice returns what to add to a message that operators are not supported, which may be nothing.
func Advice(unsupported []ir.OpType) string {
	if !slices.ContainsFunc(unsupported, func(t ir.OpType) bool { return t.Domain == "com.microsoft.nchwc" }) {
		return ""
	}
	return "; ONNX Runtime has rewritten this file for one kind of processor: use the original, or save it again with graph_optimization_level = ORT_ENABLE_EXTENDED"
}
