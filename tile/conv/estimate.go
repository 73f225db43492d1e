package conv

import (
	"fmt"
	"math"
	"strings"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
)

// Estimate is what a plan is expected to cost on a simulated target, without a
// [Tail] and with operands that it created itself.
type Estimate struct {
	Tiles int
	// Cycles is Steps × Step.Total() + OutsideLoop.
	Cycles int
	// Steps is 1 unless there is a serial split.
	Steps int
	Step  StepCycles
	// OutsideLoop is the cycles to start a loop and, after one over input channels, to add up and cast its sums.
	OutsideLoop int
	// Bytes is the temporary memory of the busiest tile, at its peak.
	Bytes     int
	Temporary TemporaryBytes
}

// StepCycles itemises one step. Each item lasts as long as its busiest tile.
type StepCycles struct {
	// Slice takes the step's operands by dynamic slices, and counts the steps.
	Slice int
	// Sync is the fixed cost of the exchanges that follow.
	Sync                           int
	InputExchange, WeightsExchange int
	// Expand copies taps into channels.
	Expand, Compute int
	// The exchanges bring partial sums together, in one stage or two, and Reduce adds them up.
	FirstReduceExchange, LaterReduceExchange, Reduce int
	// A step's result is added to those before it, or else put in its place by a dynamic update.
	// The matrix unit adds at no cost, since each of its passes reads and writes the sums.
	AddInPlace, Update int
}

// TemporaryBytes itemises a tile's memory. Slices, Sums and Partials last
// throughout, beside either Reduction or else the other three. A loop over input channels ends before its Reduction.
type TemporaryBytes struct {
	// Slices is a step's operands, and Sums its result, or a running total of another type than the output.
	Slices, Sums                                 int
	Input, Weights, Scratch, Partials, Reduction int
}

func (s *StepCycles) items() [11]*int {
	return [...]*int{
		&s.Slice, &s.Sync, &s.InputExchange, &s.WeightsExchange, &s.Expand, &s.Compute,
		&s.FirstReduceExchange, &s.LaterReduceExchange, &s.Reduce, &s.AddInPlace, &s.Update,
	}
}

var stepItemNames = [...]string{
	"slice", "sync", "input exchange", "weights exchange", "expand", "compute",
	"first reduce exchange", "later reduce exchange", "reduce", "add in place", "update",
}

// itemise lists the amounts that are not zero, after their names.
func itemise(names []string, amounts ...*int) string {
	var items []string
	for i, amount := range amounts {
		if *amount != 0 {
			items = append(items, fmt.Sprint(names[i], " ", *amount))
		}
	}
	return strings.Join(items, ", ")
}

// String gives the totals, and the items that are not zero.
func (e Estimate) String() string {
	items, b := e.Step.items(), &e.Temporary
	cycles := itemise(stepItemNames[:], items[:]...)
	if e.Steps > 1 {
		cycles = fmt.Sprintf("%d outside the loop, and %d steps of %s", e.OutsideLoop, e.Steps, cycles)
	}
	bytes := itemise([]string{"slices", "sums", "input", "weights", "scratch", "partials", "reduction"},
		&b.Slices, &b.Sums, &b.Input, &b.Weights, &b.Scratch, &b.Partials, &b.Reduction)
	return fmt.Sprintf("about %d cycles (%s) and %d temporary bytes a tile (%s)", e.Cycles, cycles, e.Bytes, bytes)
}

// Total adds up the items.
func (s StepCycles) Total() int { return s.Excess(StepCycles{}) }

// Excess adds up by how much each item exceeds that of a reference: what
// sharing the reference's steps would add to them.
func (s StepCycles) Excess(reference StepCycles) int {
	sum, others := 0, reference.items()
	for i, item := range s.items() {
		sum += max(*item-*others[i], 0)
	}
	return sum
}

// raise lifts each item to that of another step, where that is higher.
func (s *StepCycles) raise(other StepCycles) {
	others := other.items()
	for i, item := range s.items() {
		*item = max(*item, *others[i])
	}
}

// A reach is what the worst placed block of the output reads along an axis of the input.
type reach struct {
	// read is the most for one block of taps, and own how much of that is in its own block of the input.
	read, own int
	// all is the most for all blocks of taps together.
	all int
	// strays is set if any block reads outside its own.
	strays bool
}

func (t *tiling) reachOf(d int) (worst reach) {
	a, field, taps := &t.window[d], fieldLoop+d, kernelLoop+d
	block := a.inputBlock(t.block[field], t.counts[field])
	for i := range t.counts[field] {
		own, all := blockSpan(a.in, block, i), 0
		for k := range t.counts[taps] {
			_, read := a.part(t.span(field, i), t.span(taps, k))
			common := max(min(read.end, own.end)-max(read.begin, own.begin), 0)
			// Receiving an element takes twice as long as copying it.
			if 2*read.size()-common > 2*worst.read-worst.own {
				worst.read, worst.own = read.size(), common
			}
			all, worst.strays = all+read.size(), worst.strays || common < read.size()
		}
		worst.all = max(worst.all, all)
	}
	return worst
}

