package train_test

import (
	"context"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/train"
)

func TestEveryWayToRunAStepTrainsAlike(t *testing.T) {
	opt := train.AdamW(0.02)
	opt.ClipNorm = 0.5
	plain := network{}.open(t, train.Options{Optimizer: opt})
	want := losses(t, plain, 5, 11)
	for name, c := range map[string]struct {
		network
		options train.Options
		device  []inlay.Option
	}{
		"accumulated":   {options: train.Options{Accumulate: 3}},
		"too many runs": {options: train.Options{Accumulate: 40}},
		"fixed batch":   {network: network{batch: 4}},
		"scaled":        {options: train.Options{LossScale: 1024}},
		"on tiles":      {device: []inlay.Option{inlay.WithTiles(7)}},
		"sharded":       {device: []inlay.Option{inlay.WithTiles(5), inlay.WithChips(3)}},
		"placed":        {device: []inlay.Option{inlay.WithTiles(5), inlay.WithChips(2), inlay.WithPlacement("Tanh*", 1)}},
		"replicated":    {device: []inlay.Option{inlay.WithTiles(5), inlay.WithReplicas(3)}},
		"all at once":   {network{batch: 2}, train.Options{LossScale: 8}, []inlay.Option{inlay.WithTiles(3), inlay.WithChips(2), inlay.WithReplicas(4)}},
	} {
		t.Run(name, func(t *testing.T) {
			c.options.Optimizer = opt
			s := c.open(t, c.options, c.device...)
			require.InDeltaSlice(t, want, losses(t, s, 5, 11), 1e-5)
			requireAllClose(t, valuesOf(t, plain), valuesOf(t, s), 1e-4)
		})
	}
}

func TestAShardedStepKeepsEachWeightOnItsChip(t *testing.T) {
	const rows = 8
	inputs, labels := examples(1, rows)
	s := network{}.open(t, train.Options{}, inlay.WithTiles(5), inlay.WithChips(2), inlay.WithPlacement("Tanh*", 1))
	before := valuesOf(t, s)
	p, err := s.Profile(t.Context(), inputs, labels)
	require.NoError(t, err)
	require.Equal(t, rows, p.Items)
	// The first layer's output goes forth and its gradient back, with the rates.
	const activations, rates = 2 * rows * hidden * 4, 128
	require.InDelta(t, activations+rates/2, p.LinkBytes, rates/2)
	require.Equal(t, before, valuesOf(t, s))
}

func TestWeightsAndMomentsAreUpdatedInPlace(t *testing.T) {
	inputs, labels := examples(1, 8)
	for _, options := range []train.Options{{}, {Optimizer: train.LAMB(0.1), Accumulate: 2, LossScale: 2}, {Optimizer: train.Optimizer{Algorithm: "sgd", Momentum: 0.9}}} {
		p, err := network{}.open(t, options).Profile(t.Context(), inputs, labels)
		require.NoError(t, err)
		for _, op := range p.Ops {
			require.NotEqual(t, "State", op.Type, "%+v copies new values to its state", options)
		}
	}
}

func TestAFrozenLayerCostsNoGradient(t *testing.T) {
	const rows = 8
	inputs, labels := examples(1, rows)
	flops := func(freeze ...string) (total int64) {
		s := network{}.open(t, train.Options{Freeze: freeze})
		p, err := s.Profile(t.Context(), inputs, labels)
		require.NoError(t, err)
		for _, op := range p.Ops {
			total += op.FLOPs
		}
		return total
	}
	const first, second = 2 * rows * features * hidden, 2 * rows * hidden * classes
	require.EqualValues(t, 2*first+3*second, flops())
	require.EqualValues(t, first+2*second, flops("first.*"))
	require.EqualValues(t, 2*first+2*second, flops("second.*"))
}

func TestAnOperatorWithoutAGradientIsRefusedOnlyOnTheWayToTheLoss(t *testing.T) {
	n := network{middle: then("Round")}
	_, err := train.OpenBytes(t.Context(), n.bytes(t), train.Options{})
	var failure *ir.NodeError
	require.ErrorAs(t, err, &failure)
	require.Contains(t, failure.Node, "Round")
	losses(t, n.open(t, train.Options{Freeze: []string{"first.*"}}), 1, 4)
}

