package audio

import (
	"math"
	"slices"

	"github.com/pkg/errors"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/inlay/inlay/internal/intmath"
)

const (
	lowestRate  = 1000
	highestRate = 768000

	// The filter is a sinc under a Kaiser window, which reaches this many periods of the lower rate each way.
	// It passes up to 0.9 of that rate's Nyquist frequency, and from the whole of it on takes off about 100 dB.
	reachInPeriods = 64
	kaiserBeta     = 10
	cutoff         = 0.95

	// mostPhases is for each period of the lower rate. Usual ratios need fewer, and others interpolate between two.
	mostPhases = 1024

	blockSamples = 4096
)

// Resample returns a Reader of the rest of the recording at another rate. Read only that one afterwards, and close either.
// Both rates must be from 1 to 768 kHz. What lies below 0.45 of the lower rate is kept, and what lies above half of it is removed.
func (r *Reader) Resample(rate int) (*Reader, error) {
	if rate == r.rate {
		return r, nil
	}
	if min(rate, r.rate) < lowestRate || max(rate, r.rate) > highestRate {
		return nil, errors.Errorf("cannot resample from %d to %d Hz: rates must be from %d to %d", r.rate, rate, lowestRate, highestRate)
	}
	return &Reader{rate: rate, next: newResampler(r, rate).next, file: r.file}, nil
}

type resampler struct {
	source *Reader
	// Outputs lie down/up of an input apart.
	up, down int
	// filters has the taps for an output at each of some equal steps from one input to the next, both included.
	filters [][]float32
	reach   int
	// The next output is at window[at], and fraction/up beyond it. Silence stands before and after the recording.
	window       []float32
	at, fraction int
	output       []float32
}

func newResampler(source *Reader, rate int) *resampler {
	common := intmath.GCD(rate, source.rate)
	scale := min(1, float64(rate)/float64(source.rate))
	r := &resampler{source: source, up: rate / common, down: source.rate / common, reach: int(math.Ceil(reachInPeriods / scale))}
	phases := min(r.up, int(math.Ceil(mostPhases*scale)))
	for phase := range phases + 1 {
		taps := make([]float32, 2*r.reach)
		for i := range taps {
			distance := float64(i+1-r.reach) - float64(phase)/float64(phases)
			taps[i] = float32(scale * impulse(distance*scale))
		}
		r.filters = append(r.filters, taps)
	}
	r.window, r.at = make([]float32, r.reach), r.reach
	return r
}

// impulse takes a time in periods of the lower rate.
func impulse(t float64) float64 {
	if t == 0 {
		return cutoff
	}
	x := t / reachInPeriods
	if math.Abs(x) >= 1 {
		return 0
	}
	window := besselI0(kaiserBeta*math.Sqrt(1-x*x)) / besselI0(kaiserBeta)
	return window * math.Sin(math.Pi*cutoff*t) / (math.Pi * t)
}

func besselI0(x float64) float64 {
	sum, term := 1.0, 1.0
	for k := 1.0; term > 1e-12*sum; k++ {
		term *= x * x / (4 * k * k)
		sum += term
	}
	return sum
}

func (r *resampler) next() ([]float32, error) {
	r.window = slices.Delete(r.window, 0, r.at-r.reach)
	r.at = r.reach
	kept := len(r.window)
	r.window = append(r.window, make([]float32, blockSamples)...)
	n, err := r.source.Read(r.window[kept:])
	r.window = r.window[:kept+n]
	if err != nil {
		r.window = append(r.window, make([]float32, r.reach)...)
	}
	r.output = r.output[:0]
	for r.at+r.reach < len(r.window) {
		r.output = append(r.output, r.sample())
		r.fraction += r.down
		r.at += r.fraction / r.up
		r.fraction %= r.up
	}
	return r.output, err
}

func (r *resampler) sample() float32 {
	inputs := r.window[r.at+1-r.reach:]
	filtered := func(phase int) float32 { return gonum.Implementation{}.Sdot(2*r.reach, r.filters[phase], 1, inputs, 1) }
	position := r.fraction * (len(r.filters) - 1)
	phase, beyond := position/r.up, position%r.up
	value := filtered(phase)
	if beyond > 0 {
		value += (filtered(phase+1) - value) * float32(beyond) / float32(r.up)
	}
	return value
}
