package train_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/train"
)

type layer = func(*onnx.Builder, string) string

func chain(layers ...layer) layer {
	return func(b *onnx.Builder, x string) string {
		for _, l := range layers {
			x = l(b, x)
		}
		return x
	}
}

func reshaped(shape ...int64) layer {
	return func(b *onnx.Builder, x string) string {
		return b.Node("Reshape", nil, x, b.Node("Constant", onnx.Attributes{"value": o.I64(shape...)}))
	}
}

func along(op string, axis int) layer {
	return func(b *onnx.Builder, x string) string { return b.Node(op, onnx.Attributes{"axis": axis}, x) }
}

func transposed(perm ...int) layer {
	return func(b *onnx.Builder, x string) string { return b.Node("Transpose", onnx.Attributes{"perm": perm}, x) }
}

// doubled has two sets of scores for each row.
func doubled(b *onnx.Builder, x string) string {
	return b.Node("Concat", onnx.Attributes{"axis": 1}, x, b.Node("Sin", nil, x))
}

func TestTheLossReadsTheScoresThroughWhatRearrangesProbabilities(t *testing.T) {
	const rows = 4
	inputs, _ := examples(1, rows)
	pairs, targets := o.Of(tensor.Int64, o.Dims(rows, 2), 0, 1, 2, 2, 1, 0, 0, 2), o.Of(tensor.Float32, o.Dims(rows, classes), 0, 1, 1, 0, 0, 1, 1, 1, 0, 0, 0, 0)
	sequence := chain(doubled, reshaped(0, 2, classes))
	twoSteps := func(n network, loss train.Loss, labels *tensor.Tensor) (all []float64) {
		s := n.open(t, train.Options{Loss: loss, Optimizer: train.SGD(1)})
		for range 2 {
			value, err := s.Step(t.Context(), inputs, labels)
			require.NoError(t, err)
			all = append(all, value)
		}
		return all
	}
	want := twoSteps(network{end: sequence}, train.CrossEntropy, pairs)
	for name, end := range map[string]layer{
		"merged":         chain(then("Softmax"), reshaped(-1, classes)),
		"transposed":     chain(then("Softmax"), transposed(0, 2, 1)),
		"channels first": chain(transposed(0, 2, 1), along("LogSoftmax", 1)),
		"channels last":  chain(reshaped(0, 1, 2, classes), then("Softmax")),
		"with ones":      chain(then("Softmax"), reshaped(0, 2, classes, 1, 1)),
	} {
		require.InDeltaSlice(t, want, twoSteps(network{end: chain(sequence, end)}, train.CrossEntropy, pairs), 1e-6, name)
	}
	require.InDeltaSlice(t, twoSteps(network{}, train.BinaryCrossEntropy, targets),
		twoSteps(network{end: chain(then("Sigmoid"), reshaped(-1))}, train.BinaryCrossEntropy, targets), 1e-6)

	// The fixed batch is as large as the axis of classes, and is merged with the positions.
	inputs, _ = examples(1, 2*classes)
	pairs = o.Of(tensor.Int64, o.Dims(2*classes, 2), 0, 1, 2, 2, 1, 0, 0, 2, 1, 1, 2, 0)
	require.InDeltaSlice(t, twoSteps(network{end: sequence}, train.CrossEntropy, pairs),
		twoSteps(network{batch: classes, end: chain(doubled, reshaped(-1, classes))}, train.CrossEntropy, pairs), 1e-6)
}

func TestASoftmaxOverOtherThanTheClassesIsRefused(t *testing.T) {
	for axis, end := range map[int]layer{
		0: chain(doubled, then("Softmax"), reshaped(0, 2, classes)),
		1: chain(doubled, reshaped(0, 2, classes), then("Softmax")),
	} {
		_, err := train.OpenBytes(t.Context(), network{end: end}.bytes(t), train.Options{ClassAxis: axis})
		require.ErrorContains(t, err, "does not normalise axis")
	}
}
