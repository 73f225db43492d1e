package builtin_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

// A bodyFunc gives a body's outputs from its inputs.
type bodyFunc func(b *onnx.Builder, in []string) []string

// bodyOf fills a body. If viaFallback is set, its first output passes through a
// sequence, which keeps the body from growing in one piece.
func bodyOf(inputs int, viaFallback bool, compute bodyFunc) func(*onnx.Builder) {
	return func(b *onnx.Builder) {
		in := make([]string, inputs)
		for i := range in {
			in[i] = b.InputOf(fmt.Sprint("in", i), nil)
		}
		for i, name := range compute(b, in) {
			if viaFallback && i == 0 {
				name = b.Node("ConcatFromSequence", onnx.Attributes{"axis": 0, "new_axis": 1}, b.Node("SequenceConstruct", nil, name))
				name = b.Node("Squeeze", nil, name, b.Initializer("first", o.I64(0)))
			}
			b.OutputOf(name, nil)
		}
	}
}

// bodyMaker returns a function that gives the Bodies of a row with one body.
func bodyMaker(viaFallback bool) func(name string, inputs int, compute bodyFunc) map[string]func(*onnx.Builder) {
	return func(name string, inputs int, compute bodyFunc) map[string]func(*onnx.Builder) {
		return map[string]func(*onnx.Builder){name: bodyOf(inputs, viaFallback, compute)}
	}
}

// onDeviceAndViaFallback makes a family of rows with bodies, once for each value of viaFallback.
func onDeviceAndViaFallback(rows func(viaFallback bool) []opxtest.Case) func() []opxtest.Case {
	return func() (cases []opxtest.Case) {
		for _, viaFallback := range []bool{false, true} {
			for _, c := range rows(viaFallback) {
				c.Name += fmt.Sprint(" host=", viaFallback)
				cases = append(cases, c)
			}
		}
		return cases
	}
}

func vector(values ...float64) *tensor.Tensor { return o.F32(o.Dims(len(values)), values...) }

// oneOutputCase is a row for an operator that has one output.
func oneOutputCase(op, name string, attrs onnx.Attributes, want tensor.Value, in ...tensor.Value) opxtest.Case {
	return opxtest.Case{Op: op, Name: name, Attrs: attrs, In: in, Want: o.Values(want)}
}

func ramp(shape ...int) *tensor.Tensor { return o.Ramp(tensor.Float32, shape...) }

// picked is one float32 output, given element by element.
func picked(shape []int, pick func(i []int) float64) []tensor.Value {
	return o.Values(o.Tabulate(tensor.Float32, shape, pick))
}

// naiveAttention takes tensors shaped [batch, heads, tokens, width]. adjust turns
// the scaled score at [batch, head, query, key] into the input of the softmax.
func naiveAttention(q, k, v *tensor.Tensor, adjust func(score float64, i []int) float64) (y, weights *tensor.Tensor) {
	qAt, kAt, vAt := o.Reader(q), o.Reader(k), o.Reader(v)
	shape, keys, group := q.Shape(), k.Shape()[2], q.Shape()[1]/k.Shape()[1]
	scores := o.Tabulate(q.DType(), o.Dims(shape[0], shape[1], shape[2], keys), func(i []int) (dot float64) {
		for d := range shape[3] {
			dot += qAt(i[0], i[1], i[2], d) * kAt(i[0], i[1]/group, i[3], d)
		}
		return adjust(dot/math.Sqrt(float64(shape[3])), i)
	})
	weights = normalizedBy(scores, func(i []int) int { return (i[0]*shape[1]+i[1])*shape[2] + i[2] },
		func(s float64, m lineMoments, _ []int) float64 { return math.Exp(s) / m.sumExp })
	weightAt := o.Reader(weights)
	return o.Tabulate(q.DType(), o.Dims(shape[0], shape[1], shape[2], v.Shape()[3]), func(i []int) (sum float64) {
		for j := range keys {
			sum += weightAt(i[0], i[1], i[2], j) * vAt(i[0], i[1]/group, j, i[3])
		}
		return sum
	}), weights
}

// joinHeads gives [batch, tokens, heads*width].
func joinHeads(t *tensor.Tensor) *tensor.Tensor {
	s, at := t.Shape(), o.Reader(t)
	return o.Tabulate(t.DType(), o.Dims(s[0], s[2], s[1]*s[3]), func(i []int) float64 { return at(i[0], i[2]/s[3], i[1], i[2]%s[3]) })
}

func someTokens(t *tensor.Tensor, first, end int) *tensor.Tensor {
	s, at := t.Shape(), o.Reader(t)
	return o.Tabulate(t.DType(), o.Dims(s[0], s[1], end-first, s[3]), func(i []int) float64 { return at(i[0], i[1], first+i[2], i[3]) })
}

