package main

import (
	"math"
	"math/bits"
	"slices"

	"github.com/inlay/inlay"
)

// A quest looks for the boundary between the sizes that fit and those that do not. Each try compiles the
// model, so it guesses where the fullest tile will be just full, and keeps to one memory proportion until the end.
type quest struct {
	// proportions are in falling order.
	proportions []float64
	profile     func(size int, proportion float64) (*inlay.Profile, error)
	// tried is told of each profile, and of the best size so far, or 0.
	tried func(p *inlay.Profile, best int)

	// good fits and bad does not. Each starts just outside the sizes, and towards is 1 or -1, from good to bad.
	good, bad, towards int
	best               *fitting
	// points are the tries at the present proportion, and fullness has all tries.
	points   []point
	fullness map[attempt]float64
}

// A point is how full the fullest tile is, where 1 is the most that fits.
type point struct {
	size     int
	fullness float64
}

type attempt struct {
	size       int
	proportion float64
}

// search returns nil if not even the easiest size fits.
func (q *quest) search(first, easiest, hardest int) (*fitting, int, error) {
	q.towards, q.fullness = 1, map[attempt]float64{}
	if hardest < easiest {
		q.towards = -1
	}
	q.good = easiest - q.towards
	// The lowest proportion is the slowest to compile, and the code of its loops often takes more than they save.
	proportion := q.proportions[max(len(q.proportions)-2, 0)]
	for {
		q.bad = hardest + q.towards
		if err := q.narrow(first, proportion); err != nil {
			return nil, 0, err
		}
		if q.good == hardest {
			break
		}
		fits, err := q.tryOtherProportions()
		if err != nil {
			return nil, 0, err
		}
		if !fits {
			break
		}
		first = q.changeProportion(proportion, hardest)
		proportion = q.best.MemoryProportion
	}
	if q.best == nil {
		return nil, 0, nil
	}
	err := q.raiseProportion()
	return q.best, q.good, err
}

func (q *quest) narrow(size int, proportion float64) error {
	earlier := math.MaxInt
	for width := q.width(); width > 1; earlier, width = width, q.width() {
		fits, err := q.try(size, proportion)
		if err != nil {
			return err
		}
		if !fits {
			q.bad = size
		}
		q.points = append(q.points, point{size, q.fullness[attempt{size, proportion}]})
		// A line is a poor guide if two tries have not halved the sizes that are left.
		size = q.guess(q.width() > earlier/2)
	}
	return nil
}

func (q *quest) width() int { return (q.bad - q.good) * q.towards }

// try reports whether a size fits, which makes it the best so far.
func (q *quest) try(size int, proportion float64) (bool, error) {
	if q.fullness[attempt{size, proportion}] > 1 {
		return false, nil
	}
	p, err := q.profile(size, proportion)
	if err != nil {
		return false, err
	}
	q.fullness[attempt{size, proportion}] = float64(p.MaxTileBytes) / float64(p.TileBytes)
	if p.Fits {
		q.good = size
		q.best = &fitting{
			Version: 1, Tiles: p.Tiles, Chips: len(p.Chips) / p.Replicas, MemoryProportion: proportion, MaxTileBytes: p.MaxTileBytes,
			Cycles: p.Cycles, Milliseconds: p.Milliseconds, ItemsPerSecond: p.ItemsPerSecond, profile: p,
		}
	}
	if q.best == nil {
		q.tried(p, 0)
	} else {
		q.tried(p, q.good)
	}
	return p.Fits, nil
}

// tryOtherProportions reports whether the nearest size that did not fit does so with another proportion.
func (q *quest) tryOtherProportions() (bool, error) {
	for _, proportion := range slices.Backward(q.proportions) {
		if fits, err := q.try(q.bad, proportion); fits || err != nil {
			return fits, err
		}
	}
	return false, nil
}

// changeProportion goes on from the best size, which did not fit with another proportion, and returns the
// size to try next. It takes the fullness to rise with the new proportion as it has with the old.
func (q *quest) changeProportion(old float64, hardest int) int {
	start := point{q.good, q.fullness[attempt{q.good, q.best.MemoryProportion}]}
	earliest := q.points[0]
	earliest.fullness += start.fullness - q.fullness[attempt{q.good, old}]
	q.points = []point{start}
	steps := 1.0
	if full := q.crossing(earliest, start); full > 0 {
		full = min(full, q.load(float64(q.good))*mostGrowth)
		steps = max((q.load(full)-float64(q.good))*float64(q.towards), 1)
	}
	return q.good + min(int(steps), (hardest-q.good)*q.towards)*q.towards
}

