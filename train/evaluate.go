package train

import (
	"context"
	"maps"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/tensor"
)

// This file has the calls that read the weights and leave them as they are.

// Evaluation is how the model does on a batch.
type Evaluation struct {
	Loss float64
	// Accuracy is the share of labels that have the highest score, for cross-entropy.
	Accuracy float64
}

// Evaluate measures the model as it is now, without Dropout and with stored statistics.
func (s *Session) Evaluate(ctx context.Context, inputs inlay.Values, labels *tensor.Tensor) (Evaluation, error) {
	var e Evaluation
	err := s.eachRun(ctx, evaluating, inputs, labels, func(p *program, outputs inlay.Values) {
		e.Loss += number(outputs[p.loss])
		if p.accuracy != "" {
			e.Accuracy += number(outputs[p.accuracy])
		}
	})
	if err != nil {
		return Evaluation{}, err
	}
	return e, nil
}

// Gradients returns that of the loss for each trained tensor that has one, as the next step on one replica would find them before it clips.
func (s *Session) Gradients(ctx context.Context, inputs inlay.Values, labels *tensor.Tensor) (map[string]*tensor.Tensor, error) {
	gradients := map[string]*tensor.Tensor{}
	err := s.eachRun(ctx, differentiating, inputs, labels, func(p *program, outputs inlay.Values) {
		for name, output := range p.gradients {
			gradients[name] = plus(gradients[name], outputs[output].(*tensor.Tensor))
		}
	})
	if err != nil {
		return nil, err
	}
	return gradients, nil
}

// plus adds to a sum that may be nil.
func plus(sum, term *tensor.Tensor) *tensor.Tensor {
	if sum == nil {
		return term
	}
	values := sum.Float64s()
	for i, x := range term.Float64s() {
		values[i] += x
	}
	sum, _ = tensor.FromFloat64s(term.DType(), values, term.Shape()...) // it is like the terms
	return sum
}

func (s *Session) eachRun(ctx context.Context, purpose purpose, inputs inlay.Values, labels *tensor.Tensor, visit func(*program, inlay.Values)) error {
	if err := s.take(ctx); err != nil {
		return err
	}
	defer s.done()
	p, err := s.programFor(ctx, purpose)
	if err != nil {
		return err
	}
	runs, err := s.runsFor(ctx, p, inputs, labels)
	if err != nil {
		return err
	}
	for _, run := range runs {
		outputs, err := s.runWithVariables(ctx, p, run)
		if err != nil {
			return err
		}
		visit(p, outputs)
	}
	return nil
}

// Run computes the model's outputs with the weights as they are now, without Dropout and with stored statistics.
func (s *Session) Run(ctx context.Context, inputs inlay.Values) (inlay.Values, error) {
	if err := s.take(ctx); err != nil {
		return nil, err
	}
	defer s.done()
	p, err := s.programFor(ctx, predicting)
	if err != nil {
		return nil, err
	}
	outputs, err := s.runWithVariables(ctx, p, inputs)
	if err != nil {
		return nil, err
	}
	named := inlay.Values{}
	for name, output := range p.predictions {
		named[name] = outputs[output]
	}
	return named, nil
}

func (s *Session) runWithVariables(ctx context.Context, p *program, inputs inlay.Values) (_ inlay.Values, err error) {
	if s.fetched == nil {
		if s.fetched, err = s.values(ctx); err != nil {
			return nil, err
		}
	}
	all := inlay.Values{}
	maps.Copy(all, inputs)
	for name, value := range s.fetched {
		all[p.variables[name]] = value
	}
	return p.Run(ctx, all)
}
