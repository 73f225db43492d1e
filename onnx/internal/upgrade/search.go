package upgrade

import (
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// These operators give shapes that depend on data. Each becomes a search that
// counts on the device, and a Slice that needs only the count.

// emitOp adds a helper node with an op that model files cannot name.
func (r *rewrite) emitOp(output string, op ir.Op, inputs ...*ir.Value) *ir.Value {
	return r.first(&Node{Name: r.Name + "/" + op.Type().Name, Op: op, Inputs: inputs, Outputs: []string{output}})
}

// search turns the node into an op that gives a count and some lists, from which
// finish makes output i under the given name.
func (r *rewrite) search(op ir.Op, x *ir.Value, lists []string, finish func(i int, name string, found []*ir.Value) *ir.Value) {
	for name := range r.Attributes {
		r.fail("attribute %q is not supported", name)
	}
	wanted := r.Outputs
	r.Op, r.Inputs, r.Outputs = op, []*ir.Value{x}, []string{r.Name + "/count"}
	for _, list := range lists {
		r.Outputs = append(r.Outputs, r.Name+"/"+list)
	}
	r.finishers = append(r.finishers, func(outputs []*ir.Value) {
		found := append([]*ir.Value(nil), outputs...)
		for i, name := range wanted {
			if outputs[i] = nil; name != "" && r.err == nil {
				outputs[i] = finish(i, name, found)
			}
		}
	})
}

// trim cuts list i of what a search found to its count.
func (r *rewrite) trim(name string, found []*ir.Value, i int) *ir.Value {
	return r.emitAs(name, "Slice", nil, found[i], r.ints("start", 0), found[0])
}

// hasArity refuses more inputs or outputs.
func (r *rewrite) hasArity(inputs, outputs int) {
	r.atMost(inputs)
	if len(r.Outputs) < 1 || len(r.Outputs) > outputs {
		r.fail("gives 1 to %d outputs, but has %d", outputs, len(r.Outputs))
	}
}

// alongAxis returns the first input and the axis attribute. Without one, the input is flattened.
func (r *rewrite) alongAxis() (*ir.Value, int64) {
	if !r.has("axis") {
		return r.emit("Reshape", nil, r.input(0), r.ints("flat", -1)), 0
	}
	return r.input(0), take(r, "axis", int64(0))
}

func nonZero(r *rewrite) {
	r.hasArity(1, 1)
	x := r.input(0)
	r.search(&ops.Positions{}, x, []string{"positions"}, func(_ int, name string, found []*ir.Value) *ir.Value {
		return r.emitOp(name, &ops.Coordinates{}, r.trim(r.Name+"/found", found, 1), r.emit("Shape", nil, x))
	})
}

func compress(r *rewrite) {
	r.hasArity(2, 1)
	x, axis := r.alongAxis()
	r.search(&ops.Positions{Condition: true}, r.input(1), []string{"positions"}, func(_ int, name string, found []*ir.Value) *ir.Value {
		return r.emitAs(name, "Gather", attributes{"axis": axis}, x, r.trim(r.Name+"/found", found, 1))
	})
}

func unique(r *rewrite) {
	r.hasArity(1, 4)
	x, axis := r.alongAxis()
	op, keys := &ops.Distinct{Axis: int(axis), Sorted: take(r, "sorted", int64(1)) != 0}, x
	if op.Sorted && x.Info.DType == tensor.String {
		keys = r.emitOp(r.Name+"/ranks", &ops.StringRanks{}, x)
	}
	r.search(op, keys, []string{"firsts", "groups", "sizes"}, func(i int, name string, found []*ir.Value) *ir.Value {
		switch i {
		case 0:
			return r.emitAs(name, "Gather", attributes{"axis": axis}, x, r.trim(r.Name+"/found", found, 1))
		case 2:
			return r.emitAs(name, "Identity", nil, found[i])
		}
		return r.trim(name, found, i)
	})
}
