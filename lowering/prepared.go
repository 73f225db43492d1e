// Package lowering turns a graph of ops into tile programs.
//
// It has two phases. A [Prepared] holds what takes a search: each node's Opx,
// the creators of each input and weight, and the packed weights. These are
// settled by the first shapes that reach them. [Prepared.Lower] then builds the
// program for any concrete shapes, one segment at a time.
//
// Package devicex does this for each set of shapes that a graph is run on. Call it
// yourself to look at a program, or at who laid out each input, without running it.
package lowering

import (
	"cmp"
	"context"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/opx"
	_ "github.com/inlay/inlay/opx/builtin" // registers the built-in Opxs
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Options are what stays the same for a model. Only the target is required.
type Options struct {
	Target tile.Target
	Opx    opx.Options
	// LinearLayouts skips the search for creators, and maps every input and weight linearly.
	LinearLayouts bool
	// WholeBatches has each node work through all of a batch, where the host would cut it into pieces that stay in cache.
	WholeBatches bool
	// Release, if not nil, is told of a weight's bytes once they have been packed.
	Release func(data []byte)
	// CheckMemory, if not nil, fails if so many bytes may not be held: by one value, or by the
	// programs of one run beyond one copy of the weights.
	CheckMemory func(bytes int) error
	// RankLimit is the most dimensions of a value. 0 is no limit.
	RankLimit int
	// Places says where nodes run. One that it lacks, or that is computed from weights alone, goes with the
	// next in the order of execution. Nil puts all on chip 0.
	Places map[*ir.Node]ir.Place
	// InPieces, if not nil, has the graph run on one piece of a batch, and says which inputs are cut. Those
	// and all that is stored are then as [tile.Graph.LoadPiece] describes. The graph may have no cut, and no state.
	InPieces []bool
	// MicroBatches, if above 1, makes a pipeline of the stages. It needs InPieces.
	MicroBatches int
}

// Prepared is the lasting half of lowering. It is safe for concurrent use: calls
// take turns, since an Opx serves one at a time.
type Prepared struct {
	options Options
	// turn is a lock that can be waited for under a context. It guards the rest.
	turn      chan struct{}
	schedules map[*ir.Graph]*schedule
	packed    map[*tensor.Tensor]*[]*tile.Tensor
	// bytes is what the Opxs and packed weights hold, less the weights as they are stored.
	bytes int
}

// Prepare returns a Prepared that has settled nothing yet.
func Prepare(options Options) *Prepared {
	return &Prepared{options: options, turn: make(chan struct{}, 1), schedules: map[*ir.Graph]*schedule{}, packed: map[*tensor.Tensor]*[]*tile.Tensor{}}
}

// Lower builds the first segment of a graph, for inputs of concrete types and shapes.
// The graph must not change afterwards. Run the passes on it first, or it may hold ops
// that have no Opx. States lists the inputs that stay on the device.
func (p *Prepared) Lower(ctx context.Context, g *ir.Graph, inputs []*ir.Info, states ...State) (*Segment, error) {
	if err := cmp.Or(p.options.Target.Validate(), infer.CheckInputs(g, inputs)); err != nil {
		return nil, err
	}
	for _, s := range states {
		if s.Input < 0 || s.Input >= len(g.Inputs) || s.Output < 0 || s.Output >= len(g.Outputs) {
			return nil, errors.Errorf("a state ties input %d to output %d, but the graph has %d and %d", s.Input, s.Output, len(g.Inputs), len(g.Outputs))
		}
	}
	return p.grow(ctx, &cursor{graph: g, slots: len(inputs), states: states}, func(f *frame) {
		f.known = newTable(len(f.values))
		for i, info := range inputs {
			*f.value(f.inputs[i]) = known{info: info, slot: i + 1}
		}
	})
}

func (g *growth) scheduleOf(graph *ir.Graph) *schedule {
	if g.schedules[graph] == nil {
		must(infer.CheckGraph(graph))
		s := newSchedule(graph)
		s.place(g.options.Places)
		for _, v := range s.values {
			if v.IsConstant() && !g.shareWeight(v) {
				g.budget.shared -= len(v.Info.Const.Bytes())
			}
		}
		g.schedules[graph] = s
	}
	return g.schedules[graph]
}

// shareWeight has the graphs that read one constant, as both branches of an If may, hold each
// of its layouts once on a simulated target. It reports whether another has the constant already.
func (p *Prepared) shareWeight(v *value) (shared bool) {
	if v.packed, shared = p.packed[v.Info.Const]; !shared {
		v.packed = new([]*tile.Tensor)
	}
	if !p.options.Target.IsHost() {
		p.packed[v.Info.Const] = v.packed
	}
	return shared
}

func (p *Prepared) release(data []byte) {
	if p.options.Release != nil {
		p.options.Release(data)
	}
}
