package inlay

import (
	"context"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile/engine"
)

// Run computes the model's outputs. The inputs are never written, and the
// outputs belong to the caller. The first run at each set of shapes also compiles for them.
func (s *Session) Run(ctx context.Context, inputs Values) (Values, error) {
	return s.run(ctx, inputs, nil, devicex.RunOptions{})
}

// RunInto is Run with the caller's own outputs. Each tensor in outputs is written in place: it
// must have its output's type and shape, and share no memory with an input or with another.
// Outputs that the map lacks are added to it, so a second call with it allocates none.
// If the run fails, the tensors may hold anything.
func (s *Session) RunInto(ctx context.Context, inputs, outputs Values) error {
	if outputs == nil {
		return errNoOutputs
	}
	_, err := s.run(ctx, inputs, outputs, devicex.RunOptions{})
	return err
}

var errNoOutputs = errors.New("the map for the outputs is nil")

// run returns outputs, or a new map if that is nil.
func (s *Session) run(ctx context.Context, inputs, outputs Values, options devicex.RunOptions) (_ Values, err error) {
	if s.turns != nil {
		if err := s.wait(ctx, s.turns); err != nil {
			return nil, err
		}
		defer func() { <-s.turns }()
	}
	s.life.RLock()
	defer s.life.RUnlock()
	defer s.contain(&err)
	if s.closed.Load() {
		return nil, ErrClosed
	}
	if len(s.ties) > 0 && options.State == nil {
		return nil, errors.New("the Session has state, so it runs through a State: see NewState")
	}
	call, err := s.arrange(inputs, options.State)
	if err != nil {
		return nil, err
	}
	if len(outputs) > 0 {
		if options.Buffer, err = s.buffers(call.inputs, outputs); err != nil {
			return nil, err
		}
	}
	results, err := s.runVariant(ctx, call, options)
	if errors.Is(err, engine.ErrClosed) {
		return nil, ErrClosed
	} else if err != nil {
		return nil, err
	}
	if outputs == nil {
		outputs = make(Values, len(results))
	}
	for i, v := range results {
		if name := s.outputs[i].Name; v != nil && s.outputNamed[name] == i {
			outputs[name] = v
		}
	}
	return outputs, nil
}

func (s *Session) runVariant(ctx context.Context, c call, options devicex.RunOptions) ([]tensor.Value, error) {
	v := variant{distinctSymbols: c.clash != nil, overridden: c.overridden}
	if v.isUsual() {
		outputs, err := s.usual.Run(ctx, c.inputs, options)
		if err != nil {
			return nil, blame(ctx, s.usual.Graph(), c.inputs, err)
		}
		return outputs, nil
	}
	if s.model == nil {
		return nil, c.clash
	}
	compiled, err := s.borrow(ctx, v)
	if err != nil {
		return nil, err
	}
	defer s.giveBack(compiled)
	outputs, err := compiled.Run(ctx, c.inputs, options)
	// If the model fails even without the names of its sizes, their clash is the likely cause.
	if err != nil && c.clash != nil && ctx.Err() == nil {
		return nil, &InputError{Input: c.clash.Input, Err: errors.WithMessage(err, c.clash.Err.Error())}
	}
	return outputs, err
}
