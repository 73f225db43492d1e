package opdef

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// Attributes is what a node says about its op. The getters note which
// attributes were read, and keep the first fault for [Parse] to return.
type Attributes struct {
	// Values holds int64, float32, string, *tensor.Tensor, *ir.Graph, *ir.Info (a
	// type), and slices of the first four.
	Values map[string]any
	// Inputs and Outputs say, for each that the node lists, whether it is present.
	Inputs, Outputs []bool
	// Captured is the number of outer-scope values that follow the listed inputs,
	// in the node and in each of its bodies alike.
	Captured int
	// Opset is the version of the domain, for custom operators, which no upgrade brings to one form.
	Opset int

	read []string
	err  error
}

// Fail records a fault in the attributes.
func (a *Attributes) Fail(format string, args ...any) {
	a.Check(errors.Errorf(format, args...))
}

// Check records err as a fault, unless it is nil.
//
//go:noinline
func (a *Attributes) Check(err error) { a.err = cmp.Or(a.err, err) }

// Has reports whether the attribute is given.
func (a *Attributes) Has(name string) bool {
	_, ok := a.Values[name]
	return ok
}

// Require records a fault unless all the attributes are given.
func (a *Attributes) Require(names ...string) {
	for _, name := range names {
		if !a.Has(name) {
			a.Fail("attribute %q is required", name)
		}
	}
}

// Get reads an attribute of any type. kind names that type in the error.
func Get[T any](a *Attributes, name, kind string, otherwise T) T {
	a.read = append(a.read, name)
	given, ok := a.Values[name]
	if !ok {
		return otherwise
	}
	value, ok := given.(T)
	if !ok {
		a.Fail("attribute %q must be %s", name, kind)
		return otherwise
	}
	return value
}

// Int reads an integer.
//
//go:noinline
func (a *Attributes) Int(name string, otherwise int) int {
	return intmath.Clamp(Get(a, name, "an integer", int64(otherwise)))
}

// Bool reads an integer that is a flag.
func (a *Attributes) Bool(name string, otherwise bool) bool {
	if n := a.Int(name, 0); a.Has(name) {
		return n != 0
	}
	return otherwise
}

// Float reads a float.
//
//go:noinline
func (a *Attributes) Float(name string, otherwise float32) float32 {
	return Get(a, name, "a float", otherwise)
}

// Text reads a string.
func (a *Attributes) Text(name, otherwise string) string { return Get(a, name, "a string", otherwise) }

// Choice reads a string that must be one of the choices. The first is the default.
func (a *Attributes) Choice(name string, choices ...string) string {
	return Choices{name, choices}.Read(a)
}

// Choices is an attribute that is one of some strings, of which the first is the default.
// An op that keeps the string checks it again in Infer, since a program may fill in the op itself.
type Choices struct {
	Attribute string
	Values    []string
}

// OneOf returns the choices of an attribute.
func OneOf(attribute string, values ...string) Choices { return Choices{attribute, values} }

// Read reads the attribute.
func (c Choices) Read(a *Attributes) string {
	value := a.Text(c.Attribute, c.Values[0])
	if err := c.Check(value); err != nil {
		a.Check(err)
		return c.Values[0]
	}
	return value
}

// Check refuses a value that is none of the choices.
func (c Choices) Check(value string) error {
	if !slices.Contains(c.Values, value) {
		return errors.Errorf("attribute %q is %q, but must be one of %q", c.Attribute, value, c.Values)
	}
	return nil
}

// DType reads an integer that is an element type.
func (a *Attributes) DType(name string, otherwise tensor.DType) tensor.DType {
	n := a.Int(name, int(otherwise))
	if n < 0 || n > int(tensor.Int2) {
		a.Fail("attribute %q is %d, which is no element type", name, n)
		return otherwise
	}
	return tensor.DType(n)
}

// Ints reads a list of integers. It is nil only if the attribute is not given.
func (a *Attributes) Ints(name string) []int {
	given := Get[[]int64](a, name, "a list of integers", nil)
	if !a.Has(name) {
		return nil
	}
	values := make([]int, len(given))
	for i, n := range given {
		values[i] = intmath.Clamp(n)
	}
	return values
}

// Floats reads a list of floats.
func (a *Attributes) Floats(name string) []float32 {
	return Get[[]float32](a, name, "a list of floats", nil)
}

// Texts reads a list of strings.
func (a *Attributes) Texts(name string) []string {
	return Get[[]string](a, name, "a list of strings", nil)
}

// Tensor reads a tensor.
func (a *Attributes) Tensor(name string) *tensor.Tensor {
	return Get[*tensor.Tensor](a, name, "a tensor", nil)
}

// Graph reads a body, which is required.
func (a *Attributes) Graph(name string) *ir.Graph {
	a.Require(name)
	return Get(a, name, "a graph", &ir.Graph{})
}

// Info reads a type.
func (a *Attributes) Info(name string) *ir.Info { return Get[*ir.Info](a, name, "a type", nil) }

// LayoutHints reads "__layout_from", which any node may have: pairs of an input
// and the input whose layout it is to take. It is nil only if the attribute is not given.
func (a *Attributes) LayoutHints() map[int]int {
	const name = "__layout_from"
	pairs := a.Ints(name)
	if pairs == nil {
		return nil
	}
	hints := map[int]int{}
	for pair := range slices.Chunk(pairs, 2) {
		if len(pair) < 2 || pair[0] == pair[1] || slices.Min(pair) < 0 || slices.Max(pair) >= len(a.Inputs) {
			a.Fail("attribute %q must list pairs of different inputs, but is %v", name, pairs)
			return nil
		}
		hints[pair[0]] = pair[1]
	}
	return hints
}
