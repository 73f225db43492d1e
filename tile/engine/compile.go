package engine

import (
	"context"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/tile"
)

// A compiler makes three passes. survey finds when each variable is live and
// which operands must be staged, allocate gives them all addresses, and emit
// writes the steps. Any of them fails by a panic with the error, which compile recovers.
type compiler struct {
	assembler
	strategy strategy

	// homeList has the homes in order of first use, which keeps placement repeatable.
	homeList []*home
	// bindings has those of each compute set on the host, and drafts what was measured of each on tiles.
	bindings map[*tile.ComputeSet][]binding
	drafts   map[*tile.ComputeSet]*draft
	// setList has the temporaries that lie in the arena.
	setList []*reservation
	// unmeasured has the copies that have been emitted.
	unmeasured []chore
	// copies has their latest families, by the elements that they move.
	copies map[int][]*copyFamily
	leaves []*leaf
	// now counts the steps surveyed, with each call of a function counted anew.
	now   int
	depth int
	// branches counts the Whiles and Ifs around the step that is surveyed, and microBatches is that of the Pipeline around it, or 0.
	branches, microBatches int
	// stage is that of the steps that are emitted.
	stage int
	// loopAt has the innermost loop around each step, and loop is that around the next.
	loopAt []*loop
	loop   *loop
	// times says when each program first runs.
	times     map[tile.Program]int
	liveBytes []int
	// residentBytes is the part of each that is constants and state.
	residentBytes int
	emitted       map[*tile.Call]sequence
	// counted has the scopes whose FLOPs are in the program's work.
	counted map[*tile.Scope]bool
}

// A strategy is what the compiler does differently on the host and on a simulated target.
type strategy interface {
	// divide finds a variable's shares and slots.
	divide(h *home)
	// prepare comes before the survey.
	prepare(program tile.Sequence)
	// surveyCompute touches a compute set's variables, and reserves its temporaries.
	surveyCompute(set *tile.ComputeSet)
	// livesInStream reports whether a variable uses the caller's input or output as its memory.
	livesInStream(h *home) bool
	// constantMemory returns each memory's share of a constant.
	constantMemory(h *home) region
	alignment() int
	// accountFullest checks that the fullest tiles fit, given the step at which each peaks.
	accountFullest(arena []*reservation, peaks []int)
	emitCompute(steps sequence, set *tile.ComputeSet) sequence
	emitMoves(steps sequence, cost Step, moves ...tile.Move) sequence
	// broadcast returns the step that tells every tile a condition, if one is needed.
	broadcast(cost Step) *leaf
}

func strategyFor(c *compiler) strategy {
	if c.target.IsHost() {
		return host{c}
	}
	return tiled{c}
}

func compile(ctx context.Context, g *tile.Graph, previous *Executable) (e *Executable, err error) {
	target := g.Target()
	if err := target.Validate(); err != nil {
		return nil, err
	}
	// Weights may lie in a mapped file that has since been cut short.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			e, err = nil, errorOf(cause)
		}
	}()
	c := &compiler{
		assembler: assembler{
			Executable: &Executable{target: *target, previous: previous},
			meter:      meter{ctx: ctx, graph: g, mutex: new(sync.Mutex)},
		},
		loopAt:   []*loop{nil},
		stage:    NoStage,
		counted:  map[*tile.Scope]bool{},
		bindings: map[*tile.ComputeSet][]binding{},
		drafts:   map[*tile.ComputeSet]*draft{},
		copies:   map[int][]*copyFamily{},
		times:    map[tile.Program]int{},
		emitted:  map[*tile.Call]sequence{},
	}
	c.strategy = strategyFor(c)
	c.inputs, c.outputs = streamsOf(g.Inputs()), streamsOf(g.Outputs())
	c.regions = make([]region, firstStreamRegion+len(c.inputs)+len(c.outputs))
	c.beginCode()
	c.strategy.prepare(g.Outline())
	c.homes = map[*tile.Variable]*home{}
	c.survey()
	arena := c.allocate()
	peaks := c.account(arena)
	c.program = c.emit(g.Outline())
	c.mustShare(c.unmeasured, true)
	for _, l := range c.leaves {
		c.work += l.work
	}
	c.accountCode()
	c.strategy.accountFullest(arena, peaks)
	c.workspaceBytes = c.measureWorkspace()
	c.keep(sizeOf[Executable](1) + sizeOf[region](len(c.regions)) + sizeOf[stream](len(c.inputs)+len(c.outputs)))
	c.settle()
	return c.Executable, nil
}

// errorOf returns the error that a panic carries, unless it is a crash.
func errorOf(cause any) error {
	err, deliberate := cause.(error)
	if _, crashed := cause.(runtime.Error); crashed || !deliberate {
		return panicError(cause)
	}
	return err
}

