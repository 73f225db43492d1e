package engine

import (
	"github.com/inlay/inlay/tile"
)

// A lifetime is the steps from first to last, both included.
type lifetime struct {
	first, last int
}

// stretch makes the lifetime cover every loop that it enters or leaves, since
// the next iteration may need it again. Inner loops come first.
func (l *lifetime) stretch(loops []lifetime) {
	for _, loop := range loops {
		if l.first <= loop.last && loop.first <= l.last && (l.first < loop.first || l.last > loop.last) {
			*l = lifetime{min(l.first, loop.first), max(l.last, loop.last)}
		}
	}
}

func (c *compiler) survey() {
	c.walk(c.graph.Program())
	c.now++
	for _, t := range c.graph.Kept() {
		c.touch(t, tile.Read)
		for v := range t.Variables {
			c.homes[v].kept = true
		}
	}
	for _, h := range c.homeList {
		h.stretch(c.loops)
	}
	for _, s := range c.setList {
		s.stretch(c.loops)
	}
}

func (c *compiler) walk(programs tile.Sequence) {
	for _, p := range programs {
		if c.stopped() {
			return
		}
		switch p := p.(type) {
		case tile.Sequence:
			c.walk(p)
		case *tile.ComputeSet:
			c.tick(p)
			c.surveyCompute(p)
		case *tile.Copy:
			c.tick(p)
			c.touch(p.Src, tile.Read)
			c.touch(p.Dst, tile.Write)
		case *tile.Load:
			c.tick(p)
			c.touch(p.Dst, tile.Write)
			c.proposeStream(p.Dst, p.Input)
		case *tile.Store:
			c.tick(p)
			c.touch(p.Src, tile.Read)
			c.proposeStream(p.Src, len(c.inputs)+p.Output)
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
	first := c.now + 1
	switch p := p.(type) {
	case *tile.Repeat:
		c.walk(p.Body)
		c.loops = append(c.loops, lifetime{first, c.now})
	case *tile.While:
		c.walk(p.Test)
		c.tick(p)
		c.touch(p.Condition, tile.Read)
		c.walk(p.Body)
		c.loops = append(c.loops, lifetime{first, c.now})
	case *tile.If:
		c.tick(p)
		c.touch(p.Condition, tile.Read)
		c.walk(p.Then)
		c.walk(p.Else)
	}
}

func (c *compiler) tick(p tile.Program) {
	c.now++
	if _, seen := c.times[p]; !seen {
		c.times[p] = c.now
	}
}

func (c *compiler) surveyCompute(set *tile.ComputeSet) {
	for i := range set.Vertices {
		for _, connection := range set.Vertices[i].Connections {
			if connection.Tensor != nil {
				c.touch(connection.Tensor, connection.Access)
			}
		}
	}
	s := c.stagings[set]
	if s == nil {
		s = newStaging(set, c.now)
		c.strategy.stage(set, s)
		c.stagings[set] = s
	}
	s.last = c.now
}

// touch notes that the current step uses t.
func (c *compiler) touch(t *tile.Tensor, access tile.Access) {
	for v := range t.Variables {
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
