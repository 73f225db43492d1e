package engine

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tile"
)

// A sweep runs its body once for each piece. Every window has a region, which it moves.
type sweep struct {
	items, pieceItems int
	windows           []window
	body              sequence
}

type window struct {
	region int32
	// first is the address of the first item, and stride the bytes from one to the next.
	first  address
	stride int
}

func (c *compiler) surveySweep(p *tile.Sweep) {
	if !c.target.IsHost() {
		c.fail("a sweep runs only on the host")
	}
	for _, w := range p.Windows {
		if c.homes[w.Piece] == nil {
			c.newWindowHome(w.Piece)
		}
	}
	// Any step of the body may reach a whole through its window.
	touchWholes := func() {
		c.advance(p)
		for _, w := range p.Windows {
			c.touchVariable(w.Whole, w.Access)
		}
	}
	touchWholes()
	c.enterLoop()
	c.walk(p.Body)
	c.leaveLoop()
	touchWholes()
}

// newWindowHome gives a variable a region after the streams, and keeps it out of the arena.
func (c *compiler) newWindowHome(v *tile.Variable) {
	c.borrow(sizeOf[home](1))
	c.homes[v] = &home{variable: v, region: int32(len(c.regions)), reservation: reservation{shares: []share{{}}}}
	c.regions = append(c.regions, region{})
	c.windows++
}

func (c *compiler) emitSweep(p *tile.Sweep) *sweep {
	c.keep(sizeOf[window](len(p.Windows)))
	s := &sweep{items: p.Items, pieceItems: p.PieceItems, body: c.emit(p.Body)}
	for _, w := range p.Windows {
		s.windows = append(s.windows, window{c.homes[w.Piece].region, c.locate(c.homes[w.Whole], 0, w.Offset), w.Stride * w.Whole.ElemSize()})
	}
	return s
}

func (s *sweep) execute(r *Run) error {
	for item := 0; item < s.items; item += s.pieceItems {
		begin := min(item, s.items-s.pieceItems)
		for _, w := range s.windows {
			*r.regions[w.region].on(0) = (*r.regions[w.first.region].on(0))[w.first.offset+begin*w.stride:]
		}
		if err := s.body.execute(r); err != nil {
			return err
		}
	}
	return nil
}

func (s *sweep) rehearse(times int, visit func(*leaf, int)) bool {
	return s.body.rehearse(times*intmath.CeilDiv(s.items, s.pieceItems), visit)
}
