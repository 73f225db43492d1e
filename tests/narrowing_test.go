package tests

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

func TestLastPositionIsAllThatIsMultiplied(t *testing.T) {
	b := onnx.NewBuilder()
	x := b.Input("x", tensor.Float32, "batch", "tokens", 2)
	sums := b.Node("CumSum", nil, x, b.Initializer("axis", tensor.Scalar[int64](1)))
	product := b.Node("MatMul", nil, sums, b.Initializer("w", o.F32(o.Dims(2, 3), 1, 0, 1, 0, 1, 1)))
	output(b, "logits", b.Node("Add", nil, product, b.Initializer("bias", o.F32(o.Dims(3), 100, 200, 300))))
	eachTarget(t, func(t *testing.T, target inlay.Option) {
		var dump strings.Builder
		s := open(t, b, target, inlay.WithLastPosition("logits"), inlay.WithDump(&dump, "fuse"))
		out, err := s.Run(t.Context(), inlay.Values{"x": o.F32(o.Dims(2, 2, 2), 1, 2, 3, 4, 5, 6, 7, 8)})
		require.NoError(t, err)
		requireClose(t, o.F32(o.Dims(2, 1, 3), 104, 206, 310, 112, 214, 326), out["logits"].(*tensor.Tensor))
		require.Less(t, strings.Index(dump.String(), "= Slice"), strings.Index(dump.String(), "= MatMul"))
	})
	model, err := b.Bytes()
	require.NoError(t, err)
	_, err = inlay.OpenBytes(model, inlay.WithLastPosition("logit"))
	require.ErrorContains(t, err, `"logits"`)
}

func TestConstantInputIsLeftOut(t *testing.T) {
	b := onnx.NewBuilder()
	x, adds := b.Input("x", tensor.Float32, 2), b.Input("adds", tensor.Bool, 1)
	output(b, "y", b.Node("Where", nil, adds, b.Node("Add", nil, x, x), b.Node("Neg", nil, x)))
	s := open(t, b, inlay.WithConstant("adds", tensor.Vector(false)))
	require.Len(t, s.Inputs(), 1)
	out, err := s.Run(t.Context(), inlay.Values{"x": o.F32(o.Dims(2), 1, 2)})
	require.NoError(t, err)
	requireClose(t, o.F32(o.Dims(2), -1, -2), out["y"].(*tensor.Tensor))

	model, err := b.Bytes()
	require.NoError(t, err)
	_, err = inlay.OpenBytes(model, inlay.WithConstant("adds", o.I64(1)))
	require.ErrorContains(t, err, "the model wants bool[1]")
	_, err = inlay.OpenBytes(model, inlay.WithConstant("add", tensor.Vector(true)))
	require.ErrorContains(t, err, `"adds"`)
}
