package batch_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

var graphs = flag.Int("graphs", 600, "how many random graphs to try")

// A generator grows a graph whose batch is a symbol, so that a value's open size is the one that has the rows.
type generator struct {
	*rand.Rand
	g      *ir.Graph
	values []*ir.Value
	// isSure says that every node so far is sure to treat rows apart.
	isSure bool
	// dares lets nodes work along the batch.
	dares bool
}

// add returns nil if inference refuses the node or its inputs.
func (r *generator) add(op ir.Op, inputs ...*ir.Value) *ir.Value {
	if slices.Contains(inputs, nil) {
		return nil
	}
	name := fmt.Sprint("n", len(r.g.Nodes))
	n, err := r.g.NewNode(name, op, inputs, name)
	if err != nil {
		return nil
	}
	r.g.Nodes = append(r.g.Nodes, n)
	return n.Outputs[0]
}

func (r *generator) ints(values ...int) *ir.Value {
	list := make([]int64, len(values))
	for i, v := range values {
		list[i] = int64(v)
	}
	return r.g.Constant("ints", tensor.Vector(list...))
}

func (r *generator) number(n int) *ir.Value { return r.g.Constant("number", tensor.Scalar(int64(n))) }

func (r *generator) weight(shape ...int) *ir.Value {
	return r.g.Constant("weight", tensortest.Random(r.Uint64(), tensor.Float32, shape...))
}

func (r *generator) sizes(x *ir.Value, from, to int) *ir.Value {
	return r.add(&ops.Shape{Start: from, End: to}, x)
}

func isOpen(size ir.Dim) bool { return !ir.Shape{size}.IsConcrete() }

// axisToMix picks an axis for an op that works along it.
func (r *generator) axisToMix(x *ir.Value) (axis int, found bool) {
	axis = r.IntN(x.Info.Rank())
	if !isOpen(x.Info.Shape[axis]) {
		return axis, true
	}
	r.isSure = r.isSure && !r.dares
	return axis, r.dares
}

// other picks an earlier value to go with x, which may have its rows anywhere.
func (r *generator) other(x *ir.Value) *ir.Value {
	if !r.dares {
		return r.add(&ops.Elementwise{Name: "Sin"}, x)
	}
	r.isSure = false
	return r.values[r.IntN(len(r.values))]
}

// moves treat rows apart whichever axes they take.
var moves = []func(r *generator, x *ir.Value) *ir.Value{
	func(r *generator, x *ir.Value) *ir.Value {
		return r.add(&ops.Transpose{Perm: r.Perm(x.Info.Rank())}, x)
	},
	func(r *generator, x *ir.Value) *ir.Value {
		return r.add(&ops.Flatten{Axis: r.IntN(x.Info.Rank() + 1)}, x)
	},
	func(r *generator, x *ir.Value) *ir.Value {
		return r.add(&ops.Unsqueeze{}, x, r.ints(r.IntN(x.Info.Rank()+1)))
	},
	func(r *generator, x *ir.Value) *ir.Value { return r.add(&ops.Elementwise{Name: "Add"}, x, r.other(x)) },
	func(r *generator, x *ir.Value) *ir.Value {
		return r.add(&ops.Concat{Axis: r.IntN(x.Info.Rank())}, x, r.other(x))
	},
	func(r *generator, x *ir.Value) *ir.Value {
		repeats := slices.Repeat([]int{1}, x.Info.Rank())
		repeats[r.IntN(len(repeats))] = 2
		return r.add(&ops.Tile{}, x, r.ints(repeats...))
	},
	func(r *generator, x *ir.Value) *ir.Value {
		shaped := r.other(x)
		return r.add(&ops.Elementwise{Name: "Mul"}, x, r.add(&ops.Expand{}, r.weight(), r.sizes(shaped, 0, 9)))
	},
	func(r *generator, x *ir.Value) *ir.Value { return r.add(&ops.Reshape{}, x, r.sizes(r.other(x), 0, 9)) },
}

