// Package inlay runs ONNX models from pure Go, on the machine's own cores or on
// a simulated processor of many tiles.
//
// [Open] a model once, and call [Session.Run] from any number of goroutines.
// Sizes that the model leaves open may change from call to call.
package inlay

import (
	"context"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/engine"
)

// Values are the inputs or outputs of a run, by name.
type Values map[string]tensor.Value

// Port is an input or output of a model, with the type that the file declares.
// An output's shape is only a hint.
type Port struct {
	Name string
	Type *ir.Info
}

// Session is a model that is ready to run. It is safe for concurrent use.
type Session struct {
	settings        settings
	target          tile.Target
	model           *onnx.Model
	inputs, outputs []Port
	ties            []devicex.Tie
	device          *devicex.Devicex

	// relaxed serves inputs that give one symbol two sizes. It is made on first use.
	relaxed      *devicex.Devicex
	relaxedMutex sync.Mutex

	// life is held shared by each run, and alone by Close.
	life   sync.RWMutex
	closed atomic.Bool
}

// Open opens a model file, and any external weights beside it. The files are
// mapped, and must not change until [Session.Close].
func Open(path string, options ...Option) (*Session, error) {
	return open(options, func(limits onnx.Limits) (*onnx.Model, error) { return onnx.Open(path, limits) })
}

// OpenBytes opens a model that has no external weights. The Session keeps data, which must not change.
func OpenBytes(data []byte, options ...Option) (*Session, error) {
	return open(options, func(limits onnx.Limits) (*onnx.Model, error) { return onnx.FromBytes(data, limits) })
}

// OpenFS opens a model, and any external weights, from a file system such as an embed.FS.
func OpenFS(fsys fs.FS, name string, options ...Option) (*Session, error) {
	return open(options, func(limits onnx.Limits) (*onnx.Model, error) { return onnx.FromFS(fsys, name, limits) })
}

func open(options []Option, load func(onnx.Limits) (*onnx.Model, error)) (_ *Session, err error) {
	s := &Session{settings: newSettings(options)}
	if s.target, err = s.settings.resolve(); err != nil {
		return nil, err
	}
	if s.model, err = load(s.settings.fileLimits()); err != nil {
		return nil, err
	}
	if s.device, err = s.compile(s.settings.ctx, false); err != nil {
		_ = s.model.Close() // The first error is the one to report.
		return nil, err
	}
	return s, nil
}

func (s *Session) compile(ctx context.Context, distinctSymbols bool) (_ *devicex.Devicex, err error) {
	defer contain(&err)
	if missing := s.model.Unsupported(); len(missing) > 0 {
		return nil, &UnsupportedError{Source: s.model.Source, Operators: missing}
	}
	graph, err := s.model.Graph(onnx.GraphOptions{DistinctSymbols: distinctSymbols, Outputs: s.settings.outputs})
	if err != nil {
		return nil, err
	}
	passes := s.settings.passes
	if distinctSymbols {
		passes.Dump = nil
	} else if err := s.describe(graph); err != nil {
		return nil, err
	}
	device, err := devicex.New(ctx, graph, devicex.Options{
		Target: s.target, Opx: s.settings.opx, Passes: passes, Ties: s.ties,
		MemoryLimit: s.settings.limits.Memory, RankLimit: s.settings.limits.Rank, Release: s.model.Release,
	})
	return device, errors.WithMessage(err, s.model.Source)
}

func (s *Session) describe(graph *ir.Graph) (err error) {
	for _, p := range s.model.Inputs {
		s.inputs = append(s.inputs, Port{p.Name, p.Info})
	}
	for i, name := range s.settings.outputs {
		s.outputs = append(s.outputs, Port{name, graph.Outputs[i].Info.Type()})
	}
	if len(s.outputs) == 0 {
		for _, p := range s.model.Outputs {
			s.outputs = append(s.outputs, Port{p.Name, p.Info})
		}
	}
	s.ties, err = s.resolveTies()
	return err
}

