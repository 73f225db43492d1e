// Package tile is the programming model of a device of many tiles: variables
// mapped to tiles, views of them, vertices that compute on one tile, and
// programs of steps. Package engine compiles and runs what is built here.
//
// A library connects views to a vertex and never moves data between tiles
// itself: the engine inserts the exchanges. Misuse of a view, such as a slice
// out of range, panics as it does for a Go slice.
package tile

import (
	"runtime"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
)

// Target describes a device.
type Target struct {
	Name string
	// Tiles is the number of tiles of a chip. On the host, a tile is a share of work for one of the cores.
	Tiles int
	// TileBytes is the size of each tile's private memory. It is 0 on the host,
	// whose tiles all read one memory.
	TileBytes int
	// Threads is the number of the machine's cores that run the tiles.
	Threads int
	// Chips is how many chips a program is spread over, and Replicas how many sets of those
	// run it, each on data of its own. 0 stands for 1.
	Chips, Replicas int

	// The rest sets the cycle estimates of a simulated device.

	ClockHz float64
	// Workers is the number of threads that take turns on a tile.
	Workers int
	// Float32MACs, MixedMACs and Float16MACs are multiply-accumulates per cycle
	// and tile: in float32, in float16 with float32 partials, and all in float16.
	Float32MACs, MixedMACs, Float16MACs int
	// VectorBytes is what a tile loads, stores or computes on in a cycle.
	VectorBytes int
	// ExchangeBytes is what a tile sends, and also what it receives, in a cycle.
	ExchangeBytes int
	// SyncCycles is the fixed cost of an exchange: the barrier and the shortest message, with all tiles sending.
	SyncCycles int
	// MessageCycles is what a tile loses each time that it turns to listen to another sender.
	MessageCycles int
	// Chips form a ladder. RungRate is the bytes a second, each way, between chips 2k and 2k+1,
	// and RailRate between k and k+2. LinkSeconds is the fixed cost of an exchange between chips.
	RungRate, RailRate, LinkSeconds float64
}

// sharesPerThread lets a fast core take over work from a slow one.
const sharesPerThread = 4

// Host returns the machine's own cores as a target. With threads below 1 it
// uses GOMAXPROCS of them.
func Host(threads int) Target {
	if threads < 1 {
		threads = runtime.GOMAXPROCS(0)
	}
	t := Target{Name: "host", Tiles: 1, Threads: threads, Workers: 1, VectorBytes: 32}
	if threads > 1 {
		t.Tiles = threads * sharesPerThread
	}
	return t
}

// IPU1 returns a model of Graphcore's Mk1 GC2.
func IPU1() Target {
	return Target{
		Name: "ipu1", Tiles: 1216, TileBytes: 262_144, Threads: runtime.GOMAXPROCS(0),
		ClockHz: 1.6e9, Workers: 6, Float32MACs: 8, MixedMACs: 32, Float16MACs: 32,
		VectorBytes: 8, ExchangeBytes: 4, SyncCycles: 264, MessageCycles: 8,
		RungRate: 55e9, RailRate: 27e9, LinkSeconds: 2.5e-6,
	}
}

// IPU2 returns a model of Graphcore's Mk2 GC200.
func IPU2() Target {
	t := IPU1()
	t.Name, t.Tiles, t.TileBytes, t.ClockHz = "ipu2", 1472, 638_976, 1.325e9
	t.Float32MACs, t.Float16MACs = 16, 64
	return t
}

// Bow returns a model of Graphcore's Bow, a Mk2 with a faster clock.
func Bow() Target {
	t := IPU2()
	t.Name, t.ClockHz = "bow", 1.85e9
	return t
}

// TargetNamed returns "host", "ipu1", "ipu2" or "bow".
func TargetNamed(name string) (Target, error) {
	for _, t := range []Target{Host(0), IPU1(), IPU2(), Bow()} {
		if t.Name == name {
			return t, nil
		}
	}
	return Target{}, errors.Errorf("unknown target %q: the targets are host, ipu1, ipu2 and bow", name)
}

