package devicex

import (
	"cmp"
	"context"
	"runtime/debug"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/batch"
	"github.com/inlay/inlay/internal/limit"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile/engine"
)

// RunOptions adjust one run.
type RunOptions struct {
	// State is required if the graph has ties.
	State *State
	// Profile, if not nil, is empty and receives the run. On a simulated target the run
	// then goes only as far as it must to be counted, and may return no outputs.
	// A run with a profile leaves the State as it was.
	Profile *Profile
	// MemoryProportion, if not nil, stands in for that of the options. The program is then compiled for this run alone.
	MemoryProportion *float64
	// Buffer, if not nil, is asked for the tensor to write each output to that is a tensor. It returns
	// one of the type and shape given, which shares no memory with an input or another output, or nil for a new one.
	Buffer func(output int, dtype tensor.DType, shape []int) (*tensor.Tensor, error)
}

// Run takes a value for each input of the graph, and returns one for each output. Those tied
// to state are nil in both. The inputs are never written, and the outputs belong to the caller.
func (d *Devicex) Run(ctx context.Context, inputs []tensor.Value, options RunOptions) (outputs []tensor.Value, err error) {
	if err := d.checkCall(inputs, options.State); err != nil {
		return nil, err
	}
	if options.MemoryProportion != nil {
		changed := d.options
		changed.Opx.MemoryProportion = options.MemoryProportion
		if d, err = start(d.graph, changed); err != nil {
			return nil, err
		}
		defer d.Close()
	}
	// Weights may lie in a mapped file that has since been cut short.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			outputs, err = nil, cmp.Or(ctx.Err(), errors.Errorf("internal error: %v", cause))
		}
	}()
	outputs, err = d.runUntilItFits(ctx, inputs, options)
	if p := options.Profile; p != nil && err == nil {
		p.Items, p.MicroBatches = batch.Items(d.graph, describe(inputs)), d.options.MicroBatches
	}
	return outputs, err
}

// runUntilItFits runs again where a state lacks room, or where padding takes too much.
func (d *Devicex) runUntilItFits(ctx context.Context, inputs []tensor.Value, options RunOptions) (outputs []tensor.Value, err error) {
	// The room that a run asks for becomes the state's only if the run succeeds.
	var wanted []stream
	if len(d.options.Ties) > 0 {
		wanted = options.State.streams
	}
	for isExact := false; ; {
		r := d.newRun(ctx, inputs, options)
		r.isExact = isExact
		if wanted != nil {
			outputs, err = options.State.try(r, wanted)
		} else {
			outputs, err = r.withoutState()
		}
		switch full, lacksRoom := err.(*lowering.CapacityError); {
		case lacksRoom:
			wanted = withRoom(wanted, full)
		case err != nil && r.failedForPadding(err):
			isExact = true
		default:
			return outputs, err
		}
		if options.Profile != nil {
			*options.Profile = Profile{}
		}
	}
}

func (r *run) withoutState() ([]tensor.Value, error) {
	if r.options.pieces() > 1 && !r.options.PerReplica {
		return r.inPieces()
	}
	first, err := r.begin(nil)
	if err != nil {
		return nil, err
	}
	outputs, _, err := r.whole(first, nil)
	return outputs, err
}

// checkCall leaves types and shapes to lowering, which sees each new set of them.
func (d *Devicex) checkCall(inputs []tensor.Value, state *State) error {
	if len(inputs) != len(d.graph.Inputs) {
		return errors.Errorf("the graph takes %d inputs, but is given %d", len(d.graph.Inputs), len(inputs))
	}
	if len(d.options.Ties) > 0 && (state == nil || !state.suits(d)) {
		return errors.New("the graph has ties, so it needs a State made for them: see NewState")
	}
	for i, tie := range d.options.Ties {
		if _, set := state.Shape(i); !set {
			return errors.Errorf("the state of input %q has no value yet: see State.Set", d.graph.Inputs[tie.Input].Name)
		}
	}
	for i, v := range inputs {
		tied := d.tieOfInput[i] >= 0
		if tied && v != nil {
			return errors.Errorf("input %q is tied to state, so it must be nil", d.graph.Inputs[i].Name)
		}
		if t, isTensor := v.(*tensor.Tensor); !tied && (v == nil || isTensor && t == nil) {
			return errors.Errorf("input %q is missing", d.graph.Inputs[i].Name)
		}
	}
	return nil
}

// A run is one execution of the main graph, or the executions of a body by one fallback operator.
type run struct {
	*Devicex
	holdings
	ctx     context.Context
	ticker  limit.Ticker
	profile *Profile
	// parent is nil for the main graph, which alone has inputs and a buffer.
	parent *run
	inputs []tensor.Value
	buffer func(output int, dtype tensor.DType, shape []int) (*tensor.Tensor, error)
	// padded is the program if that is for a capacity, and x the length that it is given. isExact rules such a program out.
	padded  *specialisation
	x       int
	isExact bool
	// reserved is that of the State.
	reserved int
	// split is nil unless the batch is in pieces.
	split *batch.Split
	// chip is that of a body.
	chip int

	graph       *ir.Graph
	graphNumber int
	engine      *engine.Run
	// key and streams are room for what most segments need.
	key     [256]byte
	streams []*tensor.Tensor
}

