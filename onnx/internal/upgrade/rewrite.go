package upgrade

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

type attributes = map[string]any

// A rewrite is a node on its way through the steps. It keeps the first fault,
// and adds nothing to the graph after it.
type rewrite struct {
	*Node
	graph     Graph
	opset     int
	finishers []func(outputs []*ir.Value)
	err       error
}

//go:noinline
func (r *rewrite) fail(format string, args ...any) {
	if r.err == nil {
		r.err = errors.Errorf(format, args...)
	}
}

func (r *rewrite) has(name string) bool {
	_, ok := r.Attributes[name]
	return ok
}

func (r *rewrite) require(names ...string) {
	for _, name := range names {
		if !r.has(name) {
			r.fail("attribute %q is required", name)
		}
	}
}

// refuse keeps an attribute of a later opset from being overwritten in silence.
func (r *rewrite) refuse(name string) {
	if r.has(name) {
		r.fail("attribute %q is not supported in opset %d", name, r.opset)
	}
}

// set gives the node an attribute that its own opset lacks.
func (r *rewrite) set(name string, value any) {
	r.refuse(name)
	r.Attributes[name] = value
}

// take removes an attribute and returns its value.
func take[T any](r *rewrite, name string, otherwise T) T {
	given, ok := r.Attributes[name]
	if !ok {
		return otherwise
	}
	delete(r.Attributes, name)
	value, ok := given.(T)
	if !ok {
		r.fail("attribute %q must be of type %T", name, otherwise)
		return otherwise
	}
	return value
}

// input returns an input that is required. After a fault it is a stand-in.
func (r *rewrite) input(i int) *ir.Value {
	if i < len(r.Inputs) && r.Inputs[i] != nil {
		return r.Inputs[i]
	}
	r.fail("input %d is required", i)
	return &ir.Value{Info: &ir.Info{}}
}

func (r *rewrite) hasInput(i int) bool { return i < len(r.Inputs) && r.Inputs[i] != nil }

func (r *rewrite) hasOutput(i int) bool { return i < len(r.Outputs) && r.Outputs[i] != "" }

//go:noinline
func (r *rewrite) setInput(i int, v *ir.Value) {
	for len(r.Inputs) <= i {
		r.Inputs = append(r.Inputs, nil)
	}
	r.Inputs[i] = v
}

// atMost refuses more inputs than the old form has.
func (r *rewrite) atMost(inputs int) {
	for i := inputs; i < len(r.Inputs); i++ {
		if r.hasInput(i) {
			r.fail("takes at most %d inputs in opset %d, but has %d", inputs, r.opset, len(r.Inputs))
		}
	}
}

func (r *rewrite) become(op string, inputs ...*ir.Value) {
	r.Type, r.Inputs = opdef.Standard(op), inputs
}

func (r *rewrite) constant(name string, t *tensor.Tensor) *ir.Value {
	return r.graph.Constant(r.Name+"/"+name, t)
}

func (r *rewrite) ints(name string, values ...int64) *ir.Value {
	return r.constant(name, tensor.Vector(values...))
}

// like returns t in the element type of x.
func (r *rewrite) like(x *ir.Value, name string, t *tensor.Tensor) *ir.Value {
	if x.Info.DType.IsFloat() {
		if converted, err := tensor.FromFloat64s(x.Info.DType, t.Float64s(), t.Shape()...); err == nil {
			return r.constant(name, converted)
		}
	}
	return r.emit("CastLike", nil, r.constant(name, t), x)
}

func (r *rewrite) add(n *Node) (outputs []*ir.Value) {
	if r.err == nil {
		outputs, r.err = r.graph.Add(n)
	}
	return outputs
}

// emit adds a helper node of the newest opset. After a fault its output is a stand-in.
//
//go:noinline
func (r *rewrite) emit(op string, a attributes, inputs ...*ir.Value) *ir.Value {
	return r.emitAs(r.Name+"/"+op, op, a, inputs...)
}

func (r *rewrite) emitAs(output, op string, a attributes, inputs ...*ir.Value) *ir.Value {
	return r.first(&Node{Name: r.Name + "/" + op, Type: opdef.Standard(op), Attributes: a, Inputs: inputs, Outputs: []string{output}})
}

// first adds a node and returns its first output.
func (r *rewrite) first(n *Node) *ir.Value {
	if outputs := r.add(n); r.err == nil {
		return outputs[0]
	}
	return &ir.Value{Info: &ir.Info{}}
}

// then passes output i, if the node has it, through one more node.
//
//go:noinline
func (r *rewrite) then(i int, op string, a attributes, others ...*ir.Value) {
	if !r.hasOutput(i) {
		return
	}
	name := r.Outputs[i]
	r.Outputs[i] = r.Name + "/" + r.Type.Name
	r.finishers = append(r.finishers, func(outputs []*ir.Value) {
		outputs[i] = r.emitAs(name, op, a, append([]*ir.Value{outputs[i]}, others...)...)
	})
}
