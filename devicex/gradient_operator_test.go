package devicex_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// No test of this package imports train.
func TestTheGradientOperatorNamesThePackageThatItNeeds(t *testing.T) {
	b := onnx.NewBuilder()
	x := b.Input("x", tensor.Float32, 2)
	named := onnx.Attributes{"xs": []string{x}, "y": b.Node("Exp", nil, x)}
	b.OutputOf(b.Node("ai.onnx.preview.training.Gradient", named, x), nil)
	data, err := b.Bytes()
	require.NoError(t, err)
	model, err := onnx.FromBytes(data, onnx.Limits{})
	require.NoError(t, err)
	g, err := model.Graph(t.Context(), onnx.GraphOptions{})
	require.NoError(t, err)
	_, err = devicex.New(t.Context(), g, devicex.Options{Target: tile.Host(1)})
	require.ErrorContains(t, err, `add import _ "github.com/inlay/inlay/train"`)
}
