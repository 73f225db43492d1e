package modeltest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A feeder builds the part of a model that leads up to the node.
type feeder struct {
	*onnx.Builder
	t      *testing.T
	values []tensor.Value
}

func (f *feeder) feed(name string, v tensor.Value, way Feeding, first bool) string {
	t, isTensor := v.(*tensor.Tensor)
	switch {
	case !isTensor:
		return f.input(name, v, nil)
	case way == AsInputs:
		return f.input(name, t, ir.TensorInfo(t.DType(), ir.UnknownDims(len(t.Shape()))))
	case way == AsWeights && !first, way == AsTemporaries && !first && t.DType() == tensor.Int64 && t.Len() <= len(t.Shape())*8:
		// Short lists of sizes and axes must be known for the shapes to be, and so for anything to go in place.
		return f.Initializer(name, t)
	case way == AsViews && len(t.Shape()) > 0 && t.Len() > 0 && t.DType() != tensor.String:
		return f.scattered(name, t)
	case way == AsTemporaries && t.DType() == tensor.Float32:
		return f.Node("Neg", nil, f.input(name, negated(t), ir.InfoOf(t)))
	}
	return f.input(name, t, ir.InfoOf(t))
}

func (f *feeder) input(name string, v tensor.Value, info *ir.Info) string {
	f.values = append(f.values, v)
	return f.InputOf(name, info)
}

func negated(t *tensor.Tensor) *tensor.Tensor {
	t = t.Clone()
	data, _ := tensor.Data[float32](t)
	for i := range data {
		data[i] = -data[i]
	}
	return t
}

// scattered feeds t with its axes reversed, and cut in two along the first of those.
func (f *feeder) scattered(name string, t *tensor.Tensor) string {
	perm := make([]int, len(t.Shape()))
	for d := range perm {
		perm[d] = len(perm) - 1 - d
	}
	reversed := tile.RowMajor(t.DType(), t.Shape()...).Transpose(perm...)
	rows, size := reversed.Dim(0), t.DType().Size()
	var names []string
	for i, view := range []*tile.Tensor{reversed.Slice(0, 0, rows/3), reversed.Slice(0, rows/3, rows)} {
		piece, err := tensor.Zeros(t.DType(), view.Shape()...)
		require.NoError(f.t, err)
		for _, b := range tile.Zip(tile.RowMajor(t.DType(), view.Shape()...), view) {
			kernel.CopyStrided(piece.Bytes()[b.Views[0].Offset*size:], t.Bytes()[b.Views[1].Offset*size:], size, b.Sizes, b.Views[0].Strides, b.Views[1].Strides)
		}
		names = append(names, f.input(name+"_"+string(rune('a'+i)), piece, ir.InfoOf(piece)))
	}
	return f.Node("Transpose", nil, f.Node("Concat", onnx.Attributes{"axis": 0}, names...))
}
