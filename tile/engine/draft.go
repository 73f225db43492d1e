package engine

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/tile"
)

// A draft is what the compiler keeps of a compute set on simulated tiles. All sets are measured first,
// on all threads, since that needs no addresses. The vertices are then dropped until the first run.
type draft struct {
	// The reservation is a block of temporaries on each tile that has any.
	reservation
	uses []use
	// The vertices run between the exchanges that bring their inputs and take their outputs. Any may be nil.
	before, compute, after *leaf
	// failure is the cause of a panic. The survey raises it in its turn, unless it has found a better one by then.
	failure any
}

type use struct {
	variable *tile.Variable
	access   tile.Access
}

func (c tiled) prepare(program tile.Sequence) {
	twins, byKind := c.graph.Twins(), map[int]int{}
	// A family is sets that differ only in their variables.
	var families [][]*tile.ComputeSet
	c.eachSet(program, map[*tile.Call]bool{}, func(set *tile.ComputeSet) {
		if c.drafts[set] != nil {
			return
		}
		c.borrow(sizeOf[draft](1) + sizeOf[leaf](3))
		c.drafts[set] = &draft{reservation: reservation{name: stepName(set), temporaries: true}}
		kind := twins[set].Kind
		if _, seen := byKind[kind]; !seen || kind == 0 {
			byKind[kind], families = len(families), append(families, nil)
		}
		families[byKind[kind]] = append(families[byKind[kind]], set)
	})
	chores := make([]chore, len(families))
	for i, sets := range families {
		chores[i] = func(a *assembler) {
			a.twins = len(sets) - 1
			first := c.drafts[sets[0]]
			a.measure(sets[0], first)
			for _, set := range sets[1:] {
				c.drafts[set].follow(first, twins[sets[0]].Variables, twins[set].Variables)
			}
		}
	}
	if failed, cause := c.share(chores, true); cause != nil {
		c.drafts[families[failed][0]].failure = cause
	}
}

// follow makes d what was measured of a twin, with its own variables in the place of the twin's.
func (d *draft) follow(twin *draft, theirs, own []*tile.Variable) {
	d.shares, d.before, d.compute, d.after = slices.Clone(twin.shares), twin.before, twin.compute, twin.after
	for _, u := range twin.uses {
		i := slices.Index(theirs, u.variable)
		if i < 0 {
			panic(errors.Errorf("compute set %q uses variable %q, which was not passed to Like", twin.name, u.variable.Name()))
		}
		d.uses = append(d.uses, use{own[i], u.access})
	}
}

func stepName(set *tile.ComputeSet) string {
	if set.Scope.Name == "" {
		return set.Name
	}
	return set.Scope.Name + "/" + set.Name
}

// eachSet visits the compute sets in the order in which the survey first meets them.
func (c tiled) eachSet(programs tile.Sequence, seen map[*tile.Call]bool, visit func(*tile.ComputeSet)) {
	for _, p := range programs {
		c.tick(stepsPerLookup)
		var bodies []tile.Sequence
		switch p := p.(type) {
		case *tile.ComputeSet:
			visit(p)
		case tile.Sequence:
			bodies = append(bodies, p)
		case *tile.Repeat:
			bodies = append(bodies, p.Body)
		case *tile.While:
			bodies = append(bodies, p.Test, p.Body)
		case *tile.If:
			bodies = append(bodies, p.Then, p.Else)
		case *tile.Pipeline:
			bodies = p.Stages
		case *tile.Call:
			if !seen[p] {
				seen[p], bodies = true, append(bodies, p.Body)
			}
		}
		for _, body := range bodies {
			c.eachSet(body, seen, visit)
		}
	}
}

func (a *assembler) measure(set *tile.ComputeSet, d *draft) {
	vertices := set.AllVertices(a.borrow)
	if len(vertices) == 0 {
		return
	}
	d.uses = a.usesOf(vertices)
	a.stage(set, vertices)
	a.countVertices(set, vertices)
	d.shares = slices.DeleteFunc(a.blockShares(), isEmpty)
	d.before = a.gatherInputs(set, d).measure()
	after := a.newExchange(Exchange, set.Chip)
	d.compute = a.measureVertices(set, vertices, after)
	d.after = after.measure()
}

// usesOf lists variables in order of first use, some perhaps more than once.
func (a *assembler) usesOf(vertices []tile.Vertex) (uses []use) {
	const recent = 16
	for i := range vertices {
		for _, c := range vertices[i].Connections {
			if c.Tensor == nil {
				continue
			}
			for v := range c.Tensor.Variables {
				a.tick(recent)
				if u := (use{v, c.Access}); !slices.Contains(uses[max(len(uses)-recent, 0):], u) {
					a.keep(sizeOf[use](1))
					uses = append(uses, u)
				}
			}
		}
	}
	return uses
}

