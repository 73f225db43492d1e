package collective_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/collective"
	"github.com/inlay/inlay/tile/engine"
)

// devices has links on which rings meet in the middle, and links on which they go all the way round.
func devices(replicas int) []tile.Target {
	slow := tiletest.Device(5)
	slow.Replicas, slow.Chips = replicas, 2
	prompt := slow
	prompt.LinkSeconds = 0
	return []tile.Target{slow, prompt}
}

// onEach runs build on the last chip of each replica, with that replica's row of values.
func onEach(t *testing.T, target tile.Target, values *tensor.Tensor, build func(g *tile.Graph, x *tile.Tensor) (*tile.Tensor, error)) *tensor.Tensor {
	g := tile.NewGraph(target)
	g.OnChip(target.ChipCount()-1, func() {
		x := g.Linear("x", values.DType(), values.Shape()[1:]...)
		g.LoadPiece(x)
		y, err := build(g, x)
		require.NoError(t, err)
		g.StorePiece(y)
	})
	return tiletest.Run(t, g, values)[0]
}

func TestReductions(t *testing.T) {
	for _, c := range []struct {
		op    collective.Operator
		dtype tensor.DType
		start float64
		fold  func(sum, x, replicas float64) float64
	}{
		{collective.Add, tensor.Float16, 0, func(sum, x, _ float64) float64 { return sum + x }},
		{collective.Add, tensor.Int64, 0, func(sum, x, _ float64) float64 { return sum + x }},
		{collective.Mean, tensor.Float32, 0, func(sum, x, n float64) float64 { return sum + x/n }},
		{collective.Mul, tensor.Float64, 1, func(sum, x, _ float64) float64 { return sum * x }},
		{collective.Min, tensor.Int8, 99, func(sum, x, _ float64) float64 { return min(sum, x) }},
		{collective.Max, tensor.Float32, -99, func(sum, x, _ float64) float64 { return max(sum, x) }},
		{collective.And, tensor.Bool, 1, func(sum, x, _ float64) float64 { return min(sum, x) }},
		{collective.Or, tensor.Bool, 0, func(sum, x, _ float64) float64 { return max(sum, x) }},
		{collective.SquareAdd, tensor.Float32, 0, func(sum, x, _ float64) float64 { return sum + x*x }},
	} {
		for _, replicas := range []int{1, 2, 3, 4, 7} {
			for _, columns := range []int{0, 1, 50} {
				random := o.Reader(o.Random(1, tensor.Float32, replicas, 3, columns))
				values := o.Tabulate(c.dtype, o.Dims(replicas, 3, columns), func(i []int) float64 { return math.Round(3 * random(i...)) })
				at, want := o.Reader(values), make([]float64, 3*columns)
				for i := range want {
					want[i] = c.start
					for k := range replicas {
						want[i] = c.fold(want[i], at(k, i/columns, i%columns), float64(replicas))
					}
				}
				for _, target := range devices(replicas) {
					name := fmt.Sprint("operator ", c.op, " of ", values, " at ", target.LinkSeconds)
					all := onEach(t, target, values, func(g *tile.Graph, x *tile.Tensor) (*tile.Tensor, error) { return collective.AllReduce(g, x, c.op) })
					require.Equal(t, values.Shape(), all.Shape(), name)
					for k := range replicas {
						require.InDeltaSlice(t, want, all.Float64s()[k*len(want):][:len(want)], 1e-6, name)
						require.Equal(t, all.Float64s()[:len(want)], all.Float64s()[k*len(want):][:len(want)], name)
					}
					parts := onEach(t, target, values, func(g *tile.Graph, x *tile.Tensor) (*tile.Tensor, error) { return collective.ReduceScatter(g, x, c.op) })
					require.Less(t, parts.Len(), len(want)+replicas, name)
					require.InDeltaSlice(t, append(want, make([]float64, parts.Len()-len(want))...), parts.Float64s(), 1e-6, name)
				}
			}
		}
	}
}

func TestAllGather(t *testing.T) {
	for _, replicas := range []int{1, 2, 5, 6} {
		values := o.Ramp(tensor.Int32, replicas, 7, 3)
		for _, target := range devices(replicas) {
			got := onEach(t, target, values, collective.AllGather)
			require.Equal(t, o.Dims(replicas, replicas, 7, 3), got.Shape())
			for k := range replicas {
				require.Equal(t, values.Int64s(), got.Int64s()[k*values.Len():][:values.Len()])
			}
		}
	}
}

// A ring of R replicas that sends B bytes both ways over links of rate r takes 2(R-1)(a + B/(2Rr)), where a is an exchange's fixed cost.
func TestALargeAllReduceTakesTheTimeOfARingInBothDirections(t *testing.T) {
	const replicas, bytes = 16, 51_200_000
	target := tile.IPU2()
	target.Replicas = replicas
	g := tile.NewGraph(target)
	_, err := collective.AllReduce(g, g.Linear("gradients", tensor.Float16, bytes/2), collective.Add)
	require.NoError(t, err)
	e, err := engine.Compile(t.Context(), g)
	require.NoError(t, err)
	var p engine.Profile
	require.True(t, p.Rehearse(e))
	var cycles, sent int64
	for _, s := range p.Steps {
		if s.Kind == engine.Link {
			cycles, sent = cycles+s.Cycles, sent+s.LinkBytes
		}
	}
	require.EqualValues(t, 2*bytes/replicas*(replicas-1), sent)
	require.InEpsilon(t, 2*(replicas-1)*(2.5e-6+bytes/(2*replicas*27e9)), float64(cycles)/target.ClockHz, 0.01)
}

func TestRefusals(t *testing.T) {
	g := tile.NewGraph(devices(2)[0])
	x := g.Linear("x", tensor.Int32, 4)
	for _, op := range []collective.Operator{collective.Mean, collective.And, 99} {
		_, err := collective.AllReduce(g, x, op)
		require.ErrorContains(t, err, "cannot combine elements of int32")
	}
	g.If(g.Linear("condition", tensor.Bool), func() {
		_, err := collective.AllReduce(g, x, collective.Add)
		require.NoError(t, err)
	}, func() {})
	_, err := engine.Compile(t.Context(), g)
	require.ErrorContains(t, err, "inside a While or an If")
}