func TestAFailedOrCancelledStepChangesNothing(t *testing.T) {
	for _, options := range []train.Options{{}, {Accumulate: 2}} {
		s, undisturbed := network{}.open(t, options), network{}.open(t, options)
		for step := range uint64(300) {
			inputs, labels := examples(step, 4)
			spoilt := inputs["x"].(*tensor.Tensor).Clone()
			values, _ := tensor.Data[float32](spoilt)
			values[len(values)-1] = float32(math.NaN())
			_, err := s.Step(t.Context(), inlay.Values{"x": spoilt}, labels)
			require.ErrorIs(t, err, train.ErrNotFinite)

			// The deadlines fall before, within and after a step.
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(step)*time.Microsecond/2)
			_, err = s.Step(ctx, inputs, labels)
			cancel()
			if err != nil {
				require.ErrorIs(t, err, context.DeadlineExceeded)
				_, err = s.Step(t.Context(), inputs, labels)
			}
			require.NoError(t, err)
			_, err = undisturbed.Step(t.Context(), inputs, labels)
			require.NoError(t, err)
		}
		require.Equal(t, valuesOf(t, undisturbed), valuesOf(t, s))
		require.Equal(t, 300, s.Steps())
	}
}

func TestFloat16SkipsStepsUntilItsLossScaleFits(t *testing.T) {
	opt := train.SGD(0.1)
	want := losses(t, network{}.open(t, train.Options{Optimizer: opt}), 5, 16)
	halved := network{}.open(t, train.Options{Optimizer: opt, LossScale: 256}, inlay.WithTiles(7), inlay.WithFloat16())
	got := losses(t, halved, 5, 16)
	require.InDeltaSlice(t, want, got, 5e-3)
	require.NotEqual(t, want, got)

	s := network{}.open(t, train.Options{Optimizer: opt, LossScale: 1 << 24}, inlay.WithTiles(7), inlay.WithFloat16())
	before := valuesOf(t, s)
	losses(t, s, 2, 16)
	require.Equal(t, before, valuesOf(t, s))
	losses(t, s, 12, 16)
	require.NotEqual(t, before, valuesOf(t, s))
	require.Less(t, losses(t, s, 1, 16)[0], want[0])
}

func TestWeightsOf16BitsGatherUpdatesTooSmallForThem(t *testing.T) {
	s := network{dtype: tensor.Float16}.open(t, train.Options{Optimizer: train.SGD(1e-5)})
	before := valuesOf(t, s)["second.bias"]
	_, err := s.Step(t.Context(), inlay.Values{"x": o.Random(1, tensor.Float16, 4, features)}, o.I64(0, 0, 0, 0))
	require.NoError(t, err)
	after := valuesOf(t, s)["second.bias"]
	require.Equal(t, tensor.Float32, after.DType())
	require.Greater(t, after.Float64s()[0], before.Float64s()[0])
	require.InDelta(t, before.Float64s()[0], after.Float64s()[0], 1e-5)
}

func TestDropoutDrawsAMaskForEachStepAndSeed(t *testing.T) {
	dropping := func(isOn bool) network {
		return network{middle: func(b *onnx.Builder, x string) string {
			return b.Node("Dropout", nil, x, b.Initializer("ratio", tensor.Scalar[float32](0.25)), b.Initializer("mode", tensor.Scalar(isOn)))
		}}
	}
	inputs, labels := examples(1, 64)
	twoSteps := func(n network, seed uint64, device ...inlay.Option) (all []float64) {
		s := n.open(t, train.Options{Optimizer: train.SGD(0), Seed: seed}, device...)
		for range 2 {
			loss, err := s.Step(t.Context(), inputs, labels)
			require.NoError(t, err)
			all = append(all, loss)
		}
		e, err := s.Evaluate(t.Context(), inputs, labels)
		require.NoError(t, err)
		return append(all, e.Loss)
	}
	off, on := twoSteps(dropping(false), 1), twoSteps(dropping(true), 1)
	require.InDeltaSlice(t, []float64{on[2], on[2], on[2]}, off, 1e-6)
	require.Greater(t, min(math.Abs(on[0]-on[1]), math.Abs(on[0]-on[2])), 1e-4)
	require.InDeltaSlice(t, on, twoSteps(dropping(true), 1, inlay.WithTiles(7)), 1e-5)
	require.NotEqual(t, on[0], twoSteps(dropping(true), 2)[0])
}

