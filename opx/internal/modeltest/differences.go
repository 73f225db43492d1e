package modeltest

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// steps are those of the central differences. A small one stays clear of kinks, and a large one of
// the rounding of a part that is computed in float32. A gradient must agree with one of them.
var steps = [...]float64{0x1p-18, 0x1p-12, 0x1p-9, 0x1p-7, 0x1p-5}

// An input of more than mostElements is moved along a sample of its elements, and along denseDirections that cover them all.
const (
	mostElements    = 48
	denseDirections = 4
)

// A difference is the derivative along one direction of one input, for each step and each output, weighted by that output's seed.
type difference struct {
	// element is the only one that moves, or -1.
	element   int
	direction []float64
	slopes    [len(steps)][]float64
}

// A forward is a node compiled for the host, with its inputs.
type forward struct {
	*devicex.Devicex
	t      *testing.T
	inputs []tensor.Value
}

// compile makes inputs of the varied ones only, in their order.
func (n Node) compile(t *testing.T, varied []int) (*forward, error) {
	g, inputs, err := n.graph(t, n.inputsBut(varied), nil)
	if err != nil {
		return nil, err
	}
	d, err := devicex.New(t.Context(), g, devicex.Options{Target: tile.Host(1)})
	if err != nil {
		return nil, err
	}
	t.Cleanup(d.Close)
	return &forward{d, t, inputs}, nil
}

// inputsBut lists the tensors among the inputs, less some.
func (n Node) inputsBut(some []int) (rest []int) {
	for i, v := range n.In {
		if _, isTensor := v.(*tensor.Tensor); isTensor && !slices.Contains(some, i) {
			rest = append(rest, i)
		}
	}
	return rest
}

// run returns the outputs, with nil for those that are not floats. It puts moved, if not nil, in the place of x.
func (f *forward) run(x, moved *tensor.Tensor) ([]*tensor.Tensor, error) {
	inputs := slices.Clone(f.inputs)
	if moved != nil {
		inputs[slices.Index(inputs, tensor.Value(x))] = moved
	}
	values, err := f.Run(f.t.Context(), inputs, devicex.RunOptions{})
	outputs := make([]*tensor.Tensor, len(values))
	for k, v := range values {
		outputs[k] = asFloats(v)
	}
	return outputs, err
}

func asFloats(v tensor.Value) *tensor.Tensor {
	if x, isTensor := v.(*tensor.Tensor); isTensor && x.DType().IsFloat() {
		return x
	}
	return nil
}

func (f *forward) differences(x *tensor.Tensor, seeds [][]float64, r *rand.Rand) []difference {
	var all []difference
	for _, element := range r.Perm(x.Len())[:min(x.Len(), mostElements)] {
		d := difference{element: element, direction: make([]float64, x.Len())}
		d.direction[element] = 1
		all = append(all, d)
	}
	for len(all) < mostElements+denseDirections && x.Len() > mostElements {
		all = append(all, difference{element: -1, direction: tensortest.Random(r.Uint64(), tensor.Float32, x.Len()).Float64s()})
	}
	for i := range all {
		for s, step := range steps {
			all[i].slopes[s] = f.slopes(x, all[i].direction, step, seeds)
		}
	}
	return all
}

// slopes returns nil for a step that is of no use.
func (f *forward) slopes(x *tensor.Tensor, direction []float64, step float64, seeds [][]float64) []float64 {
	const leastInFloat32 = 0x1p-12
	if x.DType() != tensor.Float64 && step < leastInFloat32 {
		return nil
	}
	var ends [2][]*tensor.Tensor
	for side, signed := range []float64{-step, step} {
		moved := slices.Clone(x.Float64s())
		for i := range moved {
			moved[i] += signed * direction[i]
		}
		var err error
		if ends[side], err = f.run(x, like(x, moved)); err != nil {
			return nil
		}
	}
	slopes := make([]float64, len(seeds))
	for k, seed := range seeds {
		if seed == nil {
			continue
		}
		below, above := ends[0][k].Float64s(), ends[1][k].Float64s()
		if len(below) != len(seed) || len(above) != len(seed) {
			return nil
		}
		for i := range seed {
			slopes[k] += seed[i] * (above[i] - below[i]) / (2 * step)
		}
	}
	return slopes
}

// agree fails unless a gradient from some seeds matches every difference.
// The tolerance is relative, but an element counts as no smaller than the typical one.
func agree(gradient []float64, differences []difference, seeds [][]float64, tolerance float64) error {
	if !allFinite(gradient) {
		return errors.Errorf("it is not finite: %v", gradient)
	}
	typical := max(medianMagnitude(gradient), 0.25)
	for _, d := range differences {
		var got, squares float64
		for i, along := range d.direction {
			got += along * gradient[i]
			squares += along * along * (gradient[i]*gradient[i] + typical*typical)
		}
		want := d.totals(seeds)
		if slices.ContainsFunc(want, func(slope float64) bool { return math.Abs(got-slope) <= tolerance*math.Sqrt(squares) }) {
			continue
		}
		if d.element < 0 {
			return errors.Errorf("it is %g in a random direction, but finite differences give %g", got, want)
		}
		return errors.Errorf("it is %g at element %d, but finite differences give %g", got, d.element, want)
	}
	return nil
}

// totals sums, for each step, over the outputs that have a seed.
func (d difference) totals(seeds [][]float64) (totals []float64) {
	for _, slopes := range d.slopes {
		total := 0.0
		for k, slope := range slopes {
			if seeds[k] != nil {
				total += slope
			}
		}
		if slopes != nil {
			totals = append(totals, total)
		}
	}
	return totals
}

// overflows reports whether the derivative is beyond the range of a type.
func (d difference) overflows(dtype tensor.DType, seeds [][]float64) bool {
	totals := d.totals(seeds)
	return len(totals) > 0 && allFinite(totals) && !allFinite(tensortest.Of(dtype, nil, totals[0]).Float64s())
}

func allFinite(elements []float64) bool {
	return !slices.ContainsFunc(elements, func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) })
}

func medianMagnitude(elements []float64) float64 {
	magnitudes := []float64{0}
	for _, x := range elements {
		magnitudes = append(magnitudes, math.Abs(x))
	}
	slices.Sort(magnitudes)
	return magnitudes[len(magnitudes)/2]
}
