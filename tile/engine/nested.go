package engine

import (
	"slices"

	"github.com/inlay/inlay/tile"
)

// A nested run has a workspace of its own, but on a real device it would share the tiles
// with the run that waits for it. This file counts the two together.

// A body is a segment of a nested run, with the variables that the waiting run keeps meanwhile.
type body struct {
	*Executable
	beside []reservation
}

// A nesting is what a run knows of those around and within it. It is unused on the host.
type nesting struct {
	outer *Run
	// footprints has those of the run's recent segments, and current that of the one at work.
	footprints map[*Executable]*Executable
	current    *Executable
	largest    largestBodies
	// misfit is the root's: see [Run.Fits].
	misfit error
}

// largestBodies has, for each tile, the body that has needed most of it.
type largestBodies struct {
	bodies []*body
	// bytes leaves out the code, constants and state of the run around the body.
	bytes []int
}

// add takes the footprint of b over outer.
func (l *largestBodies) add(b *body, footprint, outer *Executable) {
	if l.bodies == nil {
		l.bodies, l.bytes = make([]*body, len(outer.memory.Tiles)), make([]int, len(outer.memory.Tiles))
	}
	for t, around := range outer.memory.Tiles {
		if bytes := footprint.memory.Tiles[t].Total() - (around.Total() - around.working()); bytes >= l.bytes[t] {
			l.bodies[t], l.bytes[t] = b, bytes
		}
	}
}

// over returns their footprints with a later segment, whose code and weights are in place from the start.
func (l *largestBodies) over(later *Executable) (footprints []*Executable) {
	var seen []*body
	for _, b := range l.bodies {
		if b != nil && !slices.Contains(seen, b) {
			seen, footprints = append(seen, b), append(footprints, b.over(later))
		}
	}
	return footprints
}

// mostFootprints bounds what a body whose shapes keep changing holds on to.
const mostFootprints = 32

// account adds e's memory to the profile, or without one checks that it fits.
func (r *Run) account(e *Executable) error {
	if err := r.accountFor(r.footprint(e)); err != nil {
		return err
	}
	for _, footprint := range r.largest.over(r.current) {
		if err := r.accountFor(footprint); err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) accountFor(footprint *Executable) error {
	if r.options.Profile == nil {
		return r.admitMisfit(footprint)
	}
	r.options.Profile.addMemory(footprint)
	return nil
}

func (r *Run) admitMisfit(footprint *Executable) error {
	if !footprint.runsAnyway {
		return footprint.misfit
	}
	if r.root.misfit == nil {
		r.root.misfit = footprint.misfit
	}
	return nil
}

// Fits returns an *[OutOfMemoryError] if something has run that a real chip would have had no room for. On one chip,
// [Run.Execute] refuses only a program whose own data does not fit, and leaves aside code and the runs around it.
func (r *Run) Fits() error { return r.root.misfit }

// footprint returns an executable that has the memory of e and of the runs around it.
func (r *Run) footprint(e *Executable) *Executable {
	outer := r.outer
	if outer == nil || outer.current == nil || e.target.IsHost() {
		r.current = e
		return e
	}
	if r.footprints == nil || len(r.footprints) > mostFootprints {
		r.footprints = map[*Executable]*Executable{}
	}
	if r.footprints[e] == nil {
		b := &body{e, outer.current.keptVariables()}
		r.footprints[e] = b.over(outer.current)
		outer.largest.add(b, r.footprints[e], outer.current)
		if p := r.options.Profile; p != nil && outer == r.root {
			p.largest = outer.largest
		}
	}
	r.current = r.footprints[e]
	return r.current
}

func (e *Executable) keptVariables() []reservation {
	kept := slices.Clone(e.keptOutside)
	for _, h := range e.kept {
		kept = append(kept, h.reservation)
	}
	return kept
}

// over describes the tiles while b runs, with the code, constants and state of outer in place.
// The result serves only for its memory.
func (b body) over(outer *Executable) *Executable {
	f := &Executable{
		target: b.target, previous: outer, kept: b.kept, keptOutside: b.beside, runsAnyway: b.runsAnyway,
		atPeaks: append(slices.Clone(b.atPeaks), b.beside...),
	}
	for segment := b.Executable; segment != nil; segment = segment.previous {
		for _, h := range segment.residents {
			if outer.allResidents.find(h.variable) == nil {
				f.residents = append(f.residents, h)
			}
		}
	}
	f.allResidents = outer.allResidents.with(f.residents)
	tiles := slices.Clone(b.memory.Tiles)
	for _, r := range b.beside {
		for _, s := range r.shares {
			tiles[s.tile].Variables += s.size
		}
	}
	for t, around := range outer.memory.Tiles {
		m := &tiles[t]
		m.Constants, m.State = around.Constants, around.State
		m.Code += around.Code - runtimeBytesOn(&b.target)
		f.arenaBytes = append(f.arenaBytes, m.working())
	}
	addResidents(tiles, f.residents)
	f.memory.Tiles = tiles
	f.listFullest()
	f.listPeak(b)
	return f
}

func (e *Executable) listFullest() {
	for _, t := range fullestTiles(e.memory.Tiles) {
		list := e.listResidents(nil, t)
		for i := range e.atPeaks {
			list = e.atPeaks[i].list(list, tile.Temporary, t)
		}
		e.memory.Fullest = append(e.memory.Fullest, TileContents{t, list})
	}
	e.misfit = checkFit(&e.target, e.memory.Fullest[0].Tile, e.memory.fullestBytes())
}

func (e *Executable) listPeak(b body) {
	m := &e.memory
	for _, a := range b.memory.AtPeak {
		if a.Storage == tile.Temporary {
			m.AtPeak = append(m.AtPeak, a)
		}
	}
	for i := range b.beside {
		m.AtPeak = b.beside[i].list(m.AtPeak, tile.Temporary, allTiles)
	}
	for _, a := range m.AtPeak {
		m.PeakBytes += a.Bytes
	}
	for _, t := range m.Tiles {
		m.PeakBytes += t.Constants + t.State
	}
	m.AtPeak = e.listResidents(m.AtPeak, allTiles)
}
