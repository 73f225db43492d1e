package forest

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// Thresholds and features are drawn from near these, so that they often tie, or just fail to.
var landmarks = []float64{0, 1, 0.1, 2.5, 3, 1 << 24, 1 << 60, 1 << 63, 1e-45, math.MaxFloat32, 1e300, math.Inf(1), math.NaN()}

func landmark(random *rand.Rand) float64 {
	return math.Copysign(landmarks[random.IntN(len(landmarks))], float64(random.IntN(2))-0.5)
}

func nearLandmark[T Feature](random *rand.Rand) T {
	x := landmark(random)
	if isInteger[T]() {
		if !(math.Abs(x) < 1<<63) {
			x = math.MinInt64
		}
		return T(x) + T(random.IntN(3)-1)
	}
	return []T{T(x), after(T(x)), -after(T(-x))}[random.IntN(3)]
}

const testFeatures = 5

// randomForest has lopsided trees that share nodes.
func randomForest(random *rand.Rand, trees, branches int) *Forest {
	f := &Forest{Targets: 1 + random.IntN(2), Aggregate: Aggregate(random.IntN(4)), Sets: map[Ref][]float64{}, Leaves: make([][]Vote, 20)}
	mostVotes := 1 + random.IntN(2)
	for i := range f.Leaves {
		for range random.IntN(mostVotes + 1) {
			f.Leaves[i] = append(f.Leaves[i], Vote{random.IntN(f.Targets), random.NormFloat64()})
		}
		if random.IntN(4) == 0 {
			f.Leaves[i] = slices.Insert(f.Leaves[i], random.IntN(len(f.Leaves[i])+1), Vote{Target: random.IntN(f.Targets)})
		}
	}
	earlier := func() Ref {
		if len(f.Branches) == 0 || random.IntN(5) == 0 {
			return Leaf(random.IntN(len(f.Leaves)))
		}
		return Ref(max(len(f.Branches)-1-random.IntN(6), 0))
	}
	for i := range branches {
		b := Branch{landmark(random), random.Int32N(testFeatures), earlier(), earlier(), Test(random.IntN(int(Member) + 1)), random.IntN(2) == 0}
		if b.Test == Member {
			set := make([]float64, random.IntN(8))
			for k := range set {
				set[k] = landmark(random)
			}
			f.Sets[Ref(i)] = slices.Sorted(slices.Values(slices.DeleteFunc(set, math.IsNaN)))
		}
		f.Branches = append(f.Branches, b)
	}
	for range trees {
		f.Roots = append(f.Roots, Ref(random.IntN(branches+2)-2))
	}
	return f
}

// holds is the definition of a test, in exact arithmetic.
func holds[T Feature](b Branch, set []float64, x T) bool {
	if math.IsNaN(float64(x)) {
		return b.MissingIsTrue
	}
	exact := big.NewFloat(float64(x))
	if isInteger[T]() {
		exact = new(big.Float).SetInt64(int64(x))
	}
	if b.Test == Member {
		return slices.ContainsFunc(set, func(member float64) bool { return exact.Cmp(big.NewFloat(member)) == 0 })
	}
	if math.IsNaN(b.Threshold) {
		return b.Test == Unequal
	}
	order := exact.Cmp(big.NewFloat(b.Threshold))
	return [...]bool{AtMost: order <= 0, Below: order < 0, AtLeast: order >= 0, Above: order > 0, Equal: order == 0, Unequal: order != 0}[b.Test]
}

func scorePlainly[T Feature](f *Forest, row []T) []float64 {
	weights := make([][]float64, f.Targets)
	for _, at := range f.Roots {
		for at >= 0 {
			b, set := f.Branches[at], f.Sets[at]
			at = b.False
			if holds(b, set, row[b.Feature]) {
				at = b.True
			}
		}
		for _, v := range f.Leaves[^at] {
			weights[v.Target] = append(weights[v.Target], v.Weight)
		}
	}
	scores := make([]float64, f.Targets)
	for target, votes := range weights {
		if len(votes) == 0 {
			continue
		}
		sum := 0.0
		for _, weight := range votes {
			sum += weight
		}
		scores[target] = [...]float64{Average: sum / float64(len(f.Roots)), Sum: sum, Min: slices.Min(votes), Max: slices.Max(votes)}[f.Aggregate]
	}
	return scores
}

func checkScores[T Feature](t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 1))
		size := [][3]int{{1, 300, 60}, {2, 0, 0}, {7, 50, 30}, {40, 9, 3}, {300, 2, 40}, {5, 3, 0}}[seed%6]
		rows, f := size[0], randomForest(random, size[1], size[2])
		_, err := f.Check()
		require.NoError(t, err)
		x := make([]T, rows*testFeatures)
		for i := range x {
			x[i] = nearLandmark[T](random)
		}
		var want []float64
		for row := range slices.Chunk(x, testFeatures) {
			want = append(want, scorePlainly(f, row)...)
		}
		got, table := make([]float64, len(want)), Compile[T](f, func(int) {})
		_, scratchBytes := table.Cost(rows)
		table.Score(got, x, testFeatures, make([]byte, scratchBytes), func(int) {})
		require.Equal(t, want, got, "seed %d", seed)
		require.LessOrEqual(t, table.Bytes(), f.CompileBytes())
	}
}

func TestATableScoresAsAPlainWalkDoes(t *testing.T) {
	t.Run("float32", checkScores[float32])
	t.Run("float64", checkScores[float64])
	t.Run("int64", checkScores[int64])
}
