// Package tensortest has short ways for tests to write tensors.
package tensortest

import (
	"math/rand/v2"

	"github.com/inlay/inlay/tensor"
)

func must(t *tensor.Tensor, err error) *tensor.Tensor {
	if err != nil {
		panic(err)
	}
	return t
}

// Values lists the inputs or outputs of a case.
func Values(values ...tensor.Value) []tensor.Value { return values }

// Of returns a tensor of any real type.
func Of(dtype tensor.DType, shape []int, values ...float64) *tensor.Tensor {
	return must(tensor.FromFloat64s(dtype, values, shape...))
}

// F32 returns a float32 tensor.
func F32(shape []int, values ...float64) *tensor.Tensor { return Of(tensor.Float32, shape, values...) }

// I64 returns an int64 vector.
func I64(values ...int64) *tensor.Tensor { return tensor.Vector(values...) }

// Shaped returns a tensor of a Go type.
func Shaped[T tensor.Element](shape []int, values ...T) *tensor.Tensor {
	return must(tensor.New(values, shape...))
}

// Dims lists sizes.
func Dims(sizes ...int) []int { return sizes }

// Tabulate returns the tensor whose element at each index is what at gives. The index is reused.
func Tabulate(dtype tensor.DType, shape []int, at func(index []int) float64) *tensor.Tensor {
	values, index := make([]float64, must(tensor.Zeros(tensor.Bool, shape...)).Len()), make([]int, len(shape))
	for i := range values {
		for d, rest := len(shape)-1, i; d >= 0; d-- {
			index[d], rest = rest%shape[d], rest/shape[d]
		}
		values[i] = at(index)
	}
	return Of(dtype, shape, values...)
}

// Ramp returns 0, 1, 2 and so on in row-major order.
func Ramp(dtype tensor.DType, shape ...int) *tensor.Tensor {
	next := -1.0
	return Tabulate(dtype, shape, func([]int) float64 {
		next++
		return next
	})
}

// Random returns seeded values in [-1, 1), or small whole numbers for an integer or bool type.
func Random(seed uint64, dtype tensor.DType, shape ...int) *tensor.Tensor {
	r := rand.New(rand.NewPCG(seed, 0))
	return Tabulate(dtype, shape, func([]int) float64 {
		switch {
		case dtype.IsFloat():
			return 2*r.Float64() - 1
		case dtype.IsSigned():
			return float64(r.IntN(15) - 7)
		case dtype == tensor.Bool:
			return float64(r.IntN(2))
		}
		return float64(r.IntN(15))
	})
}

// Reader returns a function that gives t's element at an index.
func Reader(t *tensor.Tensor) func(index ...int) float64 {
	values := t.Float64s()
	return func(index ...int) float64 {
		flat := 0
		for d, i := range index {
			flat = flat*t.Shape()[d] + i
		}
		return values[flat]
	}
}
