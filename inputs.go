package inlay

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/suggest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// A call is the inputs of a run, checked and in the order of the graph.
type call struct {
	inputs     []tensor.Value
	overridden []string
	// clash reports the first symbol that the inputs give two sizes.
	clash *InputError
}

func (s *Session) arrange(inputs Values, state *devicex.State) (call, error) {
	c, used := call{inputs: make([]tensor.Value, len(s.inputs))}, 0
	symbols := symbolTable{}
	for i, p := range s.inputs {
		if tie := s.tieOfInput[i]; tie >= 0 {
			shape, set := state.Shape(tie)
			if !set {
				return c, &InputError{p.Name, errors.Errorf("the state is %v, and the other inputs leave several of those sizes open, so it has no initial value: see State.Set", p.Type)}
			}
			c.clash = cmp.Or(c.clash, symbols.bind(p, shape))
			continue
		}
		v, given := inputs[p.Name]
		if given {
			used++
		}
		var err error
		if c.inputs[i], err = c.admit(s.accepted(p), v, symbols); err != nil {
			return c, cmp.Or(s.unknownInput(inputs), err)
		}
	}
	if used == len(inputs) {
		return c, nil
	}
	for _, p := range s.defaulted {
		if v, given := inputs[p.Name]; given {
			used++
			value, err := c.admit(Port{p.Name, p.Info}, v, symbols)
			if err != nil {
				return c, err
			}
			c.inputs, c.overridden = append(c.inputs, value), append(c.overridden, p.Name)
		}
	}
	if used < len(inputs) {
		return c, s.unknownInput(inputs)
	}
	return c, nil
}

func (c *call) admit(p Port, v tensor.Value, symbols symbolTable) (tensor.Value, error) {
	v, err := conform(v, p.Type)
	if err != nil {
		return nil, &InputError{p.Name, err}
	}
	if t, ok := v.(*tensor.Tensor); ok {
		c.clash = cmp.Or(c.clash, symbols.bind(p, t.Shape()))
	}
	return v, nil
}

// unknownInput reports a misspelt name, if there is one.
func (s *Session) unknownInput(inputs Values) error {
	ports := append(s.Inputs(), s.DefaultedInputs()...)
	known := positions(ports)
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		if _, ok := known[name]; !ok {
			return &InputError{name, errors.Errorf("the model has no such input%s", suggest.Among(name, portNames(s.Inputs())))}
		}
	}
	return nil
}

func portNames(ports []Port) []string {
	names := make([]string, len(ports))
	for i, p := range ports {
		names[i] = p.Name
	}
	return names
}

// conform checks a value against its declared type. An optional may be left out, or given bare.
func conform(v tensor.Value, want *ir.Info) (tensor.Value, error) {
	if t, ok := v.(*tensor.Tensor); ok && t == nil {
		v = nil
	}
	if _, wrapped := v.(tensor.Optional); want.Kind == ir.KindOptional && !wrapped {
		v = tensor.Optional{Value: v}
	}
	if v == nil {
		return nil, errors.Errorf("it is missing; the model wants %v", want)
	}
	if !matches(v, want) {
		return nil, errors.Errorf("it is %v, but the model wants %v", v, want)
	}
	return v, nil
}

func matches(v tensor.Value, want *ir.Info) bool {
	if want == nil {
		want = &ir.Info{}
	}
	is := func(kind ir.Kind) bool { return want.Kind == kind || want.Kind == ir.KindUnknown }
	switch v := v.(type) {
	case *tensor.Tensor:
		return v != nil && is(ir.KindTensor) && hasType(v, want.DType) && fitsShape(v.Shape(), want)
	case tensor.Sequence:
		// Exporters declare the shape of one item for a sequence of many shapes.
		item := want.Item
		if item != nil && item.Ranked {
			item = &ir.Info{Kind: item.Kind, DType: item.DType}
		}
		return is(ir.KindSequence) && !slices.ContainsFunc(v, func(v tensor.Value) bool { return !matches(v, item) })
	case tensor.Map:
		return is(ir.KindMap) && v.Keys != nil && v.Values != nil && v.Keys.Len() == v.Values.Len() &&
			hasType(v.Keys, want.DType) && (want.Item == nil || hasType(v.Values, want.Item.DType))
	case tensor.Optional:
		return is(ir.KindOptional) && (v.Value == nil || matches(v.Value, want.Item))
	}
	return false
}

func hasType(t *tensor.Tensor, want tensor.DType) bool {
	return t.DType() != tensor.Undefined && (want == tensor.Undefined || t.DType() == want)
}

func fitsShape(shape []int, want *ir.Info) bool {
	if want.Ranked && len(shape) != want.Rank() {
		return false
	}
	for axis, d := range want.Shape {
		if n, fixed := d.Int(); fixed && n != shape[axis] || !fixed && shape[axis] > ir.MaxSymbol {
			return false
		}
	}
	return true
}

// A symbolTable has the size that the inputs give each named dimension.
type symbolTable map[string]binding

type binding struct {
	input string
	size  int
}

// bind reports the first size that differs from an earlier one of its name.
func (t symbolTable) bind(p Port, shape []int) (clash *InputError) {
	for axis, d := range p.Type.Shape {
		symbol, named := d.Symbol()
		if !named {
			continue
		}
		if first, bound := t[symbol]; !bound {
			t[symbol] = binding{p.Name, shape[axis]}
		} else if first.size != shape[axis] && clash == nil {
			clash = &InputError{p.Name, errors.Errorf("dimension %d, %q, is %d here but %d in input %q", axis, symbol, shape[axis], first.size, first.input)}
		}
	}
	return clash
}
