package engine

import (
	"context"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/tile"
)

// A compiler makes three passes. survey finds when each variable is live and
// which operands must be staged, allocate gives them all addresses, and emit
// writes the steps.
type compiler struct {
	*Executable
	ctx      context.Context
	graph    *tile.Graph
	strategy strategy
	err      error

	homes map[*tile.Variable]*home
	// homeList has the homes in order of first use, which keeps placement repeatable.
	homeList []*home
	stagings map[*tile.ComputeSet]*staging
	// setList has the stagings whose temporaries lie in the arena.
	setList []*staging
	// now counts the steps surveyed, with each call of a function counted anew.
	now   int
	depth int
	loops []lifetime
	// times says when each program first runs.
	times     map[tile.Program]int
	liveBytes []int
	emitted   map[*tile.Call]sequence
	numbers   []int
}

// A strategy is what the compiler does differently on the host and on a simulated target.
type strategy interface {
	// divide finds a variable's shares and slots.
	divide(h *home)
	// stage binds a compute set's connections, and reserves its temporaries.
	stage(set *tile.ComputeSet, s *staging)
	// livesInStream reports whether a variable uses the caller's input or output as its memory.
	livesInStream(h *home) bool
	// constantMemory returns each memory's share of a constant.
	constantMemory(v *tile.Variable) [][]byte
	alignment() int
	// accountFullest checks that the fullest tiles fit, given the step at which each peaks.
	accountFullest(buffers [][]buffer, peaks []int)
	emitCompute(steps sequence, set *tile.ComputeSet) sequence
	emitCopy(steps sequence, cost Step, dst, src *tile.Tensor) sequence
	// broadcast returns the step that tells every tile a condition, if one is needed.
	broadcast(cost Step) *leaf
}

func strategyFor(c *compiler) strategy {
	if c.target.IsHost() {
		return host{c}
	}
	return tiled{c}
}

func compile(ctx context.Context, g *tile.Graph, previous *Executable) (*Executable, error) {
	target := g.Target()
	if err := target.Validate(); err != nil {
		return nil, err
	}
	c := &compiler{
		Executable: &Executable{target: *target, previous: previous},
		ctx:        ctx,
		graph:      g,
		homes:      map[*tile.Variable]*home{},
		stagings:   map[*tile.ComputeSet]*staging{},
		times:      map[tile.Program]int{},
		emitted:    map[*tile.Call]sequence{},
	}
	c.strategy = strategyFor(c)
	c.inputs, c.outputs = streamsOf(g.Inputs()), streamsOf(g.Outputs())
	c.regions = make([][][]byte, firstStreamRegion+len(c.inputs)+len(c.outputs))
	c.survey()
	if c.err != nil {
		return nil, c.err
	}
	c.allocate()
	if c.err != nil {
		return nil, c.err
	}
	c.program = c.emit(g.Program())
	if c.err != nil {
		return nil, c.err
	}
	return c.Executable, nil
}

func streamsOf(views []*tile.Tensor) []stream {
	streams := make([]stream, len(views))
	for i, t := range views {
		streams[i] = stream{t.DType(), slices.Clone(t.Shape())}
	}
	return streams
}

func (c *compiler) fail(format string, args ...any) {
	if c.err == nil {
		c.err = errors.Errorf(format, args...)
	}
}

// stopped reports whether the compile has failed or been cancelled.
func (c *compiler) stopped() bool {
	if c.err == nil {
		c.err = c.ctx.Err()
	}
	return c.err != nil
}

// keepInts copies numbers to shared chunks, so that an executable does not hold on to its graph's views.
func (c *compiler) keepInts(numbers []int) []int {
	const chunk = 512
	if cap(c.numbers)-len(c.numbers) < len(numbers) {
		c.numbers = make([]int, 0, max(chunk, len(numbers)))
	}
	start := len(c.numbers)
	c.numbers = append(c.numbers, numbers...)
	return c.numbers[start:len(c.numbers):len(c.numbers)]
}

func (c *compiler) emit(programs tile.Sequence) sequence {
	steps := make(sequence, 0, len(programs))
	for _, p := range programs {
		if c.stopped() {
			break
		}
		switch p := p.(type) {
		case tile.Sequence:
			steps = append(steps, c.emit(p)...)
		case *tile.ComputeSet:
			if len(p.Vertices) > 0 {
				steps = c.strategy.emitCompute(steps, p)
			}
		case *tile.Copy:
			steps = c.strategy.emitCopy(steps, c.newCost(p, p.Scope, "copy", Exchange), p.Dst, p.Src)
		case *tile.Load:
			steps = c.emitTransfer(steps, c.newCost(p, p.Scope, "load", HostTransfer), p.Dst, p.Input)
		case *tile.Store:
			steps = c.emitTransfer(steps, c.newCost(p, p.Scope, "store", HostTransfer), p.Src, len(c.inputs)+p.Output)
		case *tile.Repeat:
			steps = append(steps, &repeat{p.Count, c.emit(p.Body)})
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
	return Step{Scope: scope, Name: name, Kind: kind, LiveBytes: c.liveBytes[c.times[p]]}
}

func (c *compiler) condition(p tile.Program, scope *tile.Scope, t *tile.Tensor) condition {
	view, _ := t.Strided()
	return condition{c.locateView(view), c.strategy.broadcast(c.newCost(p, scope, "condition", Exchange))}
}

// emitTransfer copies between a view and an input or output, unless the view lives there.
func (c *compiler) emitTransfer(steps sequence, cost Step, view *tile.Tensor, stream int) sequence {
	region := int32(firstStreamRegion + stream)
	if v := view.WholeVariable(); view.Len() == 0 || v != nil && c.homes[v].region == region {
		return steps
	}
	outside := tile.RowMajor(view.DType(), view.Shape()...)
	c.homes[outside.WholeVariable()] = &home{variable: outside.WholeVariable(), region: region, shares: []share{{}}}
	if stream < len(c.inputs) {
		return c.strategy.emitCopy(steps, cost, view, outside)
	}
	return c.strategy.emitCopy(steps, cost, outside, view)
}
