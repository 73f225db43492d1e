package builtin_test

import (
	"math"
	"slices"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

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

// cachedAttentionCases are causal, with grouped heads and a cache.
func cachedAttentionCases(name string, dtype tensor.DType, queries, past int) []opxtest.Case {
	keys := past + queries
	q, k, v := randomHeads(dtype, 6, 2, queries, keys)
	bias := o.Random(4, dtype, 2, 1, 1, keys)
	biasAt := o.Reader(bias)
	y, _ := naiveAttention(q, k, v, func(s float64, i []int) float64 { return scoreIf(i[3] <= past+i[2], s+biasAt(i[0], 0, 0, i[3])) })
	return []opxtest.Case{{Op: "Attention", Name: name, Attrs: onnx.Attributes{"is_causal": 1, "q_num_heads": 6, "kv_num_heads": 2},
		In:   o.Values(joinHeads(q), joinHeads(someTokens(k, past, keys)), joinHeads(someTokens(v, past, keys)), bias, someTokens(k, 0, past), someTokens(v, 0, past)),
		Want: o.Values(joinHeads(y), k, v)}}
}

func maskedAttentionCases() []opxtest.Case {
	q, k, v := randomHeads(tensor.Float32, 2, 2, 5, 7)
	mask := o.Tabulate(tensor.Bool, o.Dims(5, 6), func(i []int) float64 { return float64((i[0] + i[1]) % 3) })
	attrs, in := onnx.Attributes{"softcap": 0.5, "scale": 2 / math.Sqrt(8), "qk_matmul_output_mode": 3}, o.Values(q, k, v, mask, nil, nil, o.I64(4, 7))
	y, weights := naiveAttention(q, k, v, func(s float64, i []int) float64 {
		return scoreIf(i[3] < 4+2*i[0] && (i[2]+i[3])%3 != 0, 0.5*math.Tanh(4*s))
	})
	return []opxtest.Case{
		{Op: "Attention", Name: "short mask and lengths", Attrs: attrs, In: in, Want: o.Values(y)},
		{Op: "Attention", Name: "weights", Attrs: attrs, In: in, Want: o.Values(y, nil, nil, weights)},
		{Op: "Attention", Name: "no keys", In: o.Values(q, someTokens(k, 0, 0), someTokens(v, 0, 0)), Want: o.Values(o.F32(y.Shape(), make([]float64, y.Len())...))},
		{Op: "Attention", Name: "heads not given", In: o.Values(joinHeads(q), joinHeads(k), joinHeads(v)), Err: "number of heads must be given"},
		{Op: "Attention", Name: "half a past", In: o.Values(q, k, v, nil, k), Err: "must be given together"},
	}
}

var _ = addFamily(func() []opxtest.Case {
	tokens := func(count int, values ...float64) *tensor.Tensor {
		return o.F32(o.Dims(1, count, len(values)/count), values...)
	}
	x, cos, sin := tokens(1, 1, 2, 3, 4, 5, 6), o.F32(o.Dims(2, 2), 9, 9, 0, 1), o.F32(o.Dims(2, 2), 9, 9, 1, 0)
	second := o.Shaped[int64](o.Dims(1, 1), 1)
	rule := func(name string) onnx.Attributes {
		return onnx.Attributes{"update_rule": name, "q_num_heads": 2, "kv_num_heads": 1, "scale": 1.0}
	}
	q, k, v := tokens(2, 1, 0, 0, 1, 1, 0, 1, 1), tokens(2, 1, 0, 1, 1), tokens(2, 2, 4)
	state := func(a, b float64) *tensor.Tensor { return o.F32(o.Dims(1, 1, 2, 1), a, b) }
	taps := o.F32(o.Dims(1, 1, 3), 100, 10, 1)
	return slices.Concat(cachedAttentionCases("one token", tensor.Float32, 1, 20), cachedAttentionCases("several blocks", tensor.Float32, 75, 3),
		cachedAttentionCases("empty cache", tensor.Float32, 4, 0), cachedAttentionCases("float64", tensor.Float64, 2, 3), maskedAttentionCases(), []opxtest.Case{
			{Op: "RotaryEmbedding", Attrs: onnx.Attributes{"num_heads": 1, "rotary_embedding_dim": 4}, In: o.Values(x, cos, sin, second), Want: o.Values(tokens(1, -3, 2, 1, 4, 5, 6))},
			{Op: "RotaryEmbedding", Name: "interleaved", Attrs: onnx.Attributes{"interleaved": 1},
				In: o.Values(o.Ramp(tensor.Float32, 1, 2, 1, 4), tokens(1, 0, 1), tokens(1, 1, 0)), Want: o.Values(o.F32(o.Dims(1, 2, 1, 4), -1, 0, 2, 3, -5, 4, 6, 7))},
			{Op: "RotaryEmbedding", Name: "too few angles", Attrs: onnx.Attributes{"num_heads": 1}, In: o.Values(x, cos, sin, second), Err: "cannot turn 6"},
			{Op: "LinearAttention", Attrs: rule("linear"), In: o.Values(q, k, v), Want: o.Values(tokens(2, 2, 0, 6, 10), state(6, 4))},
			{Op: "LinearAttention", Name: "gated delta", Attrs: rule("gated_delta"), In: o.Values(q, k, v, state(2, 4), tokens(2, -math.Ln2, 0), tokens(2, 1, 0.25)),
				Want: o.Values(tokens(2, 2, 2, 2, 4), state(2, 2))},
			{Op: "LinearAttention", Name: "no decay", Attrs: rule("gated"), In: o.Values(q, k, v), Err: "the decay goes with"},
			{Op: "CausalConvWithState", In: o.Values(tokens(1, 1, 2, 3), taps), Want: o.Values(tokens(1, 1, 12, 123), tokens(1, 2, 3))},
			{Op: "CausalConvWithState", Name: "past", Attrs: onnx.Attributes{"activation": "silu"}, In: o.Values(tokens(1, 3), taps, o.F32(o.Dims(1), -122), tokens(1, 1, 2)),
				Want: o.Values(tokens(1, 1/(1+math.Exp(-1))), tokens(1, 2, 3))},
		})
})
