package backend

import (
	"slices"

	"github.com/pkg/errors"
	gorgonia "gorgonia.org/tensor"

	"github.com/inlay/inlay/tensor"
)

// A node is what the decoder knows a value by. It makes one for each time that
// the file declares the name, and they all share the value.
//
// The decoder calls SetTensor with zeros for each declaration: the inputs, then
// inner values, then the outputs. Then it does so with each weight, and only
// then applies operations. That order is all there is to tell them apart by.
type node struct {
	backend   *Backend
	id        int64
	value     *value
	hasTensor bool
	// operation counts those that were applied before the node was made.
	operation int
}

type value struct {
	name string
	// first is the earliest node with the name, and declaration the latest that has a type.
	first, declaration *node
	// declared is the element type that the decoder gave.
	declared gorgonia.Dtype
	// tensor is what was last set, and result what the last run computed.
	tensor, result gorgonia.Tensor
	// computed and read say what the operations do with it.
	computed, read bool
	// initialized marks a weight that was declared too.
	initialized bool
	// supplied says that the program has set the tensor, or has had it to fill in.
	supplied bool
}

func names(values []*value) []string {
	list := make([]string, len(values))
	for i, v := range values {
		list[i] = v.name
	}
	return list
}

func (n *node) ID() int64       { return n.id }
func (n *node) GetName() string { return n.value.name }

func (n *node) SetName(name string) {
	if n.backend.values[name] == nil {
		n.backend.values[name] = &value{name: name, first: n}
	}
	n.value = n.backend.values[name]
}

func (n *node) SetTensor(t gorgonia.Tensor) error {
	b, v := n.backend, n.value
	switch dense, isDense := t.(*gorgonia.Dense); {
	case t == nil || isDense && dense == nil:
		return errors.Errorf("the tensor for %q is nil", v.name)
	case v.computed:
		return errors.Errorf("%q cannot be set, because the model computes it", v.name)
	case len(b.operations) > 0:
		v.supplied = true
		if !slices.Contains(b.inputs(), v) {
			b.model = nil
		}
	case n.hasTensor:
		v.declared, v.initialized = t.Dtype(), true
	default:
		v.declared, v.declaration = t.Dtype(), n
	}
	v.tensor, n.hasTensor = t, true
	return nil
}

// GetTensor gives a computed value its declared zeros until the model has run.
func (n *node) GetTensor() gorgonia.Tensor {
	b, v := n.backend, n.value
	if !v.computed || len(b.wanted) == 0 {
		v.supplied = true
		return v.tensor
	}
	if v.result == nil {
		b.computeAlso(v)
	}
	return v.result
}

// inputs returns the values that are fed at each run. A weight that is not
// declared gets its node after the outputs do, so after some computed value.
func (b *Backend) inputs() []*value {
	var inputs []*value
	for _, n := range b.nodes {
		v := n.value
		if v.computed {
			break
		}
		if v.first == n && v.read && !v.initialized && v.name != "" {
			inputs = append(inputs, v)
		}
	}
	return inputs
}

// evidentOutputs returns the declared values that nothing reads, or else the last that are computed.
func (b *Backend) evidentOutputs() []*value {
	var outputs []*value
	for _, n := range b.nodes {
		if v := n.value; v.computed && !v.read && v.declaration == n {
			outputs = append(outputs, v)
		}
	}
	if len(outputs) > 0 {
		return outputs
	}
	last := slices.Clone(b.operations[len(b.operations)-1].outputs)
	return slices.DeleteFunc(last, func(v *value) bool { return !v.computed })
}

func (v *value) readInput() (*tensor.Tensor, error) {
	if !v.supplied || v.tensor == nil {
		return nil, errors.New("it has not been set: see onnx.Model.SetInput")
	}
	return v.contents()
}

// contents returns the tensor that was set, in the declared type.
func (v *value) contents() (*tensor.Tensor, error) {
	t, err := fromGorgonia(v.tensor)
	if err != nil || v.declared.Type == nil {
		return t, err
	}
	return convertExactly(t, dtypeOf(v.declared))
}
