package devicex

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile/engine"
)

// RunOptions adjust one run.
type RunOptions struct {
	// State is required if the graph has ties.
	State *State
	// Profile, if not nil, is empty and receives the run. On a simulated target the run
	// then goes only as far as it must to be counted, and may return no outputs.
	Profile *Profile
}

// Run takes a value for each input of the graph, and returns one for each
// output. Those tied to state are nil in both.
func (d *Devicex) Run(ctx context.Context, inputs []tensor.Value, options RunOptions) ([]tensor.Value, error) {
	if err := d.checkCall(inputs, options.State); err != nil {
		return nil, err
	}
	if len(d.options.Ties) > 0 {
		return d.runWithState(ctx, inputs, options)
	}
	r := run{Devicex: d, ctx: ctx, profile: options.Profile, graph: d.graph}
	first, err := r.first(inputs, nil)
	if err != nil {
		return nil, err
	}
	outputs, _, err := r.whole(first, inputs, nil)
	return outputs, err
}

// checkCall leaves types and shapes to lowering, which sees each new set of them.
func (d *Devicex) checkCall(inputs []tensor.Value, state *State) error {
	if len(inputs) != len(d.graph.Inputs) {
		return errors.Errorf("the graph takes %d inputs, but is given %d", len(d.graph.Inputs), len(inputs))
	}
	if len(d.options.Ties) > 0 && (state == nil || state.owner != d) {
		return errors.New("the graph has ties, so it needs a State of its own: see NewState")
	}
	for i, v := range inputs {
		tied := slices.ContainsFunc(d.options.Ties, func(t Tie) bool { return t.Input == i })
		if tied && v != nil {
			return errors.Errorf("input %q is tied to state, so it must be nil", d.graph.Inputs[i].Name)
		}
		if t, isTensor := v.(*tensor.Tensor); !tied && (v == nil || isTensor && t == nil) {
			return errors.Errorf("input %q is missing", d.graph.Inputs[i].Name)
		}
	}
	return nil
}

// A run is one execution of the main graph or of a body.
type run struct {
	*Devicex
	ctx         context.Context
	profile     *Profile
	graph       *ir.Graph
	graphNumber int
	engine      *engine.Run
	// values is the list that a lowering.Source refers to.
	values  []tensor.Value
	strings stringTable
	// held is the bytes that earlier segments left in values, and that enclosing
	// runs take. workspace is what the segments so far needed besides.
	held, workspace int
}

const usualKeyBytes = 256

// first returns the graph's first segment. A state's input is described by its stream.
func (r *run) first(inputs []tensor.Value, streams []stream) (*specialisation, error) {
	var key []byte
	key, r.graphNumber = r.cache.rootKey(make([]byte, 0, usualKeyBytes), r.graph)
	for _, v := range inputs {
		if v != nil {
			key = appendType(key, v)
		}
	}
	for _, s := range streams {
		key = appendInts(appendInts(append(key, byte(s.dtype)), s.shape), s.capacity)
	}
	if s := r.cache.get(key); s != nil {
		return s, nil
	}
	return r.specialise(r.ctx, key, r.graphNumber, nil, func() (*lowering.Segment, error) {
		infos := make([]*ir.Info, len(inputs))
		for i, v := range inputs {
			infos[i] = ir.InfoOf(v)
		}
		prepared := r.prepared
		if prepared == nil {
			prepared = r.prepare()
		}
		states := r.describeStreams(streams, infos)
		return prepared.Lower(r.ctx, r.graph, infos, states...)
	})
}

// whole runs the main graph, and returns its last segment too.
func (r *run) whole(first *specialisation, inputs []tensor.Value, state *engine.State) (outputs []tensor.Value, last *specialisation, err error) {
	r.engine = r.device.Begin(r.ctx, engine.RunOptions{State: state, Profile: r.profile.engine(), Poison: r.options.Poison})
	defer func() { r.engine.End(last != nil && r.profile == nil) }()
	return r.segments(first, inputs)
}

