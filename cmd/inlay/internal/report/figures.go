package report

import (
	"github.com/inlay/inlay"
)

// This file derives what several forms of a report say. A saved profile may lack chips, replicas and rates.

func simulated(p *inlay.Profile) bool { return p.TileBytes > 0 }

// chipCount is that of one replica.
func chipCount(p *inlay.Profile) int { return max(len(p.Chips)/max(p.Replicas, 1), 1) }

func estimatedMilliseconds(p *inlay.Profile) float64 {
	return 1000 * float64(p.Cycles) / max(p.ClockHz, 1)
}

func fallbackCount(p *inlay.Profile) (n int) {
	for _, op := range p.Ops {
		if op.OnHost {
			n++
		}
	}
	return n
}

// deviceIdle reports whether fallback operators do all the work of a simulated target.
func deviceIdle(p *inlay.Profile) bool { return simulated(p) && p.Cycles == 0 && fallbackCount(p) > 0 }

// hasCycles reports whether the run's cost is in cycles, and not in measured time.
func hasCycles(p *inlay.Profile) bool { return simulated(p) && !deviceIdle(p) }

// cost is what operators are ranked by: cycles, or nanoseconds where there are none.
func cost(p *inlay.Profile, op inlay.OpProfile) int64 {
	if hasCycles(p) {
		return op.Cycles
	}
	return int64(op.Time)
}

type memoryPart struct {
	kind  string
	bytes int
}

func memoryParts(m inlay.TileMemory) []memoryPart {
	return []memoryPart{
		{"code", m.Code}, {"weights", m.Weights}, {"state", m.State}, {"activations", m.Activations}, {"temporaries", m.Temporaries}, {"gaps", m.Gaps},
	}
}
