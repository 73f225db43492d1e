package passes

import (
	"context"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

func TestACancelledSweepStopsEarly(t *testing.T) {
	const nodes = 5000
	b := newBuilder(t)
	b.Outputs = largeGraphs["chain"](b, nodes)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r, seen := newRun(Options{Context: ctx}), 0
	pass := r.everywhere("count", func(g *ir.Graph) {
		r.sweep(g, func(*editor, *ir.Node) bool {
			cancel()
			seen++
			return false
		})
	})
	require.ErrorIs(t, pass.Run(b.Graph), context.Canceled)
	require.Less(t, seen, nodes/10)
}

func TestFoldedConstantsAreBounded(t *testing.T) {
	const results = 1000
	b, folded := newBuilder(t), int64(0)
	var outputs values
	for i := range results {
		outputs = append(outputs, b.do("Expand", b.number(float32(i)), b.ints(smallBytes/4)))
	}
	zeros := func(g *ir.Graph) (tensors []*tensor.Tensor, _ error) {
		for _, v := range g.Outputs {
			shape, _ := v.Info.Shape.Ints()
			value, err := tensor.Zeros(v.Info.DType, shape...)
			require.NoError(t, err)
			tensors = append(tensors, value)
		}
		folded += totalBytes(g.Outputs...)
		return tensors, nil
	}
	b.run(outputs, Table(Options{Evaluate: zeros}))
	require.Positive(t, folded)
	require.LessOrEqual(t, folded, int64(2*spareBytes+100*results))
}

func times(n int, value func(i int) *ir.Value) (list values) {
	for i := range n {
		list = append(list, value(i))
	}
	return list
}

func chained(x *ir.Value, n int, next func(*ir.Value) *ir.Value) values {
	for range n {
		x = next(x)
	}
	return values{x}
}

// largeGraphs each grow in one respect.
var largeGraphs = map[string]func(b builder, n int) values{
	"chain": func(b builder, n int) values {
		return chained(b.input("x", "4"), n, func(x *ir.Value) *ir.Value { return b.do("Sin", x) })
	},
	"reshapes": func(b builder, n int) values {
		return chained(b.input("x", "2 2 2"), n, func(x *ir.Value) *ir.Value { return b.do("Unsqueeze", b.do("Flatten", x), b.ints(1)) })
	},
	"biases": func(b builder, n int) values {
		product := b.do("MatMul", b.input("x", "2 2"), b.weights(2, 2))
		return chained(product, n, func(x *ir.Value) *ir.Value { return b.do("Add", x, b.number(1e-6)) })
	},
	"readers and inputs": func(b builder, n int) values {
		x := b.do("Softmax", b.input("x", "4"))
		return values{b.do("Sum", times(n, func(i int) *ir.Value { return b.do("Mul", x, b.number(float32(i))) })...)}
	},
	"attributes and outputs": func(b builder, n int) values {
		x := b.input("x", "4")
		return times(n, func(i int) *ir.Value { return b.node(&ops.Elementwise{Name: "Elu", Alpha: float32(i)}, x) })
	},
	"distant readers": func(b builder, n int) values {
		sources := times(n/3, func(int) *ir.Value { return b.do("Softmax", b.input("x", "4")) })
		writers := times(n/3, func(i int) *ir.Value { return b.do("Neg", sources[i]) })
		return append(writers, times(n/3, func(i int) *ir.Value { return b.do("Softmax", sources[i]) })...)
	},
}

func BenchmarkLargeGraphs(bench *testing.B) {
	for name, build := range largeGraphs {
		for _, n := range []int{2000, 20000} {
			bench.Run(name+"/"+strconv.Itoa(n), func(bench *testing.B) {
				for range bench.N {
					bench.StopTimer()
					b := newBuilder(bench)
					b.Outputs = build(b, n)
					bench.StartTimer()
					require.NoError(bench, ir.RunPasses(bench.Context(), b.Graph, Table(Options{Evaluate: fakeEvaluator}), ir.PassOptions{}))
				}
			})
		}
	}
}
