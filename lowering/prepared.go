// Package lowering turns a graph of ops into tile programs.
//
// It has two phases. A [Prepared] holds what takes a search: each node's Opx,
// the creators of each input and weight, and the packed weights. These are
// settled by the first shapes that reach them. [Prepared.Grow] then builds the
// program for any concrete shapes, one segment at a time.
package lowering

import (
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/opx"
	_ "github.com/inlay/inlay/opx/builtin" // registers the built-in Opxs
	"github.com/inlay/inlay/tile"
)

// Config is what stays the same for a model.
type Config struct {
	Target  tile.Target
	Options opx.Options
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
	*Config
	schedules map[*ir.Graph]*schedule
}

// Prepare returns a Prepared that has settled nothing yet.
func Prepare(config *Config) *Prepared {
	return &Prepared{Config: config, schedules: map[*ir.Graph]*schedule{}}
}

func (p *Prepared) scheduleOf(g *ir.Graph) *schedule {
	if p.schedules[g] == nil {
		p.schedules[g] = newSchedule(g)
	}
	return p.schedules[g]
}

func (p *Prepared) release(data []byte) {
	if p.Release != nil {
		p.Release(data)
	}
}
