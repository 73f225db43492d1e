package kernel

import (
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
)

// ScaleType is the type in which the scales of blocks are stored.
type ScaleType int

// The types of scales.
const (
	Float32Scales ScaleType = iota
	Float16Scales
	BFloat16Scales
)

func (s ScaleType) String() string { return [...]string{"float32", "float16", "bfloat16"}[s] }

func (s ScaleType) size() int {
	if s == Float32Scales {
		return 4
	}
	return 2
}

// widen fills dst from the start of src.
func (s ScaleType) widen(dst []float32, src []byte) {
	switch src = src[:len(dst)*s.size()]; s {
	case Float32Scales:
		copy(raw.Bytes(dst), src)
	case Float16Scales:
		Float16ToFloat32(dst, raw.As[uint16](src))
	default:
		BFloat16ToFloat32(dst, raw.As[uint16](src))
	}
}

// narrow fills the start of dst from src.
func (s ScaleType) narrow(dst []byte, src []float32) {
	switch dst = dst[:len(src)*s.size()]; s {
	case Float32Scales:
		copy(dst, raw.Bytes(src))
	case Float16Scales:
		Float32ToFloat16(raw.As[uint16](dst), src)
	default:
		Float32ToBFloat16(raw.As[uint16](dst), src)
	}
}

// holds reports whether the type has each of the values exactly.
func (s ScaleType) holds(values []float32) bool {
	const piece = 1024
	var narrowed, widened [piece]float32
	for part := range slices.Chunk(values, piece) {
		s.narrow(raw.Bytes(narrowed[:]), part)
		s.widen(widened[:len(part)], raw.Bytes(narrowed[:]))
		if !slices.Equal(widened[:len(part)], part) {
			return false
		}
	}
	return true
}

// LargestPackedBlock keeps the sum of a block of 8-bit activations within 16 bits.
const LargestPackedBlock = 256

// BlockFormat describes a K by N matrix whose columns are blocks of codes, each of which stands for (code-zero)*scale.
type BlockFormat struct {
	// Bits is 4 or 8, and BlockSize a power of two from 16 to LargestPackedBlock.
	K, N, Bits, BlockSize int
	ScaleType             ScaleType
	// HasZeros is false if every zero point is the middle code.
	HasZeros bool
}

func (f *BlockFormat) blocks() int     { return intmath.CeilDiv(f.K, f.BlockSize) }
func (f *BlockFormat) blockWords() int { return f.BlockSize * f.Bits / 32 }
func (f *BlockFormat) middleCode() int { return 1 << (f.Bits - 1) }

// StoredBlocks is a matrix as MatMulNBits has it, a column after another. A byte's first code
// is in its low bits. Zeros are packed like codes, and those of each column start a byte.
type StoredBlocks struct {
	BlockFormat
	Codes, Scales, Zeros []byte
}

// Columns returns the columns from begin to end.
func (m *StoredBlocks) Columns(begin, end int) StoredBlocks {
	of := func(all []byte) []byte { return all[len(all)/m.N*begin : len(all)/m.N*end] }
	part := StoredBlocks{m.BlockFormat, of(m.Codes), of(m.Scales), of(m.Zeros)}
	part.N = end - begin
	return part
}

// BlockPacking is the order in which PackedGemm reads a matrix: a panel of Width columns after
// another, and in a panel a block after another. A block has the scale of each column; then, if
// there are zero points, each less the middle code as an int8; and then lines of codes, each
// with the next four bytes of every column. Columns that only fill a panel have a scale of 0.
type BlockPacking struct {
	BlockFormat
	Width int
}

// widestBlockPanel is the greatest Width.
const widestBlockPanel = 2 * Panel

