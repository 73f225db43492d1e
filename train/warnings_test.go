package train_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/train"
)

func TestWarningsOfTheGraph(t *testing.T) {
	dropout := func(isOn bool) layer {
		return func(b *onnx.Builder, x string) string {
			return b.Node("Dropout", nil, x, b.Initializer("ratio", tensor.Scalar[float32](0.25)), b.Initializer("mode", tensor.Scalar(isOn)))
		}
	}
	noise := func(b *onnx.Builder, x string) string {
		return b.Node("Add", nil, x, b.Node("RandomUniformLike", nil, x))
	}
	recur := func(b *onnx.Builder, x string) string {
		w, r := b.Initializer("w", o.Random(5, tensor.Float32, 1, hidden, hidden)), b.Initializer("r", o.Random(6, tensor.Float32, 1, hidden, hidden))
		return reshaped(-1, hidden)(b, b.Node("RNN", onnx.Attributes{"hidden_size": hidden}, x, w, r))
	}
	for _, c := range []struct {
		network
		want string
	}{
		{network{middle: dropout(false), end: then("Softmax")}, ""},
		{network{middle: chain(reshaped(0, 1, hidden), transposed(1, 0, 2), recur)}, ""},
		{network{middle: chain(reshaped(0, 1, hidden), recur)}, "steps of time"},
		{network{end: then("Sigmoid")}, "the loss that goes with it is bce"},
		{network{middle: dropout(true)}, "so it will be in the saved model"},
		{network{middle: noise}, "do not follow the seed"},
	} {
		var warnings []string
		c.open(t, train.Options{Warn: func(text string) { warnings = append(warnings, text) }})
		require.Len(t, warnings, min(len(c.want), 1), c.want)
		require.Contains(t, strings.Join(warnings, ""), c.want)
	}
}
