// Package inlay runs ONNX models from pure Go, on the machine's own cores or on
// a simulated processor of many tiles.
//
// [Open] a model once, and call [Session.Run] from any number of goroutines.
// Sizes that the model leaves open may change from call to call.
package inlay

import (
	"cmp"
	"context"
	"io/fs"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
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
	inputs, outputs []Port
	defaulted       []onnx.Port
	// outputNamed finds the outputs. Of two with one name it has the last.
	outputNamed map[string]int
	ties        []devicex.Tie
	// tieOfInput has each input's position in ties, or -1.
	tieOfInput []int
	// tiedValues has an entry for each tie.
	tiedValues []tiedValue
	// hasFloat32Products and isPlaced describe the compiled graph, for advice.
	hasFloat32Products, isPlaced bool
	// turns has an entry for each run under way. It is nil if they are not bounded.
	turns chan struct{}

	// resources does not point back, so that a Session that is forgotten can be collected and closed.
	*resources
}

// Open opens a model file, and any external weights beside it. Large files are mapped. If
// one is overwritten, runs fail with an error that names it: see [WithoutMapping].
func Open(path string, options ...Option) (*Session, error) {
	settings, load := newSettings(options), onnx.Open
	if settings.readsFiles {
		load = onnx.Read
	}
	return open(settings, func(limits onnx.Limits) (*onnx.Model, error) { return load(path, limits) })
}

// OpenBytes opens a model that has no external weights. The Session keeps data, which must not change.
func OpenBytes(data []byte, options ...Option) (*Session, error) {
	return open(newSettings(options), func(limits onnx.Limits) (*onnx.Model, error) { return onnx.FromBytes(data, limits) })
}

// OpenFS opens a model, and any external weights, from a file system such as an embed.FS.
func OpenFS(fsys fs.FS, name string, options ...Option) (*Session, error) {
	return open(newSettings(options), func(limits onnx.Limits) (*onnx.Model, error) { return onnx.FromFS(fsys, name, limits) })
}

func open(settings settings, load func(onnx.Limits) (*onnx.Model, error)) (_ *Session, err error) {
	s := &Session{settings: settings, resources: newResources()}
	if s.target, err = s.settings.resolve(); err != nil {
		return nil, err
	}
	if s.model, err = load(s.settings.fileLimits()); err != nil {
		return nil, err
	}
	if s.usual, err = s.compile(s.settings.ctx, variant{}); err != nil {
		_ = s.model.Close() // The first error is the one to report.
		return nil, err
	}
	s.describeGraph(s.usual.Graph())
	s.warnOfUnrealChip()
	s.settings.warnOfIdlePartials(s.usual.Graph())
	return s.start(), nil
}

// start readies a Session that has been compiled.
func (s *Session) start() *Session {
	s.describeTies(s.usual.Graph())
	if s.settings.runs > 0 {
		s.turns = make(chan struct{}, s.settings.runs)
	}
	runtime.AddCleanup(s, func(r *resources) { _ = r.close() }, s.resources)
	return s
}

func (s *Session) compile(ctx context.Context, v variant) (_ *devicex.Devicex, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer s.contain(&err)
	options := s.deviceOptions()
	options.Release, options.Verify = s.model.Release, s.model.Check
	graph, err := s.importGraph(ctx, v)
	if err != nil {
		return nil, err
	}
	if !v.isUsual() {
		options.Passes.Dump = nil
	} else if err := s.describe(graph); err != nil {
		return nil, err
	}
	if err := s.keepLastPositions(graph); err != nil {
		return nil, err
	}
	options.Ties = s.ties
	device, err := devicex.New(ctx, graph, options)
	if err != nil {
		return nil, errors.WithMessage(err, s.model.Source)
	}
	if err := s.model.Check(); err != nil {
		device.Close()
		return nil, err
	}
	return device, nil
}

func (s *Session) deviceOptions() devicex.Options {
	o := &s.settings
	return devicex.Options{
		Target: s.target, Opx: o.opx, Passes: o.passes, MicroBatches: o.microBatches, Place: s.placer(),
		Float16: o.float16, Warn: o.warn, MemoryLimit: o.limits.Memory, RankLimit: o.limits.Rank,
	}
}

func (s *Session) importGraph(ctx context.Context, v variant) (*ir.Graph, error) {
	if missing := s.model.Unsupported(); len(missing) > 0 {
		return nil, &UnsupportedError{Source: s.model.Source, Operators: missing}
	}
	if err := s.checkConstants(); err != nil {
		return nil, err
	}
	return s.model.Graph(ctx, onnx.GraphOptions{
		DistinctSymbols: v.distinctSymbols, Outputs: s.settings.outputs, Overridden: v.overridden, Constants: s.settings.constants,
	})
}

// contain turns a panic, which is a fault of ours or of a custom operator, into an error. It must be deferred.
// Any failure may come of a mapped file that has changed, which is then the cause to give.
func (s *Session) contain(err *error) {
	if cause := recover(); cause != nil {
		*err = errors.Errorf("internal error: %v", cause)
	}
	if *err != nil && s.model != nil {
		*err = cmp.Or(s.model.Check(), *err)
	}
}

func (s *Session) describe(graph *ir.Graph) error {
	s.defaulted = s.model.Defaulted
	for _, p := range s.model.Inputs {
		if s.settings.constants[p.Name] == nil {
			s.inputs = append(s.inputs, Port{p.Name, p.Info})
		}
	}
	for i, name := range s.settings.outputs {
		s.outputs = append(s.outputs, Port{name, graph.Outputs[i].Info.Type()})
	}
	if len(s.outputs) == 0 {
		for _, p := range s.model.Outputs {
			s.outputs = append(s.outputs, Port{p.Name, p.Info})
		}
	}
	s.outputNamed = positions(s.outputs)
	s.declareLastPositions()
	return s.resolveTies()
}

func positions(ports []Port) map[string]int {
	byName := make(map[string]int, len(ports))
	for i, p := range ports {
		byName[p.Name] = i
	}
	return byName
}

// DefaultedInputs describes the inputs that have an initializer in the file. A run need not give them, and
// they then serve as weights. The first run that gives some compiles the model again, with those as inputs.
func (s *Session) DefaultedInputs() []Port {
	var ports []Port
	for _, p := range s.defaulted {
		ports = append(ports, Port{p.Name, p.Info})
	}
	return ports
}

// Inputs describes what a run must be given, in the model's order. Inputs that have an initializer, or are tied to state, are left out.
func (s *Session) Inputs() []Port {
	return without(s.inputs, func(i int) bool { return s.tieOfInput[i] >= 0 })
}

// Outputs describes what a run returns, in the model's order. Outputs tied to state are left out.
func (s *Session) Outputs() []Port {
	return without(s.outputs, s.isTiedOutput)
}

func (s *Session) isTiedOutput(i int) bool {
	return slices.ContainsFunc(s.ties, func(t devicex.Tie) bool { return t.Output == i })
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

// Close ends the runs under way, which return [ErrClosed] as later ones do. It then stops the
// Session's threads and unmaps its files. The same happens to a Session that is garbage collected.
func (s *Session) Close() error { return s.close() }
