package builtin

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
)

func init() {
	registerFallbackValue(func(*opx.HostCall, *ops.SequenceEmpty) (tensor.Value, error) { return tensor.Sequence{}, nil })
	registerFallbackValue(func(call *opx.HostCall, _ *ops.SequenceConstruct) (tensor.Value, error) {
		return tensor.Sequence(slices.Clone(call.In)), nil
	})
	registerFallbackValue(insertItem)
	registerFallbackValue(eraseItem)
	registerFallbackValue(func(call *opx.HostCall, _ *ops.SequenceAt) (tensor.Value, error) {
		items, at, err := locateItem(call, 1, 0)
		if err != nil {
			return nil, err
		}
		return items[at], nil
	})
	registerFallbackValue(func(call *opx.HostCall, _ *ops.SequenceLength) (tensor.Value, error) {
		return tensor.Scalar(int64(len(call.In[0].(tensor.Sequence)))), nil
	})
	registerFallbackValue(splitToSequence)
	registerFallbackValue(func(call *opx.HostCall, op *ops.ConcatFromSequence) (tensor.Value, error) {
		return joinItems(call, 0, call.In[0].(tensor.Sequence), op.Axis, op.NewAxis)
	})
	registerFallback(mapSequences)

	registerFallbackValue(func(call *opx.HostCall, _ *ops.Optional) (tensor.Value, error) {
		return tensor.Optional{Value: hostInput(call, 0)}, nil
	})
	registerFallbackValue(func(call *opx.HostCall, _ *ops.OptionalHasElement) (tensor.Value, error) {
		return tensor.Scalar(unwrapped(hostInput(call, 0)) != nil), nil
	})
	registerFallbackValue(func(call *opx.HostCall, _ *ops.OptionalGetElement) (tensor.Value, error) {
		if v := unwrapped(call.In[0]); v != nil {
			return v, nil
		}
		return nil, errors.New("the optional is empty")
	})
}

// hostInput returns nil for an omitted input.
func hostInput(call *opx.HostCall, i int) tensor.Value {
	if i >= len(call.In) {
		return nil
	}
	return call.In[i]
}

func unwrapped(v tensor.Value) tensor.Value {
	if optional, ok := v.(tensor.Optional); ok {
		return optional.Value
	}
	return v
}

// locateItem returns the sequence, and the position that an input gives or else the
// last one. So many positions past the last item are allowed.
func locateItem(call *opx.HostCall, input, beyond int) (items tensor.Sequence, at int, err error) {
	items = call.In[0].(tensor.Sequence)
	n := int64(len(items))
	last := n - 1 + int64(beyond)
	position := last
	if given, ok := hostInput(call, input).(*tensor.Tensor); ok {
		position = given.Int64s()[0]
	}
	if position < -n || position > last {
		return nil, 0, errors.Errorf("position %d is out of range for a sequence of %d", position, n)
	}
	if position < 0 {
		position += n
	}
	return items, int(position), nil
}

func insertItem(call *opx.HostCall, _ *ops.SequenceInsert) (tensor.Value, error) {
	items, at, err := locateItem(call, 2, 1)
	if err != nil {
		return nil, err
	}
	item := call.In[1].(*tensor.Tensor)
	if len(items) > 0 {
		if first, ok := items[0].(*tensor.Tensor); !ok || first.DType() != item.DType() {
			return nil, errors.Errorf("%v cannot join a sequence that holds %v", item, items[0])
		}
	}
	if at == len(items) {
		return appendItem(call, items, item)
	}
	if err := call.CheckMemory((len(items) + 1) * slotBytes); err != nil {
		return nil, err
	}
	call.Tick(len(items))
	return slices.Concat(items[:at], tensor.Sequence{item}, items[at:]), nil
}