// IsHost reports whether the tiles share one memory.
func (t *Target) IsHost() bool { return t.TileBytes == 0 }

// ChipCount returns the chips of one replica.
func (t *Target) ChipCount() int { return max(t.Chips, 1) }

// ReplicaCount returns the number of replicas.
func (t *Target) ReplicaCount() int { return max(t.Replicas, 1) }

const (
	maxTiles   = 1 << 16
	maxChips   = 256
	maxThreads = 1 << 12
)

// Validate says what is wrong with a target that was changed or written by hand.
func (t *Target) Validate() error {
	switch {
	case t.Tiles < 1 || t.Tiles > maxTiles:
		return errors.Errorf("target %s has %d tiles, but must have 1 to %d", t.Name, t.Tiles, maxTiles)
	case t.Threads < 1 || t.Threads > maxThreads:
		return errors.Errorf("target %s has %d threads, but must have 1 to %d", t.Name, t.Threads, maxThreads)
	case t.TileBytes < 0:
		return errors.Errorf("target %s has %d bytes a tile", t.Name, t.TileBytes)
	case min(t.Workers, t.VectorBytes) < 1,
		!t.IsHost() && min(t.Float32MACs, t.MixedMACs, t.Float16MACs, t.ExchangeBytes) < 1:
		return errors.Errorf("target %s has a rate or a number of workers below 1", t.Name)
	}
	return t.validateChips()
}

func (t *Target) validateChips() error {
	switch {
	case min(t.Chips, t.Replicas) < 0 || t.ChipCount() > maxChips/t.ReplicaCount():
		return errors.Errorf("target %s has %d replicas of %d chips, but must have 1 to %d chips in all", t.Name, t.Replicas, t.Chips, maxChips)
	case t.Chips <= 1 && t.Replicas <= 1:
		return nil
	case t.IsHost():
		return errors.New("the host has no chips to shard or replicate a model over: choose a simulated target")
	case !(min(t.RungRate, t.RailRate, t.ClockHz) > 0 && t.LinkSeconds >= 0):
		return errors.Errorf("target %s has several chips, but no rates for its clock and links", t.Name)
	}
	return nil
}

// The least work, in cycles, that repays handing a share to another tile. On
// the host that is a few microseconds.
const (
	leastHostShare   = 12_000
	leastDeviceShare = 32
	// leastSpareShare applies beyond one share for each thread. Those only even out
	// the load, and each adds to the cost of growing the program for a new shape.
	leastSpareShare = 300_000
)

// A run heeds its context only between vertices, so long work is cut into shares of some hundredths of a second.
const (
	longestHostShare = 1 << 27
	mostHostShares   = 1 << 14
)

// Shares returns how many tiles it pays to spread some cycles of work over. On
// the host, where a vertex's tile means nothing, that may be more than there are.
//
//go:noinline
func (t *Target) Shares(cycles int) int {
	if !t.IsHost() {
		return min(max(cycles/leastDeviceShare, 1), t.Tiles)
	}
	shares := max(min(cycles/leastHostShare, t.Threads, t.Tiles), min(cycles/leastSpareShare, t.Tiles), min(cycles/longestHostShare, mostHostShares), 1)
	if shares > t.Threads {
		shares -= shares % t.Threads
	}
	return shares
}

// A vertex starts with the supervisor's dispatch, and then each worker reads the vertex's state and finds its share.
const dispatchCycles, workerStart = 10, 30

// VertexCycles estimates a vertex whose items, at the given cycles each when
// the tile is full, are dealt out to the workers. A worker issues once in each
// rotation, so the vertex lasts as long as if all had the busiest one's share.
func (t *Target) VertexCycles(items int, cyclesPerItem float64) int {
	return dispatchCycles + t.Workers*workerStart + int(float64(intmath.CeilDiv(items, t.Workers)*t.Workers)*cyclesPerItem+0.5)
}