func (d *Devicex) newRun(ctx context.Context, inputs []tensor.Value, options RunOptions) *run {
	return &run{Devicex: d, ctx: ctx, profile: options.Profile, inputs: inputs, buffer: options.Buffer, graph: d.graph}
}

// begin returns the first segment of the main graph.
func (r *run) begin(streams []stream) (*specialisation, error) {
	if r.options.PerReplica {
		r.split = asReplicas(describe(r.inputs))
		return r.first(r.inputs, streams)
	}
	if s, err := r.atCapacity(streams); s != nil || err != nil {
		return s, err
	}
	return r.first(r.inputs, streams)
}

// whole runs the main graph, and returns its last segment too.
func (r *run) whole(first *specialisation, state *engine.State) (outputs []tensor.Value, last *specialisation, err error) {
	options := engine.RunOptions{State: state, Profile: r.profile.engine(), Poison: r.options.Poison}
	if state != nil {
		options.JournalBudget = journalBudget{r}
	}
	r.engine = r.device.Begin(r.ctx, options)
	commit := false
	defer func() { r.engine.End(commit) }()
	if last, err = r.runToLast(first, r.inputs); err != nil {
		return nil, nil, err
	}
	if r.profile != nil && !r.options.Target.IsHost() && r.profile.Rehearse(last.executable) {
		return nil, last, nil
	}
	outputs, err = r.finish(last)
	if err == nil && r.options.Verify != nil {
		err = r.options.Verify()
	}
	if err != nil {
		return nil, nil, err
	}
	commit = r.profile == nil
	return outputs, last, nil
}

// runToLast runs all the segments but the last, which it returns.
func (r *run) runToLast(s *specialisation, inputs []tensor.Value) (*specialisation, error) {
	r.values = append(slices.Grow(r.values[:0], len(inputs)+len(s.Stores)), inputs...)
	for r.profile.addSegment(s); !s.IsLast(); r.profile.addSegment(s) {
		if err := r.execute(s, nil); err != nil {
			return nil, err
		}
		produced, err := r.runFallback(s.Fallback)
		if err != nil {
			return nil, err
		}
		r.values = append(r.values, produced...)
		next, err := r.next(s, produced)
		if err != nil {
			return nil, err
		}
		for _, slot := range s.Expired {
			r.values[slot] = nil
		}
		s = next
	}
	return s, nil
}

func (r *run) fetch(source lowering.Source) tensor.Value {
	if source.Constant != nil {
		return source.Constant
	}
	return r.values[source.Slot]
}

// blameNode turns the failure of a step into that of the node that added it.
func blameNode(err error) error {
	if failure, ok := err.(*engine.StepError); ok {
		if node, ok := failure.Scope.Owner.(*ir.Node); ok {
			return node.Blame(failure.Err)
		}
	}
	return err
}

// execute runs a segment, and appends what it stores to the values. into is nil, or has a buffer or nil for each store.
func (r *run) execute(s *specialisation, into []*tensor.Tensor) error {
	r.streams = slices.Grow(r.streams[:0], len(s.Loads)+len(s.Stores))[:len(s.Loads)+len(s.Stores)]
	defer clear(r.streams)
	loads, stores := r.streams[:len(s.Loads)], r.streams[len(s.Loads):]
	copy(stores, into)
	for i, source := range s.Loads {
		var err error
		if loads[i], err = r.encode(r.fetch(source).(*tensor.Tensor)); err != nil {
			return err
		}
	}
	need, stored := s.executable.WorkspaceBytes(), r.storedBytes(s)
	r.workspace = max(r.workspace, need-s.storedBytes)
	if err := r.checkRoom(stored); err != nil {
		// A program too large for its tiles has a better error.
		if misfit := s.executable.Fits(); misfit != nil && r.profile == nil {
			return misfit
		}
		return err
	}
	if s.padded != nil {
		if err := r.makeStores(s, stores); err != nil {
			return err
		}
	}
	if err := r.engine.ExecuteInto(s.executable, loads, stores); err != nil {
		return blameNode(err)
	}
	r.warnOfMisfit(r.engine.Fits())
	r.values = slices.Grow(r.values, len(stores))
	r.bytes += stored + len(stores)*tensorBytes
	for i, t := range stores {
		if s.Stores[i].DType == tensor.String {
			var err error
			if t, err = r.decode(t); err != nil {
				return err
			}
		}
		r.values = append(r.values, t)
	}
	return nil
}

// warnOfMisfit tells of the first program that ran although it does not fit.
func (d *Devicex) warnOfMisfit(misfit error) {
	if misfit != nil && d.options.Warn != nil && !d.warnedOfMisfit.Swap(true) {
		d.options.Warn(misfit.Error() + "; it is simulated all the same, since its own data has room")
	}
}
