package conv_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

func mustMulti(t *testing.T, target tile.Target, schedule conv.Schedule, params ...conv.Params) *conv.Multi {
	members := make([]conv.Member, len(params))
	for i, p := range params {
		members[i].Params = p
	}
	m, err := conv.NewMulti(&target, members, conv.MultiOptions{Schedule: schedule})
	require.NoError(t, err)
	return m
}

func (b *bench) results(outputs ...*tile.Tensor) (values [][]float64) {
	for _, out := range outputs {
		b.g.Store(out)
	}
	for _, value := range tiletest.Run(b, b.g, b.inputs...) {
		values = append(values, value.Float64s())
	}
	return values
}

// differences returns the change in loss for a step of 1 in each element, which is exact for a linear loss.
func differences(x []float64, loss func() float64) []float64 {
	slopes, before := make([]float64, len(x)), loss()
	for i := range x {
		x[i]++
		slopes[i] = loss() - before
		x[i]--
	}
	return slopes
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	eachTarget(t, func(t *testing.T, target tile.Target) {
		r := rand.New(rand.NewPCG(15, 16))
		for range 25 {
			var forward, backward []conv.Params
			for len(forward) < 2 {
				p := randomParams(r)
				p.InputType, p.Groups, p.InChannels, p.OutChannels = tensor.Float32, min(p.Groups, 2), 1+r.IntN(3), 1+r.IntN(3)
				if intmath.Product(p.InputShape()) < 150 {
					forward, backward = append(forward, p), append(backward, p.InputGradient())
				}
			}
			newBench(t, r, target).checkGradients(forward, backward, pick(r, conv.Serial, conv.Parallel))
		}
	})
}

func (b *bench) checkGradients(forward, backward []conv.Params, schedule conv.Schedule) {
	there, back := mustMulti(b.T, *b.g.Target(), schedule, forward...), mustMulti(b.T, *b.g.Target(), schedule, backward...)
	var inputs, gradients []*tile.Tensor
	var forwardOperands, backwardOperands []conv.Operands
	var outputs, byInput, byWeights [][]float64
	for i, p := range forward {
		in, weights, gradient := smallNumbers(b, b.r, p.InputType, p.InputShape()...),
			smallNumbers(b, b.r, p.InputType, p.WeightsShape()...), smallNumbers(b, b.r, p.InputType, p.OutputShape()...)
		x, w, dy := in.Float64s(), weights.Float64s(), gradient.Float64s()
		loss := func() (sum float64) {
			y, _ := naiveConvolution(p, x, w)
			for i := range y {
				sum += y[i] * dy[i]
			}
			return sum
		}
		y, _ := naiveConvolution(p, x, w)
		outputs, byInput, byWeights = append(outputs, y), append(byInput, differences(x, loss)), append(byWeights, differences(w, loss))

		o := conv.Operands{Input: b.operand(in, there.Plan(i).CreateInput), Weights: b.operand(weights, there.Plan(i).CreateWeights)}
		forwardOperands, inputs = append(forwardOperands, o), append(inputs, o.Input)
		o.Input, o.TransposeAndFlip = b.operand(gradient, back.Plan(i).CreateInput), b.r.IntN(2) == 0
		if !o.TransposeAndFlip {
			turned := back.Plan(i).CreateWeights(b.g, "turned")
			require.NoError(b, conv.TransposeAndFlipWeights(b.g, turned, o.Weights, p.Groups))
			o.Weights = turned
		}
		backwardOperands, gradients = append(backwardOperands, o), append(gradients, o.Input)
	}
	ys, err := there.Convolution(b.g, forwardOperands)
	require.NoError(b, err)
	dxs, err := back.Convolution(b.g, backwardOperands)
	require.NoError(b, err)
	dws, err := there.WeightDeltas(b.g, gradients, inputs)
	require.NoError(b, err)
	require.Equal(b, slices.Concat(outputs, byInput, byWeights), b.results(slices.Concat(ys, dxs, dws)...), "%+v", forward)
}

