package conv

import (
	"math"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/tile"
)

const (
	// hostMACs is what a core multiplies in a cycle: two fused multiply-adds of eight floats.
	hostMACs = 16
	// kernelRows is the height of the kernels' tile of sums.
	kernelRows = 6
	// weightCost and inputCost are what fetching an element into a share's cache
	// costs, in multiplications. Weights tend to come from further away.
	weightCost, inputCost = 10, 4
)

// hostShares returns the number of shares for some multiplications, weights to read and outputs to write.
func hostShares(target *tile.Target, macs, weights, outputs int) int {
	return target.Shares(int((int64(macs) + weightCost*int64(weights) + inputCost*int64(outputs)) / hostMACs))
}

// A grid cuts each dimension of a shape into a number of near equal ranges of whole grains.
type grid struct {
	shape, grains, counts []int
}

// newGrid returns a grid of one share whose last dimension is cut between panels.
func newGrid(shape []int) grid {
	n := len(shape)
	ones := make([]int, 2*n)
	for i := range ones {
		ones[i] = 1
	}
	ones[n-1] = kernel.Panel
	return grid{shape, ones[:n], ones[n:]}
}

// grainsAlong returns the most ways that a dimension can be cut.
func (s *grid) grainsAlong(d int) int { return intmath.CeilDiv(s.shape[d], s.grains[d]) }

// deal cuts some dimensions into at most so many shares. If they have too few
// grains for that, it returns how many ways to cut each share along the others.
func (s *grid) deal(dims span, shares int) int {
	left, grains := shares, 1
	for d := dims.begin; d < dims.end; d++ {
		s.counts[d] = s.evenCount(span{d, dims.end}, left)
		left, grains = left/s.counts[d], grains*s.grainsAlong(d)
	}
	if grains >= shares {
		return 1
	}
	const plenty = 1 << 24
	return split.Balanced([]int{grains, plenty}, shares)[1]
}

// evenCount says how many ways to cut the first of some dimensions. That is as many as can be, unless
// fewer are clearly more even: 64 shares of 33 images are better cut from 3 sets of 11.
func (s *grid) evenCount(dims span, shares int) int {
	best, least := 1, math.MaxInt
	for count := min(s.grainsAlong(dims.begin), shares); count > 0; count = shares / (shares/count + 1) {
		s.counts[dims.begin] = count
		for d, left := dims.begin+1, shares/count; d < dims.end; d++ {
			s.counts[d] = max(min(s.grainsAlong(d), left), 1)
			left /= s.counts[d]
		}
		if largest := s.largest(dims); largest < least-least/8 {
			best, least = count, largest
		}
	}
	return best
}

// largest returns the size of the largest share of some dimensions.
func (s *grid) largest(dims span) int {
	n := 1
	for d := dims.begin; d < dims.end; d++ {
		n *= min(intmath.CeilDiv(s.grainsAlong(d), s.counts[d])*s.grains[d], s.shape[d])
	}
	return n
}

// balance divides shares between the dimensions of the rows and the last one.
// Each share of the rows reads the weights anew, and each of the columns the input.
func (s *grid) balance(rows span, shares, taps int) {
	columns := span{len(s.shape) - 1, len(s.shape)}
	best, least := 1, 0
	for ways := 1; ways <= shares; ways++ {
		// The ways need not divide the shares, which may be a prime, but they take up all that the columns leave.
		if shares/(shares/ways) != ways {
			continue
		}
		s.deal(rows, ways)
		s.deal(columns, shares/ways)
		m, n := s.largest(rows), s.largest(columns)
		if cost := intmath.RoundUp(m, kernelRows)*columnsCost(n) + weightCost*n + inputCost*m/taps; ways == 1 || cost < least {
			best, least = ways, cost
		}
	}
	s.deal(rows, best)
	s.deal(columns, shares/best)
	s.keepTilesWhole()
}

// columnsCost is so many columns in units of one in a whole tile. Where a tile has several panels, two
// keep the multipliers busy, but one alone has too few sums to hide their latency: it reaches 70% on Zen 5.
func columnsCost(n int) int {
	const lonePanelPenalty = 7
	if last := n % kernel.TileColumns(); kernel.TileColumns() > kernel.Panel && last > 0 && last <= kernel.Panel {
		return n + lonePanelPenalty
	}
	return n
}

// keepTilesWhole cuts the columns between the kernels' tiles, unless that makes the largest share dearer.
func (s *grid) keepTilesWhole() {
	last := len(s.shape) - 1
	before := columnsCost(s.largest(span{last, last + 1}))
	s.grains[last] = kernel.TileColumns()
	if s.grainsAlong(last) < s.counts[last] || columnsCost(s.largest(span{last, last + 1})) > before {
		s.grains[last] = kernel.Panel
	}
}

// each visits the shares. The bounds are valid only during the visit, which may change them.
func (s *grid) each(visit func(begin, end []int)) {
	n := len(s.shape)
	bounds := make([]int, 2*n)
	eachIndex(s.counts, func(at []int) {
		for d, i := range at {
			first, end := split.Even.Bounds(s.grainsAlong(d), s.counts[d], i)
			bounds[d], bounds[n+d] = first*s.grains[d], min(end*s.grains[d], s.shape[d])
		}
		visit(bounds[:n:n], bounds[n:])
	})
}

// addShare puts a vertex on the next of the host's tiles.
func addShare(g *tile.Graph, set *tile.ComputeSet, codelet tile.Codelet, connections ...tile.Connection) {
	set.Add(len(set.Vertices)%g.Target().Tiles, codelet, connections...)
}
