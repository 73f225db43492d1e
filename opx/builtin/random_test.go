package builtin_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// These rows leave nothing to chance.
var _ = addFamily(func() []opxtest.Case {
	x, all, never := o.F32(o.Dims(3), 1, 0, 1), tensor.Vector(true, true, true), math.Inf(-1)
	return []opxtest.Case{
		{Op: "Dropout", In: o.Values(x), Want: o.Values(x, all)},
		{Op: "Dropout", Name: "not training", In: o.Values(x, o.F32(nil, 7), tensor.Scalar(false)), Want: o.Values(x)},
		{Op: "Dropout", Name: "ratio 0", In: o.Values(x, o.F32(nil, 0), tensor.Scalar(true)), Want: o.Values(x, all)},
		{Op: "Dropout", Name: "opset 7", Opset: 7, In: o.Values(x), Want: o.Values(x, o.F32(o.Dims(3), 1, 1, 1))},
		{Op: "Dropout", Name: "ratio 1", In: o.Values(x, o.F32(nil, 1), tensor.Scalar(true)), Err: "must be in [0, 1)"},
		{Op: "RandomUniform", Attrs: onnx.Attributes{"shape": []int{2}, "low": 3.0, "high": 3.0}, Want: o.Values(o.F32(o.Dims(2), 3, 3))},
		{Op: "RandomNormal", Attrs: onnx.Attributes{"shape": []int{1}, "mean": 2.0, "scale": 0.0, "dtype": int(tensor.Float16)}, Want: o.Values(o.Of(tensor.Float16, o.Dims(1), 2))},
		{Op: "RandomUniformLike", Attrs: onnx.Attributes{"high": 0.0, "dtype": int(tensor.Float64)}, In: o.Values(o.I64(5)), Want: o.Values(tensor.Vector(0.0))},
		{Op: "RandomNormalLike", Attrs: onnx.Attributes{"scale": 0.0}, In: o.Values(x), Want: o.Values(o.F32(o.Dims(3), 0, 0, 0))},
		{Op: "RandomNormalLike", Name: "integers", In: o.Values(o.I64(5)), Err: "the output has type int64"},
		{Op: "Bernoulli", Attrs: onnx.Attributes{"dtype": int(tensor.Bool)}, In: o.Values(x), Want: o.Values(tensor.Vector(true, false, true))},
		{Op: "Multinomial", Attrs: onnx.Attributes{"sample_size": 2}, In: o.Values(o.F32(o.Dims(3, 3), 900, never, never, never, 0, never, never, never, -900)),
			Want: o.Values(o.Shaped[int32](o.Dims(3, 2), 0, 0, 1, 1, 2, 2))},
	}
})

const randomDraws = 20000

// drawTwice returns a node's output from two runs of one model.
func drawTwice(t *testing.T, target tile.Target, c opxtest.Case) (runs [2][]float64) {
	b := onnx.NewBuilder()
	var inputs []string
	for i, v := range c.In {
		inputs = append(inputs, b.Initializer(string(rune('a'+i)), v.(*tensor.Tensor)))
	}
	b.OutputOf(b.Node(c.Op, c.Attrs, inputs...), nil)
	d, err := modeltest.Open(t, b, devicex.Options{Target: target})
	require.NoError(t, err)
	for i := range runs {
		outputs, err := d.Run(t.Context(), nil, devicex.RunOptions{})
		require.NoError(t, err)
		runs[i] = outputs[0].(*tensor.Tensor).Float64s()
	}
	return runs
}

func TestRandomDistributions(t *testing.T) {
	filled := func(value float64) *tensor.Tensor {
		return o.F32(o.Dims(randomDraws), slices.Repeat([]float64{value}, randomDraws)...)
	}
	for _, c := range []struct {
		opxtest.Case
		seed           any
		mean, variance float64
	}{
		{opxtest.Case{Op: "RandomUniform", Attrs: onnx.Attributes{"shape": []int{randomDraws}, "low": 1.0, "high": 4.0}}, 1.0, 2.5, 0.75},
		{opxtest.Case{Op: "RandomNormalLike", Attrs: onnx.Attributes{"mean": -1.0, "scale": 2.0}, In: o.Values(filled(0))}, 0.0, -1, 4},
		{opxtest.Case{Op: "Bernoulli", Attrs: onnx.Attributes{}, In: o.Values(filled(0.25))}, 2.5, 0.25, 0.1875},
		{opxtest.Case{Op: "Dropout", Attrs: onnx.Attributes{}, In: o.Values(filled(3), o.F32(nil, 0.25), tensor.Scalar(true))}, 7, 3, 3},
		{opxtest.Case{Op: "Multinomial", Attrs: onnx.Attributes{"sample_size": randomDraws}, In: o.Values(o.F32(o.Dims(1, 5), 0, 0, math.Inf(-1), math.Log(2), math.Log(4)))}, 3.0, 2.875, 2.109375},
	} {
		t.Run(c.Op, func(t *testing.T) {
			unseeded := drawTwice(t, tile.Host(2), c.Case)
			require.False(t, slices.Equal(unseeded[0], unseeded[1]), "without a seed, each run draws anew")
			c.Attrs["seed"] = c.seed
			host, device := drawTwice(t, tile.Host(2), c.Case), drawTwice(t, tiletest.Device(7), c.Case)
			require.True(t, slices.Equal(host[0], host[1]) && slices.Equal(host[0], device[0]), "a seed fixes the values")
			var mean, variance, lagged float64
			for i, value := range host[0] {
				mean += value / randomDraws
				variance += (value - c.mean) * (value - c.mean) / randomDraws
				lagged += (value - c.mean) * (host[0][(i+1)%randomDraws] - c.mean) / randomDraws
			}
			require.InDelta(t, c.mean, mean, 4*math.Sqrt(c.variance/randomDraws))
			require.InEpsilon(t, c.variance, variance, 0.05)
			require.InDelta(t, 0, lagged/c.variance, 4/math.Sqrt(randomDraws), "neighbours are independent")
		})
	}
}
