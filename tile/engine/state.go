package engine

import (
	"sync"

	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tile"
)

// State holds persistent variables between runs. The zero value holds zeros in all of them.
type State struct {
	// turn is a lock that a waiter can give up on.
	turn     chan struct{}
	makeTurn sync.Once
	// variables has a region for each replica.
	variables map[*tile.Variable][]region
}

// lock returns false if done is closed first.
func (s *State) lock(done <-chan struct{}) bool {
	s.makeTurn.Do(func() { s.turn = make(chan struct{}, 1) })
	select {
	case s.turn <- struct{}{}:
		return true
	case <-done:
		return false
	}
}

func (s *State) unlock() { <-s.turn }

// Drop forgets the variables under t, which then hold zeros again. It waits for a run under way.
func (s *State) Drop(t *tile.Tensor) {
	s.lock(nil)
	defer s.unlock()
	for v := range t.Variables {
		for _, replica := range s.variables[v] {
			for _, memory := range replica.tiles {
				raw.Release(memory)
			}
		}
		delete(s.variables, v)
	}
}

// memory returns each tile's share of a variable, in one replica.
func (s *State) memory(h *home, replica int) region {
	if s.variables == nil {
		s.variables = map[*tile.Variable][]region{}
	}
	for len(s.variables[h.variable]) <= replica {
		memory := regionFor(h.shares)
		for _, share := range h.shares {
			*memory.on(share.tile) = raw.Untouched(share.size)
		}
		s.variables[h.variable] = append(s.variables[h.variable], memory)
	}
	return s.variables[h.variable][replica]
}
