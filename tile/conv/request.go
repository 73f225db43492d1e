package conv

import (
	"context"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/limit"
	"github.com/inlay/inlay/tile"
)

const defaultMemoryProportion = 0.6

// An objective is what a search minimises.
type objective uint8

const (
	fewestCycles objective = iota
	fewestBytes
	fewestTiles
	leastExcess
	leastExcessThenTiles
)

// A request is all that a search depends on, and so the key of the cache.
type request struct {
	target  tile.Target
	problem problem
	// joint asks for a partition that serves the three passes of training.
	joint        bool
	start, tiles int

	objective              objective
	byteLimit, cycleLimit  int
	reference              StepCycles
	steps                  int
	method                 Method
	order                  Order
	pinned, pinnedSerially nest
}

// newRequest takes options that are valid.
func newRequest(target *tile.Target, p *problem, dims int, o *Options) (request, error) {
	c := &o.Constraints
	r := request{
		target: *target, problem: *p, start: o.StartTile, tiles: o.Tiles,
		method: c.Method, order: c.Order, pinned: c.counts(dims), pinnedSerially: c.serial(),
	}
	if err := target.Validate(); err != nil {
		return r, err
	}
	tiles := c.tiles(dims)
	r.target.Name, r.target.Threads, r.target.ClockHz = "", 0, 0
	if r.tiles == 0 {
		r.tiles = r.target.Tiles
	}
	switch {
	case r.start >= r.target.Tiles || r.tiles > r.target.Tiles:
		return r, errors.Errorf("a plan cannot have %d tiles from tile %d on, since the target has %d", r.tiles, r.start, r.target.Tiles)
	case tiles > float64(r.tiles):
		return r, errors.Errorf("the constraints (%v) need %.0f tiles, but there are %d", c, tiles, r.tiles)
	}
	r.setObjective(o)
	return r, nil
}

// tiles returns how many the constraints need at least, as a float64, which cannot overflow.
func (c *Partition) tiles(dims int) float64 {
	tiles := 1.0
	for _, count := range c.counts(dims) {
		tiles *= float64(max(count, 1))
	}
	return tiles
}

func (r *request) setObjective(o *Options) {
	share := defaultMemoryProportion
	if o.MemoryProportion != nil {
		share = *o.MemoryProportion
	}
	r.byteLimit = int(share * float64(r.target.TileBytes))
	switch {
	case o.Reference != nil:
		r.objective, r.reference, r.steps = leastExcess, o.Reference.Step, o.Reference.Steps
		if o.SpareTiles {
			r.objective = leastExcessThenTiles
		}
	case o.CycleLimit > 0:
		r.objective, r.cycleLimit = fewestTiles, o.CycleLimit
	case share == 0:
		r.objective, r.byteLimit = fewestBytes, r.target.TileBytes
	}
}

// A score orders plans: the first entry in which two differ is lower for the better one.
type score [5]int

// score takes the bytes by which a plan breaks its limits on memory.
func (r *request) score(e *Estimate, overflow int) score {
	switch r.objective {
	case fewestBytes:
		return score{overflow, e.Bytes, e.Cycles, e.Tiles}
	case fewestTiles:
		return score{max(e.Cycles-r.cycleLimit, 0), overflow, e.Tiles, e.Cycles, e.Bytes}
	case leastExcess:
		return score{overflow, e.Step.Excess(r.reference), e.Bytes, e.Cycles}
	case leastExcessThenTiles:
		return score{overflow, e.Step.Excess(r.reference), e.Tiles, e.Cycles}
	}
	return score{overflow, e.Cycles, e.Bytes, e.Tiles}
}

// tilings has the results of recent searches.
var tilings = limit.Cache[request, *tiling]{Capacity: 1024}

// solve searches, unless it has lately. The context may be nil.
func (r request) solve(ctx context.Context) (*tiling, error) {
	if ctx == nil {
		ctx = context.Background()
	}
	return tilings.Get(r, func() (*tiling, error) { return r.search(ctx) })
}