func (r *run) segments(s *specialisation, inputs []tensor.Value) (outputs []tensor.Value, last *specialisation, err error) {
	r.values = append(make([]tensor.Value, 0, len(inputs)+len(s.Stores)), inputs...)
	for {
		r.profile.addSegment(s)
		if r.profile != nil && s.IsLast() && r.graph == r.Devicex.graph && !r.options.Target.IsHost() && r.profile.Rehearse(s.executable) {
			return nil, s, nil
		}
		if err := r.execute(s); err != nil {
			return nil, nil, err
		}
		if s.IsLast() {
			return r.results(s), s, nil
		}
		if s, err = r.cross(s); err != nil {
			return nil, nil, err
		}
	}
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

func (r *run) execute(s *specialisation) error {
	// A program too large for its tiles has a better error coming.
	if r.profile != nil || s.executable.Fits() == nil {
		if err := r.checkRoom(s.executable.WorkspaceBytes()); err != nil {
			return err
		}
	}
	loads := make([]*tensor.Tensor, len(s.Loads))
	for i, source := range s.Loads {
		loads[i] = r.strings.encode(r.fetch(source).(*tensor.Tensor))
	}
	stores, err := r.engine.Execute(s.executable, loads)
	if err != nil {
		return blameNode(err)
	}
	before := r.held
	for i, t := range stores {
		r.held += len(t.Bytes())
		if s.Stores[i] == tensor.String {
			t = r.strings.decode(t)
		}
		r.values = append(r.values, t)
	}
	r.workspace = max(r.workspace, s.executable.WorkspaceBytes()-(r.held-before))
	return nil
}

// checkRoom fails if the run may not take more bytes, beyond those that it holds.
func (r *run) checkRoom(bytes int) error {
	return r.checkMemory(r.held + min(bytes, math.MaxInt-r.held))
}

// results hands over what the last segment stored, and copies of anything else,
// which may be an input, a weight or part of another output. A body's results
// go to a fallback operator, which changes nothing, so they need no copies.
func (r *run) results(s *specialisation) []tensor.Value {
	outputs, firstStored := make([]tensor.Value, len(s.Results)), len(r.values)-len(s.Stores)
	for i, source := range s.Results {
		if slices.ContainsFunc(s.States, func(state lowering.State) bool { return state.Output == i }) {
			continue
		}
		shared := source.Constant != nil || source.Slot < firstStored || slices.Contains(s.Results[:i], source)
		outputs[i] = r.fetch(source)
		if shared && r.graph == r.Devicex.graph {
			outputs[i] = clone(outputs[i])
		}
	}
	return outputs
}

func clone(v tensor.Value) tensor.Value {
	switch v := v.(type) {
	case *tensor.Tensor:
		return v.Clone()
	case tensor.Sequence:
		items := make(tensor.Sequence, len(v))
		for i, item := range v {
			items[i] = clone(item)
		}
		return items
	case tensor.Map:
		return tensor.Map{Keys: v.Keys.Clone(), Values: v.Values.Clone()}
	case tensor.Optional:
		return tensor.Optional{Value: clone(v.Value)}
	}
	return v
}

// cross does what lies between a segment and the next, and returns that one.
func (r *run) cross(s *specialisation) (*specialisation, error) {
	key := binary.AppendVarint(make([]byte, 0, usualKeyBytes), int64(s.id))
	for _, source := range s.Needs {
		key = appendContents(key, r.fetch(source).(*tensor.Tensor))
	}
	var produced []tensor.Value
	if s.Fallback != nil {
		var err error
		if produced, err = r.runFallback(s.Fallback); err != nil {
			return nil, err
		}
		for _, v := range produced {
			key = appendType(key, v)
			if t, ok := v.(*tensor.Tensor); ok {
				r.held += bytesOf(opx.DeviceType(t.DType()), t.Shape())
			}
		}
		r.values = append(r.values, produced...)
	}
	if next := r.cache.get(key); next != nil {
		return next, nil
	}
	return r.specialise(r.ctx, key, r.graphNumber, s, func() (*lowering.Segment, error) {
		var learnt []*ir.Info
		for _, source := range s.Needs {
			learnt = append(learnt, ir.ConstInfo(r.fetch(source).(*tensor.Tensor).Clone()))
		}
		for _, v := range produced {
			learnt = append(learnt, ir.InfoOf(v))
		}
		return s.Next(r.ctx, learnt)
	})
}

func (r *run) runFallback(step *lowering.Fallback) (outputs []tensor.Value, err error) {
	call := &opx.HostCall{Context: r.ctx, In: make([]tensor.Value, len(step.Inputs)), Out: make([]tensor.Value, len(step.Node.Outputs))}
	for i, source := range step.Inputs {
		if source != nil {
			call.In[i] = r.fetch(*source)
		}
	}
	began, inBodies := time.Now(), time.Duration(0)
	parent := *r
	parent.held += r.workspace
	call.CheckMemory = parent.checkRoom
	call.RunBody = func(body int, inputs []tensor.Value) ([]tensor.Value, error) {
		defer func(entered time.Time) { inBodies += time.Since(entered) }(time.Now())
		return parent.runBody(step.Node.Op.(ir.Nester).Bodies()[body], inputs)
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = errors.Errorf("panic: %v", cause)
		}
		r.profile.addFallback(step.Node, time.Since(began)-inBodies)
		if stopped := r.ctx.Err(); stopped != nil {
			err = stopped
		} else {
			err = step.Node.Blame(err)
		}
	}()
	if err := step.Opx.RunOnHost(call); err != nil {
		return nil, err
	}
	for i, v := range step.Node.Outputs {
		if v != nil && call.Out[i] == nil {
			return nil, errors.Errorf("its Opx did not set output %d", i)
		}
	}
	return call.Out, nil
}

func (r *run) runBody(body *ir.Graph, inputs []tensor.Value) ([]tensor.Value, error) {
	inner := run{Devicex: r.Devicex, ctx: r.ctx, profile: r.profile, graph: body, held: r.held}
	first, err := inner.first(inputs, nil)
	if err != nil {
		return nil, err
	}
	inner.engine = r.engine.Nested()
	defer inner.engine.End(true)
	outputs, _, err := inner.segments(first, inputs)
	return outputs, err
}