func TestBatchNormKeepsItsStatisticsUnlessAsked(t *testing.T) {
	const rows, momentum = 6, 0.75
	n := network{middle: func(b *onnx.Builder, x string) string {
		b.NodeTo([]string{"hidden"}, "Identity", nil, x)
		b.OutputOf("hidden", nil)
		ones := o.Tabulate(tensor.Float32, o.Dims(hidden), func([]int) float64 { return 1 })
		return b.Node("BatchNormalization", onnx.Attributes{"momentum": momentum}, x, b.Initializer("scale", o.Random(7, tensor.Float32, hidden)),
			b.Initializer("shift", o.Random(8, tensor.Float32, hidden)), b.Initializer("mean", ones), b.Initializer("variance", ones))
	}}
	require.ElementsMatch(t, []string{"first.weight", "first.bias", "scale", "shift", "second.weight", "second.bias"},
		slices.Collect(maps.Keys(valuesOf(t, n.open(t, train.Options{Output: "y"})))))

	s := n.open(t, train.Options{Output: "y", BatchStatistics: true})
	inputs, _ := examples(0, rows)
	outputs, err := s.Run(t.Context(), inputs)
	require.NoError(t, err)
	losses(t, s, 1, rows)
	x, values := o.Reader(outputs["hidden"].(*tensor.Tensor)), valuesOf(t, s)
	for k := range hidden {
		var mean, unbiased float64
		for row := range rows {
			mean += x(row, k) / rows
		}
		for row := range rows {
			unbiased += math.Pow(x(row, k)-mean, 2) / (rows - 1)
		}
		require.InDelta(t, momentum+(1-momentum)*mean, values["mean"].Float64s()[k], 1e-5)
		require.InDelta(t, momentum+(1-momentum)*unbiased, values["variance"].Float64s()[k], 1e-5)
	}
}

func TestASparseLayerKeepsItsPattern(t *testing.T) {
	diagonal := o.Tabulate(tensor.Float32, o.Dims(hidden, hidden), func(i []int) float64 { return map[bool]float64{true: 1}[i[0] == i[1]] })
	for _, isStoredSparse := range []bool{true, false} {
		store, device := (*onnx.Builder).SparseInitializer, []inlay.Option(nil)
		if !isStoredSparse {
			store, device = (*onnx.Builder).Initializer, []inlay.Option{inlay.WithSparse()}
		}
		s := network{middle: func(b *onnx.Builder, x string) string { return b.Node("MatMul", nil, x, store(b, "pruned", diagonal)) }}.open(t, train.Options{}, device...)
		losses(t, s, 3, 8)
		for i, x := range valuesOf(t, s)["pruned"].Float64s() {
			require.Equal(t, diagonal.Float64s()[i] == 0, x == 0)
			require.NotEqual(t, 1.0, x)
		}
	}
}

// steep has a finite value, and a gradient that is not.
var steep = network{middle: func(b *onnx.Builder, x string) string {
	return b.Node("Add", nil, x, b.Node("Sqrt", nil, b.Node("Sub", nil, x, x)))
}}

func TestGradientsThatOverflowAtEveryScaleStopTraining(t *testing.T) {
	s := steep.open(t, train.Options{LossScale: 1})
	before := valuesOf(t, s)
	err := s.Fit(t.Context(), dataOf(100), train.Plan{AfterStep: func(r train.Report) error {
		require.True(t, r.Skipped)
		return nil
	}})
	require.ErrorIs(t, err, train.ErrNotFinite)
	require.Equal(t, 14, s.Steps())
	require.Equal(t, before, valuesOf(t, s))
}

func TestAnOptimizerWithoutItsAlgorithmIsNotReplaced(t *testing.T) {
	_, err := train.OpenBytes(t.Context(), network{}.bytes(t), train.Options{Optimizer: train.Optimizer{ClipNorm: 1}})
	require.ErrorContains(t, err, `there is no optimizer ""`)
}
