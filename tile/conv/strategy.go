package conv

import (
	"fmt"
	"math"

	"github.com/inlay/inlay/tile"
)

// A strategy is the way that a plan is carried out: by [host], by a [tiling], or as [empty].
type strategy interface {
	summary(p *Plan) (Partition, Estimate)
	describe(p *Plan) string
	appendNotes(p *Plan, notes []fmt.Stringer) []fmt.Stringer
	// createInput and createWeights return six dimensions, and the other two the caller's shape.
	createInput(p *Plan, g *tile.Graph, name string) *tile.Tensor
	createWeights(p *Plan, g *tile.Graph, name string) *tile.Tensor
	createLeft(m *MatMul, g *tile.Graph, name string) *tile.Tensor
	createRight(m *MatMul, g *tile.Graph, name string) *tile.Tensor
	// convolve works in six dimensions.
	convolve(p *Plan, g *tile.Graph, o operands) *tile.Tensor
	// multiply takes operands of the aligned shapes, and returns the output in the caller's.
	multiply(m *MatMul, g *tile.Graph, o operands) *tile.Tensor
}

// chooseStrategy is the only place that asks what kind of target there is.
func (p *Plan) chooseStrategy(target *tile.Target, options *Options) (strategy, error) {
	switch {
	case p.problem.sizes.outputs() == 0:
		return empty{}, nil
	case !target.IsHost():
		return p.search(target, options)
	case options.Constraints != Partition{}:
		return p.tileOnHost(target, options)
	}
	return host{}, nil
}

func (p *Plan) search(target *tile.Target, options *Options) (*tiling, error) {
	r, err := newRequest(target, &p.problem, len(p.params.Dims), options)
	if err != nil {
		return nil, err
	}
	return r.solve(options.Context)
}

// A hostTiling runs a tiling on the host, to test it. Its tiles are not real, so plans cannot share them out.
type hostTiling struct{ *tiling }

// tileOnHost settles whatever the constraints leave open as for an IPU with endless memory.
func (p *Plan) tileOnHost(target *tile.Target, options *Options) (strategy, error) {
	if err := target.Validate(); err != nil {
		return nil, err
	}
	device, needed := tile.IPU2(), options.Constraints.tiles(len(p.params.Dims))
	device.Tiles, device.TileBytes = max(target.Tiles, int(min(needed, float64(device.Tiles)))), math.MaxInt32
	t, err := p.search(&device, options)
	return hostTiling{t}, err
}

// isTiled reports whether the plan takes tiles of a simulated target.
func (p *Plan) isTiled() bool {
	_, ok := p.strategy.(*tiling)
	return ok
}

// tiling is for a plan that is tiled.
func (p *Plan) tiling() *tiling { return p.strategy.(*tiling) }

// empty is the strategy for a problem without outputs. It lays operands out as
// host does, where weights created for an empty batch go on to serve other batches.
type empty struct{ host }

func (empty) convolve(p *Plan, g *tile.Graph, _ operands) *tile.Tensor {
	return g.Variable("output", p.problem.out, p.problem.sizes[:rank]...)
}

func (empty) multiply(m *MatMul, g *tile.Graph, _ operands) *tile.Tensor {
	return g.Variable("output", m.plan.problem.out, m.outputShape...)
}