// Packing returns the packing that suits this processor. Scales of float32 take half the
// bytes if that loses nothing, as is usual for weights that had 16 bits before they were quantised.
func (m *StoredBlocks) Packing() BlockPacking {
	p := BlockPacking{m.BlockFormat, blockPanelWidth()}
	for _, half := range [...]ScaleType{BFloat16Scales, Float16Scales} {
		if p.ScaleType == Float32Scales && half.holds(raw.As[float32](m.Scales)) {
			p.ScaleType = half
		}
	}
	return p
}

// Panels returns how many panels the matrix has.
func (p *BlockPacking) Panels() int { return intmath.CeilDiv(p.N, p.Width) }

// PanelBytes returns the size of a panel.
func (p *BlockPacking) PanelBytes() int { return p.blocks() * p.blockBytes() }

func (p *BlockPacking) lineBytes() int  { return 4 * p.Width }
func (p *BlockPacking) blockBytes() int { return p.codesStart() + p.blockWords()*p.lineBytes() }
func (p *BlockPacking) zerosStart() int { return p.Width * p.ScaleType.size() }

func (p *BlockPacking) codesStart() int {
	if p.HasZeros {
		return p.zerosStart() + p.Width
	}
	return p.zerosStart()
}

// Pack fills panels, which must be all zeros, with the columns of m.
func (p *BlockPacking) Pack(panels []byte, m *StoredBlocks) {
	mustMatch("the panels", len(panels), intmath.CeilDiv(m.N, p.Width)*p.PanelBytes())
	for column := 0; column < m.N; column += p.Width {
		part := m.Columns(column, min(column+p.Width, m.N))
		p.packPanel(panels[column/p.Width*p.PanelBytes():], &part)
	}
}

func (p *BlockPacking) packPanel(panel []byte, m *StoredBlocks) {
	var gathered, scales [widestBlockPanel]float32
	blocks, words, scaleBytes := p.blocks(), p.blockWords(), m.ScaleType.size()
	for b := range blocks {
		block := panel[b*p.blockBytes():]
		CopyStrided(raw.Bytes(gathered[:]), m.Scales[b*scaleBytes:], scaleBytes, []int{m.N}, []int{1}, []int{blocks})
		m.ScaleType.widen(scales[:m.N], raw.Bytes(gathered[:]))
		p.ScaleType.narrow(block, scales[:m.N])
		if p.HasZeros {
			zeros, stride := block[p.zerosStart():][:m.N], len(m.Zeros)/m.N
			for j := range zeros {
				zeros[j] = byte(codeAt(m.Zeros[j*stride:], b, p.Bits) - p.middleCode())
			}
		}
	}
	CopyStrided(panel[p.codesStart():], m.Codes, 4, []int{blocks, words, m.N}, []int{p.blockBytes() / 4, p.Width, 1}, []int{words, 1, blocks * words})
}

// codeAt returns one of the codes that are packed in some bytes.
func codeAt(packed []byte, i, bits int) int {
	return int(packed[i*bits>>3]) >> (i * bits & 7) & (1<<bits - 1)
}

// zeroPoint returns that of a column of a block.
func (p *BlockPacking) zeroPoint(block []byte, column int) int {
	if !p.HasZeros {
		return p.middleCode()
	}
	return p.middleCode() + int(int8(block[p.zerosStart()+column]))
}

// DecodeColumn sets dst, which has K elements, to a column of the packed matrix.
func (p *BlockPacking) DecodeColumn(dst []float32, panels []byte, column int) {
	mustMatch("dst", len(dst), p.K)
	block, j := panels[column/p.Width*p.PanelBytes():], column%p.Width
	for values := range slices.Chunk(dst, p.BlockSize) {
		var scale [1]float32
		p.ScaleType.widen(scale[:], block[j*p.ScaleType.size():])
		zero, at := p.zeroPoint(block, j), p.codesStart()+4*j
		for word := range slices.Chunk(values, 32/p.Bits) {
			for i := range word {
				word[i] = float32(codeAt(block[at:], i, p.Bits)-zero) * scale[0]
			}
			at += p.lineBytes()
		}
		block = block[p.blockBytes():]
	}
}
