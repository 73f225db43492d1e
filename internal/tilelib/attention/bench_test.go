package attention_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tilelib/attention"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/engine"
)

// A layer is the sizes of one attention of a model.
type layer struct{ keyHeads, group, width, queries, keys, capacity int }

// grow adds the layer, with constants of its own.
func (l layer) grow(g *tile.Graph, cache tensor.DType) {
	noise := func(dtype tensor.DType, shape ...int) *tile.Tensor {
		row := tensortest.Random(1, dtype, 1021).Bytes()
		value, _ := tensor.Zeros(dtype, shape...)
		for rest := value.Bytes(); len(rest) > 0; {
			rest = rest[copy(rest, row):]
		}
		return g.Constant("noise", value)
	}
	p := attention.Problem{
		Q:     noise(tensor.Float32, 1, l.queries, l.keyHeads*l.group, l.width).Transpose(0, 2, 1, 3),
		K:     noise(cache, 1, l.keyHeads, l.capacity, l.width),
		V:     noise(cache, 1, l.keyHeads, l.capacity, l.width),
		Rules: attention.Rules{Scale: 0.125},
	}
	if l.capacity > l.keys {
		p.Causal, p.Lengths = true, g.Constant("length", tensor.Vector(int32(l.keys)))
	}
	g.Keep(attention.Fused(g, p))
}

// runner compiles g, and returns a function that runs it.
func runner(t testing.TB, g *tile.Graph) func() {
	executable, err := engine.Compile(t.Context(), g)
	require.NoError(t, err)
	device, err := engine.New(*g.Target())
	require.NoError(t, err)
	t.Cleanup(device.Close)
	return func() {
		run := device.Begin(t.Context(), engine.RunOptions{})
		_, err := run.Execute(executable, nil)
		run.End(err == nil)
		require.NoError(t, err)
	}
}

// measure reports the quickest of its runs through some layers, which other processes disturb least.
func (l layer) measure(b *testing.B, layers int, cache tensor.DType) {
	g := tile.NewGraph(tile.Host(0))
	for range layers {
		l.grow(g, cache)
	}
	run, best := runner(b, g), time.Hour
	for b.Loop() {
		start := time.Now()
		run()
		best = min(best, time.Since(start))
	}
	scores := l.queries * l.keys
	if l.capacity > l.keys {
		scores -= l.queries * (l.queries - 1) / 2
	}
	nanoseconds := float64(best.Nanoseconds()) / float64(layers)
	b.ReportMetric(nanoseconds/1000, "µs/layer")
	b.ReportMetric(float64(2*l.keyHeads*l.width*cache.Size())*float64(l.keys)/nanoseconds, "GB/s")
	b.ReportMetric(float64(4*l.keyHeads*l.group*l.width)*float64(scores)/nanoseconds, "GFLOP/s")
}

// BenchmarkDecoding takes enough layers that each finds its keys and values in no cache.
func BenchmarkDecoding(b *testing.B) {
	const coldBytes = 200 << 20
	for _, l := range []layer{
		{3, 3, 64, 1, 128, 256}, {3, 3, 64, 1, 2048, 2304}, {3, 3, 64, 4, 2048, 2304}, {2, 7, 64, 1, 2048, 2304}, {1, 4, 256, 1, 2048, 2304},
		{8, 4, 128, 1, 2048, 2304}, {1, 16, 128, 1, 2048, 2304}, {12, 1, 80, 1, 1000, 1024}, {3, 3, 64, 1, 100_000, 1 << 17},
	} {
		for _, cache := range []tensor.DType{tensor.Float32, tensor.Float16} {
			b.Run(fmt.Sprintf("%v/%dx%dx%d/%d_of_%d", cache, l.keyHeads, l.group, l.width, l.queries, l.keys), func(b *testing.B) {
				l.measure(b, 1+coldBytes/(2*l.keyHeads*l.keys*l.width*cache.Size()), cache)
			})
		}
	}
}

// BenchmarkPrompt is causal where a cache has room to spare, and otherwise an encoder.
func BenchmarkPrompt(b *testing.B) {
	for _, l := range []layer{
		{3, 3, 64, 6, 2048, 4096}, {3, 3, 64, 32, 2048, 4096}, {3, 3, 64, 128, 128, 4096}, {3, 3, 64, 128, 2048, 4096}, {3, 3, 64, 512, 512, 4096},
		{3, 3, 64, 512, 8000, 8192}, {8, 4, 128, 128, 2048, 4096},
		{12, 1, 32, 8, 8, 8}, {12, 1, 32, 16, 16, 16}, {12, 1, 32, 128, 128, 128}, {12, 1, 64, 128, 128, 128}, {12, 1, 64, 512, 512, 512}, {6, 1, 64, 1500, 1500, 1500},
	} {
		b.Run(fmt.Sprintf("%dx%dx%d/%d_of_%d", l.keyHeads, l.group, l.width, l.queries, l.keys), func(b *testing.B) {
			l.measure(b, 1+(1<<21)/(l.keyHeads*l.group*l.queries*max(l.keys, 128)), tensor.Float32)
		})
	}
}
