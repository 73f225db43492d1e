// Package devicex runs a graph on a device. It rewrites the graph, specialises
// it for the shapes that each run brings, and takes a run through its segments.
package devicex

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/devicex/internal/sharding"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/lengths"
	"github.com/inlay/inlay/internal/limit"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/passes"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/engine"
)

// Options say how to compile and run a graph.
type Options struct {
	// Target is required: see [tile.Host] and [tile.TargetNamed].
	Target tile.Target
	Opx    opx.Options
	Passes ir.PassOptions
	Ties   []Tie
	// MicroBatches, if above 1, is how many go through a pipeline of the target's chips. A run's batch is
	// cut among them and the target's replicas.
	MicroBatches int
	// PerReplica says that the graph is written for one replica, so that a run's batch is not cut.
	// Each input and output that is not tied then has one more dimension in front, for the replicas.
	PerReplica bool
	// Place, if not nil, gives nodes their places before the passes.
	Place func(g *ir.Graph) error
	// Float16 and Warn are those of [passes.Options]. Warn is also told of the first run that goes ahead without fitting.
	Float16 bool
	Warn    func(warning string)
	// MemoryLimit bounds the bytes of each run, of each state, and of the compiled programs
	// beyond one copy of the weights. The default is 16 GiB.
	MemoryLimit int
	// RankLimit is the most dimensions of a value. The default is 32.
	RankLimit int
	// Release, if not nil, is told of a weight's bytes once they have been packed.
	Release func(data []byte)
	// Verify, if not nil, is called at the end of each run, before a State takes its new values. An error fails the run.
	Verify func() error
	// Poison is that of engine.RunOptions.
	Poison bool
}

// Tie makes an output the next value of an input, by their positions in the graph.
type Tie struct {
	Input, Output int
}

func (o Options) orDefaults() Options {
	o.MemoryLimit, o.RankLimit = cmp.Or(o.MemoryLimit, limit.Memory), cmp.Or(o.RankLimit, limit.Rank)
	return o
}

// Devicex is a graph on a device. It is safe for concurrent use.
type Devicex struct {
	options Options
	graph   *ir.Graph
	device  *engine.Device
	cache   *cache
	// weights has where each constant starts.
	weights     map[*byte]bool
	tiedOutputs []bool
	// tieOfInput has each input's position in the ties, or -1.
	tieOfInput []int
	// decoder is nil unless the graph has caches.
	decoder *lengths.Decoder
	// prepared serves every shape on the host. A simulated target prepares again for each.
	prepared *lowering.Prepared
	// fixedPlaces is nil while the chip of each node is chosen for each set of shapes.
	fixedPlaces    atomic.Pointer[places]
	warnedOfMisfit atomic.Bool

	storagesMutex sync.Mutex
	storages      map[string]*tile.Tensor
}

// Rewrite runs the standard passes on g, as [New] does, for those who want to see the result.
func Rewrite(ctx context.Context, g *ir.Graph, options Options) error {
	if err := cmp.Or(options.Target.Validate(), options.checkPieces()); err != nil {
		return err
	}
	if slices.Contains(options.Passes.Disable, "decompose") {
		return errors.New(`pass "decompose" cannot be disabled: the operators that it replaces have no Opx`)
	}
	if err := infer.CheckGraph(g); err != nil {
		return err
	}
	if err := settlePlaces(g, options); err != nil {
		return err
	}
	chosen := passes.Options{
		Context:  ctx,
		Evaluate: func(g *ir.Graph) ([]*tensor.Tensor, error) { return evaluate(ctx, g, options) },
		State:    map[int]int{},
		Threads:  options.Target.Threads,
		Release:  options.Release,
		Float16:  options.Float16,
		Warn:     options.Warn,
	}
	for _, tie := range options.Ties {
		if tie.Input < 0 || tie.Input >= len(g.Inputs) || tie.Output < 0 || tie.Output >= len(g.Outputs) {
			return errors.Errorf("tie %+v is outside the graph's %d inputs and %d outputs", tie, len(g.Inputs), len(g.Outputs))
		}
		if _, taken := chosen.State[tie.Input]; taken {
			return errors.Errorf("input %d is tied to two outputs", tie.Input)
		}
		chosen.State[tie.Input] = tie.Output
	}
	chosen.Float32Arithmetic = options.Target.IsHost() && options.Opx.Partials != tensor.Float16
	if !options.Target.IsHost() {
		chosen.CopiedInputs, chosen.ScarceMemory, chosen.MayGain = true, true, options.mayGain
	}
	return ir.RunPasses(ctx, g, passes.Table(chosen), options.Passes)
}

// mayGain asks the Opx of a MultiConv, which has the planner.
func (o Options) mayGain(op *ops.MultiConv, in []*ir.Info) bool {
	type planner interface {
		MayGain(target *tile.Target, options *opx.Options, in []*ir.Info) bool
	}
	x, err := opx.For(op)
	return err == nil && x.(planner).MayGain(&o.Target, &o.Opx, in)
}

// New runs the standard passes on g, which it then owns.
func New(ctx context.Context, g *ir.Graph, options Options) (*Devicex, error) {
	if err := Rewrite(ctx, g, options); err != nil {
		return nil, err
	}
	return start(g, options)
}

func start(g *ir.Graph, options Options) (*Devicex, error) {
	device, err := engine.New(options.Target)
	if err != nil {
		return nil, err
	}
	d := &Devicex{options: options.orDefaults(), graph: g, device: device, weights: map[*byte]bool{}, storages: map[string]*tile.Tensor{}}
	d.tiedOutputs = make([]bool, len(g.Outputs))
	d.tieOfInput = slices.Repeat([]int{-1}, len(g.Inputs))
	for i, tie := range options.Ties {
		d.tiedOutputs[tie.Output], d.tieOfInput[tie.Input] = true, i
	}
	if given := sharding.Given(g); given != nil {
		d.fixedPlaces.Store(&given)
	}
	d.decoder = findDecoder(g, options)
	weightBytes := findWeights(g, d.weights)
	programBytes := intmath.SaturatingAdd(limit.Programs, d.options.MemoryLimit)
	if options.Target.IsHost() {
		d.prepared, d.cache = lowering.Prepare(d.loweringOptions()), newCache(hostShapes, programBytes)
	} else {
		d.cache = newCache(simulatedShapes, intmath.SaturatingAdd(weightBytes, programBytes))
	}
	d.cache.number(g)
	return d, nil
}

func (d *Devicex) loweringOptions() lowering.Options {
	o := &d.options
	return lowering.Options{
		Target: o.Target, Opx: o.Opx, Release: o.Release, CheckMemory: d.checkMemory, RankLimit: o.RankLimit,
		LinearLayouts: slices.Contains(o.Passes.Disable, "layout"), WholeBatches: slices.Contains(o.Passes.Disable, "pieces"),
	}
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
