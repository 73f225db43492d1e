package onnx

import (
	"slices"
	"unsafe"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/onnx/internal/wire"
	"github.com/inlay/inlay/tensor"
)

func (s *store) densify(x *wire.SparseTensorProto) (*tensor.Tensor, error) {
	if err := s.limits.checkRank(len(x.Dims)); err != nil {
		return nil, err
	}
	shape, n, err := wire.Sizes(x.Dims)
	if err != nil {
		return nil, err
	}
	values, err := s.dense(x.Values)
	if err != nil {
		return nil, errors.WithMessage(err, "values")
	}
	var places []int
	if values.Len() > 0 {
		if places, err = s.places(x.Indices, values.Len(), shape, n); err != nil {
			return nil, errors.WithMessage(err, "indices")
		}
	}
	if texts, err := tensor.Data[string](values); err == nil {
		if err := s.spend(n * int(unsafe.Sizeof(""))); err != nil {
			return nil, err
		}
		return tensor.New(scatter(texts, places, n, 1), shape...)
	}
	size := values.DType().Size()
	if err := s.spend(n * size); err != nil {
		return nil, err
	}
	return tensor.FromBytes(values.DType(), scatter(values.Bytes(), places, n, size), shape...)
}

// scatter puts values, of size items each, at their places among n.
func scatter[T any](values []T, places []int, n, size int) []T {
	dense := make([]T, n*size)
	for i, place := range places {
		copy(dense[place*size:], values[i*size:][:size])
	}
	return dense
}

// places turns indices, which are either flat or coordinates, into flat ones.
func (s *store) places(x *wire.TensorProto, count int, shape []int, elements int) ([]int, error) {
	indices, err := s.dense(x)
	if err != nil {
		return nil, err
	}
	flat := slices.Equal(indices.Shape(), []int{count})
	if !indices.DType().IsInteger() || !flat && !slices.Equal(indices.Shape(), []int{count, len(shape)}) {
		return nil, errors.Errorf("%v cannot place %d values in shape %v", indices, count, shape)
	}
	if flat {
		shape = []int{elements}
	}
	places := make([]int, count)
	for i, index := range indices.Int64s() {
		k, size := i/len(shape), shape[i%len(shape)]
		if index < 0 || index >= int64(size) {
			return nil, errors.Errorf("index %d is out of range for size %d", index, size)
		}
		places[k] = places[k]*size + int(index)
	}
	return places, nil
}
