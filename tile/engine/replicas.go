package engine

import (
	"encoding/binary"

	"github.com/inlay/inlay/tile"
)

// Replicas share one executable and its constants, and each has an arena and state of its own.
// They take each step in turn, so that an exchange between them finds them all at the same point.

// A replicaRange is the replicas [first, end).
type replicaRange struct {
	first, end int
}

// become has the steps that follow work on one replica's memory.
func (r *Run) become(replica int) {
	r.replica, r.regions = replica, r.replicas[replica]
}

// aimStreams has each input and output that comes in pieces show the one for the present replica and micro-batch.
func (r *Run) aimStreams() {
	piece := r.microBatch*len(r.replicas) + r.replica
	aim := func(streams []stream, first int) {
		for i, s := range streams {
			if whole := r.streams[first+i]; s.pieces > 0 {
				size := len(whole) / s.pieces
				r.regions[firstStreamRegion+first+i].tiles = [][]byte{whole[piece*size:][:size]}
			}
		}
	}
	aim(r.last.inputs, 0)
	aim(r.last.outputs, len(r.last.inputs))
}

// apart runs a step whose course depends on the data, for one replica after another.
func (r *Run) apart(execute func(*Run) error) error {
	together := r.active
	defer func() { r.active = together }()
	for replica := together.end - 1; replica >= together.first; replica-- {
		r.active = replicaRange{replica, replica + 1}
		r.become(replica)
		if err := execute(r); err != nil {
			return err
		}
	}
	return nil
}

// profile returns the run's profile, which follows the first replica, or nil.
func (r *Run) profile() *Profile {
	if r.active.first > 0 {
		return nil
	}
	return r.options.Profile
}

// sender returns the memory that a transfer reads.
func (w *worker) sender(t *transfer, tile int32) []byte {
	if t.shift == 0 {
		return w.memory(t.srcRegion, tile)
	}
	r := w.run
	replica := (r.replica + len(r.replicas) - int(t.shift)) % len(r.replicas)
	return *r.replicas[replica][t.srcRegion].on(int(tile))
}

// shiftOf brings a move's shift into [0, replicas).
func (a *assembler) shiftOf(m tile.Move) int {
	replicas := a.target.ReplicaCount()
	return (m.Shift%replicas + replicas) % replicas
}

func (c *compiler) surveyExchange(p *tile.Exchange) {
	c.advance(p)
	for _, m := range p.Moves {
		if c.shiftOf(m) != 0 && c.branches > 0 {
			c.fail("replicas cannot exchange inside a While or an If, where each goes its own way")
		}
		c.touch(m.Src, tile.Read)
		c.touch(m.Dst, tile.Write)
	}
}

// A replicaIndex writes the number of the replica to an address.
type replicaIndex address

func (replicaIndex) count() int { return 1 }

func (at replicaIndex) runTask(w *worker, _ int) error {
	const int32Bytes = 4
	binary.LittleEndian.PutUint32(w.bytes(address(at), int32Bytes), uint32(w.run.replica))
	return nil
}

func (c *compiler) emitReplicaIndex(p *tile.ReplicaIndex) *leaf {
	view, _ := p.Dst.Strided()
	return c.newLeaf(c.newCost(p, p.Scope, "replica index", Compute), replicaIndex(c.locateView(view)), 0)
}
