package builtin_test

import (
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

// The table's rows have the rest: directions, layouts, states, lengths, peepholes and clips.
var _ = addGradientFamily(func() (cases []opxtest.Case) {
	type attrs = onnx.Attributes
	for _, n := range []naiveRecurrent{
		{op: "GRU", name: "resets last, both ways", attrs: attrs{"linear_before_reset": 1, "direction": "bidirectional", "layout": 1, "clip": 1.5}, length: 3, full: true},
		{op: "GRU", name: "resets last, bare", attrs: attrs{"linear_before_reset": 1}, length: 2},
		{op: "GRU", name: "activations", attrs: attrs{"activations": []string{"Softplus", "Relu"}}, length: 2},
		{op: "RNN", name: "a threshold", attrs: attrs{"activations": []string{"ThresholdedRelu"}, "activation_alpha": []float64{0.25}}, length: 3},
		{op: "LSTM", name: "one step", attrs: attrs{"direction": "reverse"}, length: 1, full: true},
	} {
		n.dtype = tensor.Float32
		cases = append(cases, n.asCase())
	}
	return cases
})
