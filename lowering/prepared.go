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
	"context"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/opx"
	_ "github.com/inlay/inlay/opx/builtin" // registers the built-in Opxs
	"github.com/inlay/inlay/tile"
)

// Options are what stays the same for a model. Only the target is required.
type Options struct {
	Target tile.Target
	Opx    opx.Options
	// LinearLayouts skips the search for creators, and maps every input and weight linearly.
	LinearLayouts bool
	// Release, if not nil, is told of a weight's bytes once they have been packed.
	Release func(data []byte)
	// CheckMemory, if not nil, fails if a run may not hold so many bytes.
	CheckMemory func(bytes int) error
	// RankLimit is the most dimensions of a value. 0 is no limit.
	RankLimit int
}

// Prepared is the lasting half of lowering. It is not safe for concurrent use.
type Prepared struct {
	options   Options
	schedules map[*ir.Graph]*schedule
}

// Prepare returns a Prepared that has settled nothing yet.
func Prepare(options Options) *Prepared {
	return &Prepared{options: options, schedules: map[*ir.Graph]*schedule{}}
}

// Lower builds the first segment of a graph, for inputs of concrete types and shapes.
// The graph must not change afterwards. States lists the inputs that stay on the device.
func (p *Prepared) Lower(ctx context.Context, g *ir.Graph, inputs []*ir.Info, states ...State) (*Segment, error) {
	if err := infer.CheckInputs(g, inputs); err != nil {
		return nil, err
	}
	from := &cursor{graph: g, live: make(map[int]known, len(inputs)), slots: len(inputs), states: states}
	for i, info := range inputs {
		// A schedule numbers the inputs first.
		from.live[i] = known{info: info, slot: i + 1}
	}
	return p.grow(ctx, from)
}

func (p *Prepared) scheduleOf(g *ir.Graph) *schedule {
	if p.schedules[g] == nil {
		p.schedules[g] = newSchedule(g)
	}
	return p.schedules[g]
}

func (p *Prepared) release(data []byte) {
	if p.options.Release != nil {
		p.options.Release(data)
	}
}
