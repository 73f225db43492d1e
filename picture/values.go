package picture

import (
	"image"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/tensor"
)

// A scale takes a channel's value in [0, 1] to the tensor's.
type scale func(v float64) float64

func (p Preprocessor) scales(dtype tensor.DType, channels int) ([]scale, error) {
	switch {
	case dtype == tensor.Uint8 && len(p.Mean)+len(p.Std) > 0:
		return nil, errors.New("mean and std apply to floats, but the model wants uint8")
	case dtype == tensor.Uint8:
		return slices.Repeat([]scale{func(v float64) float64 { return math.Round(255 * v) }}, channels), nil
	case !dtype.IsFloat():
		return nil, errors.Errorf("a picture gives floats or uint8, but the model wants %v", dtype)
	case slices.Contains(p.Std, 0):
		return nil, errors.New("std must not be 0")
	}
	mean, err := perChannel("mean", p.Mean, 0, channels)
	if err != nil {
		return nil, err
	}
	std, err := perChannel("std", p.Std, 1, channels)
	if err != nil {
		return nil, err
	}
	scales := make([]scale, channels)
	for c := range scales {
		scales[c] = func(v float64) float64 { return (v - mean[c]) / std[c] }
		if !holds(dtype, scales[c](0), scales[c](1)) {
			return nil, errors.Errorf("with a mean of %v and a std of %v, a picture does not fit in %v", mean[c], std[c], dtype)
		}
	}
	return scales, nil
}

func perChannel(name string, given []float64, otherwise float64, channels int) ([]float64, error) {
	switch len(given) {
	case 0:
		return slices.Repeat([]float64{otherwise}, channels), nil
	case 1:
		return slices.Repeat(given, channels), nil
	case channels:
		return given, nil
	}
	return nil, errors.Errorf("%s has %d numbers, but the input's channel count is %d", name, len(given), channels)
}

func holds(dtype tensor.DType, values ...float64) bool {
	t, err := tensor.FromFloat64s(dtype, values, len(values))
	return err == nil && !slices.ContainsFunc(t.Float64s(), func(v float64) bool { return math.IsInf(v, 0) || math.IsNaN(v) })
}

// fill lays out the planes in the frame, with opaque padding around them.
func (p placement) fill(planes []plane, scales []scale, white uint32, l layout) []float64 {
	pixelStride, channelStride := l.strides(len(planes), p.frame)
	values, covered := make([]float64, len(planes)*p.frame.X*p.frame.Y), p.window().Add(p.corner)
	for c, plane := range planes {
		padding := float64(p.padding) / 255
		if c == alpha {
			padding = 1
		}
		levels := plane.levels
		for y := range p.frame.Y {
			for x := range p.frame.X {
				v := padding
				if image.Pt(x, y).In(covered) {
					v, levels = float64(levels[0])/float64(white), levels[1:]
				}
				values[(y*p.frame.X+x)*pixelStride+c*channelStride] = scales[c](v)
			}
		}
	}
	return values
}
