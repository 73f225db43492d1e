// Package train trains and fine-tunes an ordinary ONNX export.
//
// [Open] a model, call [Session.Step] for each batch, and [Session.Save] the result. The forward pass, the
// backward pass and the update are one program, and the weights stay on the device. docs/train.md is the manual.
package train

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// Options say what is trained, and how. The zero value trains every weight by AdamW, on the cross-entropy of the first output.
type Options struct {
	Loss Loss
	// Output names the value that the loss reads, which may be an inner one. The default is the first output.
	Output string
	// ClassAxis is the axis of that value's classes, for cross-entropy. 0 stands for that of a final Softmax,
	// or else for the last, or for axis 1 from rank 4 on.
	ClassAxis int
	// Optimizer is that of [AdamW] at a rate of 0.001, if it is left zero.
	Optimizer Optimizer

	// Train, if not empty, lists the tensors to train in the place of the usual ones, and Freeze takes some away again.
	// Each is a pattern, in which * stands for any text, for the name of an initializer or of a node that reads it.
	Train, Freeze []string

	// Accumulate cuts each batch into so many runs and adds up their gradients, which takes less memory.
	// A model that fixes its batch is run as often as it takes.
	Accumulate int
	// Recompute keeps only checkpoints of the forward pass, and computes the rest again during the backward pass.
	// The gradients are the same, for less memory and about one more forward pass.
	Recompute bool
	// LossScale multiplies the loss, so that small gradients survive float16. A step whose gradients overflow is skipped and
	// halves the scale, and 2,000 steps that do not double it. 0 stands for 65,536 if the model computes in float16, and else for none.
	LossScale float64
	// BatchStatistics has batch norms use the statistics of each run's rows, and update those that are stored.
	BatchStatistics bool
	// Seed decides the masks of Dropout.
	Seed uint64
	// Warn, if not nil, is told of what may not train as its user expects, such as tied weights.
	Warn func(warning string)
}

// ErrNotFinite is the cause of a step that stops before its update, since the loss is NaN or infinite.
// With [Optimizer.ClipNorm] and no loss scale, so is a gradient that is, and with a loss scale one that overflows even at the least.
var ErrNotFinite = backward.ErrNotFinite

// Session is a model in training. It is safe for concurrent use: calls take turns.
type Session struct {
	options Options
	device  []inlay.Option
	model   *onnx.Model
	weights []Weight
	// original is the model as its file has it, with the value that the loss reads as its output.
	original *ir.Graph
	// stored has the file's value of each initializer that original reads.
	stored map[string]*ir.Value
	// repeats has the axes along which the export has made copies of a weight, which must stay equal.
	repeats map[string][]int
	// statistics names the means and variances that batch norms update.
	statistics []string
	batcher    *batcher

	// turn is a lock that can be waited for under a context. It guards the rest.
	turn     chan struct{}
	programs [purposes]*program
	state    *inlay.State
	progress progress
	// order is that of the last call of Fit.
	order order
	// fetched has the present values of the variables, if they have been read since the last step.
	fetched map[string]*tensor.Tensor
}

// progress is what training has come to, beside the tensors of its state.
type progress struct {
	// Steps counts those that did not fail, and Updates those among them that were not skipped.
	Steps   int `json:"steps"`
	Updates int `json:"updates"`
	// LossScale is 0 if there is none. It has not changed for SteadySteps.
	LossScale   float64 `json:"loss_scale"`
	SteadySteps int     `json:"steady_steps"`
}

// Open reads a model into memory and readies it for training, on the device that the options of package inlay describe.
// With [inlay.WithFloat16] it computes in float16, and keeps the weights in float32.
func Open(ctx context.Context, path string, options Options, device ...inlay.Option) (*Session, error) {
	model, err := onnx.Read(path, onnx.Limits{})
	if err != nil {
		return nil, err
	}
	return open(ctx, model, options, device)
}

// OpenBytes is [Open] for a model that has no external weights. The Session keeps data, which must not change.
func OpenBytes(ctx context.Context, data []byte, options Options, device ...inlay.Option) (*Session, error) {
	model, err := onnx.FromBytes(data, onnx.Limits{})
	if err != nil {
		return nil, err
	}
	return open(ctx, model, options, device)
}

func open(ctx context.Context, model *onnx.Model, options Options, device []inlay.Option) (*Session, error) {
	s := &Session{options: options, device: slices.Clone(device), model: model, turn: make(chan struct{}, 1)}
	if err := s.start(ctx); err != nil {
		_ = s.Close() // The first error is the one to report.
		return nil, err
	}
	return s, nil
}

