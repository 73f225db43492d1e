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
	ones, positions []int64
}

func newFeed(s *inlay.Session) *feed {
	if s == nil {
		return nil
	}
	return &feed{ports: s.Inputs(), values: inlay.Values{}}
}

// inputs are for the tokens from start on. What does not follow from the tokens is taken from source.
func (f *feed) inputs(tokens []int64, start int, source inlay.Values) (inlay.Values, error) {
	count := len(tokens) - start
	for len(f.ones) < len(tokens) {
		f.ones = append(f.ones, 1)
		f.positions = append(f.positions, int64(len(f.positions)))
	}
	for _, p := range f.ports {
		var err error
		switch p.Name {
		case inputIDs:
			f.values[p.Name], err = integers(p, tokens[start:], 1, count)
		case attentionMask, decoderMask:
			f.values[p.Name], err = integers(p, f.ones[:len(tokens)], 1, len(tokens))
		case positionIDs:
			f.values[p.Name], err = integers(p, f.positions[start:len(tokens)], 1, count)
		case cachePosition:
			f.values[p.Name], err = integers(p, f.positions[start:len(tokens)], count)
		default:
			f.values[p.Name] = source[p.Name]
		}
		if err != nil {
			return nil, errors.WithMessagef(err, "input %q", p.Name)
		}
	}
	return f.values, nil
}

func integers(p inlay.Port, values []int64, shape ...int) (*tensor.Tensor, error) {
	if p.Type.DType == tensor.Int64 {
		return tensor.New(values, shape...)
	}
	return tensor.FromInt64s(p.Type.DType, values, shape...)
}
