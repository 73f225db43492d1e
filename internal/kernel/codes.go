package kernel

import (
	endian "encoding/binary"

	"github.com/inlay/inlay/internal/raw"
)

// burst8Bit bounds the codes in one call of assembly, which the scheduler cannot interrupt.
const burst8Bit = 1 << 18

// ByteForm is how a kernel wants 8-bit codes: as signed bytes, or unsigned in one byte or two.
// A change of sign moves them by 128.
type ByteForm struct{ Signed, Wide bool }

// Size returns the bytes of an element.
func (f ByteForm) Size() int {
	if f.Wide {
		return 2
	}
	return 1
}

// Convert puts codes in the form.
func (f ByteForm) Convert(dst, src []byte, signed bool) {
	mustMatch("dst", len(dst), len(src)*f.Size())
	switch flip := signFlip(signed != f.Signed); {
	case f.Wide:
		widenBytes(raw.As[uint16](dst), src, flip)
	case flip != 0:
		flipBytes(dst, src, flip)
	default:
		copy(dst, src)
	}
}

// Fill puts one code in the form, over and over.
func (f ByteForm) Fill(dst []byte, code byte, signed bool) {
	word := uint64(code^signFlip(signed != f.Signed)) * everyByte
	if f.Wide {
		word &= 0xff * everyPair
	}
	for ; len(dst) >= 8; dst = dst[8:] {
		endian.LittleEndian.PutUint64(dst, word)
	}
	for i := range dst {
		dst[i] = byte(word >> (8 * i))
	}
}

// CodeOperator adds or multiplies two tensors of codes of one type.
type CodeOperator struct {
	args       codePairArgs
	multiplies bool
}

// codePairArgs describes, for unsigned codes, the sum a*aTerm + (b*bTerm + offset),
// or the product (a-aTerm)*(b-bTerm)*scale + offset.
type codePairArgs struct {
	codeArgs
	aTerm, bTerm, scale, offset float32
}

// newCodePairArgs adds the result's zero point before rounding, which keeps close to ONNX Runtime's bits.
// An odd one would send ties the wrong way, so its last unit is added after.
func newCodePairArgs(result Coding, bounds Clip) codePairArgs {
	args := codePairArgs{codeArgs: result.args(bounds)}
	args.offset = float32(args.zero &^ 1)
	args.high += args.offset
	args.zero &= 1
	return args
}

// NewCodeSum takes the scales of the operands over that of the result, and bounds in the same unit.
func NewCodeSum(a, b, result Coding, aScale, bScale float32, bounds Clip) *CodeOperator {
	args := newCodePairArgs(result, bounds)
	args.aTerm, args.bTerm = aScale, bScale
	args.offset -= multiplyAdd(aScale, a.unsignedZero(), bScale*b.unsignedZero())
	return &CodeOperator{args: args}
}

// NewCodeProduct takes the product of the operands' scales over that of the result, and bounds in the same unit.
func NewCodeProduct(a, b, result Coding, scale float32, bounds Clip) *CodeOperator {
	args := newCodePairArgs(result, bounds)
	args.aTerm, args.bTerm, args.scale = a.unsignedZero(), b.unsignedZero(), scale
	return &CodeOperator{args: args, multiplies: true}
}

// Apply sets dst, which may be either operand.
func (o *CodeOperator) Apply(dst, a, b []byte) {
	mustMatch("a", len(a), len(dst))
	mustMatch("b", len(b), len(dst))
	if o.multiplies {
		multiplyCodes(&o.args, dst, a, b)
	} else {
		addCodes(&o.args, dst, a, b)
	}
}

// Quantize divides by a scale, rounds to the nearest with ties to even, adds the zero point and saturates. NaN gives the least code.
func (c Coding) Quantize(dst []byte, src []float32, scale float32) {
	mustMatch("dst", len(dst), len(src))
	args := c.args(unbounded)
	quantizeFloats(&args, dst, src, scale)
}

// LookUpCodes replaces each byte by its entry in a table.
func LookUpCodes(dst, src []byte, table *[256]byte) {
	mustMatch("dst", len(dst), len(src))
	lookUpCodes(dst, src, table)
}

func addCodesPlain(p *codePairArgs, dst, a, b []byte) {
	flip := byte(p.flip)
	for i := range dst {
		dst[i] = p.encode(multiplyAdd(float32(a[i]^flip), p.aTerm, multiplyAdd(float32(b[i]^flip), p.bTerm, p.offset)))
	}
}

func multiplyCodesPlain(p *codePairArgs, dst, a, b []byte) {
	flip := byte(p.flip)
	for i := range dst {
		product := (float32(a[i]^flip) - p.aTerm) * (float32(b[i]^flip) - p.bTerm)
		dst[i] = p.encode(float32(product*p.scale) + p.offset)
	}
}

func quantizeFloatsPlain(p *codeArgs, dst []byte, src []float32, scale float32) {
	for i, x := range src {
		dst[i] = p.encode(x / scale)
	}
}

func lookUpCodesPlain(dst, src []byte, table *[256]byte) {
	for i, code := range src {
		dst[i] = table[code]
	}
}

// These fill a word with the lowest bits of its bytes, and of its pairs of them.
const everyByte, everyPair = 0x0101010101010101, 0x0001000100010001

func flipBytesPlain(dst, src []byte, flip byte) {
	for ; len(src) >= 8; dst, src = dst[8:], src[8:] {
		endian.LittleEndian.PutUint64(dst, endian.LittleEndian.Uint64(src)^everyByte*uint64(flip))
	}
	for i, b := range src {
		dst[i] = b ^ flip
	}
}

func widenBytesPlain(dst []uint16, src []byte, flip byte) {
	for i, b := range src {
		dst[i] = uint16(b ^ flip)
	}
}

// sumPairs adds each pair of a word's bytes.
func sumPairs(word uint64) uint64 { return word&(0xff*everyPair) + word>>8&(0xff*everyPair) }

// sumBytes adds eight at a time, as four pairs that a multiplication gathers in the top bits.
func sumBytes(x []byte, flip byte) (sum int32) {
	for ; len(x) >= 8; x = x[8:] {
		sum += int32(sumPairs(endian.LittleEndian.Uint64(x)^everyByte*uint64(flip)) * everyPair >> 48)
	}
	for _, b := range x {
		sum += int32(b ^ flip)
	}
	return sum
}
