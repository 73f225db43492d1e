package score

import (
	"cmp"
	"slices"
)

// Highest returns the classes with the highest scores, best first.
func Highest(scores []float64, count int) []int {
	order := make([]int, len(scores))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	return order[:min(count, len(order))]
}
