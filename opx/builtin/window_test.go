package builtin_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Each case would run for minutes at least.
func TestLongWorkOnImagesStopsWhenCancelled(t *testing.T) {
	const length, boxes = 1 << 22, 1 << 18
	zeros := func(dtype tensor.DType, shape ...int) *tensor.Tensor {
		x, err := tensor.Zeros(dtype, shape...)
		require.NoError(t, err)
		return x
	}
	line, doubles := zeros(tensor.Float32, 1, 1, length), zeros(tensor.Float64, 1, 1, length)
	padded := onnx.Attributes{"pads": []int{length / 2, length / 2}}
	window := onnx.Attributes{"pads": padded["pads"], "kernel_shape": []int{length}}
	for name, node := range map[string]modeltest.Node{
		"Conv":            {Op: "Conv", Attrs: padded, In: o.Values(line, line)},
		"float64 Conv":    {Op: "Conv", Attrs: padded, In: o.Values(doubles, doubles)},
		"MaxPool":         {Op: "MaxPool", Attrs: window, In: o.Values(line)},
		"float64 MaxPool": {Op: "MaxPool", Attrs: window, In: o.Values(doubles)},
		"RoiAlign": {Op: "RoiAlign", Attrs: onnx.Attributes{"output_height": 64, "output_width": 64, "sampling_ratio": 1024},
			In: o.Values(zeros(tensor.Float32, 1, 1, 2, 2), o.F32(o.Dims(1, 4), 0, 0, 1, 1), o.I64(0))},
		"NonMaxSuppression": {Op: "NonMaxSuppression", In: o.Values(zeros(tensor.Float32, 1, boxes, 4), zeros(tensor.Float32, 1, 1, boxes), o.I64(boxes))},
	} {
		t.Run(name, func(t *testing.T) {
			node.Outputs = []bool{true}
			model, inputs := node.Model(t, modeltest.Feedings[0])
			d, err := modeltest.Open(t, model, devicex.Options{Target: tile.Host(1)})
			require.NoError(t, err)
			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			defer cancel()
			_, err = d.Run(ctx, inputs, devicex.RunOptions{})
			require.ErrorIs(t, err, context.DeadlineExceeded)
		})
	}
}
