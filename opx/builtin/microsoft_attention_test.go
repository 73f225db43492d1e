package builtin_test

import (
	"slices"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	const multiHead, grouped = microsoftDomain + "MultiHeadAttention", microsoftDomain + "GroupQueryAttention"
	q, k, v := randomHeads(tensor.Float32, 2, 2, 3, 5)
	heads := onnx.Attributes{"num_heads": 2}
	middle, _ := naiveAttention(q, k, v, func(s float64, i []int) float64 { return scoreIf(i[3] >= i[0] && i[3] < 4-i[0], s) })
	causal, _ := naiveAttention(q, k, v, func(s float64, i []int) float64 { return scoreIf(i[3] <= 2+i[2], s) })
	windowed, _ := naiveAttention(q, k, v, func(s float64, i []int) float64 { return scoreIf(i[3] <= 2+i[2] && i[3] > i[2], s) })
	fresh := o.Values(joinHeads(q), joinHeads(someTokens(k, 2, 5)), joinHeads(someTokens(v, 2, 5)))
	past, both := o.Values(someTokens(k, 0, 2), someTokens(v, 0, 2)), onnx.Attributes{"num_heads": 2, "kv_num_heads": 2, "local_window_size": 2}
	evicting := onnx.Attributes{"num_heads": 2, "kv_num_heads": 2, "local_window_size": 2, "sliding_window_cache": 1}
	lengths := func(total int32, lastKeys ...int32) []tensor.Value {
		return o.Values(tensor.Vector(lastKeys...), tensor.Scalar(total))
	}
	// With keys of zero, a query takes the mean of the values that it sees.
	cache := func(values ...float64) *tensor.Tensor { return o.F32(o.Dims(2, 1, 3, 1), values...) }
	zeroKeys, token := cache(0, 0, 0, 0, 0, 0), func(a, b float64) *tensor.Tensor { return o.F32(o.Dims(2, 1, 1), a, b) }
	pair := func(a, b float64) *tensor.Tensor { return o.F32(o.Dims(1, 1, 1, 2), a, b) }
	return []opxtest.Case{
		{Op: multiHead, Name: "ends and starts", Attrs: heads, In: o.Values(joinHeads(q), k, v, nil, tensor.Vector[int32](4, 3, 0, 1)), Want: o.Values(joinHeads(middle))},
		{Op: multiHead, Name: "raw mask", Attrs: heads, Want: o.Values(joinHeads(middle), k, v),
			In: o.Values(joinHeads(q), joinHeads(k), joinHeads(v), nil, o.Shaped[int32](o.Dims(2, 5), 1, 1, 1, 1, 0, 0, 1, 1, 0, 0))},
		{Op: multiHead, Name: "past", Attrs: onnx.Attributes{"num_heads": 2, "unidirectional": 1}, In: slices.Concat(fresh, o.Values(nil, nil, nil), past), Want: o.Values(joinHeads(causal), k, v)},
		{Op: multiHead, Name: "shared buffer", Attrs: heads, In: slices.Concat(fresh, o.Values(nil, nil, nil), past, o.Values(tensor.Scalar[int32](2))), Err: "past_sequence_length is not supported"},
		{Op: multiHead, Name: "causal over other keys", Attrs: onnx.Attributes{"num_heads": 2, "unidirectional": 1}, In: o.Values(joinHeads(q), k, v), Err: "a new key for each query"},
		{Op: grouped, Name: "first prompt counts on", Attrs: onnx.Attributes{"num_heads": 1, "kv_num_heads": 1, "do_rotary": 1},
			In: slices.Concat(o.Values(o.F32(o.Dims(1, 2, 6), 0, 0, 1, 0, 2, 2, 0, 0, 1, 0, 4, 4), nil, nil, nil, nil), lengths(2, 1),
				o.Values(o.F32(o.Dims(3, 1), 1, 0, -1), o.F32(o.Dims(3, 1), 0, 1, 0), o.Shaped[int64](o.Dims(1, 2), 1, 0))),
			Want: o.Values(o.F32(o.Dims(1, 2, 2), 2, 2, 3, 3), o.F32(o.Dims(1, 1, 2, 2), 0, 1, -1, 0))},
		{Op: grouped, Name: "window", Attrs: both, In: slices.Concat(fresh, past, lengths(5, 4, 4)), Want: o.Values(joinHeads(windowed), k, v)},
		{Op: grouped, Name: "windowed cache", Attrs: evicting, In: slices.Concat(fresh, past, lengths(5, 4, 4)), Want: o.Values(joinHeads(windowed), k, v)},
		{Op: grouped, Name: "evicted keys", Attrs: evicting, In: slices.Concat(fresh, past, lengths(9, 8, 8)), Err: "seqlens_k has 8"},
		{Op: grouped, Name: "beyond the cache", Attrs: both, In: slices.Concat(fresh, past, lengths(6, 4, 5)), Err: "seqlens_k has 5"},
		{Op: grouped, Name: "uneven samples", Attrs: onnx.Attributes{"num_heads": 1, "kv_num_heads": 1},
			In:   slices.Concat(o.Values(token(1, 1), token(0, 0), token(3, 8), zeroKeys, cache(1, 99, 99, 2, 5, 99)), lengths(3, 1, 2)),
			Want: o.Values(token(2, 5), zeroKeys, cache(1, 3, 0, 2, 5, 8))},
		{Op: grouped, Name: "packed and rotary", Attrs: onnx.Attributes{"num_heads": 1, "kv_num_heads": 1, "do_rotary": 1},
			In:   slices.Concat(o.Values(o.F32(o.Dims(1, 1, 6), 1, 2, 3, 4, 5, 6), nil, nil, nil, nil), lengths(1, 0), o.Values(o.F32(o.Dims(1, 1), 0), o.F32(o.Dims(1, 1), 1))),
			Want: o.Values(o.F32(o.Dims(1, 1, 2), 5, 6), pair(-4, 3), pair(5, 6))},
		{Op: microsoftDomain + "RotaryEmbedding", In: o.Values(o.Ramp(tensor.Float32, 1, 2, 4), o.I64(1), o.F32(o.Dims(3, 1), 9, 0, -1), o.F32(o.Dims(3, 1), 9, 1, 0)),
			Want: o.Values(o.F32(o.Dims(1, 2, 4), -1, 0, -3, 2, -4, -5, -6, -7))},
	}
})
