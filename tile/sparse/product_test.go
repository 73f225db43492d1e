package sparse_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
	"github.com/inlay/inlay/tile/engine"
	"github.com/inlay/inlay/tile/sparse"
)

func TestProductsMatchDense(t *testing.T) {
	trials(t, 200, func(t *testing.T, c trial) {
		plan := must(sparse.NewPlan(&c.target, c.params, c.options))
		form := sparse.Form{TransposeLeft: c.IntN(2) == 0, TransposeRight: c.IntN(2) == 0, TransposeResult: c.IntN(2) == 0}
		g, shape := loadedProduct(t, c.target, plan, form)
		m, x := c.matrix(plan), integers(c.Rand, c.params.DType, shape...)
		pattern := must(plan.Pack(m))
		require.Equal(t, naiveProduct(c.params, m, x, form), tiletest.Run(t, g, pattern.Meta, pattern.Values, x)[0].Float64s(), "%v, %+v", plan, form)
	})
}

func TestTailsAndConstantPatterns(t *testing.T) {
	trials(t, 40, func(t *testing.T, c trial) {
		plan, g := must(sparse.NewPlan(&c.target, c.params, c.options)), tile.NewGraph(c.target)
		p, form, m, w := c.params, sparse.Form{TransposeResult: c.IntN(2) == 0}, c.matrix(plan), must(plan.CreateLeft(g, "w"))
		require.NoError(t, plan.Initialize(g, w, must(plan.Pack(m))))
		shape := []int{p.Groups, p.M, p.N}
		if form.TransposeResult {
			slices.Reverse(shape[1:])
		}
		x, bias, residual := integers(c.Rand, p.DType, p.Groups, p.K, p.N), integers(c.Rand, p.DType, shape[2]), integers(c.Rand, p.DType, shape...)
		tail := conv.Tail{Alpha: new(float32(0.5)), Bias: g.Constant("bias", bias), Residual: g.Constant("residual", residual), Activation: conv.Activation{Name: "Clip", Min: -1, Max: 9}}
		g.Store(must(plan.Multiply(g, w, tiletest.Input(g, x), form, tail)))
		want, biases := naiveProduct(p, m, x, form), bias.Float64s()
		for i, r := range residual.Float64s() {
			want[i] = min(max(want[i]/2+biases[i%shape[2]]+r, -1), 9)
		}
		require.Equal(t, want, tiletest.Run(t, g, x)[0].Float64s(), "%v", plan)
	})
}

func TestAnyFusableActivation(t *testing.T) {
	curves := map[conv.Activation]func(float64) float64{
		{Name: "LeakyRelu", Alpha: 0.25}:              func(x float64) float64 { return max(x, x/4) },
		{Name: "HardSigmoid", Alpha: 0.25, Beta: 0.5}: func(x float64) float64 { return min(max(x/4+0.5, 0), 1) },
		{Name: "Mish"}: func(x float64) float64 { return x * math.Tanh(math.Log1p(math.Exp(x))) },
	}
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		r, p := rand.New(rand.NewPCG(6, 6)), modest
		for dtype, tolerance := range map[tensor.DType]float64{tensor.Float16: 1e-3, tensor.Float32: 1e-5} {
			p.DType = dtype
			plan := must(sparse.NewPlan(&target, p, sparse.Options{}))
			m, x := randomMatrix(r, p, plan.Capacity(), uniform), integers(r, dtype, 1, p.K, p.N)
			for _, form := range []sparse.Form{{}, {TransposeResult: true}} {
				sums := naiveProduct(p, m, x, form)
				for activation, curve := range curves {
					g := tile.NewGraph(target)
					w := must(plan.CreateLeft(g, "w"))
					require.NoError(t, plan.Initialize(g, w, must(plan.Pack(m))))
					g.Store(must(plan.Multiply(g, w, tiletest.Input(g, x), form, conv.Tail{Activation: activation})))
					for i, got := range tiletest.Run(t, g, x)[0].Float64s() {
						want := curve(sums[i])
						require.InDelta(t, want, got, tolerance*(1+math.Abs(want)), "%s of %v in %v", activation.Name, sums[i], dtype)
					}
				}
			}
		}
	})
}

func TestUnknownActivationIsRefused(t *testing.T) {
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		g, plan := tile.NewGraph(target), must(sparse.NewPlan(&target, modest, sparse.Options{}))
		w, x := must(plan.CreateLeft(g, "w")), must(plan.CreateRight(g, "x", sparse.Form{}))
		_, err := plan.Multiply(g, w, x, sparse.Form{}, conv.Tail{Activation: conv.Activation{Name: "Wiggle"}})
		require.EqualError(t, err, `there is no activation "Wiggle" for float32`)
	})
}

