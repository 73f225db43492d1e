package sparse

import (
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// The kernels work on panels: a few columns of a dense matrix, as adjacent float32.

const (
	floatBytes = 4
	// deviceSpare and hostSpare are the floats that a vertex has for widening float16. They hold whole blocks.
	deviceSpare, hostSpare = 256, 4096
)

// panelWidth is the narrowest that holds n columns, or else the widest.
func panelWidth(n int) int {
	width := kernel.NarrowestSparse
	for width < min(n, kernel.WidestSparse) {
		width *= 2
	}
	return width
}

// A window is part of one matrix of an operand [groups, rows, columns].
type window struct {
	group         int
	rows, columns span
}

// load fills a panel from an operand of any strides. Columns beyond the window become zeros.
func (w window) load(panel []float32, width int, o *tile.Operand, spare []float32) {
	size, step := o.DType.Size(), w.rows.size()
	if o.DType == tensor.Float16 {
		step = 2 * len(spare) / width
	}
	for row := 0; row < w.rows.size(); row += step {
		rows := min(step, w.rows.size()-row)
		wide := panel[row*width:][:rows*width]
		copied := raw.Bytes(wide)
		if o.DType == tensor.Float16 {
			copied = raw.Bytes(spare)[:len(wide)*size]
		}
		if w.columns.size() < width {
			clear(copied)
		}
		offset := w.group*o.Strides[0] + (w.rows.begin+row)*o.Strides[1] + w.columns.begin*o.Strides[2]
		kernel.CopyStrided(copied, o.Data[offset*size:], size, []int{rows, w.columns.size()}, []int{width, 1}, o.Strides[1:])
		if o.DType == tensor.Float16 {
			kernel.Float16ToFloat32(wide, raw.As[uint16](copied))
		}
	}
}

// loadPanel stacks the columns of all an operand's groups, from the first given, at the start of a panel, and returns that part.
func loadPanel(panel []float32, width int, o *tile.Operand, first int, spare []float32) []float32 {
	rows := o.Shape[1]
	for group := range o.Shape[0] {
		window{group, span{0, rows}, span{first, min(first+width, o.Shape[2])}}.load(panel[group*rows*width:], width, o, spare)
	}
	return panel[:o.Shape[0]*rows*width]
}

// floatsOf returns n adjacent elements of an operand. Those of float16 are widened into spare, and only as many as fit.
func floatsOf(o *tile.Operand, offset, n int, spare []float32) []float32 {
	if o.DType == tensor.Float32 {
		return tile.Elements[float32](o)[offset:][:n]
	}
	spare = spare[:min(n, len(spare))]
	kernel.Float16ToFloat32(spare, tile.Elements[uint16](o)[offset:][:len(spare)])
	return spare
}

// A pass is one of the three things to be done with a subgroup.
type pass uint8

const (
	// gather adds to the rows' panel, scatter to the columns', and sample to the values.
	gather pass = iota
	scatter
	sample
)

func productPass(byColumns bool) pass {
	if byColumns {
		return scatter
	}
	return gather
}

// A visitor takes subgroups to the kernels.
type visitor struct {
	*encoding
	pass  pass
	width int
	// byRow and byColumn are the panels that go with the partition's rows and columns.
	byRow, byColumn []float32
	// data has the buckets' values. To be sampled they must be float32.
	data  *tile.Operand
	spare []float32
}

func (v *visitor) visit(s subgroup) error {
	area, height := v.area(), v.edge*v.width
	k := kernel.SparseRun{Edge: v.edge, Width: v.width, Panel: v.byColumn}
	return s.eachRun(v.region(s.partition), func(r run) bool {
		k.Row = v.byRow[r.row*height:][:height]
		for done := 0; done < len(r.columns); done += len(k.Columns) {
			wanted := (len(r.columns) - done) * area
			k.Values, k.Columns = floatsOf(v.data, (r.first+done)*area, wanted, v.spare), r.columns[done:]
			if len(k.Values) < wanted {
				k.Columns = k.Columns[:len(k.Values)/area]
			}
			if v.pass == gather && !k.Gather() || v.pass == scatter && !k.Scatter() || v.pass == sample && !k.Sample() {
				return false
			}
		}
		return true
	})
}

// visitPartition visits the subgroups of one partition among some buckets.
func (v *visitor) visitPartition(meta []uint16, buckets span, partition int) error {
	return v.eachSubgroup(meta, buckets, func(s subgroup) error {
		if s.partition != partition {
			return nil
		}
		return v.visit(s)
	})
}