func scoreIf(seen bool, score float64) float64 {
	if seen {
		return score
	}
	return math.Inf(-1)
}

func randomHeads(dtype tensor.DType, heads, keyHeads, queries, keys int) (q, k, v *tensor.Tensor) {
	return o.Random(1, dtype, 2, heads, queries, 8), o.Random(2, dtype, 2, keyHeads, keys, 8), o.Random(3, dtype, 2, keyHeads, keys, 18)
}

// convByDefinition takes a stride, a dilation and two pads for each spatial axis. The bias may be nil.
func convByDefinition(x, w, bias *tensor.Tensor, strides, dilations, pads []int) *tensor.Tensor {
	axes, input, weight := len(strides), o.Reader(x), o.Reader(w)
	shape := []int{x.Shape()[0], w.Shape()[0]}
	for d := range axes {
		shape = append(shape, (x.Shape()[2+d]+pads[d]+pads[axes+d]-(w.Shape()[2+d]-1)*dilations[d]-1)/strides[d]+1)
	}
	perGroup := w.Shape()[0] / (x.Shape()[1] / w.Shape()[1])
	return o.Tabulate(x.DType(), shape, func(out []int) (sum float64) {
		if bias != nil {
			sum = o.Reader(bias)(out[1])
		}
		o.Tabulate(tensor.Float32, w.Shape()[1:], func(tap []int) float64 {
			at := []int{out[0], out[1]/perGroup*w.Shape()[1] + tap[0]}
			for d := range axes {
				if at = append(at, out[2+d]*strides[d]+tap[1+d]*dilations[d]-pads[d]); at[2+d] < 0 || at[2+d] >= x.Shape()[2+d] {
					return 0
				}
			}
			sum += input(at...) * weight(append([]int{out[1]}, tap...)...)
			return 0
		})
		return sum
	})
}

const microsoftDomain = "com.microsoft."

// mlCase is a row for an operator of ai.onnx.ml that has one input.
func mlCase(op, name string, attrs onnx.Attributes, in tensor.Value, want ...tensor.Value) opxtest.Case {
	return opxtest.Case{Op: "ai.onnx.ml." + op, Name: name, Attrs: attrs, In: o.Values(in), Want: want}
}

func mlRefusal(op string, attrs onnx.Attributes, in tensor.Value, err string) opxtest.Case {
	return opxtest.Case{Op: "ai.onnx.ml." + op, Name: "refuses " + err, Attrs: attrs, In: o.Values(in), Err: err}
}

// amended returns a copy of some attributes with others put in.
func amended(attrs, changes onnx.Attributes) onnx.Attributes {
	attrs = maps.Clone(attrs)
	maps.Copy(attrs, changes)
	return attrs
}

func scoreColumn(values ...float64) *tensor.Tensor { return o.F32(o.Dims(len(values), 1), values...) }

// lineMoments describes a group of elements for the naive normalisations.
type lineMoments struct{ mean, variance, meanSquare, sumExp float64 }

// normalizedBy maps each element of x, given the moments of the elements that share its key.
func normalizedBy(x *tensor.Tensor, key func(i []int) int, f func(v float64, m lineMoments, i []int) float64) *tensor.Tensor {
	at, groups, moments := o.Reader(x), map[int][]float64{}, map[int]lineMoments{}
	o.Tabulate(tensor.Bool, x.Shape(), func(i []int) float64 {
		groups[key(i)] = append(groups[key(i)], at(i...))
		return 0
	})
	for k, group := range groups {
		m, n := lineMoments{}, float64(len(group))
		for _, v := range group {
			m.mean, m.meanSquare, m.sumExp = m.mean+v/n, m.meanSquare+v*v/n, m.sumExp+math.Exp(v)
		}
		m.variance = m.meanSquare - m.mean*m.mean
		moments[k] = m
	}
	return o.Tabulate(x.DType(), x.Shape(), func(i []int) float64 { return f(at(i...), moments[key(i)], i) })
}

func (m lineMoments) standardize(v, epsilon float64) float64 {
	return (v - m.mean) / math.Sqrt(m.variance+epsilon)
}

// anyCodes returns seeded values over the whole range of an 8-bit type.
func anyCodes(seed uint64, dtype tensor.DType, shape ...int) *tensor.Tensor {
	r := rand.New(rand.NewPCG(seed, 1))
	return o.Tabulate(dtype, shape, func([]int) float64 { return float64(r.IntN(256)) })
}

func sumOver(n int, term func(k int) float64) (sum float64) {
	for k := range n {
		sum += term(k)
	}
	return sum
}
