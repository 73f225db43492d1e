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
	if f.mostNodes() > math.MaxInt32 {
		return 0, errors.New("the trees have too many branches")
	}
	refs := slices.Grow(slices.Clone(f.Roots), 2*len(f.Branches))
	for i, b := range f.Branches {
		if b.Feature < 0 {
			return 0, errors.Errorf("branch %d tests feature %d", i, b.Feature)
		}
		features, refs = max(features, int(b.Feature)+1), append(refs, b.True, b.False)
	}
	for _, r := range refs {
		switch {
		case int(r) >= len(f.Branches):
			return 0, errors.Errorf("there is no branch %d", r)
		case int(^r) >= len(f.Leaves):
			return 0, errors.Errorf("there is no leaf %d", ^r)
		}
	}
	for _, votes := range f.Leaves {
		for _, v := range votes {
			if v.Target < 0 || v.Target >= f.Targets {
				return 0, errors.Errorf("a leaf votes for target %d, but there are %d", v.Target, f.Targets)
			}
		}
	}
	if len(f.parentsFirst()) < len(f.Branches) {
		return 0, errors.New("the branches form a cycle")
	}
	return features, nil
}

// parentsFirst lists the branches in topological order, a tree at a time. It leaves out those in or below a cycle.
func (f *Forest) parentsFirst() []Ref {
	parents := make([]int32, len(f.Branches))
	for _, b := range f.Branches {
		for _, child := range [...]Ref{b.True, b.False} {
			if child >= 0 {
				parents[child]++
			}
		}
	}
	var ready []Ref
	for i, n := range parents {
		if n == 0 {
			ready = append(ready, Ref(i))
		}
	}
	order := make([]Ref, 0, len(f.Branches))
	for len(ready) > 0 {
		next := ready[len(ready)-1]
		ready = ready[:len(ready)-1]
		order = append(order, next)
		for _, child := range [...]Ref{f.Branches[next].True, f.Branches[next].False} {
			if child < 0 {
				continue
			}
			parents[child]--
			if parents[child] == 0 {
				ready = append(ready, child)
			}
		}
	}
	return order
}