// A delivery is the cycles in which the busiest tile gets its block of an operand.
type delivery struct{ send, receive, copy int }

// deliver takes a reach in elements. A block that several tiles read alike is sent once.
func (t *tiling) deliver(l *layout, r reach, multicast, paired bool) (d delivery) {
	if l.readers == 1 && !r.strays && !l.fragmented() {
		return d
	}
	words := func(elements int) int { return intmath.CeilDiv(elements*t.in.Size(), t.target.ExchangeBytes) }
	pieces, held := l.pieces(), 0
	if pieces == l.readers && !l.isEven() {
		held = r.own / pieces
	}
	if !multicast {
		r.all -= r.own
	}
	d = delivery{words(r.all / pieces), words(r.read - held), vectorsOf(t.target, held, t.in)}
	if l.isEven() {
		d.send = words(l.stretch)
	}
	if paired {
		d.receive = intmath.CeilDiv(d.receive, 2)
	}
	d.receive += pieces * t.target.MessageCycles
	return d
}

// settle makes the choices that follow from the blocks, and estimates the cost.
func (t *tiling) settle() {
	in, weights := t.inputLayout(), t.weightsLayout()
	// Neighbours share a bus, so they should read the same block of the larger operand.
	larger := intmath.Product(weights.block[:]) > intmath.Product(in.block[:])
	t.numberTiles(t.counts.pixels()%2 == 0 && (larger || t.counts[outLoop]%2 != 0))
	t.estimateWith(&in, &weights)
}

func (t *tiling) estimateWith(in, weights *layout) {
	out, e := t.outputLayout(), &t.estimate
	*e = Estimate{Tiles: t.counts.volume(), Steps: t.steps}
	e.Step.Expand, e.Step.Compute = t.expandCycles(&t.block), t.computeCycles(&t.block)
	if t.sizes.depth() == 0 {
		e.Step.Compute = t.computeCycles(&nest{t.block.pixels(), 1, 1, 1, t.block[groupLoop], t.block[outLoop]})
	} else {
		t.estimateExchange(in, weights)
	}
	if t.accumulates() {
		var after StepCycles
		t.estimateReduction(&out, &after)
		e.OutsideLoop = after.Total()
	} else {
		t.estimateReduction(&out, &e.Step)
	}
	if t.steps > 1 {
		t.estimateLoop(in, weights, &out)
	}
	b := &e.Temporary
	b.Scratch = t.expansionBytes(&t.block)
	e.Cycles = t.steps*e.Step.Total() + e.OutsideLoop
	if t.accumulates() {
		e.Bytes = b.Sums + b.Partials + max(b.Slices+b.Input+b.Weights+b.Scratch, b.Reduction)
	} else {
		e.Bytes = b.Slices + b.Sums + b.Partials + max(b.Input+b.Weights+b.Scratch, b.Reduction)
	}

	held := t.stacked(weights)*t.in.Size() + t.stacked(in)*t.in.Size() + t.stacked(&out)*t.result.Size()
	t.overflow = t.overflowOf(e.Bytes, held)
}

// memoryGrades is the number of steps in a tile's memory by which overflows are
// compared. Were they compared exactly, a few bytes would buy a far slower plan.
const memoryGrades = 16

// A plan leaves 1/codeFraction of a tile for code, which is about what a large network takes.
const codeFraction = 10

// overflowOf grades a breach of the limit on temporaries. Any that the tile itself has no room for is worse.
func (t *tiling) overflowOf(temporaries, operands int) int {
	grade := func(bytes int) int {
		return intmath.CeilDiv(max(bytes, 0), intmath.CeilDiv(t.target.TileBytes, memoryGrades))
	}
	if lack := temporaries + operands + t.target.TileBytes/codeFraction - t.target.TileBytes; lack > 0 {
		return memoryGrades + grade(lack)
	}
	return grade(temporaries - t.byteLimit)
}

// stacked returns the elements of an operand that a tile holds for all the steps.
func (t *tiling) stacked(l *layout) int {
	if !l.isSliced() {
		return l.pieceLen()
	}
	return t.steps * l.pieceLen()
}

