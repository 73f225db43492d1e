package elementwise_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func random(t testing.TB, r *rand.Rand, dtype tensor.DType, shape ...int) *tensor.Tensor {
	values := make([]float64, tile.RowMajor(dtype, shape...).Len())
	for i := range values {
		values[i] = float64(r.IntN(9) - 4)
	}
	value, err := tensor.FromFloat64s(dtype, values, shape...)
	require.NoError(t, err)
	return value
}

// scrambled returns a variable with its dimensions in any order, and perhaps gaps or two parts.
func scrambled(g *tile.Graph, r *rand.Rand, dtype tensor.DType, shape []int) *tile.Tensor {
	if d := r.IntN(len(shape)); r.IntN(5) == 0 && shape[d] > 1 {
		first, second := slices.Clone(shape), slices.Clone(shape)
		first[d], second[d] = shape[d]/2, shape[d]-shape[d]/2
		return tile.Concat(d, scrambled(g, r, dtype, first), scrambled(g, r, dtype, second))
	}
	if r.IntN(2) == 0 {
		return g.Linear("plain", dtype, shape...)
	}
	place, stored := r.Perm(len(shape)), make([]int, len(shape))
	for d, size := range shape {
		stored[place[d]] = size + r.IntN(2)
	}
	return g.Linear("scrambled", dtype, stored...).Transpose(place...).Box(make([]int, len(shape)), shape)
}

// broadcastValues is the naive model of broadcasting between equal ranks.
func broadcastValues(t *tensor.Tensor, shape []int) []float64 {
	values, out := t.Float64s(), make([]float64, tile.RowMajor(t.DType(), shape...).Len())
	for i := range out {
		at, stride, rest := 0, 1, i
		for d, size := range slices.Backward(shape) {
			at += rest % size % t.Shape()[d] * stride
			rest, stride = rest/size, stride*t.Shape()[d]
		}
		out[i] = values[at]
	}
	return out
}

func TestMapAgreesWithNaiveModelInAnyLayout(t *testing.T) {
	x, y, z := expr.Arg(0), expr.Arg(1), expr.Arg(2)
	product := y.Mul(z)
	e := expr.Where(x.Less(y), product.Add(x), product.Mul(product).Sub(expr.Const(3)))
	shapes := [][]int{{1}, {2500}, {3, 1100}, {400, 3}, {2, 9, 150}, {3, 70, 33}, {2, 3, 4, 5}}
	types := []tensor.DType{tensor.Float32, tensor.Float16, tensor.Int16, tensor.Int64, tensor.Float64}
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		for seed := range 200 {
			r, g := rand.New(rand.NewPCG(1, uint64(seed))), tile.NewGraph(target)
			shape, dtype := shapes[seed%len(shapes)], types[r.IntN(len(types))]
			values, inputs := make([]*tensor.Tensor, 3), make([]*tile.Tensor, 3)
			for i := range values {
				own := slices.Clone(shape)
				for d := range own {
					if r.IntN(3) == 0 {
						own[d] = 1
					}
				}
				values[i], inputs[i] = random(t, r, dtype, own...), scrambled(g, r, dtype, own)
				g.Load(inputs[i])
			}
			g.Store(elementwise.Map(g, e, inputs...).Broadcast(shape...))
			dst := scrambled(g, r, dtype, shape)
			if slices.Equal(inputs[1].Shape(), shape) {
				dst = inputs[1]
			}
			elementwise.MapInto(g, dst, e, inputs...)
			g.Store(dst)

			want, b, c := broadcastValues(values[0], shape), broadcastValues(values[1], shape), broadcastValues(values[2], shape)
			for i, a := range want {
				want[i] = b[i]*c[i]*b[i]*c[i] - 3
				if a < b[i] {
					want[i] = b[i]*c[i] + a
				}
			}
			for _, got := range tiletest.Run(t, g, values...) {
				require.True(t, slices.Equal(want, got.Float64s()), "seed %d", seed)
			}
		}
	})
}

func TestMapIntoReadsOverlappingInputsFirst(t *testing.T) {
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		g, value := tile.NewGraph(target), random(t, rand.New(rand.NewPCG(2, 2)), tensor.Int32, 3000)
		x := tiletest.Input(g, value)
		elementwise.MapInto(g, x.Slice(0, 1, 3000), expr.Arg(0).Add(expr.Arg(1)), x.Slice(0, 0, 2999), x.Slice(0, 1, 2))
		g.Store(x)
		before, after := value.Int64s(), tiletest.Run(t, g, value)[0].Int64s()
		for i := 1; i < len(after); i++ {
			require.Equal(t, before[i-1]+before[1], after[i])
		}
	})
}