func TestWeightUpdateAdds(t *testing.T) {
	eachTarget(t, func(t *testing.T, target tile.Target) {
		for _, types := range [][2]tensor.DType{{tensor.Float32, tensor.Float32}, {tensor.Float16, tensor.Float32}, {tensor.Float32, tensor.Float16}} {
			p, b := dense(1, 1, 1), newBench(t, rand.New(rand.NewPCG(1, 1)), target)
			p.InputType, p.OutputType, p.Dims = types[0], types[1], []conv.Dim{{Input: 3, Kernel: 2}}
			m := mustMulti(t, target, conv.Parallel, p, p)
			pair := func(dtype tensor.DType, values ...float64) []*tile.Tensor {
				value := tensorOf(t, dtype, values, 1, 1, len(values))
				return []*tile.Tensor{b.operand(value, nil), b.operand(value, nil)}
			}
			inputs, gradients := pair(types[0], 1, 2, 3), pair(types[1], 1, 1)
			first, second := pair(types[0], 1, 1), pair(types[0], 1, 1)
			require.NoError(t, m.UpdateWeights(b.g, first, gradients, inputs, -0.1))
			require.NoError(t, m.UpdateWeightsBy(b.g, second, gradients, inputs, b.operand(tensor.Vector[float32](-0.1), nil)))
			for _, got := range b.results(slices.Concat(first, second)...) {
				require.InDeltaSlice(t, tensorOf(t, types[0], []float64{0.7, 0.5}, 2).Float64s(), got, 1e-6)
			}
		}
	})
}

// lowerMulti adds a plan to a new graph, with operands of its own making.
func lowerMulti(t *testing.T, target tile.Target, m *conv.Multi, members int) *tile.Graph {
	g, operands := tile.NewGraph(target), make([]conv.Operands, members)
	for i := range operands {
		operands[i] = conv.Operands{Input: loaded(g, m.Plan(i).CreateInput(g, "input")), Weights: loaded(g, m.Plan(i).CreateWeights(g, "weights"))}
	}
	outputs, err := m.Convolution(g, operands)
	require.NoError(t, err)
	for _, out := range outputs {
		g.Store(out)
	}
	return g
}

func TestParallelBeatsSerialOnSmallConvolutions(t *testing.T) {
	target := tile.IPU2()
	for _, params := range [][]conv.Params{
		slices.Repeat([]conv.Params{square(8, 3, 16, 16)}, 4),
		slices.Repeat([]conv.Params{square(14, 3, 32, 32)}, 4),
		{square(28, 1, 192, 64), square(28, 1, 192, 96), square(28, 1, 192, 16), square(28, 1, 192, 32)},
	} {
		serial, parallel := mustMulti(t, target, conv.Serial, params...), mustMulti(t, target, conv.Parallel, params...)
		g := lowerMulti(t, target, parallel, 4)
		inTurn, together := cyclesOf(t, lowerMulti(t, target, serial, 4)), cyclesOf(t, g)
		t.Logf("%d cycles in turn and %d in parallel for %v", inTurn, together, params)
		assert.Less(t, together, inTurn)
		assert.InEpsilon(t, together, parallel.Cycles(), 0.1)
		assert.Equal(t, conv.Parallel, mustMulti(t, target, conv.Cheapest, params...).Schedule())

		sets := slices.DeleteFunc(slices.Clone(g.Program()), func(p tile.Program) bool {
			set, ok := p.(*tile.ComputeSet)
			return !ok || set.Name != "convolution"
		})
		require.Len(t, sets, 1, "the members share their steps")
		taken := map[int]bool{}
		for _, v := range sets[0].(*tile.ComputeSet).Vertices {
			require.False(t, taken[v.Tile], "tile %d serves two members", v.Tile)
			taken[v.Tile] = true
		}
	}
}

func TestSerialWhereParallelLoses(t *testing.T) {
	small, large := square(4, 1, 4, 4), square(28, 3, 64, 64)
	require.Equal(t, conv.Serial, mustMulti(t, tiletest.Device(4), conv.Cheapest, small, large).Schedule())
	require.Equal(t, conv.Parallel, mustMulti(t, tiletest.Device(4), conv.Parallel, small, large).Schedule())
	require.Equal(t, conv.Serial, mustMulti(t, tiletest.Device(2), conv.Parallel, small, small, small).Schedule(), "there are too few tiles")
}

