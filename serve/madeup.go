package serve

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/tensor"
)

// mostMadeUp bounds the elements of a made-up input.
const mostMadeUp = 1 << 26

// trialSizes are tried in turn for the sizes that a model leaves open. The first suits sequences, and pictures that are halved five times.
var trialSizes = []int{32, 1}

// shapes has one for each input.
type shapes map[string][]int

// shapesFor fills in the first size of each input where that is open, and then the others.
func (m *tensorModel) shapesFor(rows, otherSize int) shapes {
	all := shapes{}
	for _, p := range m.inputs {
		shape := make([]int, len(p.shape))
		for axis, size := range p.shape {
			switch {
			case size != open:
				shape[axis] = int(size)
			case axis == 0:
				shape[axis] = rows
			default:
				shape[axis] = otherSize
			}
		}
		all[p.name] = shape
	}
	return all
}

// madeUp returns inputs for a seed of 0 or 1. Integers are the seed, which is an index of most tables, but masks are all ones.
func (m *tensorModel) madeUp(shapes shapes, seed int) (inlay.Values, error) {
	inputs := inlay.Values{}
	for _, p := range m.inputs {
		shape, isGiven := shapes[p.name]
		if !isGiven {
			continue
		}
		count := 1
		for _, size := range shape {
			if size > mostMadeUp/max(count, 1) {
				return nil, errors.Errorf("input %q is too large to make up", p.name)
			}
			count *= size
		}
		var err error
		if inputs[p.name], err = p.madeUp(shape, count, seed); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

func (p port) madeUp(shape []int, count, seed int) (*tensor.Tensor, error) {
	if p.dtype == tensor.String {
		return tensor.New(slices.Repeat([]string{strconv.Itoa(seed)}, count), shape...)
	}
	values := make([]float64, count)
	for i := range values {
		switch {
		case strings.Contains(strings.ToLower(p.name), "mask"):
			values[i] = 1
		case p.dtype.IsFloat():
			// They are positive, for logarithms, and the second seed's are larger, for scales that follow the batch's range.
			values[i] = (1.25 + math.Sin(float64(i+seed))) * float64(1+4*seed)
		default:
			values[i] = float64(seed)
		}
	}
	return tensor.FromFloat64s(cmp.Or(p.dtype, tensor.Float32), values, shape...)
}
