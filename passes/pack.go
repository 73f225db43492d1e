package passes

import (
	"sync/atomic"
	"unsafe"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/parallel"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// This file packs the weights of each MatMulNBits that may multiply in integers. It is a pass, and not the work
// of an Opx, so that all the readers of a matrix share one copy: tied embeddings, and the branches of an If.

// A packer is one pass of packing, over a graph and its bodies.
type packer struct {
	*run
	matrices []*packedMatrix
	byKey    map[matrixKey]*packedMatrix
	// room is the bytes that matrices may still take, and counted the codes that have added to it.
	room    int
	counted map[*byte]bool
}

type packedMatrix struct {
	stored  kernel.StoredBlocks
	packing kernel.BlockPacking
	panels  *tensor.Tensor
	// constants has the panels in each graph that reads them.
	constants map[*ir.Graph]*ir.Value
}

func (m *packedMatrix) bytes() int { return m.packing.Panels() * m.packing.PanelBytes() }

// A matrixKey is equal for the nodes that read the same memory in the same way. Its K counts whole blocks.
type matrixKey struct {
	format               kernel.BlockFormat
	codes, scales, zeros *byte
}

func keyOf(m kernel.StoredBlocks) matrixKey {
	m.K = intmath.RoundUp(m.K, m.BlockSize)
	return matrixKey{m.BlockFormat, unsafe.SliceData(m.Codes), unsafe.SliceData(m.Scales), unsafe.SliceData(m.Zeros)}
}

func (r *run) pack(g *ir.Graph) {
	if !r.computesOnCodes() {
		return
	}
	p := &packer{run: r, byKey: map[matrixKey]*packedMatrix{}, room: spareBytes, counted: map[*byte]bool{}}
	forBodies(g, p.findMatrices)
	p.findMatrices(g)
	if len(p.matrices) == 0 {
		return
	}
	p.allocate()
	p.fill()
	rewrite := func(g *ir.Graph) { p.sweep(g, p.packProduct, p.packGather) }
	forBodies(g, rewrite)
	rewrite(g)
}

// constantBytes returns the contents of a constant that may have been reshaped, or nil.
func constantBytes(v *ir.Value) []byte {
	for views := 0; v != nil && views < maxViews && reshapes(v.Producer); views++ {
		v = v.Producer.Inputs[0]
	}
	if v == nil || !v.IsConstant() {
		return nil
	}
	return v.Info.Const.Bytes()
}

var scaleTypes = map[tensor.DType]kernel.ScaleType{
	tensor.Float32: kernel.Float32Scales, tensor.Float16: kernel.Float16Scales, tensor.BFloat16: kernel.BFloat16Scales,
}

// storedBlocks completes a format from the inputs of a node, and reports whether they can be packed. Zeros may be nil.
func storedBlocks(f kernel.BlockFormat, codes, scales, zeros *ir.Value) (kernel.StoredBlocks, bool) {
	scaleType, knownType := scaleTypes[scales.Info.DType]
	f.ScaleType, f.HasZeros = scaleType, zeros != nil
	m := kernel.StoredBlocks{BlockFormat: f, Codes: constantBytes(codes), Scales: constantBytes(scales), Zeros: constantBytes(zeros)}
	wholeZeros := zeros == nil || m.Zeros != nil && zeros.Info.DType == tensor.Uint8
	return m, knownType && m.Codes != nil && m.Scales != nil && wholeZeros && f.Bits >= 4 && f.BlockSize <= kernel.LargestPackedBlock
}

// integerWeights returns the matrix of a MatMulNBits that may round its activations to 8 bits.
func integerWeights(n *ir.Node) (kernel.StoredBlocks, bool) {
	const int8Accuracy = 4
	op, ok := opOf[*ops.MatMulNBits](n)
	if !ok || op.AccuracyLevel != int8Accuracy || !described(n) || n.Input(ops.NBitsGroups) != nil {
		return kernel.StoredBlocks{}, false
	}
	format := kernel.BlockFormat{K: op.K, N: op.N, Bits: op.Bits, BlockSize: op.BlockSize}
	return storedBlocks(format, n.Inputs[1], n.Inputs[ops.NBitsScales], n.Input(ops.NBitsZeros))
}

// findMatrices leaves out those that would take far more memory than the file, as one of few columns does.
func (p *packer) findMatrices(g *ir.Graph) {
	for _, n := range g.Nodes {
		p.visit(n)
		stored, ok := integerWeights(n)
		if !ok || p.byKey[keyOf(stored)] != nil {
			continue
		}
		if first := &stored.Codes[0]; !p.counted[first] {
			p.counted[first] = true
			p.room += maxGrowth * len(stored.Codes)
		}
		p.tick(len(stored.Scales))
		m := &packedMatrix{stored: stored, packing: stored.Packing(), constants: map[*ir.Graph]*ir.Value{}}
		p.release(stored.Scales)
		if m.bytes() <= p.room {
			p.room -= m.bytes()
			p.matrices = append(p.matrices, m)
			p.byKey[keyOf(stored)] = m
		}
	}
}

// allocate puts the matrices in one piece of memory, which can have huge pages.
func (p *packer) allocate() {
	total := 0
	for _, m := range p.matrices {
		total += intmath.RoundUp(m.bytes(), raw.CacheLine)
	}
	memory := raw.Aligned(total)
	for _, m := range p.matrices {
		m.panels, _ = tensor.New(memory[:m.bytes():m.bytes()], m.packing.Panels(), m.packing.PanelBytes()) // the counts agree
		memory = memory[intmath.RoundUp(m.bytes(), raw.CacheLine):]
	}
}

// fill packs a stretch of panels at a time and releases its source, so that no matrix is in memory twice.
func (p *packer) fill() {
	const stretchBytes = 1 << 20
	type stretch struct {
		*packedMatrix
		begin, end int
	}
	var stretches []stretch
	for _, m := range p.matrices {
		step := intmath.CeilDiv(stretchBytes, m.packing.PanelBytes())
		for panel := 0; panel < m.packing.Panels(); panel += step {
			stretches = append(stretches, stretch{m, panel, min(panel+step, m.packing.Panels())})
		}
	}
	var taken atomic.Int64
	parallel.For(min(max(p.Threads, 1), len(stretches)), func(int) {
		for i := int(taken.Add(1)); i <= len(stretches) && p.Context.Err() == nil; i = int(taken.Add(1)) {
			s := stretches[i-1]
			width, size := s.packing.Width, s.packing.PanelBytes()
			part := s.stored.Columns(s.begin*width, min(s.end*width, s.stored.N))
			s.packing.Pack(s.panels.Bytes()[s.begin*size:s.end*size], &part)
			p.release(part.Codes, part.Scales, part.Zeros)
		}
	})
	// A read also maps the pages around it, some of which had been released.
	for _, m := range p.matrices {
		p.release(m.stored.Codes, m.stored.Scales, m.stored.Zeros)
	}
}

func (p *packer) release(sources ...[]byte) {
	for _, data := range sources {
		if p.Release != nil && data != nil {
			p.Release(data)
		}
	}
}

// packed returns the constant that stands for some codes, and its packing. It is nil if they were not packed.
func (p *packer) packed(e *editor, codes *ir.Value, stored kernel.StoredBlocks) (*ir.Value, kernel.BlockPacking) {
	m := p.byKey[keyOf(stored)]
	if m == nil {
		return nil, kernel.BlockPacking{}
	}
	if m.constants[e.g] == nil {
		m.constants[e.g] = e.g.Constant(codes.Name+".packed", m.panels)
	}
	packing := m.packing
	packing.K = stored.K
	return m.constants[e.g], packing
}

func (p *packer) packProduct(e *editor, n *ir.Node) bool {
	stored, ok := integerWeights(n)
	if !ok {
		return false
	}
	weights, packing := p.packed(e, n.Inputs[1], stored)
	if weights == nil {
		return false
	}
	bias := n.Input(ops.NBitsBias)
	if bias != nil {
		bias = e.reshape(n, bias, stored.N)
	}
	return e.become(n, n, &forms.PackedMatMul{Weights: packing}, n.Inputs[0], weights, bias)
}

// packGather has a lookup of embeddings read the matrix of the product that they are tied to.
func (p *packer) packGather(e *editor, n *ir.Node) bool {
	op, ok := opOf[*ops.GatherBlockQuantized](n)
	if !ok || !described(n) {
		return false
	}
	table := n.Inputs[0]
	shape, known := table.Info.Shape.Ints()
	if !known || len(shape) != 2 || table.Info.DType != tensor.Uint8 || op.GatherAxis%2 != 0 || op.QuantizeAxis%2 == 0 {
		return false
	}
	format := kernel.BlockFormat{K: shape[1] * 8 / op.Bits, N: shape[0], Bits: op.Bits, BlockSize: op.BlockSize}
	stored, ok := storedBlocks(format, table, n.Inputs[2], n.Input(3))
	if !ok || format.K%format.BlockSize != 0 {
		return false
	}
	panels, packing := p.packed(e, table, stored)
	return panels != nil && e.become(n, n, &forms.PackedGather{Table: packing, DType: n.Outputs[0].Info.DType}, panels, n.Inputs[1])
}

// fuseGate makes one step of Activation(x·Gate) * (x·Up).
func fuseGate(e *editor, n *ir.Node) bool {
	for left, right := range operands(n, pointwise.Mul) {
		gate, up := e.sole(left), e.sole(right)
		gateOp, gateIsPacked := opOf[*forms.PackedMatMul](gate)
		upOp, upIsPacked := opOf[*forms.PackedMatMul](up)
		if !gateIsPacked || !upIsPacked || gate.Inputs[0] != up.Inputs[0] || gate.Input(forms.UpInput) != nil {
			continue
		}
		a, b := gateOp.Weights, upOp.Weights
		if len(up.Inputs) > 2 || upOp.Activation.Name != "" || a.N != b.N || a.Bits != b.Bits || a.BlockSize != b.BlockSize {
			continue
		}
		gated := &forms.PackedMatMul{Weights: a, Up: b, Activation: gateOp.Activation}
		return e.become(n, gate, gated, gate.Inputs[0], gate.Inputs[1], gate.Input(forms.BiasInput), gate.Input(forms.ResidualInput), up.Inputs[1])
	}
	return false
}
