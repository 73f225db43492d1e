package report

import (
	"encoding/json"
	"fmt"
	"io"
	"math"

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

// A track is a thread of a process. Each chip is a process, and so is the pipeline.
type track struct {
	process int
	name    string
}

// mostTracedSteps keeps a long pipeline's trace small enough to open. Past it, a micro-batch is one slice for each stage.
const mostTracedSteps = 100_000

type tracer struct {
	*inlay.Profile
	schedule *schedule
	events   []event
	threads  map[track]int
}

// WriteTrace writes the steps for Perfetto. On a simulated target, time is estimated cycles over the clock.
func WriteTrace(w io.Writer, p *inlay.Profile) error {
	t := &tracer{Profile: p, schedule: newSchedule(p), threads: map[track]int{}}
	t.nameProcesses()
	for i, cycle := range t.schedule.Cycles {
		t.slice(track{t.pipelineProcess(), "cycles"}, cycle.Phase, cycle.Start, cycle.Length, map[string]any{"cycle": i})
	}
	traced := 0
	for _, pass := range t.schedule.Passes {
		q := &t.schedule.Sequences[pass.Sequence]
		if q.Stage != none {
			stage := track{chipProcess(p.Stages[q.Stage].Chip), fmt.Sprint("stage ", q.Stage)}
			t.slice(stage, fmt.Sprint("micro-batch ", pass.MicroBatch), pass.Start, q.Length, nil)
		}
		if traced < mostTracedSteps || pass.MicroBatch <= 0 {
			t.addSteps(q, pass.Start)
			traced += len(q.Steps)
		}
	}
	return json.NewEncoder(w).Encode(map[string]any{"traceEvents": t.events, "displayTimeUnit": "ns"})
}

func chipProcess(chip int) int { return chip + 1 }

func (t *tracer) pipelineProcess() int { return chipProcess(chipCount(t.Profile)) }

func (t *tracer) nameProcesses() {
	name := func(process int, text string) {
		t.events = append(t.events, event{Name: "process_name", Phase: "M", Process: process, Args: map[string]any{"name": text}})
	}
	if !simulated(t.Profile) {
		name(chipProcess(0), t.Target)
		return
	}
	for chip := range chipCount(t.Profile) {
		name(chipProcess(chip), fmt.Sprintf("%s chip %d", t.Target, chip))
	}
	if len(t.Stages) > 0 {
		name(t.pipelineProcess(), "pipeline")
	}
}

// addSteps adds one pass through a sequence, and a slice for each operator that spans its steps.
func (t *tracer) addSteps(q *sequence, passStart int64) {
	opStart := passStart
	for k, i := range q.Steps {
		step, slot := &t.Steps[i], t.schedule.Slots[i]
		start, process := passStart+slot.Offset, chipProcess(step.Chip)
		if q.Handover {
			process = t.pipelineProcess()
		}
		t.slice(track{process, "sync"}, "sync", start, slot.Sync, nil)
		t.slice(track{process, step.Kind}, step.Name, start+slot.Sync, slot.Length-slot.Sync, t.stepArgs(step, slot))
		// Live bytes are those of all chips, so the stages of a pipeline have none of their own.
		if len(t.Stages) == 0 {
			t.events = append(t.events, event{
				Name: "live bytes", Phase: "C", Start: microseconds(t.nanoseconds(start)), Process: chipProcess(0), Args: map[string]any{"bytes": step.LiveBytes},
			})
		}
		if k+1 < len(q.Steps) && sameOperator(step, &t.Steps[q.Steps[k+1]]) {
			continue
		}
		end := start + slot.Length
		if step.Op != none {
			op := &t.Ops[step.Op]
			t.slice(track{process, "operators"}, op.Name, opStart, end-opStart, map[string]any{"type": op.Type, "plan": op.Plan})
		}
		opStart = end
	}
}

func sameOperator(a, b *inlay.StepProfile) bool { return a.Op == b.Op && a.Chip == b.Chip }

// stepArgs gives the cycles of one slice. The bytes are those of all the step's runs.
func (t *tracer) stepArgs(step *inlay.StepProfile, slot slot) map[string]any {
	args := map[string]any{"bytes": step.Bytes, "runs": step.Runs}
	if simulated(t.Profile) {
		args["cycles"], args["tiles"] = slot.Length, step.Tiles
	}
	if step.LinkBytes > 0 {
		args["link bytes"] = step.LinkBytes
	}
	return args
}

// slice rounds both ends, and not the length, so that slices which meet in cycles meet in nanoseconds.
func (t *tracer) slice(on track, name string, start, length int64, args map[string]any) {
	begin, end := t.nanoseconds(start), t.nanoseconds(start+length)
	if end > begin {
		thread := t.thread(on)
		t.events = append(t.events, event{name, "X", microseconds(begin), microseconds(end - begin), on.process, thread, args})
	}
}

func (t *tracer) thread(on track) int {
	if t.threads[on] == 0 {
		// Perfetto takes a thread with its process's number for the main one.
		t.threads[on] = t.pipelineProcess() + 1 + len(t.threads)
		t.events = append(t.events, event{Name: "thread_name", Phase: "M", Process: on.process, Thread: t.threads[on], Args: map[string]any{"name": on.name}})
	}
	return t.threads[on]
}

func (t *tracer) nanoseconds(time int64) int64 {
	if !simulated(t.Profile) {
		return time
	}
	return int64(math.Round(float64(time) * 1e9 / t.ClockHz))
}

// microseconds returns a number from which Perfetto, which multiplies by 1000 and truncates, gets the nanoseconds back.
func microseconds(nanoseconds int64) float64 {
	us := float64(nanoseconds) / 1000
	if int64(us*1000) < nanoseconds {
		return math.Nextafter(us, math.Inf(1))
	}
	return us
}
