package engine

import (
	"github.com/inlay/inlay/tile"
)

// A vertex is a codelet bound to addresses.
type vertex struct {
	tile     int
	codelet  tile.Codelet
	operands []tile.Operand
	spans    []span
	// fetch and flush stage operands through the thread's scratch memory on the host.
	fetch, flush []transfer
}

// A span is the memory of an operand.
type span struct {
	at      address
	bytes   int
	journal journaling
	// partial says that the memory may end sooner.
	partial bool
}

// journaling says who saves a persistent operand before it is overwritten.
type journaling uint8

const (
	noJournal journaling = iota
	engineJournals
	vertexJournals
)

type vertices []vertex

func (vs vertices) count() int { return len(vs) }

func (vs vertices) runTask(w *worker, i int) error {
	v := &vs[i]
	w.move(v.fetch)
	w.operands = append(w.operands[:0], v.operands...)
	for k, s := range v.spans {
		o := &w.operands[k]
		o.Ticker = w
		if s.partial {
			rest := w.memory(s.at.region, s.at.tile)[s.at.offset:]
			o.Data = rest[:min(s.bytes, len(rest))]
		} else if s.bytes > 0 {
			o.Data = w.bytes(s.at, s.bytes)
		}
		switch s.journal {
		case engineJournals:
			w.saveStrided(o.Data, o.DType.Size(), o.Shape, o.Strides)
		case vertexJournals:
			o.Journal = w
		}
	}
	if err := v.codelet.Run(w.operands); err != nil {
		return err
	}
	w.move(v.flush)
	return nil
}

// bindVertices gives a compute set's operands their addresses. It calls temporary
// for each that is not used where it lies, to get its address and arrange its copies.
func (c *compiler) bindVertices(set *tile.ComputeSet, temporary func(v *vertex, b *binding) address) vertices {
	bindings := c.stagings[set].bindings
	c.keep(sizeOf[vertex](len(set.Vertices)) + sizeOf[tile.Operand](len(bindings)) + sizeOf[span](len(bindings)))
	bound := make(vertices, len(set.Vertices))
	operands, spans := make([]tile.Operand, len(bindings)), make([]span, len(bindings))
	for i, source := range set.Vertices {
		n, v := len(source.Connections), &bound[i]
		*v = vertex{tile: set.Chip*c.target.Tiles + source.Tile, codelet: source.Codelet, operands: operands[:n:n], spans: spans[:n:n]}
		for k := range source.Connections {
			connection, b := &source.Connections[k], &bindings[k]
			if t := connection.Tensor; t != nil {
				operands[k] = tile.Operand{DType: t.DType(), Shape: c.keepInts(t.Shape()), Strides: c.keepInts(b.view.Strides)}
			}
			operands[k].Origin = connection.Origin
			if b.isTemporary() {
				spans[k] = span{at: temporary(v, b), bytes: b.bytes}
			} else {
				spans[k] = span{c.locateView(b.view), b.bytes, journalingOf(connection, b.view.Variable), b.bytes > 0 && b.view.Variable.IsPartial()}
			}
		}
		bindings, operands, spans = bindings[n:], operands[n:], spans[n:]
	}
	return bound
}

func journalingOf(connection *tile.Connection, v *tile.Variable) journaling {
	switch {
	case connection.Access&tile.Write == 0 || v.Storage() != tile.Persistent:
		return noJournal
	case connection.KeepsJournal:
		return vertexJournals
	}
	return engineJournals
}
