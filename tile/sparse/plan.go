package sparse

import (
	"fmt"

	"github.com/inlay/inlay/internal/limit"
	"github.com/inlay/inlay/tile"
)

// Plan is the way that a product is split over a target. It is immutable, and
// serves any number of graphs and goroutines. On the host, plans that differ
// only in N accept each other's operands and patterns.
type Plan struct {
	request
	strategy strategy
	// encodings has that of W, and then that of its transpose if it is separate.
	encodings []*encoding
}

// A strategy is the way that a plan is carried out: by [host], or [tiled] on a simulated target.
type strategy interface {
	// modelled leaves out of a target what has no bearing on a plan.
	modelled(tile.Target) tile.Target
	// operandParams leaves out what has no bearing on the sparse operand.
	operandParams(Params) Params
	// partition cuts an encoding of the whole matrix, and sizes its buckets.
	partition(*request, encoding) encoding
	// mapBuckets maps a tensor that has a row for each bucket.
	mapBuckets(*tile.Graph, *tile.Tensor)
	createRight(p *Plan, g *tile.Graph, name string, form Form) *tile.Tensor
	multiply(product) *tile.Tensor
	sample(sampling)
	speedup(p *Plan, spills marks) (float64, error)
}

// strategyFor is the only place that asks what kind of target there is.
func strategyFor(target *tile.Target) strategy {
	if target.IsHost() {
		return host{}
	}
	return tiled{}
}

// An operation is what a plan and its operands are for.
type operation string

const (
	productOperation operation = "a matrix product"
	layerOperation   operation = "a fully connected layer"
)

// A request is all that a plan depends on.
type request struct {
	operation operation
	target    tile.Target
	params    Params
	settings  settings
}

// NewPlan plans a product. On a simulated target that is a search, whose result is cached.
func NewPlan(target *tile.Target, params Params, options Options) (*Plan, error) {
	return newPlan(productOperation, target, params, options)
}

func newPlan(op operation, target *tile.Target, params Params, options Options) (*Plan, error) {
	err := target.Validate()
	if err != nil {
		return nil, err
	}
	s := strategyFor(target)
	r := request{operation: op, target: s.modelled(*target)}
	if r.params, err = params.resolve(); err != nil {
		return nil, err
	}
	if r.settings, err = options.resolve(); err != nil {
		return nil, err
	}
	return plans.Get(r, func() (*Plan, error) { return r.plan(s) })
}

// cachedPlans bounds the cache. A plan takes a few hundred bytes.
const cachedPlans = 512

var plans = limit.Cache[request, *Plan]{Capacity: cachedPlans}

func (r request) plan(s strategy) (*Plan, error) {
	p := &Plan{request: r, strategy: s}
	for transposed := false; ; transposed = true {
		e, err := p.choose(transposed)
		if err != nil {
			return nil, err
		}
		e.metaAt, e.valuesAt = p.sizes()
		e.sign()
		p.encodings = append(p.encodings, e)
		if transposed || !r.settings.SeparateTranspose {
			return p, nil
		}
	}
}

// sizes returns the lengths of an operand's meta-info and values.
func (p *Plan) sizes() (words, values int) {
	for _, e := range p.encodings {
		words, values = words+e.words(), values+e.values()
	}
	return words, values
}

// encodingFor returns the encoding that serves W or its transpose, and whether it must be read transposed.
func (p *Plan) encodingFor(transposed bool) (*encoding, bool) {
	if transposed && p.settings.SeparateTranspose {
		return p.encodings[1], false
	}
	return p.encodings[0], transposed
}

// Capacity returns the most non-zero elements that a pattern may have.
func (p *Plan) Capacity() int { return p.params.NonZeros }

// String says how the work is split.
func (p *Plan) String() string {
	text := "sparse " + p.params.describe()
	for _, e := range p.encodings {
		text += fmt.Sprintf("; groups, rows, columns and n split %d, %d, %d and %d ways, buckets of %d blocks",
			e.groups.count, e.rows.count, e.columns.count, e.batch.count, e.bucketBlocks)
	}
	return text
}
