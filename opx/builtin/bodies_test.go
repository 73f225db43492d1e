package builtin_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func subgraphOf(b *onnx.Builder, inputs int, viaFallback bool, compute bodyFunc) *onnx.Builder {
	body := b.Subgraph()
	bodyOf(inputs, viaFallback, compute)(body)
	return body
}

func addLoop(b *onnx.Builder, trips, x string, step func(b *onnx.Builder, x string) string) string {
	body := subgraphOf(b, 3, false, func(b *onnx.Builder, in []string) []string { return []string{in[1], step(b, in[2])} })
	return b.Node("Loop", onnx.Attributes{"body": body}, trips, "", x)
}

func addIf(b *onnx.Builder, condition string, then, otherwise func(b *onnx.Builder) string) string {
	branch := func(give func(*onnx.Builder) string) *onnx.Builder {
		return subgraphOf(b, 0, false, func(b *onnx.Builder, _ []string) []string { return []string{give(b)} })
	}
	return b.Node("If", onnx.Attributes{"then_branch": branch(then), "else_branch": branch(otherwise)}, condition)
}

func unaryOf(op, x string) func(*onnx.Builder) string {
	return func(b *onnx.Builder) string { return b.Node(op, nil, x) }
}

// openAndProfile runs a model under a profile, and again for its outputs.
func openAndProfile(t *testing.T, b *onnx.Builder, options devicex.Options, inputs ...tensor.Value) (*devicex.Devicex, *devicex.Profile, []tensor.Value) {
	d, err := modeltest.Open(t, b, options)
	require.NoError(t, err)
	profile := &devicex.Profile{}
	_, err = d.Run(t.Context(), inputs, devicex.RunOptions{Profile: profile})
	require.NoError(t, err)
	outputs, err := d.Run(t.Context(), inputs, devicex.RunOptions{})
	require.NoError(t, err)
	return d, profile, outputs
}

func TestNestedBodiesStayOnTheDevice(t *testing.T) {
	b := onnx.NewBuilder()
	n, flag, x := b.Input("n", tensor.Int64), b.Input("flag", tensor.Bool), b.Input("x", tensor.Float32, "size")
	b.OutputOf(addLoop(b, n, x, func(b *onnx.Builder, outer string) string {
		return addIf(b, flag, func(b *onnx.Builder) string {
			return addLoop(b, n, outer, func(b *onnx.Builder, inner string) string { return b.Node("Add", nil, inner, x) })
		}, unaryOf("Neg", outer))
	}), nil)
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		for flag, want := range map[bool][]float64{true: {10, 20}, false: {-1, -2}} {
			_, profile, got := openAndProfile(t, b, devicex.Options{Target: target}, tensor.Scalar[int64](3), tensor.Scalar(flag), tensor.Vector[float32](1, 2))
			require.Equal(t, want, got[0].(*tensor.Tensor).Float64s())
			require.Equal(t, 1, profile.Segments)
		}
	})
}

func TestIfOnAShapeGrowsOneBranch(t *testing.T) {
	b := onnx.NewBuilder()
	x := b.Input("x", tensor.Float32, "rows", 2)
	single := b.Node("Equal", nil, b.Node("Size", nil, x), b.Initializer("two", tensor.Scalar[int64](2)))
	squeeze := func(b *onnx.Builder) string { return b.Node("Squeeze", nil, x, b.Initializer("axes", o.I64(0))) }
	b.OutputOf(b.Node("Abs", nil, addIf(b, single, squeeze, unaryOf("Neg", x))), nil)
	d, err := modeltest.Open(t, b, devicex.Options{Target: tile.Host(1)})
	require.NoError(t, err)
	for rows, shape := range map[int][]int{1: {2}, 3: {3, 2}} {
		var profile devicex.Profile
		got, err := d.Run(t.Context(), o.Values(o.Ramp(tensor.Float32, rows, 2)), devicex.RunOptions{Profile: &profile})
		require.NoError(t, err)
		require.NoError(t, compare.Values(got[0], o.Ramp(tensor.Float32, shape...), compare.Tolerance{}))
		require.Equal(t, 1, profile.Segments)
	}
}

func TestConstantIfIsInlined(t *testing.T) {
	b := onnx.NewBuilder()
	x, nan := b.Input("x", tensor.Float32, 2), b.Node("IsNaN", nil, b.Initializer("one", tensor.Scalar[float32](1)))
	b.OutputOf(addIf(b, nan, unaryOf("Exp", x), func(b *onnx.Builder) string {
		return addIf(b, b.Node("Not", nil, nan), unaryOf("Neg", x), unaryOf("Exp", x))
	}), nil)
	d, _, got := openAndProfile(t, b, devicex.Options{Target: tile.Host(1)}, tensor.Vector[float32](1, 2))
	require.Equal(t, []float64{-1, -2}, got[0].(*tensor.Tensor).Float64s())
	require.Len(t, d.Graph().Nodes, 1)
	require.Equal(t, "Neg", d.Graph().Nodes[0].Op.Type().Name)
}

