package mel

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"
	"gonum.org/v1/gonum/floats"
)

const (
	// highestFrequency is the same at any sampling rate.
	highestFrequency = 8000
	leastPower       = 1e-10

	// Slaney's scale is linear up to the knee, and logarithmic from there.
	kneeHertz = 1000
	kneeMel   = 15
)

var melsPerLog = 27 / math.Log(6.4)

func hertzOf(mel float64) float64 {
	if mel < kneeMel {
		return mel * kneeHertz / kneeMel
	}
	return kneeHertz * math.Exp((mel-kneeMel)/melsPerLog)
}

// A filter weighs a run of frequencies.
type filter struct {
	first   int
	weights []float64
}

// melFilters returns triangles of equal area, which are evenly spaced in mels.
func melFilters(c config) []filter {
	highestMel := kneeMel + melsPerLog*math.Log(highestFrequency/kneeHertz)
	corners := floats.Span(make([]float64, c.Bins+2), 0, highestMel)
	frequencies := floats.Span(make([]float64, c.FrameLength/2+1), 0, float64(c.Rate/2))
	filters := make([]filter, c.Bins)
	for i := range filters {
		low, peak, high := hertzOf(corners[i]), hertzOf(corners[i+1]), hertzOf(corners[i+2])
		first, _ := slices.BinarySearch(frequencies, low)
		end, _ := slices.BinarySearch(frequencies, high)
		filters[i].first = first
		for _, hertz := range frequencies[first:end] {
			height := min((hertz-low)/(peak-low), (high-hertz)/(high-peak))
			filters[i].weights = append(filters[i].weights, height*2/(high-low))
		}
	}
	return filters
}

// hannWindow is the periodic one.
func hannWindow(length int) []float64 {
	window := make([]float64, length)
	for i := range window {
		window[i] = 0.5 - 0.5*math.Cos(2*math.Pi*float64(i)/float64(length))
	}
	return window
}

// An analyser has the scratch memory for one frame.
type analyser struct {
	*Extractor
	fft             *fourier.FFT
	windowed, power []float64
	spectrum        []complex128
}

func (e *Extractor) newAnalyser() *analyser {
	n := e.config.FrameLength
	return &analyser{e, fourier.NewFFT(n), make([]float64, n), make([]float64, n/2+1), make([]complex128, n/2+1)}
}

// appendFrame adds the logarithm of each bin's power, for the frame that the samples start with.
func (a *analyser) appendFrame(levels, samples []float32) []float32 {
	for i, weight := range a.hann {
		a.windowed[i] = weight * float64(samples[i])
	}
	for i, z := range a.fft.Coefficients(a.spectrum, a.windowed) {
		a.power[i] = real(z)*real(z) + imag(z)*imag(z)
	}
	for _, f := range a.filters {
		power := floats.Dot(f.weights, a.power[f.first:][:len(f.weights)])
		levels = append(levels, float32(math.Log(max(power, leastPower))*math.Log10E))
	}
	return levels
}
