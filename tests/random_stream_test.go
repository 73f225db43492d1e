package tests

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// A randomStream grows a model with cuts and bodies, all of whose values are [batch, channels, length].
type randomStream struct {
	*randomGraph
	channels int
	pool     []string
}

func (g *randomStream) pick() string { return g.pool[max(len(g.pool)-1-g.IntN(4), 0)] }

func (g *randomStream) weight(shape ...int) string {
	return g.constant(o.Random(g.Uint64(), tensor.Float32, shape...))
}

// body builds a subgraph of a few steps from x. It may read the outer values too.
func (g *randomStream) body(fill func(body *onnx.Builder) (x string)) *onnx.Builder {
	outer, pool := g.Builder, g.pool
	defer func() { g.Builder, g.pool = outer, pool }()
	g.Builder = outer.Subgraph()
	g.pool = append(pool[:len(pool):len(pool)], fill(g.Builder))
	g.grow(g.IntN(3))
	g.OutputOf(g.Node("Identity", nil, g.pick()), nil)
	return g.Builder
}

func (g *randomStream) grow(steps int) {
	for range steps {
		g.pool = append(g.pool, g.step(g.pick()))
	}
}

func (g *randomStream) step(x string) string {
	c, channel := g.channels, onnx.Attributes{"axis": 1}
	window := onnx.Attributes{"axes": []int{1}, "sizes": []int{1}}
	switch g.IntN(15) {
	case 0, 1:
		return g.Node([]string{"Neg", "Tanh", "Softmax"}[g.IntN(3)], nil, x)
	case 2, 3:
		return g.Node([]string{"Add", "Sub"}[g.IntN(2)], nil, x, g.pick())
	case 4:
		return g.Node("Mul", nil, x, g.weight(c, 1))
	case 5:
		return g.Node("Tanh", nil, g.Node("Conv", onnx.Attributes{"pads": []int{1, 1}}, x, g.weight(c, c, 3)))
	case 6:
		swap := onnx.Attributes{"perm": []int{0, 2, 1}}
		return g.Node("Transpose", swap, g.Node("Tanh", nil, g.Node("MatMul", nil, g.Node("Transpose", swap, x), g.weight(c, c))))
	case 7:
		begin := g.IntN(c + 1)
		return g.Node("Slice", nil, g.Node("Concat", channel, x, g.pick()), g.ints(begin), g.ints(begin+c), g.ints(1))
	case 8, 9:
		slice := g.Node("ai.graphcore.DynamicSlice", window, g.pick(), "index")
		return g.Node([]string{"ai.graphcore.DynamicUpdateInplace", "ai.graphcore.DynamicAdd"}[g.IntN(2)], window, x, "index", slice)
	case 10:
		return viaFallback(g.Builder, x)
	case 11:
		return g.Node("Expand", nil, x, "ones")
	case 12:
		return g.Node("Einsum", onnx.Attributes{"equation": "ijk->ijk"}, x)
	case 13:
		branch := func() *onnx.Builder { return g.body(func(*onnx.Builder) string { return x }) }
		return g.Node("If", onnx.Attributes{"then_branch": branch(), "else_branch": branch()}, "condition")
	}
	g.names++
	prefix := fmt.Sprint("loop", g.names)
	return g.Node("Loop", onnx.Attributes{"body": g.body(func(body *onnx.Builder) string {
		body.InputOf(prefix+"trip", nil)
		body.OutputOf(body.InputOf(prefix+"proceed", nil), nil)
		return body.InputOf(prefix+"x", nil)
	})}, "trips", "", x)
}

// newRandomStream's outputs nextA and nextB suit its inputs a and b. Some models double their length.
func newRandomStream(seed uint64) *randomStream {
	g := &randomStream{randomGraph: &randomGraph{Builder: onnx.NewBuilder(), Rand: rand.New(rand.NewPCG(seed, 4))}}
	g.channels = 1 + g.IntN(18)
	for _, name := range []string{"a", "b"} {
		g.pool = append(g.pool, g.Input(name, tensor.Float32, "batch", g.channels, "length"))
	}
	g.Input("index", tensor.Int64, 1)
	g.Input("ones", tensor.Int64, 3)
	g.Input("trips", tensor.Int64)
	g.Input("condition", tensor.Bool)
	g.grow(1 + g.IntN(8))
	doubles := g.IntN(3) == 0
	for i, name := range []string{"nextA", "nextB"} {
		next := g.pick()
		if doubles {
			next = g.Node("Concat", onnx.Attributes{"axis": 2}, []string{g.pool[i], g.pick()}[g.IntN(4)/3], next)
		}
		output(g.Builder, name, next)
	}
	output(g.Builder, "seen", g.pool[g.IntN(len(g.pool))])
	return g
}

func (g *randomStream) controls() inlay.Values {
	return inlay.Values{
		"index": o.I64(int64(g.IntN(g.channels))), "ones": o.I64(1, 1, 1),
		"trips": tensor.Scalar(int64(g.IntN(3))), "condition": tensor.Scalar(g.IntN(2) == 0),
	}
}

// Each Session meets its shapes in a random order, so what it settles on first may suit an empty batch.
func TestRandomStreamsAgreeWithFeedingOutputsBack(t *testing.T) {
	for seed := range uint64(*randomGraphs) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g := newRandomStream(seed)
			target := inlay.WithTiles([]int{0, 1 + g.IntN(12)}[seed%2])
			state := newState(t, open(t, g.Builder, target, inlay.WithState("a", "nextA"), inlay.WithState("b", "nextB")))
			for _, i := range g.Perm(3) {
				shape := [][]int{{0, g.channels, 2}, {1, g.channels, 1}, {3, g.channels, 5}}[i]
				g.checkStream(t, state, inlay.Values{"a": o.Random(seed, tensor.Float32, shape...), "b": o.Random(^seed, tensor.Float32, shape...)})
			}
		})
	}
}

func (g *randomStream) checkStream(t *testing.T, state *inlay.State, carried inlay.Values) {
	plain := open(t, g.Builder, inlay.WithoutPasses("layout", "inplace", "fuse", "fold", "shapes", "merge"), inlay.WithThreads(1))
	for name, v := range carried {
		require.NoError(t, state.Set(t.Context(), name, v.(*tensor.Tensor)))
	}
	for range 2 {
		inputs := g.controls()
		// A bad index, if anything reads it, fails the run halfway.
		bad := maps.Clone(inputs)
		bad["index"] = o.I64(99)
		maps.Copy(carried, bad)
		if _, err := plain.Run(t.Context(), carried); err != nil {
			_, err = state.Run(t.Context(), bad)
			require.Error(t, err)
		}
		maps.Copy(carried, inputs)
		want := run(t, plain, carried)
		requireClose(t, want["seen"], stepState(t, state, inputs)["seen"])
		carried["a"], carried["b"] = want["nextA"], want["nextB"]
		requireState(t, state, "a", want["nextA"].(*tensor.Tensor))
		requireState(t, state, "b", want["nextB"].(*tensor.Tensor))
	}
}
