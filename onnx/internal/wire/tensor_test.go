package wire

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/tensor"
)

func TestStoredForms(t *testing.T) {
	for _, c := range []struct {
		dtype tensor.DType
		x     *TensorProto
		want  []float64
	}{
		{tensor.Float32, &TensorProto{FloatData: []float32{1.5}}, []float64{1.5}},
		{tensor.Float64, &TensorProto{DoubleData: []float64{0.1}}, []float64{0.1}},
		{tensor.Float16, &TensorProto{Int32Data: []int32{0x3c00, 0xc000}}, []float64{1, -2}},
		{tensor.Int8, &TensorProto{Int32Data: []int32{-3}}, []float64{-3}},
		{tensor.Int64, &TensorProto{Int64Data: []int64{-3}}, []float64{-3}},
		{tensor.Uint32, &TensorProto{Uint64Data: []uint64{1 << 31, 2}}, []float64{1 << 31, 2}},
		{tensor.Bool, &TensorProto{RawData: []byte{0, 7}}, []float64{0, 1}},
		{tensor.Int4, &TensorProto{RawData: []byte{0x2f, 0x08}}, []float64{-1, 2, -8}},
		{tensor.Uint4, &TensorProto{Int32Data: []int32{0x2f, 0x08}}, []float64{15, 2, 8}},
		{tensor.Int2, &TensorProto{RawData: []byte{0b11_10_01_00, 1}}, []float64{0, 1, -2, -1, 1}},
		{tensor.Float4E2M1, &TensorProto{RawData: []byte{0xf1}}, []float64{0.5, -6}},
	} {
		c.x.DataType, c.x.Dims = new(int32(c.dtype)), []int64{int64(len(c.want))}
		got, err := c.x.Tensor()
		require.NoError(t, err, c.dtype)
		require.Equal(t, c.want, got.Float64s(), c.dtype)
	}
}
