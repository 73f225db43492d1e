package builtin

import (
	"cmp"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
)

// What a value, and each string in it, takes besides its contents.
const itemHeaderBytes, itemStringBytes = 128, 16

// heldBytes estimates the memory that a value takes on the host.
func heldBytes(v tensor.Value) int {
	bytes := itemHeaderBytes
	switch v := v.(type) {
	case *tensor.Tensor:
		if bytes += len(v.Bytes()); v.DType() == tensor.String {
			bytes += v.Len() * itemStringBytes
		}
	case tensor.Sequence:
		for _, item := range v {
			bytes += heldBytes(item)
		}
	}
	return bytes
}

// copyElements copies n elements between tensors of one type.
func copyElements(dst *tensor.Tensor, to int, src *tensor.Tensor, from, n int) {
	if size := dst.DType().Size(); dst.DType() != tensor.String {
		copy(dst.Bytes()[to*size:][:n*size], src.Bytes()[from*size:])
		return
	}
	target, _ := tensor.Data[string](dst)
	source, _ := tensor.Data[string](src)
	copy(target[to:][:n], source[from:])
}

// copyInSteps is copyElements for a stretch that may be long enough to outlast a deadline.
func copyInSteps(call *opx.HostCall, dst *tensor.Tensor, to int, src *tensor.Tensor, from, n int) {
	const step = 1 << 20
	for done := 0; done < n; done += step {
		count := min(step, n-done)
		copyElements(dst, to+done, src, from+done, count)
		call.Tick(count)
	}
}

// checkHeld fails unless the call may hold so many tensors, with so many elements
// in all, besides some bytes. The counts are floats, which cannot overflow.
func checkHeld(call *opx.HostCall, besides int, dtype tensor.DType, tensors, elements float64) error {
	bytes := float64(besides) + tensors*itemHeaderBytes + elements*float64(cmp.Or(dtype.Size(), itemStringBytes))
	if bytes >= math.MaxInt {
		return call.CheckMemory(math.MaxInt)
	}
	return call.CheckMemory(int(bytes))
}

// pieceOfTensor copies so many positions of an axis, into a shape of as many elements.
func pieceOfTensor(call *opx.HostCall, t *tensor.Tensor, axis, begin, count int, shape []int) *tensor.Tensor {
	piece, _ := tensor.Zeros(t.DType(), shape...) // it is no larger than t
	inner, elements := intmath.Product(t.Shape()[axis+1:]), piece.Len()
	call.Tick(itemHeaderBytes)
	for row, run := 0, count*inner; row*run < elements; row++ {
		copyInSteps(call, piece, row*run, t, (row*t.Shape()[axis]+begin)*inner, run)
	}
	return piece
}

// layerOfTensor copies one position of an axis, without that axis.
func layerOfTensor(call *opx.HostCall, t *tensor.Tensor, axis, position int) *tensor.Tensor {
	return pieceOfTensor(call, t, axis, position, 1, slices.Delete(slices.Clone(t.Shape()), axis, axis+1))
}

// joinItems concatenates tensors along one of their axes, or along a new one. The call holds some bytes already.
func joinItems(call *opx.HostCall, held int, items tensor.Sequence, axis int, newAxis bool) (*tensor.Tensor, error) {
	shape, axis, err := joinedShape(call, items, axis, newAxis)
	if err != nil {
		return nil, err
	}
	dtype := items[0].(*tensor.Tensor).DType()
	if err := checkHeld(call, held, dtype, 1, elementsIn(shape)); err != nil {
		return nil, err
	}
	joined, err := tensor.Zeros(dtype, shape...)
	if err != nil || joined.Len() == 0 {
		return joined, err
	}
	rows, column := intmath.Product(shape[:axis]), 0
	width := joined.Len() / rows
	for _, item := range items {
		t := item.(*tensor.Tensor)
		run := t.Len() / rows
		for row := 0; row < rows && run > 0; row++ {
			copyInSteps(call, joined, row*width+column, t, row*run, run)
		}
		column += run
	}
	return joined, nil
}

// elementsIn counts the elements of a shape that may have more than an int can count.
func elementsIn(shape []int) float64 {
	elements := 1.0
	for _, size := range shape {
		elements *= float64(size)
	}
	return elements
}

// joinedShape follows the rule of Concat, by which an empty item need not match, unless the axis is new.
func joinedShape(call *opx.HostCall, items tensor.Sequence, axis int, newAxis bool) (joined []int, resolved int, err error) {
	model, err := modelItem(items, axis)
	if err != nil {
		return nil, 0, err
	}
	joined = slices.Clone(model.Shape())
	if newAxis {
		resolved, err = infer.Axis(axis, len(joined)+1)
	} else {
		resolved, err = infer.Axis(axis, len(joined))
	}
	if err != nil {
		return nil, 0, err
	}
	total := 0
	for i, item := range items {
		t := item.(*tensor.Tensor)
		size, fits := 1, slices.Equal(t.Shape(), joined)
		if !newAxis {
			size, fits = sizeAlong(t.Shape(), joined, resolved)
		}
		if !fits || t.DType() != model.DType() || size > math.MaxInt-total {
			return nil, 0, errors.Errorf("item %d is %v, which cannot be joined with %v", i, t, model)
		}
		total += size
		call.Tick(len(joined) + 1)
	}
	if newAxis {
		return slices.Insert(joined, resolved, total), resolved, nil
	}
	joined[resolved] = total
	return joined, resolved, nil
}

// sizeAlong returns what a shape adds along an axis of another, and whether it may.
func sizeAlong(shape, model []int, axis int) (size int, fits bool) {
	if len(shape) != len(model) {
		return 0, len(shape) == 1 && shape[0] == 0
	}
	return shape[axis], shape[axis] == 0 || slices.Equal(shape[:axis], model[:axis]) && slices.Equal(shape[axis+1:], model[axis+1:])
}

// modelItem returns the item that the others must match: the first of the
// highest rank that has positions along an axis, or else the first of that rank.
func modelItem(items tensor.Sequence, axis int) (model *tensor.Tensor, err error) {
	if len(items) == 0 {
		return nil, errors.New("the sequence is empty")
	}
	adds := func(t *tensor.Tensor) bool {
		at := nonNegative(axis, len(t.Shape()))
		return at >= 0 && at < len(t.Shape()) && t.Shape()[at] > 0
	}
	for i, item := range items {
		t, ok := item.(*tensor.Tensor)
		if !ok {
			return nil, errors.Errorf("item %d is %v, but must be a tensor", i, item)
		}
		if model == nil || len(t.Shape()) > len(model.Shape()) || len(t.Shape()) == len(model.Shape()) && !adds(model) && adds(t) {
			model = t
		}
	}
	return model, nil
}
