// Package sharding decides which chip, and which stage of a pipeline, runs each node of a graph.
package sharding

import (
	"cmp"
	"slices"
	"sort"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
)

// Forget takes away the places that a graph's nodes have been given.
func Forget(g *ir.Graph) {
	for _, n := range g.Nodes {
		n.Place = nil
	}
}

// forgetInBodies leaves the nodes of bodies to run with the node that has them.
func forgetInBodies(g *ir.Graph) {
	for _, n := range g.Nodes {
		if op, nests := n.Op.(ir.Nester); nests {
			for _, body := range op.Bodies() {
				Forget(body)
				forgetInBodies(body)
			}
		}
	}
}

func isGiven(n *ir.Node) bool {
	return n.Place != nil && (n.Place.Chip != ir.Unplaced || n.Place.Stage != ir.Unplaced)
}

// Given returns the places of a graph's nodes, or nil if none has one.
func Given(g *ir.Graph) map[*ir.Node]ir.Place {
	var places map[*ir.Node]ir.Place
	for _, n := range g.Nodes {
		if !isGiven(n) {
			continue
		}
		if places == nil {
			places = map[*ir.Node]ir.Place{}
		}
		places[n] = *n.Place
	}
	return places
}

// Complete checks the places that some nodes have been given, and gives the rest theirs: that of the
// latest stage that they read. With several micro-batches it orders the nodes by stage, and otherwise leaves only the chips.
func Complete(g *ir.Graph, chips, microBatches int) error {
	forgetInBodies(g)
	if Given(g) == nil {
		return checkMicroBatches(microBatches, chips)
	}
	// Without a pipeline, data may come back to a chip, unless the file numbers its stages.
	isOrdered := microBatches > 1 || slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { return n.Place != nil && n.Place.Stage != ir.Unplaced })
	chipOf, err := settleStages(g, chips)
	if err != nil {
		return err
	}
	// What reads no placed node starts the graph.
	start := &ir.Place{}
	if chip, isTaken := chipOf[0]; isTaken {
		start.Chip = chip
	}
	onWeights := weightNodes(g)
	for _, n := range g.Nodes {
		if onWeights[n] {
			continue
		}
		latest := latestProducer(n, onWeights)
		switch {
		case n.Place == nil && latest == nil:
			n.Place = start
		case n.Place == nil:
			n.Place = latest.Place
		case isOrdered && latest != nil && latest.Place.Stage > n.Place.Stage:
			return n.Blame(errors.Errorf("the placement flows backwards: it is in stage %d on chip %d, but reads %q, which is in stage %d on chip %d",
				n.Place.Stage, n.Place.Chip, latest.Name, latest.Place.Stage, latest.Place.Chip))
		}
	}
	followReaders(g, onWeights, start)
	return orderStages(g, microBatches)
}

// settleStages has a chip or stage that is not given be the same number as the other, and returns the chip of each stage.
func settleStages(g *ir.Graph, chips int) (map[int]int, error) {
	chipOf := map[int]int{}
	for _, n := range g.Nodes {
		if n.Place == nil || n.Place.Chip == ir.Unplaced {
			continue
		}
		place := *n.Place
		if place.Stage == ir.Unplaced {
			place.Stage = place.Chip
		}
		if chip, isTaken := chipOf[place.Stage]; isTaken && chip != place.Chip {
			return nil, n.Blame(errors.Errorf("it is in stage %d on chip %d, but that stage is on chip %d", place.Stage, place.Chip, chip))
		}
		n.Place, chipOf[place.Stage] = &place, place.Chip
	}
	for _, n := range g.Nodes {
		if !isGiven(n) {
			n.Place = nil
			continue
		}
		stage := n.Place.Stage
		if _, isTaken := chipOf[stage]; !isTaken {
			chipOf[stage] = stage
		}
		n.Place = &ir.Place{Chip: chipOf[stage], Stage: stage}
		if n.Place.Chip < 0 || n.Place.Chip >= chips {
			return nil, n.Blame(errors.Errorf("it is placed on chip %d, but the chips are 0 to %d", n.Place.Chip, chips-1))
		}
	}
	return chipOf, nil
}

// weightNodes finds the nodes that depend on no input of the graph.
func weightNodes(g *ir.Graph) map[*ir.Node]bool {
	found := map[*ir.Node]bool{}
	for _, n := range g.Nodes {
		found[n] = !slices.ContainsFunc(n.Inputs, func(v *ir.Value) bool { return v != nil && !v.IsConstant() && !found[v.Producer] })
	}
	return found
}

// latestProducer returns the node of the highest stage among those that n reads, or nil.
func latestProducer(n *ir.Node, onWeights map[*ir.Node]bool) (latest *ir.Node) {
	for _, v := range n.Inputs {
		if v != nil && v.Producer != nil && !onWeights[v.Producer] && (latest == nil || v.Producer.Place.Stage > latest.Place.Stage) {
			latest = v.Producer
		}
	}
	return latest
}

// followReaders puts work on weights in the earliest stage that needs it.
func followReaders(g *ir.Graph, onWeights map[*ir.Node]bool, start *ir.Place) {
	earliest := map[*ir.Node]*ir.Place{}
	for _, n := range slices.Backward(g.Nodes) {
		if onWeights[n] {
			n.Place = cmp.Or(earliest[n], start)
		}
		for _, v := range n.Inputs {
			if v != nil && onWeights[v.Producer] && (earliest[v.Producer] == nil || n.Place.Stage < earliest[v.Producer].Stage) {
				earliest[v.Producer] = n.Place
			}
		}
	}
}

func orderStages(g *ir.Graph, microBatches int) error {
	if microBatches <= 1 {
		for _, n := range g.Nodes {
			n.Place = &ir.Place{Chip: n.Place.Chip, Stage: ir.Unplaced}
		}
		return nil
	}
	sort.SliceStable(g.Nodes, func(i, j int) bool { return g.Nodes[i].Place.Stage < g.Nodes[j].Place.Stage })
	stages := map[int]bool{}
	for _, n := range g.Nodes {
		stages[n.Place.Stage] = true
	}
	return checkMicroBatches(microBatches, len(stages))
}

func checkMicroBatches(microBatches, stages int) error {
	if microBatches > 1 && microBatches < stages {
		return errors.Errorf("%d micro-batches are too few for a pipeline of %d stages, since it takes %d to keep every chip at work", microBatches, stages, stages)
	}
	return nil
}
