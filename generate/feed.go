package generate

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/tensor"
)

// A feed makes the inputs of one Session, in buffers that it keeps from run to run.
type feed struct {
	ports           []inlay.Port
	values          inlay.Values
	buffers         map[string][]int64
	ones, positions []int64
}

func newFeed(s *inlay.Session) *feed {
	if s == nil {
		return nil
	}
	return &feed{ports: s.Inputs(), values: inlay.Values{}, buffers: map[string][]int64{}}
}

// inputs are for the tokens from start on. What does not follow from the tokens is taken from source.
func (f *feed) inputs(tokens []int64, start int, source inlay.Values) (inlay.Values, error) {
	for len(f.ones) < len(tokens) {
		f.ones = append(f.ones, 1)
		f.positions = append(f.positions, int64(len(f.positions)))
	}
	for _, p := range f.ports {
		var err error
		switch p.Name {
		case inputIDs:
			err = f.set(p, tokens[start:], 2)
		case positionIDs:
			err = f.set(p, f.positions[start:len(tokens)], 2)
		case cachePosition:
			err = f.set(p, f.positions[start:len(tokens)], 1)
		case attentionMask, decoderMask:
			err = f.set(p, f.ones[:len(tokens)], 2)
		default:
			f.values[p.Name] = source[p.Name]
		}
		if err != nil {
			return nil, errors.WithMessagef(err, "input %q", p.Name)
		}
	}
	return f.values, nil
}

// set gives an input a copy of some values, as a vector or as a batch of one.
func (f *feed) set(p inlay.Port, values []int64, rank int) (err error) {
	buffer := append(f.buffers[p.Name][:0], values...)
	f.buffers[p.Name] = buffer
	// A buffer of the same length has not moved, so the tensor over it still serves.
	if t, _ := f.values[p.Name].(*tensor.Tensor); t != nil && t.DType() == tensor.Int64 && t.Len() == len(values) {
		return nil
	}
	shape := []int{1, len(values)}[2-rank:]
	if p.Type.DType == tensor.Int64 {
		f.values[p.Name], err = tensor.New(buffer, shape...)
	} else {
		f.values[p.Name], err = tensor.FromInt64s(p.Type.DType, buffer, shape...)
	}
	return err
}
