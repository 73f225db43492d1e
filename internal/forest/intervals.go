package forest

import (
	"math"
)

// Feature is a type in which a row may be given.
type Feature interface{ float32 | float64 | int64 }

func isInteger[T Feature]() bool { return T(1)/2 == 0 }

// lowest returns the least value of a type.
func lowest[T Feature]() T {
	if isInteger[T]() {
		return math.MinInt64
	}
	return T(math.Inf(-1))
}

// after returns the next value above x, which must not be the greatest.
func after[T Feature](x T) T {
	switch x := any(x).(type) {
	case float32:
		return T(math.Nextafter32(x, float32(math.Inf(1))))
	case float64:
		return T(math.Nextafter(x, math.Inf(1)))
	}
	return x + 1
}

// leastFrom returns the least value that is at least a threshold, if there is one.
func leastFrom[T Feature](threshold float64) (T, bool) {
	if isInteger[T]() {
		if threshold >= 1<<63 {
			return 0, false
		}
		return T(math.Ceil(max(threshold, math.MinInt64))), true
	}
	nearest := T(threshold)
	if float64(nearest) < threshold {
		return after(nearest), true
	}
	return nearest, true
}

// leastAbove returns the least value that exceeds a threshold, if there is one.
func leastAbove[T Feature](threshold float64) (T, bool) {
	least, ok := leastFrom[T](threshold)
	if !ok || float64(least) > threshold {
		return least, ok
	}
	return after(least), !math.IsInf(threshold, 1)
}

// An interval is the values from its start up to the start of the next, and the child that they lead to.
type interval[T Feature] struct {
	start T
	child Ref
}

// intervals is what any test comes to for one type of feature. The first interval
// holds only NaN, and has no start. Neighbours lead to different children.
type intervals[T Feature] []interval[T]

// intervalsOf overwrites list with the intervals of a branch. The members are those of its set.
func intervalsOf[T Feature](list intervals[T], b *Branch, members []float64) intervals[T] {
	below, above := b.False, b.False
	equal := b.True
	switch b.Test {
	case AtMost:
		below = b.True
	case Below:
		below, equal = b.True, b.False
	case AtLeast:
		above = b.True
	case Above:
		equal, above = b.False, b.True
	case Unequal:
		below, equal, above = b.True, b.False, b.True
	}
	if b.Test != Member {
		members = []float64{b.Threshold}
		if math.IsNaN(b.Threshold) {
			members = nil
			if b.Test != Unequal {
				below = b.False
			}
		}
	}
	missing := b.False
	if b.MissingIsTrue {
		missing = b.True
	}
	if isInteger[T]() {
		missing = below
	}
	list = append(list[:0], interval[T]{child: missing}).from(lowest[T](), below)
	for _, member := range members {
		if start, ok := leastFrom[T](member); ok {
			list = list.from(start, equal)
		}
		if start, ok := leastAbove[T](member); ok {
			list = list.from(start, above)
		}
	}
	return list
}

// from sends all values from start upwards to a child.
func (list intervals[T]) from(start T, child Ref) intervals[T] {
	for len(list) > 1 && list[len(list)-1].start >= start {
		list = list[:len(list)-1]
	}
	if list[len(list)-1].child == child {
		return list
	}
	return append(list, interval[T]{start, child})
}

// isUpperBound reports whether the list is one threshold, with NaN among the values above it.
func (list intervals[T]) isUpperBound() bool {
	return !isInteger[T]() && len(list) == 3 && list[1].start == lowest[T]()
}
