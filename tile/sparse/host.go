package sparse

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// host is the strategy in which nothing is propagated: a vertex reads spilled blocks where they lie.
type host struct{}

func (host) modelled(target tile.Target) tile.Target { return target }

func (host) operandParams(p Params) Params {
	p.N = 0
	return p
}

func (host) mapBuckets(*tile.Graph, *tile.Tensor) {}

func (host) createRight(p *Plan, g *tile.Graph, name string, form Form) *tile.Tensor {
	shape, _ := p.shapes(form)
	return g.Variable(name, p.params.DType, shape...)
}

// packPanels returns x [groups, rows, n] as [panels, groups, rows, width].
func packPanels(g *tile.Graph, x *tile.Tensor, width int) *tile.Tensor {
	groups, rows, n := x.Dim(0), x.Dim(1), x.Dim(2)
	packed := g.Variable("panels", tensor.Float32, intmath.CeilDiv(n, width), groups, rows, width)
	shares := g.Target().Shares(int(hostMoveCycles * float64(packed.Len())))
	set := g.Compute("pack panels")
	for i, box := range split.RoundUp.Cut(packed.Shape()[:3], shares).Boxes {
		p, gr, r := spanOf(box, 0), spanOf(box, 1), spanOf(box, 2)
		set.Add(i, packing{}, tile.Out(boxOf(packed, p, gr, r)).Rows(),
			tile.In(boxOf(x, gr, r, columnsOf(p, width, n))).AnyStrides(), tile.Scratch(hostSpare*floatBytes))
	}
	return packed
}

func spanOf(b split.Box, dim int) span { return span{b.Begin[dim], b.End[dim]} }

// columnsOf returns the columns in some panels.
func columnsOf(panels span, width, n int) span {
	return span{panels.begin * width, min(panels.end*width, n)}
}

type packing struct{ streaming }

func (packing) Run(o []tile.Operand) error {
	packed, x, spare := &o[0], &o[1], tile.Elements[float32](&o[2])
	width := packed.Shape[3]
	for p := range packed.Shape[0] {
		for group := range packed.Shape[1] {
			panel := tile.Elements[float32](packed)[p*packed.Strides[0]+group*packed.Strides[1]:]
			window{group, span{0, x.Shape[1]}, columnsOf(span{p, p + 1}, width, x.Shape[2])}.load(panel, width, x, spare)
		}
	}
	return nil
}

// panelOf returns some rows of some groups in one panel of a packed matrix. Several groups must have all their rows.
func panelOf(packed *tile.Operand, panel int, groups, rows span) []float32 {
	height, width := packed.Shape[2], packed.Shape[3]
	first := (panel*packed.Shape[1]+groups.begin)*height + rows.begin
	return tile.Elements[float32](packed)[first*width:][:groups.size()*rows.size()*width]
}

func (host) multiply(m product) *tile.Tensor {
	n, target := m.x.Dim(2), m.g.Target()
	outer, _ := swapIf(m.byColumns, m.rows, m.columns)
	width, shares := panelWidth(n), target.Shares(int(m.hostCycles(n)))
	for width > kernel.NarrowestSparse && intmath.CeilDiv(n, width)*m.groups.count*outer.count < min(shares, target.Threads) {
		width /= 2
	}
	packed, result := packPanels(m.g, m.x, width), m.g.Variable("output", m.dtype, m.shape...)
	grid := split.Grid{Shape: []int{packed.Dim(0), m.groups.count, outer.count}, Rule: split.RoundUp}
	for _, size := range grid.Shape {
		grid.Counts = append(grid.Counts, split.RoundUp.Count(size, intmath.CeilDiv(shares, intmath.Product(grid.Counts))))
	}

	meta := tile.In(m.w.Meta.Slice(0, m.metaAt, m.metaAt+m.words()))
	values := tile.In(m.w.Values.Slice(0, m.valuesAt, m.valuesAt+m.values()))
	scratch := tile.Scratch((hostSpare + (hostRows+m.groups.each*outer.each*m.edge)*width) * floatBytes)
	set := m.g.Compute("sparse product")
	for i, box := range grid.Boxes {
		panels := spanOf(box, 0)
		v := &hostProduct{
			encoding: m.encoding, epilogue: m.epilogue, byColumns: m.byColumns, turned: m.turned,
			groupParts: spanOf(box, 1), outerParts: spanOf(box, 2),
		}
		rows, columns := swapIf(m.turned, outer.parts(v.outerParts).times(m.edge), columnsOf(panels, width, n))
		set.Add(i%target.Tiles, v, connect(&m.epilogue, result, m.groups.parts(v.groupParts), rows, columns, meta, values, tile.In(rowsOf(packed, panels)), scratch)...)
	}
	return result
}

// A hostProduct computes some parts of the result for some panels. It keeps to
// one panel of X, which stays in L2, until all its parts have used it.
type hostProduct struct {
	streaming
	*encoding
	epilogue               epilogue.Epilogue
	byColumns, turned      bool
	groupParts, outerParts span
}

const (
	hostMetaOperand = epilogue.Operands + iota
	hostValuesOperand
	hostPanelsOperand
	hostScratchOperand
)

