package conv

import (
	"cmp"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
)

const (
	defaultReservedTiles = 50
	defaultCycleBackOff  = 0.1
	// busTiles is the number of neighbours that share a bus. A range of tiles is a multiple of it.
	busTiles = 2
)

// parallelCycles estimates plans that share their steps: each phase lasts as long as its slowest member.
func parallelCycles(plans []*Plan) int {
	var phases [7]int
	for _, p := range plans {
		t := p.tiling()
		s := &t.estimate.Step
		own := [...]int{s.InputExchange + s.WeightsExchange, s.Expand + s.Compute, 0, s.FirstReduceExchange, s.Reduce, 0, 0}
		if t.fan > 0 {
			own[2], own[3], own[6] = s.FirstReduceExchange, s.LaterReduceExchange, t.target.SyncCycles
		}
		own[5] = s.Sync - own[6]
		for i, cycles := range own {
			phases[i] = max(phases[i], cycles)
		}
	}
	total := 0
	for _, cycles := range phases {
		total += cycles
	}
	return total
}

// An allotment gives members ranges of tiles, one after another.
type allotment struct {
	*Multi
	plans []*Plan
	used  int
}

// planInParallel returns the faster of two allotments, or nil if neither succeeds.
func (m *Multi) planInParallel() []*Plan {
	if slices.ContainsFunc(m.plans, func(p *Plan) bool { return !p.isTiled() }) {
		return nil
	}
	bySize := make([]int, len(m.plans))
	for i := range bySize {
		bySize[i] = i
	}
	slices.SortStableFunc(bySize, func(a, b int) int { return cmp.Compare(m.plans[a].FLOPs(), m.plans[b].FLOPs()) })
	reserved := cmp.Or(m.options.ReservedTiles, defaultReservedTiles)
	if reserved > m.target.Tiles/len(m.plans) {
		reserved = max(m.target.Tiles/len(m.plans), 1)
	}
	var best []*Plan
	for _, allot := range [...]func(*allotment, []int, int) bool{(*allotment).byReference, (*allotment).byWork} {
		a := allotment{Multi: m, plans: make([]*Plan, len(m.plans))}
		if allot(&a, bySize, reserved) && (best == nil || parallelCycles(a.plans) < parallelCycles(best)) {
			best = a.plans
		}
	}
	return best
}

// try plans a member on so many of the tiles that are left, without a loop,
// which the others would have to share. It returns nil if that does not fit.
func (a *allotment) try(member, tiles int, objective Options) *Plan {
	o, c := objective, a.members[member].Options
	o.Partials, o.MemoryProportion, o.Constraints = c.Partials, c.MemoryProportion, c.Constraints
	o.Context = c.Context
	o.StartTile, o.Tiles = (a.members[0].Options.StartTile+a.used)%a.target.Tiles, tiles
	if serial := o.Constraints.serial(); tiles < 1 || slices.Max(serial[:]) > 1 {
		return nil
	}
	o.Constraints.SerialBatch, o.Constraints.SerialInChannels, o.Constraints.SerialOutChannels = 1, 1, 1
	p, err := NewPlan(&a.target, a.members[member].Params, o)
	if err != nil || p.tiling().overflow > 0 {
		return nil
	}
	return p
}

// take is try, and keeps the plan.
func (a *allotment) take(member, tiles int, objective Options) bool {
	p := a.try(member, tiles, objective)
	if p != nil {
		a.plans[member], a.used = p, a.used+min(intmath.RoundUp(p.Estimate().Tiles, busTiles), tiles)
	}
	return p != nil
}

// byReference gives the largest member the fewest tiles on which it is nearly at
// its fastest. The others, from the smallest up, take what keeps them within its steps.
func (a *allotment) byReference(bySize []int, reserved int) bool {
	last, backOff := len(bySize)-1, defaultCycleBackOff
	if a.options.CycleBackOff != nil {
		backOff = *a.options.CycleBackOff
	}
	offer := func(waiting int) int { return a.target.Tiles - a.used - waiting*reserved }
	fastest := a.try(bySize[last], offer(last), Options{})
	if fastest == nil {
		return false
	}
	limit := int(float64(fastest.Estimate().Cycles) * (1 + float64(last)*backOff))
	if !a.take(bySize[last], offer(last), Options{CycleLimit: limit}) {
		return false
	}
	reference := a.plans[bySize[last]].Estimate()
	for i, member := range bySize[:last] {
		waiting := last - 1 - i
		if !a.take(member, offer(waiting), Options{Reference: &reference, SpareTiles: waiting > 0}) {
			return false
		}
		reference.Step.raise(a.plans[member].Estimate().Step)
	}
	return true
}

// byWork shares the tiles out in proportion to the members' FLOPs, which does
// better when they are of a size and the first ones would leave the last too few.
func (a *allotment) byWork(bySize []int, reserved int) bool {
	work := 0.0
	for _, p := range a.Multi.plans {
		work += float64(p.FLOPs() + 1)
	}
	for i, member := range bySize {
		own, left := float64(a.Multi.plans[member].FLOPs()+1), a.target.Tiles-a.used
		tiles := min(max(int(float64(left)*own/work), reserved), left-(len(bySize)-1-i)*reserved)
		if !a.take(member, tiles, Options{}) {
			return false
		}
		work -= own
	}
	return true
}
