package builtin

import (
	"slices"
	"sort"
	"strings"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/tilelib/scan"
	"github.com/inlay/inlay/internal/tilelib/sorting"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	registerGrow(func(c *opx.Context, _ *forms.Positions) error {
		x := c.In(0)
		positions, count := scan.Positions(c.Graph, nonZeroMask(c.Graph, c.Graph.Reshape(x, x.Len())))
		c.SetOut(0, count)
		c.SetOut(1, positions.Slice(0, 0, x.Len()))
		return nil
	})
	registerGrow(growCoordinates)
	registerGrow(growDistinct)
	registerFallback(runStringRanks)
}

// nonZeroMask goes by the bits, so that it serves complex numbers and strings too.
func nonZeroMask(g *tile.Graph, x *tile.Tensor) *tile.Tensor {
	dtype := x.DType()
	if dtype == tensor.Bool {
		return x
	}
	size := dtype.Size()
	significant := slices.Repeat([]byte{0xff}, size)
	if !dtype.IsInteger() {
		significant[size-1] = 0x7f
	}
	if dtype == tensor.Complex64 || dtype == tensor.Complex128 {
		significant[size/2-1] = 0x7f
	}
	mask := g.Variable("mask", tensor.Bool, x.Len())
	g.Spread(tile.Work{Name: "not zero", CyclesPerItem: 2, Run: func(o []tile.Operand) error {
		for i := range o[0].Data {
			var bits byte
			for k, b := range o[1].Data[i*size:][:size] {
				bits |= b & significant[k]
			}
			o[0].Data[i] = min(bits, 1)
		}
		return nil
	}}, 1, tile.Out(mask), tile.In(x))
	return mask
}

func growCoordinates(c *opx.Context, _ *forms.Coordinates) error {
	rank, count := c.OutShape(0)[0], c.OutShape(0)[1]
	points := c.Graph.Variable("points", tensor.Int64, count, rank)
	const cyclesPerDivision = 12
	c.Graph.Spread(tile.Work{Name: "coordinates", CyclesPerItem: float64(rank * cyclesPerDivision), Run: func(o []tile.Operand) error {
		out, shape := tile.Elements[int64](&o[0]), tile.Elements[int64](&o[2])
		for i, position := range tile.Elements[int64](&o[1]) {
			for axis, size := range slices.Backward(shape) {
				out[i*rank+axis], position = position%size, position/size
			}
		}
		return nil
	}}, 1, tile.Out(points), tile.In(c.In(0)), tile.In(c.In(1)).Whole())
	c.SetOut(0, points.Transpose(1, 0))
	return nil
}

func growDistinct(c *opx.Context, op *forms.Distinct) error {
	x := c.In(0).MoveDim(nonNegative(op.Axis, c.InInfo[0].Rank()), 0)
	groups := sorting.Distinct(c.Graph, c.Graph.Reshape(x, x.Dim(0), x.Len()/x.Dim(0)))
	if !op.Sorted {
		groups = groups.ByFirstRow(c.Graph)
	}
	copy(c.Out, []*tile.Tensor{groups.Count, groups.Firsts, groups.Of, groups.Sizes})
	return nil
}

func runStringRanks(call *opx.HostCall, _ *forms.StringRanks) error {
	texts, err := tensor.Data[string](call.In[0])
	if err != nil {
		return err
	}
	const bytesPerText = 16 + 8 // a sorted copy of its header, and its rank
	if err := call.CheckMemory(len(texts) * bytesPerText); err != nil {
		return err
	}
	compare := func(a, b string) int {
		call.Tick(1 + min(len(a), len(b)))
		return strings.Compare(a, b)
	}
	sorted, ranks := slices.Clone(texts), make([]int64, len(texts))
	sort.Slice(sorted, func(i, j int) bool { return compare(sorted[i], sorted[j]) < 0 })
	for i, text := range texts {
		rank, _ := slices.BinarySearchFunc(sorted, text, compare)
		ranks[i] = int64(rank)
	}
	call.Out[0], err = tensor.New(ranks, call.In[0].(*tensor.Tensor).Shape()...)
	return err
}
