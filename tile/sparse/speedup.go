package sparse

import (
	"slices"

	"github.com/inlay/inlay/tile/conv"
)

// Speedup estimates how many times faster than the dense product W·X is. On a
// simulated target that includes the propagation that a pattern needs. A nil
// pattern stands for one that needs none. The estimate is 0 if the temporaries
// exceed both their share of a tile and the dense product's.
func (p *Plan) Speedup(pattern *Pattern) (float64, error) {
	if pattern == nil {
		return p.strategy.speedup(p, nil)
	}
	meta, err := p.metaOf(pattern)
	if err != nil {
		return 0, err
	}
	return p.strategy.speedup(p, meta[signatureWords:p.encodings[0].headerWords()])
}

func (host) speedup(p *Plan, _ marks) (float64, error) {
	return p.params.hostDenseCycles() / p.encodings[0].hostCycles(p.params.N), nil
}

func (tiled) speedup(p *Plan, spills marks) (float64, error) {
	e, q, pending := p.encodings[0], &p.params, slices.Clone(spills)
	var moves, visits float64
	for at := new(position); pending != nil; moves++ {
		m := e.navigate(pending, at, false)
		if !m.moves {
			break
		}
		if m.visits {
			visits++
		}
	}
	cycles, bytes := e.productCost(&p.target, false, moves, visits)
	dense, err := conv.NewMatMul(&p.target,
		conv.MatMulParams{InputType: q.DType, Left: []int{q.Groups, q.M, q.K}, Right: []int{q.Groups, q.K, q.N}},
		conv.Options{Partials: p.settings.Partials, MemoryProportion: &p.settings.MemoryProportion})
	if err != nil {
		return 0, err
	}
	rival := dense.Plan().Estimate()
	if bytes > max(p.budget(), rival.Bytes) {
		return 0, nil
	}
	return float64(rival.Cycles) / float64(cycles), nil
}
