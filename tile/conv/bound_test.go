package conv

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// The search drops a trial by its bounds, so an estimate must never fall below them.
func TestLeastCostIsBelowTheEstimate(t *testing.T) {
	r, target := rand.New(rand.NewPCG(3, 4)), tile.IPU2()
	for range 60 {
		size, kernel := 1+r.IntN(40), 1+r.IntN(3)
		d := Dim{Input: size + kernel, Kernel: kernel}
		params := Params{
			InputType: []tensor.DType{tensor.Float16, tensor.Float32}[r.IntN(2)], Dims: []Dim{d, d}[:r.IntN(3)],
			Batch: 1 + r.IntN(64), Groups: 1 + r.IntN(2), InChannels: 4 + 4*r.IntN(64), OutChannels: 4 + 4*r.IntN(64),
		}
		plan, err := NewPlan(&target, params, Options{Tiles: 8, MemoryProportion: new(r.Float64() / 4)})
		require.NoError(t, err)
		trial := *plan.strategy.(*tiling)
		for range 200 {
			for loop, size := range trial.sizes {
				trial.block[loop] = intmath.CeilDiv(size, 1+r.IntN(2)*r.IntN(6))
				trial.counts[loop] = intmath.CeilDiv(size, trial.block[loop])
			}
			for d := range trial.reach {
				trial.reach[d] = trial.reachOf(d)
			}
			trial.settle()
			partial, ways := trial, 1
			for level := loops - 1; level >= lastAxisLevel; level-- {
				cycles, bytes := partial.leastCost(ways)
				if cycles > trial.estimate.Cycles || bytes > trial.estimate.Bytes {
					require.Failf(t, "a bound is too high", "%d cycles and %d bytes at level %d of %+v", cycles, bytes, level, trial)
				}
				ways *= partial.counts[searchOrder[level]]
				partial.leaveWhole(searchOrder[level])
			}
		}
	}
}
