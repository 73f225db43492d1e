package train_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/train"
)

func norm(vectors ...[]float64) float64 {
	squares := 0.0
	for _, x := range slices.Concat(vectors...) {
		squares += x * x
	}
	return math.Sqrt(squares)
}

// A reference is the optimizers as their papers and PyTorch's manual give them, for one tensor.
type reference struct{ w, m, v []float64 }

func (r *reference) update(opt train.Optimizer, step int, g []float64, decay float64) {
	change := make([]float64, len(g))
	for i, g := range g {
		if opt.Algorithm == "sgd" || opt.Algorithm == "adam" {
			g += decay * r.w[i]
		}
		switch {
		case opt.Algorithm != "sgd":
			r.m[i], r.v[i] = opt.Beta1*r.m[i]+(1-opt.Beta1)*g, opt.Beta2*r.v[i]+(1-opt.Beta2)*g*g
			g = r.m[i] / (1 - math.Pow(opt.Beta1, float64(step))) / (math.Sqrt(r.v[i]/(1-math.Pow(opt.Beta2, float64(step)))) + opt.Epsilon)
		case opt.Momentum > 0:
			if r.m[i] = opt.Momentum*r.m[i] + (1-opt.Dampening)*g; step == 1 {
				r.m[i] = g
			}
			g = map[bool]float64{true: g + opt.Momentum*r.m[i], false: r.m[i]}[opt.Nesterov]
		}
		if change[i] = g; opt.Algorithm == "adamw" || opt.Algorithm == "lamb" {
			change[i] += decay * r.w[i]
		}
	}
	trust := 1.0
	if opt.Algorithm == "lamb" {
		trust = norm(r.w) / norm(change)
	}
	for i := range change {
		r.w[i] -= opt.Rate * trust * change[i]
	}
}

func TestOptimizersFollowTheirFormulasAsTheRateChanges(t *testing.T) {
	with := func(opt train.Optimizer, change func(*train.Optimizer)) train.Optimizer {
		change(&opt)
		return opt
	}
	for name, opt := range map[string]train.Optimizer{
		"sgd":      train.SGD(0.1),
		"dampened": with(train.SGD(0.1), func(o *train.Optimizer) { o.Momentum, o.Dampening, o.WeightDecay = 0.9, 0.5, 0.1 }),
		"nesterov": with(train.SGD(0.1), func(o *train.Optimizer) { o.Momentum, o.Nesterov, o.ClipNorm = 0.8, true, 0.3 }),
		"adam":     with(train.Adam(0.05), func(o *train.Optimizer) { o.WeightDecay, o.Epsilon = 0.1, 0.1 }),
		"adamw":    with(train.AdamW(0.05), func(o *train.Optimizer) { o.WeightDecay, o.NoDecay, o.ClipNorm = 0.3, []string{"*.bias"}, 0.5 }),
		"lamb":     train.LAMB(0.05),
	} {
		for _, tiles := range []int{0, 7} {
			t.Run(fmt.Sprint(name, " on ", tiles), func(t *testing.T) {
				opt, s := opt, network{}.open(t, train.Options{Optimizer: opt}, inlay.WithTiles(tiles))
				references := map[string]*reference{}
				for name, w := range valuesOf(t, s) {
					references[name] = &reference{w.Float64s(), make([]float64, w.Len()), make([]float64, w.Len())}
				}
				require.Len(t, references, 4)
				for step := 1; step <= 4; step++ {
					inputs, labels := examples(uint64(step), 8)
					gradients, err := s.Gradients(t.Context(), inputs, labels)
					require.NoError(t, err)
					_, err = s.Step(t.Context(), inputs, labels)
					require.NoError(t, err)
					var all []float64
					for _, g := range gradients {
						all = append(all, g.Float64s()...)
					}
					for name, got := range valuesOf(t, s) {
						g, decay := gradients[name].Float64s(), opt.WeightDecay
						for i := 0; opt.ClipNorm > 0 && i < len(g); i++ {
							g[i] *= min(1, opt.ClipNorm/(norm(all)+1e-6))
						}
						if opt.NoDecay != nil && strings.HasSuffix(name, ".bias") {
							decay = 0
						}
						references[name].update(opt, step, g, decay)
						require.InDeltaSlice(t, references[name].w, got.Float64s(), 1e-5, "%s at step %d", name, step)
					}
					opt.Rate, opt.WeightDecay = opt.Rate/2, opt.WeightDecay+0.05
					require.NoError(t, s.SetOptimizer(opt))
				}
			})
		}
	}
}

func TestBadOptimizersAreRefused(t *testing.T) {
	s := network{}.open(t, train.Options{Optimizer: train.SGD(0.1)})
	for want, opt := range map[string]train.Optimizer{
		"settled when":          train.Adam(0.1),
		"rate cannot be -1":     train.SGD(-1),
		"rate cannot be NaN":    train.SGD(math.NaN()),
		"opened with some":      {Algorithm: "sgd", Momentum: 0.5},
		"needs momentum":        {Algorithm: "sgd", Nesterov: true},
		"belong to sgd":         {Algorithm: "adam", Momentum: 0.5},
		"epsilon above 0":       {Algorithm: "adam"},
		"beta1 cannot be 1":     {Algorithm: "adam", Beta1: 1},
		`no optimizer "newton"`: {Algorithm: "newton"},
	} {
		require.ErrorContains(t, s.SetOptimizer(opt), want)
	}
	_, err := train.OpenBytes(t.Context(), network{}.bytes(t), train.Options{Optimizer: train.Optimizer{Rate: 0.5}})
	require.ErrorContains(t, err, `no optimizer ""`)
}
