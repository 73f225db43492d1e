package padding_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/tensor"
)

// A stream steps a model, whose caches are in a State if it has ties and are otherwise passed by hand.
type stream struct {
	*testing.T
	device *devicex.Devicex
	state  *devicex.State
	caches []tensor.Value
}

func newStream(t *testing.T, d *devicex.Devicex, options devicex.Options, past int) *stream {
	cache := o.Random(1, d.Graph().Inputs[0].Info.DType, batch, heads, past, width)
	s := &stream{T: t, device: d, caches: o.Values(cache, cache)}
	if options.Ties != nil {
		s.state = d.NewState()
		s.state.Set(0, cache)
		s.state.Set(1, cache)
	}
	return s
}

func (s *stream) step(inputs []tensor.Value) ([]tensor.Value, error) {
	if s.state != nil {
		return s.device.Run(s.Context(), inputs, devicex.RunOptions{State: s.state})
	}
	outputs, err := s.device.Run(s.Context(), slices.Concat(s.caches, inputs[2:]), devicex.RunOptions{})
	if err == nil {
		s.caches = slices.Clone(outputs[:2])
	}
	return outputs, err
}

func (s *stream) cache(i int) *tensor.Tensor {
	if s.state == nil {
		return s.caches[i].(*tensor.Tensor)
	}
	cache, err := s.state.Get(s.Context(), i)
	require.NoError(s, err)
	return cache
}

func (s *stream) truncate(length int) {
	for i := range s.caches {
		if s.state != nil {
			s.state.Truncate(i, 2, length)
			continue
		}
		read := o.Reader(s.cache(i))
		s.caches[i] = o.Tabulate(s.cache(i).DType(), o.Dims(batch, heads, length, width), func(at []int) float64 { return read(at...) })
	}
}

var errRefused = errors.New("refused")

func TestStreamsShareADeviceThroughFailuresAndTruncation(t *testing.T) {
	for _, e := range examples {
		if !strings.Contains(e.name, "Attention") || strings.Contains(e.name, "angles") {
			continue
		}
		for _, e.dtype = range []tensor.DType{tensor.Float32, tensor.Float16} {
			for name, options := range targets(t) {
				t.Run(fmt.Sprint(e.name, "/", e.dtype, "/", name), func(t *testing.T) { e.checkStreams(t, options) })
			}
		}
	}
}

func (e example) checkStreams(t *testing.T, options devicex.Options) {
	reference := exactOptions()
	reference.Ties = options.Ties
	// Such a run fails once it has written all that it would.
	var runs atomic.Int64
	options.Verify = func() error {
		if runs.Add(1)%4 == 0 {
			return errRefused
		}
		return nil
	}
	exact, padded := e.device(t, reference), e.device(t, options)
	starts := []struct{ past, room int }{{0, 0}, {58, 58}, {250, 250}}
	if strings.HasPrefix(e.name, "GroupQueryAttention") {
		starts = append(starts, struct{ past, room int }{4, 12})
	}
	for _, start := range starts {
		t.Run(fmt.Sprint(start), func(t *testing.T) {
			t.Parallel()
			e.wander(newStream(t, exact, reference, start.room), newStream(t, padded, options, start.room), start.past)
		})
	}
}

// wander takes the same random steps in two streams. The second sample is shorter than the first.
func (e example) wander(exact, padded *stream, past int) {
	t, r := exact.T, rand.New(rand.NewPCG(uint64(past), 3))
	tolerance := compare.Tolerance{Relative: 1e-4, Absolute: 1e-5}
	if e.dtype == tensor.Float16 {
		tolerance = compare.Tolerance{Relative: 2e-3, Absolute: 2e-3}
	}
	for range 14 {
		tokens := pick(r, 1, 1, 1, 3)
		mask := o.Tabulate(tensor.Int64, o.Dims(batch, past+tokens), func(i []int) float64 { return float64(min(1, max(0, 1-i[0], i[1]-min(past, 3)+1))) })
		inputs := o.Values(nil, nil, o.Random(r.Uint64(), e.dtype, batch, heads, tokens, width), mask)
		if got, err := padded.step(inputs); !errors.Is(err, errRefused) {
			require.NoError(t, err)
			want, err := exact.step(inputs)
			require.NoError(t, err)
			require.NoError(t, compare.Values(got[2], want[2], tolerance), "%d after %d", tokens, past)
			past += tokens
		}
		switch action := r.IntN(8); {
		case action == 0:
			past = max(past-r.IntN(4), 0)
			exact.truncate(past)
			padded.truncate(past)
		case action == 1 && padded.state != nil:
			padded.state.Set(0, padded.cache(0))
		}
		for i := range ties {
			requireClose(t, exact.cache(i), padded.cache(i), "cache %d at %d", i, past)
		}
	}
}
