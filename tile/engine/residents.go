package engine

import (
	"maps"

	"github.com/inlay/inlay/tile"
)

// A residentSet is the constant and persistent variables of a chain of segments. It is immutable,
// and shares most of its memory with the sets of earlier segments. Nil is empty.
type residentSet struct {
	homes map[*tile.Variable]*home
	// rest has over twice as many homes, which keeps the list short.
	rest *residentSet
}

func (s *residentSet) find(v *tile.Variable) *home {
	for ; s != nil; s = s.rest {
		if h := s.homes[v]; h != nil {
			return h
		}
	}
	return nil
}

func (s *residentSet) with(added []*home) *residentSet {
	if len(added) == 0 {
		return s
	}
	homes := make(map[*tile.Variable]*home, len(added))
	for _, h := range added {
		homes[h.variable] = h
	}
	for ; s != nil && len(s.homes) <= 2*len(homes); s = s.rest {
		maps.Copy(homes, s.homes)
	}
	return &residentSet{homes, s}
}
