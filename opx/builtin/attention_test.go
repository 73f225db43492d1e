package builtin_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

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
	column := func(values ...float64) *tensor.Tensor { return o.F32(o.Dims(1, 1, len(values), 1), values...) }
	zeros, v, oneColumn := column(0, 0), column(1, 3), o.F32(o.Dims(2, 1), 0, 5)
	return []opxtest.Case{
		{Op: "Attention", Name: "opset 23 broadcasts a column", Opset: 23, In: o.Values(zeros, zeros, v, oneColumn), Want: o.Values(column(2, 2))},
		{Op: "Attention", Name: "opset 23 broadcasts over the past", Opset: 23, In: o.Values(zeros, zeros, v, tensor.Vector(true), column(0), column(8)), Want: o.Values(column(4, 4))},
		{Op: "Attention", Name: "opset 23 has no lengths", Opset: 23, In: o.Values(zeros, zeros, v, nil, nil, nil, o.I64(1)), Err: "at most 6 inputs"},
		{Op: "Attention", Name: "opset 24 pads a column", Opset: 24, In: o.Values(zeros, zeros, v, oneColumn), Want: o.Values(column(1, 1))},
		{Op: "Attention", Name: "negative softcap", Attrs: onnx.Attributes{"softcap": -1.0},
			In: o.Values(column(1), column(0, 4), column(0, 1)), Want: o.Values(column(1 / (1 + math.Exp(-4))))},
		{Op: "Attention", Name: "a query sees no key", In: o.Values(zeros, zeros, v, o.Shaped(o.Dims(2, 2), false, false, false, true)), Want: o.Values(column(0, 3))},
		{Op: "Attention", Name: "causal and padded on the left", Attrs: onnx.Attributes{"is_causal": 1}, In: o.Values(zeros, zeros, v, tensor.Vector(false, true)), Want: o.Values(column(0, 3))},
	}
})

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

// spelledOutAttention builds what exporters write, with each head of keys and values repeated for two of queries.
type spelledOutAttention struct{ *onnx.Builder }

func (b spelledOutAttention) number(x float64) string { return b.Initializer("number", o.F32(nil, x)) }

func (b spelledOutAttention) repeated(name string, shape []int) string {
	x := b.Node("Unsqueeze", nil, name, b.Initializer(name+" axis", o.I64(2)))
	x = b.Node("Expand", nil, x, b.Initializer(name+" repeats", o.I64(2, 1, 1)))
	return b.Node("Reshape", nil, x, b.Initializer(name+" shape", o.I64(2, 4, int64(shape[2]), int64(shape[3]))))
}

// The first query's row is masked whole.
func TestFusedAttentionKeepsResults(t *testing.T) {
	type builder = spelledOutAttention
	forms := map[string]func(b builder, scores string) string{
		"added least float": func(b builder, s string) string {
			return b.Node("Softmax", nil, b.Node("Add", nil, s, b.Node("Where", nil, "mask", b.Initializer("zero", o.F32(nil, 0)), b.number(-math.MaxFloat32))))
		},
		"filled": func(b builder, s string) string {
			return b.Node("Softmax", nil, b.Node("Where", nil, b.Node("Not", nil, "mask"), b.number(-1e9), s))
		},
		"infinite": func(b builder, s string) string {
			return b.Node("Softmax", nil, b.Node("Where", nil, "mask", s, b.number(math.Inf(-1))))
		},
		"guarded": func(b builder, s string) string {
			w := b.Node("Softmax", nil, b.Node("Where", nil, "mask", s, b.number(math.Inf(-1))))
			return b.Node("Where", nil, b.Node("IsNaN", nil, w), b.Initializer("zero", o.F32(nil, 0)), w)
		},
	}
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		for name, weigh := range forms {
			for _, queries := range []int{2, 30} {
				q, k, v := randomHeads(tensor.Float32, 4, 2, queries, 37)
				inputs := o.Values(q, k, v, o.Tabulate(tensor.Bool, o.Dims(queries, 37), func(i []int) float64 { return float64(i[0] * (i[1] % 3)) }))
				b := builder{onnx.NewBuilder()}
				for i, input := range []string{"q", "k", "v", "mask"} {
					b.InputOf(input, ir.InfoOf(inputs[i]))
				}
				keys := b.Node("Transpose", onnx.Attributes{"perm": []int{0, 1, 3, 2}}, b.repeated("k", k.Shape()))
				scores := b.Node("Div", nil, b.Node("MatMul", nil, "q", keys), b.Initializer("root", o.F32(nil, 3)))
				b.OutputOf(b.Node("MatMul", nil, weigh(b, scores), b.repeated("v", v.Shape())), nil)

				var dump strings.Builder
				got, err := modeltest.Run(t, b.Builder, devicex.Options{Target: target, Passes: ir.PassOptions{Dump: []string{"fuse"}, DumpTo: &dump}}, inputs...)
				require.NoError(t, err)
				require.Contains(t, dump.String(), "inlay.Attention")
				want, err := modeltest.Run(t, b.Builder, devicex.Options{Target: target, Passes: ir.PassOptions{Disable: []string{"fuse"}}}, inputs...)
				require.NoError(t, err)
				require.NoError(t, compare.Values(got[0], want[0], compare.Tolerance{Absolute: 1e-6}), "%s, %d queries", name, queries)
			}
		}
	})
}
