package builtin_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/engine"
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

// weightBytes is the size of the weight of productBy.
const weightBytes = 256 * 256 * 4

func productBy(seed uint64, b *onnx.Builder, x string) string {
	return b.Node("MatMul", nil, x, b.Initializer(fmt.Sprint("w", seed), o.Random(seed, tensor.Float32, 256, 256)))
}

// tightProfile returns what one tile needs. It checks the lists of its contents, and that a run without room for all the weights says so.
func tightProfile(t *testing.T, b *onnx.Builder, inputs ...tensor.Value) engine.TileMemory {
	target := tiletest.Device(1)
	target.TileBytes = 2 << 20
	_, profile, _ := openAndProfile(t, b, devicex.Options{Target: target}, inputs...)
	need, listed, held := profile.Memory.Tiles[0], 0, 0
	for _, a := range profile.Memory.Fullest[0].Allocations {
		listed += a.Bytes
	}
	for _, h := range profile.Holdings() {
		held += h.On(0).Bytes
	}
	require.Equal(t, need.Total()-need.Gaps-need.Code, listed)
	require.Equal(t, listed, held)

	target.TileBytes = need.Constants
	var told string
	if _, err := modeltest.Run(t, b, devicex.Options{Target: target, Warn: func(warning string) { told = warning }}, inputs...); err != nil {
		told = err.Error()
	}
	require.Contains(t, told, "does not fit")
	return need
}

func TestABodyThatTheHostDrivesSharesTheTiles(t *testing.T) {
	for _, weightComesFirst := range []bool{true, false} {
		b := onnx.NewBuilder()
		x := b.Input("x", tensor.Float32, 1, 256)
		if weightComesFirst {
			x = productBy(1, b, x)
		}
		body := b.Subgraph()
		body.OutputOf(productBy(2, body, body.InputOf("item", nil)), nil)
		mapped := b.Node("SequenceMap", onnx.Attributes{"body": body}, b.Node("SequenceConstruct", nil, x))
		x = b.Node("ConcatFromSequence", onnx.Attributes{"axis": 0}, mapped)
		if !weightComesFirst {
			x = productBy(1, b, x)
		}
		b.OutputOf(x, nil)
		require.Equal(t, 2*weightBytes, tightProfile(t, b, ramp(1, 256)).Constants)
	}
}

func TestBothBranchesReadOneCopyOfAWeight(t *testing.T) {
	b := onnx.NewBuilder()
	x, w := b.Input("x", tensor.Float32, 1, 256), b.Initializer("w", o.Random(1, tensor.Float32, 256, 256))
	branch := func(op string) func(*onnx.Builder) string {
		return func(b *onnx.Builder) string { return b.Node("MatMul", nil, b.Node(op, nil, x), w) }
	}
	b.OutputOf(addIf(b, b.Input("c", tensor.Bool), branch("Neg"), branch("Abs")), nil)
	for _, c := range []bool{true, false} {
		inputs := o.Values(ramp(1, 256), tensor.Scalar(c))
		require.Equal(t, weightBytes, tightProfile(t, b, inputs...).Constants)
		want, err := modeltest.Run(t, b, devicex.Options{Target: tile.Host(1)}, inputs...)
		require.NoError(t, err)
		got, err := modeltest.Run(t, b, devicex.Options{Target: tiletest.Device(7)}, inputs...)
		require.NoError(t, err)
		require.InDeltaSlice(t, want[0].(*tensor.Tensor).Float64s(), got[0].(*tensor.Tensor).Float64s(), 1e-2)
	}
}
