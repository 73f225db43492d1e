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
	x, last := o.Ramp(tensor.Float32, 2, 5), onnx.Attributes{"axis": -1}
	return []opxtest.Case{
		{Op: "Gather", Name: "rows", In: o.Values(x, o.Shaped[int32](o.Dims(2, 1), -1, 0)), Want: o.Values(o.F32(o.Dims(2, 1, 5), 5, 6, 7, 8, 9, 0, 1, 2, 3, 4))},
		{Op: "Gather", Name: "scalar", Attrs: last, In: o.Values(x, tensor.Scalar[int64](-2)), Want: o.Values(o.F32(o.Dims(2), 3, 8))},
		{Op: "Gather", Name: "evenly spaced", Attrs: last, In: o.Values(x, o.I64(0, 2, -1)), Want: o.Values(o.F32(o.Dims(2, 3), 0, 2, 4, 5, 7, 9))},
		{Op: "Gather", Name: "repeated", Attrs: last, In: o.Values(x, o.I64(1, 1)), Want: o.Values(o.F32(o.Dims(2, 2), 1, 1, 6, 6))},
		{Op: "Gather", Name: "nearly even", Attrs: last, In: o.Values(x, o.I64(0, 1, 3)), Want: o.Values(o.F32(o.Dims(2, 3), 0, 1, 3, 5, 6, 8))},
		{Op: "Gather", Name: "to a scalar", In: o.Values(tensor.Vector[complex128](1i, 2i), tensor.Scalar[int32](1)), Want: o.Values(tensor.Scalar[complex128](2i))},
		{Op: "Gather", Name: "strings", In: o.Values(tensor.Vector("a", "b"), o.I64(1, 1, 0)), Want: o.Values(tensor.Vector("b", "b", "a"))},
		{Op: "Gather", Name: "no indices", In: o.Values(x, o.I64()), Want: o.Values(o.F32(o.Dims(0, 5)))},
		{Op: "Gather", Name: "bad index", In: o.Values(x, o.I64(0, 2)), Err: "index 2 is out of range"},
		{Op: "GatherElements", Name: "fewer rows", Attrs: last, In: o.Values(x, o.Shaped[int64](o.Dims(1, 3), 4, -5, 2)), Want: o.Values(o.F32(o.Dims(1, 3), 4, 0, 2))},
		{Op: "GatherElements", Name: "first axis", In: o.Values(x, o.Shaped[int32](o.Dims(3, 2), 1, 0, 0, 1, -1, -1)), Want: o.Values(o.F32(o.Dims(3, 2), 5, 1, 0, 6, 5, 6))},
		{Op: "GatherElements", Name: "bad index", In: o.Values(x, o.Shaped[int64](o.Dims(1, 1), -3)), Err: "index -3 is out of range for an axis of size 2"},
		{Op: "GatherND", Name: "elements", In: o.Values(x, o.Shaped[int64](o.Dims(2, 2), 1, -1, 0, 2)), Want: o.Values(o.F32(o.Dims(2), 9, 2))},
		{Op: "GatherND", Name: "one point", In: o.Values(x, o.I64(1, 2)), Want: o.Values(o.F32(nil, 7))},
		{Op: "GatherND", Name: "batch", Attrs: onnx.Attributes{"batch_dims": 1},
			In: o.Values(o.Ramp(tensor.Int8, 2, 2, 2), o.Shaped[int64](o.Dims(2, 1), 1, 0)), Want: o.Values(o.Shaped[int8](o.Dims(2, 2), 2, 3, 4, 5))},
	}
})

func TestGatherOfEvenlySpacedConstantsIsAView(t *testing.T) {
	c := &opx.Context{Graph: tile.NewGraph(tile.IPU2()), Node: &ir.Node{}}
	table := c.Graph.Linear("table", tensor.Float32, 9, 4)
	require.True(t, c.Apply(&ops.Gather{}, table, c.Ints(2, 5, -1)).SharesStorage(table))
	require.Empty(t, c.Graph.Program())
}
