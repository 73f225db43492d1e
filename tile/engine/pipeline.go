package engine

import (
	"github.com/inlay/inlay/tile"
)

// A pipeline fills, runs with every stage at work, and flushes.
type pipeline struct {
	microBatches int
	stages       []sequence
	handover     sequence
}

func (c *compiler) surveyPipeline(p *tile.Pipeline) {
	if c.microBatches > 0 {
		c.fail("a pipeline cannot be inside another")
	}
	// What is handed over lasts from one cycle to the next.
	c.advance(p)
	for _, m := range p.Handover.Moves {
		c.touch(m.Dst, tile.Write)
	}
	c.microBatches = p.MicroBatches
	c.enterLoop()
	for _, stage := range p.Stages {
		c.walk(stage)
	}
	c.surveyExchange(p.Handover)
	c.leaveLoop()
	c.microBatches = 0
}

func (c *compiler) emitPipeline(p *tile.Pipeline) *pipeline {
	s := &pipeline{microBatches: p.MicroBatches}
	for i, stage := range p.Stages {
		c.stage = i
		s.stages = append(s.stages, c.emit(stage))
	}
	c.stage = NoStage
	s.handover = c.emit(tile.Sequence{p.Handover})
	return s
}

func (s *pipeline) cycles() int { return s.microBatches + len(s.stages) - 1 }

func (s *pipeline) execute(r *Run) error {
	defer func() { r.microBatch = 0 }()
	for cycle := range s.cycles() {
		for i, stage := range s.stages {
			r.microBatch = cycle - i
			if r.microBatch < 0 || r.microBatch >= s.microBatches {
				continue
			}
			if err := stage.execute(r); err != nil {
				return err
			}
		}
		if err := s.handover.execute(r); err != nil {
			return err
		}
	}
	return nil
}

func (s *pipeline) rehearse(times int, visit func(*leaf, int)) bool {
	isFixed := true
	for _, stage := range s.stages {
		isFixed = stage.rehearse(times*s.microBatches, visit) && isFixed
	}
	s.handover.rehearse(times*s.cycles(), visit)
	return isFixed
}
