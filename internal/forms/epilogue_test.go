package forms

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func TestTheEpilogueMustFitTheProduct(t *testing.T) {
	floats := func(sizes ...int) *ir.Info { return ir.TensorInfo(tensor.Float32, ir.Dims(sizes...)) }
	_, _, err := ir.Infer(&MatMul{}, []*ir.Info{floats(2, 3), floats(3, 4), nil, floats(1, 4)}, 1)
	require.ErrorContains(t, err, "the residual has shape [1 4]")
	_, _, err = ir.Infer(&MatMul{}, []*ir.Info{floats(2, 3), floats(3, 4), floats(2)}, 1)
	require.ErrorContains(t, err, "the bias has shape [2]")
}
