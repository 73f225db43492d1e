package sparse

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// tiled is the strategy in which tile i holds bucket i, and computes one part of n for the partition of that bucket.
type tiled struct{}

func (tiled) modelled(target tile.Target) tile.Target {
	target.Threads = 1
	return target
}

func (tiled) operandParams(p Params) Params { return p }

func (tiled) mapBuckets(g *tile.Graph, t *tile.Tensor) {
	for i := range t.Dim(0) {
		g.Map(t.Index(0, i), i)
	}
}

// A post is what one tile computes.
type post struct {
	partition int
	region
	batch span
}

func (e *encoding) post(on int) post {
	partition := on / e.batch.count
	return post{partition, e.region(partition), e.batch.part(on % e.batch.count)}
}

// tileAt returns the tile for some parts of the groups, the two sides of a product, and n.
func (e *encoding) tileAt(byColumns bool, group, out, in, batch int) int {
	row, column := swapIf(byColumns, out, in)
	return ((group*e.rows.count+row)*e.columns.count+column)*e.batch.count + batch
}

// partitionable is [tile.Graph.Partitionable] for arguments that are known to be good.
func partitionable(g *tile.Graph, name string, dtype tensor.DType, shape, counts []int) *tile.Tensor {
	t, err := g.Partitionable(name, dtype, shape, counts)
	if err != nil {
		panic(err)
	}
	return t
}

// blocked returns an unmapped [copies, groups, side, n] in which what each tile needs is contiguous.
func (e *encoding) blocked(g *tile.Graph, name string, dtype tensor.DType, copies int, side cut) *tile.Tensor {
	t := partitionable(g, name, dtype, []int{copies, e.groups.size, side.size, e.edge, e.batch.size}, []int{copies, e.groups.count, side.count, 1, e.batch.count})
	return g.Reshape(t, copies, e.groups.size, side.size*e.edge, e.batch.size)
}

// leastPieceBytes is the smallest piece of a dense matrix that is given a tile of its own.
const leastPieceBytes = 32

// createRight deals each block of the dense operand out over the tiles that read it.
func (tiled) createRight(p *Plan, g *tile.Graph, name string, form Form) *tile.Tensor {
	e, byColumns := p.encodingFor(form.TransposeLeft)
	out, in := swapIf(byColumns, e.rows, e.columns)
	x := e.blocked(g, name, e.dtype, 1, in).Squeeze(0)
	for i := range e.groups.count * in.count * e.batch.count {
		group, part, batch := i/e.batch.count/in.count, i/e.batch.count%in.count, i%e.batch.count
		block := boxOf(x, e.groups.part(group), in.part(part).times(e.edge), e.batch.part(batch))
		flat := g.Reshape(block, block.Len())
		piece := intmath.RoundUp(intmath.CeilDiv(flat.Len(), out.count), leastPieceBytes/e.dtype.Size())
		for begin := 0; begin < flat.Len(); begin += piece {
			g.Map(flat.Slice(0, begin, min(begin+piece, flat.Len())), e.tileAt(byColumns, group, begin/piece, part, batch))
		}
	}
	return turnedIf(form.TransposeRight, x)
}

// inputsOf returns each tile's block of a product's dense operand. Tiles that
// read the same block get the same view, so that it is sent once.
func (e *encoding) inputsOf(x *tile.Tensor, byColumns bool) []*tile.Tensor {
	blocks, shared := make([]*tile.Tensor, e.buckets()), map[[3]span]*tile.Tensor{}
	for on := range blocks {
		p := e.post(on)
		_, in := e.sides(p.region, byColumns)
		key := [3]span{p.groups, in, p.batch}
		if shared[key] == nil {
			shared[key] = boxOf(x, p.groups, in, p.batch)
		}
		blocks[on] = shared[key]
	}
	return blocks
}

// partitionBuckets returns the rows of t that belong to a tile's partition.
func (e *encoding) partitionBuckets(t *tile.Tensor, on int) *tile.Tensor {
	partition := on / e.batch.count
	return rowsOf(t, span{partition, partition + 1}.times(e.batch.count))
}