func eraseItem(call *opx.HostCall, _ *ops.SequenceErase) (tensor.Value, error) {
	items, at, err := locateItem(call, 1, 0)
	if err != nil {
		return nil, err
	}
	// A part of the array keeps the erased item alive, uncounted. Where that matters,
	// the item took longer to make than the array takes to copy.
	if heldBytes(items[at]) < len(items)*slotBytes {
		switch at {
		case 0:
			return items[1:], nil
		case len(items) - 1:
			return items[:at], nil
		}
	}
	if err := call.CheckMemory(len(items) * slotBytes); err != nil {
		return nil, err
	}
	call.Tick(len(items))
	return slices.Concat(items[:at], items[at+1:]), nil
}

func splitToSequence(call *opx.HostCall, op *ops.SplitToSequence) (tensor.Value, error) {
	t := call.In[0].(*tensor.Tensor)
	axis := nonNegative(op.Axis, len(t.Shape()))
	split, given := hostInput(call, 1).(*tensor.Tensor)
	if !given {
		split = tensor.Scalar[int64](1)
	}
	sizes, length := split.Int64s(), t.Shape()[axis]
	count, err := countPieces(split, length)
	if err != nil {
		return nil, err
	}
	// An empty tensor can have an axis of any length.
	if err := checkHeld(call, 0, t.DType(), float64(count), float64(t.Len())); err != nil {
		return nil, err
	}
	squeezes := !op.KeepDims && len(split.Shape()) == 0 && sizes[0] == 1
	items, begin, shape := make(tensor.Sequence, count), 0, slices.Clone(t.Shape())
	for i := range items {
		shape[axis] = int(min(sizes[i%len(sizes)], int64(length-begin)))
		if squeezes {
			items[i] = layerOfTensor(call, t, axis, begin)
		} else {
			items[i] = pieceOfTensor(call, t, axis, begin, shape[axis], shape)
		}
		begin += shape[axis]
	}
	return items, nil
}

// countPieces checks a list of sizes, or a scalar that is the size of all but the last.
func countPieces(split *tensor.Tensor, length int) (int, error) {
	sizes, rest := split.Int64s(), int64(length)
	if len(split.Shape()) == 0 {
		if sizes[0] < 1 {
			return 0, errors.Errorf("the split is %d, but must be positive", sizes[0])
		}
		return int(rest/sizes[0] + min(rest%sizes[0], 1)), nil
	}
	for _, size := range sizes {
		if size < 0 || size > rest {
			return 0, errors.Errorf("a piece of size %d does not fit an axis of %d", size, length)
		}
		rest -= size
	}
	if rest > 0 {
		return 0, errors.Errorf("the pieces leave out %d of an axis of %d", rest, length)
	}
	return len(sizes), nil
}

func mapSequences(call *opx.HostCall, op *ops.SequenceMap) error {
	count, inputs, held := len(call.In[0].(tensor.Sequence)), slices.Clone(call.In), 0
	for i, v := range call.In[:op.Listed] {
		if items, ok := v.(tensor.Sequence); ok && len(items) != count {
			return errors.Errorf("input %d has %d items, but the first has %d", i, len(items), count)
		}
	}
	if err := checkHeld(call, 0, tensor.Bool, float64(count)*float64(len(call.Out)), 0); err != nil {
		return err
	}
	for k := range call.Out {
		call.Out[k] = make(tensor.Sequence, count)
	}
	for position := range count {
		for i, v := range call.In[:op.Listed] {
			if items, ok := v.(tensor.Sequence); ok {
				inputs[i] = items[position]
			}
		}
		results, err := call.RunBody(0, inputs)
		if err != nil {
			return errors.WithMessagef(err, "item %d", position)
		}
		for k, output := range call.Out {
			output.(tensor.Sequence)[position], held = results[k], held+heldBytes(results[k])
		}
		if err := call.CheckMemory(held); err != nil {
			return err
		}
	}
	return nil
}

// registerFallbackValue is registerFallback for an operator with one output.
//
//go:noinline
func registerFallbackValue[Op ir.Op](run func(call *opx.HostCall, op Op) (tensor.Value, error)) {
	registerFallback(func(call *opx.HostCall, op Op) (err error) {
		call.Out[0], err = run(call, op)
		return err
	})
}