func TestJointPlansShareAPartition(t *testing.T) {
	target, r := tiletest.Device(24), rand.New(rand.NewPCG(17, 18))
	p := dense(48, 64, 96)
	training, err := conv.NewTraining(&target, p, conv.Options{Constraints: conv.Partition{Batch: 3, InChannels: 4, OutChannels: 2}})
	require.NoError(t, err)
	require.True(t, training.Joint)
	for plan, want := range map[*conv.Plan][3]int{training.Forward: {3, 4, 2}, training.Backward: {3, 2, 4}, training.Update: {4, 3, 2}} {
		c := plan.Partition()
		assert.Equal(t, want, [3]int{c.Batch, c.InChannels, c.OutChannels})
		assert.InEpsilon(t, cyclesOf(t, lower(t, target, plan)), plan.Estimate().Cycles, 0.1)
	}
	for _, plan := range []*conv.Plan{training.Forward, training.Backward, training.Update} {
		newBench(t, r, target).checkConvolution(plan.Params(), plan)
	}
}

func TestTrainingTakesTheCheaperKindOfPlan(t *testing.T) {
	target := tiletest.Device(64)
	plan := func(p conv.Params, c conv.Partition) (joint bool, cycles int) {
		training, err := conv.NewTraining(&target, p, conv.Options{Constraints: c})
		require.NoError(t, err)
		return training.Joint, training.Forward.Estimate().Cycles + training.Backward.Estimate().Cycles + training.Update.Estimate().Cycles
	}
	joint, _ := plan(dense(1024, 8, 8), conv.Partition{})
	require.True(t, joint, "every pass wants the batch split")

	joint, chosen := plan(dense(256, 256, 256), conv.Partition{})
	_, forced := plan(dense(256, 256, 256), conv.Partition{Order: conv.AsGiven})
	require.False(t, joint)
	require.Less(t, chosen, forced)

	_, err := conv.NewTraining(&target, dense(8, 8, 8), conv.Options{Constraints: conv.Partition{SerialInChannels: 2}})
	require.ErrorContains(t, err, "cannot have a serial split")
}

func TestMultiRefusesWhatDoesNotMatch(t *testing.T) {
	target, p := tile.Host(1), square(4, 3, 2, 2)
	g, m := tile.NewGraph(target), mustMulti(t, target, conv.Cheapest, p)
	x, w := m.Plan(0).CreateInput(g, "x"), m.Plan(0).CreateWeights(g, "w")
	xs, fixed := []*tile.Tensor{x}, g.Constant("w", smallNumbers(t, rand.New(rand.NewPCG(1, 1)), p.InputType, p.WeightsShape()...))
	failure := func(_ any, err error) error { return err }
	for message, err := range map[string]error{
		"operands for 0 convolutions":         failure(m.Convolution(g, nil)),
		"convolution 0: the weights must be":  failure(m.Convolution(g, []conv.Operands{{Input: x, Weights: x}})),
		"no activation \"Cos\"":               failure(m.Convolution(g, []conv.Operands{{Input: x, Weights: w, Tail: conv.Tail{Activation: conv.Activation{Name: "Cos"}}}})),
		"convolution 0: the gradient must be": failure(m.WeightDeltas(g, []*tile.Tensor{w}, xs)),
		"a cycle limit or a reference":        failure(conv.NewMulti(&target, []conv.Member{{Params: p, Options: conv.Options{Tiles: 1}}}, conv.MultiOptions{})),
		"cannot be written":                   m.UpdateWeights(g, []*tile.Tensor{fixed}, xs, xs, 1),
		"the scale must be one float":         m.UpdateWeightsBy(g, []*tile.Tensor{w}, xs, xs, x),
		"apart from the weights":              conv.TransposeAndFlipWeights(g, w, w, 1),
	} {
		assert.ErrorContains(t, err, message)
	}
}
