package audio

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/mel"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// mostSamples bounds a tensor. It is over two hours at 16 kHz.
const mostSamples = 1 << 27

// A Preprocessor says how a recording becomes a model's input. The zero value gives the samples as they are.
// It is safe to share.
type Preprocessor struct {
	// Rate is the number of samples in a second that the model expects. Zero keeps the recording's own.
	Rate int
	// Normalize gives the samples a mean of 0 and a variance of 1.
	Normalize bool

	config   string
	features *mel.Extractor
}

// An Input is a recording that is ready for a model.
type Input struct {
	Tensor *tensor.Tensor
	// Notes tell a user what was done to the recording.
	Notes []string
}

func (in *Input) notef(format string, args ...any) {
	in.Notes = append(in.Notes, fmt.Sprintf(format, args...))
}

// Apply reads the rest of a recording for an input of floats, whose type may be nil. The shape is [samples], [1, samples] or
// [1, 1, samples], or for Whisper [1, bins, frames]. If the model fixes the length, a shorter recording is followed by silence, and a longer one is refused.
func (p Preprocessor) Apply(ctx context.Context, recording *Reader, input *ir.Info) (*Input, error) {
	input = cmp.Or(input, &ir.Info{})
	dtype := cmp.Or(input.DType, tensor.Float32)
	if !dtype.IsFloat() {
		return nil, errors.Errorf("a recording gives floats, but the model wants %v", dtype)
	}
	in, rate, read := &Input{}, cmp.Or(p.Rate, recording.rate), p.waveform
	if p.config != "" {
		in.notef("followed %s", p.config)
	}
	if p.features != nil {
		rate, read = p.features.Rate(), p.logMel
	}
	if rate != recording.rate {
		in.notef("resampled from %d to %d Hz", recording.rate, rate)
	}
	recording, err := recording.Resample(rate)
	if err != nil {
		return nil, err
	}
	values, shape, err := read(ctx, recording, input, in)
	if err != nil {
		return nil, err
	}
	if in.Tensor, err = tensor.New(values, shape...); err == nil && dtype != tensor.Float32 {
		in.Tensor, err = tensor.FromFloat64s(dtype, in.Tensor.Float64s(), shape...)
	}
	return in, err
}

func (p Preprocessor) waveform(ctx context.Context, recording *Reader, input *ir.Info, in *Input) (samples []float32, shape []int, err error) {
	declared := input.Shape
	if !input.Ranked {
		declared = ir.UnknownDims(2)
	}
	last := len(declared) - 1
	if last < 0 || last > 2 || !allows(declared[:last], slices.Repeat([]int{1}, last)) {
		return nil, nil, errors.Errorf("the model wants %v, but a recording gives [samples], [1 samples] or [1 1 samples], "+
			"or Whisper's features if a preprocessor_config.json says so", declared)
	}
	if samples, err = readAll(ctx, recording); err != nil {
		return nil, nil, err
	}
	if p.Normalize {
		normalize(samples)
	}
	switch length, fixed := declared[last].Int(); {
	case !fixed || length == len(samples):
	case length < len(samples):
		return nil, nil, errors.Errorf("the recording has %d samples at %d Hz, but the model takes %d", len(samples), recording.rate, length)
	case length > mostSamples:
		return nil, nil, errors.Errorf("the model takes %d samples, but the limit is %d", length, mostSamples)
	default:
		in.notef("padded %d samples to %d with silence", len(samples), length)
		samples = append(samples, make([]float32, length-len(samples))...)
	}
	return samples, append(slices.Repeat([]int{1}, last), len(samples)), nil
}

func (p Preprocessor) logMel(ctx context.Context, recording *Reader, input *ir.Info, _ *Input) (levels []float32, shape []int, err error) {
	shape = []int{1, p.features.Bins(), p.features.WindowFrames()}
	switch {
	case p.Normalize:
		return nil, nil, errors.New("do_normalize is not supported for Whisper's features")
	case cmp.Or(p.Rate, recording.rate) != recording.rate:
		return nil, nil, errors.Errorf("the features of %s are for %d Hz, not %d", p.config, recording.rate, p.Rate)
	case input.Ranked && !allows(input.Shape, shape):
		return nil, nil, errors.Errorf("the features of %s are %v, but the model wants %v", p.config, shape, input.Shape)
	}
	features, err := p.features.Read(ctx, recording)
	if err != nil {
		return nil, nil, err
	}
	defer features.Close()
	if features.Frames() > p.features.WindowFrames() {
		return nil, nil, errors.Errorf("the recording lasts %.1f s, which is more than the model's one window; generation takes any length", features.Seconds())
	}
	levels, err = features.Window(0)
	return levels, shape, err
}

func allows(declared ir.Shape, shape []int) bool {
	return slices.EqualFunc(declared, shape, func(d ir.Dim, size int) bool {
		n, fixed := d.Int()
		return !fixed || n == size
	})
}

func readAll(ctx context.Context, recording *Reader) (samples []float32, _ error) {
	block := make([]float32, blockSamples)
	for ctx.Err() == nil {
		n, err := recording.Read(block)
		samples = append(samples, block[:n]...)
		switch {
		case len(samples) > mostSamples:
			return nil, errors.Errorf("the recording is over the limit of %d samples", mostSamples)
		case errors.Is(err, io.EOF) && len(samples) == 0:
			return nil, errors.New("the recording has no samples")
		case errors.Is(err, io.EOF):
			return samples, nil
		case err != nil:
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// normalize follows transformers' Wav2Vec2FeatureExtractor.
func normalize(samples []float32) {
	const epsilon = 1e-7
	var sum, squares float64
	for _, x := range samples {
		sum += float64(x)
	}
	mean := sum / float64(len(samples))
	for _, x := range samples {
		squares += (float64(x) - mean) * (float64(x) - mean)
	}
	deviation := math.Sqrt(squares/float64(len(samples)) + epsilon)
	for i, x := range samples {
		samples[i] = float32((float64(x) - mean) / deviation)
	}
}
