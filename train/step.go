package train

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/batch"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
)

// The loss scale follows PyTorch's GradScaler.
const (
	firstLossScale = 1 << 16
	stepsToDouble  = 2000
	// mostLossScale keeps the squares of scaled gradients within float32.
	mostLossScale = 1 << 32
	// leastLossScale is float16's least normal number. Gradients that overflow even then will do so at any scale.
	leastLossScale = 0x1p-14
)

// Step trains on one batch, and returns its loss from before the update. The labels are nil for [OwnLoss].
// The first step at each set of shapes also compiles for them. A step that fails or is cancelled leaves the weights as they were.
func (s *Session) Step(ctx context.Context, inputs inlay.Values, labels *tensor.Tensor) (loss float64, err error) {
	if err := s.take(ctx); err != nil {
		return 0, err
	}
	defer s.done()
	return s.step(ctx, inputs, labels)
}

func (s *Session) step(ctx context.Context, inputs inlay.Values, labels *tensor.Tensor) (loss float64, err error) {
	p := s.programs[stepping]
	runs, err := s.runsFor(ctx, p, inputs, labels)
	if err != nil {
		return 0, err
	}
	s.fetched = nil
	isLastTry := p.isScaled && s.progress.LossScale <= leastLossScale
	statistics, err := s.statisticsBefore(ctx, len(runs) > 1 || isLastTry)
	if err != nil {
		return 0, err
	}
	var outputs inlay.Values
	for _, run := range runs {
		outputs, err = s.state.Run(ctx, run)
		if errors.Is(err, ErrNotFinite) {
			err = ErrNotFinite // The node that found it is none of the model's.
		}
		if err != nil {
			return 0, cmp.Or(s.setState(ctx, statistics), err)
		}
		loss += number(outputs[p.loss])
	}
	overflowed := p.isScaled && number(outputs[p.overflowed]) != 0
	if overflowed && isLastTry {
		return 0, cmp.Or(s.setState(ctx, statistics), errors.WithMessagef(ErrNotFinite, "even at a loss scale of %.2g", s.progress.LossScale))
	}
	s.progress.advance(overflowed)
	return loss, nil
}

// statisticsBefore copies the batch norms' statistics for a step that may fail after one of its runs has updated them.
func (s *Session) statisticsBefore(ctx context.Context, mayFailLate bool) (_ map[string]*tensor.Tensor, err error) {
	if !mayFailLate {
		return nil, nil
	}
	values := map[string]*tensor.Tensor{}
	for _, name := range s.statistics {
		input := s.programs[stepping].variables[name]
		if values[input], err = s.state.Get(ctx, input); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// setState empties a map into the state, so that no value is held twice for long. Cancelling does not leave it half done.
func (s *Session) setState(ctx context.Context, values map[string]*tensor.Tensor) error {
	for input, value := range values {
		if err := s.state.Set(context.WithoutCancel(ctx), input, value); err != nil {
			return err
		}
		delete(values, input)
	}
	return nil
}

func (p *progress) advance(overflowed bool) {
	p.Steps++
	if overflowed {
		p.LossScale, p.SteadySteps = p.LossScale/2, 0
		return
	}
	p.Updates++
	p.SteadySteps++
	if p.SteadySteps >= stepsToDouble {
		p.LossScale, p.SteadySteps = min(2*p.LossScale, mostLossScale), 0
	}
}

// number returns a scalar, or the first replica's.
func number(v tensor.Value) float64 { return v.(*tensor.Tensor).Float64s()[0] }

// runsFor returns the inputs of each run that a program takes for a batch.
func (s *Session) runsFor(ctx context.Context, p *program, inputs inlay.Values, labels *tensor.Tensor) ([]inlay.Values, error) {
	target := p.Target()
	replicas := target.ReplicaCount()
	pieces, err := s.batcher.cut(ctx, inputs, labels, replicas, p.trains)
	if err != nil {
		return nil, err
	}
	// The masks depend only on the seed and the step, so a checkpoint needs nothing more.
	seeds := rand.NewPCG(s.options.Seed, uint64(s.progress.Steps))
	runs := make([]inlay.Values, len(pieces)/replicas)
	for i := range runs {
		each := make([]inlay.Values, replicas)
		for k := range each {
			piece := pieces[i*replicas+k]
			scale, _ := tensor.FromFloat64s(piece.shares.DType(), []float64{cmp.Or(s.progress.LossScale, 1)}) // the type is a float
			each[k] = piece.inputs
			for name, value := range map[string]*tensor.Tensor{
				p.labels: piece.labels, p.shares: piece.shares, p.seed: tensor.Scalar(seeds.Uint64()), p.scale: scale,
				p.rates: s.options.Optimizer.ratesFor(s.progress.Updates+1, i == 0, i == len(runs)-1),
			} {
				if name != "" {
					each[k][name] = value
				}
			}
		}
		runs[i] = stacked(each)
	}
	return runs, nil
}

// stacked joins the inputs of several replicas.
func stacked(each []inlay.Values) inlay.Values {
	if len(each) == 1 {
		return each[0]
	}
	all := maps.Clone(each[0])
	for name, v := range all {
		if _, isTensor := v.(*tensor.Tensor); !isTensor {
			continue
		}
		parts := make([]*tensor.Tensor, len(each))
		for k := range each {
			parts[k] = each[k][name].(*tensor.Tensor)
		}
		all[name] = batch.Stack(parts)
	}
	return all
}

// Profile profiles one run of a step, and changes nothing. Its items are the rows of that run.
func (s *Session) Profile(ctx context.Context, inputs inlay.Values, labels *tensor.Tensor) (*inlay.Profile, error) {
	if err := s.take(ctx); err != nil {
		return nil, err
	}
	defer s.done()
	runs, err := s.runsFor(ctx, s.programs[stepping], inputs, labels)
	if err != nil {
		return nil, err
	}
	p, err := s.state.Profile(ctx, runs[0])
	if err != nil {
		return nil, err
	}
	rows, _ := s.batcher.count(inputs) // they have been cut
	p.Items = intmath.CeilDiv(rows, len(runs))
	if p.Milliseconds > 0 {
		p.ItemsPerSecond = 1000 * float64(p.Items) / p.Milliseconds
	}
	return p, nil
}
