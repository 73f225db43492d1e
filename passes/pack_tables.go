package passes

import (
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// A tablePacker packs each matrix of floats that a product multiplies by and a Gather takes columns of, as with tied embeddings.
type tablePacker struct {
	*packer
	multiplied, gathered map[floatTable]bool
	tied                 map[floatTable]*packedMatrix
}

func newTablePacker(p *packer) *tablePacker {
	return &tablePacker{p, map[floatTable]bool{}, map[floatTable]bool{}, map[floatTable]*packedMatrix{}}
}

// A floatTable is a constant matrix, with the axis of it that is over a product's columns.
type floatTable struct {
	value      *tensor.Tensor
	columnAxis int
}

func (t floatTable) columns() int { return t.value.Shape()[t.columnAxis] }
func (t floatTable) depth() int   { return t.value.Shape()[1-t.columnAxis] }

// tableOf returns the large matrix that v is, or is the transpose of, given the axis of v that is over the columns.
func tableOf(v *ir.Value, columnAxis int) (floatTable, bool) {
	// A product reads fewer columns than this where they lie.
	const leastColumns = 257
	if op, ok := opOf[*ops.Transpose](v.Producer); ok && v.Info.Rank() == 2 {
		v, columnAxis = v.Producer.Inputs[0], op.Permutation(2)[columnAxis]
	}
	if !v.IsConstant() || v.Sparse || v.Info.Rank() != 2 || v.Info.DType != tensor.Float32 && !isHalf(v) {
		return floatTable{}, false
	}
	t := floatTable{v.Info.Const, columnAxis}
	return t, isLargeWeight(v) && t.columns() >= leastColumns
}

func multipliedTable(n *ir.Node) (floatTable, bool) {
	gemm, isGemm := opOf[*ops.Gemm](n)
	switch {
	case !isGemm && !isOp[*ops.MatMul](n) || !described(n):
		return floatTable{}, false
	case isGemm && gemm.TransB:
		return tableOf(n.Inputs[1], 0)
	}
	return tableOf(n.Inputs[1], 1)
}

func gatheredTable(n *ir.Node) (floatTable, bool) {
	op, ok := opOf[*ops.Gather](n)
	if !ok || !described(n) || op.Axis%2 != 0 {
		return floatTable{}, false
	}
	return tableOf(n.Inputs[0], 0)
}

func (p *tablePacker) find(n *ir.Node) {
	t, ok := multipliedTable(n)
	if ok {
		p.multiplied[t] = true
	} else if t, ok = gatheredTable(n); ok {
		p.gathered[t] = true
	}
	if p.multiplied[t] && p.gathered[t] && p.tied[t] == nil {
		shape := []int{intmath.CeilDiv(t.columns(), kernel.Panel), t.depth(), kernel.Panel}
		p.tied[t] = &packedMatrix{dtype: t.value.DType(), shape: shape, packPanels: t.packPanels, sources: [][]byte{t.value.Bytes()}}
		p.matrices = append(p.matrices, p.tied[t])
	}
}

func (t floatTable) packPanels(dst []byte, begin, end int) [][]byte {
	depth, size := t.depth(), t.value.DType().Size()
	depthStride, columnStride := t.columns(), 1
	if t.columnAxis == 0 {
		depthStride, columnStride = 1, depth
	}
	src := t.value.Bytes()[begin*kernel.Panel*columnStride*size:]
	columns := min(end*kernel.Panel, t.columns()) - begin*kernel.Panel
	kernel.CopyToPanels(dst, src, size, depth, columns, depthStride, columnStride)
	if t.columnAxis != 0 {
		return nil // every stretch reads from every row
	}
	return [][]byte{src[:columns*depth*size]}
}

func (p *tablePacker) rewriteProduct(e *editor, n *ir.Node) bool {
	t, _ := multipliedTable(n)
	if p.tied[t] == nil {
		return false
	}
	op, inputs := n.Op, slices.Clone(n.Inputs)
	inputs[1] = e.add(n, &forms.PanelMatrix{Columns: t.columns()}, p.tied[t].constant(e.g, inputs[1]))
	if gemm, ok := op.(*ops.Gemm); ok {
		untransposed := *gemm
		untransposed.TransB = false
		op = &untransposed
	}
	return e.become(n, n, op, inputs...)
}

func (p *tablePacker) rewriteGather(e *editor, n *ir.Node) bool {
	t, _ := gatheredTable(n)
	return p.tied[t] != nil && e.become(n, n, &forms.PanelGather{Columns: t.columns()}, p.tied[t].constant(e.g, n.Inputs[0]), n.Inputs[1])
}
