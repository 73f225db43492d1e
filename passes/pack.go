package passes

import (
	"sync/atomic"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/parallel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// This file packs weights for the host where an Opx could not do it well: all the readers of a
// matrix then share one copy, among them tied embeddings and the branches of an If.

// A packer is one pass of packing, over a graph and its bodies.
type packer struct {
	*run
	matrices []*packedMatrix
}

// A packedMatrix is cut into panels of columns.
type packedMatrix struct {
	dtype tensor.DType
	// shape is over the panels first.
	shape []int
	// packPanels fills dst, which is zeros, with those from begin to end. It returns what it has finished reading.
	packPanels func(dst []byte, begin, end int) [][]byte
	sources    [][]byte

	panels *tensor.Tensor
	// constants has the panels in each graph that reads them.
	constants map[*ir.Graph]*ir.Value
}

func (m *packedMatrix) panelBytes() int { return intmath.Product(m.shape[1:]) * m.dtype.Size() }
func (m *packedMatrix) bytes() int      { return m.shape[0] * m.panelBytes() }

// constant returns the panels as a value of a graph, named for one that they stand for.
func (m *packedMatrix) constant(g *ir.Graph, source *ir.Value) *ir.Value {
	if m.constants[g] == nil {
		m.constants[g] = g.Constant(source.Name+".packed", m.panels)
	}
	return m.constants[g]
}

func (r *run) pack(g *ir.Graph) {
	if !r.computesOnCodes() {
		return
	}
	p := &packer{run: r}
	blocks, tables := newBlockPacker(p), newTablePacker(p)
	everywhere := func(visit func(*ir.Graph)) {
		forBodies(g, visit)
		visit(g)
	}
	everywhere(func(g *ir.Graph) {
		for _, n := range g.Nodes {
			p.visit(n)
			blocks.find(n)
			tables.find(n)
		}
	})
	if len(p.matrices) == 0 {
		return
	}
	p.allocate()
	p.fill()
	everywhere(func(g *ir.Graph) {
		p.sweep(g, blocks.rewriteProduct, blocks.rewriteGather, tables.rewriteProduct, tables.rewriteGather)
	})
}

// allocate puts the matrices in one piece of memory, which can have huge pages.
func (p *packer) allocate() {
	total := 0
	for _, m := range p.matrices {
		total += intmath.RoundUp(m.bytes(), raw.CacheLine)
	}
	memory := raw.Aligned(total)
	for _, m := range p.matrices {
		m.panels, _ = tensor.FromBytes(m.dtype, memory[:m.bytes():m.bytes()], m.shape...) // the counts agree
		m.constants = map[*ir.Graph]*ir.Value{}
		memory = memory[intmath.RoundUp(m.bytes(), raw.CacheLine):]
	}
}

// fill packs a stretch of panels at a time and releases its source, so that a matrix is not in memory twice.
func (p *packer) fill() {
	const stretchBytes = 1 << 20
	type stretch struct {
		*packedMatrix
		begin, end int
	}
	var stretches []stretch
	for _, m := range p.matrices {
		step := intmath.CeilDiv(stretchBytes, m.panelBytes())
		for panel := 0; panel < m.shape[0]; panel += step {
			stretches = append(stretches, stretch{m, panel, min(panel+step, m.shape[0])})
		}
	}
	var taken atomic.Int64
	parallel.For(min(max(p.Threads, 1), len(stretches)), func(int) {
		for i := int(taken.Add(1)); i <= len(stretches) && p.Context.Err() == nil; i = int(taken.Add(1)) {
			s := stretches[i-1]
			size := s.panelBytes()
			p.release(s.packPanels(s.panels.Bytes()[s.begin*size:s.end*size], s.begin, s.end)...)
		}
	})
	// A read also maps the pages around it, some of which had been released.
	for _, m := range p.matrices {
		p.release(m.sources...)
	}
}

func (r *run) release(sources ...[]byte) {
	for _, data := range sources {
		if r.Release != nil && data != nil {
			r.Release(data)
		}
	}
}
