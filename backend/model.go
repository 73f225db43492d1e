package backend

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"
	gorgonia "gorgonia.org/tensor"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// A model is the graph written out as a file again, so that it takes the same way as any other.
type model struct {
	file []byte
	// inputs leave every size open: the decoder drops symbolic dimensions, and so the places of the rest.
	inputs map[string]*ir.Info
}

func (m *model) takes(inputs inlay.Values) bool {
	for name, v := range inputs {
		if t := v.(*tensor.Tensor); t.DType() != m.inputs[name].DType || len(t.Shape()) != m.inputs[name].Rank() {
			return false
		}
	}
	return true
}

func (b *Backend) build(inputs inlay.Values) (m *model, err error) {
	m = &model{inputs: map[string]*ir.Info{}}
	builder := onnx.NewBuilder()
	builder.Opset("", cmp.Or(b.opset, likelyOpset(b.operations)))
	for _, n := range b.nodes {
		v := n.value
		if v.first != n || v.computed {
			continue
		}
		if t, fed := inputs[v.name].(*tensor.Tensor); fed {
			m.inputs[v.name] = ir.TensorInfo(t.DType(), ir.UnknownDims(len(t.Shape())))
			builder.InputOf(v.name, m.inputs[v.name])
		} else if v.read && v.tensor != nil {
			weight, err := v.contents()
			if err != nil {
				return nil, errors.WithMessagef(err, "weight %q", v.name)
			}
			builder.Initializer(v.name, weight)
		}
	}
	for _, op := range b.operations {
		attributes, err := op.attributes()
		if err != nil {
			return nil, err
		}
		builder.NodeTo(names(op.outputs), typeNamed(op.Name).String(), attributes, names(op.inputs)...)
	}
	for _, v := range b.wanted {
		builder.OutputOf(v.name, nil)
	}
	if m.file, err = builder.Bytes(); err != nil {
		return nil, err
	}
	return m, nil
}

func (op operation) attributes() (onnx.Attributes, error) {
	attributes := onnx.Attributes{}
	for name, value := range op.Attributes {
		var err error
		switch t := value.(type) {
		case gorgonia.Tensor:
			value, err = fromGorgonia(t)
		case struct{}:
			err = errors.New("the file does not state its type, so onnx-go drops its value")
		}
		if err != nil {
			return nil, errors.WithMessagef(err, "%s attribute %q", op.Name, name)
		}
		attributes[name] = value
	}
	return attributes, nil
}

// typeNamed restores the domain, which the decoder drops: ONNX's own, or else the only one with such an operator.
func typeNamed(name string) ir.OpType {
	if standard := opdef.Standard(name); onnx.Supported(standard) {
		return standard
	}
	if found := slices.DeleteFunc(opdef.Types(), func(t ir.OpType) bool { return t.Name != name }); len(found) == 1 {
		return found[0]
	}
	return opdef.Standard(name)
}
