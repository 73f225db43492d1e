package elementwise_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/engine"
)

// BenchmarkMultiplyAdd computes x*y + y for the ways in which y may broadcast.
func BenchmarkMultiplyAdd(b *testing.B) {
	const repeats = 20
	e, r := expr.Arg(0).Mul(expr.Arg(1)).Add(expr.Arg(1)), rand.New(rand.NewPCG(1, 1))
	for _, shapes := range [][2][]int{
		{{128, 384}, {128, 384}}, {{128, 384}, {1}}, {{128, 384}, {384}}, {{128, 384}, {128, 1}},
		{{3072, 16}, {16}}, {{3072, 16}, {3072, 1}}, {{16384, 3}, {3}}, {{1024, 49}, {1024, 1}},
	} {
		b.Run(fmt.Sprint(shapes), func(b *testing.B) {
			g := tile.NewGraph(tile.Host(1))
			x, y := g.Constant("x", random(b, r, tensor.Float32, shapes[0]...)), g.Constant("y", random(b, r, tensor.Float32, shapes[1]...))
			g.Repeat(repeats, func() { elementwise.Map(g, e, x, y) })
			executable, err := engine.Compile(b.Context(), g)
			require.NoError(b, err)
			device, err := engine.New(*g.Target())
			require.NoError(b, err)
			defer device.Close()
			for b.Loop() {
				run := device.Begin(b.Context(), engine.RunOptions{})
				_, err := run.Execute(executable, nil)
				run.End(true)
				require.NoError(b, err)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*repeats*x.Len()), "ns/element")
		})
	}
}

func BenchmarkAddingAMap(b *testing.B) {
	e, g := expr.Arg(0).Add(expr.Arg(1)), tile.NewGraph(tile.Host(2))
	x, bias := g.Linear("x", tensor.Float32, 1, 20, 384), g.Linear("bias", tensor.Float32, 384)
	for b.Loop() {
		g.Record(func() { elementwise.Map(g, e, x, bias) })
	}
}
