package inlay

import (
	"slices"
	"time"

	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/engine"
)

// This file works out what each chip and stage of a profile does, and so how long the run lasts.

func (p *Profile) addChips(target *tile.Target) {
	if target.IsHost() {
		return
	}
	chips := make([]ChipProfile, target.ChipCount())
	for _, s := range p.Steps {
		if s.Kind != stepKinds[engine.Link] {
			chips[s.Chip].Cycles += s.Cycles
		}
	}
	for t, m := range p.Memory {
		chip := &chips[t/p.Tiles]
		chip.MaxTileBytes = max(chip.MaxTileBytes, m.Total())
	}
	for replica := range p.Replicas {
		for i, chip := range chips {
			chip.Chip, chip.Replica, chip.Fits = i, replica, chip.MaxTileBytes <= p.TileBytes
			p.Chips = append(p.Chips, chip)
		}
	}
}

// addStages takes from Cycles what the stages do at once. Each pipeline cycle lasts as long as its slowest chip.
func (p *Profile) addStages(chips []int) {
	if len(chips) == 0 {
		return
	}
	for _, chip := range chips {
		p.Stages = append(p.Stages, StageProfile{Chip: chip})
	}
	var handovers int64
	for _, s := range p.Steps {
		if s.Stage == engine.NoStage {
			handovers += s.Cycles
		} else {
			p.Stages[s.Stage].Cycles += s.Cycles
		}
	}
	for i := range p.Stages {
		p.Stages[i].Cycles /= int64(p.MicroBatches)
	}
	cycles, busy := p.MicroBatches+len(p.Stages)-1, make([]int64, len(p.Chips))
	p.Cycles, p.HandoverCycles = handovers, handovers/int64(cycles)
	for cycle := range cycles {
		clear(busy)
		for _, s := range p.Stages[max(cycle+1-p.MicroBatches, 0):min(cycle+1, len(p.Stages))] {
			busy[s.Chip] += s.Cycles
		}
		p.Cycles += slices.Max(busy)
	}
}

func (p *Profile) addRate() {
	seconds := p.Time.Seconds()
	if p.ClockHz > 0 {
		seconds = float64(p.Cycles) / p.ClockHz
	}
	p.Milliseconds = seconds / time.Millisecond.Seconds()
	if seconds > 0 {
		p.ItemsPerSecond = float64(p.Items) / seconds
	}
}