func TestBodiesAreDescribedAndFused(t *testing.T) {
	b := onnx.NewBuilder()
	n, x := b.Input("n", tensor.Int64), b.Input("x", tensor.Float32, "rows", 4)
	b.OutputOf(addLoop(b, n, x, func(b *onnx.Builder, x string) string { return b.Node("Neg", nil, b.Node("Exp", nil, x)) }), nil)
	b.OutputOf(addLoop(b, n, x, func(b *onnx.Builder, x string) string { return b.Node("Concat", onnx.Attributes{"axis": 0}, x, x) }), nil)
	list := addLoop(b, n, b.Node("SequenceEmpty", nil), func(b *onnx.Builder, list string) string { return b.Node("SequenceInsert", nil, list, x) })
	b.OutputOf(b.Node("ConcatFromSequence", onnx.Attributes{"axis": 0}, list), nil)
	d, err := modeltest.Open(t, b, devicex.Options{Target: tile.Host(1)})
	require.NoError(t, err)
	outputs := d.Graph().Outputs
	require.Equal(t, "float32[rows 4]", outputs[0].Info.String())
	require.Len(t, outputs[0].Producer.Op.(ir.Nester).Bodies()[0].Nodes, 1)
	for _, grown := range outputs[1:] {
		require.Equal(t, 2, grown.Info.Rank())
		require.False(t, grown.Info.Shape[0].Equal(ir.Symbol("rows")))
		require.True(t, grown.Info.Shape[1].Is(4))
	}
}

func TestCreatorsAreFoundThroughBodies(t *testing.T) {
	type use func(b *onnx.Builder, x string) string
	nesters := map[string]func(b *onnx.Builder, x string, inside use) string{
		"Loop": func(b *onnx.Builder, x string, inside use) string {
			return addLoop(b, b.Initializer("once", tensor.Scalar[int64](1)), x, inside)
		},
		"If": func(b *onnx.Builder, x string, inside use) string {
			return addIf(b, "flag", func(b *onnx.Builder) string { return inside(b, x) }, unaryOf("Abs", x))
		},
		"Call": func(b *onnx.Builder, x string, inside use) string {
			callee := subgraphOf(b, 1, false, func(b *onnx.Builder, in []string) []string { return []string{inside(b, in[0])} })
			return b.Node("ai.graphcore.Call", onnx.Attributes{"callee": callee}, x)
		},
	}
	product := func(b *onnx.Builder, x string) string { return b.Node("MatMul", nil, x, "w") }
	turn := func(b *onnx.Builder, x string) string { return b.Node("Transpose", nil, x) }
	x, w := o.Random(1, tensor.Float32, 24, 24), o.Random(2, tensor.Float32, 24, 24)
	for name, nest := range nesters {
		for place, order := range map[string][2]use{"inside": {product, turn}, "beyond": {turn, product}} {
			model := func(nest func(*onnx.Builder, string, use) string) *onnx.Builder {
				b := onnx.NewBuilder()
				b.Input("flag", tensor.Bool)
				b.Input("w", tensor.Float32, 24, 24)
				b.OutputOf(order[1](b, nest(b, b.Input("x", tensor.Float32, 24, 24), order[0])), nil)
				return b
			}
			t.Run(name+" "+place, func(t *testing.T) {
				options, inputs := devicex.Options{Target: tiletest.Device(7)}, o.Values(tensor.Scalar(true), w, x)
				_, profile, got := openAndProfile(t, model(nest), options, inputs...)
				_, _, want := openAndProfile(t, model(func(b *onnx.Builder, x string, inside use) string { return inside(b, x) }), options, inputs...)
				require.NoError(t, compare.Values(got[0], want[0], compare.Tolerance{Absolute: 1e-5}))
				require.Equal(t, map[string][]string{"x": {"MatMul"}, "w": {"MatMul"}}, creatorsIn(profile))
			})
		}
	}
}

// creatorsIn lists the operators that laid out each value, each time that it was created.
func creatorsIn(profile *devicex.Profile) map[string][]string {
	creators := map[string][]string{}
	for _, creation := range profile.Creations {
		for _, claim := range creation.Claims {
			if claim.Elements == creation.Elements {
				creators[creation.Value] = append(creators[creation.Value], claim.Node.Op.Type().Name)
			}
		}
	}
	return creators
}

