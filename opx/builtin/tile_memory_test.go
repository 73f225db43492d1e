package builtin_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func TestImagesAndSignalsLargerThanATile(t *testing.T) {
	small := tile.IPU2()
	small.Tiles, small.TileBytes = 64, 32<<10
	image := o.Random(1, tensor.Float32, 2, 2, 100, 90)
	for _, c := range []opxtest.Case{
		{Op: "GridSample", In: o.Values(image, o.Random(2, tensor.Float32, 2, 5, 6, 2))},
		{Op: "MaxRoiPool", Attrs: onnx.Attributes{"pooled_shape": []int{2, 3}}, In: o.Values(image, o.F32(o.Dims(1, 5), 1, 3, 5, 80, 95))},
		{Op: "Resize", Attrs: onnx.Attributes{"mode": "cubic", "antialias": 1}, In: o.Values(image, nil, o.F32(o.Dims(4), 1, 1, 0.5, 1.5))},
		{Op: "ConvTranspose", In: o.Values(image, o.Random(3, tensor.Float32, 2, 1, 2, 2))},
		{Op: "DFT", In: o.Values(o.Random(4, tensor.Float64, 2, 2100, 2))},
	} {
		t.Run(c.Op, func(t *testing.T) {
			run := func(target tile.Target) []float64 {
				b, names := onnx.NewBuilder(), make([]string, len(c.In))
				for i, v := range c.In[1:] {
					if v != nil {
						names[i+1] = b.Initializer(fmt.Sprint("w", i), v.(*tensor.Tensor))
					}
				}
				names[0] = b.InputOf("x", ir.InfoOf(c.In[0]))
				b.OutputOf(b.Node(c.Op, c.Attrs, names...), nil)
				out, err := modeltest.Run(t, b, devicex.Options{Target: target}, c.In[0])
				require.NoError(t, err)
				return out[0].(*tensor.Tensor).Float64s()
			}
			require.InDeltaSlice(t, run(tile.Host(2)), run(small), 1e-5)
		})
	}
}
