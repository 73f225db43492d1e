package engine

import (
	"sync"

	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tile"
)

// State holds persistent variables between runs. The zero value holds zeros in all of them.
type State struct {
	// turn is a lock that a waiter can give up on.
	turn      chan struct{}
	makeTurn  sync.Once
	variables map[*tile.Variable]region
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
		for _, memory := range s.variables[v].tiles {
			raw.Release(memory)
		}
		delete(s.variables, v)
	}
}

// memory returns each tile's share of a variable.
func (s *State) memory(h *home) region {
	if memory, ok := s.variables[h.variable]; ok {
		return memory
	}
	if s.variables == nil {
		s.variables = map[*tile.Variable]region{}
	}
	memory := regionFor(h.shares)
	for _, share := range h.shares {
		*memory.on(share.tile) = raw.Untouched(share.size)
	}
	s.variables[h.variable] = memory
	return memory
}