// alongAxis treat rows apart unless the axis has them.
var alongAxis = []func(r *generator, x *ir.Value, axis int) *ir.Value{
	func(r *generator, x *ir.Value, axis int) *ir.Value { return r.add(&ops.Softmax{Axis: axis}, x) },
	func(r *generator, x *ir.Value, axis int) *ir.Value {
		return r.add(&ops.Cumulative{}, x, r.number(axis))
	},
	func(r *generator, x *ir.Value, axis int) *ir.Value {
		return r.add(&ops.TopK{Axis: axis}, x, r.sizes(x, axis, axis+1))
	},
	func(r *generator, x *ir.Value, axis int) *ir.Value {
		return r.add(&ops.Reduce{Name: "ReduceMean", KeepDims: r.IntN(2) == 0}, x, r.ints(axis))
	},
	func(r *generator, x *ir.Value, axis int) *ir.Value {
		return r.add(&ops.Gather{Axis: axis}, x, r.number(-1))
	},
	func(r *generator, x *ir.Value, axis int) *ir.Value {
		return r.add(&ops.Gather{Axis: axis}, x, r.ints(-1, 0))
	},
	func(r *generator, x *ir.Value, axis int) *ir.Value {
		return r.add(&ops.Slice{}, x, r.ints(-1), r.ints(-ir.MaxSymbol), r.ints(axis), r.ints(-1-r.IntN(2)))
	},
	func(r *generator, x *ir.Value, axis int) *ir.Value {
		half := r.add(&ops.Elementwise{Name: "Div"}, r.sizes(x, axis, axis+1), r.ints(2))
		return r.add(&ops.Slice{}, x, half, r.ints(ir.MaxSymbol), r.ints(axis))
	},
	func(r *generator, x *ir.Value, axis int) *ir.Value {
		return r.add(&ops.Pad{Mode: "edge"}, x, r.ints(1, -r.IntN(2)), r.weight(), r.ints(axis))
	},
	func(r *generator, x *ir.Value, axis int) *ir.Value {
		if size, isFixed := x.Info.Shape[axis].Int(); isFixed && size%2 != 0 {
			return nil
		}
		halves := [][]int{{2, -1}, {-1, 2}}[r.IntN(2)]
		return r.add(&ops.Reshape{}, x, r.add(&ops.Concat{}, r.sizes(x, 0, axis), r.ints(halves...), r.sizes(x, axis+1, 9)))
	},
	func(r *generator, x *ir.Value, axis int) *ir.Value {
		size := r.add(&ops.Cast{To: tensor.Float32}, r.sizes(x, axis, axis+1))
		return r.add(&ops.Elementwise{Name: "Div"}, x, size)
	},
	func(r *generator, x *ir.Value, axis int) *ir.Value {
		size, isFixed := x.Info.Shape[axis].Int()
		switch last := x.Info.Rank() - 1; {
		case axis == last && isFixed:
			return r.add(&ops.MatMul{}, x, r.weight(size, 2))
		case axis == last-1 && isFixed:
			return r.add(&ops.MatMul{}, r.weight(2, size), x)
		case r.dares:
			return r.add(&ops.MatMul{}, x, r.other(x))
		}
		return nil
	},
	func(r *generator, x *ir.Value, axis int) *ir.Value {
		count := r.add(&ops.Gather{}, r.sizes(x, 0, 9), r.number(axis))
		stride := 1 + r.IntN(3)
		starts := r.add(&ops.Range{}, r.number(0), r.add(&ops.Elementwise{Name: "Div"}, count, r.number(stride)), r.number(1))
		starts = r.add(&ops.Elementwise{Name: "Mul"}, starts, r.number(stride))
		return r.add(&ops.Gather{Axis: axis}, x, r.add(&ops.Elementwise{Name: "Add"}, starts, r.number(r.IntN(stride+1)-1)))
	},
}

func (r *generator) grow() {
	x, nodes, wasSure := r.values[len(r.values)-1], len(r.g.Nodes), r.isSure
	var y *ir.Value
	if r.IntN(2) == 0 {
		y = moves[r.IntN(len(moves))](r, x)
	} else if axis, found := r.axisToMix(x); found {
		y = alongAxis[r.IntN(len(alongAxis))](r, x, axis)
	}
	if y == nil || y.Info.Rank() == 0 || y.Info.Rank() > 5 || y.Info.Shape.Len().Is(0) {
		r.g.Nodes, r.isSure = r.g.Nodes[:nodes], wasSure
		return
	}
	r.values = append(r.values, y)
}

// randomGraph also returns an input, and whether the graph is sure to treat rows apart.
func randomGraph(seed int) (*ir.Graph, *tensor.Tensor, bool) {
	r := &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 1)), g: &ir.Graph{}, isSure: true}
	sizes := []int{2 + r.IntN(5), 2 + r.IntN(3), 2 + r.IntN(3)}
	shape := ir.Dims(sizes...)
	shape[r.IntN(len(shape))] = ir.Symbol("batch")
	r.values = []*ir.Value{r.g.AddInput("x", ir.TensorInfo(tensor.Float32, shape))}
	for range 3 + r.IntN(10) {
		r.dares = seed%3 > 0 && r.IntN(3) == 0
		r.grow()
	}
	r.g.Outputs = []*ir.Value{r.values[r.IntN(len(r.values))], r.values[len(r.values)-1]}
	return r.g, tensortest.Random(uint64(seed), tensor.Float32, sizes...), r.isSure
}

func TestRandomGraphsAreRefusedOrGiveTheSameInPieces(t *testing.T) {
	var sure, dared, refused int
	for seed := range *graphs {
		g, x, isSure := randomGraph(seed)
		r, pieces := open(t, g, []tensor.Value{x}), 2+seed%4
		s, err := r.plan(pieces)
		switch {
		case isSure:
			require.NoError(t, err, "seed %d:\n%v", seed, g)
			sure++
		case err != nil:
			refused++
			continue
		default:
			dared++
		}
		r.requireSame(s, pieces)
	}
	t.Logf("%d graphs were sure to treat rows apart. Of the others, %d were accepted and %d refused", sure, dared, refused)
	require.Greater(t, min(sure, dared, refused), *graphs/20)
}
