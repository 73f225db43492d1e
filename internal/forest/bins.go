package forest

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/inlay/inlay/internal/kernel"
)

// A column is the position of a feature's value, times a sign, among some of the thresholds that it meets.
type column struct {
	signedFeature
	// thresholds is a complete search tree whose root is at 1, and where the children of i are at 2i and 2i+1.
	thresholds []float32
}

type signedFeature struct {
	feature uint32
	sign    float32
}

// mostThresholds part the values into as many bins as a byte can number.
const mostThresholds = math.MaxUint8

// newColumn takes thresholds in rising order.
func newColumn(of signedFeature, rising []float32) column {
	levels := bits.Len(uint(len(rising)))
	c := column{of, make([]float32, 1<<levels)}
	for at := 1; at < len(c.thresholds); at++ {
		level := bits.Len(uint(at)) - 1
		rank := (2*(at-1<<level)+1)<<(levels-level-1) - 1
		// Repeats of the last fill out the tree.
		c.thresholds[at] = rising[min(rank, len(rising)-1)]
	}
	return c
}

func (c *column) levels() int { return bits.Len(uint(len(c.thresholds))) - 1 }

// limitFor returns the greatest bin of the values that do not reach a threshold, given its position among them.
func limitFor(position int) int8 { return int8(position + math.MinInt8) }

// fill sets the bins of some rows. NaN reaches no threshold.
func (c *column) fill(bins []int8, x []float32, features int) {
	var values [kernel.ForkRows]float32
	var room [kernel.ForkRows]uint8
	reached := room[:len(bins)]
	for row := range reached {
		values[row], reached[row] = c.sign*x[row*features+int(c.feature)], 1
	}
	for range c.levels() {
		searchLevel(reached, &values, c.thresholds)
	}
	// The last level of a tree of 256 wraps round, and so does this.
	first := uint8(len(c.thresholds))
	for row, at := range reached {
		bins[row] = limitFor(int(at - first))
	}
}

// searchLevel takes one step of many searches, whose loads overlap.
//
//go:noinline
func searchLevel(reached []uint8, all *[kernel.ForkRows]float32, thresholds []float32) {
	values := all[:len(reached)]
	for row, at := range reached {
		reached[row] = 2*at + uint8(oneIf(values[row] >= thresholds[at]))
	}
}

// columnsFor returns the columns that some nodes need, and tells the fork of each where to look.
func columnsFor(nodes []node[float32], forks []kernel.Fork, tick func(steps int)) (columns []column) {
	const stepsPerNode = 64
	readers := map[signedFeature][]int32{}
	var read []signedFeature
	for i, n := range nodes {
		tick(stepsPerNode)
		of := signedFeature{n.feature, n.sign}
		earlier := readers[of]
		if earlier == nil {
			read = append(read, of)
		}
		readers[of] = append(earlier, int32(i))
	}
	// Neighbours in a row share a cache line.
	sort.SliceStable(read, func(i, j int) bool { return read[i].feature < read[j].feature })
	var rising []float32
	for _, of := range read {
		tick(stepsPerNode * len(readers[of]))
		rising = rising[:0]
		for _, i := range readers[of] {
			rising = append(rising, nodes[i].threshold)
		}
		sort.Slice(rising, func(i, j int) bool { return cmp.Less(rising[i], rising[j]) })
		rising = slices.Compact(rising)
		for _, i := range readers[of] {
			position, _ := slices.BinarySearch(rising, nodes[i].threshold)
			forks[i].Column, forks[i].Limit = uint32(len(columns)+position/mostThresholds), limitFor(position%mostThresholds)
		}
		for part := range slices.Chunk(rising, mostThresholds) {
			columns = append(columns, newColumn(of, part))
		}
	}
	return columns
}
