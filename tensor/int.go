package tensor

import "github.com/pkg/errors"

// Go's int is always copied, so that a program behaves alike where it has 32 bits.

func widen(ints []int) []int64 {
	wide := make([]int64, len(ints))
	for i, n := range ints {
		wide[i] = int64(n)
	}
	return wide
}

func (t *Tensor) ints() ([]int, error) {
	if !t.dtype.IsInteger() {
		return nil, errors.Errorf("the tensor holds %v, not integers", t.dtype)
	}
	ints := make([]int, t.Len())
	for i, n := range t.Int64s() {
		ints[i] = int(n)
		if int64(ints[i]) != n || n < 0 && !t.dtype.IsSigned() {
			return nil, errors.Errorf("element %d does not fit in an int", i)
		}
	}
	return ints, nil
}
