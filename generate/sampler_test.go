package generate

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
)

func randomLogits(count int) []float32 {
	random, logits := rand.New(rand.NewPCG(1, 2)), make([]float32, count)
	for i := range logits {
		logits[i] = float32(2 * random.NormFloat64())
	}
	return logits
}

// probabilities applies temperature, top-k and top-p in turn, by sorting.
func probabilities(logits []float32, r Request) []float64 {
	order, weights := make([]int, len(logits)), make([]float64, len(logits))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(logits[b], logits[a]) })
	for _, id := range order[:min(cmp.Or(r.TopK, len(order)), len(order))] {
		weights[id] = math.Exp(float64(logits[id]) / r.Temperature)
	}
	left := cmp.Or(r.TopP, 1) * floats.Sum(weights)
	for _, id := range order {
		if left <= 0 {
			weights[id] = 0
		}
		left -= weights[id]
	}
	floats.Scale(1/floats.Sum(weights), weights)
	return weights
}

func TestDrawsFollowTheDistribution(t *testing.T) {
	const draws = 20000
	logits := append(randomLogits(40), never)
	for _, r := range []Request{
		{Temperature: 1}, {Temperature: 3, TopK: 7}, {Temperature: 2, TopP: 0.7}, {Temperature: 4, TopK: 12, TopP: 0.5},
		{Temperature: 0.3, TopK: 500}, {Temperature: 1, TopP: 1e-9}, {Temperature: 1e38, TopK: 41},
	} {
		s, counts := newSampler(&r), make([]float64, len(logits))
		for range draws {
			id, err := s.choose(logits)
			require.NoError(t, err)
			counts[id]++
		}
		for id, p := range probabilities(logits, r) {
			deviation := math.Sqrt(draws * p * (1 - p))
			assert.InDelta(t, draws*p, counts[id], 4*deviation+math.Ceil(p), "token %d of %+v", id, r)
		}
	}
}

func TestExtremeLogits(t *testing.T) {
	for _, temperature := range []float64{0, 1e-300, 1} {
		s := newSampler(&Request{Temperature: temperature})
		for _, logits := range [][]float32{{never, -3e38, never}, {0, -never, 0}, {-3e38, 3e38, 0}} {
			id, err := s.choose(logits)
			require.NoError(t, err)
			assert.EqualValues(t, 1, id)
		}
		_, err := s.choose([]float32{0, float32(math.NaN())})
		assert.ErrorContains(t, err, "not numbers")
		_, err = s.choose([]float32{never, never})
		assert.ErrorContains(t, err, "allows no token")
	}
}

func TestNaNIsFoundAnywhere(t *testing.T) {
	for at := range 100 {
		logits := randomLogits(100)
		logits[at] = float32(math.NaN())
		_, err := newSampler(&Request{}).choose(logits)
		assert.ErrorContains(t, err, "not numbers", at)
	}
}

func TestTokensThatTieAreKeptTogether(t *testing.T) {
	for _, r := range []Request{{Temperature: 1, TopK: 1}, {Temperature: 1, TopP: 0.01}} {
		s, drawn := newSampler(&r), map[int64]bool{}
		for range 100 {
			id, err := s.choose([]float32{0, 1, 0, 1})
			require.NoError(t, err)
			drawn[id] = true
		}
		assert.Equal(t, map[int64]bool{1: true, 3: true}, drawn)
	}
}

func TestATokenIsPenalisedOnce(t *testing.T) {
	logits := []float32{4, -4, 4, -4}
	newSampler(&Request{RepetitionPenalty: 2}).penalise(logits, []int64{0, 1, 0, 1, 7})
	assert.Equal(t, []float32{2, -8, 4, -4}, logits)
}

func BenchmarkSampler(b *testing.B) {
	logits := randomLogits(250000)
	for _, r := range []Request{{}, {Temperature: 0.8}, {Temperature: 0.8, TopK: 50, TopP: 0.9}, {Temperature: 0.8, TopP: 0.9}} {
		b.Run(fmt.Sprintf("temperature=%v,k=%v,p=%v", r.Temperature, r.TopK, r.TopP), func(b *testing.B) {
			s := newSampler(&r)
			for b.Loop() {
				_, _ = s.choose(logits)
			}
		})
	}
}
