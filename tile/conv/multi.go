package conv

import (
	"fmt"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tile"
)

// Member is one of the independent convolutions of a [Multi].
type Member struct {
	Params Params
	// Options cannot set Tiles, CycleLimit or Reference, which are how a Multi
	// shares out the device. In parallel, only the first member's StartTile counts.
	Options Options
}

// Schedule says how the members of a [Multi] share a simulated target. The host
// always runs them in turn, each on all its cores.
type Schedule uint8

const (
	// Cheapest is whichever of the other two is estimated to take fewer cycles.
	Cheapest Schedule = iota
	// Serial runs the members in turn, each on the whole target.
	Serial
	// Parallel gives the members disjoint ranges of tiles, and runs them in the
	// same steps. It gives way to Serial if there are too few tiles, or too little memory on them.
	Parallel
)

// MultiOptions guide the planning of a [Multi].
type MultiOptions struct {
	Schedule Schedule
	// ReservedTiles are held back for each member that is yet to be planned. It is 50 if 0.
	ReservedTiles int
	// CycleBackOff is the share of its best time that the largest member gives
	// up, for each other member, to free tiles. It is 0.1 if nil.
	CycleBackOff *float64
}

// Multi is a plan for independent convolutions. It is immutable.
type Multi struct {
	target   tile.Target
	members  []Member
	options  MultiOptions
	plans    []*Plan
	parallel bool
	cycles   int
}

// NewMulti plans convolutions together.
func NewMulti(target *tile.Target, members []Member, options MultiOptions) (*Multi, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	m := &Multi{target: *target, members: slices.Clone(members), options: options, plans: make([]*Plan, len(members))}
	for i, member := range members {
		if o := member.Options; o.Tiles != 0 || o.CycleLimit != 0 || o.Reference != nil {
			return nil, errors.Errorf("convolution %d has a number of tiles, a cycle limit or a reference of its own", i)
		}
		var err error
		if m.plans[i], err = NewPlan(target, member.Params, member.Options); err != nil {
			return nil, blameMember(i, err)
		}
		m.members[i].Params, m.cycles = m.plans[i].params, m.cycles+m.plans[i].Estimate().Cycles
	}
	if options.Schedule == Serial || len(members) < 2 {
		return m, nil
	}
	if plans := m.planInParallel(); plans != nil && (options.Schedule == Parallel || parallelCycles(plans) < m.cycles) {
		m.plans, m.parallel, m.cycles = plans, true, parallelCycles(plans)
	}
	for _, member := range members {
		// A search that was cut short looks like an allotment that failed.
		if ctx := member.Options.Context; ctx != nil && ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return m, nil
}

func blameMember(i int, err error) error { return errors.WithMessagef(err, "convolution %d", i) }

func (o *MultiOptions) validate() error {
	const mostBackOff = 1000
	switch {
	case o.Schedule > Parallel:
		return errors.Errorf("there is no schedule %d", o.Schedule)
	case o.ReservedTiles < 0:
		return errors.Errorf("cannot reserve %d tiles", o.ReservedTiles)
	case o.CycleBackOff != nil && !(*o.CycleBackOff >= 0 && *o.CycleBackOff <= mostBackOff):
		return errors.Errorf("the cycle back-off is %v, but must be from 0 to %d", *o.CycleBackOff, mostBackOff)
	}
	return nil
}

// Plan returns the plan of a member, which creates its input and its weights.
func (m *Multi) Plan(member int) *Plan { return m.plans[member] }

// Schedule returns what was settled on: Serial or Parallel.
func (m *Multi) Schedule() Schedule {
	if m.parallel {
		return Parallel
	}
	return Serial
}

// Cycles estimates all the members on a simulated target, as [Estimate] does one.
func (m *Multi) Cycles() int { return m.cycles }

// String says how the members are scheduled.
func (m *Multi) String() string {
	if m.parallel {
		return fmt.Sprintf("%d convolutions in parallel, about %d cycles", len(m.plans), m.cycles)
	}
	return fmt.Sprintf("%d convolutions in turn", len(m.plans))
}

// Operands are the arguments for one member of a [Multi].
type Operands struct {
	Input, Weights *tile.Tensor
	// TransposeAndFlip takes Weights as [TransposeAndFlipWeights] would write them.
	TransposeAndFlip bool
	Tail             Tail
}

// Convolution adds all the members to a graph, and returns an output for each.
func (m *Multi) Convolution(g *tile.Graph, members []Operands) ([]*tile.Tensor, error) {
	if len(members) != len(m.plans) {
		return nil, errors.Errorf("there are operands for %d convolutions, but plans for %d", len(members), len(m.plans))
	}
	checked := make([]operands, len(members))
	for i, given := range members {
		var err error
		if checked[i], err = m.plans[i].memberOperands(g, given); err != nil {
			return nil, blameMember(i, err)
		}
		// Another member may yet read the residual.
		checked[i].mayOverwrite = checked[i].mayOverwrite && len(members) == 1
	}
	g.Scope().Notes = append(g.Scope().Notes, m)
	outputs := make([]*tile.Tensor, len(members))
	if !m.parallel {
		for i, p := range m.plans {
			outputs[i] = p.convolve(g, checked[i])
		}
		return outputs, nil
	}
	jobs := make([]*job, len(members))
	for i, p := range m.plans {
		p.note(g)
		jobs[i] = p.tiling().newJob(checked[i])
	}
	runTogether(g, jobs...)
	for i, p := range m.plans {
		outputs[i] = p.present(g, jobs[i].callersOutput())
	}
	return outputs, nil
}

func (p *Plan) memberOperands(g *tile.Graph, o Operands) (operands, error) {
	if o.TransposeAndFlip {
		q := p.params
		q.InChannels, q.OutChannels = q.OutChannels, q.InChannels
		if err := epilogue.CheckOperand("the weights", o.Weights, q.InputType, q.WeightsShape()...); err != nil {
			return operands{}, err
		}
		o.Weights = transposedAndFlipped(g, o.Weights, max(q.Groups, 1))
	}
	return p.operands(g, o.Input, o.Weights, o.Tail)
}
