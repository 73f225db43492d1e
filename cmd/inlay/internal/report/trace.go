package report

import (
	"encoding/json"
	"io"
	"time"

	"github.com/inlay/inlay"
)

// An event is one of the Trace Event Format. Times are in microseconds.
type event struct {
	Name     string         `json:"name"`
	Phase    string         `json:"ph"`
	Start    float64        `json:"ts"`
	Duration float64        `json:"dur,omitempty"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Args     map[string]any `json:"args,omitempty"`
}

var lanes = []string{"operators", "sync", "exchange", "compute", "transfer"}

// WriteTrace writes the steps for Perfetto. On a simulated target, time is estimated cycles over the clock.
func WriteTrace(w io.Writer, p *inlay.Profile) error {
	events, thread := []event{}, map[string]int{}
	for i, lane := range lanes {
		thread[lane] = i + 1
		events = append(events, event{Name: "thread_name", Phase: "M", Process: 1, Thread: i + 1, Args: map[string]any{"name": lane}})
	}
	now := 0.0
	span := func(lane, name string, length float64, args map[string]any) {
		if length > 0 {
			events = append(events, event{name, "X", now, length, 1, thread[lane], args})
			now += length
		}
	}
	opStart := 0.0
	for i, step := range p.Steps {
		sync, length := 0.0, float64(step.Time)/float64(time.Microsecond)
		if p.ClockHz > 0 {
			sync, length = 1e6*float64(step.SyncCycles)/p.ClockHz, 1e6*float64(step.Cycles-step.SyncCycles)/p.ClockHz
		}
		events = append(events, event{Name: "live bytes", Phase: "C", Start: now, Process: 1, Args: map[string]any{"bytes": step.LiveBytes}})
		span("sync", "sync", sync, nil)
		span(step.Kind, step.Name, length, map[string]any{"cycles": step.Cycles, "bytes": step.Bytes, "tiles": step.Tiles, "runs": step.Runs})
		if i+1 < len(p.Steps) && p.Steps[i+1].Op == step.Op {
			continue
		}
		if step.Op >= 0 {
			op := p.Ops[step.Op]
			events = append(events, event{op.Name, "X", opStart, now - opStart, 1, thread["operators"], map[string]any{"type": op.Type, "plan": op.Plan}})
		}
		opStart = now
	}
	return json.NewEncoder(w).Encode(map[string]any{"traceEvents": events, "displayTimeUnit": "ns"})
}
