package tile

import (
	"fmt"
	"slices"

	"github.com/inlay/inlay/tensor"
)

// Chip returns the chip that new variables and compute sets belong to.
func (g *Graph) Chip() int { return g.chip }

// OnChip puts the variables and compute sets that build adds on one chip of the target, as a
// virtual graph of Poplar does. Each chip numbers its own tiles from 0, so a library need not
// know where it is. A vertex may read any chip, and the engine then exchanges over the links.
func (g *Graph) OnChip(chip int, build func()) {
	if chip < 0 || chip >= g.target.ChipCount() {
		panic(fmt.Sprintf("tile: there is no chip %d among %d", chip, g.target.ChipCount()))
	}
	outer := g.chip
	defer func() { g.chip = outer }()
	g.chip = chip
	build()
}

// Chip returns the chip that holds the variable.
func (v *Variable) Chip() int { return v.chip }

// Chip returns the chip of the first variable under t, or 0 if t is empty.
func (t *Tensor) Chip() int {
	for v := range t.Variables {
		return v.chip
	}
	return 0
}

// Move is one copy of an [Exchange], between views of one type and shape.
type Move struct {
	Dst, Src *Tensor
	// Shift sends each replica's Src to the Dst of the replica so many further on, wrapping around.
	Shift int
}

// Exchange makes several copies at once, for the fixed cost of one. No destination may share an
// element with another, or with a source. One with a Shift may not be in a While or an If, where replicas go their own ways.
type Exchange struct {
	Scope *Scope
	Moves []Move
}

// Pipeline takes micro-batches through stages. In pipeline cycle c, stage p works on micro-batch
// c-p if there is one, and then Handover runs. So there are MicroBatches + len(Stages) - 1 cycles.
// A stage must read nothing of another's but through the destinations of Handover.
type Pipeline struct {
	MicroBatches int
	Stages       []Sequence
	Handover     *Exchange
}

// ReplicaIndex sets one int32 to the number of the replica that runs it.
type ReplicaIndex struct {
	Scope *Scope
	Dst   *Tensor
}

func (*Exchange) isProgram()     {}
func (*Pipeline) isProgram()     {}
func (*ReplicaIndex) isProgram() {}

// Exchange appends an [Exchange].
func (g *Graph) Exchange(moves ...Move) { g.Add(g.newExchange(moves)) }

func (g *Graph) newExchange(moves []Move) *Exchange {
	for _, m := range moves {
		checkCopy(m.Dst, m.Src)
	}
	g.grow(2 * len(moves) * connectionBytes)
	return &Exchange{g.scope, slices.Clone(moves)}
}

// Pipeline appends a [Pipeline], whose stages are what [Graph.Record] returned.
func (g *Graph) Pipeline(microBatches int, stages []Sequence, handover ...Move) {
	if microBatches < max(len(stages), 1) {
		panic(fmt.Sprintf("tile: %d micro-batches cannot fill a pipeline of %d stages", microBatches, len(stages)))
	}
	g.Add(&Pipeline{microBatches, stages, g.newExchange(handover)})
}

// ReplicaIndex returns an int32 of rank 0 that holds the number of the replica.
func (g *Graph) ReplicaIndex() *Tensor {
	index := g.Linear("replica", tensor.Int32)
	g.Add(&ReplicaIndex{g.scope, index})
	return index
}

// LoadPiece is [Graph.Load] for an input that has one more dimension in front. That has an index
// for each micro-batch of the enclosing [Pipeline], if any, and within that for each replica.
func (g *Graph) LoadPiece(dst *Tensor) { g.load(dst, true) }

// StorePiece is to [Graph.Store] what [Graph.LoadPiece] is to Load.
func (g *Graph) StorePiece(src *Tensor) { g.store(src, true) }
