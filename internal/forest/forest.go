// Package forest evaluates ensembles of decision trees.
package forest

import (
	"math"
	"slices"

	"github.com/pkg/errors"
)

// Test is how a branch compares a feature with its threshold.
type Test uint8

// The tests. Member looks the feature up in a set.
const (
	AtMost Test = iota
	Below
	AtLeast
	Above
	Equal
	Unequal
	Member
)

// Ref is the position of a branch, or else what Leaf returns.
type Ref int32

// Leaf refers to a leaf.
func Leaf(position int) Ref { return ^Ref(position) }

// Branch is a node that has children.
type Branch struct {
	Threshold   float64
	Feature     int32
	True, False Ref
	Test        Test
	// MissingIsTrue says where NaN goes, whatever the test.
	MissingIsTrue bool
}

// Vote is what a leaf contributes to one target.
type Vote struct {
	Target int
	Weight float64
}

// Aggregate is how the votes for a target combine. A target without votes scores 0.
type Aggregate uint8

// The aggregates. Average divides the sum by the number of trees.
const (
	Average Aggregate = iota
	Sum
	Min
	Max
)

// Forest is trees whose nodes lie in flat lists. Trees may share nodes.
type Forest struct {
	Roots    []Ref
	Branches []Branch
	Leaves   [][]Vote
	// Sets holds the sorted members for each branch that tests membership.
	Sets      map[Ref][]float64
	Targets   int
	Aggregate Aggregate
}

// Check makes sure that every walk ends at a leaf, and returns the number of features that a row must have.
func (f *Forest) Check() (features int, err error) {
	parents, refs := make([]int, len(f.Branches)), slices.Clone(f.Roots)
	for i, b := range f.Branches {
		if b.Feature < 0 {
			return 0, errors.Errorf("branch %d tests feature %d", i, b.Feature)
		}
		features, refs = max(features, int(b.Feature)+1), append(refs, b.True, b.False)
	}
	for i, r := range refs {
		switch {
		case int(r) >= len(f.Branches):
			return 0, errors.Errorf("there is no branch %d", r)
		case int(^r) >= len(f.Leaves):
			return 0, errors.Errorf("there is no leaf %d", ^r)
		case r >= 0 && i >= len(f.Roots):
			parents[r]++
		}
	}
	for _, votes := range f.Leaves {
		for _, v := range votes {
			if v.Target < 0 || v.Target >= f.Targets {
				return 0, errors.Errorf("a leaf votes for target %d, but there are %d", v.Target, f.Targets)
			}
		}
	}
	if f.hasCycle(parents) {
		return 0, errors.New("the branches form a cycle")
	}
	return features, nil
}

// hasCycle strikes out branches that have no parent left. Those of a cycle remain.
func (f *Forest) hasCycle(parents []int) bool {
	var struck []Ref
	for i, n := range parents {
		if n == 0 {
			struck = append(struck, Ref(i))
		}
	}
	for i := 0; i < len(struck); i++ {
		b := f.Branches[struck[i]]
		for _, child := range [...]Ref{b.True, b.False} {
			if child >= 0 {
				if parents[child]--; parents[child] == 0 {
					struck = append(struck, child)
				}
			}
		}
	}
	return len(struck) < len(f.Branches)
}

// blockRows is how many rows walk one tree while it is in the cache.
const blockRows = 128

// Feature is a type in which a row may be given.
type Feature interface{ float32 | float64 | int64 }

// Score fills scores, which has Targets for each row of x. The forest must have passed Check.
// It tells tick of its steps as it goes.
func Score[T Feature](f *Forest, scores []float64, x []T, features int, tick func(steps int)) {
	rows := len(scores) / f.Targets
	for first := 0; first < rows; first += blockRows {
		end := min(first+blockRows, rows)
		block := scores[first*f.Targets : end*f.Targets]
		f.begin(block)
		steps := len(block)
		for _, root := range f.Roots {
			for row := first; row < end; row++ {
				votes, depth := walk(f, root, x[row*features:])
				f.count(scores[row*f.Targets:], votes)
				steps += 1 + depth + len(votes)
				if steps > stepsPerTick {
					tick(steps)
					steps = 0
				}
			}
		}
		f.finish(block)
		tick(steps)
	}
}

// stepsPerTick keeps the calls of tick out of the time of a walk.
const stepsPerTick = 1 << 12

func (f *Forest) takesExtreme() bool { return f.Aggregate == Min || f.Aggregate == Max }

// begin sets scores to stand for no votes.
func (f *Forest) begin(scores []float64) {
	none := 0.0
	if f.takesExtreme() {
		none = math.NaN()
	}
	for i := range scores {
		scores[i] = none
	}
}

func (f *Forest) finish(scores []float64) {
	for i, score := range scores {
		if f.takesExtreme() && math.IsNaN(score) {
			scores[i] = 0
		} else if f.Aggregate == Average {
			scores[i] /= float64(max(len(f.Roots), 1))
		}
	}
}

func (f *Forest) count(scores []float64, votes []Vote) {
	for _, v := range votes {
		switch score := &scores[v.Target]; {
		case f.Aggregate <= Sum:
			*score += v.Weight
		case math.IsNaN(*score), (v.Weight < *score) == (f.Aggregate == Min):
			*score = v.Weight
		}
	}
}

// untied returns a float on the same side of a threshold as an integer that rounds to it.
func untied(n int64, threshold float64) float64 {
	switch {
	case threshold == 1<<63, n < int64(threshold):
		return math.Nextafter(threshold, math.Inf(-1))
	case n > int64(threshold):
		return math.Nextafter(threshold, math.Inf(1))
	}
	return threshold
}

// walk returns the votes of the leaf that a row reaches, and the number of branches on the way.
func walk[T Feature](f *Forest, at Ref, row []T) (votes []Vote, depth int) {
	isInteger := T(1)/2 == 0
	for ; at >= 0; depth++ {
		b := &f.Branches[at]
		value := float64(row[b.Feature])
		if isInteger && value == b.Threshold {
			value = untied(int64(row[b.Feature]), value)
		}
		var holds bool
		switch {
		case math.IsNaN(value):
			holds = b.MissingIsTrue
		case b.Test == AtMost:
			holds = value <= b.Threshold
		case b.Test == Below:
			holds = value < b.Threshold
		case b.Test == AtLeast:
			holds = value >= b.Threshold
		case b.Test == Above:
			holds = value > b.Threshold
		case b.Test == Member:
			_, holds = slices.BinarySearch(f.Sets[at], value)
		default:
			holds = (value == b.Threshold) == (b.Test == Equal)
		}
		at = b.False
		if holds {
			at = b.True
		}
	}
	return f.Leaves[^at], depth
}
