package train_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/train"
)

func openBuilt(t *testing.T, b *onnx.Builder, output string, options train.Options, device ...inlay.Option) *train.Session {
	t.Helper()
	b.OutputOf(output, nil)
	data, err := b.Bytes()
	require.NoError(t, err)
	s, err := train.OpenBytes(t.Context(), data, options, device...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func TestOnlyTheTokenThatAClassifierReadsIsComputed(t *testing.T) {
	const rows, tokens = 4, 7
	inputs := inlay.Values{"x": o.Random(1, tensor.Float32, rows, tokens, features)}
	_, labels := examples(1, rows)
	// A vector of one index takes the same token, and is not moved.
	step := func(index *tensor.Tensor, hasOtherReader bool, device ...inlay.Option) (gradients map[string]*tensor.Tensor, flops int64) {
		b := onnx.NewBuilder()
		weight := func(name string, shape ...int) string {
			return b.Initializer(name, o.Random(uint64(len(name)), tensor.Float32, shape...))
		}
		embedded := b.Node("MatMul", nil, b.Input("x", tensor.Float32, "batch", tokens, features), weight("embedding", features, classes))
		mixed := b.Node("Add", nil, b.Node("Softmax", onnx.Attributes{"axis": 1}, embedded), weight("position", tokens, classes))
		wide := b.Node("Tanh", nil, b.Node("MatMul", nil, mixed, weight("up", classes, hidden)))
		sum := b.Node("Add", nil, b.Node("MatMul", nil, b.Node("Mul", nil, wide, wide), weight("down", hidden, classes)), mixed)
		normal := b.Node("LayerNormalization", nil, sum, weight("scale", classes))
		y := b.Node("Flatten", nil, b.Node("Gather", onnx.Attributes{"axis": 1}, normal, b.Initializer("token", index)))
		if hasOtherReader {
			y = b.Node("Add", nil, y, b.Node("ReduceSum", onnx.Attributes{"keepdims": 0}, sum, b.Initializer("axis", tensor.Vector[int64](1))))
		}
		s := openBuilt(t, b, y, train.Options{}, device...)
		gradients, err := s.Gradients(t.Context(), inputs, labels)
		require.NoError(t, err)
		p, err := s.Profile(t.Context(), inputs, labels)
		require.NoError(t, err)
		for _, op := range p.Ops {
			flops += op.FLOPs
		}
		return gradients, flops
	}
	for _, token := range []int64{0, 3, -1} {
		for hasOtherReader, saved := range map[bool]int64{false: 2 * 3 * 2 * rows * (tokens - 1) * classes * hidden, true: 0} {
			want, all := step(tensor.Vector(token), hasOtherReader)
			got, some := step(tensor.Scalar(token), hasOtherReader)
			requireAllClose(t, want, got, 1e-5)
			require.Equal(t, all-saved, some)
			got, _ = step(tensor.Scalar(token), hasOtherReader, inlay.WithTiles(5), inlay.WithChips(2))
			requireAllClose(t, want, got, 1e-5)
		}
	}
}

func TestPackedWeightsAreUpdatedInPlace(t *testing.T) {
	// These lie in panels, and the second has a narrow one too.
	for _, channels := range []int{32, 200} {
		b := onnx.NewBuilder()
		y := b.Node("Conv", nil, b.Input("x", tensor.Float32, 2, 4, 3, 3), b.Initializer("filters", o.Random(1, tensor.Float32, channels, 4, 3, 3)))
		s := openBuilt(t, b, b.Node("Flatten", nil, y), train.Options{})
		p, err := s.Profile(t.Context(), inlay.Values{"x": o.Random(2, tensor.Float32, 2, 4, 3, 3)}, tensor.Vector[int64](0, 1))
		require.NoError(t, err)
		for _, op := range p.Ops {
			require.NotEqual(t, "State", op.Type, "%d filters are copied to their state", channels)
		}
	}
}

func TestTheHostsOnePassUpdatesAsTilesDo(t *testing.T) {
	inputs, labels := inlay.Values{"x": o.Random(1, tensor.Float32, 2, 4, 3, 3)}, tensor.Vector[int64](0, 1)
	for _, optimizer := range []train.Optimizer{train.SGD(0.1), train.Adam(0.01), train.AdamW(0.01)} {
		optimizer.WeightDecay, optimizer.NoDecay = 0.3, []string{"bias"}
		if optimizer.Algorithm == "sgd" {
			optimizer.Momentum, optimizer.Dampening = 0.8, 0.1
		}
		// The filters lie in panels, and the matrix is read through a transpose.
		trained := func(device ...inlay.Option) map[string]*tensor.Tensor {
			b := onnx.NewBuilder()
			weight := func(name string, shape ...int) string {
				return b.Initializer(name, o.Random(2, tensor.Float32, shape...))
			}
			y := b.Node("Conv", nil, b.Input("x", tensor.Float32, 2, 4, 3, 3), weight("filters", 200, 4, 3, 3), weight("bias", 200))
			y = b.Node("Gemm", onnx.Attributes{"transB": 1, "alpha": 0.05}, b.Node("Flatten", nil, b.Node("Sin", nil, y)), weight("matrix", 37, 200))
			s := openBuilt(t, b, y, train.Options{Optimizer: optimizer}, device...)
			for range 3 {
				_, err := s.Step(t.Context(), inputs, labels)
				require.NoError(t, err)
			}
			return valuesOf(t, s)
		}
		want := trained(inlay.WithTiles(7))
		requireAllClose(t, want, trained(inlay.WithThreads(3)), 1e-4)
		requireAllClose(t, want, trained(inlay.WithoutPasses("inplace", "layout")), 1e-4)
	}
}

func TestTheHostsOnePassKeepsItsMomentsInUnusualSteps(t *testing.T) {
	scaled := func(b *onnx.Builder, x string) string {
		return b.Node("Mul", nil, x, b.Initializer("gain.weight", tensor.Scalar[float32](0.7)))
	}
	// The count of positive elements is a size, for which the program is cut.
	cut := func(b *onnx.Builder, x string) string {
		positive := b.Node("NonZero", nil, b.Node("Greater", nil, x, b.Initializer("zero", tensor.Scalar[float32](0))))
		count := b.Node("Cast", onnx.Attributes{"to": 1}, b.Node("Size", nil, positive))
		return b.Node("Div", nil, x, b.Node("Sqrt", nil, count))
	}
	clipped := train.AdamW(0.05)
	clipped.ClipNorm = 0.05
	for name, middle := range map[string]func(*onnx.Builder, string) string{"a scalar weight": scaled, "a cut": cut} {
		for i, options := range []train.Options{
			{Optimizer: train.Adam(0.05)},
			{Optimizer: clipped, Accumulate: 2},
			{Optimizer: train.AdamW(0.05), LossScale: 64},
		} {
			t.Run(fmt.Sprint(name, " ", i), func(t *testing.T) {
				host, tiles := network{middle: middle}.open(t, options), network{middle: middle}.open(t, options, inlay.WithTiles(5))
				require.InDeltaSlice(t, losses(t, tiles, 5, 8), losses(t, host, 5, 8), 1e-4)
				requireAllClose(t, valuesOf(t, tiles), valuesOf(t, host), 1e-4)
			})
		}
	}
}
