package engine

import (
	"github.com/inlay/inlay/internal/intmath"
)

// traffic is the cycles that a tile spends sending, receiving, and copying within itself.
type traffic struct {
	sending, receiving, copying int
	// messages counts those sent and received. What goes to the same tile as the one before, or comes from it, adds to that one.
	messages int
	// to and from are one more than those tiles, or 0.
	to, from int32
}

func (t *traffic) send(cycles int, to int32) {
	t.sending += cycles
	if t.to != to+1 {
		t.messages, t.to = t.messages+1, to+1
	}
}

func (t *traffic) receive(cycles, messageCycles int, from int32) {
	t.receiving += cycles
	if t.from != from+1 {
		t.receiving += messageCycles
		t.messages, t.from = t.messages+1, from+1
	}
}

// A load is some bytes, with the cycles to send them and the cycles to copy them within a tile.
type load struct {
	bytes, exchangeCycles, copyCycles int
}

func (l load) plus(m load) load {
	return load{l.bytes + m.bytes, l.exchangeCycles + m.exchangeCycles, l.copyCycles + m.copyCycles}
}

// loadOf counts whole words, so data in short runs moves more slowly.
func (x *exchange) loadOf(t *transfer, p piece) load {
	elements, run := t.extent(p)
	words := func(word int) int { return elements / run * intmath.CeilDiv(run*t.elemSize, word) }
	return load{elements * t.elemSize, words(x.target.ExchangeBytes), words(x.target.VectorBytes)}
}

func (x *exchange) countDirect(p piece, l load) {
	if p.srcTile == p.dstTile && x.shift == 0 {
		x.traffic.at(int(p.dstTile)).copying += l.copyCycles
		return
	}
	x.traffic.at(int(p.srcTile)).send(l.exchangeCycles, p.dstTile)
	x.traffic.at(int(p.dstTile)).receive(l.exchangeCycles, x.target.MessageCycles, p.srcTile)
	x.cost.Bytes += int64(l.bytes)
}

// beginListening comes before the pieces of a gather that has several listeners.
func (x *exchange) beginListening(g *gather) {
	x.senders, x.lastSender = 0, -1
	x.own.reset()
	for _, r := range g.receivers {
		x.own.at(r.tile)
	}
}

// countShared counts a piece of such a gather, which is sent once to all its listeners.
func (x *exchange) countShared(p piece, l load) {
	t := x.traffic.at(int(p.srcTile))
	t.sending += l.exchangeCycles
	if p.srcTile != x.lastSender {
		t.messages++
		x.senders, x.lastSender = x.senders+1, p.srcTile
	}
	if x.own.has(int(p.srcTile)) {
		own := x.own.at(int(p.srcTile))
		*own = own.plus(l)
	}
}

// countListeners charges each listener for all of a gather but what it holds itself.
func (x *exchange) countListeners(g *gather, total load) {
	for _, r := range g.receivers {
		held := *x.own.at(r.tile)
		cycles := total.exchangeCycles - held.exchangeCycles
		// Neighbours share a bus, and take the same data from it at twice the rate.
		onChip := r.tile % x.target.Tiles
		if x.own.has(r.tile - onChip + (onChip ^ 1)) {
			cycles = intmath.CeilDiv(cycles, 2)
		}
		t := x.traffic.at(r.tile)
		t.receiving += cycles + x.senders*x.target.MessageCycles
		t.copying += held.copyCycles
		t.messages += x.senders
		x.cost.Bytes += int64(total.bytes - held.bytes)
	}
}

// countCrossing takes any piece of a transfer, since all of a variable is on one chip.
func (x *exchange) countCrossing(p piece, bytes int) {
	way := crossing{int(p.srcTile) / x.target.Tiles, int(p.dstTile) / x.target.Tiles, x.shift}
	if way.from == way.to && way.shift == 0 {
		return
	}
	if x.crossings == nil {
		x.crossings = map[crossing]int64{}
	}
	x.crossings[way] += int64(bytes)
	x.cost.LinkBytes += int64(bytes)
}

// estimate has the step last as long as its busiest tile or link.
func (x *exchange) estimate() {
	x.countMessages()
	for _, t := range x.traffic.values {
		if busy := int64(max(t.sending, t.receiving) + t.copying); busy > 0 {
			x.cost.Cycles = max(x.cost.Cycles, busy)
			x.cost.BusyCycles += busy
			x.cost.Tiles++
		}
	}
	switch {
	case x.cost.LinkBytes > 0:
		x.cost.Kind = Link
		x.cost.Cycles = max(x.cost.Cycles, linkCycles(&x.target, x.crossings))
		x.cost.SyncCycles = cyclesIn(&x.target, x.target.LinkSeconds)
	case x.cost.Kind != HostTransfer && x.cost.Bytes > 0:
		x.cost.SyncCycles = int64(x.target.SyncCycles)
	}
	x.cost.Cycles += x.cost.SyncCycles
}
