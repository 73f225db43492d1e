package passes

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

func TestFusionsKeepRangeAndPrecision(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	trained := make([]float64, 500)
	for i := range trained {
		trained[i] = 0.02 * random.NormFloat64()
	}
	f16, f32 := tensor.Float16, tensor.Float32
	for _, c := range []struct {
		name    string
		dtype   tensor.DType
		weights []float64
		bias    float64
		op      string
		// operands are gamma, beta, mean and variance for a BatchNormalization.
		operands []float64
		fused    bool
	}{
		{"trained", f16, trained, 0.1, "BatchNormalization", []float64{0.2, 0.3, -2, 1.5}, true},
		{"pruned channel", f16, trained, 0, "BatchNormalization", []float64{0, 0.3, 9, 0}, true},
		{"faint channel", f16, trained, 0, "BatchNormalization", []float64{1e-4, 0.3, 0, 1}, true},
		{"weight overflows", f16, []float64{256}, 0, "BatchNormalization", []float64{1, 0, 0, 0}, false},
		{"weight underflows", f16, []float64{1e-3}, 0, "BatchNormalization", []float64{1e-2, 0, 0, 6e4}, false},
		{"mean cancels", f16, []float64{1}, 0, "BatchNormalization", []float64{1, 0, 1000, 9}, false},
		{"mean cancels the bias", f16, []float64{1}, 1000, "BatchNormalization", []float64{1, 0, 1000, 9}, true},
		{"mean cancels", f32, []float64{1}, 0, "BatchNormalization", []float64{1, 0, 1e7, 9}, false},
		{"negative variance", f32, []float64{1}, 0, "BatchNormalization", []float64{1, 0, 0, -1}, false},
		{"trained", f16, trained, 0.5, "Mul", []float64{0.1}, true},
		{"weight overflows", f32, []float64{1e30}, 0, "Mul", []float64{1e30}, false},
		{"weight underflows", f32, []float64{1e-30}, 0, "Mul", []float64{1e-30}, false},
		{"one of two underflows", f16, []float64{1, 1e-4}, 0, "Mul", []float64{1e-3}, false},
		{"the least of four underflows", f16, []float64{1, 1, 1, 2e-4}, 0, "Mul", []float64{1e-4}, false},
		{"bias cancels", f16, []float64{1}, -1000, "Mul", []float64{0.1}, false},
		{"small biases", f16, []float64{1}, 0.5, "Add", []float64{0.25}, true},
		{"biases overflow", f16, []float64{1}, 6e4, "Add", []float64{6e4}, false},
		{"bias absorbs another", f16, []float64{1}, 2048, "Add", []float64{0.5}, false},
	} {
		t.Run(c.dtype.String()+" "+c.op+" "+c.name, func(t *testing.T) {
			b := newBuilder(t)
			constant := func(values []float64, shape ...int) *ir.Value {
				value, err := tensor.FromFloat64s(c.dtype, values, shape...)
				require.NoError(t, err)
				return b.Constant("c", value)
			}
			x := b.AddInput("x", ir.TensorInfo(c.dtype, ir.Dims(1, len(c.weights), 2)))
			inputs := values{b.do("Conv", x, constant(c.weights, 1, len(c.weights), 1), constant([]float64{c.bias}, 1))}
			for _, operand := range c.operands {
				inputs = append(inputs, constant([]float64{operand}, 1))
			}
			b.run(values{b.do(c.op, inputs...)}, Table(Options{Evaluate: fakeEvaluator}))
			require.Equal(t, c.fused, len(b.Nodes) == 1, "%v", b.Graph)
		})
	}
}

func TestExtremeOperandScaleStaysBeforeAProduct(t *testing.T) {
	b := newBuilder(t)
	b.run(values{b.do("MatMul", b.do("Mul", b.input("x", "2 2"), b.number(1e-20)), b.input("w", "2 2"))}, Table(Options{}))
	require.Len(t, b.Nodes, 2)
}

func TestFloat16GemmIsSplitOnlyIfItFusesAgain(t *testing.T) {
	for _, c := range []struct {
		beta   float32
		addend []int
		split  bool
	}{{1, []int{3}, true}, {1, []int{2, 3}, true}, {1, []int{2, 1}, false}, {1e5, []int{3}, false}} {
		b := newBuilder(t)
		input := func(sizes ...int) *ir.Value { return b.AddInput("x", ir.TensorInfo(tensor.Float16, ir.Dims(sizes...))) }
		b.run(values{b.node(&ops.Gemm{Alpha: 1, Beta: c.beta}, input(2, 4), input(4, 3), input(c.addend...))}, Table(Options{}))
		require.Len(t, b.Nodes, 1)
		require.Equal(t, c.split, !slices.ContainsFunc(b.Nodes, func(n *ir.Node) bool { return n.Op.Type().Name == "Gemm" }), "%+v", c)
	}
}
