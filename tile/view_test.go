package tile

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
)

type cell struct {
	variable *Variable
	offset   int
}

func (c cell) tile() int { return c.variable.Mapping()[c.variable.RangeOf(c.offset)].Tile }

// model is a view written out element by element.
type model struct {
	shape []int
	cells []cell
}

func eachIndex(shape []int, visit func(index []int)) {
	index := make([]int, len(shape))
	for n := range intmath.Product(shape) {
		for d := len(shape) - 1; d >= 0; d-- {
			index[d], n = n%shape[d], n/shape[d]
		}
		visit(index)
	}
}

func dot(a, b []int) (sum int) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

func (m model) at(index []int) cell { return m.cells[dot(index, rowMajorStrides(m.shape))] }

func tabulate(shape []int, at func(index []int) cell) model {
	m := model{shape: shape, cells: []cell{}}
	eachIndex(shape, func(index []int) { m.cells = append(m.cells, at(slices.Clone(index))) })
	return m
}

// cellsOf reads a view from its parts, sharing no code with the views.
func cellsOf(t *testing.T, view *Tensor) model {
	return tabulate(view.shape, func(index []int) cell {
		var found []cell
		for _, p := range view.parts {
			rest := slices.Clone(index)
			for d := range p.origin {
				rest[d] -= p.origin[d]
			}
			c, inside := cell{p.variable, p.offset}, !slices.ContainsFunc(rest, func(i int) bool { return i < 0 })
			for _, f := range slices.Backward(p.factors) {
				c.offset += rest[f.dim] % f.size * f.stride
				rest[f.dim] /= f.size
			}
			if inside && !slices.ContainsFunc(rest, func(i int) bool { return i != 0 }) {
				found = append(found, c)
			}
		}
		if len(found) != 1 {
			t.Fatalf("index %v of %v lies in %d parts", index, view, len(found))
		}
		return found[0]
	})
}

func smallDevice(tiles int) *Graph {
	target := IPU2()
	target.Tiles = tiles
	return NewGraph(target)
}

func randomLayout(t *testing.T, r *rand.Rand, g *Graph, shape []int) *Tensor {
	if len(shape) == 0 || r.IntN(3) == 0 {
		return g.Linear("linear", tensor.Float32, shape...)
	}
	counts := make([]int, len(shape))
	for d := range counts {
		counts[d] = 1 + r.IntN(3)
	}
	view, err := g.Partitionable("partitioned", tensor.Float32, shape, counts)
	require.NoError(t, err)
	require.NoError(t, EachPartition(view, counts, func(_ []int, p *Tensor) { g.Map(p, r.IntN(g.target.Tiles)) }))
	return view
}

func randomShapeOf(r *rand.Rand, n int) []int {
	shape := slices.Repeat([]int{1}, 1+r.IntN(4))
	for p := 2; n > 1; {
		if n%p != 0 {
			p++
			continue
		}
		shape[r.IntN(len(shape))] *= p
		n /= p
	}
	if n == 0 {
		shape[0] = 0
	}
	return shape
}

// randomStep applies one view operation to both the view and its model.
func randomStep(t *testing.T, r *rand.Rand, g *Graph, view *Tensor, m model) (*Tensor, model) {
	dim, shape := r.IntN(len(m.shape)), slices.Clone(m.shape)
	switch r.IntN(7) {
	case 0:
		begin := r.IntN(shape[dim]/2 + 1)
		shape[dim] = shape[dim] - begin - r.IntN((shape[dim]-begin)/2+1)
		return view.Slice(dim, begin, begin+shape[dim]), tabulate(shape, func(i []int) cell { i[dim] += begin; return m.at(i) })
	case 1:
		perm := r.Perm(len(shape))
		for d := range perm {
			shape[d] = m.shape[perm[d]]
		}
		return view.Transpose(perm...), tabulate(shape, func(i []int) cell {
			source := make([]int, len(i))
			for d := range perm {
				source[perm[d]] = i[d]
			}
			return m.at(source)
		})
	case 2:
		shape[dim] = r.IntN(4)
		other := randomLayout(t, r, g, shape)
		more, joined := cellsOf(t, other), slices.Clone(m.shape)
		joined[dim] += shape[dim]
		return Concat(dim, view, other), tabulate(joined, func(i []int) cell {
			if i[dim] < m.shape[dim] {
				return m.at(i)
			}
			i[dim] -= m.shape[dim]
			return more.at(i)
		})
	case 3:
		shape = slices.Insert(shape, dim, 2)
		return view.Unsqueeze(dim).Broadcast(shape...), tabulate(shape, func(i []int) cell { return m.at(slices.Delete(i, dim, dim+1)) })
	case 4:
		step := 1 + r.IntN(3)
		if sub, ok := view.Subsample(dim, step); ok {
			shape[dim] = intmath.CeilDiv(shape[dim], step)
			return sub, tabulate(shape, func(i []int) cell { i[dim] *= step; return m.at(i) })
		}
	default:
		shape = randomShapeOf(r, len(m.cells))
		if reshaped, ok := view.Reshape(shape...); ok {
			return reshaped, model{shape, m.cells}
		}
	}
	return view, m
}