// gatherInputs builds the exchange before the set that has just been staged, and
// leaves the offset of each tile's temporaries in a.blocks.
func (a *assembler) gatherInputs(set *tile.ComputeSet, d *draft) *exchange {
	a.blocks.reset()
	for _, block := range d.shares {
		*a.blocks.at(block.tile) = block.offset
	}
	x := a.newExchange(Exchange, set.Chip)
	for i := range a.stager.gathers {
		x.addGather(&a.stager.gathers[i], &a.blocks)
	}
	return x
}

// temporary returns the address of a staged operand, and has an exchange write it back if it is an output.
func (x *exchange) temporary(on int, b *binding) address {
	at := address{arenaRegion, int32(on), *x.blocks.at(on) + b.view.Offset}
	if b.copyOut {
		x.addScatter(b.staged, at)
	}
	return at
}

// measureVertices counts a compute set as lasting as long as its slowest tile.
func (a *assembler) measureVertices(set *tile.ComputeSet, vertices []tile.Vertex, after *exchange) *leaf {
	a.cycles.reset()
	bindings := a.stager.bindings
	a.keep(sizeOf[vertex](len(vertices)) + sizeOf[span](len(bindings)))
	for i := range vertices {
		v, on := &vertices[i], set.Chip*a.target.Tiles+vertices[i].Tile
		a.describe(v, bindings)
		a.keep(operandsBytes(a.operands))
		*a.cycles.at(on) += a.cyclesOf(v.Codelet, set)
		for k := range v.Connections {
			if b := &bindings[k]; b.copyOut {
				after.temporary(on, b)
			}
		}
		bindings = bindings[len(v.Connections):]
	}
	l := &leaf{cost: Step{Kind: Compute, Cycles: slices.Max(a.cycles.values), Tiles: len(a.cycles.values)}}
	for i, on := range a.cycles.tiles {
		l.cost.BusyCycles += a.cycles.values[i]
		l.computing.add(on)
	}
	// Simulating a cycle takes at least a real one.
	l.work = sharedWork(len(vertices), float64(l.cost.BusyCycles))
	return l
}

func (a *assembler) cyclesOf(codelet tile.Codelet, set *tile.ComputeSet) int64 {
	defer func() {
		if cause := recover(); cause != nil {
			panic(&StepError{Scope: set.Scope, Step: set.Name, Err: errors.Errorf("panic in Cycles: %v", cause)})
		}
	}()
	return max(int64(codelet.Cycles(&a.target, a.operands)), 1)
}

func (c tiled) surveyCompute(set *tile.ComputeSet) {
	d := c.drafts[set]
	for _, u := range d.uses {
		c.touchVariable(u.variable, u.access)
	}
	if d.failure != nil {
		panic(d.failure)
	}
	if d.first == 0 {
		d.first = c.now
		c.setList = append(c.setList, &d.reservation)
	}
	d.last = c.now
}

func (c tiled) emitCompute(steps sequence, set *tile.ComputeSet) sequence {
	d := c.drafts[set]
	if d.compute == nil {
		return steps
	}
	emit := func(measured *leaf, suffix string) *leaf {
		if measured == nil {
			return &leaf{}
		}
		l := c.addLeaf(measured.as(c.newCost(set, set.Scope, set.Name+suffix, Compute)))
		steps = append(steps, l)
		return l
	}
	before, compute, after := emit(d.before, " inputs"), emit(d.compute, ""), emit(d.after, " outputs")
	c.later(func(a *assembler) {
		vertices := set.AllVertices(a.borrow)
		a.stage(set, vertices)
		a.checkTemporaries(d)
		before.tasks = a.gatherInputs(set, d).deliveries
		x := a.newExchange(Exchange, set.Chip)
		compute.tasks = a.bindVertices(set.Chip, vertices, a.stager.bindings, func(v *vertex, b *binding) address { return x.temporary(v.tile, b) })
		after.tasks = x.deliveries
	})
	return steps
}

// checkTemporaries fails unless the set that has just been staged needs the memory that it was given.
func (a *assembler) checkTemporaries(d *draft) {
	needed := slices.DeleteFunc(a.blockShares(), isEmpty)
	if !slices.EqualFunc(needed, d.shares, func(a, b share) bool { return a.tile == b.tile && a.size == b.size }) {
		a.fail("the vertices of compute set %q are not those that were compiled", d.name)
	}
}

func isEmpty(s share) bool { return s.size == 0 }

// as returns a measured leaf with the name of a step and its place in the program.
func (l leaf) as(step Step) leaf {
	c := &l.cost
	c.Scope, c.Name, c.Chip, c.Stage, c.LiveBytes, c.ResidentBytes = step.Scope, step.Name, step.Chip, step.Stage, step.LiveBytes, step.ResidentBytes
	return l
}
