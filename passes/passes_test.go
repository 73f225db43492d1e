package passes

import (
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

var update = flag.Bool("update", false, "rewrite the golden files")

type values = []*ir.Value

var goldenGraphs = map[string]func(b builder) values{
	"shape_arithmetic": func(b builder) values {
		x := b.input("x", "batch length 8")
		y := b.do("Relu", x)
		shape := b.do("Shape", y)
		split := b.node(&ops.Concat{}, b.do("Slice", shape, b.ints(0), b.ints(2)), b.ints(2, -1))
		return values{b.do("Reshape", y, split), b.do("Gather", shape, b.ints(-1)), b.do("ReduceProd", shape)}
	},
	"views": func(b builder) values {
		x := b.input("x", "batch 4 6")
		same := b.do("Slice", b.do("Expand", b.do("Identity", x), b.ints(1, 6)), b.ints(0), b.ints(1<<62))
		turn := &ops.Transpose{Perm: []int{1, 2, 0}}
		return values{
			b.do("CastLike", b.do("Transpose", b.do("Transpose", same)), x),
			b.node(turn, b.node(turn, x)),
			b.do("Reshape", b.do("Unsqueeze", x, b.ints(0)), b.ints(0, 0, 24)),
			b.do("Slice", x, b.ints(-1), b.ints(-1<<62), b.ints(1), b.ints(-1)),
		}
	},
	"flattened_softmax": func(b builder) values {
		x := b.input("x", "batch 4 6")
		over := func(axis int) *ir.Value {
			return b.do("Reshape", b.node(&ops.Softmax{Axis: 1}, b.node(&ops.Flatten{Axis: axis}, x)), b.do("Shape", x))
		}
		return values{over(2), over(1)}
	},
	"attention": func(b builder) values {
		q, k, v, bias := b.input("q", "batch 2 new 8"), b.input("k", "batch 2 8 all"), b.input("v", "batch 2 all 8"), b.input("bias", "new all")
		scores := func(factor float32) *ir.Value {
			return b.do("MatMul", b.do("Mul", q, b.number(factor)), b.do("Mul", b.number(factor), k))
		}
		guarded := b.do("Softmax", b.do("Add", bias, scores(2)))
		filled := b.do("Softmax", b.do("Where", b.do("IsNaN", bias), b.number(-9), b.do("Div", scores(3), b.number(2))))
		wanted := b.do("Softmax", scores(4))
		return values{
			b.do("MatMul", b.do("Where", b.do("IsNaN", guarded), b.number(0), guarded), v),
			b.do("MatMul", filled, v),
			b.do("MatMul", wanted, v), wanted,
			b.do("MatMul", b.node(&ops.Softmax{Axis: 2}, scores(5)), v),
		}
	},
	"fold": func(b builder) values {
		large := b.weights(100, 100)
		return values{
			b.do("Sqrt", b.do("Add", b.number(7), b.number(9))),
			b.do("Reshape", large, b.ints(-1)),
			b.do("Sqrt", b.do("Reshape", large, b.ints(10, -1))),
			b.do("Expand", b.number(1), b.ints(100, 100)),
			b.node(noise{}, b.number(1)),
		}
	},
	"fold_fails": func(b builder) values { return values{b.do("Exp", b.number(1))} },
	"merge_and_prune": func(b builder) values {
		x := b.input("x", "3")
		b.do("Neg", b.do("Exp", b.input("unused", "3")))
		plus := func(c float32) *ir.Value { return b.do("Exp", b.do("Add", x, b.number(c))) }
		return values{plus(1), plus(1), plus(2), b.node(noise{}, x), b.node(noise{}, x),
			b.do("Elu", x), b.node(&ops.Elementwise{Name: "Elu", Alpha: 2}, x)}
	},
	"body": func(b builder) values {
		body := newBuilder(b.t)
		body.Outputs = values{body.do("Identity", body.do("Neg", body.do("Exp", body.input("x", "3"))))}
		return values{b.do("Relu", b.node(call{Body: body.Graph}, b.do("Exp", b.input("x", "3"))))}
	},
	"conv_tail": func(b builder) values {
		x, pair := b.input("x", "batch 2 height 5"), func(x, y float32) *ir.Value { return b.floats([]float32{x, y}, 2) }
		y := b.do("Conv", x, b.weights(2, 2, 1, 1), pair(1, 2))
		y = b.node(&ops.BatchNormalization{Epsilon: 1}, y, pair(4, 9), pair(10, 20), pair(3, 5), pair(3, 8))
		y = b.do("Add", b.do("Mul", b.floats([]float32{10, 100}, 2, 1, 1), y), b.number(0.5))
		return values{b.do("Clip", b.do("Add", x, y), b.number(0), b.number(6))}
	},
	"conv_unfused": func(b builder) values {
		x := b.input("x", "1 2 2 2")
		conv := func(channels int) *ir.Value { return b.do("Conv", x, b.input("w", strconv.Itoa(channels)+" 2 1 1")) }
		returned := conv(2)
		return values{
			returned, b.do("Relu", returned),
			b.do("Add", conv(2), b.weights(2)), // along the width
			b.do("Add", conv(1), x),
			b.do("Add", b.do("Relu", conv(2)), x),
			b.do("Clip", conv(2), b.input("low", "")),
		}
	},
	"matmul_tail": func(b builder) values {
		x, w := b.input("x", "batch 3"), b.input("w", "3 3")
		gemm := b.node(&ops.Gemm{Alpha: 2, Beta: 10, TransB: true}, x, w, b.weights(1, 3))
		scaled := b.do("Div", b.do("MatMul", b.do("Mul", x, b.number(3)), w), b.number(4))
		return values{b.do("Tanh", b.do("Add", gemm, x)), b.do("Mul", b.do("Add", b.weights(3), scaled), b.number(2))}
	},
	"reshaped_product": func(b builder) values {
		x := b.input("x", "batch length 3")
		linear := func(v *ir.Value) *ir.Value {
			return b.do("Reshape", b.do("Gemm", b.do("Reshape", v, b.ints(-1, 3)), b.input("w", "3 3"), b.weights(3)), b.do("Shape", v))
		}
		return values{b.do("Add", x, linear(b.do("Gelu", linear(x))))}
	},
	"chains": func(b builder) values {
		x, row := b.input("x", "batch 3"), b.input("row", "3")
		sum, shared := b.do("Add", x, b.do("Exp", row)), b.do("Neg", x)
		long := shared
		for range maxChain + 2 {
			long = b.do("Sin", long)
		}
		return values{
			b.node(&ops.Cast{To: tensor.Int8}, b.do("Clip", b.do("Mul", sum, sum), nil, b.number(6))),
			b.do("Where", b.do("Less", shared, x), b.do("Elu", x), shared),
			b.do("Add", row, b.do("Sqrt", b.input("other", "3"))),
			long,
		}
	},
	"quantized": func(b builder) values {
		x := b.AddInput("x", ir.TensorInfo(tensor.Uint8, ir.Shape{ir.Symbol("batch"), ir.Int(3)}))
		image := b.AddInput("image", ir.TensorInfo(tensor.Int8, ir.Dims(1, 3, 4)))
		codes := func(shape ...int) *ir.Value {
			t, err := tensor.Zeros(tensor.Int8, shape...)
			require.NoError(b.t, err)
			return b.Constant("w", t)
		}
		scale, zero := b.input("scale", ""), b.Constant("zero", tensor.Scalar[uint8](7))
		real, along := b.do("DequantizeLinear", x, scale, zero), func(axis int, w *ir.Value) *ir.Value {
			return b.node(&ops.DequantizeLinear{Granularity: ops.Granularity{Axis: axis}}, w, b.input("scales", "3"))
		}
		sums := b.node(&ops.Cast{To: tensor.Float32}, b.do("MatMulInteger", x, codes(3, 2), zero))
		return values{
			b.do("Gelu", b.do("Add", b.do("Mul", sums, scale), b.weights(2))),
			b.node(&ops.Gemm{Alpha: 1, Beta: 1, TransB: true}, real, along(0, codes(3, 3)), b.weights(3)),
			b.do("MatMul", real, along(0, codes(3, 4))), // the scales vary along the sum
			b.do("Relu", b.do("Conv", b.do("DequantizeLinear", image, scale), along(0, codes(3, 3, 2)))),
		}
	},
	"activations": func(b builder) values {
		var outputs values
		for _, spell := range activationSpellings {
			outputs = append(outputs, spell(b, b.do("MatMul", b.input("x", "n 3"), b.input("w", "3 3"))))
		}
		return outputs
	},
	"group_norms": func(b builder) values {
		x, pair := b.input("x", "batch 4 height width"), func(x, y float32) *ir.Value { return b.floats([]float32{x, y}, 2) }
		grouped := func(scale *ir.Value, sizes ...int64) *ir.Value {
			return b.do("Reshape", b.do("InstanceNormalization", b.do("Reshape", x, b.ints(sizes...)), scale, pair(0, 0)), b.do("Shape", x))
		}
		instance := func() *ir.Value { return b.do("InstanceNormalization", x, b.input("scale", "4"), b.weights(4)) }
		affine := b.do("Add", b.do("Mul", grouped(pair(1, 1), 0, 2, -1), b.weights(4, 1, 1)), b.input("bias", "1 4 1 1"))
		return values{
			b.do("Mul", affine, b.do("Sigmoid", affine)),
			b.do("Tanh", b.do("Relu", instance())),
			b.do("Mul", grouped(pair(2, 3), 0, 2, -1), b.weights(4, 1, 1)), // it has a scale already
			b.do("Add", instance(), b.weights(4, 1, 1)),                    // and this a bias
			grouped(pair(1, 1), 1, 2, -1),                                  // across the batch
		}
	},
	"normalizations": func(b builder) values {
		x := b.input("x", "batch 2 3")
		root := func(v *ir.Value, axis int64) *ir.Value {
			return b.do("Sqrt", b.do("Add", b.do("ReduceMean", b.do("Pow", v, b.number(2)), b.ints(axis)), b.number(0.25)))
		}
		centred := b.do("Sub", x, b.do("ReduceMean", x, b.ints(-1)))
		return values{
			b.do("Add", b.do("Mul", b.do("Div", centred, root(centred, -1)), b.weights(3)), b.input("bias", "3")),
			b.do("Mul", b.weights(3), b.do("Mul", x, b.do("Div", b.number(1), root(x, 2)))),
			b.do("Div", x, root(x, 1)),
		}
	},
}

var activationSpellings = []func(b builder, x *ir.Value) *ir.Value{
	func(b builder, x *ir.Value) *ir.Value {
		gate := b.do("Add", b.do("Erf", b.do("Div", x, b.number(1.4142135))), b.number(1))
		return b.do("Mul", b.do("Mul", x, gate), b.number(0.5))
	},
	func(b builder, x *ir.Value) *ir.Value {
		gate := b.do("Add", b.number(1), b.do("Erf", b.do("Mul", b.number(0.70710677), x)))
		return b.do("Mul", b.do("Mul", gate, b.number(0.5)), x)
	},
	func(b builder, x *ir.Value) *ir.Value {
		inner := b.do("Add", x, b.do("Mul", b.do("Pow", x, b.number(3)), b.number(0.044715)))
		return b.do("Mul", b.do("Mul", x, b.number(0.5)), b.do("Add", b.do("Tanh", b.do("Mul", inner, b.number(0.7978846))), b.number(1)))
	},
	func(b builder, x *ir.Value) *ir.Value { return b.do("Mul", b.do("Sigmoid", x), x) },
	func(b builder, x *ir.Value) *ir.Value {
		return b.do("Div", b.do("Mul", x, b.do("Clip", b.do("Add", x, b.number(3)), b.number(0), b.number(6))), b.number(6))
	},
	// These two only look like activations.
	func(b builder, x *ir.Value) *ir.Value { return b.do("Mul", x, b.do("HardSigmoid", x)) },
	func(b builder, x *ir.Value) *ir.Value {
		return b.do("Mul", b.do("Mul", x, b.do("Add", b.do("Erf", b.do("Div", x, b.number(1.41))), b.number(1))), b.number(0.5))
	},
}

func TestGolden(t *testing.T) {
	for name, build := range goldenGraphs {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(t)
			b.run(build(b), Table(Options{Evaluate: fakeEvaluator}))
			path := filepath.Join("testdata", name+".txt")
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(b.String()), 0o644))
			}
			want, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Equal(t, string(want), b.String())
		})
	}
}

