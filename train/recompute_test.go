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

// residual is a network of so many blocks, each of which widens its input, applies an operator and narrows it again.
func residual(blocks int, inner func(b *onnx.Builder, x, name string) string) network {
	return network{middle: func(b *onnx.Builder, x string) string {
		for i := range uint64(blocks) {
			name := fmt.Sprint("block", i)
			wide := b.Node("MatMul", nil, x, b.Initializer(name+".up", o.Random(2*i, tensor.Float32, hidden, wideBlock)))
			wide = inner(b, b.Node("Tanh", nil, wide), name)
			change := b.Node("MatMul", nil, wide, b.Initializer(name+".down", o.Random(2*i+1, tensor.Float32, wideBlock, hidden)))
			x = b.Node("Add", nil, x, b.Node("Sigmoid", nil, change))
		}
		return x
	}}
}

const wideBlock = 4 * hidden

func droppedOut(b *onnx.Builder, x, name string) string {
	return b.Node("Dropout", nil, x, b.Initializer(name+".ratio", tensor.Scalar[float32](0.25)), b.Initializer(name+".on", tensor.Scalar(true)))
}

func normalized(b *onnx.Builder, x, name string) string {
	inputs := []string{x}
	for _, part := range []string{".scale", ".bias", ".mean", ".variance"} {
		inputs = append(inputs, b.Initializer(name+part, o.Tabulate(tensor.Float32, o.Dims(wideBlock), func([]int) float64 { return 0.5 })))
	}
	return b.Node("BatchNormalization", nil, inputs...)
}

var recomputingDevices = map[string][]inlay.Option{"host": nil, "tiles": {inlay.WithTiles(7)}, "chips": {inlay.WithTiles(4), inlay.WithChips(2)}}

func TestRecomputingChangesNoStep(t *testing.T) {
	for name, device := range recomputingDevices {
		t.Run(name, func(t *testing.T) {
			for n, options := range map[*network]train.Options{new(residual(7, droppedOut)): {Seed: 3}, new(residual(5, normalized)): {BatchStatistics: true}} {
				options.Optimizer = train.SGD(0.05)
				kept := n.open(t, options, device...)
				options.Recompute = true
				recomputed := n.open(t, options, device...)
				require.InDeltaSlice(t, losses(t, kept, 3, 9), losses(t, recomputed, 3, 9), 1e-5)
				requireAllClose(t, valuesOf(t, kept), valuesOf(t, recomputed), 1e-5)
			}
		})
	}
}

func TestRecomputingSavesMemoryForAtMostOneMoreForwardPass(t *testing.T) {
	inputs, labels := examples(1, 512)
	for _, name := range []string{"host", "tiles"} {
		measure := func(options train.Options) (bytes, flops float64) {
			p, err := residual(25, droppedOut).open(t, options, recomputingDevices[name]...).Profile(t.Context(), inputs, labels)
			require.NoError(t, err)
			for _, op := range p.Ops {
				flops += float64(op.FLOPs)
			}
			return float64(p.TotalBytes), flops
		}
		bytes, flops := measure(train.Options{})
		fewer, more := measure(train.Options{Recompute: true})
		t.Log(name, bytes, fewer, flops, more)
		require.Less(t, fewer, bytes/3, name)
		require.LessOrEqual(t, more, flops*4/3, name)
	}
}
