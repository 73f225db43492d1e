package builtin_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

var _ = addFamily(func() []opxtest.Case {
	x, grid := o.F32(o.Dims(3), 1, 2, 3), o.Ramp(tensor.Int32, 2, 3)
	line := func(mode, name string, before, after int64, want ...float64) opxtest.Case {
		return opxtest.Case{Op: "Pad", Name: mode + " " + name, Attrs: onnx.Attributes{"mode": mode}, In: o.Values(x, o.I64(before, after)), Want: o.Values(o.F32(o.Dims(len(want)), want...))}
	}
	return []opxtest.Case{
		line("constant", "both ends", 1, 2, 0, 1, 2, 3, 0, 0),
		line("constant", "cropping", -2, 1, 3, 0),
		line("constant", "cropping past the end", -4, 3, 0, 0),
		line("constant", "cropping past the start", 3, -5, 0),
		line("constant", "cropping all", -1, -2),
		line("edge", "both ends", 2, 1, 1, 1, 1, 2, 3, 3),
		line("reflect", "short", 2, 1, 3, 2, 1, 2, 3, 2),
		line("reflect", "long", 5, 4, 2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2, 3),
		line("reflect", "one element left", -2, 2, 3, 3, 3),
		line("wrap", "short", 1, 2, 3, 1, 2, 3, 1, 2),
		line("wrap", "long", 4, 0, 3, 1, 2, 3, 1, 2, 3),
		line("wrap", "after cropping", -1, 3, 2, 3, 2, 3, 2),
		{Op: "Pad", Name: "corners", Attrs: onnx.Attributes{"mode": "reflect"}, In: o.Values(grid, o.I64(1, 0, 0, 2)),
			Want: o.Values(o.Shaped[int32](o.Dims(3, 5), 3, 4, 5, 4, 3, 0, 1, 2, 1, 0, 3, 4, 5, 4, 3))},
		{Op: "Pad", Name: "value and axes", In: o.Values(grid, o.I64(1, -1), tensor.Scalar[int32](9), tensor.Vector[int32](-1)),
			Want: o.Values(o.Shaped[int32](o.Dims(2, 3), 9, 0, 1, 9, 3, 4))},
		{Op: "Pad", Name: "opset 2", Opset: 2, Attrs: onnx.Attributes{"pads": []int{0, 1}, "value": 1.5}, In: o.Values(x), Want: o.Values(o.F32(o.Dims(4), 1, 2, 3, 1.5))},
		{Op: "Pad", Name: "empty input", In: o.Values(o.F32(o.Dims(0, 1)), o.I64(1, 0, 0, 1)), Want: o.Values(o.F32(o.Dims(1, 2), 0, 0))},
		{Op: "Pad", Name: "strings", In: o.Values(tensor.Vector("a"), o.I64(1, 0)), Want: o.Values(tensor.Vector("", "a"))},
		{Op: "Pad", Name: "nothing to repeat", Attrs: onnx.Attributes{"mode": "edge"}, In: o.Values(x, o.I64(-3, 1)), Err: "no element left"},
		{Op: "Pad", Name: "negative size", In: o.Values(x, o.I64(-3, -1)), Err: "remove more than"},
		{Op: "Pad", Name: "too few pads", In: o.Values(grid, o.I64(1, 1)), Err: "2 axes need 4"},
		{Op: "CenterCropPad", Name: "odd amounts", In: o.Values(grid, o.I64(3, 2)), Want: o.Values(o.Shaped[int32](o.Dims(3, 2), 0, 1, 3, 4, 0, 0))},
		{Op: "CenterCropPad", Name: "axes", Attrs: onnx.Attributes{"axes": []int{-1}}, In: o.Values(grid, o.I64(1)), Want: o.Values(o.Shaped[int32](o.Dims(2, 1), 1, 4))},
		{Op: "CenterCropPad", Name: "pad", In: o.Values(x, o.I64(6)), Want: o.Values(o.F32(o.Dims(6), 0, 1, 2, 3, 0, 0))},
	}
})

func TestPadKeepsChannelsLast(t *testing.T) {
	c := &opx.Context{Graph: tile.NewGraph(tile.Host(1)), Node: &ir.Node{}}
	image := c.Graph.Variable("image", tensor.Float32, 1, 5, 6, 8).Transpose(0, 3, 1, 2)
	padded := c.Apply(&ops.Pad{Mode: "constant"}, image, c.Ints(0, 0, 1, 1, 0, 0, 2, 2))
	require.True(t, padded.Transpose(0, 2, 3, 1).IsContiguous())
}
