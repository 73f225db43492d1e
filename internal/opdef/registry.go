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
)

// The operator domains.
const (
	ML        = "ai.onnx.ml"
	Graphcore = "ai.graphcore"
	Microsoft = "com.microsoft"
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
func Define[Op ir.Op](t ir.OpType, n Arity, parse func(a *Attributes) Op) {
	definitionsMutex.Lock()
	defer definitionsMutex.Unlock()
	if _, taken := definitions[t]; taken {
		panic("opdef: " + t.String() + " is defined twice")
	}
	definitions[t] = definition{n, func(a *Attributes) ir.Op { return parse(a) }}
	typesOf[reflect.TypeFor[Op]()] = append(typesOf[reflect.TypeFor[Op]()], t)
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

// TypesOf lists the operators that were defined to give an Op.
func TypesOf[Op ir.Op]() []ir.OpType {
	definitionsMutex.RLock()
	defer definitionsMutex.RUnlock()
	return typesOf[reflect.TypeFor[Op]()]
}

// Parse makes the op of a node. It refuses any attribute that the op did not read.
func Parse(t ir.OpType, a *Attributes) (ir.Op, error) {
	d, ok := definitionOf(t)
	if !ok {
		return nil, errors.Errorf("operator %v is not supported", t)
	}
	if err := d.arity.check(a); err != nil {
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

func (n Arity) check(a *Attributes) error {
	switch {
	case len(a.Inputs) < n.Required:
		return errors.Errorf("needs at least %d inputs, but has %d", n.Required, len(a.Inputs))
	case len(a.Inputs) > n.Inputs:
		return errors.Errorf("takes at most %d inputs, but has %d", n.Inputs, len(a.Inputs))
	case len(a.Outputs) == 0:
		return errors.New("has no output")
	case len(a.Outputs) > n.Outputs:
		return errors.Errorf("gives at most %d outputs, but has %d", n.Outputs, len(a.Outputs))
	}
	if i := slices.Index(a.Inputs, false); i >= 0 && (i < n.Required || n.Inputs == Many && !n.Gaps) {
		return errors.Errorf("input %d cannot be omitted", i)
	}
	return nil
}
