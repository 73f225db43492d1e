package inlay

import (
	"context"
	"time"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/limit"
)

// Profile says how a model fits and runs at one set of shapes. Bytes are
// counted from the program that runs, and cycles are estimates. Both leave out
// transfers to and from the host. The host target has no cycles or exchange,
// and has measured times instead. Of several replicas it describes the first, but for Items, ItemsPerSecond and Chips.
type Profile struct {
	// Version is that of the JSON form.
	Version int    `json:"version"`
	Target  string `json:"target"`
	// Tiles is those of one chip.
	Tiles int `json:"tiles"`
	// TileBytes is the size of a tile's memory, and 0 on the host.
	TileBytes int     `json:"tile_bytes"`
	ClockHz   float64 `json:"clock_hz"`
	Fits      bool    `json:"fits"`

	// Cycles is how long the run lasts: the sum over Ops, less what the stages of a pipeline do at once.
	Cycles        int64 `json:"cycles"`
	ExchangeBytes int64 `json:"exchange_bytes"`
	// TilesUsed counts those that run a vertex.
	TilesUsed int `json:"tiles_used"`
	// MaxTileBytes is what the fullest tile needs. TotalBytes is the most in use on all tiles at once.
	MaxTileBytes int `json:"max_tile_bytes"`
	TotalBytes   int `json:"total_bytes"`
	// CodeBytes is the part of MaxTileBytes that is [TileMemory.Code]. TotalBytes has none.
	CodeBytes int `json:"code_bytes"`

	// Time is measured, on the host target and for fallback operators.
	Time time.Duration `json:"time_ns"`

	Replicas     int `json:"replicas"`
	MicroBatches int `json:"micro_batches"`
	// Items is the size of the run's batch. Milliseconds is Cycles at the clock's rate, or on the host Time.
	Items          int     `json:"items"`
	Milliseconds   float64 `json:"ms"`
	ItemsPerSecond float64 `json:"items_per_s"`

	// LinkBytes is what goes from one chip to another.
	LinkBytes int64 `json:"link_bytes"`

	// Chips lists those of each replica in turn. It is empty on the host.
	Chips []ChipProfile `json:"chips"`
	// Stages is empty without micro-batches. HandoverCycles is the copy between them that ends each pipeline cycle.
	Stages         []StageProfile `json:"stages,omitempty"`
	HandoverCycles int64          `json:"handover_cycles,omitempty"`

	// Ops is in order of execution. It has those that do any work; a view does none.
	Ops     []OpProfile   `json:"ops"`
	Steps   []StepProfile `json:"steps"`
	Layouts []Layout      `json:"layouts"`

	// Memory has each tile at its own peak. Here and in Fullest, tile t of chip c is number c*Tiles + t. The host has one entry.
	Memory []TileMemory `json:"memory"`
	// Peak is what makes up TotalBytes, largest first.
	Peak []Allocation `json:"peak"`
	// Fullest has the few fullest simulated tiles, in order.
	Fullest []TileContents `json:"fullest"`
	// Advice says what to try if the model does not fit.
	Advice []string `json:"advice,omitempty"`
	// FittingProportion is a lower memory proportion with which it was found to fit, or 0.
	FittingProportion float64 `json:"fits_with_memory_proportion,omitempty"`

	detail tileDetail
}

const profileVersion = 1

// ChipProfile is one chip's part of a [Profile].
type ChipProfile struct {
	// Chip is its number within its Replica.
	Chip    int `json:"chip"`
	Replica int `json:"replica"`
	// Cycles is how long it is at work, copies between chips aside.
	Cycles       int64 `json:"cycles"`
	MaxTileBytes int   `json:"max_tile_bytes"`
	Fits         bool  `json:"fits"`
}

// StageProfile is one stage of a pipeline.
type StageProfile struct {
	Chip int `json:"chip"`
	// Cycles is what a micro-batch takes, on average.
	Cycles int64 `json:"cycles"`
}

// OpProfile is one operator's part of a [Profile].
type OpProfile struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Chip int    `json:"chip"`
	// Merged names the other nodes of the model that were fused into this one.
	Merged        []string `json:"merged,omitempty"`
	Cycles        int64    `json:"cycles"`
	ExchangeBytes int64    `json:"exchange_bytes"`
	// FLOPs counts the arithmetic of convolutions and products.
	FLOPs int64 `json:"flops,omitempty"`
	// Balance is the share of all simulated tiles' time that they are busy while the operator computes.
	Balance float64 `json:"balance,omitempty"`
	// Time is measured, on the host target and for operators that are OnHost.
	Time time.Duration `json:"time_ns,omitempty"`
	// OnHost is set for a fallback operator, which runs as plain Go between segments of the program.
	OnHost bool `json:"on_host,omitempty"`
	// Plan says how the work was split.
	Plan []string `json:"plan,omitempty"`
}