// These sizes take the host to several partitions of columns, and to partitions of several groups.
func TestLargeShapesOnHost(t *testing.T) {
	r, target := rand.New(rand.NewPCG(1, 1)), tile.Host(2)
	for _, p := range []sparse.Params{
		{DType: tensor.Float16, Groups: 1, M: 32, K: 4400, N: 33, Ratio: 0.5, Block: square(16)},
		{DType: tensor.Float32, Groups: 1, M: 3, K: 70_000, N: 2, Ratio: 0.01, Block: square(1)},
		{DType: tensor.Float32, Groups: 5001, M: 2, K: 3, N: 2, Ratio: 0.3, Block: square(1)},
	} {
		plan := must(sparse.NewPlan(&target, p, sparse.Options{}))
		m := randomMatrix(r, p, plan.Capacity(), uniform)
		pattern := must(plan.Pack(m))
		for _, form := range []sparse.Form{{}, {TransposeLeft: true, TransposeRight: true, TransposeResult: true}} {
			g, shape := loadedProduct(t, target, plan, form)
			x := integers(r, p.DType, shape...)
			require.Equal(t, naiveProduct(p, m, x, form), tiletest.Run(t, g, pattern.Meta, pattern.Values, x)[0].Float64s(), "%v", plan)
		}
	}
}

var modest = sparse.Params{DType: tensor.Float32, Groups: 1, M: 96, K: 128, N: 4, Ratio: 0.1, Block: square(1)}

func TestOneProgramServesAHundredPatterns(t *testing.T) {
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		r, plan := rand.New(rand.NewPCG(2, 2)), must(sparse.NewPlan(&target, modest, sparse.Options{}))
		writer, reader := tile.NewGraph(target), tile.NewGraph(target)
		w, x := must(plan.CreateLeft(writer, "w")), integers(r, modest.DType, 1, modest.K, modest.N)
		require.NoError(t, plan.Persist(w))
		require.NoError(t, plan.Load(writer, w))
		reader.Store(must(plan.Multiply(reader, w, tiletest.Input(reader, x), sparse.Form{}, conv.Tail{})))
		write, read, device, state := must(engine.Compile(t.Context(), writer)), must(engine.Compile(t.Context(), reader)), must(engine.New(target)), &engine.State{}
		defer device.Close()
		product := func() []float64 { return must(device.Run(t.Context(), read, state, x))[0].Float64s() }
		require.Equal(t, make([]float64, modest.M*modest.N), product(), "before any pattern")

		refused := must(plan.Pack(randomMatrix(r, modest, 50, uniform)))
		meta := must(tensor.Data[uint16](refused.Meta))
		copy(meta[2:], slices.Repeat([]uint16{0xffff}, len(meta)))
		for i := range 100 {
			m := randomMatrix(r, modest, pick(r, plan.Capacity(), r.IntN(plan.Capacity())), skews[i%len(skews)])
			pattern := must(plan.Pack(m))
			must(device.Run(t.Context(), write, state, pattern.Meta, pattern.Values))
			_, err := device.Run(t.Context(), write, state, refused.Meta, refused.Values)
			require.ErrorContains(t, err, "the meta-info is malformed: a subgroup's id is 65535")
			require.Equal(t, naiveProduct(modest, m, x, sparse.Form{}), product())
		}
	})
}

func TestSkewCostsCyclesAndExchange(t *testing.T) {
	r, target := rand.New(rand.NewPCG(3, 3)), tiletest.Device(48)
	plan := must(sparse.NewPlan(&target, modest, sparse.Options{}))
	g, shape := loadedProduct(t, target, plan, sparse.Form{})
	cost := func(rank skew) (cycles, bytes int64, speedup float64) {
		pattern := must(plan.Pack(randomMatrix(r, modest, plan.Capacity(), rank)))
		_, profile, err := tiletest.Try(t, g, nil, pattern.Meta, pattern.Values, integers(r, modest.DType, shape...))
		require.NoError(t, err)
		cycles, bytes = tiletest.Cost(profile)
		return cycles, bytes, must(plan.Speedup(pattern))
	}
	evenCycles, evenBytes, evenSpeedup := cost(func(row, column int) int { return (row + column) % 10 })
	cycles, bytes, speedup := cost(corner)
	require.Greater(t, cycles, 2*evenCycles)
	require.Greater(t, bytes, 2*evenBytes)
	require.InEpsilon(t, float64(cycles)/float64(evenCycles), evenSpeedup/speedup, 0.3, "the planner foresees the cost")
}

