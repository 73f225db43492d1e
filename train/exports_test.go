package train_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/train"
)

func TestATokenThatFoldingHasRepeatedTrainsAsOne(t *testing.T) {
	const rows = 4
	token := o.Reader(o.Random(1, tensor.Float32, hidden))
	clipped := train.SGD(0.5)
	clipped.ClipNorm = 0.05
	for _, optimizer := range []train.Optimizer{clipped, train.AdamW(0.05), train.LAMB(0.05)} {
		run := func(copies int) []float64 {
			b := onnx.NewBuilder()
			x := b.Node("MatMul", nil, b.Input("x", tensor.Float32, rows, features), b.Initializer("first", o.Random(2, tensor.Float32, features, hidden)))
			stored := b.Initializer("expand", o.Tabulate(tensor.Float32, o.Dims(copies, hidden), func(i []int) float64 { return token(i[1]) }))
			x = b.Node("Concat", onnx.Attributes{"axis": 1}, b.Node("Expand", nil, stored, b.Initializer("shape", o.I64(rows, hidden))), x)
			y := b.Node("MatMul", nil, x, b.Initializer("second", o.Random(3, tensor.Float32, 2*hidden, classes)))
			return losses(t, openBuilt(t, b, y, train.Options{Optimizer: optimizer}), 6, rows)
		}
		require.InDeltaSlice(t, run(1), run(rows), 1e-5, optimizer.Algorithm)
	}
}

func TestARepeatedTokenOfZerosTrainsAsOneIfItIsChosen(t *testing.T) {
	const rows = 4
	run := func(copies int) []float64 {
		b := onnx.NewBuilder()
		x := b.Node("MatMul", nil, b.Input("x", tensor.Float32, rows, features), b.Initializer("first", o.Random(2, tensor.Float32, features, hidden)))
		x = b.Node("Unsqueeze", nil, x, b.Initializer("axis", o.I64(1)))
		stored := b.Initializer("expand", o.Tabulate(tensor.Float32, o.Dims(copies, 1, hidden), func([]int) float64 { return 0 }))
		x = b.Node("Concat", onnx.Attributes{"axis": 1}, b.Node("Expand", nil, stored, b.Initializer("shape", o.I64(rows, 1, hidden))), x)
		y := b.Node("MatMul", nil, b.Node("Flatten", nil, x), b.Initializer("second", o.Random(3, tensor.Float32, 2*hidden, classes)))
		return losses(t, openBuilt(t, b, y, train.Options{Optimizer: train.SGD(0.5), Train: []string{"expand"}}), 6, rows)
	}
	require.InDeltaSlice(t, run(1), run(rows), 1e-5)
}

func TestTheItemsOfASplitTrainAsSlicesDo(t *testing.T) {
	for name, c := range map[string]struct {
		split                *tensor.Tensor
		position, begin, end int64
	}{
		"one size":       {tensor.Scalar[int64](2), 1, 2, 4},
		"the short last": {tensor.Scalar[int64](4), -1, 4, 6},
		"listed":         {o.I64(1, 3, 2), 1, 1, 4},
		"unbound":        {nil, -2, 4, 5},
	} {
		run := func(take func(b *onnx.Builder, x string) string) []float64 {
			return losses(t, network{middle: func(b *onnx.Builder, x string) string {
				return b.Node("Mul", nil, x, b.Node("ReduceSum", nil, b.Node("Flatten", nil, take(b, x)), b.Initializer("axis", o.I64(1))))
			}}.open(t, train.Options{Optimizer: train.SGD(0.1)}), 4, 5)
		}
		want := run(func(b *onnx.Builder, x string) string {
			return b.Node("Slice", nil, x, b.Initializer("begin", o.I64(c.begin)), b.Initializer("end", o.I64(c.end)), b.Initializer("axes", o.I64(1)))
		})
		got := run(func(b *onnx.Builder, x string) string {
			inputs := []string{x}
			if c.split != nil {
				inputs = append(inputs, b.Initializer("split", c.split))
			}
			items := b.Node("SplitToSequence", onnx.Attributes{"axis": -1, "keepdims": 0}, inputs...)
			return b.Node("SequenceAt", nil, items, b.Initializer("position", tensor.Scalar(c.position)))
		})
		require.InDeltaSlice(t, want, got, 1e-6, name)
	}
}
