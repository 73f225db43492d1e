package conv_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

// mostOnATile returns the elements of t that the fullest tile holds, and how many tiles hold any.
func mostOnATile(t *tile.Tensor) (most, tiles int) {
	held, seen := map[int]int{}, map[*tile.Variable]bool{}
	for v := range t.Variables {
		if seen[v] {
			continue
		}
		seen[v] = true
		for _, r := range v.Mapping() {
			held[r.Tile] += r.End - r.Begin
			most = max(most, held[r.Tile])
		}
	}
	return most, len(held)
}

func TestWeightsOfLargeProductsLieEvenlyOnAllTiles(t *testing.T) {
	target := tile.IPU2()
	for _, p := range []conv.Params{dense(2304, 1024, 1024), dense(2304, 1024, 4096), dense(5000, 3072, 768), square(56, 3, 256, 256)} {
		for _, share := range []float64{0.6, 0.15} {
			p.InputType = tensor.Float16
			plan := mustPlan(t, target, p, conv.Options{Partials: tensor.Float16, MemoryProportion: &share})
			weights := plan.CreateWeights(tile.NewGraph(target), "weights")
			most, tiles := mostOnATile(weights)
			assert.Equal(t, target.Tiles, tiles, plan)
			// A tile may hold one vector more than another, for each step.
			assert.LessOrEqual(t, most, weights.Len()/target.Tiles+4*plan.Estimate().Steps, plan)
		}
	}
}

func TestWeightsStayWithTheirReadersWhereThereIsLittleWork(t *testing.T) {
	target := tiletest.Device(23)
	plan := mustPlan(t, target, dense(4, 256, 256), conv.Options{Constraints: conv.Partition{Order: conv.AsGiven, Batch: 2, InChannels: 2, OutChannels: 4}})
	_, tiles := mostOnATile(plan.CreateWeights(tile.NewGraph(target), "weights"))
	require.Equal(t, 16, tiles)
}

// No partition here has 23 tiles, so an operand on all of them is even.
func TestEvenLayoutsMatchNaiveAndTheirEstimates(t *testing.T) {
	r, target := rand.New(rand.NewPCG(5, 6)), tiletest.Device(23)
	seen := map[string]int{}
	for range 80 {
		p := dense(4*(40+r.IntN(40)), pick(r, 48, 64, 96), 4*(8+r.IntN(24)))
		if r.IntN(4) == 0 {
			p = square(12+r.IntN(6), pick(r, 1, 3), 32, pick(r, 32, 40))
		}
		p.InputType, p.Groups = pick(r, tensor.Float16, tensor.Float32), pick(r, 1, 1, 2)
		plan := forcedPlan(r, target, p)
		newBench(t, r, target).checkConvolution(p, plan)
		assert.InEpsilon(t, cyclesOf(t, lower(t, target, plan)), plan.Estimate().Cycles, 0.1, "%v\n%v", plan, plan.Estimate())

		g, c := tile.NewGraph(target), plan.Partition()
		_, weightTiles := mostOnATile(plan.CreateWeights(g, "weights"))
		_, inputTiles := mostOnATile(plan.CreateInput(g, "input"))
		for feature, has := range map[string]bool{
			"no loop": plan.Estimate().Steps == 1, "swapped": c.Order == conv.Swapped, "groups": p.Groups > 1,
			"serial out": c.SerialOutChannels > 1, "serial in": c.SerialInChannels > 1, "input too": inputTiles == target.Tiles,
		} {
			if has && weightTiles == target.Tiles {
				seen[feature]++
			}
		}
	}
	require.Len(t, seen, 6, seen)
}

func TestALoopOverInputChannelsAddsUpItsPartialsOnce(t *testing.T) {
	target, p := tiletest.Device(23), dense(400, 128, 96)
	c := conv.Partition{Order: conv.AsGiven, Batch: 3, InChannels: 2, OutChannels: 3, SerialInChannels: 4}
	plan := mustPlan(t, target, p, conv.Options{Constraints: c})
	steps := rehearse(t, lower(t, target, plan)).Steps
	runs := map[string][]int{}
	for _, s := range steps {
		runs[s.Name] = append(runs[s.Name], s.Runs)
	}
	require.Equal(t, []int{4}, runs["convolution"])
	require.Equal(t, []int{1}, runs["reduction"])
	require.False(t, slices.Contains(runs["copy"], 1), "its own operands are rearranged")
}
