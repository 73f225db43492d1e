// Package devicex runs a graph on a device. It rewrites the graph, specialises
// it for the shapes that each run brings, and takes a run through its segments.
package devicex

import (
	"context"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/convspec"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/passes"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/engine"
)

// Options say how to compile and run a graph.
type Options struct {
	Target tile.Target
	Opx    opx.Options
	Passes ir.PassOptions
	Ties   []Tie
	// MemoryLimit bounds the bytes of a run's workspace, of a state, and of a weight made by folding. 0 is no limit.
	MemoryLimit int
	// RankLimit is the most dimensions of a value. 0 is no limit.
	RankLimit int
	// Release, if not nil, is told of a weight's bytes once they have been packed.
	Release func(data []byte)
	// Poison is that of engine.RunOptions.
	Poison bool
}

// DefaultMemoryLimit is well above what real models need, and within what a large machine has.
const DefaultMemoryLimit = min(16<<30, math.MaxInt)

// Tie makes an output the next value of an input, by their positions in the graph.
type Tie struct {
	Input, Output int
}

// Devicex is a graph on a device. It is safe for concurrent use.
type Devicex struct {
	options Options
	graph   *ir.Graph
	device  *engine.Device
	config  *lowering.Config
	cache   cache

	// compiling is a lock that can be waited for under a context. It guards the rest.
	compiling chan struct{}
	// prepared serves every shape on the host. A simulated target prepares again for each.
	prepared *lowering.Prepared
	storages map[string]*tile.Tensor
}

// layoutPass stands in the table for the search for creators, which is part of
// lowering, so that it can be disabled by name like the rest.
const layoutPass = "layout"

func passTable(ctx context.Context, options Options) []ir.Pass {
	outputOfInput := map[int]int{}
	for _, tie := range options.Ties {
		outputOfInput[tie.Input] = tie.Output
	}
	chosen := []passes.Option{passes.WithState(outputOfInput), passes.WithCopiedInputs(!options.Target.IsHost())}
	if !options.Target.IsHost() {
		chosen = append(chosen, passes.WithGrouping(convspec.MayGain(&options.Target, options.Opx.Partials, options.Opx.MemoryProportion)))
	}
	table := passes.Table(func(g *ir.Graph) ([]*tensor.Tensor, error) { return evaluate(ctx, g, options) }, chosen...)
	return append(table, ir.Pass{Name: layoutPass, Run: func(*ir.Graph) error { return nil }})
}

// PassNames lists the passes in the order in which they first run.
func PassNames() []string {
	var names []string
	for _, pass := range passTable(context.Background(), Options{}) {
		if !slices.Contains(names, pass.Name) {
			names = append(names, pass.Name)
		}
	}
	return names
}

// Rewrite runs the passes on g, up to the last one of a name.
func Rewrite(ctx context.Context, g *ir.Graph, options Options, last string) error {
	table, reached := passTable(ctx, options), false
	for i := range slices.Backward(table) {
		if reached = reached || table[i].Name == last; !reached {
			table[i].Run = func(*ir.Graph) error { return nil }
		}
	}
	return ir.RunPasses(ctx, g, table, options.Passes)
}

// New rewrites g, which it then owns.
func New(ctx context.Context, g *ir.Graph, options Options) (*Devicex, error) {
	if err := options.Target.Validate(); err != nil {
		return nil, err
	}
	if err := Rewrite(ctx, g, options, layoutPass); err != nil {
		return nil, err
	}
	return start(g, options)
}

func start(g *ir.Graph, options Options) (*Devicex, error) {
	device, err := engine.New(options.Target)
	if err != nil {
		return nil, err
	}
	d := &Devicex{options: options, graph: g, device: device, compiling: make(chan struct{}, 1), storages: map[string]*tile.Tensor{}}
	d.config = &lowering.Config{
		Target: options.Target, Options: options.Opx, Release: options.Release, CheckMemory: d.checkMemory, RankLimit: options.RankLimit,
		LinearLayouts: slices.Contains(options.Passes.Disable, layoutPass),
	}
	d.cache.shapes = simulatedShapes
	if options.Target.IsHost() {
		d.prepared, d.cache.shapes = lowering.Prepare(d.config), hostShapes
	}
	return d, nil
}

// evaluate folds constants by running them as any other graph, on the host.
func evaluate(ctx context.Context, g *ir.Graph, options Options) ([]*tensor.Tensor, error) {
	d, err := start(g, Options{Target: tile.Host(options.Target.Threads), MemoryLimit: options.MemoryLimit, RankLimit: options.RankLimit, Poison: options.Poison})
	if err != nil {
		return nil, err
	}
	defer d.Close()
	values, err := d.Run(ctx, nil, RunOptions{})
	if err != nil {
		return nil, err
	}
	tensors := make([]*tensor.Tensor, len(values))
	for i, v := range values {
		var ok bool
		if tensors[i], ok = v.(*tensor.Tensor); !ok {
			return nil, errors.Errorf("%v is not a tensor", v)
		}
	}
	return tensors, nil
}

// Graph returns the graph as the passes left it.
func (d *Devicex) Graph() *ir.Graph { return d.graph }

// Close stops the device's threads.
func (d *Devicex) Close() { d.device.Close() }
