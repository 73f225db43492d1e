package builtin_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// prunedTensor keeps one in so many square blocks. Its small integers multiply exactly.
func prunedTensor(dtype tensor.DType, edge, oneIn int, shape ...int) *tensor.Tensor {
	t, _ := tensor.Zeros(dtype, shape...)
	values, columns, r := t.Float64s(), shape[len(shape)-1], rand.New(rand.NewPCG(uint64(t.Len()), 1))
	blocks := r.Perm(len(values) / (edge * edge))
	for i := range values {
		if blocks[i/columns/edge*(columns/edge)+i%columns/edge]%oneIn == 0 {
			values[i] = float64(1 - 2*r.IntN(2))
		}
	}
	t, _ = tensor.FromFloat64s(dtype, values, shape...)
	return t
}

// A prunedModel applies a weight to an input whose first size is free if it is 0.
type prunedModel struct {
	weight *tensor.Tensor
	input  []int
	build  func(b *onnx.Builder, w, x string) string
	// choice is part of what the profile must say.
	choice string
}

func prunedModels() map[string]prunedModel {
	const f32, f16, m, k = tensor.Float32, tensor.Float16, 256, 384
	left := func(b *onnx.Builder, w, x string) string { return b.Node("MatMul", nil, w, x) }
	right := func(b *onnx.Builder, w, x string) string { return b.Node("MatMul", nil, x, w) }
	addend := func(b *onnx.Builder, shape ...int) string {
		return b.Initializer(fmt.Sprint("addend", shape), prunedTensor(f32, 1, 2, shape...))
	}
	const elements = "in 1x1 blocks, n ="
	return map[string]prunedModel{
		"left":            {prunedTensor(f32, 1, 100, m, k), []int{k, 20}, left, elements},
		"right":           {prunedTensor(f16, 1, 100, k, m), []int{0, 3, k}, right, elements},
		"blocks":          {prunedTensor(f32, 16, 12, k, m), []int{96, k}, right, "in 16x16 blocks, n ="},
		"vector on left":  {prunedTensor(f32, 1, 100, k, m), []int{k}, right, elements},
		"vector on right": {prunedTensor(f32, 1, 100, m, k), []int{k}, left, elements},
		"groups":          {prunedTensor(f32, 1, 100, 2, 2, k, m), []int{2, 2, 9, k}, right, "float32[4 256 384]"},
		"groups on left":  {prunedTensor(f32, 1, 100, 2, m, k), []int{2, k, 9}, left, "float32[2 256 384]"},
		"too dense":       {prunedTensor(f32, 1, 1, k, m), []int{64, k}, right, "chose dense: input 1 has density 1"},
		"batch with a tail": {prunedTensor(f32, 1, 100, m, k), []int{0, k, 5}, func(b *onnx.Builder, w, x string) string {
			return b.Node("Relu", nil, b.Node("Add", nil, b.Node("Add", nil, left(b, w, x), addend(b, 5)), b.Node("MatMul", nil, addend(b, m, k), x)))
		}, elements},
		"Gemm": {prunedTensor(f32, 1, 100, m, k), []int{0, k}, func(b *onnx.Builder, w, x string) string {
			return b.Node("Relu", nil, b.Node("Gemm", onnx.Attributes{"transB": 1, "alpha": 2.0}, x, w, addend(b, m)))
		}, elements},
		"Gemm on left": {prunedTensor(f32, 1, 100, k, m), []int{8, k}, func(b *onnx.Builder, w, x string) string {
			return b.Node("Gemm", onnx.Attributes{"transA": 1, "transB": 1, "beta": 3.0}, w, x, addend(b, m, 8))
		}, elements},
		"folded": {prunedTensor(f16, 1, 100, m, k), []int{8, k}, func(b *onnx.Builder, w, x string) string {
			widen := onnx.Attributes{"to": int(f32)}
			return right(b, b.Node("Cast", widen, b.Node("Transpose", nil, w)), b.Node("Cast", widen, x))
		}, elements},
		"reshaped": {prunedTensor(f32, 1, 100, k, 2, m/2), []int{8, k}, func(b *onnx.Builder, w, x string) string {
			return right(b, b.Node("Flatten", nil, w), x)
		}, elements},
	}
}

// run returns the results for two sizes of input, and the plans for the last.
func (m prunedModel) run(t *testing.T, storedSparse bool, options ...inlay.Option) (results [][]float64, plans string) {
	b, sizes := onnx.NewBuilder(), make([]any, len(m.input))
	for i, size := range m.input {
		if sizes[i] = size; size == 0 {
			sizes[i] = "batch"
		}
	}
	initializer := b.Initializer
	if storedSparse {
		initializer = b.SparseInitializer
	}
	y := m.build(b, initializer("w", m.weight), b.Input("x", m.weight.DType(), sizes...))
	b.OutputOf(y, nil)
	data, err := b.Bytes()
	require.NoError(t, err)
	s, err := inlay.OpenBytes(data, options...)
	require.NoError(t, err)
	defer s.Close()
	inputs, shape := inlay.Values{}, slices.Clone(m.input)
	for _, batch := range []int{7, 1} {
		if m.input[0] == 0 {
			shape[0] = batch
		}
		inputs["x"] = prunedTensor(m.weight.DType(), 1, 1, shape...)
		outputs, err := s.Run(t.Context(), inputs)
		require.NoError(t, err)
		results = append(results, outputs[y].(*tensor.Tensor).Float64s())
	}
	profile, err := s.Profile(t.Context(), inputs)
	require.NoError(t, err)
	for _, op := range profile.Ops {
		plans += strings.Join(op.Plan, "\n") + "\n"
	}
	return results, plans
}

func TestSparseWeights(t *testing.T) {
	for name, m := range prunedModels() {
		t.Run(name, func(t *testing.T) {
			for _, on := range [][]inlay.Option{{inlay.WithThreads(2)}, {inlay.WithTarget("ipu2"), inlay.WithTiles(7)}} {
				want, plans := m.run(t, false, on...)
				require.NotContains(t, plans, "sparse")
				check := func(got [][]float64, plans string) {
					require.Equal(t, want, got)
					require.Contains(t, plans, m.choice)
				}
				check(m.run(t, true, on...))
				check(m.run(t, true, append(on, inlay.WithoutPasses("fuse"))...))
				check(m.run(t, false, append(on, inlay.WithSparse())...))
			}
		})
	}
}
