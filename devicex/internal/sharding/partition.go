package sharding

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tile"
)

// A Partitioner cuts a graph's nodes into a stretch for each chip, so that the slowest
// is as fast as it can be while each fits. A stretch's time includes the copy that feeds it.
type Partitioner struct {
	target *tile.Target
	costs  []cost
	// cuts are the positions in costs at which a stretch may begin, and then the end.
	cuts []int
	// cycles and bytes are those of the stretch from one of the cuts to a later one.
	cycles, bytes [][]float64
	// room is how many bytes, as they are estimated here, each chip is thought to hold.
	room []float64
	// chosen has the positions in cuts that bound the latest stretches.
	chosen []int
}

// mostCuts bounds the search, which takes time for each pair of them.
const mostCuts = 384

// NewPartitioner uses every chip, unless the graph has fewer nodes that do work.
func NewPartitioner(target *tile.Target, probe *Probe, tick func(steps int)) *Partitioner {
	p := &Partitioner{target: target, costs: probe.costs()}
	p.findCuts()
	for from := range p.cuts {
		p.measureFrom(from, tick)
	}
	chips := min(target.ChipCount(), len(p.cuts)-1)
	p.room = slices.Repeat([]float64{float64(target.Tiles) * float64(target.TileBytes)}, chips)
	return p
}

// findCuts takes the narrowest place between each two nodes that do work, or between each few in a large graph.
func (p *Partitioner) findCuts() {
	var working []int
	for i, c := range p.costs {
		if c.cycles > 0 {
			working = append(working, i)
		}
	}
	p.cuts = []int{0}
	step := max(intmath.CeilDiv(len(working), mostCuts), 1)
	for i := 0; i+1 < len(working); i += step {
		narrowest := working[i] + 1
		for at := narrowest; at <= working[min(i+step, len(working)-1)]; at++ {
			if p.costs[at].crossing <= p.costs[narrowest].crossing {
				narrowest = at
			}
		}
		p.cuts = append(p.cuts, narrowest)
	}
	p.cuts = append(p.cuts, len(p.costs))
}

func (p *Partitioner) measureFrom(from int, tick func(steps int)) {
	const stepsPerNode = 64
	cycles, bytes := make([]float64, len(p.cuts)), make([]float64, len(p.cuts))
	held, weights, working := map[*ir.Value]bool{}, 0.0, 0.0
	for to := from + 1; to < len(p.cuts); to++ {
		cycles[to] = cycles[to-1]
		for _, c := range p.costs[p.cuts[to-1]:p.cuts[to]] {
			tick(stepsPerNode)
			cycles[to] += c.cycles
			working = max(working, c.working)
			for _, w := range c.weights {
				if !held[w.value] {
					held[w.value], weights = true, weights+w.bytes
				}
			}
		}
		bytes[to] = weights + working + p.crossing(from)
	}
	p.cycles, p.bytes = append(p.cycles, cycles), append(p.bytes, bytes)
}

func (p *Partitioner) crossing(cut int) float64 {
	if cut == 0 {
		return 0
	}
	return p.costs[p.cuts[cut]].crossing
}

// Next chooses the stretches, and returns each node's place. It returns nil if it would only repeat its last answer.
func (p *Partitioner) Next(isPipelined bool) map[*ir.Node]ir.Place {
	fullness := func(chip, from, to int) float64 { return p.bytes[from][to] / p.room[chip] }
	_, leastFull := p.minimax(fullness)
	chosen, _ := p.minimax(func(chip, from, to int) float64 {
		if fullness(chip, from, to) > max(leastFull, 1) {
			return math.Inf(1)
		}
		return p.cycles[from][to] + p.copyCycles(chip, from)
	})
	if slices.Equal(chosen, p.chosen) {
		return nil
	}
	p.chosen = chosen
	places := map[*ir.Node]ir.Place{}
	for chip := range p.room {
		place := ir.Place{Chip: chip}
		if isPipelined {
			place.Stage = chip
		}
		for _, c := range p.costs[p.cuts[chosen[chip]]:p.cuts[chosen[chip+1]]] {
			for _, n := range c.nodes {
				places[n] = place
			}
		}
	}
	return places
}

// copyCycles is for the link into a chip from the one before, which is a rung of the ladder if the chip is odd.
func (p *Partitioner) copyCycles(chip, cut int) float64 {
	rate := p.target.RailRate
	if chip%2 == 1 {
		rate = p.target.RungRate
	}
	return p.crossing(cut) / rate * p.target.ClockHz
}

// minimax returns the bounds of the stretches whose highest score is least, and that score.
func (p *Partitioner) minimax(score func(chip, from, to int) float64) ([]int, float64) {
	// best has, for each cut, the least score of the chips so far if the last ends there. starts has where that one then begins.
	best := slices.Repeat([]float64{math.Inf(1)}, len(p.cuts))
	best[0] = 0
	starts := make([][]int, len(p.room))
	for chip := range starts {
		starts[chip] = make([]int, len(p.cuts))
		for to := len(p.cuts) - 1; to >= 0; to-- {
			best[to] = math.Inf(1)
			for from := range to {
				if worst := max(best[from], score(chip, from, to)); worst < best[to] {
					best[to], starts[chip][to] = worst, from
				}
			}
		}
	}
	bounds := make([]int, len(starts)+1)
	bounds[len(starts)] = len(p.cuts) - 1
	for chip := len(starts) - 1; chip >= 0; chip-- {
		bounds[chip] = starts[chip][bounds[chip+1]]
	}
	return bounds, best[len(p.cuts)-1]
}

// Learn corrects each chip's room, given what its fullest tile needed for the latest stretches.
func (p *Partitioner) Learn(tileBytes []int) {
	// The margin makes sure that a stretch which did not fit loses something.
	const margin = 0.99
	for chip := range p.room {
		estimated := max(p.bytes[p.chosen[chip]][p.chosen[chip+1]], 1)
		p.room[chip] = margin * estimated * float64(p.target.TileBytes) / float64(max(tileBytes[chip], 1))
	}
}
