package tests

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// A growingModel is built at a size, and should take ten times as long at ten times that.
type growingModel func(size int) (*onnx.Builder, inlay.Values)

func scaledCopies(b *onnx.Builder, count int) []string {
	x, copies := b.Input("x", tensor.Float32, 4), make([]string, count)
	for i := range copies {
		copies[i] = b.Node("Mul", nil, x, b.Initializer(fmt.Sprint("w", i), o.F32(o.Dims(1), float64(i+2))))
	}
	return copies
}

func fanIn(count int) (*onnx.Builder, inlay.Values) {
	b := onnx.NewBuilder()
	output(b, "y", b.Node("Concat", onnx.Attributes{"axis": 0}, scaledCopies(b, count)...))
	return b, inlay.Values{"x": o.Ramp(tensor.Float32, 4)}
}

func manyOutputs(count int) (*onnx.Builder, inlay.Values) {
	b := onnx.NewBuilder()
	for _, y := range scaledCopies(b, count) {
		b.OutputOf(y, nil)
	}
	return b, inlay.Values{"x": o.Ramp(tensor.Float32, 4)}
}

// pooledImages is the stem of a residual network, at a batch.
func pooledImages(batch int) (*onnx.Builder, inlay.Values) {
	b := onnx.NewBuilder()
	x, w := b.Input("x", tensor.Float32, "batch", 3, 112, 112), b.Initializer("w", o.Random(1, tensor.Float32, 64, 3, 7, 7))
	features := b.Node("Conv", onnx.Attributes{"strides": []int{2, 2}, "pads": []int{3, 3, 3, 3}}, x, w)
	output(b, "y", b.Node("MaxPool", onnx.Attributes{"kernel_shape": []int{3, 3}, "strides": []int{2, 2}, "pads": []int{1, 1, 1, 1}}, features))
	return b, inlay.Values{"x": o.Ramp(tensor.Float32, batch, 3, 112, 112)}
}

// BenchmarkTenfold times each kind of growth at two sizes: "start" is opening and the first run, and "warm" a later one.
func BenchmarkTenfold(b *testing.B) {
	for _, kind := range []struct {
		name, target string
		build        growingModel
		size         int
	}{
		{"fan-in", "host", fanIn, 1000}, {"fan-in", "ipu2", fanIn, 1000}, {"outputs", "host", manyOutputs, 1000},
		{"fallbacks", "host", fanThroughCuts, 300}, {"batch", "ipu2", pooledImages, 8},
	} {
		for _, size := range []int{kind.size, 10 * kind.size} {
			model, inputs := kind.build(size)
			data, err := model.Bytes()
			require.NoError(b, err)
			start := func(b *testing.B) *inlay.Session {
				s, err := inlay.OpenBytes(data, inlay.WithTarget(kind.target))
				require.NoError(b, err)
				run(b, s, inputs)
				return s
			}
			b.Run(fmt.Sprint(kind.name, "/", kind.target, "/start/", size), func(b *testing.B) {
				for b.Loop() {
					require.NoError(b, start(b).Close())
				}
			})
			b.Run(fmt.Sprint(kind.name, "/", kind.target, "/warm/", size), func(b *testing.B) {
				s := start(b)
				defer s.Close()
				for b.Loop() {
					run(b, s, inputs)
				}
			})
		}
	}
}
