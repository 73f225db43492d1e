package inlay

import (
	"cmp"
	"slices"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/engine"
)

func newProfile(target tile.Target, measured *devicex.Profile) *Profile {
	p := &Profile{
		Version: profileVersion, Target: target.Name, Tiles: target.Tiles, TileBytes: target.TileBytes, ClockHz: target.ClockHz,
		Replicas: target.ReplicaCount(), MicroBatches: max(measured.MicroBatches, 1), Items: measured.Items, Chips: []ChipProfile{},
		TilesUsed: measured.TilesUsed(), Ops: []OpProfile{}, Steps: []StepProfile{}, Layouts: []Layout{}, Fullest: []TileContents{},
	}
	p.addSteps(measured.Steps)
	for _, step := range measured.Fallbacks {
		p.Ops = append(p.Ops, OpProfile{Name: step.Node.Name, Type: step.Node.Op.Type().String(), Time: step.Time, OnHost: true})
	}
	for _, op := range p.Ops {
		p.Cycles += op.Cycles
		p.ExchangeBytes += op.ExchangeBytes
		p.Time += op.Time
	}
	for _, c := range measured.Creations {
		p.Layouts = append(p.Layouts, newLayout(c))
	}
	p.addMemory(&measured.Memory)
	if !target.IsHost() {
		p.detail = tileDetail{measured.Holdings(), measured.Computing}
	}
	p.addChips(&target)
	p.addStages(measured.Stages)
	p.addRate()
	p.Fits = target.IsHost() || p.MaxTileBytes <= target.TileBytes
	return p
}

var stepKinds = [...]string{engine.Compute: "compute", engine.Exchange: "exchange", engine.HostTransfer: "transfer", engine.Link: "link"}

func (p *Profile) addSteps(steps []engine.Step) {
	position := map[any]int{}
	busy, computing := map[int]int64{}, map[int]int64{}
	for _, s := range steps {
		step := StepProfile{
			Op: -1, Name: s.Name, Kind: stepKinds[s.Kind], Runs: s.Runs, Chip: s.Chip, Stage: s.Stage,
			Cycles: s.Cycles, SyncCycles: s.SyncCycles, Bytes: s.Bytes, LinkBytes: s.LinkBytes, Tiles: s.Tiles, LiveBytes: s.LiveBytes,
			ResidentBytes: s.ResidentBytes,
		}
		if p.TileBytes == 0 {
			step.Time = s.Time
		}
		if s.Kind != engine.HostTransfer {
			step.Op = p.opOf(s.Scope, position)
			op := &p.Ops[step.Op]
			op.Chip = step.Chip
			p.LinkBytes += step.LinkBytes
			op.Cycles += step.Cycles
			op.ExchangeBytes += step.Bytes
			op.Time += step.Time
		}
		if s.Kind == engine.Compute && s.Cycles > 0 {
			busy[step.Op] += s.BusyCycles
			computing[step.Op] += s.Cycles
			p.Ops[step.Op].Balance = float64(busy[step.Op]) / float64(computing[step.Op]) / float64(p.Tiles)
		}
		p.Steps = append(p.Steps, step)
	}
}

// opOf returns the entry of a scope's node. A node in a body may have a scope for each shape that it meets.
func (p *Profile) opOf(scope *tile.Scope, position map[any]int) int {
	if i, seen := position[scope]; seen {
		return i
	}
	node, isNode := scope.Owner.(*ir.Node)
	i, seen := position[node]
	if !seen {
		i, p.Ops = len(p.Ops), append(p.Ops, OpProfile{Name: scope.Name, Type: scope.Type})
	}
	op := &p.Ops[i]
	position[scope] = i
	if isNode {
		position[node], op.Merged = i, slices.Clone(node.Merged)
	}
	op.FLOPs += scope.FLOPs * int64(p.MicroBatches)
	for _, note := range scope.Notes {
		if text := note.String(); !slices.Contains(op.Plan, text) {
			op.Plan = append(op.Plan, text)
		}
	}
	return i
}

func newLayout(c *lowering.Creation) Layout {
	layout := Layout{Value: c.Value, Elements: c.Elements, Creators: []Creator{}}
	for _, claim := range c.Claims {
		creator := Creator{Name: claim.Node.Name, Type: claim.Node.Op.Type().String(), Input: claim.Input, Path: []string{}, Elements: claim.Elements}
		for _, n := range claim.Path {
			creator.Path = append(creator.Path, n.Name)
		}
		layout.Creators = append(layout.Creators, creator)
	}
	return layout
}

func (p *Profile) addMemory(memory *engine.Memory) {
	for _, m := range memory.Tiles {
		p.Memory = append(p.Memory, TileMemory{m.Constants, m.State, m.Variables, m.Temporaries, m.Gaps, m.Code})
		if m.Total() > p.MaxTileBytes {
			p.MaxTileBytes, p.CodeBytes = m.Total(), m.Code
		}
	}
	p.TotalBytes, p.Peak = memory.PeakBytes, allocations(memory.AtPeak)
	for _, t := range memory.Fullest {
		p.Fullest = append(p.Fullest, TileContents{t.Tile, allocations(t.Allocations)})
	}
}

var storageKinds = [...]string{tile.Temporary: "activations", tile.Constant: "weights", tile.Persistent: "state"}

// allocations adds up the variables of one name and kind, since a tensor may take several.
func allocations(parts []engine.Allocation) []Allocation {
	bytes := map[Allocation]int{}
	for _, part := range parts {
		key := Allocation{Name: part.Name, Kind: storageKinds[part.Storage]}
		if part.Temporaries {
			key.Kind = "temporaries"
		}
		bytes[key] += part.Bytes
	}
	sums := []Allocation{}
	for a, n := range bytes {
		a.Bytes = n
		if n > 0 {
			sums = append(sums, a)
		}
	}
	slices.SortFunc(sums, func(a, b Allocation) int {
		return cmp.Or(b.Bytes-a.Bytes, cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return sums
}