func panicError(cause any) error {
	if err, ok := cause.(error); ok {
		return errors.WithMessage(err, "panic")
	}
	return errors.Errorf("panic: %v", cause)
}

func streamsOf(views []*tile.Tensor) []stream {
	streams := make([]stream, len(views))
	for i, t := range views {
		v := t.WholeVariable()
		streams[i] = stream{dtype: t.DType(), shape: slices.Clone(t.Shape()), partial: v != nil && v.IsPartial()}
	}
	return streams
}

func (c *compiler) emit(programs tile.Sequence) sequence {
	steps := make(sequence, 0, len(programs))
	for _, p := range programs {
		c.look()
		c.keep(sizeOf[leaf](1))
		switch p := p.(type) {
		case tile.Sequence:
			steps = append(steps, c.emit(p)...)
		case *tile.ComputeSet:
			steps = c.strategy.emitCompute(steps, p)
		case *tile.Copy:
			steps = c.strategy.emitMoves(steps, c.newCost(p, p.Scope, "copy", Exchange), tile.Move{Dst: p.Dst, Src: p.Src})
		case *tile.Exchange:
			steps = c.strategy.emitMoves(steps, c.newCost(p, p.Scope, "copy", Exchange), p.Moves...)
		case tile.Commit:
			steps = append(steps, commit{})
		case *tile.Pipeline:
			steps = append(steps, c.emitPipeline(p))
		case *tile.ReplicaIndex:
			steps = append(steps, c.emitReplicaIndex(p))
		case *tile.Load:
			steps = c.emitTransfer(steps, c.newCost(p, p.Scope, "load", HostTransfer), p.Dst, p.Input)
		case *tile.Store:
			steps = c.emitTransfer(steps, c.newCost(p, p.Scope, "store", HostTransfer), p.Src, len(c.inputs)+p.Output)
		case *tile.Repeat:
			steps = append(steps, &repeat{p.Count, c.emit(p.Body)})
		case *tile.Sweep:
			steps = append(steps, c.emitSweep(p))
		case *tile.While:
			steps = append(steps, &while{c.condition(p, p.Scope, p.Condition), c.emit(p.Test), c.emit(p.Body)})
		case *tile.If:
			steps = append(steps, &branch{c.condition(p, p.Scope, p.Condition), c.emit(p.Then), c.emit(p.Else)})
		case *tile.Call:
			if c.emitted[p] == nil {
				c.emitted[p] = c.emit(p.Body)
			}
			steps = append(steps, c.emitted[p])
		}
	}
	return steps
}

func (c *compiler) newCost(p tile.Program, scope *tile.Scope, name string, kind StepKind) Step {
	return Step{Scope: scope, Name: name, Kind: kind, Chip: chipOf(p), Stage: c.stage, LiveBytes: c.liveBytes[c.times[p]], ResidentBytes: c.residentBytes}
}

// chipOf returns the chip that a step is counted towards. That of a copy is its destination's.
func chipOf(p tile.Program) int {
	switch p := p.(type) {
	case *tile.ComputeSet:
		return p.Chip
	case *tile.Copy:
		return p.Dst.Chip()
	case *tile.Exchange:
		if len(p.Moves) > 0 {
			return p.Moves[0].Dst.Chip()
		}
	case *tile.Load:
		return p.Dst.Chip()
	case *tile.Store:
		return p.Src.Chip()
	case *tile.While:
		return p.Condition.Chip()
	case *tile.If:
		return p.Condition.Chip()
	case *tile.ReplicaIndex:
		return p.Dst.Chip()
	}
	return 0
}

func (c *compiler) condition(p tile.Program, scope *tile.Scope, t *tile.Tensor) condition {
	view, _ := t.Strided()
	return condition{c.locateView(view), c.strategy.broadcast(c.newCost(p, scope, "condition", Exchange))}
}

// emitTransfer copies between a view and an input or output, unless the view lives there.
func (c *compiler) emitTransfer(steps sequence, cost Step, view *tile.Tensor, stream int) sequence {
	region := int32(firstStreamRegion + stream)
	if v := view.WholeVariable(); view.Len() == 0 || v != nil && c.homes[v].region == region {
		if stream < len(c.inputs) {
			c.inputs[stream].inPlace = true
		}
		return steps
	}
	if output := stream - len(c.inputs); output >= 0 && c.outputs[output].partial {
		panic(errors.Errorf("%v is partial, but does not live in its output", view))
	}
	outside := tile.RowMajor(view.DType(), view.Shape()...)
	c.homes[outside.WholeVariable()] = &home{variable: outside.WholeVariable(), region: region, reservation: reservation{shares: []share{{}}}}
	if stream < len(c.inputs) {
		return c.strategy.emitMoves(steps, cost, tile.Move{Dst: view, Src: outside})
	}
	return c.strategy.emitMoves(steps, cost, tile.Move{Dst: outside, Src: view})
}
