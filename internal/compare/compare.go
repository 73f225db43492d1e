// Package compare says how a result differs from what was expected.
package compare

import (
	"bytes"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/tensor"
)

// Tolerance lets a float be off by Absolute + Relative*|want|. Other types must be exact.
type Tolerance struct {
	Relative, Absolute float64
	// Scaled makes Absolute a fraction of the largest finite magnitude expected.
	Scaled bool
}

// AcrossBatchSizes allows for kernels that round otherwise in a batch of another size.
var AcrossBatchSizes = Tolerance{Absolute: 0.02, Scaled: true}

// Values returns nil if got matches want. NaN matches NaN.
func Values(got, want tensor.Value, tolerance Tolerance) error {
	switch want := want.(type) {
	case *tensor.Tensor:
		if got, ok := got.(*tensor.Tensor); ok {
			return tensors(got, want, tolerance)
		}
	case tensor.Sequence:
		if got, ok := got.(tensor.Sequence); ok && len(got) == len(want) {
			for i := range want {
				if err := Values(got[i], want[i], tolerance); err != nil {
					return errors.WithMessagef(err, "item %d", i)
				}
			}
			return nil
		}
	case tensor.Map:
		if got, ok := got.(tensor.Map); ok {
			return Values(tensor.Sequence{got.Keys, got.Values}, tensor.Sequence{want.Keys, want.Values}, tolerance)
		}
	case tensor.Optional:
		if got, ok := got.(tensor.Optional); ok {
			return Values(got.Value, want.Value, tolerance)
		}
	case nil:
		if got == nil {
			return nil
		}
	}
	return errors.Errorf("got %v, want %v", got, want)
}

func tensors(got, want *tensor.Tensor, tolerance Tolerance) error {
	switch dtype := want.DType(); {
	case got.DType() != dtype || !slices.Equal(got.Shape(), want.Shape()):
		return errors.Errorf("got %v, want %v", got, want)
	case dtype == tensor.String:
		g, _ := tensor.Data[string](got)
		w, _ := tensor.Data[string](want)
		return elements(g, w, func(g, w string) bool { return g == w })
	case bytes.Equal(got.Bytes(), want.Bytes()):
		return nil
	case dtype == tensor.Bool:
		return elements(got.Bytes(), want.Bytes(), func(g, w byte) bool { return g == w })
	case dtype.IsInteger():
		return elements(got.Int64s(), want.Int64s(), func(g, w int64) bool { return g == w })
	}
	g, w := reals(got), reals(want)
	if tolerance.Scaled {
		largest := 0.0
		for _, x := range w {
			if math.Abs(x) <= math.MaxFloat64 {
				largest = max(largest, math.Abs(x))
			}
		}
		tolerance.Absolute *= largest
	}
	return elements(g, w, func(g, w float64) bool {
		return g == w || math.IsNaN(g) && math.IsNaN(w) ||
			!math.IsInf(w, 0) && math.Abs(g-w) <= tolerance.Absolute+tolerance.Relative*math.Abs(w)
	})
}

// reals lists a complex number as its two parts.
func reals(t *tensor.Tensor) []float64 {
	switch t.DType() {
	case tensor.Complex64:
		t, _ = tensor.FromBytes(tensor.Float32, t.Bytes(), 2*t.Len())
	case tensor.Complex128:
		t, _ = tensor.FromBytes(tensor.Float64, t.Bytes(), 2*t.Len())
	}
	return t.Float64s()
}

func elements[T any](got, want []T, matches func(got, want T) bool) error {
	wrong, first := 0, 0
	for i := len(want) - 1; i >= 0; i-- {
		if !matches(got[i], want[i]) {
			wrong, first = wrong+1, i
		}
	}
	if wrong == 0 {
		return nil
	}
	return errors.Errorf("%d of %d values differ; the first, at %d, is %v for %v", wrong, len(want), first, got[first], want[first])
}
