package inlay

import (
	"maps"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/suggest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// arrange checks the inputs and puts them in the model's order. It also reports
// the first symbol that they give two sizes.
func (s *Session) arrange(inputs Values, state *devicex.State) (ordered []tensor.Value, clash *InputError, err error) {
	ordered = make([]tensor.Value, len(s.inputs))
	symbols := symbolTable{bound: make([]binding, 0, 8)}
	used := 0
	for i, p := range s.inputs {
		if tie := s.tieOfInput(i); tie >= 0 {
			shape, set := state.Shape(tie)
			if !set {
				return nil, nil, &InputError{p.Name, errors.Errorf("the state is %v, so it has no initial value: see State.Set", p.Type)}
			}
			symbols.bind(p, shape)
			continue
		}
		v, given := inputs[p.Name]
		if given {
			used++
		}
		if ordered[i], err = conform(v, p.Type); err != nil {
			return nil, nil, s.unknownInput(inputs, &InputError{p.Name, err})
		}
		if t, ok := ordered[i].(*tensor.Tensor); ok {
			symbols.bind(p, t.Shape())
		}
	}
	if used < len(inputs) {
		return nil, nil, s.unknownInput(inputs, nil)
	}
	return ordered, symbols.clash, nil
}

// unknownInput prefers a misspelt name to the error that it leads to.
func (s *Session) unknownInput(inputs Values, otherwise error) error {
	var names []string
	for _, p := range s.Inputs() {
		names = append(names, p.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		if !slices.Contains(names, name) {
			return &InputError{name, errors.Errorf("the model has no such input%s", suggest.Among(name, names))}
		}
	}
	return otherwise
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
type symbolTable struct {
	bound []binding
	clash *InputError
}

type binding struct {
	symbol, input string
	size          int
}

func (t *symbolTable) bind(p Port, shape []int) {
	for axis, d := range p.Type.Shape {
		symbol, named := d.Symbol()
		if !named {
			continue
		}
		if i := slices.IndexFunc(t.bound, func(b binding) bool { return b.symbol == symbol }); i < 0 {
			t.bound = append(t.bound, binding{symbol, p.Name, shape[axis]})
		} else if first := t.bound[i]; first.size != shape[axis] && t.clash == nil {
			t.clash = &InputError{p.Name, errors.Errorf("dimension %d, %q, is %d here but %d in input %q", axis, symbol, shape[axis], first.size, first.input)}
		}
	}
}
