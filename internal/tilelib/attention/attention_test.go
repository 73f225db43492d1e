package attention_test

import (
	"context"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tilelib/attention"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/engine"
)

const heads, width = 12, 64

// decoder lays a problem out as a model does: heads split from a projection, and
// joined to a cache. Each head of keys is repeated for a group of queries.
func decoder(g *tile.Graph, queries, past, group int) attention.Problem {
	zeros := func(shape ...int) *tile.Tensor {
		value, _ := tensor.Zeros(tensor.Float32, shape...)
		return g.Constant("zeros", value)
	}
	projected := func(heads int) *tile.Tensor { return zeros(1, queries, heads, width).Transpose(0, 2, 1, 3) }
	cached := func() *tile.Tensor {
		t := tile.Concat(2, zeros(1, heads/group, past, width), projected(heads/group))
		return g.Reshape(t.Unsqueeze(2).Broadcast(1, heads/group, group, past+queries, width), 1, heads, past+queries, width)
	}
	return attention.Problem{Q: projected(heads), K: cached(), V: cached(), Bias: zeros(past + queries), Rules: attention.Rules{Scale: 1}}
}

func TestNothingIsCopied(t *testing.T) {
	for _, sizes := range [][3]int{{128, 0, 1}, {1, 500, 1}, {1, 500, 4}, {7, 30, 3}} {
		g := tile.NewGraph(tile.Host(2))
		out := attention.Fused(g, decoder(g, sizes[0], sizes[1], sizes[2]))
		require.True(t, out.Transpose(0, 2, 1, 3).IsContiguous())
		for _, step := range g.Program() {
			require.IsType(t, &tile.ComputeSet{}, step)
		}
		for _, v := range g.Program()[0].(*tile.ComputeSet).Vertices {
			for i, c := range v.Connections {
				if c.Tensor != nil && c.Tensor.Len() > 0 {
					view, plain := c.Tensor.Strided()
					require.True(t, plain && view.Strides[3] == 1, "operand %d for sizes %v", i, sizes)
				}
			}
		}
	}
}

// The one vertex would take a minute.
func TestLinearNoticesADeadline(t *testing.T) {
	g := tile.NewGraph(tile.Host(1))
	x := g.Constant("ones", tensor.Vector(slices.Repeat([]float32{1}, 1<<11)...)).Broadcast(1, 1, 1<<19, 1<<11)
	value := x.Slice(3, 0, 1<<5)
	_, state := attention.Linear(g, attention.Recurrence{Q: x, K: x, V: value, State: value.Slice(2, 0, 1), Decay: x, Beta: x.Slice(3, 0, 1), Scale: 1})
	g.Keep(state)
	executable, err := engine.Compile(t.Context(), g)
	require.NoError(t, err)
	device, err := engine.New(*g.Target())
	require.NoError(t, err)
	defer device.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	start, run := time.Now(), device.Begin(ctx, engine.RunOptions{})
	_, err = run.Execute(executable, nil)
	run.End(false)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.Less(t, time.Since(start), 10*time.Second)
}

// solve runs a layer on a cache that has NaN after its keys.
func (l layer) solve(t *testing.T) *tensor.Tensor {
	g := tile.NewGraph(tile.Host(2))
	cache := func(phase float64) *tile.Tensor {
		return g.Constant("cache", tensortest.Tabulate(tensor.Float32, []int{1, l.keyHeads, l.capacity, l.width}, func(i []int) float64 {
			if i[2] >= l.keys {
				return math.NaN()
			}
			return math.Sin(phase + float64(i[1]+i[2]*i[2]+i[3]*i[2]))
		}))
	}
	q := g.Constant("q", tensortest.Random(1, tensor.Float32, 1, l.keyHeads*l.group, l.queries, l.width))
	g.Store(attention.Fused(g, attention.Problem{Q: q, K: cache(0), V: cache(1), Lengths: g.Constant("length", tensor.Vector(int32(l.keys))),
		Rules: attention.Rules{Scale: 1, Causal: true}}))
	return tiletest.Run(t, g)[0]
}

func TestCapacityDoesNotChangeTheResult(t *testing.T) {
	for _, l := range []layer{{3, 3, 16, 1, 255, 255}, {1, 16, 16, 2, 1030, 1031}, {1, 2, 64, 60, 600, 600}} {
		want := l.solve(t)
		l.capacity *= 5
		require.Equal(t, want.Bytes(), l.solve(t).Bytes(), "%+v", l)
	}
}

func TestVerticesAllocateNothing(t *testing.T) {
	allocations := func(layers ...layer) float64 {
		g := tile.NewGraph(tile.Host(1))
		for _, l := range layers {
			l.grow(g, tensor.Float32)
			l.grow(g, tensor.Float16)
		}
		return testing.AllocsPerRun(5, runner(t, g))
	}
	decoding, prompt := layer{3, 3, 20, 1, 300, 400}, layer{2, 2, 128, 60, 300, 400}
	require.Equal(t, allocations(decoding), allocations(decoding, decoding, prompt))
}
