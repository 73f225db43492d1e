package builtin_test

import (
	"fmt"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addGradientFamily(func() (cases []opxtest.Case) {
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float16} {
		random := func(seed uint64, shape ...int) *tensor.Tensor { return o.Random(seed, dtype, shape...) }
		add := func(op, name string, attrs onnx.Attributes, in ...tensor.Value) {
			cases = append(cases, gradientCase(op, fmt.Sprint(name, " of ", dtype), attrs, in...))
		}
		add("Attention", "causal groups in several blocks", onnx.Attributes{"is_causal": 1, "q_num_heads": 4, "kv_num_heads": 2},
			random(1, 1, 101, 12), random(2, 1, 101, 6), random(3, 1, 101, 10))
		add("Attention", "a query that sees nothing", nil, random(1, 2, 2, 2, 19), random(2, 2, 2, 3, 19), random(3, 2, 2, 3, 17),
			o.Of(tensor.Bool, []int{2, 3}, 1, 0, 1, 0, 0, 0))
		add("Attention", "a bias and a soft cap", onnx.Attributes{"softcap": 0.5}, random(1, 2, 2, 3, 4), random(2, 2, 1, 5, 4), random(3, 2, 1, 5, 3), random(4, 2, 1, 5))
		add("RotaryEmbedding", "a position twice", onnx.Attributes{"rotary_embedding_dim": 4}, random(1, 2, 2, 3, 6), random(2, 4, 2), random(3, 4, 2),
			o.Of(tensor.Int64, []int{2, 3}, 0, 1, 1, 3, 1, 0))
		add("LayerNormalization", "rows of several vectors", nil, random(1, 2, 3, 37), random(2, 37), random(3, 37))
		add("LayerNormalization", "a scale that broadcasts", onnx.Attributes{"axis": 1}, random(1, 2, 3, 5), random(2, 3, 1))
		add("RMSNormalization", "rows of several vectors", nil, random(1, 2, 3, 37), random(2, 37))
		add("GroupNormalization", "images", onnx.Attributes{"num_groups": 2}, random(1, 2, 6, 3, 4), random(2, 6), random(3, 6))
	}
	return cases
})