func TestAnyPassMayBeDisabled(t *testing.T) {
	for _, pass := range Table(Options{Evaluate: fakeEvaluator}) {
		for _, build := range goldenGraphs {
			b := newBuilder(t)
			b.run(build(b), Table(Options{Evaluate: fakeEvaluator}), pass.Name)
		}
	}
}

func TestFoldEvaluatesOneBatch(t *testing.T) {
	b, calls := newBuilder(t), 0
	b.run(values{b.do("Sqrt", b.do("Sqrt", b.number(16))), b.do("Sqrt", b.number(9))}, Table(Options{Evaluate: func(g *ir.Graph) ([]*tensor.Tensor, error) {
		calls++
		require.NoError(t, ir.Verify(g))
		return fakeEvaluator(g)
	}}))
	require.Equal(t, 1, calls)
	require.Empty(t, b.Nodes)
}

func BenchmarkTable(bench *testing.B) {
	for _, layers := range []int{125, 1250} {
		bench.Run(strconv.Itoa(12*layers)+"nodes", func(bench *testing.B) {
			for range bench.N {
				bench.StopTimer()
				b := newBuilder(bench)
				x := b.input("x", "batch length 8")
				for range layers {
					y := b.do("Reshape", b.do("Softmax", x), b.do("Shape", x))
					y = activationSpellings[0](b, b.do("Add", b.do("MatMul", y, b.weights(8, 8)), b.weights(8)))
					x = b.do("Add", b.do("MatMul", y, b.weights(8, 8)), x)
				}
				b.Outputs = values{x}
				bench.StartTimer()
				require.NoError(bench, ir.RunPasses(bench.Context(), b.Graph, Table(Options{Evaluate: fakeEvaluator}), ir.PassOptions{}))
			}
		})
	}
}
