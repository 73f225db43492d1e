package devicex

import (
	"slices"

	"github.com/inlay/inlay/devicex/internal/sharding"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/tile/engine"
)

// This file compiles a graph's first segment for the chips that its nodes are to run on.

type places = map[*ir.Node]ir.Place

// A lowerFunc builds a first segment.
type lowerFunc func(p *lowering.Prepared) (*lowering.Segment, error)

// settlePlaces readies those that a graph's nodes have been given. One chip ignores them.
func settlePlaces(g *ir.Graph, options Options) error {
	if slices.Contains(options.Passes.Disable, "place") {
		sharding.Forget(g)
	}
	if options.Place != nil {
		if err := options.Place(g); err != nil {
			return err
		}
	}
	if options.Target.ChipCount() == 1 {
		sharding.Forget(g)
	}
	return sharding.Complete(g, options.Target.ChipCount(), options.MicroBatches)
}

// compileFirst takes the inputs that lower is for.
func (r *run) compileFirst(inputs []*ir.Info, lower lowerFunc) (*specialisation, error) {
	fixed := r.fixedPlaces.Load()
	switch {
	case r.options.Target.ChipCount() == 1:
		return r.compileAt(nil, lower)
	case r.parent != nil:
		return r.compileAt(allOn(r.graph, r.chip), lower)
	case fixed != nil:
		return r.compileAt(*fixed, lower)
	}
	return r.shard(inputs, lower)
}

func allOn(g *ir.Graph, chip int) places {
	all := places{}
	for _, n := range g.Nodes {
		all[n] = ir.Place{Chip: chip}
	}
	return all
}

func (r *run) compileAt(at places, lower lowerFunc) (*specialisation, error) {
	prepared := r.prepared
	if prepared == nil {
		options := r.loweringOptions()
		options.Places = at
		if r.split != nil {
			options.InPieces, options.MicroBatches = r.split.InPieces, r.options.MicroBatches
		}
		prepared = lowering.Prepare(options)
	}
	return r.compile(nil, func() (*lowering.Segment, error) { return lower(prepared) })
}

// mostShardings bounds the tries to fit, each of which compiles the whole graph.
const mostShardings = 4

// shard chooses the places for one set of shapes. If no choice fits, it returns the nearest.
func (r *run) shard(inputs []*ir.Info, lower lowerFunc) (*specialisation, error) {
	probe, err := r.probe(inputs, lower)
	if err != nil {
		return nil, err
	}
	target := &r.options.Target
	partitioner := sharding.NewPartitioner(target, probe, func(steps int) { r.ticker.Tick(r.ctx, steps) })
	var best *specialisation
	var bestPlaces places
	var bestBytes int
	for range mostShardings {
		at := partitioner.Next(r.options.MicroBatches > 1)
		if at == nil {
			break
		}
		s, err := r.compileAt(at, lower)
		if err != nil {
			return nil, err
		}
		fullest := make([]int, target.ChipCount())
		for t, m := range estimate(s).Memory.Tiles {
			fullest[t/target.Tiles] = max(fullest[t/target.Tiles], m.Total())
		}
		if best == nil || slices.Max(fullest) < bestBytes {
			best, bestPlaces, bestBytes = s, at, slices.Max(fullest)
		}
		// If every chip is too full, moving nodes between them will not help.
		if s.executable.Fits() == nil || slices.Min(fullest) > target.TileBytes {
			break
		}
		partitioner.Learn(fullest)
	}
	if len(r.options.Ties) > 0 {
		// State stays on the chip where it was made, so its readers must stay too.
		r.fixedPlaces.CompareAndSwap(nil, &bestPlaces)
	}
	return best, nil
}

func estimate(s *specialisation) *engine.Profile {
	profile := &engine.Profile{}
	profile.Estimate(s.executable)
	return profile
}

// probe measures the nodes by compiling them all for the first chip.
func (r *run) probe(inputs []*ir.Info, lower lowerFunc) (*sharding.Probe, error) {
	s, err := r.compile(nil, func() (*lowering.Segment, error) { return lower(lowering.Prepare(r.loweringOptions())) })
	if err != nil {
		return nil, err
	}
	probe := &sharding.Probe{Graph: r.graph, Profile: estimate(s), IsWhole: s.IsLast(), StateBytes: map[*ir.Value]int{}}
	for _, state := range s.States {
		probe.StateBytes[r.graph.Inputs[state.Input]] = bytesOf(state.DType, state.Capacity)
	}
	// A node past a cut that is sure to fail does so when the run reaches it.
	probe.Infos, _ = infer.Values(r.ctx, r.graph, inputs)
	return probe, r.ctx.Err()
}