func TestOutputLayout(t *testing.T) {
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		g := tile.NewGraph(target)
		channelsLast := func() *tile.Tensor { return g.Linear("x", tensor.Float32, 1, 20, 20, 16).Transpose(0, 3, 1, 2) }
		x, rowMajor := channelsLast(), g.Linear("y", tensor.Float32, 1, 16, 20, 20)
		bias := g.Linear("bias", tensor.Float32, 16, 1, 1)
		require.True(t, elementwise.Apply(g, expr.Add, bias, x).SameLayout(x))
		require.True(t, elementwise.Apply(g, expr.Add, rowMajor, x).SameLayout(x))
		require.True(t, elementwise.Apply(g, expr.Add, bias.Broadcast(x.Shape()...), x).SameLayout(x))
		if target.IsHost() {
			require.True(t, elementwise.Apply(g, expr.Abs, tile.Concat(1, x, channelsLast())).Transpose(0, 2, 3, 1).IsContiguous())
			return
		}
		crowded := g.Variable("crowded", tensor.Float32, 4000)
		g.Map(crowded, 3)
		require.Len(t, elementwise.Apply(g, expr.Abs, crowded).WholeVariable().Mapping(), target.Tiles)
	})
}

func evaluate(t *testing.T, e *expr.Expr, values ...*tensor.Tensor) (*tensor.Tensor, error) {
	g := tile.NewGraph(tile.Host(1))
	var inputs []*tile.Tensor
	for _, value := range values {
		inputs = append(inputs, tiletest.Input(g, value))
	}
	g.Store(elementwise.Map(g, e, inputs...))
	outputs, _, err := tiletest.Try(t, g, nil, values...)
	if err != nil {
		return nil, err
	}
	return outputs[0], nil
}

func TestIntegerDivisionByZeroFails(t *testing.T) {
	for _, fn := range []expr.Func{expr.Div, expr.Mod, expr.Rem} {
		_, err := evaluate(t, expr.Const(7).Apply(fn, expr.Arg(0)), tensor.Vector[int32](1, 0, 2))
		require.ErrorContains(t, err, "division by zero")
	}
}

func TestCasts(t *testing.T) {
	inf := math.Inf(1)
	for _, c := range []struct {
		to       tensor.DType
		rounding expr.Rounding
		in, want []float64
	}{
		{tensor.Float16, expr.Rounding{Saturate: true}, []float64{1 + 0x1p-11 + 0x1p-40, 1e6}, []float64{1 + 0x1p-10, inf}},
		{tensor.Float8E5M2, expr.Rounding{}, []float64{1e6, 1.1}, []float64{inf, 1}},
		{tensor.Float8E4M3FN, expr.Rounding{Saturate: true}, []float64{-inf, 1e6, 17}, []float64{-448, 448, 16}},
		{tensor.Float8E8M0, expr.Rounding{Saturate: true, Direction: expr.Up}, []float64{0, 1, 1.1, inf}, []float64{0x1p-127, 1, 2, 0x1p127}},
		{tensor.Float8E8M0, expr.Rounding{Direction: expr.Down}, []float64{1.9, 4}, []float64{1, 4}},
		{tensor.Float8E8M0, expr.Rounding{}, []float64{1.4, 1.5, 3}, []float64{1, 2, 4}},
		{tensor.Int4, expr.Rounding{}, []float64{-9, -1.9, 8}, []float64{7, -1, -8}},
		{tensor.Uint2, expr.Rounding{}, []float64{-1, 2, 5}, []float64{3, 2, 1}},
		{tensor.Bool, expr.Rounding{}, []float64{0, 0.1, math.NaN()}, []float64{0, 1, 1}},
	} {
		got, err := evaluate(t, expr.Arg(0).CastWith(c.to, c.rounding).Cast(tensor.Float64), tensor.Vector(c.in...))
		require.NoError(t, err)
		require.Equal(t, c.want, got.Float64s(), "%v", c.to)
	}
}

func TestEveryPairOfTypesConverts(t *testing.T) {
	for from := tensor.Float32; from <= tensor.Int2; from++ {
		for to := tensor.Float32; to <= tensor.Int2; to++ {
			one, err := tensor.FromFloat64s(from, []float64{1, 1}, 2)
			if _, other := tensor.FromFloat64s(to, []float64{1}); err == nil && other == nil {
				got, err := evaluate(t, expr.Arg(0).Cast(to), one)
				require.NoError(t, err)
				require.Equal(t, []float64{1, 1}, got.Float64s(), "%v to %v", from, to)
			}
		}
	}
}

func TestNarrowFloatsRoundAfterEachFunction(t *testing.T) {
	x := expr.Arg(0).Cast(tensor.Float16)
	got, err := evaluate(t, x.Add(expr.Const(1)).Sub(x), tensor.Vector[float32](2048, 4))
	require.NoError(t, err)
	require.Equal(t, []float64{0, 1}, got.Float64s())
}

func TestRunAllocatesNothing(t *testing.T) {
	g := tile.NewGraph(tile.Host(1))
	elementwise.Map(g, expr.Arg(0).Add(expr.Arg(1)).Apply(expr.Tanh), g.Linear("x", tensor.Float32, 50, 5), g.Linear("bias", tensor.Float32, 5))
	vertex := g.Program()[0].(*tile.ComputeSet).Vertices[0]
	var operands []tile.Operand
	for _, c := range vertex.Connections {
		o := tile.Operand{Data: make([]byte, max(c.ScratchBytes, 1000))}
		if c.Tensor != nil {
			view, _ := c.Tensor.Strided()
			o.Shape, o.Strides = c.Tensor.Shape(), view.Strides
		}
		operands = append(operands, o)
	}
	require.Zero(t, testing.AllocsPerRun(10, func() { require.NoError(t, vertex.Codelet.Run(operands)) }))
}
