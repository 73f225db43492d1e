package generate

import (
	"context"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/exported"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tensor"
)

// batchGain is roughly how many tokens a run of many gets through in the time of a run of one.
const batchGain = 8

// A sequence is a decoder with one key/value cache.
type sequence struct {
	decoder *decoder
	// state is nil until the first run.
	state *inlay.State
	// cached is the tokens that the state holds. If there are none, the state may hold anything.
	cached []int64
	// expected is how many tokens the cache is likely to reach.
	expected int
	// source is the inputs that come from an encoder.
	source inlay.Values

	step, whole *feed
	outputs     inlay.Values
	widened     []float32
}

func newSequence(d *decoder) *sequence {
	return &sequence{decoder: d, step: newFeed(d.step), whole: newFeed(d.whole), outputs: inlay.Values{}}
}

// attendTo empties the cache, and gives the decoder the output of an encoder. The cross caches are added to source.
func (s *sequence) attendTo(ctx context.Context, source inlay.Values) error {
	s.cached, s.source = s.cached[:0], source
	if s.decoder.cross == nil {
		return nil
	}
	// The cross caches do not depend on the token.
	inputs, err := newFeed(s.decoder.cross).inputs([]int64{0}, 0, source)
	if err != nil {
		return err
	}
	caches, err := s.decoder.cross.Run(ctx, inputs)
	for name, cache := range caches {
		source[exported.PastPrefix+strings.TrimPrefix(name, exported.PresentPrefix)] = cache
	}
	return err
}

// reusable returns how many of the tokens need not be fed again. The last always is, for its logits.
func (s *sequence) reusable(tokens []int64) int {
	count := 0
	for count < min(len(s.cached), len(tokens)-1) && s.cached[count] == tokens[count] {
		count++
	}
	if s.whole != nil && len(tokens)-count > 1+len(tokens)/batchGain {
		return 0
	}
	return count
}

// rewind drops from the cache what is of no use for these tokens.
func (s *sequence) rewind(ctx context.Context, tokens []int64) error {
	kept := s.reusable(tokens)
	if kept > 0 && kept < len(s.cached) {
		err := s.state.Truncate(ctx, kept)
		if errors.As(err, new(*inlay.InputError)) {
			// The cache is not one that only grows, as under a sliding window, so it is filled again.
			kept = 0
		} else if err != nil {
			return err
		}
	}
	s.cached = s.cached[:kept]
	return nil
}

// next returns the logits of the token after these. The caller may change them, until the next call.
func (s *sequence) next(ctx context.Context, tokens []int64) ([]float32, error) {
	if err := s.rewind(ctx, tokens); err != nil {
		return nil, err
	}
	switch {
	case len(s.cached) > 0:
	case s.whole != nil:
		return s.runWhole(ctx, tokens)
	default:
		if err := s.setCaches(ctx, s.decoder.empty); err != nil {
			return nil, err
		}
	}
	if err := s.state.Reserve(ctx, s.expected); err != nil {
		return nil, err
	}
	for start := len(s.cached); start < len(tokens); start = len(s.cached) {
		end := min(start+s.decoder.chunk, len(tokens))
		inputs, err := s.step.inputs(tokens[:end], start, s.source)
		if err != nil {
			return nil, err
		}
		if err := s.state.RunInto(ctx, inputs, s.outputs); err != nil {
			return nil, err
		}
		s.cached = append(s.cached, tokens[start:end]...)
	}
	return s.floats(s.outputs[logitsOutput])
}

func (s *sequence) setCaches(ctx context.Context, caches map[string]*tensor.Tensor) (err error) {
	if s.state == nil {
		if s.state, err = s.decoder.step.NewState(); err != nil {
			return err
		}
	}
	for name, cache := range caches {
		if err := s.state.Set(ctx, name, cache); err != nil {
			return err
		}
	}
	return nil
}

func (s *sequence) runWhole(ctx context.Context, tokens []int64) ([]float32, error) {
	inputs, err := s.whole.inputs(tokens, 0, s.source)
	if err != nil {
		return nil, err
	}
	outputs, err := s.decoder.whole.Run(ctx, inputs)
	if err != nil {
		return nil, err
	}
	if s.step != nil {
		caches := map[string]*tensor.Tensor{}
		for name := range s.decoder.empty {
			caches[name], _ = outputs[exported.PresentOf(name)].(*tensor.Tensor)
		}
		if err := s.setCaches(ctx, caches); err != nil {
			return nil, err
		}
		s.cached = append(s.cached, tokens...)
	}
	return s.floats(outputs[logitsOutput])
}

func (s *sequence) floats(logits tensor.Value) ([]float32, error) {
	t, ok := logits.(*tensor.Tensor)
	if !ok || t.Len() == 0 {
		return nil, errors.Errorf("output %q is %v, which has no scores", logitsOutput, logits)
	}
	widen := kernel.Float16ToFloat32
	switch t.DType() {
	case tensor.Float16:
	case tensor.BFloat16:
		widen = kernel.BFloat16ToFloat32
	default:
		return tensor.Data[float32](t)
	}
	s.widened = slices.Grow(s.widened[:0], t.Len())[:t.Len()]
	widen(s.widened, raw.As[uint16](t.Bytes()))
	return s.widened, nil
}

func (s *sequence) close() {
	if s.state != nil {
		_ = s.state.Close() // It only gives back memory.
	}
}
