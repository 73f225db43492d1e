package builtin

import (
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
)

// A fallbackLoop is one execution of a Loop or Scan that runs its body between segments.
type fallbackLoop struct {
	iterating
	call *opx.HostCall
	// inputs are those of the next iteration.
	inputs  []tensor.Value
	stacks  []tensor.Sequence
	held    int
	limit   int64
	proceed bool
}

func (x iterating) RunOnHost(call *opx.HostCall) error {
	l := &fallbackLoop{iterating: x, call: call, inputs: slices.Clone(call.In), stacks: make([]tensor.Sequence, len(x.it.Stacked))}
	l.start()
	for trip := int64(0); trip < l.limit && l.proceed; trip++ {
		if err := call.Context.Err(); err != nil {
			return err
		}
		if err := l.iterate(trip); err != nil {
			return errors.WithMessagef(err, "iteration %d", trip)
		}
	}
	copy(call.Out, l.inputs[x.it.Input(0):][:x.it.Carried])
	for k := range l.stacks[:max(len(call.Out)-x.it.Carried, 0)] {
		var err error
		if call.Out[x.it.Carried+k], err = l.finish(k); err != nil {
			return errors.WithMessagef(err, "scan output %d", k)
		}
	}
	return nil
}

func (l *fallbackLoop) start() {
	l.limit, l.proceed = math.MaxInt64, true
	if !l.controlled {
		trips, _ := l.op.Trips(describeValues(l.call.In), nil).Int()
		l.limit = int64(trips)
		return
	}
	if limit, given := l.call.In[ops.TripCountInput].(*tensor.Tensor); given {
		l.limit = limit.Int64s()[0]
	}
	if condition, given := l.call.In[ops.ConditionInput].(*tensor.Tensor); given {
		l.proceed, _ = infer.KnownCondition(ir.ConstInfo(condition))
	} else {
		l.inputs[ops.ConditionInput] = tensor.Scalar(true)
	}
}

func describeValues(values []tensor.Value) []*ir.Info {
	infos := make([]*ir.Info, len(values))
	for i, v := range values {
		if t, ok := v.(*tensor.Tensor); ok {
			infos[i] = ir.ConstInfo(t)
		} else if v != nil {
			infos[i] = ir.InfoOf(v)
		}
	}
	return infos
}

func (l *fallbackLoop) iterate(trip int64) error {
	if l.controlled {
		l.inputs[ops.TripCountInput] = tensor.Scalar(trip)
	}
	for k, sliced := range l.it.Sliced {
		input, position := l.it.Input(l.it.Carried+k), trip
		if sliced.Reverse {
			position = l.limit - 1 - trip
		}
		whole := l.call.In[input].(*tensor.Tensor)
		l.inputs[input] = layerOfTensor(whole, nonNegative(sliced.Axis, len(whole.Shape())), int(position))
	}
	results, err := l.call.RunBody(0, l.inputs)
	if err != nil {
		return err
	}
	if l.controlled && l.call.In[ops.ConditionInput] != nil {
		var valid bool
		if l.proceed, valid = infer.KnownCondition(describeValues(results[:1])[0]); !valid {
			return errors.Errorf("the body's condition is %v, but must be one bool", results[0])
		}
	}
	copy(l.inputs[l.it.Input(0):][:l.it.Carried], results[l.it.Result(0):])
	for k, item := range results[l.it.Result(l.it.Carried):] {
		l.stacks[k], l.held = append(l.stacks[k], item), l.held+heldBytes(item)
	}
	return l.call.CheckMemory(l.held)
}

func (l *fallbackLoop) finish(k int) (*tensor.Tensor, error) {
	items, stacked := l.stacks[k], l.it.Stacked[k]
	if len(items) == 0 {
		return l.emptyStack(k)
	}
	if stacked.Reverse {
		slices.Reverse(items)
	}
	return joinItems(items, stacked.Axis, true)
}

// emptyStack is a scan output after no iteration. A size that only the body could tell is 0.
func (l *fallbackLoop) emptyStack(k int) (*tensor.Tensor, error) {
	output := l.it.Carried + k
	inferred, _, err := ir.Infer(l.op, describeValues(l.call.In), output+1)
	if err != nil {
		return nil, err
	}
	info := inferred[output]
	if !info.Ranked {
		// The body was described with what the model says of the items of sequences.
		if info, err = l.it.Stacked[k].Stack(l.op.Bodies()[0].Outputs[l.it.Result(output)].Info, ir.Int(0)); err != nil {
			return nil, err
		}
	}
	if info.Kind != ir.KindTensor {
		return nil, errors.New("its type cannot be told without an iteration")
	}
	shape := make([]int, max(info.Rank(), 1))
	for axis, d := range info.Shape {
		if size, known := d.Int(); known {
			shape[axis] = size
		}
	}
	return tensor.Zeros(info.DType, shape...)
}
