package tile

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/tensor"
)

func TestTheLastAssignmentWins(t *testing.T) {
	const size = 200
	r := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		v, want := newVariable("v", size, 1), slices.Repeat([]int{Unmapped}, size)
		for range 4 {
			for range r.IntN(60) {
				begin := r.IntN(size)
				assigned := Range{begin, min(begin+r.IntN(1+r.IntN(40)), size), r.IntN(3)}
				v.assign(assigned)
				for i := assigned.Begin; i < assigned.End; i++ {
					want[i] = assigned.Tile
				}
			}
			var merged []Range
			for i, tile := range want {
				merged = appendRange(merged, Range{i, i + 1, tile})
			}
			require.Equal(t, merged, v.Mapping())
		}
	}
}

// shuffledRows returns the rows of x in another order, as a view with a part for each.
func shuffledRows(x *Tensor) (joined *Tensor, order []int) {
	order = rand.New(rand.NewPCG(1, 2)).Perm(x.Dim(0))
	var rows []*Tensor
	for _, i := range order {
		rows = append(rows, x.Slice(0, i, i+1))
	}
	return Concat(0, rows...), order
}

func TestViewOfManyPartsIsSearched(t *testing.T) {
	const n = 10 * fewParts
	x := RowMajor(tensor.Int8, n+1, 3)
	joined, order := shuffledRows(x.Slice(0, 0, n))
	columns := joined.Transpose(1, 0)
	for i, row := range order {
		require.True(t, columns.Index(1, i).Equal(x.Index(0, row)))
		require.True(t, joined.SharesStorage(x.Index(0, row).Index(0, 2)))
		require.Len(t, joined.Slice(0, i, n).parts, n-i)
	}
	require.False(t, joined.SharesStorage(x.Index(0, n)))
	require.False(t, joined.SharesStorage(RowMajor(tensor.Int8, 5)))
	require.True(t, joined.IsWritable())
	require.False(t, Concat(0, joined, x.Slice(0, 5, 6)).IsWritable())
}

// atTwoSizes shows how time grows. Ten times the size should take at most 15 times as long.
func atTwoSizes(b *testing.B, size int, run func(n int)) {
	for _, n := range []int{size, 10 * size} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				run(n)
			}
		})
	}
}

func BenchmarkMapColumns(b *testing.B) {
	const columns = 1000
	atTwoSizes(b, 100, func(rows int) {
		g := NewGraph(IPU2())
		x := g.Variable("x", tensor.Int8, rows, columns)
		for column := range columns {
			g.Map(x.Index(1, column), column)
		}
		x.TileOf()
	})
}

func BenchmarkManyParts(b *testing.B) {
	atTwoSizes(b, 1000, func(n int) {
		x, _ := shuffledRows(RowMajor(tensor.Int8, n, 3))
		y, _ := shuffledRows(RowMajor(tensor.Int8, n, 3))
		Zip(x, y)
		x.IsWritable()
		for i := range n {
			x.SharesStorage(y.Slice(0, i, i+1))
		}
	})
}
