package builtin_test

import (
	"cmp"
	"math"
	"slices"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

// naiveRecurrent is a case of a recurrent operator, computed one number at a time.
type naiveRecurrent struct {
	op, name string
	dtype    tensor.DType
	attrs    onnx.Attributes
	length   int
	// functions are f, g and h of each direction in turn, if not the defaults.
	functions []func(float64) float64
	// full gives all the optional inputs.
	full bool
}

const naiveBatch, naiveFeatures, naiveHidden = 3, 5, 19

func (n naiveRecurrent) flag(name string) bool { return n.attrs[name] == 1 }

// oriented swaps the first two of some sizes or indexes if the batch comes first.
func (n naiveRecurrent) oriented(a, b, c int) []int {
	if n.flag("layout") {
		return []int{b, a, c}
	}
	return []int{a, b, c}
}

func (n naiveRecurrent) inputs(directions int) []tensor.Value {
	rows := map[string]int{"RNN": 1, "GRU": 3, "LSTM": 4}[n.op] * naiveHidden
	state := n.oriented(directions, naiveBatch, naiveHidden)
	shapes := [][]int{n.oriented(n.length, naiveBatch, naiveFeatures), {directions, rows, naiveFeatures}, {directions, rows, naiveHidden},
		{directions, 2 * rows}, nil, state, state, {directions, 3 * naiveHidden}}
	in := make([]tensor.Value, len(shapes))
	for i, shape := range shapes {
		in[i] = o.Random(uint64(i), n.dtype, shape...)
	}
	in[4] = tensor.Vector(int32(n.length), int32(n.length/2), 0)
	switch {
	case !n.full:
		return in[:3]
	case n.op != "LSTM":
		return in[:6]
	}
	return in
}

// step advances h and c by the input x.
func (n naiveRecurrent) step(in []func(...int) float64, d int, x, h, c []float64) {
	sigmoid := func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
	f := map[string][]func(float64) float64{"RNN": {math.Tanh}, "GRU": {sigmoid, math.Tanh}, "LSTM": {sigmoid, math.Tanh, math.Tanh}}[n.op]
	rows := (len(f) + min(len(f)-1, 1)) * naiveHidden
	if n.functions != nil {
		f = n.functions[d*len(f):]
	}
	activate := func(function int, x float64) float64 {
		if clip, ok := n.attrs["clip"].(float64); ok {
			x = min(max(x, -clip), clip)
		}
		return f[function](x)
	}
	dot := func(side, gate, j int, v []float64) float64 {
		sum := in[3](d, side*rows+gate*naiveHidden+j)
		for k := range v {
			sum += v[k] * in[1+side](d, gate*naiveHidden+j, k)
		}
		return sum
	}
	old := slices.Clone(h)
	sum := func(gate, j int) float64 { return dot(0, gate, j, x) + dot(1, gate, j, old) }
	for j := range h {
		switch n.op {
		case "RNN":
			h[j] = activate(0, sum(0, j))
		case "GRU":
			recurring := activate(0, sum(1, j)) * dot(1, 2, j, old)
			if !n.flag("linear_before_reset") {
				reset := slices.Clone(old)
				for k := range reset {
					reset[k] *= activate(0, sum(1, k))
				}
				recurring = dot(1, 2, j, reset)
			}
			z := activate(0, sum(0, j))
			h[j] = (1-z)*activate(1, dot(0, 2, j, x)+recurring) + z*old[j]
		case "LSTM":
			gate := func(k int) float64 { return activate(0, sum(k, j)+in[7](d, k*naiveHidden+j)*c[j]) }
			input, forget := gate(0), gate(2)
			if n.flag("input_forget") {
				forget = 1 - input
			}
			c[j] = forget*c[j] + input*activate(1, sum(3, j))
			h[j] = gate(1) * f[2](c[j])
		}
	}
}

// sample returns the hidden state at each position of one sample, and then both final states.
func (n naiveRecurrent) sample(in []func(...int) float64, d, b int) [][]float64 {
	row := func(input, first, size int) []float64 {
		return o.Tabulate(tensor.Float64, o.Dims(size), func(k []int) float64 { return in[input](n.oriented(first, b, k[0])...) }).Float64s()
	}
	states, length := slices.Repeat([][]float64{make([]float64, naiveHidden)}, n.length+2), n.length
	if n.full {
		length = int(in[4](b))
	}
	h, c := row(5, d, naiveHidden), row(6, d, naiveHidden)
	for t := range length {
		if d == 1 || n.attrs["direction"] == "reverse" {
			t = length - 1 - t
		}
		n.step(in, d, row(0, t, naiveFeatures), h, c)
		states[t], states[n.length], states[n.length+1] = slices.Clone(h), h, c
	}
	return states
}

func (n naiveRecurrent) asCase() opxtest.Case {
	directions := 1
	if n.attrs["direction"] == "bidirectional" {
		directions = 2
	}
	n.dtype = cmp.Or(n.dtype, tensor.Float32)
	in, readers := n.inputs(directions), slices.Repeat([]func(...int) float64{func(...int) float64 { return 0 }}, 8)
	for i, v := range in {
		readers[i] = o.Reader(v.(*tensor.Tensor))
	}
	var states [2][naiveBatch][][]float64
	for i := range directions * naiveBatch {
		states[i/naiveBatch][i%naiveBatch] = n.sample(readers, i/naiveBatch, i%naiveBatch)
	}
	want := o.Values(o.Tabulate(n.dtype, o.Dims(n.length, directions, naiveBatch, naiveHidden), func(i []int) float64 { return states[i[1]][i[2]][i[0]][i[3]] }))
	if n.flag("layout") {
		want[0] = o.Tabulate(n.dtype, o.Dims(naiveBatch, n.length, directions, naiveHidden), func(i []int) float64 { return states[i[2]][i[0]][i[1]][i[3]] })
	}
	for k := range map[string]int{"RNN": 1, "GRU": 1, "LSTM": 2}[n.op] {
		want = append(want, o.Tabulate(n.dtype, n.oriented(directions, naiveBatch, naiveHidden), func(i []int) float64 {
			i = n.oriented(i[0], i[1], i[2])
			return states[i[0]][i[1]][n.length+k][i[2]]
		}))
	}
	tolerance := map[tensor.DType]float64{tensor.Float16: 1e-3, tensor.Float64: 1e-12}[n.dtype]
	return opxtest.Case{Op: n.op, Name: n.name, Attrs: n.attrs, In: in, Want: want, Tolerance: tolerance}
}

var _ = addFamily(func() (cases []opxtest.Case) {
	type attrs = onnx.Attributes
	both := attrs{"direction": "bidirectional", "hidden_size": naiveHidden}
	for _, op := range []string{"RNN", "GRU", "LSTM"} {
		for _, n := range []naiveRecurrent{
			{length: 3},
			{name: "both ways", attrs: both, length: 4, full: true},
			{name: "batch first", attrs: attrs{"direction": "bidirectional", "layout": 1, "clip": 0.75}, length: 2, full: true},
			{name: "float16", attrs: both, dtype: tensor.Float16, length: 2, full: true},
			{name: "float64", attrs: attrs{"direction": "reverse"}, dtype: tensor.Float64, length: 3},
			{name: "no steps"},
		} {
			n.op = op
			cases = append(cases, n.asCase())
		}
	}
	x, w, r := o.Ramp(tensor.Float32, 2, 1, 3), o.Ramp(tensor.Float32, 1, 2, 3), o.Ramp(tensor.Float32, 1, 2, 2)
	return append(cases,
		naiveRecurrent{op: "GRU", name: "linear before reset", attrs: attrs{"linear_before_reset": 1}, length: 3, full: true}.asCase(),
		naiveRecurrent{op: "LSTM", name: "input forget", attrs: attrs{"input_forget": 1}, length: 3, full: true}.asCase(),
		naiveRecurrent{op: "LSTM", name: "activations", length: 2, full: true,
			attrs: attrs{"direction": "bidirectional", "activation_alpha": []float64{0.25, 0.5, 0.125, 0.75}, "activation_beta": []float64{0.5, 2, 0.25},
				"activations": []string{"HardSigmoid", "ScaledTanh", "Affine", "softsign", "Elu", "LeakyRelu"}},
			functions: []func(float64) float64{
				func(x float64) float64 { return min(max(x/4+0.5, 0), 1) },
				func(x float64) float64 { return math.Tanh(2*x) / 2 },
				func(x float64) float64 { return x/8 + 0.25 },
				func(x float64) float64 { return x / (1 + math.Abs(x)) },
				func(x float64) float64 { return max(x, 0) + 0.75*math.Expm1(min(x, 0)) },
				func(x float64) float64 { return max(x, x/100) },
			}}.asCase(),
		opxtest.Case{Op: "RNN", Name: "at the threshold", Attrs: attrs{"activations": []string{"ThresholdedRelu"}, "activation_alpha": []float64{14}},
			In: o.Values(o.Ramp(tensor.Float32, 1, 1, 3), w, r), Want: o.Values(nil, o.F32(o.Dims(1, 1, 2), 0, 14))},
		opxtest.Case{Op: "RNN", Name: "too long", In: o.Values(x, w, r, nil, tensor.Vector[int32](3)), Err: "sequence_lens has 3"},
		opxtest.Case{Op: "RNN", Name: "unknown function", Attrs: attrs{"activations": []string{"Swish"}}, In: o.Values(x, w, r), Err: `"Swish"`},
		opxtest.Case{Op: "GRU", Name: "too few gates", In: o.Values(x, w, r), Err: "W has shape"},
	)
})
