// Package ops says what each built-in operator means: its attributes, its type
// and shape rule, and its aliasing. It knows only the newest form of each
// operator; package onnx upgrades older ones.
package ops

import (
	"cmp"
	"maps"
	"math"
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
	// Internal holds the ops that only rewrites make.
	Internal = "inlay"
)

// Standard returns the type of an operator in ONNX's own domain.
func Standard(name string) ir.OpType { return ir.OpType{Name: name} }

// many stands for any number of inputs or outputs.
const many = math.MaxInt

// arity is how many inputs and outputs a node may list. The first `required`
// inputs cannot be omitted, and neither can any input of a variadic operator
// unless `gaps` is set.
type arity struct {
	required, inputs, outputs int
	gaps                      bool
}

type definition struct {
	arity
	parse func(a *Attributes) ir.Op
}

var (
	definitionsMutex sync.RWMutex
	definitions      = map[ir.OpType]definition{}
)

// define registers an operator that model files may use. parse reports faults through a.Fail.
func define(t ir.OpType, n arity, parse func(a *Attributes) ir.Op) {
	definitionsMutex.Lock()
	defer definitionsMutex.Unlock()
	if _, taken := definitions[t]; taken {
		panic("ops: " + t.String() + " is defined twice")
	}
	definitions[t] = definition{n, parse}
}

// Define is define for a custom operator. The inputs after the required ones may be omitted.
func Define(t ir.OpType, required, inputs, outputs int, parse func(a *Attributes) (ir.Op, error)) {
	define(t, arity{required, inputs, outputs, true}, func(a *Attributes) ir.Op {
		op, err := parse(a)
		a.err = cmp.Or(a.err, err)
		return op
	})
}

func definitionOf(t ir.OpType) (definition, bool) {
	definitionsMutex.RLock()
	defer definitionsMutex.RUnlock()
	d, ok := definitions[t]
	return d, ok
}

// Defined reports whether model files may use the operator.
func Defined(t ir.OpType) bool {
	_, ok := definitionOf(t)
	return ok
}

// Types lists the operators that model files may use, by domain and name.
func Types() []ir.OpType {
	definitionsMutex.RLock()
	defer definitionsMutex.RUnlock()
	return slices.SortedFunc(maps.Keys(definitions), func(a, b ir.OpType) int {
		return cmp.Or(cmp.Compare(a.Domain, b.Domain), cmp.Compare(a.Name, b.Name))
	})
}

// Parse makes the op of a node. It refuses any attribute that the op did not read.
func Parse(t ir.OpType, a *Attributes) (ir.Op, error) {
	d, ok := definitionOf(t)
	if !ok {
		return nil, errors.Errorf("operator %v is not supported", t)
	}
	if err := d.check(a); err != nil {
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

func (n arity) check(a *Attributes) error {
	switch {
	case len(a.Inputs) < n.required:
		return errors.Errorf("needs at least %d inputs, but has %d", n.required, len(a.Inputs))
	case len(a.Inputs) > n.inputs:
		return errors.Errorf("takes at most %d inputs, but has %d", n.inputs, len(a.Inputs))
	case len(a.Outputs) == 0:
		return errors.New("has no output")
	case len(a.Outputs) > n.outputs:
		return errors.Errorf("gives at most %d outputs, but has %d", n.outputs, len(a.Outputs))
	}
	if i := slices.Index(a.Inputs, false); i >= 0 && (i < n.required || n.inputs == many && !n.gaps) {
		return errors.Errorf("input %d cannot be omitted", i)
	}
	return nil
}
