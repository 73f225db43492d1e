package devicex

import (
	"time"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/tile/engine"
)

// Profile is what a run cost, over all its segments. The zero value is empty.
type Profile struct {
	engine.Profile
	Fallbacks []Fallback
	Creations []*lowering.Creation
	// Segments counts those of bodies too.
	Segments int
	// Items is the size of the run's batch, and MicroBatches is that of the options.
	Items, MicroBatches int
	// Stages has the chip of each stage of a pipeline.
	Stages []int

	seen       map[any]bool
	fallbackOf map[*ir.Node]int
}

// Fallback is the total for a node that ran between segments, without the bodies that it ran.
type Fallback struct {
	Node *ir.Node
	Runs int
	Time time.Duration
}

func (p *Profile) engine() *engine.Profile {
	if p == nil {
		return nil
	}
	return &p.Profile
}

// firstSight reports whether a thing is new to the profile.
func (p *Profile) firstSight(thing any) bool {
	if p.seen == nil {
		p.seen, p.fallbackOf = map[any]bool{}, map[*ir.Node]int{}
	}
	defer func() { p.seen[thing] = true }()
	return !p.seen[thing]
}

func (p *Profile) addSegment(s *specialisation) {
	if p == nil || !p.firstSight(s) {
		return
	}
	p.Segments++
	p.Stages = s.Stages
	for _, c := range s.Creations {
		if p.firstSight(c) {
			p.Creations = append(p.Creations, c)
		}
	}
}

// now reads the clock only for a profile.
func (p *Profile) now() time.Time {
	if p == nil {
		return time.Time{}
	}
	return time.Now()
}

func (p *Profile) addFallback(n *ir.Node, elapsed time.Duration) {
	if p == nil {
		return
	}
	if p.firstSight(n) {
		p.fallbackOf[n] = len(p.Fallbacks)
		p.Fallbacks = append(p.Fallbacks, Fallback{Node: n})
	}
	total := &p.Fallbacks[p.fallbackOf[n]]
	total.Runs++
	total.Time += elapsed
}
