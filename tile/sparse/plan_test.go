package sparse

import (
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func TestBucketSize(t *testing.T) {
	p, err := Params{DType: tensor.Float32, M: 64, K: 64, N: 1, Ratio: 0.1}.resolve()
	require.NoError(t, err)
	require.Equal(t, 410, p.NonZeros)
	e := encoding{dtype: p.DType, edge: 1, blocks: p.NonZeros, groups: cutInto(1, 1), rows: cutInto(64, 4), columns: cutInto(64, 4), batch: cutInto(1, 1)}
	e.sizeBuckets(defaultOversize, tile.IPU2().ExchangeBytes)
	require.Equal(t, 34, e.bucketBlocks)
}

func TestCacheIsSharedAndBounded(t *testing.T) {
	target := tile.IPU2()
	target.Tiles = 2
	plan := func(n int) *Plan {
		p, err := NewPlan(&target, Params{DType: tensor.Float32, M: 4, K: 4, N: n, Ratio: 0.5}, Options{})
		assert.NoError(t, err)
		return p
	}
	first := plan(1)
	require.Same(t, first, plan(1))
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for n := range 2 * cachedPlans {
				assert.Equal(t, n+2, plan(n+2).params.N)
			}
		})
	}
	group.Wait()
	require.LessOrEqual(t, plans.Len(), cachedPlans)
	require.NotSame(t, first, plan(1))
}

// Short rows take the most meta-info for their values, and long ones the least.
func TestAnyPatternWithinTheCapacityFits(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for range 500 {
		const size = 48
		m := &COO{}
		long, thin := r.IntN(size), r.IntN(size)
		for row := range size {
			for column := range size {
				if row < long && column < thin || column == row*7%size || column == size-1 {
					m.Rows, m.Columns = append(m.Rows, row), append(m.Columns, column)
				}
			}
		}
		m.Values, _ = tensor.Zeros(tensor.Float32, len(m.Rows))
		e := &encoding{
			dtype: tensor.Float32, edge: 1, blocks: len(m.Rows),
			groups: cutInto(1, 1), rows: cutInto(size, 1+r.IntN(6)), columns: cutInto(size, 1+r.IntN(6)), batch: cutInto(8, 1+r.IntN(4)),
		}
		e.sizeBuckets([]float64{0, 0.05, 0.3, 1}[r.IntN(4)], 4)
		p := &Plan{encodings: []*encoding{e}}
		p.params = Params{DType: e.dtype, Groups: 1, M: size, K: size, NonZeros: e.blocks, Block: Block{1, 1}}
		p.settings = settings{SpillToEmptiest: r.IntN(2) == 0, ForceSpills: r.IntN(2) == 0}
		_, err := p.Pack(m)
		require.NoError(t, err, "%+v", e)
	}
}
