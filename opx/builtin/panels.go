package builtin

import (
	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/tilelib/gather"
	"github.com/inlay/inlay/opx"
)

func init() {
	registerGrow(growPanelMatrix)
	registerGrow(growPanelGather)
}

func growPanelMatrix(c *opx.Context, op *forms.PanelMatrix) error {
	panels := c.In(0)
	padded := c.Graph.Reshape(panels.Transpose(1, 0, 2), panels.Dim(1), panels.Dim(0)*panels.Dim(2))
	c.SetOut(0, padded.Slice(1, 0, op.Columns))
	return nil
}

func growPanelGather(c *opx.Context, op *forms.PanelGather) error {
	panels := c.In(0)
	depth, width, size := panels.Dim(1), panels.Dim(2), panels.DType().Size()
	read := func(dst, data []byte, column int) {
		first := column/width*depth*width + column%width
		kernel.CopyStrided(dst, data[first*size:], size, []int{depth}, []int{1}, []int{width})
	}
	table := gather.Packed{Data: panels, Rows: op.Columns, Length: depth, DType: panels.DType(), Read: read}
	c.SetOut(0, c.Graph.Reshape(table.Take(c.Graph, c.In(1)), c.OutShape(0)...))
	return nil
}
