package builtin_test

import (
	"math"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

const trainingDomain = "ai.onnx.preview.training."

var _ = addFamily(func() []opxtest.Case {
	type attrs = onnx.Attributes
	const adagrad, adam, momentum = trainingDomain + "Adagrad", trainingDomain + "Adam", trainingDomain + "Momentum"
	rate, update := tensor.Scalar[float32](0.5), tensor.Scalar[int64]
	doubles := tensor.Vector[float64]
	heavy := func(mode string) attrs {
		return attrs{"alpha": 0.5, "beta": 0.25, "norm_coefficient": 1.0, "mode": mode}
	}
	halves := attrs{"alpha": 0.5, "beta": 0.75, "epsilon": 1.0, "norm_coefficient": 1.0, "norm_coefficient_post": 0.5}
	x, g, v := vector(1, 2), vector(3, -4), vector(2, 8)
	corrected := 0.5 * math.Sqrt(1-0.75*0.75) / (1 - 0.5*0.5)
	return []opxtest.Case{
		{Op: momentum, Name: "first", Attrs: heavy("standard"), In: o.Values(rate, update(0), x, g, v), Want: o.Values(vector(-1.5, 1), vector(5, 2))},
		{Op: momentum, Name: "later", Attrs: heavy("standard"), In: o.Values(rate, update(3), x, g, v), Want: o.Values(vector(0, 0.25), vector(2, 3.5))},
		{Op: momentum, Name: "nesterov, for two types", Attrs: heavy("nesterov"), In: o.Values(rate, update(1), x, doubles(1), g, doubles(3), v, doubles(2)),
			Want: o.Values(vector(-1.5, 2.125), doubles(-1.5), nil, doubles(2))},
		{Op: momentum, Name: "no mode", Attrs: attrs{"alpha": 0.5, "beta": 0.25, "norm_coefficient": 1.0}, In: o.Values(rate, update(0), x, g, v), Err: `"mode" is required`},
		{Op: adagrad, Attrs: attrs{"epsilon": 1.0, "decay_factor": 0.5}, In: o.Values(rate, update(2), x, g, vector(0, 33)),
			Want: o.Values(vector(1-0.25*3/4, 2+0.25*4/8), vector(9, 49))},
		{Op: adagrad, Name: "broadcasts", Attrs: attrs{"epsilon": 0.0}, In: o.Values(rate, update(0), x, g, vector(0)), Want: o.Values(vector(0.5, 2.5), vector(9, 16))},
		{Op: adagrad, Name: "a list is short", In: o.Values(rate, update(0), x, x, g, v), Err: "3 inputs and 2 outputs for each tensor"},
		{Op: adam, Name: "first", Attrs: halves, In: o.Values(rate, update(0), x, g, v, vector(0, 32)),
			Want: o.Values(vector(0.25, 0.875), vector(3, 3), vector(4, 25))},
		{Op: adam, Name: "later", Attrs: halves, In: o.Values(tensor.Scalar(0.5), update(2), doubles(1), doubles(3), doubles(2), doubles(0)),
			Want: o.Values(doubles((1-corrected)/2), doubles(3), doubles(4)), Tolerance: 1e-12},
		{Op: adam, Name: "many rates", In: o.Values(x, update(0), x, g, v, v), Err: "R"},
	}
})
