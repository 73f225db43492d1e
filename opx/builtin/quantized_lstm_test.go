package builtin_test

import (
	"math"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	const op = "com.microsoft.DynamicQuantizeLSTM"
	// The inputs span 2.55, so they are rounded to hundredths. A lone hidden value is held exactly.
	x, rounded := o.F32(o.Dims(2, 1, 1), 2.55, 0.504), []float64{2.55, 0.5}
	w, r := []float64{1, 0.5, -1, 2}, []float64{0.25, -1, 1.5, 0.5}
	var hidden, cell float64
	var outputs []float64
	for _, input := range rounded {
		sum := func(gate int) float64 { return w[gate]*input + r[gate]*hidden }
		gate := func(gate int) float64 { return 1 / (1 + math.Exp(-sum(gate))) }
		cell = gate(2)*cell + gate(0)*math.Tanh(sum(3))
		hidden = gate(1) * math.Tanh(cell)
		outputs = append(outputs, hidden)
	}
	weights, columns, state := o.Dims(1, 1, 4), o.Dims(1, 4), o.Dims(1, 1, 1)
	in := o.Values(x, o.Shaped[uint8](weights, 12, 11, 8, 14), o.Shaped[int8](weights, 1, -1, 3, 2), nil, nil, nil, nil, nil,
		o.F32(o.Dims(1), 0.5), tensor.Vector[uint8](10), o.F32(columns, 0.25, 1, 0.5, 0.25), o.Shaped[int8](columns, 0, 0, 0, 0))
	return []opxtest.Case{
		{Op: op, Attrs: onnx.Attributes{"hidden_size": 1}, In: in, Want: o.Values(o.F32(o.Dims(2, 1, 1, 1), outputs...), nil, o.F32(state, cell))},
		{Op: op, Name: "no scales", In: in[:3], Err: "are required"},
	}
})
