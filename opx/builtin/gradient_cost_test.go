package builtin_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/passes"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// backwardOf compiles a model whose one output is replaced by the gradient of its first input. The seed is a last input.
func backwardOf(t *testing.T, b *onnx.Builder, target tile.Target) *devicex.Devicex {
	return compileBackward(t, graphOf(t, b), target, false)
}

func graphOf(t *testing.T, b *onnx.Builder) *ir.Graph {
	data, err := b.Bytes()
	require.NoError(t, err)
	model, err := onnx.FromBytes(data, onnx.Limits{})
	require.NoError(t, err)
	g, err := model.Graph(t.Context(), onnx.GraphOptions{})
	require.NoError(t, err)
	return g
}

func compileBackward(t *testing.T, g *ir.Graph, target tile.Target, recompute bool) *devicex.Devicex {
	seed := g.AddInput("seed", g.Outputs[0].Info)
	var err error
	g.Outputs, err = passes.Differentiate(t.Context(), g, passes.Derivative{Seed: seed, For: g.Inputs[:1], Recompute: recompute})
	require.NoError(t, err)
	d, err := devicex.New(t.Context(), g, devicex.Options{Target: target, Poison: true, Passes: ir.PassOptions{Verify: true}})
	require.NoError(t, err)
	t.Cleanup(d.Close)
	return d
}

func nodesNamed(g *ir.Graph, names ...string) []*ir.Node {
	return slices.DeleteFunc(slices.Clone(g.Nodes), func(n *ir.Node) bool { return !slices.Contains(names, n.Op.Type().Name) })
}

func TestTheGradientOfAnActivationIsOnePass(t *testing.T) {
	// Those of the first group read their output, or Swish its sigmoid, which is a node of its own.
	for nodes, names := range map[int][]string{2: {"Relu", "LeakyRelu", "Sigmoid", "Tanh", "HardSigmoid", "Swish"}, 1: {"Gelu", "HardSwish", "Elu", "Softplus"}} {
		for _, name := range names {
			b := onnx.NewBuilder()
			b.OutputOf(b.Node(name, nil, b.Input("x", tensor.Float32, 8, 40)), nil)
			g := backwardOf(t, b, tile.Host(1)).Graph()
			require.LessOrEqual(t, len(g.Nodes), nodes, "%v", g)
		}
	}
}

func TestTheGradientOfASharedMatrixIsOneProduct(t *testing.T) {
	for _, onTheLeft := range []bool{false, true} {
		b := onnx.NewBuilder()
		operands := []string{b.Input("w", tensor.Float32, 6, 6), b.Input("x", tensor.Float32, 4, 3, 6, 6)}
		if !onTheLeft {
			slices.Reverse(operands)
		}
		b.OutputOf(b.Node("MatMul", nil, operands...), nil)
		g := backwardOf(t, b, tile.Host(1)).Graph()
		products := nodesNamed(g, "MatMul", "SumTo", "ReduceSum")
		require.Len(t, products, 1, "%v", g)
		require.Equal(t, ir.Dims(6, 6), products[0].Outputs[0].Info.Shape)
	}
}

// The windows overlap, whatever noOverlap says.
func TestTheSlicesOfATensorShareOneGradient(t *testing.T) {
	const rows, width = 12, 50
	takes := map[string]func(b *onnx.Builder, x string, first int64) string{
		"DynamicAdd": func(b *onnx.Builder, x string, first int64) string {
			attrs := onnx.Attributes{"axes": []int{0}, "sizes": []int{2}, "noOverlap": 1}
			return b.Node("ai.graphcore.DynamicSlice", attrs, x, b.Initializer(fmt.Sprint("at", first), o.I64(first)))
		},
		"SliceAdd": func(b *onnx.Builder, x string, first int64) string {
			return b.Node("Slice", nil, x, b.Initializer(fmt.Sprint("from", first), o.I64(first)), b.Initializer(fmt.Sprint("to", first), o.I64(first+2)))
		},
		"GatherAdd": func(b *onnx.Builder, x string, first int64) string {
			return b.Node("Gather", nil, x, b.Initializer(fmt.Sprint("at", first), o.I64(first, first+1)))
		},
	}
	seed := floats(1, 2, width)
	at := o.Reader(seed)
	want := o.Tabulate(tensor.Float32, o.Dims(rows, width), func(i []int) float64 {
		return oneIf(i[0] < rows-1)*at(0, i[1]) + oneIf(i[0] > 0)*at(1, i[1])
	})
	for adder, take := range takes {
		b := onnx.NewBuilder()
		x := b.Input("x", tensor.Float32, rows, width)
		var windows []string
		for first := range int64(rows - 1) {
			windows = append(windows, take(b, x, first))
		}
		b.OutputOf(b.Node("Sum", nil, windows...), nil)
		tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
			d := backwardOf(t, b, target)
			adds := nodesNamed(d.Graph(), adder, "Add")
			require.Len(t, adds, rows-1)
			for _, n := range adds[1:] {
				require.Same(t, n.Inputs[0], n.Overwrites, "%v", d.Graph())
			}
			got, err := d.Run(t.Context(), o.Values(ramp(rows, width), seed), devicex.RunOptions{})
			require.NoError(t, err)
			require.NoError(t, compare.Values(got[0], want, compare.Tolerance{}))
		})
	}
}

// The table is larger than a tile.
func TestTheGradientOfAnEmbeddingHasTheSameBitsEverywhere(t *testing.T) {
	const rows, width, tokens = 3000, 96, 2048
	b := onnx.NewBuilder()
	b.OutputOf(b.Node("Gather", nil, b.Input("table", tensor.Float32, rows, width), b.Input("ids", tensor.Int64, tokens)), nil)
	ids := o.Tabulate(tensor.Int64, o.Dims(tokens), func(i []int) float64 { return float64(i[0] * i[0] % rows) })
	seed, sums := floats(1, tokens, width), make([]float32, rows*width)
	terms, _ := tensor.Data[float32](seed)
	for token, id := range ids.Int64s() {
		for i, term := range terms[token*width:][:width] {
			sums[int(id)*width+i] += term
		}
	}
	for _, target := range []tile.Target{tile.Host(1), tile.Host(2), tile.Host(7), tiletest.Device(7), tiletest.Device(64)} {
		got, err := backwardOf(t, b, target).Run(t.Context(), o.Values(ramp(rows, width), ids, seed), devicex.RunOptions{})
		require.NoError(t, err)
		require.NoError(t, compare.Values(got[0], o.Shaped(o.Dims(rows, width), sums...), compare.Tolerance{}))
	}
}

func TestAFrozenConvolutionCostsNoWeightGradient(t *testing.T) {
	for _, op := range []string{"Conv", "ConvTranspose"} {
		b := onnx.NewBuilder()
		b.OutputOf(b.Node(op, nil, b.Input("x", tensor.Float32, 1, 2, 5), b.Input("w", tensor.Float32, 2, 2, 3), b.Input("bias", tensor.Float32, 2)), nil)
		g := graphOf(t, b)
		_, err := passes.Differentiate(t.Context(), g, passes.Derivative{For: g.Inputs[:1]})
		require.NoError(t, err)
		require.Len(t, nodesNamed(g, "ConvInputGradient", "ConvWeightsGradient", "ConvBiasGradient"), 1, "%v", g)
	}
}