// Inputs describes what a run takes, in the model's order. Weights, and inputs tied to state, are left out.
func (s *Session) Inputs() []Port {
	return without(s.inputs, func(i int) bool { return s.tieOfInput(i) >= 0 })
}

// Outputs describes what a run returns, in the model's order. Outputs tied to state are left out.
func (s *Session) Outputs() []Port {
	return without(s.outputs, func(i int) bool {
		return slices.ContainsFunc(s.ties, func(t devicex.Tie) bool { return t.Output == i })
	})
}

func without(ports []Port, tied func(i int) bool) []Port {
	var kept []Port
	for i, p := range ports {
		if !tied(i) {
			kept = append(kept, p)
		}
	}
	return kept
}

// Target returns the device that the model runs on.
func (s *Session) Target() tile.Target { return s.target }

// Run computes the model's outputs. The inputs are never written, and the
// outputs belong to the caller. The first run at each set of shapes also compiles for them.
func (s *Session) Run(ctx context.Context, inputs Values) (Values, error) {
	return s.run(ctx, inputs, devicex.RunOptions{})
}

func (s *Session) run(ctx context.Context, inputs Values, options devicex.RunOptions) (_ Values, err error) {
	defer contain(&err)
	s.life.RLock()
	defer s.life.RUnlock()
	if s.closed.Load() {
		return nil, ErrClosed
	}
	if len(s.ties) > 0 && options.State == nil {
		return nil, errors.New("the Session has state, so it runs through a State: see NewState")
	}
	ordered, clash, err := s.arrange(inputs, options.State)
	if err != nil {
		return nil, err
	}
	var results []tensor.Value
	if clash == nil {
		results, err = s.device.Run(ctx, ordered, options)
	} else {
		results, err = s.runRelaxed(ctx, ordered, options, clash)
	}
	if errors.Is(err, engine.ErrClosed) {
		return nil, ErrClosed
	} else if err != nil {
		return nil, err
	}
	outputs := make(Values, len(results))
	for i, v := range results {
		if v != nil {
			outputs[s.outputs[i].Name] = v
		}
	}
	return outputs, nil
}

// runRelaxed is for files that use one name for sizes that differ. The rewrites
// take such sizes to be equal, so the model is compiled again without the names.
// If that fails too, the clash is the likely cause.
func (s *Session) runRelaxed(ctx context.Context, inputs []tensor.Value, options devicex.RunOptions, clash *InputError) ([]tensor.Value, error) {
	if options.State != nil {
		return nil, clash
	}
	s.relaxedMutex.Lock()
	var err error
	if s.closed.Load() {
		err = ErrClosed
	} else if s.relaxed == nil {
		s.relaxed, err = s.compile(ctx, true)
	}
	device := s.relaxed
	s.relaxedMutex.Unlock()
	if err != nil {
		return nil, err
	}
	outputs, err := device.Run(ctx, inputs, options)
	if err != nil && ctx.Err() == nil {
		return nil, &InputError{Input: clash.Input, Err: errors.WithMessage(err, clash.Err.Error())}
	}
	return outputs, err
}

// Close ends the runs under way, which return [ErrClosed] as later ones do.
// It then stops the Session's threads and unmaps its files.
func (s *Session) Close() error {
	s.relaxedMutex.Lock()
	if !s.closed.Swap(true) {
		s.device.Close()
		if s.relaxed != nil {
			s.relaxed.Close()
		}
	}
	s.relaxedMutex.Unlock()

	s.life.Lock()
	defer s.life.Unlock()
	if s.device == nil {
		return nil
	}
	s.device, s.relaxed = nil, nil
	return s.model.Close()
}

// contain turns a panic, which is a fault of ours or of a custom operator, into an error. It must be deferred.
func contain(err *error) {
	if cause := recover(); cause != nil {
		*err = errors.Errorf("internal error: %v", cause)
	}
}
