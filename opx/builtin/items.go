package builtin

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
)

// heldBytes estimates the memory that a value takes on the host.
func heldBytes(v tensor.Value) int {
	const header, stringHeader = 128, 16
	bytes := header
	switch v := v.(type) {
	case *tensor.Tensor:
		if bytes += len(v.Bytes()); v.DType() == tensor.String {
			bytes += v.Len() * stringHeader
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

// pieceOfTensor copies so many positions of an axis, into a shape of as many elements.
func pieceOfTensor(t *tensor.Tensor, axis, begin, count int, shape []int) *tensor.Tensor {
	piece, _ := tensor.Zeros(t.DType(), shape...) // it is no larger than t
	inner := intmath.Product(t.Shape()[axis+1:])
	for row, run := 0, count*inner; row*run < piece.Len(); row++ {
		copyElements(piece, row*run, t, (row*t.Shape()[axis]+begin)*inner, run)
	}
	return piece
}

// layerOfTensor copies one position of an axis, without that axis.
func layerOfTensor(t *tensor.Tensor, axis, position int) *tensor.Tensor {
	return pieceOfTensor(t, axis, position, 1, slices.Delete(slices.Clone(t.Shape()), axis, axis+1))
}

// joinItems concatenates tensors along one of their axes, or along a new one.
func joinItems(items tensor.Sequence, axis int, newAxis bool) (*tensor.Tensor, error) {
	shape, axis, err := joinedShape(items, axis, newAxis)
	if err != nil {
		return nil, err
	}
	joined, err := tensor.Zeros(items[0].(*tensor.Tensor).DType(), shape...)
	if err != nil {
		return nil, err
	}
	rows := intmath.Product(shape[:axis])
	for row, filled := 0, 0; filled < joined.Len(); row++ {
		for _, item := range items {
			t := item.(*tensor.Tensor)
			run := t.Len() / rows
			copyElements(joined, filled, t, row*run, run)
			filled += run
		}
	}
	return joined, nil
}

func joinedShape(items tensor.Sequence, axis int, newAxis bool) (joined []int, resolved int, err error) {
	if len(items) == 0 {
		return nil, 0, errors.New("the sequence is empty")
	}
	total := 0
	for i, item := range items {
		t, ok := item.(*tensor.Tensor)
		if !ok {
			return nil, 0, errors.Errorf("item %d is %v, but must be a tensor", i, item)
		}
		shape, rank := slices.Clone(t.Shape()), len(t.Shape())
		if newAxis {
			rank++
		}
		if resolved, err = infer.Axis(axis, rank); err != nil {
			return nil, 0, err
		}
		if newAxis {
			shape = slices.Insert(shape, resolved, 1)
		}
		total, shape[resolved] = total+shape[resolved], 0
		if i > 0 && (!slices.Equal(shape, joined) || t.DType() != items[0].(*tensor.Tensor).DType()) {
			return nil, 0, errors.Errorf("item %d is %v, which cannot be joined with %v", i, t, items[0])
		}
		joined = shape
	}
	joined[resolved] = total
	return joined, resolved, nil
}
