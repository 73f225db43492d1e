package engine

import (
	"github.com/inlay/inlay/tile"
)

// A lifetime is the steps from first to last, both included.
type lifetime struct {
	first, last int
}

// A loop is the steps of a Repeat, a While or a Pipeline.
type loop struct {
	lifetime
	outer *loop
}

// stretch makes the lifetime cover every loop that it enters or leaves, since
// the next iteration may need it again.
func (l *lifetime) stretch(loopAt []*loop) {
	for left := loopAt[l.first]; left != nil && left.last < l.last; left = left.outer {
		l.first = left.first
	}
	for entered := loopAt[l.last]; entered != nil && entered.first > l.first; entered = entered.outer {
		l.last = entered.last
	}
}

func (c *compiler) survey() {
	c.walk(c.graph.Outline())
	c.advance(nil)
	for _, t := range c.graph.Kept() {
		c.touch(t, tile.Read)
		for v := range t.Variables {
			c.homes[v].kept = true
		}
	}
	for _, h := range c.homeList {
		h.stretch(c.loopAt)
	}
	for _, s := range c.setList {
		s.stretch(c.loopAt)
	}
}

func (c *compiler) walk(programs tile.Sequence) {
	for _, p := range programs {
		c.look()
		switch p := p.(type) {
		case tile.Sequence:
			c.walk(p)
		case *tile.ComputeSet:
			c.advance(p)
			c.strategy.surveyCompute(p)
		case *tile.Copy:
			c.advance(p)
			c.touch(p.Src, tile.Read)
			c.touch(p.Dst, tile.Write)
		case *tile.Exchange:
			c.surveyExchange(p)
		case *tile.ReplicaIndex:
			c.advance(p)
			c.touch(p.Dst, tile.Write)
		case *tile.Load:
			c.advance(p)
			c.touch(p.Dst, tile.Write)
			c.surveyStream(p.Dst, p.Input, p.IsPiece)
		case *tile.Store:
			c.advance(p)
			c.touch(p.Src, tile.Read)
			c.surveyStream(p.Src, len(c.inputs)+p.Output, p.IsPiece)
		case *tile.Call:
			c.walk(p.Body)
		default:
			c.depth++
			c.walkControl(p)
			c.depth--
		}
	}
}

func (c *compiler) walkControl(p tile.Program) {
	switch p := p.(type) {
	case *tile.Repeat:
		c.enterLoop()
		c.walk(p.Body)
		c.leaveLoop()
	case *tile.Sweep:
		c.surveySweep(p)
	case *tile.Pipeline:
		c.surveyPipeline(p)
	case *tile.While:
		c.branches++
		c.enterLoop()
		c.walk(p.Test)
		c.advance(p)
		c.touch(p.Condition, tile.Read)
		c.walk(p.Body)
		c.leaveLoop()
		c.branches--
	case *tile.If:
		c.branches++
		c.advance(p)
		c.touch(p.Condition, tile.Read)
		c.walk(p.Then)
		c.walk(p.Else)
		c.branches--
	}
}

func (c *compiler) enterLoop() { c.loop = &loop{lifetime{first: c.now + 1}, c.loop} }

func (c *compiler) leaveLoop() {
	c.loop.last = c.now
	c.loop = c.loop.outer
}

// stepBytes is about what the compiler's tables take for a step.
const stepBytes = 128

func (c *compiler) advance(p tile.Program) {
	c.borrow(stepBytes)
	c.now++
	c.loopAt = append(c.loopAt, c.loop)
	if _, seen := c.times[p]; !seen {
		c.times[p] = c.now
	}
}

// stepsPerLookup is the work of finding something in a map or a tree.
const stepsPerLookup = 32

// touch notes that the current step uses t.
func (c *compiler) touch(t *tile.Tensor, access tile.Access) {
	for v := range t.Variables {
		c.touchVariable(v, access)
	}
}

func (c *compiler) touchVariable(v *tile.Variable, access tile.Access) {
	c.tick(stepsPerLookup)
	h := c.homes[v]
	if h == nil {
		h = c.newHome(v)
	}
	h.last = c.now
	if access&tile.Write != 0 {
		h.lastWrite = c.now
		if v.Storage() == tile.Constant {
			c.fail("constant %q is written", v.Name())
		}
	}
}

func (c *compiler) surveyStream(t *tile.Tensor, number int, isPiece bool) {
	if !isPiece {
		c.proposeStream(t, number)
		return
	}
	s := c.stream(number)
	s.pieces = max(c.microBatches, 1) * c.target.ReplicaCount()
	s.shape = append([]int{s.pieces}, t.Shape()...)
}

// proposeStream notes that t's variable might live in the caller's
// input or output and need no copy.
func (c *compiler) proposeStream(t *tile.Tensor, stream int) {
	v := t.WholeVariable()
	if c.depth > 0 || v == nil {
		return
	}
	if h := c.homes[v]; h.streamTime == 0 && (stream >= len(c.inputs) || h.first == c.now) {
		h.stream, h.streamTime = stream, c.now
	}
}
