package engine

import (
	"slices"

	"github.com/inlay/inlay/tensor"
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

// bindVertices gives the operands of a chip's vertices their addresses. It calls temporary
// for each that is not used where it lies, to get its address and arrange its copies.
func (a *assembler) bindVertices(chip int, sources []tile.Vertex, bindings []binding, temporary func(v *vertex, b *binding) address) vertices {
	a.keep(sizeOf[vertex](len(sources)) + sizeOf[span](len(bindings)))
	bound, spans := make(vertices, len(sources)), make([]span, len(bindings))
	var operands []tile.Operand
	for i := range sources {
		source := &sources[i]
		a.describe(source, bindings)
		if !sameOperands(a.operands, operands) {
			operands = a.keepOperands()
		}
		n, v := len(source.Connections), &bound[i]
		*v = vertex{tile: chip*a.target.Tiles + source.Tile, codelet: source.Codelet, operands: operands, spans: spans[:n:n]}
		for k := range source.Connections {
			if b := &bindings[k]; b.isTemporary() {
				spans[k] = span{at: temporary(v, b), bytes: b.bytes}
			} else {
				spans[k] = span{a.locateView(b.view), b.bytes, journalingOf(&source.Connections[k], b.view.Variable), b.bytes > 0 && b.view.Variable.IsPartial()}
			}
		}
		bindings, spans = bindings[n:], spans[n:]
	}
	return bound
}

// describe sets a.operands to those of a vertex, whose bindings come first in the list.
func (a *assembler) describe(v *tile.Vertex, bindings []binding) {
	a.operands = slices.Grow(a.operands[:0], len(v.Connections))[:len(v.Connections)]
	for k := range v.Connections {
		c, o := &v.Connections[k], &a.operands[k]
		o.DType, o.Shape, o.Strides, o.Origin = tensor.Undefined, nil, nil, c.Origin
		if c.Tensor != nil {
			o.DType, o.Shape, o.Strides = c.Tensor.DType(), c.Tensor.Shape(), bindings[k].view.Strides
		}
	}
}

// sameOperands lets neighbouring vertices share their descriptions.
func sameOperands(a, b []tile.Operand) bool {
	if len(a) != len(b) {
		return false
	}
	for k := range a {
		p, q := &a[k], &b[k]
		if p.DType != q.DType || !slices.Equal(p.Shape, q.Shape) || !slices.Equal(p.Strides, q.Strides) || !slices.Equal(p.Origin, q.Origin) {
			return false
		}
	}
	return true
}

func operandsBytes(operands []tile.Operand) int {
	bytes := sizeOf[tile.Operand](len(operands))
	for k := range operands {
		bytes += sizeOf[int](2 * len(operands[k].Shape))
	}
	return bytes
}

// keepOperands returns a copy of a.operands.
func (a *assembler) keepOperands() []tile.Operand {
	a.keep(operandsBytes(a.operands))
	kept := slices.Clone(a.operands)
	for k := range kept {
		if o := &kept[k]; o.DType != tensor.Undefined {
			o.Shape, o.Strides = a.keepInts(o.Shape), a.keepInts(o.Strides)
		}
	}
	return kept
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
