package builtin

import (
	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/internal/tilelib/quantized"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	registerGrow(growPackedMatMul)
	registerGrow(growPackedGather)
}

func growPackedMatMul(c *opx.Context, op *forms.PackedMatMul) error {
	g, depth, columns := c.Graph, op.Weights.K, op.Weights.N
	rows := c.In(0).Len() / depth
	floats := func(input int, shape ...int) *tile.Tensor {
		if !c.HasIn(input) {
			return nil
		}
		return elementwise.Cast(g, g.Reshape(c.In(input), shape...), tensor.Float32)
	}
	bias, residual := floats(forms.BiasInput, columns), floats(forms.ResidualInput, rows, columns)
	e, err := epilogue.New(tensor.Float32, []int{rows, columns}, columns, nil, bias, residual, op.Activation)
	if err != nil {
		return err
	}
	product := quantized.PackedProduct{
		Weights:  quantized.PackedBlocks{BlockPacking: &op.Weights, Data: c.In(1)},
		Up:       quantized.PackedBlocks{BlockPacking: &op.Up, Data: c.In(forms.UpInput)},
		Epilogue: e, InIntegers: op.InIntegers, OverwritesResidual: c.InPlace(forms.ResidualInput) != nil,
	}
	out := product.Multiply(g, floats(0, rows, depth))
	c.SetOut(0, g.Reshape(elementwise.Cast(g, out, c.OutType(0)), c.OutShape(0)...))
	return nil
}

func growPackedGather(c *opx.Context, op *forms.PackedGather) error {
	g, table := c.Graph, quantized.PackedBlocks{BlockPacking: &op.Table, Data: c.In(0)}
	c.SetOut(0, g.Reshape(elementwise.Cast(g, table.Columns().Take(g, c.In(1)), op.DType), c.OutShape(0)...))
	return nil
}