func (v *hostProduct) Run(o []tile.Operand) error {
	packed, scratch := &o[hostPanelsOperand], tile.Elements[float32](&o[hostScratchOperand])
	outer, _ := swapIf(v.byColumns, v.rows, v.columns)
	width := packed.Shape[3]
	_, n := swapIf(v.turned, o[epilogue.OutOperand].Shape[1], o[epilogue.OutOperand].Shape[2])
	for panel := range packed.Shape[0] {
		for groupPart := v.groupParts.begin; groupPart < v.groupParts.end; groupPart++ {
			for part := v.outerParts.begin; part < v.outerParts.end; part++ {
				groups, rows := v.groups.part(groupPart).size(), outer.part(part).size()*v.edge
				sums := scratch[hostSpare+hostRows*width:][:groups*rows*width]
				if err := v.sum(o, sums, panel, groupPart, part); err != nil {
					return err
				}
				top := (part - v.outerParts.begin) * outer.each * v.edge
				for i := range groups {
					w := window{(groupPart-v.groupParts.begin)*v.groups.each + i, span{top, top + rows}, columnsOf(span{panel, panel + 1}, width, n)}
					v.store(o, w, sums[i*rows*width:], width, scratch)
				}
			}
		}
	}
	return nil
}

// sum multiplies a panel by all the partitions that bear on one part of the result.
func (v *hostProduct) sum(o []tile.Operand, sums []float32, panel, groupPart, part int) error {
	meta, packed := tile.Elements[uint16](&o[hostMetaOperand]), &o[hostPanelsOperand]
	spills, err := v.readHeader(meta)
	if err != nil {
		return err
	}
	k := visitor{
		encoding: v.encoding, pass: productPass(v.byColumns), width: packed.Shape[3],
		data: &o[hostValuesOperand], spare: tile.Elements[float32](&o[hostScratchOperand])[:hostSpare],
	}
	clear(sums)
	_, inner := swapIf(v.byColumns, v.rows, v.columns)
	for term := range inner.count {
		row, column := swapIf(v.byColumns, part, term)
		partition := (groupPart*v.rows.count+row)*v.columns.count + column
		k.byRow, k.byColumn = swapIf(v.byColumns, sums, panelOf(packed, panel, v.groups.part(groupPart), inner.part(term).times(v.edge)))
		for distance := 0; distance < v.partitions(); distance = spills.next(distance+1, v.partitions()) {
			bucket := v.displaced(partition, distance)
			if err := k.visitPartition(meta[v.headerWords():], span{bucket, bucket + 1}, partition); err != nil {
				return err
			}
		}
	}
	return nil
}

// store takes sums through the epilogue to a window of the result, as it is before it is turned.
func (v *hostProduct) store(o []tile.Operand, w window, sums []float32, width int, scratch []float32) {
	spare, turned := scratch[:hostSpare], scratch[hostSpare:]
	if !v.turned {
		block := epilogue.Sums[float32]{Data: sums, Rows: w.rows.size(), Columns: w.columns.size(), Stride: width}
		block.Apply(&v.epilogue, o, []int{w.group, w.rows.begin, w.columns.begin}, spare)
		return
	}
	for top := w.rows.begin; top < w.rows.end; top += hostRows {
		rows := span{top, min(top+hostRows, w.rows.end)}
		kernel.CopyStrided(raw.Bytes(turned), raw.Bytes(sums[(top-w.rows.begin)*width:]), floatBytes,
			[]int{w.columns.size(), rows.size()}, []int{rows.size(), 1}, []int{1, width})
		block := epilogue.Sums[float32]{Data: turned, Rows: w.columns.size(), Columns: rows.size(), Stride: rows.size()}
		block.Apply(&v.epilogue, o, []int{w.group, w.columns.begin, top}, spare)
	}
}

func (host) sample(s sampling) {
	n, target := s.byRow.Dim(2), s.g.Target()
	byRow, byColumn := packPanels(s.g, s.byRow, panelWidth(n)), packPanels(s.g, s.byColumn, panelWidth(n))
	meta, shares := s.metaBuckets(s.g, s.w), cutInto(s.buckets(), target.Shares(int(s.hostCycles(n))))
	set := s.g.Compute("sparse gradient")
	for i := range shares.count {
		set.Add(i, hostSampling{encoding: s.encoding}, tile.Out(rowsOf(s.sums, shares.part(i))), tile.In(rowsOf(meta, shares.part(i))),
			tile.In(s.header(s.w)), tile.In(byRow), tile.In(byColumn))
	}
}

// A hostSampling computes some buckets of a gradient, whichever partitions they hold.
type hostSampling struct {
	streaming
	*encoding
}

func (v hostSampling) Run(o []tile.Operand) error {
	sums, meta, header, byRow, byColumn := &o[0], &o[1], &o[2], &o[3], &o[4]
	if _, err := v.readHeader(tile.Elements[uint16](header)); err != nil {
		return err
	}
	clear(sums.Data)
	k := visitor{encoding: v.encoding, pass: sample, width: byRow.Shape[3], data: sums}
	return v.eachSubgroup(tile.Elements[uint16](meta), span{0, meta.Shape[0]}, func(s subgroup) (err error) {
		r := v.region(s.partition)
		for panel := 0; err == nil && panel < byRow.Shape[0]; panel++ {
			k.byRow, k.byColumn = panelOf(byRow, panel, r.groups, r.rows.times(v.edge)), panelOf(byColumn, panel, r.groups, r.columns.times(v.edge))
			err = k.visit(s)
		}
		return err
	})
}
