package tests

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/kernel"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

var randomGraphs = flag.Int("graphs", 150, "number of random graphs to try")

// A randomGraph grows a model of views, updates, products and elementwise operators.
type randomGraph struct {
	*onnx.Builder
	*rand.Rand
	values []shaped
	inputs inlay.Values
	names  int
	// place, if not nil, gives the attributes that place the next node.
	place func() onnx.Attributes
}

func (g *randomGraph) Node(op string, attributes onnx.Attributes, inputs ...string) string {
	if g.place == nil {
		return g.Builder.Node(op, attributes, inputs...)
	}
	placed := g.place()
	maps.Copy(placed, attributes)
	return g.Builder.Node(op, placed, inputs...)
}

type shaped struct {
	name  string
	shape []int
}

func (g *randomGraph) constant(t *tensor.Tensor) string {
	g.names++
	return g.Initializer(fmt.Sprint("c", g.names), t)
}

func (g *randomGraph) ints(values ...int) string {
	return g.constant(o.Tabulate(tensor.Int64, o.Dims(len(values)), func(i []int) float64 { return float64(values[i[0]]) }))
}

func (g *randomGraph) feed(t *tensor.Tensor) string {
	name, sizes := fmt.Sprint("in", len(g.inputs)), []any{}
	for _, size := range t.Shape() {
		sizes = append(sizes, size)
	}
	g.inputs[name] = t
	return g.Input(name, t.DType(), sizes...)
}

// of returns a value of a shape: an earlier one, a weight or a new input.
func (g *randomGraph) of(shape ...int) string {
	for _, i := range g.Perm(len(g.values)) {
		if slices.Equal(g.values[i].shape, shape) && g.IntN(4) > 0 {
			return g.values[i].name
		}
	}
	t := o.Random(g.Uint64(), tensor.Float32, shape...)
	if g.IntN(2) == 0 {
		return g.constant(t)
	}
	g.values = append(g.values, shaped{g.feed(t), shape})
	return g.values[len(g.values)-1].name
}

func with(shape []int, axis, size int) []int {
	shape = slices.Clone(shape)
	shape[axis] = size
	return shape
}

var randomSteps = []func(g *randomGraph, x shaped, axis int) shaped{
	func(g *randomGraph, x shaped, _ int) shaped {
		return shaped{g.Node([]string{"Relu", "Neg", "Tanh", "Softmax"}[g.IntN(4)], nil, x.name), x.shape}
	},
	func(g *randomGraph, x shaped, axis int) shaped {
		operands := []string{x.name, g.of([][]int{x.shape, x.shape, with(x.shape, axis, 1), x.shape[axis:]}[g.IntN(4)]...)}
		g.Shuffle(2, func(i, j int) { operands[i], operands[j] = operands[j], operands[i] })
		return shaped{g.Node([]string{"Add", "Add", "Sub", "Mul"}[g.IntN(4)], nil, operands...), x.shape}
	},
	func(g *randomGraph, x shaped, _ int) shaped {
		perm, shape := g.Perm(len(x.shape)), []int{}
		for _, from := range perm {
			shape = append(shape, x.shape[from])
		}
		return shaped{g.Node("Transpose", onnx.Attributes{"perm": perm}, x.name), shape}
	},
	func(g *randomGraph, x shaped, _ int) shaped {
		shape := slices.Repeat([]int{1}, 2+g.IntN(3))
		for _, size := range x.shape {
			for p := 2; size > 1; p++ {
				for ; size%p == 0; size /= p {
					shape[g.IntN(len(shape))] *= p
				}
			}
		}
		return shaped{g.Node("Reshape", nil, x.name, g.ints(shape...)), shape}
	},
	func(g *randomGraph, x shaped, axis int) shaped {
		begin, step := g.IntN(x.shape[axis]), 1+g.IntN(4)/3
		end := begin + 1 + g.IntN(x.shape[axis]-begin)
		return shaped{g.Node("Slice", nil, x.name, g.ints(begin), g.ints(end), g.ints(axis), g.ints(step)), with(x.shape, axis, (end-begin+step-1)/step)}
	},
	func(g *randomGraph, x shaped, axis int) shaped {
		more := []int{x.shape[axis], 1 + g.IntN(3)}[g.IntN(2)]
		return shaped{g.Node("Concat", onnx.Attributes{"axis": axis}, x.name, g.of(with(x.shape, axis, more)...)), with(x.shape, axis, x.shape[axis]+more)}
	},
	func(g *randomGraph, x shaped, axis int) shaped {
		sum := g.Node("ReduceMean", nil, x.name, g.ints(axis))
		return shaped{g.Node("Expand", nil, sum, g.ints(x.shape...)), x.shape}
	},
	func(g *randomGraph, x shaped, _ int) shaped {
		last, columns := len(x.shape)-1, 1+g.IntN(20)
		return shaped{g.Node("MatMul", nil, x.name, g.of(x.shape[last], columns)), with(x.shape, last, columns)}
	},
	func(g *randomGraph, x shaped, _ int) shaped {
		if len(x.shape) < 3 {
			return x
		}
		spatial, channels := len(x.shape)-2, 1+g.IntN(20)
		weights := g.of(slices.Concat([]int{channels, x.shape[1]}, slices.Repeat([]int{3}, spatial))...)
		return shaped{g.Node("Conv", onnx.Attributes{"pads": slices.Repeat([]int{1}, 2*spatial)}, x.name, weights), with(x.shape, 1, channels)}
	},
	(*randomGraph).dynamic,
	(*randomGraph).dynamic,
}

