package builtin

import (
	"cmp"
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
	inputs []tensor.Value
	// pieces has what the body gave so far, for each output that is stacked or appended to.
	pieces  []tensor.Sequence
	held    int
	limit   int64
	proceed bool
	// counterShape is that which the body declares.
	counterShape []int
}

func (x iterating) RunOnHost(call *opx.HostCall) error {
	l := &fallbackLoop{iterating: x, call: call, inputs: slices.Clone(call.In), pieces: make([]tensor.Sequence, len(call.Out))}
	if err := l.start(); err != nil {
		return err
	}
	for trip := int64(0); trip < l.limit && l.proceed; trip++ {
		if err := call.Context.Err(); err != nil {
			return err
		}
		if err := l.iterate(trip); err != nil {
			return errors.WithMessagef(err, "iteration %d", trip)
		}
	}
	for output := range call.Out {
		var err error
		if call.Out[output], err = l.finish(output); err != nil {
			return errors.WithMessagef(err, "output %d", output)
		}
	}
	return nil
}

func (l *fallbackLoop) start() error {
	in := describeValues(l.call.In)
	first, err := l.op.FirstInputs(in)
	if err != nil {
		return err
	}
	l.limit, l.proceed = math.MaxInt64, true
	if !l.controlled {
		trips, _ := l.op.Trips(in, nil).Int()
		l.limit = int64(trips)
		return l.holdLayers(first)
	}
	if limit, given := l.call.In[ops.TripCountInput].(*tensor.Tensor); given {
		l.limit = limit.Int64s()[0]
	}
	if condition := in[ops.ConditionInput]; condition != nil {
		l.proceed, _ = infer.KnownCondition(condition)
	}
	l.counterShape, _ = first[ops.TripCountInput].Shape.Ints()
	l.inputs[ops.ConditionInput] = first[ops.ConditionInput].Const
	return nil
}

// holdLayers counts the copies that a Scan makes of one position of each sliced input.
func (l *fallbackLoop) holdLayers(first []*ir.Info) error {
	if l.limit == 0 {
		return nil
	}
	for _, layer := range first[l.it.Input(l.it.Carried):][:len(l.it.Sliced)] {
		elements, _ := layer.Shape.Len().Int()
		l.held += elements * cmp.Or(layer.DType.Size(), itemStringBytes)
	}
	return l.call.CheckMemory(l.held)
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
		l.inputs[ops.TripCountInput], _ = tensor.New([]int64{trip}, l.counterShape...)
	}
	for k, sliced := range l.it.Sliced {
		input, position := l.it.Input(l.it.Carried+k), trip
		if sliced.Reverse {
			position = l.limit - 1 - trip
		}
		whole := l.call.In[input].(*tensor.Tensor)
		l.inputs[input] = layerOfTensor(l.call, whole, nonNegative(sliced.Axis, len(whole.Shape())), int(position))
	}
	results, err := l.call.RunBody(0, l.inputs)
	if err != nil {
		return err
	}
	if l.controlled {
		condition, ok := results[0].(*tensor.Tensor)
		if !ok || condition.DType() != tensor.Bool || condition.Len() != 1 {
			return errors.Errorf("the body's condition is %v, but must be one bool", results[0])
		}
		l.proceed = condition.Bytes()[0] != 0
	}
	before := l.held
	for output, v := range results[l.it.Result(0):] {
		if _, appended := l.it.Appended[output]; output < l.it.Carried && !appended {
			l.inputs[l.it.Input(output)] = v
		} else if output < len(l.pieces) {
			l.pieces[output], l.held = append(l.pieces[output], v), l.held+heldBytes(v)
		}
	}
	if l.held == before {
		return nil
	}
	return l.call.CheckMemory(l.held)
}

func (l *fallbackLoop) finish(output int) (tensor.Value, error) {
	pieces, k := l.pieces[output], output-l.it.Carried
	switch {
	case k >= 0 && len(pieces) == 0:
		return l.emptyStack(k)
	case k >= 0:
		return l.join(pieces, l.it.Stacked[k], true)
	case len(pieces) == 0:
		return l.inputs[l.it.Input(output)], nil
	}
	return l.join(slices.Insert(pieces, 0, l.inputs[l.it.Input(output)]), l.it.Appended[output], false)
}

func (l *fallbackLoop) join(pieces tensor.Sequence, along ops.ScanAxis, newAxis bool) (tensor.Value, error) {
	if along.Reverse {
		slices.Reverse(pieces)
	}
	joined, err := joinItems(l.call, l.held, pieces, along.Axis, newAxis)
	if err != nil {
		return nil, err
	}
	l.held += heldBytes(joined)
	return joined, nil
}

// emptyStack is a scan output after no iteration.
func (l *fallbackLoop) emptyStack(k int) (*tensor.Tensor, error) {
	output := l.it.Carried + k
	inferred, _, err := ir.Infer(l.op, describeValues(l.call.In), output+1)
	if err != nil {
		return nil, err
	}
	info := inferred[output]
	if !info.Ranked {
		// The body was described with what is known of the items of sequences.
		if info, err = l.it.Stacked[k].Stack(l.op.Bodies()[0].Outputs[l.it.Result(output)].Info, ir.Int(0)); err != nil {
			return nil, err
		}
	}
	dtype, shape, err := l.it.EmptyStack(k, info)
	if err != nil {
		return nil, err
	}
	return tensor.Zeros(dtype, shape...)
}