func (tiled) multiply(m product) *tile.Tensor {
	out, in := swapIf(m.byColumns, m.rows, m.columns)
	partials := m.blocked(m.g, "partials", m.partials, in.count, out)
	own := make([]*tile.Tensor, m.buckets())
	for on := range own {
		p := m.post(on)
		rows, depth := m.sides(p.region, m.byColumns)
		own[on] = boxOf(partials.Index(0, depth.begin/(in.each*m.edge)), p.groups, rows, p.batch)
		m.g.Map(own[on], on)
	}
	step := func(name string, inputs []*tile.Tensor, meta, values *tile.Tensor, connect func(*tile.Tensor) tile.Connection) *tile.ComputeSet {
		set := m.g.Compute(name)
		for on, x := range inputs {
			sums := connect(own[on])
			v := &productStep{deviceStep{m.encoding, on / m.batch.count}, m.byColumns, sums.Access&tile.Read != 0}
			set.Add(on, v, tile.In(m.partitionBuckets(meta, on)), tile.In(m.partitionBuckets(values, on)), sums, tile.In(x), tile.Scratch(m.stepScratch()))
		}
		return set
	}
	inputs, meta, values := m.inputsOf(m.x, m.byColumns), m.metaBuckets(m.g, m.w), m.valueBuckets(m.g, m.w.Values)
	m.ifSpilled(m.g, step("sparse product", inputs, meta, values, tile.Out), m.w, func(r *route) {
		inputs, meta, values := hold(m.g, inputs), m.g.Duplicate("travelling meta-info", meta), m.g.Duplicate("travelling values", values)
		r.travel(false, func() { step("spilled product", inputs, meta, values, tile.InOut) }, meta, values)
	})
	return m.reduce(partials)
}

// reduce sums the partials into the result. Each piece of it is summed by one of the tiles that have a term of it.
func (m *product) reduce(partials *tile.Tensor) *tile.Tensor {
	out, in := swapIf(m.byColumns, m.rows, m.columns)
	if m.turned {
		partials = partials.Transpose(0, 1, 3, 2)
	}
	down, across := swapIf(m.turned, cut{out.size * m.edge, out.each * m.edge, out.count}, m.batch)
	ways := min(in.count, down.each)
	down = cutInto(down.size, down.count*ways)
	across = cutInto(across.size, across.count*max(min(in.count/ways, across.each*m.dtype.Size()/leastPieceBytes), 1))
	result := partitionable(m.g, "output", m.dtype, m.shape, []int{m.groups.count, down.count, across.count})

	set, taken := m.g.Compute("reduce"), make([]int, m.buckets())
	for i := range m.groups.count * down.count * across.count {
		group, rows, columns := i/across.count/down.count, down.part(i/across.count%down.count), across.part(i%across.count)
		row, column := swapIf(m.turned, (rows.begin+rows.end)/2, (columns.begin+columns.end)/2)
		part, batch := row/(out.each*m.edge), column/m.batch.each
		turn := &taken[m.tileAt(m.byColumns, group, part, 0, batch)]
		on, groups := m.tileAt(m.byColumns, group, part, *turn%in.count, batch), m.groups.part(group)
		*turn++
		m.g.Map(boxOf(result, groups, rows, columns), on)
		terms := partials.Box([]int{0, groups.begin, rows.begin, columns.begin}, []int{in.count, groups.end, rows.end, columns.end})
		addReduction(set, &m.epilogue, on, result, terms, groups, rows, columns)
	}
	return result
}

// A reduction sums terms [terms, groups, rows, columns] over their first dimension, and applies an epilogue.
type reduction struct {
	streaming
	epilogue epilogue.Epilogue
}

func addReduction(set *tile.ComputeSet, e *epilogue.Epilogue, on int, result, terms *tile.Tensor, groups, rows, columns span) {
	scratch := tile.Scratch((deviceSpare + rows.size()*columns.size()) * floatBytes)
	set.Add(on, &reduction{epilogue: *e}, connect(e, result, groups, rows, columns, tile.In(terms), scratch)...)
}

func (v *reduction) Run(o []tile.Operand) error {
	terms, scratch := &o[epilogue.Operands], tile.Elements[float32](&o[epilogue.Operands+1])
	spare := scratch[:deviceSpare]
	sums := epilogue.Sums[float32]{Data: scratch[deviceSpare:], Rows: terms.Shape[2], Columns: terms.Shape[3], Stride: terms.Shape[3]}
	for group := range terms.Shape[1] {
		clear(sums.Data)
		for term := range terms.Shape[0] {
			epilogue.Add(sums.Data, spare, terms, (term*terms.Shape[1]+group)*len(sums.Data))
		}
		sums.Apply(&v.epilogue, o, []int{group, 0, 0}, spare)
	}
	return nil
}

