package devicex

import (
	"slices"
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

	seen map[any]bool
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
		p.seen = map[any]bool{}
	}
	defer func() { p.seen[thing] = true }()
	return !p.seen[thing]
}

func (p *Profile) addSegment(s *specialisation) {
	if p == nil || !p.firstSight(s) {
		return
	}
	p.Segments++
	for _, c := range s.Creations {
		if p.firstSight(c) {
			p.Creations = append(p.Creations, c)
		}
	}
}

func (p *Profile) addFallback(n *ir.Node, elapsed time.Duration) {
	if p == nil {
		return
	}
	if p.firstSight(n) {
		p.Fallbacks = append(p.Fallbacks, Fallback{Node: n})
	}
	step := &p.Fallbacks[slices.IndexFunc(p.Fallbacks, func(s Fallback) bool { return s.Node == n })]
	step.Runs++
	step.Time += elapsed
}
