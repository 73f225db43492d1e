package engine

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tile"
)

// A delivery is one task of an exchange. If several tiles listen to it, the
// transfers fill the first, and the others get the same bytes.
type delivery struct {
	transfers []transfer
	bytes     int
	listeners []address
}

type deliveries []delivery

func (ds deliveries) count() int { return intmath.CeilDiv(len(ds), ds.batch()) }

// batch groups the many small deliveries of a simulated exchange into fewer tasks, but enough for many threads.
func (ds deliveries) batch() int {
	const mostTasks = 1024
	return max(intmath.CeilDiv(len(ds), mostTasks), 1)
}

func (ds deliveries) runTask(w *worker, i int) error {
	for k := i * ds.batch(); k < min((i+1)*ds.batch(), len(ds)); k++ {
		d := &ds[k]
		w.move(d.transfers)
		for n := 1; n < len(d.listeners); n++ {
			w.copy(w.bytes(d.listeners[n], d.bytes), w.bytes(d.listeners[0], d.bytes))
		}
	}
	return nil
}

// newCopy copies a block's first view to its second, which lies in one memory from an address on.
func (c *compiler) newCopy(b tile.Block, at address) delivery {
	dst := b.Views[1]
	at.offset -= dst.Offset * dst.Variable.ElemSize()
	t := c.newTransfer(b, at, inward)
	t.journaled = dst.Variable.Storage() == tile.Persistent
	return delivery{transfers: []transfer{t}}
}

// An exchange is a step that moves data on a simulated target, under construction.
// It counts in the compiler's traffic, so only one is built at a time.
type exchange struct {
	*compiler
	cost       Step
	deliveries deliveries
	moved      int
	// shift is that of the move whose copies are being added.
	shift int
	// crossings has the bytes that leave a chip.
	crossings map[crossing]int64
}

func (c tiled) newExchange(cost Step) *exchange {
	c.traffic.reset()
	return &exchange{compiler: c.compiler, cost: cost}
}

// addCopy copies a block's second view to its first, which lies in one memory from an address on.
func (x *exchange) addCopy(at address, b tile.Block) {
	d := x.newCopy(b.Reversed(), at)
	d.transfers[0].shift = int32(x.shift)
	x.add(d, nil)
}

func (x *exchange) addScatter(view *tile.Tensor, from address) {
	x.add(delivery{transfers: x.stagingTransfers(view, from, outward, nil)}, nil)
}

// addGather takes the offset of each tile's block of temporaries.
func (x *exchange) addGather(g *gather, offsets *perTile[int]) {
	x.keep(sizeOf[address](len(g.receivers)))
	d := delivery{bytes: g.source.Len() * g.source.DType().Size()}
	for _, r := range g.receivers {
		d.listeners = append(d.listeners, address{arenaRegion, int32(r.tile), *offsets.at(r.tile) + r.offset})
	}
	d.transfers = x.stagingTransfers(g.source, d.listeners[0], inward, nil)
	x.add(d, g)
}

// add appends a delivery and counts what it moves. g lists its listeners, if it has any.
func (x *exchange) add(d delivery, g *gather) {
	x.keep(sizeOf[delivery](1))
	x.deliveries = append(x.deliveries, d)
	counted := x.cost.Kind != HostTransfer
	var total load
	x.own.reset()
	for i := range d.transfers {
		t, before := &d.transfers[i], total.bytes
		for _, p := range t.pieces {
			x.tick(stepsPerLookup)
			l := x.loadOf(t, p)
			total = total.plus(l)
			switch {
			case !counted:
				x.cost.Bytes += int64(l.bytes)
			case g == nil || len(g.receivers) == 1:
				x.countDirect(p, l)
			default:
				x.traffic.at(int(p.srcTile)).sending += l.exchangeCycles
				if _, listens := g.offsetFor(int(p.srcTile)); listens {
					own := x.own.at(int(p.srcTile))
					*own = own.plus(l)
				}
			}
		}
		if counted && len(t.pieces) > 0 {
			x.countCrossing(t.pieces[0], total.bytes-before)
		}
	}
	x.moved += total.bytes * max(len(d.listeners), 1)
	if g != nil && len(g.receivers) > 1 {
		x.countListeners(g, total)
	}
}

// leastParallelBytes is the smallest copy that repays sharing among threads.
const leastParallelBytes = 64 << 10

// bytesPerCycle is how fast this machine copies.
const bytesPerCycle = 4

func copyWork(bytes int) float64 {
	if bytes < leastParallelBytes {
		return 0
	}
	return float64(bytes) / bytesPerCycle
}

// appendTo finishes the step.
func (x *exchange) appendTo(steps sequence) sequence {
	if len(x.deliveries) == 0 {
		return steps
	}
	x.estimate()
	return append(steps, x.newLeaf(x.cost, x.deliveries, copyWork(x.moved)))
}
