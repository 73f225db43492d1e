package generate

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/kernel"
)

// negligible is the log of a weight, beside the likeliest token's 1, of which a vocabulary of a million adds up to under 1e-7.
const negligible = -30

var never = float32(math.Inf(-1))

// A sampler chooses tokens from logits. It never sorts, and after its first token it does not allocate.
type sampler struct {
	request *Request
	random  *rand.Rand

	// ids and weights are the candidates.
	ids     []int32
	weights []float32
	// scratch is the heap of top-k, and the logits that penalise reads.
	scratch []float32
}

func newSampler(r *Request) *sampler {
	return &sampler{request: r, random: rand.New(rand.NewPCG(r.Seed, 0))}
}

// penalise lowers the logit of each token so far, once however often it has come.
func (s *sampler) penalise(logits []float32, tokens []int64) {
	penalty := float32(s.request.RepetitionPenalty)
	if penalty == 0 || penalty == 1 {
		return
	}
	s.scratch = append(s.scratch[:0], logits...)
	for _, id := range tokens {
		switch {
		case id >= int64(len(logits)):
		case s.scratch[id] < 0:
			logits[id] = s.scratch[id] * penalty
		default:
			logits[id] = s.scratch[id] / penalty
		}
	}
}

func (s *sampler) choose(logits []float32) (int64, error) {
	highest := kernel.MaxOf(logits)
	switch {
	case math.IsNaN(float64(highest)):
		return 0, errors.New("the model gave logits that are not numbers: its file may be damaged, or its float16 may have overflowed")
	case highest == never:
		return 0, errors.Errorf("the model, with the rules of its %s, allows no token", generationConfig)
	case s.request.Temperature == 0 || math.IsInf(float64(highest), 1):
		return int64(slices.Index(logits, highest)), nil
	}
	s.weigh(logits, highest)
	return int64(s.ids[s.drawFromNucleus()]), nil
}

// weigh finds the candidates that top-k leaves, and their probabilities up to a factor.
func (s *sampler) weigh(logits []float32, highest float32) {
	temperature := s.request.Temperature
	least := float32(max(float64(highest)+negligible*temperature, -math.MaxFloat32))
	if k := s.request.TopK; k > 0 && k < len(logits) {
		least = max(least, s.kthHighest(logits, k))
	}
	ids := slices.Grow(s.ids[:0], len(logits))
	weights := slices.Grow(s.weights[:0], len(logits))
	// The bound keeps the likeliest token from 0 times infinity.
	scale := float32(min(1/temperature, math.MaxFloat32))
	for id, logit := range logits {
		if logit >= least {
			ids = append(ids, int32(id))
			weights = append(weights, (logit-highest)*scale)
		}
	}
	kernel.Exp.Apply(weights, weights)
	s.ids, s.weights = ids, weights
}

func (s *sampler) kthHighest(logits []float32, k int) float32 {
	heap := append(s.scratch[:0], logits[:k]...)
	s.scratch = heap
	for i := k/2 - 1; i >= 0; i-- {
		siftDown(heap, i)
	}
	for _, logit := range logits[k:] {
		if logit > heap[0] {
			heap[0] = logit
			siftDown(heap, 0)
		}
	}
	return heap[0]
}

// siftDown restores a heap that has its least value first. Package heap would box each value.
func siftDown(heap []float32, parent int) {
	for child := 2*parent + 1; child < len(heap); child = 2*parent + 1 {
		if child+1 < len(heap) && heap[child+1] < heap[child] {
			child++
		}
		if heap[parent] <= heap[child] {
			return
		}
		heap[parent], heap[child] = heap[child], heap[parent]
		parent = child
	}
}

// drawFromNucleus returns the index of a candidate. One is within top-p if those likelier than it fall short of p.
// A draw that is not also rules out all that are no likelier, which halves the weight left on average, and the draw is repeated.
func (s *sampler) drawFromNucleus() int {
	total := s.weightAbove(0)
	chosen := s.draw(0, total)
	if p := s.request.TopP; p > 0 && p < 1 {
		for {
			floor := s.weights[chosen]
			likelier := s.weightAbove(floor)
			if likelier < p*total {
				break
			}
			chosen = s.draw(floor, likelier)
		}
	}
	return chosen
}

func (s *sampler) weightAbove(floor float32) (total float64) {
	for _, weight := range s.weights {
		if weight > floor {
			total += float64(weight)
		}
	}
	return total
}

// draw chooses among the candidates above a floor, whose weights add up to total.
func (s *sampler) draw(floor float32, total float64) (chosen int) {
	left := s.random.Float64() * total
	for i, weight := range s.weights {
		if weight > floor {
			chosen = i
			if left -= float64(weight); left < 0 {
				break
			}
		}
	}
	return chosen
}
