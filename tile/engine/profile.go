package engine

import (
	"slices"
	"time"

	"github.com/inlay/inlay/tile"
)

// Profile accumulates what runs cost their first replica. The zero value is empty. One run at a time may add to it.
type Profile struct {
	// Steps is in order of first execution.
	Steps []Step
	// Computing has, for each of them, the tiles that run a vertex.
	Computing []TileSet
	// Memory lists the constants and state of earlier segments only once the run has ended.
	Memory Memory

	position map[*leaf]int
	used     TileSet
	// peak and fullest are where Memory's lists come from, while those are incomplete.
	peak, fullest *Executable
	// sources has the executable that each of Memory.Tiles comes from.
	sources []*Executable
	// largest is that of the latest run that had nested ones.
	largest largestBodies
}

// StepKind says what a step does.
type StepKind uint8

const (
	// Compute runs vertices. On the host, copies count as such.
	Compute StepKind = iota
	// Exchange moves data between tiles and within them.
	Exchange
	// HostTransfer loads an input or stores an output. Its cycles are not modelled.
	HostTransfer
	// Link is an exchange in which data leaves a chip.
	Link
)

// NoStage is the stage of a step that is in none of a pipeline's.
const NoStage = -1

// Step is the total over all executions of one step. Bytes are counted from the
// compiled program, cycles are estimated, and only simulated targets have cycles.
type Step struct {
	Scope *tile.Scope
	Name  string
	Kind  StepKind
	Runs  int
	// Chip does the work, or receives the data. Stage is the step's in a pipeline.
	Chip, Stage int
	// Cycles is how long the step lasts, SyncCycles of which are its fixed cost.
	Cycles, SyncCycles int64
	// BusyCycles is the sum over the tiles that take part, of which there are Tiles.
	BusyCycles int64
	Tiles      int
	// Bytes is what tiles receive from other tiles, or what a HostTransfer moves.
	Bytes int64
	// LinkBytes is what leaves a chip.
	LinkBytes int64
	// LiveBytes is the memory in use on all tiles during the step, ResidentBytes of which are constants and state.
	LiveBytes, ResidentBytes int
	// Time is measured on this machine.
	Time time.Duration
}

// TilesUsed returns the number of tiles that ran a vertex.
func (p *Profile) TilesUsed() int { return len(p.used.List()) }

// Rehearse adds a run of e without making one. It returns false, and adds
// nothing, if which steps run depends on the data.
func (p *Profile) Rehearse(e *Executable) bool {
	if !e.program.rehearse(1, func(*leaf, int) {}) {
		return false
	}
	p.Estimate(e)
	return true
}

// Estimate is Rehearse for any executable. It counts both branches of an If, and one iteration of a While.
func (p *Profile) Estimate(e *Executable) {
	p.addMemory(e)
	for _, footprint := range p.largest.over(e) {
		p.addMemory(footprint)
	}
	p.completeMemory()
	e.program.rehearse(1, func(l *leaf, times int) { p.add(l, times, 0) })
}

func (p *Profile) add(l *leaf, times int, elapsed time.Duration) {
	i, seen := p.position[l]
	if !seen {
		i = p.introduce(l)
	}
	s, n := &p.Steps[i], int64(times)
	s.Runs += times
	s.Cycles += n * l.cost.Cycles
	s.SyncCycles += n * l.cost.SyncCycles
	s.BusyCycles += n * l.cost.BusyCycles
	s.Bytes += n * l.cost.Bytes
	s.LinkBytes += n * l.cost.LinkBytes
	s.Time += elapsed
}

func (p *Profile) introduce(l *leaf) int {
	if p.position == nil {
		p.position = map[*leaf]int{}
	}
	p.position[l] = len(p.Steps)
	c := l.cost
	p.Steps = append(p.Steps, Step{Scope: c.Scope, Name: c.Name, Kind: c.Kind, Chip: c.Chip, Stage: c.Stage, Tiles: c.Tiles, LiveBytes: c.LiveBytes, ResidentBytes: c.ResidentBytes})
	p.Computing = append(p.Computing, slices.Clone(l.computing))
	p.used.addAll(l.computing)
	return p.position[l]
}

// addMemory keeps the larger of each figure.
func (p *Profile) addMemory(e *Executable) {
	if p.Memory.Tiles == nil {
		p.Memory.Tiles = make([]TileMemory, len(e.memory.Tiles))
		p.sources = make([]*Executable, len(e.memory.Tiles))
	}
	if e.memory.fullestBytes() >= p.Memory.fullestBytes() {
		p.Memory.Fullest, p.fullest = e.memory.Fullest, e
	}
	for i, m := range e.memory.Tiles {
		if m.Total() > p.Memory.Tiles[i].Total() {
			p.Memory.Tiles[i], p.sources[i] = m, e
		}
	}
	if e.memory.PeakBytes > p.Memory.PeakBytes {
		p.Memory.PeakBytes, p.Memory.AtPeak, p.peak = e.memory.PeakBytes, e.memory.AtPeak, e
	}
}

// completeMemory takes time for the whole chain of segments, so it is not done for each.
func (p *Profile) completeMemory() {
	if p.peak != nil {
		p.Memory.AtPeak = p.peak.withEarlierResidents(p.Memory.AtPeak, allTiles)
	}
	if p.fullest != nil {
		p.Memory.Fullest = slices.Clone(p.Memory.Fullest)
		for i, t := range p.Memory.Fullest {
			p.Memory.Fullest[i].Allocations = p.fullest.withEarlierResidents(t.Allocations, t.Tile)
		}
	}
	p.peak, p.fullest = nil, nil
}

func (m *Memory) fullestBytes() int {
	if len(m.Fullest) == 0 {
		return 0
	}
	return m.Tiles[m.Fullest[0].Tile].Total()
}
