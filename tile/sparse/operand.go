package sparse

import (
	"cmp"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Operand is a sparse matrix on tiles, tagged with what it was made for. Its
// two vectors hold those of a [Pattern]. Zeros in both are an empty matrix.
type Operand struct {
	Meta, Values *tile.Tensor

	plan *Plan
}

// CreateLeft returns new, mapped variables for the sparse operand.
func (p *Plan) CreateLeft(g *tile.Graph, name string) (*Operand, error) {
	if err := p.checkGraph(g); err != nil {
		return nil, err
	}
	words, _ := p.sizes()
	w := &Operand{g.Variable(name+"/meta-info", tensor.Uint16, words), p.createValues(g, name, p.params.DType), p}
	for _, e := range p.encodings {
		g.Map(e.header(w), steeringTile)
		p.strategy.mapBuckets(g, e.metaBuckets(g, w))
	}
	return w, nil
}

func (p *Plan) createValues(g *tile.Graph, name string, dtype tensor.DType) *tile.Tensor {
	_, size := p.sizes()
	values := g.Variable(name+"/values", dtype, size)
	for _, e := range p.encodings {
		p.strategy.mapBuckets(g, e.valueBuckets(g, values))
	}
	return values
}

func (e *encoding) header(w *Operand) *tile.Tensor {
	return w.Meta.Slice(0, e.metaAt, e.metaAt+e.headerWords())
}

// metaBuckets and valueBuckets have a row for each bucket.
func (e *encoding) metaBuckets(g *tile.Graph, w *Operand) *tile.Tensor {
	return g.Reshape(w.Meta.Slice(0, e.metaAt+e.headerWords(), e.metaAt+e.words()), e.buckets(), e.bucketWords)
}

func (e *encoding) valueBuckets(g *tile.Graph, values *tile.Tensor) *tile.Tensor {
	return g.Reshape(values.Slice(0, e.valuesAt, e.valuesAt+e.values()), e.buckets(), e.bucketValues())
}

// Persist keeps w in an engine.State, so that one program can load a pattern for others.
func (p *Plan) Persist(w *Operand) error {
	if err := p.checkOperand(w); err != nil {
		return err
	}
	tile.Persist(w.Meta)
	tile.Persist(w.Values)
	return nil
}

// Initialize makes w a constant that shares the pattern's memory.
func (p *Plan) Initialize(g *tile.Graph, w *Operand, pattern *Pattern) error {
	_, err := p.metaOf(pattern)
	if err = cmp.Or(p.checkGraph(g), p.checkOperand(w), err); err == nil {
		g.Initialize(w.Meta, pattern.Meta)
		g.Initialize(w.Values, pattern.Values)
	}
	return err
}

// Load makes a pattern's Meta and Values the next two of the run's inputs, and
// copies them to w. The run fails if the pattern is malformed or for another
// plan, and a persistent w then keeps the pattern that it had.
func (p *Plan) Load(g *tile.Graph, w *Operand) error {
	if err := cmp.Or(p.checkGraph(g), p.checkOperand(w)); err != nil {
		return err
	}
	g.Load(w.Meta)
	g.Load(w.Values)
	set := g.Compute("check pattern")
	for _, e := range p.encodings {
		set.Add(steeringTile, headerCheck{e}, tile.In(e.header(w)))
		buckets := e.metaBuckets(g, w)
		shares := cutInto(e.buckets(), p.target.Tiles)
		for i := range shares.count {
			set.Add(i, bucketCheck{e}, tile.In(rowsOf(buckets, shares.part(i))))
		}
	}
	return nil
}

func rowsOf(t *tile.Tensor, rows span) *tile.Tensor { return t.Slice(0, rows.begin, rows.end) }

// streaming is part of a vertex that costs one pass over its operands.
type streaming struct{}

func (streaming) Cycles(target *tile.Target, operands []tile.Operand) int {
	bytes := 0
	for i := range operands {
		bytes += operands[i].Len() * operands[i].DType.Size()
	}
	return streamCycles(target, bytes)
}

type headerCheck struct{ *encoding }

func (v headerCheck) Cycles(target *tile.Target, _ []tile.Operand) int {
	return target.VertexCycles(0, 0)
}

func (v headerCheck) Run(o []tile.Operand) error {
	_, err := v.readHeader(tile.Elements[uint16](&o[0]))
	return err
}

type bucketCheck struct{ *encoding }

func (v bucketCheck) Cycles(target *tile.Target, o []tile.Operand) int {
	return target.VertexCycles(o[0].Len(), 1)
}

func (v bucketCheck) Run(o []tile.Operand) error {
	return v.eachCheckedRun(tile.Elements[uint16](&o[0]), span{0, o[0].Shape[0]}, func(region, run) {})
}

func (p *Plan) checkGraph(g *tile.Graph) error {
	return p.checkTarget("the graph is", p.strategy.modelled(*g.Target()))
}

func (p *Plan) checkTarget(subject string, target tile.Target) error {
	if target != p.target {
		return errors.Errorf("%s for the target %+v, but the plan is for %+v", subject, target, p.target)
	}
	return nil
}

func (p *Plan) checkOperand(w *Operand) error {
	if w == nil || w.plan == nil {
		return errors.Errorf("the sparse operand has no tag, but must have been created for %s of %s", p.operation, p.params.describe())
	}
	made := &w.plan.request
	switch {
	case made.operation != p.operation:
		return errors.Errorf("the sparse operand was created for %s, but must be for %s", made.operation, p.operation)
	case p.strategy.operandParams(made.params) != p.strategy.operandParams(p.params):
		return errors.Errorf("the sparse operand was created for %s, but must be for %s", made.params.describe(), p.params.describe())
	case made.settings != p.settings:
		return errors.Errorf("the sparse operand was created with the options %+v, but the plan has %+v", made.settings, p.settings)
	}
	words, values := p.sizes()
	return cmp.Or(p.checkTarget("the sparse operand was created", made.target),
		epilogue.CheckOperand("the sparse operand's meta-info", w.Meta, tensor.Uint16, words),
		epilogue.CheckOperand("the sparse operand's values", w.Values, p.params.DType, values))
}