// sample has each tile sample all its partition's buckets over its part of n. A
// bucket's sums lie with the bucket, travel with it, and come home with it.
func (t tiled) sample(s sampling) {
	partials := s.g.Variable("partials", tensor.Float32, s.partitions(), s.batch.count, s.batch.count, s.bucketValues())
	own := s.g.Reshape(partials, s.buckets(), s.batch.count*s.bucketValues())
	t.mapBuckets(s.g, own)
	step := func(name string, byRow, byColumn []*tile.Tensor, meta *tile.Tensor, e *epilogue.Epilogue) *tile.ComputeSet {
		set, reduce := s.g.Compute(name), s.g.Compute("reduce")
		for on := range byRow {
			partition := on / s.batch.count
			set.Add(on, &samplingStep{deviceStep{s.encoding, partition}}, tile.In(s.partitionBuckets(meta, on)), tile.Out(own.Index(0, on)),
				tile.In(byRow[on]), tile.In(byColumn[on]), tile.Scratch(s.stepScratch()))
			terms := partials.Index(0, partition).Slice(1, on%s.batch.count, on%s.batch.count+1).Unsqueeze(1)
			addReduction(reduce, e, on, s.sums.Unsqueeze(0), terms, span{0, 1}, span{on, on + 1}, span{0, s.bucketValues()})
		}
		return set
	}
	byRow, byColumn, meta := s.inputsOf(s.byRow, true), s.inputsOf(s.byColumn, false), s.metaBuckets(s.g, s.w)
	s.ifSpilled(s.g, step("sparse gradient", byRow, byColumn, meta, &epilogue.Identity), s.w, func(r *route) {
		byRow, byColumn, meta := hold(s.g, byRow), hold(s.g, byColumn), s.g.Duplicate("travelling meta-info", meta)
		adding := &epilogue.Epilogue{Alpha: 1, Residual: s.sums.Unsqueeze(0)}
		r.travel(true, func() { step("spilled gradient", byRow, byColumn, meta, adding) }, meta, s.sums)
	})
}

// deviceWidth keeps the panels small, since they take a tile's memory.
const deviceWidth = kernel.NarrowestSparse

func (e *encoding) stepScratch() int {
	return (deviceSpare + (e.localRows()+e.localColumns())*e.edge*deviceWidth) * floatBytes
}

// A deviceStep is the part of a vertex that visits one partition's subgroups in the buckets at hand.
type deviceStep struct {
	*encoding
	partition int
}

// The operands of such a vertex. A product has its sums first among the dense ones, and a sampling the rows'.
const (
	stepMetaOperand = iota
	stepValuesOperand
	stepFirstOperand
	stepSecondOperand
	stepScratchOperand
)

func (v *deviceStep) Cycles(target *tile.Target, o []tile.Operand) int {
	return v.stepCycles(target, o[stepSecondOperand].Shape[2])
}

// begin returns a visitor without panels, and room for them.
func (v *deviceStep) begin(o []tile.Operand, p pass) (visitor, []float32) {
	scratch := tile.Elements[float32](&o[stepScratchOperand])
	return visitor{encoding: v.encoding, pass: p, width: deviceWidth, data: &o[stepValuesOperand], spare: scratch[:deviceSpare]}, scratch[deviceSpare:]
}

func (v *deviceStep) visitOwn(k *visitor, o []tile.Operand) error {
	return k.visitPartition(tile.Elements[uint16](&o[stepMetaOperand]), span{0, v.batch.count}, v.partition)
}

type productStep struct {
	deviceStep
	byColumns, accumulates bool
}

func (v *productStep) Run(o []tile.Operand) error {
	k, room := v.begin(o, productPass(v.byColumns))
	partials, x := &o[stepFirstOperand], &o[stepSecondOperand]
	groups, rows, n := partials.Shape[0], partials.Shape[1], partials.Shape[2]
	sums := room[:groups*rows*deviceWidth]
	for first := 0; first < n; first += deviceWidth {
		if v.accumulates {
			loadPanel(sums, deviceWidth, partials, first, k.spare)
		} else {
			clear(sums)
		}
		k.byRow, k.byColumn = swapIf(v.byColumns, sums, loadPanel(room[len(sums):], deviceWidth, x, first, k.spare))
		if err := v.visitOwn(&k, o); err != nil {
			return err
		}
		for group := range groups {
			block := epilogue.Sums[float32]{Data: sums[group*rows*deviceWidth:], Rows: rows, Columns: min(deviceWidth, n-first), Stride: deviceWidth}
			block.Store(partials, []int{group, 0, first})
		}
	}
	return nil
}

type samplingStep struct{ deviceStep }

func (v *samplingStep) Run(o []tile.Operand) error {
	k, room := v.begin(o, sample)
	clear(o[stepValuesOperand].Data)
	for first := 0; first < o[stepFirstOperand].Shape[2]; first += deviceWidth {
		k.byRow = loadPanel(room, deviceWidth, &o[stepFirstOperand], first, k.spare)
		k.byColumn = loadPanel(room[len(k.byRow):], deviceWidth, &o[stepSecondOperand], first, k.spare)
		if err := v.visitOwn(&k, o); err != nil {
			return err
		}
	}
	return nil
}