// raiseProportion takes the best size with the highest proportion at which it fits, since that is the fastest.
// It passes over one that is far too full at the next size.
func (q *quest) raiseProportion() error {
	const farTooFull = 1.05
	found := q.best.MemoryProportion
	step := q.fullness[attempt{q.bad, found}] - q.fullness[attempt{q.good, found}]
	for _, proportion := range q.proportions[:slices.Index(q.proportions, found)] {
		if next, isKnown := q.fullness[attempt{q.bad, proportion}]; isKnown && next-step > farTooFull {
			continue
		}
		if fits, err := q.try(q.good, proportion); fits || err != nil {
			return err
		}
	}
	return nil
}

// mostGrowth bounds a step into the unknown, since a try takes longer the larger it is.
const mostGrowth = 8

// strideGrowth is how much further each try goes than the last, while the fullness stays the same.
const strideGrowth = 4

// guess returns the next size to try.
func (q *quest) guess(bisects bool) int {
	low, high := min(q.good, q.bad)+1, max(q.good, q.bad)-1
	earlier, last := q.points[:len(q.points)-1], q.points[len(q.points)-1]
	// Memory rises in steps, and a line cannot tell where one of them ends.
	isLevel := func(p point) bool { return p.fullness == last.fullness }
	var size float64
	isBracketed := q.isBracketed()
	switch {
	case !isBracketed && len(earlier) > 0 && isLevel(earlier[len(earlier)-1]):
		size = float64(last.size + strideGrowth*(last.size-earlier[len(earlier)-1].size))
	case !isBracketed:
		size = q.extrapolate()
	case bisects || slices.ContainsFunc(earlier, isLevel):
		size = float64(low+high) / 2
	default:
		size = q.load(q.crossing(q.pointAt(q.good), q.pointAt(q.bad)))
	}
	size = min(max(size, float64(last.size)/mostGrowth), float64(last.size)*mostGrowth)
	nearest := min(max(int(math.Round(size)), low), high)
	// A plan's loops must divide their dimension, so round sizes fit where their neighbours do not.
	slack := min(nearest, high-low, max(nearest-last.size, last.size-nearest)) / 8
	return roundest(max(nearest-slack, low), min(nearest+slack, high))
}

// isBracketed reports whether there have been tries on both sides.
func (q *quest) isBracketed() bool {
	var fitted, failed bool
	for _, p := range q.points {
		fitted, failed = fitted || p.fullness <= 1, failed || p.fullness > 1
	}
	return fitted && failed
}

func (q *quest) pointAt(size int) point {
	return q.points[slices.IndexFunc(q.points, func(p point) bool { return p.size == size })]
}

// load is the batch, or one over the tiles or chips. It is its own inverse.
func (q *quest) load(size float64) float64 { return math.Pow(size, float64(q.towards)) }

// crossing takes the fullness to be a line in the load, through two points, and returns
// where that is 1. It returns 0 if the line does not rise.
func (q *quest) crossing(a, b point) float64 {
	loadOfB := q.load(float64(b.size))
	slope := (b.fullness - a.fullness) / (loadOfB - q.load(float64(a.size)))
	if !(slope > 0) {
		return 0
	}
	return loadOfB + (1-b.fullness)/slope
}

// trustedTries is how many may fall on the same side before each must go further than the one before.
const trustedTries = 4

// extrapolate goes on from tries that all fit, or all do not.
func (q *quest) extrapolate() float64 {
	last := q.points[len(q.points)-1]
	latest := q.load(float64(last.size))
	if len(q.points) == 1 && q.towards > 0 {
		// The weights, which do not grow with the batch, hide how much one item takes.
		return latest * mostGrowth
	}
	if len(q.points) == 1 {
		return q.load(latest / last.fullness)
	}
	full := q.crossing(q.points[len(q.points)-2], last)
	// Where the line says nothing of use, doubling still ends the search soon.
	growth := 2.0
	if full > 0 {
		growth = 1
		if overdue := len(q.points) - trustedTries; overdue > 0 {
			growth += min(math.Pow(4, float64(overdue))/64, 1)
		}
	}
	switch {
	case last.fullness <= 1:
		return q.load(max(full, latest*growth))
	case full > 0:
		return q.load(min(full, latest/growth))
	}
	return q.load(latest / growth)
}

// roundest returns the number in [low, high] that two divides most often.
func roundest(low, high int) int {
	if low >= high {
		return high
	}
	shift := bits.Len(uint(low-1)^uint(high)) - 1
	return high >> shift << shift
}