func randomViews(t *testing.T, check func(r *rand.Rand, g *Graph, view *Tensor, m model)) {
	for seed := range uint64(400) {
		r, g := rand.New(rand.NewPCG(seed, 1)), smallDevice(7)
		view := randomLayout(t, r, g, randomShapeOf(r, []int{24, 35, 48, 60, 72}[seed%5]))
		m := cellsOf(t, view)
		for range 5 {
			view, m = randomStep(t, r, g, view, m)
			check(r, g, view, m)
		}
	}
}

func TestViewChainsAgreeWithIndexModel(t *testing.T) {
	randomViews(t, func(_ *rand.Rand, _ *Graph, view *Tensor, m model) {
		require.Equal(t, m.shape, view.Shape())
		require.True(t, slices.Equal(m.cells, cellsOf(t, view).cells))
		distinct := map[cell]bool{}
		for _, c := range m.cells {
			distinct[c] = true
		}
		if view.IsWritable() {
			require.Len(t, distinct, len(m.cells))
		}
	})
}

func TestZipPairsEveryElementOnce(t *testing.T) {
	randomViews(t, func(r *rand.Rand, g *Graph, view *Tensor, m model) {
		other := randomLayout(t, r, g, m.shape)
		want := map[cell]cell{}
		for i, c := range cellsOf(t, other).cells {
			want[c] = m.cells[i]
		}
		for _, b := range Zip(view, other) {
			b.Reversed().ByRange(1, func(position int, piece Block) {
				eachIndex(piece.Sizes, func(index []int) {
					var pair [2]cell
					for k, v := range piece.Views {
						pair[k] = cell{v.Variable, v.Offset + dot(index, v.Strides)}
					}
					if want[pair[0]] != pair[1] || pair[1].variable.RangeOf(pair[1].offset) != position {
						t.Fatalf("wrong pair %v", pair)
					}
					delete(want, pair[0])
				})
			})
		}
		require.Empty(t, want)
	})
}

func TestCloneIsCompactAndKeepsTiles(t *testing.T) {
	randomViews(t, func(_ *rand.Rand, g *Graph, view *Tensor, m model) {
		clone := g.Clone("clone", tensor.Int8, view)
		seen := map[int]bool{}
		for i, c := range cellsOf(t, clone).cells {
			seen[c.offset] = true
			if c.offset >= c.variable.Len() || c.tile() == Unmapped || view.IsWritable() && c.tile() != m.cells[i].tile() {
				t.Fatalf("element %d of the clone is %v on tile %d", i, c, c.tile())
			}
		}
		require.Len(t, seen, len(m.cells))
		require.True(t, clone.IsWritable())
		require.True(t, g.Clone("again", tensor.Int8, clone).SameLayout(clone))
	})
}

func TestChannelGroupsSurviveReshape(t *testing.T) {
	g := smallDevice(4)
	grouped, ok := g.Variable("x", tensor.Float32, 4, 7, 7, 8).MoveDim(3, 1).Reshape(32, 7, 7)
	require.True(t, ok)
	flat, ok := grouped.Reshape(32 * 49)
	require.True(t, ok)
	require.Equal(t, cellsOf(t, grouped).cells, cellsOf(t, flat).cells)
	_, ok = flat.Reshape(7, 224)
	require.False(t, ok)
}

func TestViewsDoNotGrowWithElements(t *testing.T) {
	g := smallDevice(7)
	huge, err := g.Partitionable("x", tensor.Int8, []int{30_001, 30_001}, []int{7, 3})
	require.NoError(t, err)
	require.Less(t, len(Zip(huge.Transpose(1, 0), g.Linear("y", tensor.Int8, 30_001, 30_001))), 10)
}

func TestMisusedViewsPanicWithTheCause(t *testing.T) {
	x := smallDevice(1).Variable("x", tensor.Float32, 2, 3)
	require.PanicsWithValue(t, "tile: box from [0 1] to [2 4] is outside float32[2 3]", func() { x.Slice(1, 1, 4) })
	require.PanicsWithValue(t, "tile: cannot reshape float32[2 3] to [5]", func() { x.Reshape(5) })
	require.PanicsWithValue(t, "tile: cannot broadcast float32[2 3] to [4 3]", func() { x.Broadcast(4, 3) })
}
