package inlay

import (
	"context"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/suggest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// State is what one stream of runs carries from each to the next, such as a
// key/value cache: the values of the inputs named in [WithState]. It stays on the
// device, where a run updates it in place or appends to it without a copy.
//
// A Session may have many States running at once. Calls on one State take turns.
type State struct {
	session *Session
	values  *devicex.State
	turn    chan struct{}
}

// NewState starts a stream. An input whose declared sizes are all fixed starts
// as zeros. Any other needs [State.Set] before the first run.
func (s *Session) NewState() (*State, error) {
	s.life.RLock()
	defer s.life.RUnlock()
	if s.closed.Load() {
		return nil, ErrClosed
	}
	state := &State{session: s, values: s.usual.NewState(), turn: make(chan struct{}, 1)}
	for i, tie := range s.ties {
		if declared := s.inputs[tie.Input].Type; declared.IsConcrete() {
			shape, _ := declared.Shape.Ints()
			state.values.SetZeros(i, declared.DType, shape)
		}
	}
	return state, nil
}

// take waits for the state's turn. The caller must then call done.
func (st *State) take(ctx context.Context) error {
	select {
	case st.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (st *State) done() { <-st.turn }

// Run is [Session.Run] with the tied inputs and outputs left out. A run that
// fails or is cancelled leaves the state as it was.
func (st *State) Run(ctx context.Context, inputs Values) (Values, error) {
	return st.run(ctx, inputs, nil, nil)
}

// RunInto is to Run what [Session.RunInto] is to [Session.Run].
func (st *State) RunInto(ctx context.Context, inputs, outputs Values) error {
	if outputs == nil {
		return errNoOutputs
	}
	_, err := st.run(ctx, inputs, outputs, nil)
	return err
}

func (st *State) run(ctx context.Context, inputs, outputs Values, profile *devicex.Profile) (Values, error) {
	if err := st.take(ctx); err != nil {
		return nil, err
	}
	defer st.done()
	return st.session.run(ctx, inputs, outputs, devicex.RunOptions{State: st.values, Profile: profile})
}

// Set gives a tied input a copy of a value.
func (st *State) Set(ctx context.Context, input string, value *tensor.Tensor) error {
	return st.with(ctx, input, func(tie int, declared *ir.Info) error {
		if _, err := conform(value, declared); err != nil {
			return err
		}
		if value.DType() == tensor.String {
			return errors.New("state cannot hold strings")
		}
		st.values.Set(tie, value.Clone())
		return nil
	})
}

// Get returns a copy of the present value of a tied input.
func (st *State) Get(ctx context.Context, input string) (value *tensor.Tensor, err error) {
	err = st.with(ctx, input, func(tie int, _ *ir.Info) (err error) {
		value, err = st.values.Get(ctx, tie)
		return err
	})
	return value, err
}

func (st *State) with(ctx context.Context, input string, do func(tie int, declared *ir.Info) error) error {
	s := st.session
	position := portNamed(s.inputs, input)
	tie := s.tieOfInput(position)
	if tie < 0 {
		return &InputError{input, errors.New("it is not tied to an output: see WithState")}
	}
	if err := st.take(ctx); err != nil {
		return err
	}
	defer st.done()
	err := do(tie, s.inputs[position].Type)
	switch {
	case s.closed.Load():
		return ErrClosed
	case err != nil && err != ctx.Err():
		return &InputError{input, err}
	}
	return err
}

func (s *Session) tieOfInput(input int) int {
	return slices.IndexFunc(s.ties, func(t devicex.Tie) bool { return t.Input == input })
}

func portNamed(ports []Port, name string) int {
	return slices.IndexFunc(ports, func(p Port) bool { return p.Name == name })
}

func findPort(ports []Port, role, name string) (int, error) {
	if i := portNamed(ports, name); i >= 0 {
		return i, nil
	}
	return 0, errors.Errorf("the model has no %s %q to tie to state%s", role, name, suggest.Among(name, portNames(ports)))
}

func (s *Session) resolveTies() ([]devicex.Tie, error) {
	var ties []devicex.Tie
	for _, names := range s.settings.ties {
		input, err := findPort(s.inputs, "input", names[0])
		if err != nil {
			return nil, err
		}
		output, err := findPort(s.outputs, "output", names[1])
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(ties, func(t devicex.Tie) bool { return t.Input == input }) {
			return nil, errors.Errorf("input %q is tied to two outputs", names[0])
		}
		if declared := s.inputs[input].Type; declared.Kind > ir.KindTensor || declared.DType == tensor.String {
			return nil, errors.Errorf("input %q is %v, but state must be a tensor of numbers", names[0], declared)
		}
		ties = append(ties, devicex.Tie{Input: input, Output: output})
	}
	return ties, nil
}