func TestAWeightPassedToALoopIsPackedOnce(t *testing.T) {
	for _, disabled := range [][]string{nil, {"bodies"}} {
		b := onnx.NewBuilder()
		body := subgraphOf(b, 4, false, func(b *onnx.Builder, in []string) []string {
			return []string{in[1], b.Node("MatMul", nil, in[2], in[3]), b.Node("Identity", nil, in[3])}
		})
		w := o.Tabulate(tensor.Float32, o.Dims(32, 32), func([]int) float64 { return 1.0 / 16 })
		b.OutputOf(b.Node("Loop", onnx.Attributes{"body": body}, b.Input("n", tensor.Int64), "", b.Input("x", tensor.Float32, 1, 32), b.Initializer("w", w)), nil)
		options := devicex.Options{Target: tiletest.Device(7), Passes: ir.PassOptions{Disable: disabled}}
		_, profile, got := openAndProfile(t, b, options, tensor.Scalar[int64](20), o.Ramp(tensor.Float32, 1, 32))
		require.Equal(t, float64(31<<19), got[0].(*tensor.Tensor).Float64s()[0])
		_, exchanged := tiletest.Cost(&profile.Profile)
		require.Less(t, exchanged, int64(20*len(w.Bytes())/2), "the weight moves in every iteration")
		require.Len(t, creatorsIn(profile), 2)
	}
}

func endlessLoop(viaFallback bool, outputs ...string) *onnx.Builder {
	b := onnx.NewBuilder()
	body := subgraphOf(b, 3, viaFallback, func(b *onnx.Builder, in []string) []string {
		return []string{in[1], b.Node("Neg", nil, in[2]), in[2]}
	})
	b.NodeTo(outputs, "Loop", onnx.Attributes{"body": body}, "", b.Input("go", tensor.Bool), b.Input("x", tensor.Float32, 2))
	b.OutputOf(outputs[len(outputs)-1], nil)
	return b
}

func TestAnEndlessLoopStopsWhenCancelled(t *testing.T) {
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		for _, viaFallback := range []bool{false, true} {
			x := tensor.Vector[float32](1, 2)
			d, profile, _ := openAndProfile(t, endlessLoop(viaFallback, "last"), devicex.Options{Target: target}, tensor.Scalar(false), x)
			require.Equal(t, viaFallback, len(profile.Fallbacks) > 0)
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			_, err := d.Run(ctx, o.Values(tensor.Scalar(true), x), devicex.RunOptions{})
			cancel()
			require.ErrorIs(t, err, context.DeadlineExceeded)
			got, err := d.Run(t.Context(), o.Values(tensor.Scalar(false), x), devicex.RunOptions{})
			require.NoError(t, err)
			require.Equal(t, []float64{1, 2}, got[0].(*tensor.Tensor).Float64s())
		}
	})
}

func TestAnEndlessScanOutputMeetsTheMemoryLimit(t *testing.T) {
	options := devicex.Options{Target: tile.Host(1), MemoryLimit: 1 << 16}
	_, err := modeltest.Run(t, endlessLoop(false, "last", "all"), options, tensor.Scalar(true), tensor.Vector[float32](1, 2))
	var limit *devicex.LimitError
	require.ErrorAs(t, err, &limit)
}

func TestALoopWithoutControlsStopsWhenCancelled(t *testing.T) {
	b := onnx.NewBuilder()
	b.OutputOf(addLoop(b, "", b.Input("x", tensor.Float32), func(_ *onnx.Builder, x string) string { return x }), nil)
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		d, err := modeltest.Open(t, b, devicex.Options{Target: target})
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		_, err = d.Run(ctx, o.Values(tensor.Scalar[float32](1)), devicex.RunOptions{})
		require.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

// Each level widens its carried value, which would take time exponential in the depth if every level searched again.
func TestDeeplyNestedLoops(t *testing.T) {
	b := onnx.NewBuilder()
	n := b.Input("n", tensor.Int64)
	var nest func(b *onnx.Builder, x string, depth int) string
	nest = func(b *onnx.Builder, x string, depth int) string {
		if depth == 0 {
			return b.Node("Concat", onnx.Attributes{"axis": 0}, x, x)
		}
		return addLoop(b, n, x, func(b *onnx.Builder, x string) string { return nest(b, x, depth-1) })
	}
	b.OutputOf(nest(b, b.Input("x", tensor.Float32, 1), 28), nil)
	got, err := modeltest.Run(t, b, devicex.Options{Target: tile.Host(1)}, tensor.Scalar[int64](1), tensor.Vector[float32](3))
	require.NoError(t, err)
	require.Equal(t, []float64{3, 3}, got[0].(*tensor.Tensor).Float64s())
}
