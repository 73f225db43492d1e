package tile

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
)

func mappingOf(t *Tensor) []Range { return t.parts[0].variable.Mapping() }

func TestLinearMapping(t *testing.T) {
	g := smallDevice(4)
	require.Equal(t, []Range{{0, 32, 0}, {32, 66, 1}, {66, 100, 2}}, mappingOf(g.Linear("a", tensor.Float32, 100)))
	require.Equal(t, []Range{{0, 40, 3}}, mappingOf(g.Linear("b", tensor.Float32, 40)))
	require.Equal(t, []Range{{0, 1, 0}}, mappingOf(g.Linear("c", tensor.Float32)))
}

func TestLaterMappingsReplaceEarlierOnes(t *testing.T) {
	g := smallDevice(4)
	x := g.Variable("x", tensor.Float32, 10)
	g.Map(x.Slice(0, 2, 8), 1)
	g.Map(x.Slice(0, 4, 6), 2)
	require.Equal(t, []Range{{0, 2, Unmapped}, {2, 4, 1}, {4, 6, 2}, {6, 8, 1}, {8, 10, Unmapped}}, mappingOf(x))
	g.Map(x.Slice(0, 4, 6), 1)
	g.Map(x.Slice(0, 8, 10), 1)
	require.Equal(t, []Range{{0, 2, Unmapped}, {2, 10, 1}}, mappingOf(x))
}

func TestPartitionableTensors(t *testing.T) {
	for _, c := range []struct {
		shape, counts []int
		partitions    []int
		variables     [][]int
	}{
		{[]int{10, 20}, []int{1, 5}, []int{40, 40, 40, 40, 40}, [][]int{{1, 5, 10, 4}}},
		{[]int{10}, []int{4}, []int{3, 3, 3, 1}, [][]int{{3, 3}, {1, 1}}},
		{[]int{9}, []int{4}, []int{3, 3, 3, 0}, [][]int{{3, 3}}},
		{[]int{5}, []int{4}, []int{2, 2, 1, 0}, [][]int{{2, 2}, {1, 1}}},
		{[]int{5, 7}, []int{2, 3}, []int{9, 6, 9, 6, 3, 2}, [][]int{{1, 2, 3, 3}, {1, 1, 3, 1}, {1, 2, 2, 3}, {1, 1, 2, 1}}},
		{[]int{0, 3}, []int{2, 1}, []int{0, 0}, nil},
	} {
		x, err := smallDevice(4).Partitionable("x", tensor.Float32, c.shape, c.counts)
		require.NoError(t, err)
		var partitions, got, want []int
		require.NoError(t, EachPartition(x, c.counts, func(_ []int, p *Tensor) {
			require.True(t, p.IsContiguous())
			partitions = append(partitions, p.Len())
		}))
		require.Equal(t, c.partitions, partitions)
		for v := range x.Variables {
			got = append(got, v.Len())
		}
		for _, shape := range c.variables {
			want = append(want, intmath.Product(shape))
		}
		require.Equal(t, want, got)
	}
}

func TestPartitionStorageOrder(t *testing.T) {
	x, err := smallDevice(4).Partitionable("x", tensor.Float32, []int{4, 4}, []int{2, 2})
	require.NoError(t, err)
	var offsets []int
	for _, c := range cellsOf(t, x).cells {
		offsets = append(offsets, c.offset)
	}
	require.Equal(t, []int{0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15}, offsets)
	var order [][]int
	require.NoError(t, EachPartition(x, []int{2, 2}, func(index []int, _ *Tensor) { order = append(order, slices.Clone(index)) }))
	require.Equal(t, [][]int{{0, 0}, {1, 0}, {0, 1}, {1, 1}}, order)
}

func TestBadPartitionCounts(t *testing.T) {
	g := smallDevice(4)
	for want, c := range map[string][2][]int{
		"needs 2 partition counts": {{4, 4}, {2}},
		"at least 1":               {{4}, {0}},
		"rank 0":                   {{}, {}},
	} {
		_, err := g.Partitionable("x", tensor.Float32, c[0], c[1])
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, EachPartition(g.Variable("x", tensor.Float32, c[0]...), c[1], nil), want)
	}
}

func TestFloat8CarriesMetadataOnOneTile(t *testing.T) {
	g := smallDevice(4)
	x, err := g.Partitionable("x", tensor.Float8E5M2, []int{5, 7}, []int{2, 3})
	require.NoError(t, err)
	metadata := x.Transpose(1, 0).Slice(0, 1, 3).Metadata()
	require.Equal(t, []byte{byte(tensor.Float8E5M2), 0}, metadata.WholeVariable().Data())
	require.Len(t, mappingOf(metadata), 1)
	require.Same(t, metadata, g.Clone("y", x.DType(), x).Metadata())
	require.Nil(t, g.Clone("z", tensor.Float32, x).Metadata())
}

func TestGroupings(t *testing.T) {
	g := smallDevice(4)
	rows := g.Variable("rows", tensor.Float32, 4, 8)
	g.Map(rows, 0)
	columns, err := g.Partitionable("columns", tensor.Float32, []int{4, 16}, []int{1, 4})
	require.NoError(t, err)
	require.NoError(t, EachPartition(columns, []int{1, 4}, func(index []int, p *Tensor) { g.Map(p, index[1]) }))
	held := func(lengths ...int) *Tensor {
		x, begin := g.Variable("x", tensor.Float32, 12), 0
		for tile, n := range lengths {
			g.Map(x.Slice(0, begin, begin+n), tile)
			begin += n
		}
		return x
	}
	for _, c := range []struct {
		view      *Tensor
		innermost int
		pairs     []Grouping
	}{
		{rows, 8, []Grouping{{1, 8}, {0, 4}}},
		{rows.Transpose(1, 0), 1, []Grouping{{0, 8}, {1, 4}}},
		{columns, 4, []Grouping{{1, 4}, {0, 4}}},
		{held(8, 4), 4, []Grouping{{0, 4}}},
		{held(5, 5, 2), 1, nil},
		{rows.Slice(0, 0, 0), 1, nil},
	} {
		innermost, err := c.view.InnermostGrouping()
		require.NoError(t, err)
		require.Equal(t, c.innermost, innermost)
		require.Equal(t, c.pairs, c.view.DimGroupings())
	}
	_, err = g.Variable("scalar", tensor.Float32).InnermostGrouping()
	require.ErrorContains(t, err, "rank 0")
}

func TestSharesOfTheLargestSizesDoNotOverflow(t *testing.T) {
	const size = math.MaxInt >> 8
	g := NewGraph(IPU2())
	x, next := g.Linear("x", tensor.Float64, size), 0
	for _, r := range mappingOf(x) {
		require.True(t, r.Begin == next && r.End > next, r)
		next = r.End
	}
	require.Equal(t, size, next)
	for _, share := range Zip(x)[0].Shares(1472) {
		require.InEpsilon(t, size/1472, share.Len(), 0.01)
	}
}

func TestATensorWhoseBytesOverflowIsRefused(t *testing.T) {
	g, shape := smallDevice(4), []int{math.MaxInt/4 + 1}
	_, err := g.Partitionable("x", tensor.Float32, shape, []int{1})
	require.ErrorContains(t, err, "too large for this machine")
	require.PanicsWithError(t, err.Error(), func() { g.Variable("x", tensor.Float32, shape...) })
}