func (s *Session) start(ctx context.Context) (err error) {
	if err := s.study(ctx); err != nil {
		return err
	}
	if err := s.checkSomeTrained(); err != nil {
		return err
	}
	if s.batcher, err = newBatcher(s.original, &s.options); err != nil {
		return err
	}
	s.warnOfGraph()
	return s.startState(ctx)
}

// study completes the options, and finds what is to be trained.
func (s *Session) study(ctx context.Context) (err error) {
	o := &s.options
	if reflect.ValueOf(o.Optimizer).IsZero() {
		o.Optimizer = AdamW(0.001)
	}
	o.Optimizer.NoDecay = slices.Clone(o.Optimizer.NoDecay)
	if o.Loss == "" {
		o.Loss = CrossEntropy
	}
	if o.Output == "" && len(s.model.Outputs) > 0 {
		o.Output = s.model.Outputs[0].Name
	}
	if err := cmp.Or(o.check(), o.Optimizer.check()); err != nil {
		return err
	}
	if s.original, err = s.model.Graph(ctx, onnx.GraphOptions{Outputs: []string{o.Output}}); err != nil {
		return err
	}
	s.stored = storedValues(s.original, s.model.Initializers())
	if o.BatchStatistics {
		if s.statistics, err = findStatistics(s.original, s.stored); err != nil {
			return err
		}
	}
	s.weights, err = s.chooseWeights()
	return err
}

func (o *Options) check() error {
	switch {
	case !slices.Contains([]Loss{CrossEntropy, SquaredError, BinaryCrossEntropy, OwnLoss}, o.Loss):
		return errors.Errorf("there is no loss %q: the losses are %s, %s, %s and %s", o.Loss, CrossEntropy, SquaredError, BinaryCrossEntropy, OwnLoss)
	case o.Accumulate < 0:
		return errors.Errorf("a batch cannot be cut into %d runs", o.Accumulate)
	case !isRate(o.LossScale):
		return errors.Errorf("the loss scale cannot be %v", o.LossScale)
	}
	return nil
}

func (s *Session) warn(format string, args ...any) {
	if s.options.Warn != nil {
		s.options.Warn(fmt.Sprintf(format, args...))
	}
}

// startState compiles the step, and gives the device the file's weights. The optimizer's state starts as zeros.
func (s *Session) startState(ctx context.Context) error {
	p, err := s.programFor(ctx, stepping)
	if err != nil {
		return err
	}
	if s.state, err = p.NewState(); err != nil {
		return err
	}
	if p.isScaled {
		s.progress.LossScale = cmp.Or(s.options.LossScale, firstLossScale)
	}
	for _, name := range s.variables() {
		if err := s.state.Set(ctx, p.variables[name], master(s.stored[name].Info.Const)); err != nil {
			return err
		}
	}
	return nil
}

// variables names the initializers that training changes.
func (s *Session) variables() []string {
	names := slices.Clone(s.statistics)
	for _, w := range s.weights {
		if w.Trained {
			names = append(names, w.Name)
		}
	}
	return names
}

// take waits for the Session's turn. The caller must then call done.
func (s *Session) take(ctx context.Context) error {
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.model == nil {
		s.done()
		return inlay.ErrClosed
	}
	return nil
}

func (s *Session) done() { <-s.turn }

// Inputs describes those of the model.
func (s *Session) Inputs() []inlay.Port { return slices.Clone(s.batcher.ports) }

// Steps returns how many steps have been taken, those before a checkpoint included.
func (s *Session) Steps() int {
	s.turn <- struct{}{}
	defer s.done()
	return s.progress.Steps
}

// Values returns a copy of each tensor that training changes, by name. Floats of 16 bits are kept in float32.
func (s *Session) Values(ctx context.Context) (map[string]*tensor.Tensor, error) {
	if err := s.take(ctx); err != nil {
		return nil, err
	}
	defer s.done()
	return s.values(ctx)
}

func (s *Session) values(ctx context.Context) (_ map[string]*tensor.Tensor, err error) {
	values := map[string]*tensor.Tensor{}
	for _, name := range s.variables() {
		if values[name], err = s.state.Get(ctx, s.programs[stepping].variables[name]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// Close waits for a call under way, and gives back the Session's threads and memory. Later calls return [inlay.ErrClosed].
func (s *Session) Close() (err error) {
	s.turn <- struct{}{}
	defer s.done()
	if s.model == nil {
		return nil
	}
	if s.state != nil {
		err = s.state.Close()
	}
	for _, p := range s.programs {
		if p != nil {
			err = cmp.Or(err, p.Close())
		}
	}
	err = cmp.Or(err, s.model.Close())
	if s.batcher != nil {
		s.batcher.model, s.batcher.flatNorm, s.batcher.timeReader = nil, nil, nil
	}
	s.model, s.original, s.stored, s.fetched, s.programs = nil, nil, nil, nil, [purposes]*program{}
	return err
}
