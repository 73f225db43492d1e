package forest

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/kernel"
)

// boostedForest has trees of so many leaves that each vote for one target.
func boostedForest(random *rand.Rand, trees, leaves int, tests []Test, threshold func() float64) *Forest {
	f := &Forest{Targets: 1 + random.IntN(3), Aggregate: Aggregate(random.IntN(2))}
	var grow func(leaves, target int) Ref
	grow = func(leaves, target int) Ref {
		if leaves == 1 {
			f.Leaves = append(f.Leaves, []Vote{{target, random.NormFloat64() * float64(min(random.IntN(9), 1))}})
			return Leaf(len(f.Leaves) - 1)
		}
		left := 1 + random.IntN(leaves-1)
		b := Branch{threshold(), random.Int32N(testFeatures), grow(left, target), grow(leaves-left, target), tests[random.IntN(len(tests))], random.IntN(2) == 0}
		f.Branches = append(f.Branches, b)
		return Ref(len(f.Branches) - 1)
	}
	for range trees {
		f.Roots = append(f.Roots, grow(leaves, random.IntN(f.Targets)))
	}
	return f
}

func TestASweepScoresAsAPlainWalkDoes(t *testing.T) {
	for seed := range uint64(24) {
		random, noTick := rand.New(rand.NewPCG(seed, 2)), func(int) {}
		c := [][3]int{{1, 1, 3}, {5, 2, 128}, {9, 31, 300}, {14, mostLeaves, 129}, {70, 64, 127}, {30, 20, 140}}[seed%6]
		trees, leaves, rows := c[0], c[1], c[2]
		tests, number := []Test{AtMost, Below, AtLeast, Above}, func() float64 { return float64(random.IntN(2000)-1000) / 8 }
		if leaves == 20 {
			number = func() float64 { return landmark(random) }
		}
		if leaves == 2 {
			// Their nodes reach one leaf by several ways.
			tests = append(tests, Equal, Unequal)
		}
		f := boostedForest(random, trees, leaves, tests, number)
		x := make([]float32, rows*testFeatures)
		for i := range x {
			x[i] = float32(number())
			if random.IntN(8) == 0 {
				x[i] = nearLandmark[float32](random)
			}
		}
		var want []float64
		for row := range slices.Chunk(x, testFeatures) {
			want = append(want, scorePlainly(f, row)...)
		}
		table := Compile[float32](f, noTick)
		require.NotNil(t, table.sweep, "seed %d", seed)
		require.LessOrEqual(t, table.Bytes(), f.CompileBytes())
		// As the costs choose, and then with walks that seem too dear to take.
		for _, stepsPerRow := range []int{table.stepsPerRow, math.MaxInt32} {
			table.stepsPerRow = stepsPerRow
			_, scratchBytes := table.Cost(rows)
			got := make([]float64, len(want))
			table.Score(got, x, testFeatures, make([]byte, scratchBytes), noTick)
			require.Equal(t, want, got, "seed %d", seed)
		}
		require.True(t, table.sweeps(1))
	}
}

func TestOtherForestsHaveNoSweep(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 3))
	sweepOf := func(leaves int, change func(f *Forest)) *sweep {
		f := boostedForest(random, 2, leaves, []Test{Below}, random.NormFloat64)
		change(f)
		return Compile[float32](f, func(int) {}).sweep
	}
	require.NotNil(t, sweepOf(8, func(*Forest) {}))
	require.Nil(t, sweepOf(mostLeaves+1, func(*Forest) {}))
	require.Nil(t, sweepOf(8, func(f *Forest) { f.Aggregate = Max }))
	require.Nil(t, sweepOf(8, func(f *Forest) { f.Roots = slices.Repeat(f.Roots, 9) }))
	require.Nil(t, sweepOf(8, func(f *Forest) { f.Targets, f.Leaves[0], f.Leaves[1] = 3, []Vote{{0, 1}}, []Vote{{1, 1}} }))
}

func TestAColumnCountsTheThresholdsThatAValueReaches(t *testing.T) {
	for _, count := range []int{1, 2, 3, 4, 127, 128, 254, mostThresholds} {
		rising := make([]float32, count)
		for i := range rising {
			rising[i] = float32(i)
		}
		c, x := newColumn(signedFeature{sign: 1}, rising), append([]float32{-1, float32(math.NaN())}, rising...)
		for values := range slices.Chunk(x, kernel.ForkRows) {
			bins := make([]int8, len(values))
			c.fill(bins, values, 1)
			for row, value := range values {
				for position, threshold := range rising {
					if value >= threshold != (bins[row] > limitFor(position)) {
						t.Fatalf("%v is on the wrong side of %v, among %d thresholds", value, threshold, count)
					}
				}
			}
		}
	}
}
