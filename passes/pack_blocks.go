package passes

import (
	"unsafe"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// A blockPacker packs the weights of MatMulNBits.
type blockPacker struct {
	*packer
	byKey map[matrixKey]packedBlocks
	// room is the bytes that matrices may still take, and counted the codes that have added to it.
	room    int
	counted map[*byte]bool
}

func newBlockPacker(p *packer) *blockPacker {
	return &blockPacker{packer: p, byKey: map[matrixKey]packedBlocks{}, room: spareBytes, counted: map[*byte]bool{}}
}

// packedBlocks has no matrix if there was no room for it.
type packedBlocks struct {
	*packedMatrix
	packing kernel.BlockPacking
}

// A matrixKey is equal for the nodes that read the same memory in the same way. Its K counts whole blocks.
type matrixKey struct {
	format               kernel.BlockFormat
	codes, scales, zeros *byte
}

func keyOf(m kernel.StoredBlocks) matrixKey {
	m.K = intmath.RoundUp(m.K, m.BlockSize)
	return matrixKey{m.BlockFormat, unsafe.SliceData(m.Codes), unsafe.SliceData(m.Scales), unsafe.SliceData(m.Zeros)}
}

// constantBytes returns the contents of a constant that may have been reshaped, or nil.
// Inference has checked its size only if the reshaped value is known to have as many elements.
func constantBytes(v *ir.Value) []byte {
	if v == nil {
		return nil
	}
	source := v
	for views := 0; views < maxViews && reshapes(source.Producer); views++ {
		source = source.Producer.Inputs[0]
	}
	if !source.IsConstant() || !v.Info.Shape.Len().Is(source.Info.Const.Len()) {
		return nil
	}
	return source.Info.Const.Bytes()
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

// productWeights returns the matrix of a MatMulNBits, if it can be packed.
func productWeights(n *ir.Node) (kernel.StoredBlocks, bool) {
	op, ok := opOf[*ops.MatMulNBits](n)
	if !ok || !described(n) || n.Input(ops.NBitsGroups) != nil {
		return kernel.StoredBlocks{}, false
	}
	format := kernel.BlockFormat{K: op.K, N: op.N, Bits: op.Bits, BlockSize: op.BlockSize}
	return storedBlocks(format, n.Inputs[1], n.Inputs[ops.NBitsScales], n.Input(ops.NBitsZeros))
}

// find leaves out a matrix that would take far more memory than the file, as one of few columns does.
func (p *blockPacker) find(n *ir.Node) {
	stored, ok := productWeights(n)
	if !ok {
		return
	}
	if _, seen := p.byKey[keyOf(stored)]; seen {
		return
	}
	if first := &stored.Codes[0]; !p.counted[first] {
		p.counted[first] = true
		p.room += maxGrowth * len(stored.Codes)
	}
	p.tick(len(stored.Scales))
	packing := stored.Packing()
	p.release(stored.Scales)
	m := &packedMatrix{dtype: tensor.Uint8, shape: []int{packing.Panels(), packing.PanelBytes()}, sources: [][]byte{stored.Codes, stored.Scales, stored.Zeros}}
	m.packPanels = func(dst []byte, begin, end int) [][]byte {
		part := stored.Columns(begin*packing.Width, min(end*packing.Width, stored.N))
		packing.Pack(dst, &part)
		return [][]byte{part.Codes, part.Scales, part.Zeros}
	}
	if m.bytes() > p.room {
		p.byKey[keyOf(stored)] = packedBlocks{}
		return
	}
	p.room -= m.bytes()
	p.matrices = append(p.matrices, m)
	p.byKey[keyOf(stored)] = packedBlocks{m, packing}
}

// packed returns the constant that stands for some codes, and its packing. It is nil if they were not packed.
func (p *blockPacker) packed(e *editor, codes *ir.Value, stored kernel.StoredBlocks) (*ir.Value, kernel.BlockPacking) {
	m := p.byKey[keyOf(stored)]
	if m.packedMatrix == nil {
		return nil, m.packing
	}
	m.packing.K = stored.K
	return m.constant(e.g, codes), m.packing
}

func (p *blockPacker) rewriteProduct(e *editor, n *ir.Node) bool {
	stored, ok := productWeights(n)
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
	const int8Accuracy = 4
	op := &forms.PackedMatMul{Weights: packing, InIntegers: n.Op.(*ops.MatMulNBits).AccuracyLevel == int8Accuracy}
	return e.become(n, n, op, n.Inputs[0], weights, bias)
}

// rewriteGather has a lookup of embeddings read the matrix of the product that they are tied to.
func (p *blockPacker) rewriteGather(e *editor, n *ir.Node) bool {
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
		sharesRows := gateOp.InIntegers == upOp.InIntegers && a.Bits == b.Bits && a.BlockSize == b.BlockSize
		if !sharesRows || a.N != b.N || len(up.Inputs) > 2 || upOp.Activation.Name != "" {
			continue
		}
		gated := &forms.PackedMatMul{Weights: a, Up: b, InIntegers: gateOp.InIntegers, Activation: gateOp.Activation}
		return e.become(n, gate, gated, gate.Inputs[0], gate.Inputs[1], gate.Input(forms.BiasInput), gate.Input(forms.ResidualInput), up.Inputs[1])
	}
	return false
}
