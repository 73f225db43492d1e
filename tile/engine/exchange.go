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
func (a *assembler) newCopy(b tile.Block, at address) transfer {
	dst := b.Views[1]
	at.offset -= dst.Offset * dst.Variable.ElemSize()
	t := a.newTransfer(b, at, inward)
	t.journaled = dst.Variable.Storage() == tile.Persistent
	return t
}

// An exchange is a step that moves data on a simulated target, under construction.
// It counts in the assembler's traffic, so only one is built at a time.
type exchange struct {
	*assembler
	cost Step
	// deliveries stays empty while the step is only measured.
	deliveries deliveries
	// current is the delivery under construction, and total is what it moves so far.
	current      delivery
	total        load
	count, moved int
	// senders counts the messages of a gather that has several listeners.
	senders    int
	lastSender int32
	// shift is that of the move whose copies are being added.
	shift int
	// crossings has the bytes that leave a chip.
	crossings map[crossing]int64
}

func (a *assembler) newExchange(kind StepKind, chip int) *exchange {
	a.traffic.reset()
	return &exchange{assembler: a, cost: Step{Kind: kind, Chip: chip}}
}

func (x *exchange) addMoves(moves []tile.Move) {
	for _, m := range moves {
		x.shift = x.shiftOf(m)
		for b := range tile.Blocks(m.Dst, m.Src) {
			x.byMemory(x.homeOf(b.Views[0].Variable), b, x.addCopy)
		}
	}
}

// addCopy copies a block's second view to its first, which lies in one memory from an address on.
func (x *exchange) addCopy(at address, b tile.Block) {
	t := x.newCopy(b.Reversed(), at)
	t.shift = int32(x.shift)
	x.add(&t, false)
	x.deliver(1)
}

func (x *exchange) addScatter(view *tile.Tensor, from address) {
	x.addStaging(view, from, outward, false)
	x.deliver(1)
}

// addGather takes the offset of each tile's block of temporaries.
func (x *exchange) addGather(g *gather, offsets *perTile[int]) {
	x.keep(sizeOf[address](len(g.receivers)))
	addressOf := func(r receiver) address { return address{arenaRegion, int32(r.tile), *offsets.at(r.tile) + r.offset} }
	isShared := len(g.receivers) > 1
	if isShared && x.measuring {
		x.beginListening(g)
	}
	x.addStaging(g.source, addressOf(g.receivers[0]), inward, isShared)
	switch {
	case isShared && x.measuring:
		x.countListeners(g, x.total)
	case isShared:
		x.current.bytes, x.current.listeners = g.source.Len()*g.source.DType().Size(), make([]address, len(g.receivers))
		for i, r := range g.receivers {
			x.current.listeners[i] = addressOf(r)
		}
	}
	x.deliver(len(g.receivers))
}

func (x *exchange) addStaging(view *tile.Tensor, temporary address, d direction, isShared bool) {
	for b := range view.RowMajorBlocks {
		t := x.newTransfer(b, temporary, d)
		x.add(&t, isShared)
	}
}

// add counts a transfer of the current delivery, or keeps it. isShared says that several tiles listen to it.
func (x *exchange) add(t *transfer, isShared bool) {
	if !x.measuring {
		x.current.transfers = append(x.current.transfers, x.keepTransfer(t))
		return
	}
	counted, before := x.cost.Kind != HostTransfer, x.total.bytes
	x.tick(stepsPerLookup * len(t.pieces))
	// Most pieces have the shape of the one before.
	var l load
	var like piece
	for _, p := range t.pieces {
		if p.level != like.level || p.count != like.count {
			l, like = x.loadOf(t, p), p
		}
		x.total = x.total.plus(l)
		switch {
		case !counted:
			x.cost.Bytes += int64(l.bytes)
		case isShared:
			x.countShared(p, l)
		default:
			x.countDirect(p, l)
		}
	}
	if counted && len(t.pieces) > 0 {
		x.countCrossing(t.pieces[0], x.total.bytes-before)
	}
}

// deliver ends the current delivery, which so many tiles receive.
func (x *exchange) deliver(receivers int) {
	x.keep(sizeOf[delivery](1))
	if !x.measuring {
		x.deliveries = append(x.deliveries, x.current)
	}
	x.count++
	x.moved += x.total.bytes * receivers
	x.current, x.total = delivery{}, load{}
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

// measure finishes a step that is only measured. It returns nil if nothing moves.
func (x *exchange) measure() *leaf {
	if x.count == 0 {
		return nil
	}
	x.estimate()
	return &leaf{cost: x.cost, work: sharedWork(x.count, copyWork(x.moved))}
}