func (t *tiling) estimateExchange(in, weights *layout) {
	e := &t.estimate
	n := t.block[batchLoop] * t.block[groupLoop] * t.block[inLoop]
	r := reach{n, n, n, false}
	for _, a := range t.reach {
		r = reach{r.read * a.read, r.own * a.own, r.all * a.all, r.strays || a.strays}
	}
	pairsInput, pairsWeights := t.pairs()
	x := t.deliver(in, r, t.counts[outLoop] > 1, pairsInput)
	n = intmath.Product(weights.block[:])
	w := t.deliver(weights, reach{n, n, n, false}, weights.readers > 1, pairsWeights)
	if w != (delivery{}) {
		e.Temporary.Weights = n * t.in.Size()
	}
	// Room is kept for the input even if it needs none, since it mostly comes in another's layout.
	e.Temporary.Input = r.read * t.in.Size()
	if x.send+w.send > x.receive+w.receive {
		x.receive, w.receive = x.send, w.send
	}
	e.Step.InputExchange, e.Step.WeightsExchange = x.receive+x.copy, w.receive+w.copy
	if x.receive+w.receive > 0 || isFloat8(t.in) && e.Tiles > 1 {
		e.Step.Sync = t.target.SyncCycles
	}
}

// stageCycles estimates a stage in which each piece of a block is summed from so many terms.
func (t *tiling) stageCycles(l *layout, terms int) (exchange, compute int) {
	piece, block := l.pieceLen(), intmath.Product(l.block[:])
	words := func(elements int) int { return intmath.CeilDiv(elements*t.partials.Size(), t.target.ExchangeBytes) }
	exchange = max((terms-1)*(words(piece)+t.target.MessageCycles), words(block-piece)) + vectorsOf(t.target, piece, t.partials)
	if l.pieces() < terms {
		exchange = max(exchange, words(block))
	}
	return exchange, reduceCycles(t.target, piece, terms, t.partials)
}

// estimateReduction also decides whether the partials are summed in two stages.
func (t *tiling) estimateReduction(out *layout, s *StepCycles) {
	e, terms := &t.estimate, t.counts.depth()
	t.fan = 0
	if terms == 1 {
		return
	}
	s.Sync += t.target.SyncCycles
	s.FirstReduceExchange, s.Reduce = t.stageCycles(out, terms)
	e.Temporary.Partials = t.block.outputs() * t.partials.Size()
	e.Temporary.Reduction = terms * out.pieceLen() * t.partials.Size()
	if terms < 4*out.pieces() {
		return
	}
	// The block is too small to give each tile a piece, so a few would receive all.
	fan := int(math.Ceil(math.Sqrt(float64(terms))))
	cluster := t.clusterLayout(fan)
	first, firstSums := t.stageCycles(&cluster, fan)
	later, laterSums := t.stageCycles(out, intmath.CeilDiv(terms, fan))
	if first+firstSums+t.target.SyncCycles+later+laterSums < s.FirstReduceExchange+s.Reduce {
		t.fan, s.Sync = fan, s.Sync+t.target.SyncCycles
		s.FirstReduceExchange, s.LaterReduceExchange, s.Reduce = first, later, firstSums+laterSums
		e.Temporary.Reduction = (fan + 1) * cluster.pieceLen() * t.partials.Size()
	}
}

// moveCycles estimates a dynamic slice or update. It sends the index to the tiles, which each copy their piece.
func (t *tiling) moveCycles(l *layout, dtype tensor.DType) int {
	const addressing, cyclesPerLoneVector = 8, 3
	copying := vectorsOf(t.target, l.pieceLen(), dtype)
	if l.isEven() {
		copying *= cyclesPerLoneVector
	}
	cycles := t.target.VertexCycles(copying+addressing, 1)
	if l.spread() {
		cycles += t.target.SyncCycles
	}
	return cycles
}

func (t *tiling) estimateLoop(in, weights, out *layout) {
	e, target := &t.estimate, t.target
	count := target.VertexCycles(1, 1)
	e.Step.Slice = t.moveCycles(weights, t.in) + count
	e.OutsideLoop += count
	e.Temporary.Slices = weights.pieceLen() * t.in.Size()
	if t.serialLoop == outLoop {
		e.Temporary.Sums = out.pieceLen() * t.out.Size()
		e.Step.Update = t.moveCycles(out, t.out)
		return
	}
	e.Step.Slice += t.moveCycles(in, t.in)
	if in.isEven() && weights.isEven() {
		e.Step.Slice -= target.SyncCycles
	}
	e.Temporary.Slices += in.pieceLen() * t.in.Size()
	sums := vectorsOf(target, t.block.outputs(), t.partials)
	e.OutsideLoop += target.VertexCycles(sums, 1)
	if t.method == VectorUnit {
		e.Step.AddInPlace = sums
	}
	if t.counts.depth() == 1 && t.result != t.out {
		e.Temporary.Sums = out.pieceLen() * t.out.Size()
		e.OutsideLoop += reduceCycles(target, out.pieceLen(), 1, t.out)
	}
}
