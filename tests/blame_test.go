package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// positioned adds to each token's embedding one from a table of 200 positions, which are found from the ids and their count.
func positioned(positions func(b *onnx.Builder, ids, count string) string) *onnx.Builder {
	b := onnx.NewBuilder()
	ids := b.Input("ids", tensor.Int64, "batch", "tokens")
	count := b.Node("Shape", onnx.Attributes{"start": 1}, ids)
	words := b.Node("Gather", nil, b.Initializer("words", o.Random(1, tensor.Float32, 50, 4)), ids)
	places := b.Node("Gather", nil, b.Initializer("places", o.Random(2, tensor.Float32, 200, 4)), positions(b, ids, count))
	output(b, "hidden", b.Node("Add", nil, words, places))
	return b
}

func TestAnInputThatIsTooLongIsNamedWithItsBound(t *testing.T) {
	number := func(b *onnx.Builder, name string, n int) string { return b.Initializer(name, tensor.Scalar(n)) }
	for want, b := range map[string]*onnx.Builder{
		`input "ids": dimension 1 is 333, but the model takes at most 200: `: positioned(func(b *onnx.Builder, _, count string) string {
			return b.Node("Slice", nil, b.Initializer("all", o.Ramp(tensor.Int64, 200)), b.Initializer("start", o.I64(0)), count)
		}),
		`input "ids": dimension 1 is 333, which runs past the model's table of 200 positions`: positioned(func(b *onnx.Builder, _, count string) string {
			return b.Node("Range", nil, number(b, "zero", 0), b.Node("Squeeze", nil, count), number(b, "one", 1))
		}),
		`is 333, which runs past`: positioned(func(b *onnx.Builder, ids, _ string) string {
			return b.Node("CumSum", nil, b.Node("Add", nil, ids, number(b, "one", 1)), "one")
		}),
	} {
		eachTarget(t, func(t *testing.T, target inlay.Option) {
			s := open(t, b, target)
			ids, _ := tensor.Zeros(tensor.Int64, 2, 333)
			_, err := s.Run(t.Context(), inlay.Values{"ids": ids})
			require.ErrorContains(t, err, want)
			require.ErrorAs(t, err, new(*inlay.InputError))
			require.ErrorAs(t, err, new(*ir.NodeError))

			_, err = s.Run(t.Context(), inlay.Values{"ids": o.Shaped[int64](o.Dims(1, 1), -51)})
			require.ErrorContains(t, err, "out of range")
			require.NotContains(t, err.Error(), "dimension")
		})
	}
}

func TestABadIndexNamesItsInput(t *testing.T) {
	b := onnx.NewBuilder()
	output(b, "y", b.Node("Gather", nil, b.Initializer("table", o.F32(o.Dims(2), 1, 2)), b.Node("Cast", onnx.Attributes{"to": int(tensor.Int64)}, b.Input("kind", tensor.Int32, "n"))))
	_, err := open(t, b).Run(t.Context(), inlay.Values{"kind": tensor.Vector[int32](0, 2)})
	require.ErrorContains(t, err, `input "kind": node `)
}

func TestASizeThatMustDivideHasNoBound(t *testing.T) {
	b := onnx.NewBuilder()
	output(b, "y", b.Node("Reshape", nil, b.Input("x", tensor.Float32, "n"), b.Initializer("pairs", o.I64(-1, 2))))
	s := open(t, b)
	for _, n := range []int{3, 7, 33} {
		_, err := s.Run(t.Context(), inlay.Values{"x": o.Ramp(tensor.Float32, n)})
		require.Error(t, err)
		require.NotContains(t, err.Error(), "at most")
	}
}

func TestSizesThatAStrideAllowsAreNoBound(t *testing.T) {
	pooled := func(b *onnx.Builder, x string, stride, kernel int) string {
		return b.Node("MaxPool", onnx.Attributes{"kernel_shape": []int{kernel}, "strides": []int{stride}}, x)
	}
	// This takes 1 to 8, which broadcast, and 73 to 80.
	patches := onnx.NewBuilder()
	places := patches.Initializer("places", o.Random(1, tensor.Float32, 1, 1, 10))
	output(patches, "y", patches.Node("Add", nil, pooled(patches, patches.Input("x", tensor.Float32, 1, 1, "n"), 8, 1), places))
	// This takes 2 and 3, which broadcast, and then 4, 5, 8, 9 and so on.
	pyramid := onnx.NewBuilder()
	fine := pooled(pyramid, pyramid.Input("x", tensor.Float32, 1, 1, "n"), 2, 2)
	coarse := pooled(pyramid, fine, 2, 1)
	output(pyramid, "y", pyramid.Node("Add", nil, fine, pyramid.Node("Concat", onnx.Attributes{"axis": 2}, coarse, coarse)))

	for b, sizes := range map[*onnx.Builder][]int{patches: {9, 40, 1000}, pyramid: {6, 7, 10, 102, 103}} {
		s := open(t, b)
		for _, n := range sizes {
			_, err := s.Run(t.Context(), inlay.Values{"x": o.Random(2, tensor.Float32, 1, 1, n)})
			require.Error(t, err)
			require.NotContains(t, err.Error(), "at most")
		}
	}
}

func TestAMissingOutputNamesThoseThatExist(t *testing.T) {
	b := onnx.NewBuilder()
	output(b, "logits", b.Input("x", tensor.Float32, 1))
	_, err := tryOpen(t, b, inlay.WithOutputs("scores"))
	require.ErrorContains(t, err, `no value is named "scores"; the model's outputs are ["logits"]`)
}
