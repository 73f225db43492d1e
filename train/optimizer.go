package train

import (
	"context"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/tensor"
)

// Optimizer is a rule for updating weights, with its rates. Start from [SGD], [Adam], [AdamW] or [LAMB],
// which have PyTorch's formulas and defaults. docs/train.md spells them out.
type Optimizer struct {
	// Algorithm is "sgd", "adam", "adamw" or "lamb".
	Algorithm string  `json:"algorithm"`
	Rate      float64 `json:"rate"`
	// WeightDecay is added to the gradient by SGD and Adam. AdamW and LAMB keep it apart from the moments.
	WeightDecay float64 `json:"weight_decay"`
	// NoDecay has patterns, as [Options.Train] does, for the tensors that do not decay.
	NoDecay []string `json:"no_decay,omitempty"`
	// ClipNorm, if not 0, scales the gradients down so that their joint norm is no more than it.
	ClipNorm float64 `json:"clip_norm"`

	// These are for SGD.
	Momentum  float64 `json:"momentum"`
	Dampening float64 `json:"dampening"`
	Nesterov  bool    `json:"nesterov"`

	// These are for the others.
	Beta1   float64 `json:"beta1"`
	Beta2   float64 `json:"beta2"`
	Epsilon float64 `json:"epsilon"`
}

const (
	sgd   = "sgd"
	adam  = "adam"
	adamW = "adamw"
	lamb  = "lamb"
)

// SGD returns stochastic gradient descent, as yet without momentum.
func SGD(rate float64) Optimizer { return Optimizer{Algorithm: sgd, Rate: rate} }

// Adam returns Adam, without weight decay.
func Adam(rate float64) Optimizer {
	return Optimizer{Algorithm: adam, Rate: rate, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8}
}

// AdamW returns Adam with a decoupled weight decay of 0.01.
func AdamW(rate float64) Optimizer {
	o := Adam(rate)
	o.Algorithm, o.WeightDecay = adamW, 0.01
	return o
}

// LAMB returns AdamW with each tensor's update scaled to the norm of that tensor, and an epsilon of 1e-6.
func LAMB(rate float64) Optimizer {
	o := AdamW(rate)
	o.Algorithm, o.Epsilon = lamb, 1e-6
	return o
}

func isRate(x float64) bool { return x >= 0 && x <= math.MaxFloat32 }

func (o *Optimizer) check() error {
	if !slices.Contains([]string{sgd, adam, adamW, lamb}, o.Algorithm) {
		return errors.Errorf("there is no optimizer %q: the optimizers are sgd, adam, adamw and lamb", o.Algorithm)
	}
	for _, r := range []struct {
		name        string
		value, most float64
	}{
		{"rate", o.Rate, math.MaxFloat32}, {"weight decay", o.WeightDecay, math.MaxFloat32}, {"norm to clip to", o.ClipNorm, math.MaxFloat32},
		{"momentum", o.Momentum, 1}, {"dampening", o.Dampening, 1}, {"epsilon", o.Epsilon, math.MaxFloat32},
		{"beta1", o.Beta1, math.Nextafter(1, 0)}, {"beta2", o.Beta2, math.Nextafter(1, 0)},
	} {
		if !isRate(r.value) || r.value > r.most {
			return errors.Errorf("the optimizer's %s cannot be %v", r.name, r.value)
		}
	}
	switch {
	case o.Algorithm != sgd && (o.Momentum != 0 || o.Dampening != 0 || o.Nesterov):
		return errors.Errorf("momentum, dampening and Nesterov's form belong to sgd, not to %s", o.Algorithm)
	case o.Algorithm != sgd && o.Epsilon == 0:
		return errors.Errorf("%s needs an epsilon above 0, or a weight with no gradient would become NaN", o.Algorithm)
	case o.Nesterov && (o.Momentum == 0 || o.Dampening != 0):
		return errors.New("Nesterov's form needs momentum, and no dampening")
	}
	return nil
}

// Optimizer returns the present one.
func (s *Session) Optimizer() Optimizer {
	s.turn <- struct{}{}
	defer s.done()
	o := s.options.Optimizer
	o.NoDecay = slices.Clone(o.NoDecay)
	return o
}

// SetOptimizer changes any of the rates, for the steps that follow, with no compile. It cannot change
// the algorithm, Nesterov or NoDecay, nor turn on momentum or clipping that the Session was opened without.
func (s *Session) SetOptimizer(o Optimizer) error {
	if err := o.check(); err != nil {
		return err
	}
	if err := s.take(context.Background()); err != nil {
		return err
	}
	defer s.done()
	if err := s.checkFits(&o); err != nil {
		return err
	}
	o.NoDecay = slices.Clone(o.NoDecay)
	s.options.Optimizer = o
	return nil
}

// checkFits fails for an optimizer that the step was not compiled for.
func (s *Session) checkFits(o *Optimizer) error {
	first := &s.programs[stepping].optimizer
	switch {
	case o.Algorithm != first.Algorithm || o.Nesterov != first.Nesterov || !slices.Equal(o.NoDecay, first.NoDecay):
		return errors.New("an optimizer's Algorithm, Nesterov and NoDecay are settled when the Session is opened")
	case o.Momentum > 0 && first.Momentum == 0, o.ClipNorm > 0 && first.ClipNorm == 0:
		return errors.New("momentum and clipping can be changed only if the Session was opened with some")
	}
	return nil
}

// A rate is a position in the vector of numbers that a run's update takes.
type rate int

const (
	// isFirst and isLast are 1 for those runs of a step, and else 0.
	isFirst rate = iota
	isLast
	clipNorm
	minusDecay
	// shrink is what decoupled decay leaves of a weight.
	shrink
	stepSize
	// keep1 is what the first moment, or SGD's velocity, keeps of itself, and take1 what it takes of the gradient. So for the second.
	keep1
	take1
	keep2
	take2
	// unbias corrects the ratio of the moments for their having started at zero. Adam's stepSize includes it, and epsilon allows for it.
	unbias
	epsilon
	rates
)

// ratesFor works in float64, as PyTorch does. Updates are numbered from 1.
func (o *Optimizer) ratesFor(update int, first, last bool) *tensor.Tensor {
	r := [rates]float64{clipNorm: o.ClipNorm, minusDecay: -o.WeightDecay, shrink: 1 - o.Rate*o.WeightDecay, stepSize: o.Rate}
	if first {
		r[isFirst] = 1
	}
	if last {
		r[isLast] = 1
	}
	if o.ClipNorm == 0 {
		r[clipNorm] = math.Inf(1)
	}
	if o.Algorithm != sgd {
		root := math.Sqrt(1 - math.Pow(o.Beta2, float64(update)))
		r[keep1], r[take1], r[keep2], r[take2] = o.Beta1, 1-o.Beta1, o.Beta2, 1-o.Beta2
		r[unbias], r[epsilon] = root/(1-math.Pow(o.Beta1, float64(update))), o.Epsilon*root
		if o.Algorithm != lamb {
			r[stepSize] *= r[unbias]
		}
	} else if r[keep1], r[take1] = o.Momentum, 1; update > 1 && o.Momentum > 0 {
		r[take1] = 1 - o.Dampening
	}
	return tensor.Vector(r[:]...)
}