// StepProfile is one step of the program. One in a loop appears once, with its totals.
type StepProfile struct {
	// Op is a position in the profile's Ops, or -1 for a transfer to or from the host.
	Op   int    `json:"op"`
	Name string `json:"name"`
	// Kind is "compute", "exchange", "transfer", or "link" for an exchange between chips.
	Kind string `json:"kind"`
	Runs int    `json:"runs"`
	// Chip does the work, or receives the data. Stage is a position in the profile's Stages, or -1.
	Chip  int `json:"chip"`
	Stage int `json:"stage"`
	// Cycles includes SyncCycles.
	Cycles     int64 `json:"cycles"`
	SyncCycles int64 `json:"sync_cycles"`
	Bytes      int64 `json:"bytes"`
	LinkBytes  int64 `json:"link_bytes,omitempty"`
	Tiles      int   `json:"tiles"`
	LiveBytes  int   `json:"live_bytes"`
	// ResidentBytes is the part of LiveBytes that is weights and state.
	ResidentBytes int           `json:"resident_bytes"`
	Time          time.Duration `json:"time_ns,omitempty"`
}

// Layout says who laid out an input or weight. The elements that no creator
// claims are mapped linearly.
type Layout struct {
	Value    string    `json:"value"`
	Elements int       `json:"elements"`
	Creators []Creator `json:"creators"`
}

// Creator is an operator that created one of its inputs, and so laid out some elements of a value.
type Creator struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Input int    `json:"input"`
	// Path names the nodes that lead from the value to the creator, through which the layout was unwound.
	Path     []string `json:"path"`
	Elements int      `json:"elements"`
}

// TileMemory is the bytes that one tile needs.
type TileMemory struct {
	Weights     int `json:"weights"`
	State       int `json:"state"`
	Activations int `json:"activations"`
	// Temporaries are exchanged copies of operands, and scratch memory.
	Temporaries int `json:"temporaries"`
	// Gaps is lost to alignment and fragmentation.
	Gaps int `json:"gaps"`
	// Code is an estimate for kernels, vertex state, exchange and control code, and stacks. It is 0 on the host.
	Code int `json:"code"`
}

// Total returns the size of tile needed.
func (m TileMemory) Total() int {
	return m.Weights + m.State + m.Activations + m.Temporaries + m.Gaps + m.Code
}

// Allocation is some memory with its purpose.
type Allocation struct {
	Name string `json:"name"`
	// Kind is "weights", "state", "activations" or "temporaries".
	Kind  string `json:"kind"`
	Bytes int    `json:"bytes"`
}

// TileContents is what a tile holds when it is fullest, largest first. Code and gaps are not listed.
type TileContents struct {
	Tile     int          `json:"tile"`
	Contents []Allocation `json:"contents"`
}

// Profile profiles a run. A model that does not fit its target still gets a profile. It is then
// compiled again with lower memory proportions, to see whether one of them would do.
func (s *Session) Profile(ctx context.Context, inputs Values) (*Profile, error) {
	return s.profile(ctx, func(options devicex.RunOptions) (Values, error) { return s.run(ctx, inputs, nil, options) })
}

// Profile profiles a run, and leaves the state as it was.
func (st *State) Profile(ctx context.Context, inputs Values) (*Profile, error) {
	return st.session.profile(ctx, func(options devicex.RunOptions) (Values, error) { return st.run(ctx, inputs, nil, options) })
}

func (s *Session) profile(ctx context.Context, run func(devicex.RunOptions) (Values, error)) (*Profile, error) {
	measure := func(proportion *float64) (*Profile, error) {
		measured := &devicex.Profile{}
		if _, err := run(devicex.RunOptions{Profile: measured, MemoryProportion: proportion}); err != nil {
			return nil, err
		}
		return newProfile(s.target, measured), nil
	}
	p, err := measure(nil)
	if err != nil || p.Fits || !limit.WantsAdvice(ctx) {
		return p, err
	}
	(&adviser{p, s, measure}).advise()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return p, nil
}
