package engine_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
	"github.com/inlay/inlay/tile/engine"
)

// layers is a chain of products of which every three share a bias. copied counts the weights that have been packed.
func layers(t testing.TB, target tile.Target, count, rows, width int, copied *atomic.Int32) (g *tile.Graph, input *tensor.Tensor) {
	g = tile.NewGraph(target)
	plan, err := conv.NewPlan(&target, conv.Params{InputType: tensor.Int32, Batch: rows, Groups: 1, InChannels: width, OutChannels: width}, conv.Options{})
	require.NoError(t, err)
	x := plan.CreateInput(g, "x")
	g.Load(x)
	input, value := ramp(x.Shape()...), ramp(plan.CreateWeights(g, "shape").Shape()...)
	var bias *tile.Tensor
	for i := range count {
		if i%3 == 0 {
			bias = g.Constant("bias", ramp(width))
		}
		weights := plan.CreateWeights(g, "weights")
		g.InitializeLater(weights, value, func() { copied.Add(1) })
		x, err = plan.Convolution(g, x, weights, conv.Tail{Bias: bias})
		require.NoError(t, err)
	}
	g.Store(g.Contiguous(x))
	return g, input
}

func TestOnlyARunPacksWeightsAndItCountsAsTheRehearsalDid(t *testing.T) {
	var copied atomic.Int32
	target := tiletest.Device(13)
	target.Threads = 4
	g, input := layers(t, target, 3, 10, 48, &copied)
	device, e := start(t, g)
	var rehearsed engine.Profile
	require.True(t, rehearsed.Rehearse(e))
	require.Zero(t, copied.Load())

	// This program is compiled on one thread, from vertices that were all made beforehand.
	target.Threads = 1
	whole, _ := layers(t, target, 3, 10, 48, new(atomic.Int32))
	whole.Program()
	_, other := start(t, whole)
	for _, e := range []*engine.Executable{e, other} {
		var ran engine.Profile
		run := device.Begin(t.Context(), engine.RunOptions{Profile: &ran})
		_, err := run.Execute(e, []*tensor.Tensor{input})
		run.End(true)
		require.NoError(t, err)
		for i := range ran.Steps {
			ran.Steps[i].Time = 0
		}
		require.Equal(t, rehearsed.Steps, ran.Steps)
		require.Equal(t, rehearsed.Memory, ran.Memory)
		require.Equal(t, rehearsed.Computing, ran.Computing)
	}
	require.EqualValues(t, 3, copied.Load())
}

func TestFirstRunsMayBeCancelledAndMayOverlap(t *testing.T) {
	var copied atomic.Int32
	onHost, input := layers(t, tile.Host(1), 3, 10, 48, new(atomic.Int32))
	want := ints(tiletest.Run(t, onHost, input)[0])
	g, _ := layers(t, tiletest.Device(13), 3, 10, 48, &copied)
	device, e := start(t, g)
	for asked := range int32(4) {
		_, err := device.Run(&cancelledLater{t.Context(), asked}, e, nil, input)
		require.ErrorIs(t, err, context.Canceled)
	}
	var runs sync.WaitGroup
	for range 4 {
		runs.Go(func() {
			out, err := device.Run(t.Context(), e, nil, input)
			if assert.NoError(t, err) {
				assert.Equal(t, want, ints(out[0]))
			}
		})
	}
	runs.Wait()
	require.EqualValues(t, 3, copied.Load())
}

func TestEqualLayersCountAsTheyWouldOneByOne(t *testing.T) {
	profile := func(areAlike bool) (*engine.Profile, map[*tile.ComputeSet]tile.Twin) {
		g, _ := layers(t, tiletest.Device(13), 5, 10, 48, new(atomic.Int32))
		if !areAlike {
			// A graph knows the likenesses only of the sets that it made itself.
			program := g.Program()
			copied := tile.NewGraph(*g.Target())
			copied.Load(g.Inputs()[0])
			copied.Add(program[1 : len(program)-1])
			copied.Store(g.Outputs()[0])
			g = copied
		}
		_, e := start(t, g)
		p := new(engine.Profile)
		require.True(t, p.Rehearse(e))
		for i := range p.Steps {
			p.Steps[i].Scope = nil
		}
		return p, g.Twins()
	}
	together, twins := profile(true)
	apart, none := profile(false)
	kinds := map[int]bool{}
	for _, twin := range twins {
		kinds[twin.Kind] = true
	}
	require.Less(t, len(kinds), len(twins))
	require.Empty(t, none)
	require.Equal(t, apart.Steps, together.Steps)
	require.Equal(t, apart.Memory, together.Memory)
}

func TestCopiesCountTogetherAsTheyWouldAlone(t *testing.T) {
	target := tiletest.Device(4)
	// Each copy but the last differs from the first in one way.
	copies := []struct {
		dtype      tensor.DType
		tile       int
		transposed bool
	}{{tensor.Float32, 1, false}, {tensor.Uint8, 1, false}, {tensor.Float32, 0, false}, {tensor.Uint8, 1, true}, {tensor.Float32, 1, false}}
	costs := func(first, end int) (costs [][2]int64) {
		g := tile.NewGraph(target)
		for _, c := range copies[first:end] {
			dst, src := g.Variable("dst", c.dtype, 16, 16), g.Variable("src", c.dtype, 16, 16)
			g.Map(dst, c.tile)
			g.Map(src, 0)
			if c.transposed {
				src = src.Transpose(1, 0)
			}
			g.Copy(dst, src)
		}
		_, e := start(t, g)
		p := new(engine.Profile)
		require.True(t, p.Rehearse(e))
		for _, s := range p.Steps {
			costs = append(costs, [2]int64{s.Cycles, s.Bytes})
		}
		return costs
	}
	var alone [][2]int64
	for i := range copies {
		alone = append(alone, costs(i, i+1)...)
	}
	require.Len(t, alone, len(copies))
	require.Equal(t, alone, costs(0, len(copies)))
}

func TestARunRefusesSetsThatWereWronglyCalledAlike(t *testing.T) {
	g := tile.NewGraph(tiletest.Device(2))
	for _, scratch := range []int{8, 800} {
		set := g.Compute("idle")
		set.Add(0, idle{}, tile.Scratch(scratch))
		set.Like("the same")
	}
	device, e := start(t, g)
	_, err := device.Run(t.Context(), e, nil)
	require.ErrorContains(t, err, `the vertices of compute set "idle" are not those that were compiled`)
}

// BenchmarkProfileOnTiles grows and counts 48 products of a transformer's size on an ipu2.
func BenchmarkProfileOnTiles(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		g, _ := layers(b, tile.IPU2(), 48, 2048, 768, new(atomic.Int32))
		e, err := engine.Compile(b.Context(), g)
		require.NoError(b, err)
		require.True(b, new(engine.Profile).Rehearse(e))
	}
}
