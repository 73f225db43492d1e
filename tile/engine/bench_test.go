package engine_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/engine"
)

// atTwoSizes shows how time grows. Ten times the size should take at most 15 times as long.
func atTwoSizes(b *testing.B, size int, run func(b *testing.B, target tile.Target, n int)) {
	for _, target := range []tile.Target{tile.Host(1), tile.IPU2()} {
		for _, n := range []int{size, 10 * size} {
			b.Run(fmt.Sprintf("%s/%d", target.Name, n), func(b *testing.B) { run(b, target, n) })
		}
	}
}

func compile(tb testing.TB, g *tile.Graph) *engine.Executable {
	e, err := engine.Compile(tb.Context(), g)
	require.NoError(tb, err)
	return e
}

// crowd returns values of several sizes, all on one tile, and each made in a loop of its own.
func crowd(g *tile.Graph, n int) []*tile.Tensor {
	x, values := g.Constant("x", ramp(12)), make([]*tile.Tensor, n)
	for i := range values {
		g.Repeat(1, func() { values[i] = g.Duplicate("value", x.Slice(0, 0, 1+i*7%12)) })
	}
	return values
}

func BenchmarkFanIn(b *testing.B) {
	atTwoSizes(b, 1000, func(b *testing.B, target tile.Target, n int) {
		for b.Loop() {
			g := tile.NewGraph(target)
			g.Store(tile.Concat(0, crowd(g, n)...))
			compile(b, g)
		}
	})
}

func BenchmarkOutputs(b *testing.B) {
	atTwoSizes(b, 1000, func(b *testing.B, target tile.Target, n int) {
		g := tile.NewGraph(target)
		for _, value := range crowd(g, n) {
			g.Store(value)
		}
		device, executable := start(b, g)
		for b.Loop() {
			_, err := device.Run(b.Context(), executable, nil)
			require.NoError(b, err)
		}
	})
}

// chain returns segments that each store a constant of their own, and one that they share.
func chain(tb testing.TB, target tile.Target, n int) []*engine.Executable {
	shared, next := tile.NewGraph(target).Constant("shared", ramp(4)), engine.Compile
	executables := make([]*engine.Executable, n)
	for i := range executables {
		g := tile.NewGraph(target)
		g.Store(tile.Concat(0, shared, g.Constant("own", ramp(4))))
		e, err := next(tb.Context(), g)
		require.NoError(tb, err)
		executables[i], next = e, e.Continue
	}
	return executables
}

func BenchmarkChain(b *testing.B) {
	atTwoSizes(b, 300, func(b *testing.B, target tile.Target, n int) {
		device, _ := start(b, tile.NewGraph(target))
		for b.Loop() {
			run := device.Begin(b.Context(), engine.RunOptions{Profile: &engine.Profile{}})
			for _, e := range chain(b, target, n) {
				_, err := run.Execute(e, nil)
				require.NoError(b, err)
			}
			run.End(true)
		}
	})
}

// BenchmarkNested is what a fallback loop pays in each iteration.
func BenchmarkNested(b *testing.B) {
	g := tile.NewGraph(tile.Host(2))
	x := g.Linear("x", tensor.Int32, 4)
	g.Load(x)
	y := g.Duplicate("y", x)
	addTo(g, y.Unsqueeze(0), x.Unsqueeze(0))
	g.Store(y)
	device, executable := start(b, g)
	outer := device.Begin(b.Context(), engine.RunOptions{})
	defer outer.End(true)
	inputs, outputs := []*tensor.Tensor{ramp(4)}, []*tensor.Tensor{ramp(4)}
	b.ReportAllocs()
	for b.Loop() {
		run := outer.Nested()
		if err := run.ExecuteInto(executable, inputs, outputs); err != nil {
			b.Fatal(err)
		}
		run.End(true)
	}
}

// idle claims enough work to be shared among threads, and does none.
type idle struct{}

func (idle) Run([]tile.Operand) error                { return nil }
func (idle) Cycles(*tile.Target, []tile.Operand) int { return 1 << 20 }

// BenchmarkSharedStep measures what the engine adds to a step on two threads.
func BenchmarkSharedStep(b *testing.B) {
	const steps = 1000
	for _, vertices := range []int{2, 8} {
		b.Run(fmt.Sprint(vertices, " vertices"), func(b *testing.B) {
			g := tile.NewGraph(tile.Host(2))
			x := tile.In(g.Variable("x", tensor.Float32, 16))
			for range steps {
				set := g.Compute("step")
				for i := range vertices {
					set.Add(i, idle{}, x, x, x, x, x, x)
				}
			}
			executable := compile(b, g)
			device, err := engine.New(*g.Target())
			require.NoError(b, err)
			defer device.Close()
			for b.Loop() {
				run := device.Begin(b.Context(), engine.RunOptions{})
				_, err = run.Execute(executable, nil)
				run.End(true)
			}
			require.NoError(b, err)
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*steps), "ns/step")
		})
	}
}
