package report

import (
	"github.com/inlay/inlay"
)

// A schedule puts a profile's steps on one axis, for the timeline and the trace.
// Its unit is the cycle, or on the host the nanosecond.
type schedule struct {
	Length int64 `json:"length"`
	// Slots has an entry for each step.
	Slots []slot `json:"slots"`
	// Sequences are lists of steps that run one after another: those of a stage, or of a whole program.
	Sequences []sequence `json:"sequences"`
	// Passes is in order of starting for each sequence.
	Passes []pass `json:"passes"`
	// Cycles are those of a pipeline.
	Cycles []pipelineCycle `json:"cycles"`
}

// A slot is a step's place in one pass through its sequence. Length includes Sync.
type slot struct {
	Offset int64 `json:"offset"`
	Length int64 `json:"length"`
	Sync   int64 `json:"sync"`
}

type sequence struct {
	Steps  []int `json:"steps"`
	Length int64 `json:"length"`
	// Stage is a position in the profile's Stages, or else none.
	Stage    int  `json:"stage"`
	Handover bool `json:"handover"`
}

// A pass is one execution of a sequence.
type pass struct {
	Sequence int   `json:"sequence"`
	Start    int64 `json:"start"`
	// MicroBatch is none outside a stage.
	MicroBatch int `json:"micro_batch"`
}

type pipelineCycle struct {
	Start  int64  `json:"start"`
	Length int64  `json:"length"`
	Phase  string `json:"phase"`
}

const none = -1

func newSchedule(p *inlay.Profile) *schedule {
	s := &schedule{Slots: make([]slot, len(p.Steps)), Passes: []pass{}, Cycles: []pipelineCycle{}}
	var before, handover, after []int
	stages, staged := make([][]int, len(p.Stages)), false
	for i, step := range p.Steps {
		switch {
		// The stage of a profile that is older than pipelines reads as 0.
		case len(stages) > 0 && step.Stage != none:
			stages[step.Stage], staged = append(stages[step.Stage], i), true
		case !staged:
			before = append(before, i)
		case step.Runs == pipelineCycles(p):
			handover = append(handover, i)
		default:
			after = append(after, i)
		}
	}
	s.run(s.addSequence(p, sequence{Steps: before, Stage: none}, 1))
	if len(stages) > 0 {
		s.addPipeline(p, stages, handover)
		s.run(s.addSequence(p, sequence{Steps: after, Stage: none}, 1))
	}
	return s
}

func pipelineCycles(p *inlay.Profile) int { return p.MicroBatches + len(p.Stages) - 1 }

// addSequence gives each step its average over so many passes, and returns the sequence's position.
func (s *schedule) addSequence(p *inlay.Profile, q sequence, passes int) int {
	var total int64
	for _, i := range q.Steps {
		step := p.Steps[i]
		// Dividing the running total keeps rounding from adding up.
		total += step.Cycles + int64(step.Time)
		length := total/int64(passes) - q.Length
		s.Slots[i] = slot{Offset: q.Length, Length: length, Sync: min(step.SyncCycles/int64(passes), length)}
		q.Length += length
	}
	s.Sequences = append(s.Sequences, q)
	return len(s.Sequences) - 1
}

// run adds a pass during which nothing else happens.
func (s *schedule) run(sequence int) {
	if len(s.Sequences[sequence].Steps) > 0 {
		s.Passes = append(s.Passes, pass{sequence, s.Length, none})
		s.Length += s.Sequences[sequence].Length
	}
}

// addPipeline runs the stages of one chip in turn, and those of different chips at once.
func (s *schedule) addPipeline(p *inlay.Profile, stages [][]int, handoverSteps []int) {
	first := len(s.Sequences)
	for stage, steps := range stages {
		s.addSequence(p, sequence{Steps: steps, Stage: stage}, p.MicroBatches)
	}
	handover := s.addSequence(p, sequence{Steps: handoverSteps, Stage: none, Handover: true}, pipelineCycles(p))
	for cycle := range pipelineCycles(p) {
		start, busy := s.Length, map[int]int64{}
		for stage := max(cycle+1-p.MicroBatches, 0); stage <= min(cycle, len(stages)-1); stage++ {
			chip := p.Stages[stage].Chip
			s.Passes = append(s.Passes, pass{first + stage, start + busy[chip], cycle - stage})
			busy[chip] += s.Sequences[first+stage].Length
			s.Length = max(s.Length, start+busy[chip])
		}
		s.run(handover)
		s.Cycles = append(s.Cycles, pipelineCycle{start, s.Length - start, phaseOf(p, cycle)})
	}
}

func phaseOf(p *inlay.Profile, cycle int) string {
	switch {
	case cycle < len(p.Stages)-1:
		return "fill"
	case cycle < p.MicroBatches:
		return "steady state"
	}
	return "flush"
}