func TestNoSpeedupFromAPlanThatOutgrowsItsMemory(t *testing.T) {
	target, p := tiletest.Device(4), sparse.Params{DType: tensor.Float32, M: 512, K: 512, N: 128, Ratio: 0.01}
	speedup := func(share float64) float64 {
		return must(must(sparse.NewPlan(&target, p, sparse.Options{MemoryProportion: &share})).Speedup(nil))
	}
	require.Greater(t, speedup(0.6), 1.0)
	require.Zero(t, speedup(0.1))
}

// Meta-info that is loaded unchecked may give any numbers or an error, but never a panic or a hang.
func TestGarbageMetaInfo(t *testing.T) {
	refusals := 0
	trials(t, 60, func(t *testing.T, c trial) {
		layer, g := must(sparse.NewLayer(&c.target, c.params, c.options)), tile.NewGraph(c.target)
		w, x := must(layer.Plan().CreateLeft(g, "w")), g.Constant("x", integers(c.Rand, c.params.DType, c.params.Groups, c.params.N, c.params.K))
		g.Load(w.Meta)
		g.Load(w.Values)
		y := must(layer.Forward(g, w, x, conv.Tail{}))
		g.Store(must(layer.InputGradient(g, w, y)))
		g.Store(must(layer.WeightGradient(g, w, x, y)).Values)
		pattern := must(layer.Plan().Pack(c.matrix(layer.Plan())))
		meta := must(tensor.Data[uint16](pattern.Meta))
		for range pick(c.Rand, 2, 10, len(meta)) {
			meta[2+c.IntN(len(meta)-2)] = uint16(c.IntN(pick(c.Rand, 4, 100, 1<<16)))
		}
		_, _, runErr := tiletest.Try(t, g, nil, pattern.Meta, pattern.Values)
		_, unpackErr := layer.Plan().UnpackCSR(pattern)
		for _, err := range []error{runErr, unpackErr} {
			if err != nil {
				require.Regexp(t, "the meta-info is malformed|packed for another plan", err.Error())
				refusals++
			}
		}
	})
	require.Greater(t, refusals, 30)
}

func TestWeightGradients(t *testing.T) {
	trials(t, 80, func(t *testing.T, c trial) {
		p, layer, g := c.params, must(sparse.NewLayer(&c.target, c.params, c.options)), tile.NewGraph(c.target)
		plan := layer.Plan()
		w, input := must(plan.CreateLeft(g, "w")), must(layer.CreateInput(g, "x"))
		x, dy := integers(c.Rand, p.DType, p.Groups, p.N, p.K), integers(c.Rand, p.DType, p.Groups, p.N, p.M)
		require.NoError(t, plan.Load(g, w))
		g.Load(input)
		outputGradient := tiletest.Input(g, dy)
		gradient := must(layer.WeightGradient(g, w, input, outputGradient))
		g.Store(gradient.Values)
		// Multiplying by the gradient shows that it is an operand in its own right, in each encoding.
		g.Store(must(layer.InputGradient(g, gradient, outputGradient)))
		m := c.matrix(plan)
		pattern := must(plan.Pack(m))
		got := tiletest.Run(t, g, pattern.Meta, pattern.Values, x, dy)

		xs, dys, sums := x.Float64s(), dy.Float64s(), []float64{}
		eachElement(p, m, func(group, row, column int, _ float64) {
			sum := 0.0
			for n := group * p.N; n < (group+1)*p.N; n++ {
				sum += dys[n*p.M+row] * xs[n*p.K+column]
			}
			sums = append(sums, sum)
		})
		m.Values = must(tensor.FromFloat64s(p.DType, sums, len(sums)))
		require.Equal(t, must(plan.Pack(m)).Values.Float64s(), got[0].Float64s(), "%v", plan)
		if p.DType == tensor.Float32 {
			require.Equal(t, naiveProduct(p, m, dy, sparse.Form{TransposeLeft: true, TransposeRight: true, TransposeResult: true}), got[1].Float64s())
		}
	})
}

func TestPackAndUnpack(t *testing.T) {
	trials(t, 100, func(t *testing.T, c trial) {
		plan := must(sparse.NewPlan(&c.target, c.params, c.options))
		m := c.matrix(plan)
		pattern := must(plan.Pack(m))
		back := must(plan.UnpackCOO(pattern))
		require.Equal(t, densify(c.params, m), densify(c.params, back))
		require.Len(t, back.Rows, len(m.Rows))
		require.True(t, slices.IsSorted(back.Rows))
		for _, form := range []sparse.Matrix{must(plan.UnpackCSR(pattern)), must(plan.UnpackCSC(pattern))} {
			again := must(plan.Pack(form))
			require.Equal(t, pattern.Meta.Bytes(), again.Meta.Bytes())
			require.Equal(t, pattern.Values.Bytes(), again.Values.Bytes())
		}
	})
}