func (g *randomGraph) dynamic(x shaped, axis int) shaped {
	size := 1 + g.IntN(x.shape[axis])
	attributes, index := onnx.Attributes{"axes": []int{axis}, "sizes": []int{size}}, g.feed(o.I64(int64(g.IntN(x.shape[axis]))))
	switch op := []string{"Slice", "Zero", "Update", "UpdateInplace", "Add", "AddInplace"}[g.IntN(6)]; op {
	case "Slice":
		return shaped{g.Node("ai.graphcore.DynamicSlice", attributes, x.name, index), with(x.shape, axis, size)}
	case "Zero":
		return shaped{g.Node("ai.graphcore.DynamicZero", attributes, x.name, index), x.shape}
	default:
		return shaped{g.Node("ai.graphcore.Dynamic"+op, attributes, x.name, index, g.of(with(x.shape, axis, size)...)), x.shape}
	}
}

func newRandomGraph(seed uint64, place func() onnx.Attributes) *randomGraph {
	g := &randomGraph{Builder: onnx.NewBuilder(), Rand: rand.New(rand.NewPCG(seed, 3)), inputs: inlay.Values{}, place: place}
	shape := []int{1 + g.IntN(3), 1 + g.IntN(8), 1 + g.IntN(6), 1 + g.IntN(6)}[g.IntN(3):]
	g.values = []shaped{{g.feed(o.Random(seed, tensor.Float32, shape...)), shape}}
	for range 4 + g.IntN(12) {
		// Recent values make long chains, and the others give a value several readers.
		x := g.values[max(len(g.values)-1-g.IntN(3), 0)]
		next := randomSteps[g.IntN(len(randomSteps))](g, x, g.IntN(len(x.shape)))
		if o.Ramp(tensor.Bool, next.shape...).Len() < 5000 {
			g.values = append(g.values, next)
		}
	}
	for i, v := range g.values {
		if i >= len(g.values)-2 || g.IntN(6) == 0 {
			output(g.Builder, fmt.Sprint("out", i), v.name)
		}
	}
	return g
}

func TestRandomGraphsGiveTheSameValuesHoweverCompiled(t *testing.T) {
	plain := inlay.WithoutPasses("layout", "inplace", "fuse", "fold", "shapes", "merge")
	for seed := range uint64(*randomGraphs) {
		g := newRandomGraph(seed, nil)
		var want inlay.Values
		kernel.WithoutAssembly(func() { want = run(t, open(t, g.Builder, plain, inlay.WithThreads(1)), g.inputs) })
		for _, tiles := range []int{0, 1 + g.IntN(4), 5 + g.IntN(60)} {
			for _, disabled := range [][]string{nil, {"layout"}, {"inplace"}} {
				s := open(t, g.Builder, inlay.WithTiles(tiles), inlay.WithoutPasses(disabled...))
				got, err := s.Run(t.Context(), g.inputs)
				if err != nil {
					t.Fatalf("seed %d on %d tiles without %v: %v", seed, tiles, disabled, err)
				}
				for name := range want {
					requireClose(t, want[name], got[name], "%s of seed %d on %d tiles without %v", name, seed, tiles, disabled)
				}
				s.Close()
			}
		}
	}
}
