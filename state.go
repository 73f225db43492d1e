package inlay

import (
	"context"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/devicex"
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
	closed  bool
}

// NewState starts a stream. A key/value cache starts empty, and any other input as zeros. Sizes that the
// model leaves open, such as the batch, are those of the same name in the first run's inputs. Where that
// leaves one size open it is 0, and where it leaves more the input needs [State.Set] before the first run.
func (s *Session) NewState() (*State, error) {
	s.life.RLock()
	defer s.life.RUnlock()
	if s.closed.Load() {
		return nil, ErrClosed
	}
	state := &State{session: s, values: s.usual.NewState(), turn: make(chan struct{}, 1)}
	state.start(nil)
	return state, nil
}

// start gives the ties that have no value their first, as far as some inputs settle it, and lists them.
func (st *State) start(inputs Values) (started []int) {
	s := st.session
	for i, tie := range s.ties {
		if _, set := st.values.Shape(i); set {
			continue
		}
		if shape, ok := s.firstShape(i, inputs); ok {
			st.values.SetZeros(i, s.inputs[tie.Input].Type.DType, shape)
			started = append(started, i)
		}
	}
	return started
}

// take waits for the state's turn. The caller must then call done.
func (st *State) take(ctx context.Context) error {
	select {
	case st.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if st.closed || st.session.closed.Load() {
		st.done()
		return ErrClosed
	}
	return nil
}

func (st *State) done() { <-st.turn }

// Run is [Session.Run] with the tied inputs and outputs left out. A run that
// fails or is cancelled leaves the state as it was.
func (st *State) Run(ctx context.Context, inputs Values) (Values, error) {
	return st.run(ctx, inputs, nil, devicex.RunOptions{})
}

// RunInto is to Run what [Session.RunInto] is to [Session.Run].
func (st *State) RunInto(ctx context.Context, inputs, outputs Values) error {
	if outputs == nil {
		return errNoOutputs
	}
	_, err := st.run(ctx, inputs, outputs, devicex.RunOptions{})
	return err
}

func (st *State) run(ctx context.Context, inputs, outputs Values, options devicex.RunOptions) (Values, error) {
	if err := st.take(ctx); err != nil {
		return nil, err
	}
	defer st.done()
	started := st.start(inputs)
	options.State = st.values
	outputs, err := st.session.run(ctx, inputs, outputs, options)
	if err != nil || options.Profile != nil {
		for _, tie := range started {
			st.values.Unset(tie)
		}
	}
	return outputs, err
}

// Tied lists the inputs whose values the State holds, in the order of the calls of [WithState].
func (st *State) Tied() []string {
	names := make([]string, len(st.session.ties))
	for i, tie := range st.session.ties {
		names[i] = st.session.inputs[tie.Input].Name
	}
	return names
}

// Reset makes the State as it was when it was new.
func (st *State) Reset(ctx context.Context) error {
	if err := st.take(ctx); err != nil {
		return err
	}
	defer st.done()
	st.forget()
	st.start(nil)
	return nil
}

func (st *State) forget() {
	st.values.Reserve(0)
	for tie := range st.session.ties {
		st.values.Unset(tie)
	}
}

// Truncate keeps the first entries of every cache, as if no more tokens had been fed. It copies nothing.
// It fails, and changes nothing, if a cache is shorter or if runs change a value other than by appending to it.
func (st *State) Truncate(ctx context.Context, length int) error {
	if err := st.take(ctx); err != nil {
		return err
	}
	defer st.done()
	if length < 0 {
		return errors.Errorf("a cache cannot have %d entries", length)
	}
	s := st.session
	for tie, v := range s.tiedValues {
		name, held := s.inputs[s.ties[tie].Input].Name, 0
		if shape, set := st.values.Shape(tie); set && v.axis >= 0 {
			held = shape[v.axis]
		}
		switch {
		case !v.isKept:
			return &InputError{name, errors.New("runs do not only append to it, so it cannot be truncated: use Clone or Reset")}
		case v.axis >= 0 && held < length:
			return &InputError{name, errors.Errorf("it has %d entries, so %d cannot be kept", held, length)}
		}
	}
	for tie, v := range s.tiedValues {
		if _, set := st.values.Shape(tie); set && v.axis >= 0 {
			st.values.Truncate(tie, v.axis, length)
		}
	}
	return nil
}

// Reserve says how many entries the caches are expected to reach. The next run makes room for them,
// within [Limits.Memory], so that no later one pauses to move a cache and compile for its new capacity.
// A simulated target reserves nothing, since there the room costs cycles at every step.
func (st *State) Reserve(ctx context.Context, length int) error {
	if err := st.take(ctx); err != nil {
		return err
	}
	defer st.done()
	st.values.Reserve(length)
	return nil
}

// Clone returns a State with copies of the values, which goes on apart from this one.
func (st *State) Clone(ctx context.Context) (*State, error) {
	if err := st.take(ctx); err != nil {
		return nil, err
	}
	defer st.done()
	clone, err := st.session.NewState()
	if err != nil {
		return nil, err
	}
	for tie := range st.session.ties {
		if _, set := st.values.Shape(tie); !set {
			continue
		}
		value, err := st.values.Get(ctx, tie)
		if st.session.closed.Load() {
			return nil, ErrClosed
		} else if err != nil {
			return nil, err
		}
		clone.values.Set(tie, value)
	}
	return clone, nil
}

// Close waits for a run under way, and gives back the State's memory. Later calls return [ErrClosed].
// A State that is not closed gives it back when it is garbage collected.
func (st *State) Close() error {
	st.turn <- struct{}{}
	defer st.done()
	st.closed = true
	st.forget()
	return nil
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
	if position < 0 || s.tieOfInput[position] < 0 {
		return &InputError{input, errors.New("it is not tied to an output: see WithState")}
	}
	if err := st.take(ctx); err != nil {
		return err
	}
	defer st.done()
	err := do(s.tieOfInput[position], s.inputs[position].Type)
	switch {
	case s.closed.Load():
		return ErrClosed
	case err != nil && err != ctx.Err():
		return &InputError{input, err}
	}
	return err
}
