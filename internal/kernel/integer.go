package kernel

import (
	endian "encoding/binary"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
)

// IntegerPacking is how the 8-bit right operand of [IntegerGemm] is stored: in
// panels, within which a few rows of each column are adjacent. An unsigned
// operand is stored less 128.
type IntegerPacking struct {
	K        int
	Unsigned bool
	// Narrow says that every stored value is in [-64, 64]. Two products with
	// unsigned bytes then fit 16 bits, so the left operand need not be widened.
	Narrow bool
}

// NewIntegerPacking inspects the elements of a matrix of k rows.
func NewIntegerPacking(elements []byte, k int, unsigned bool) IntegerPacking {
	p := IntegerPacking{K: k, Unsigned: unsigned, Narrow: true}
	shift := 64 + p.flip()
	for _, b := range elements {
		if b+shift > 128 {
			p.Narrow = false
			break
		}
	}
	return p
}

// flip is the bit that turns an element into what is stored.
func (p IntegerPacking) flip() byte {
	if p.Unsigned {
		return 128
	}
	return 0
}

// group is how many rows of a column are adjacent: as many as take four bytes of the left operand.
func (p IntegerPacking) group() int {
	if p.Narrow {
		return 4
	}
	return 2
}

func (p IntegerPacking) groups() int { return intmath.CeilDiv(p.K, p.group()) }

// PanelBytes returns the size of a packed panel, which ends with the sums of its columns.
func (p IntegerPacking) PanelBytes() int { return (p.groups()*p.group() + 4) * Panel }

// Pack fills a panel, which must be zeros, from up to Panel columns of a row-major matrix.
func (p IntegerPacking) Pack(panel, src []byte, columns, stride int) {
	mustMatch("panel", len(panel), p.PanelBytes())
	var sums [Panel]int32
	group, flip := p.group(), p.flip()
	for k := range p.K {
		dst := panel[k/group*group*Panel+k%group:]
		for j, b := range src[k*stride:][:columns] {
			dst[j*group] = b ^ flip
			sums[j] += int32(int8(b ^ flip))
		}
	}
	copy(p.sums(panel), sums[:])
}

func (p IntegerPacking) sums(panel []byte) []int32 {
	return raw.As[int32](panel[p.PanelBytes()-4*Panel : p.PanelBytes()])
}

// IntegerGemmArgs describes the sums (A-AZero)*(B-BZero) + Offset, which are exact
// modulo 2^32. With a Scale, C = Activation(Alpha*Scale*sums + Bias + Residual).
type IntegerGemmArgs struct {
	M, N int

	A       []byte // element (m, k) is A[m*LDA+k]
	LDA     int
	ASigned bool
	AZero   byte

	IntegerPacking
	B []byte // packed panels

	// These have an entry for each column, or one for all, or none.
	BZero  []byte
	Offset []int32
	Scale  []float32

	C   []float32 // holds the bits of int32 if there is no Scale
	LDC int

	Alpha float32
	Epilogue

	Scratch []byte // at least IntegerGemmScratch bytes, aligned to 4

	Progress ProductProgress // may be nil
}

// ProductProgress is told of the work of a product of codes as it goes, and may end it with a panic.
type ProductProgress interface{ Tick(steps int) }

// reportProducts counts the products of a panel, of some depth, with some rows.
func reportProducts(p ProductProgress, rows, depth int) {
	if p != nil {
		p.Tick(rows * depth)
	}
}

// integerRowBlock keeps the rows of A that one panel after another meets in the second-level cache.
func (p IntegerPacking) integerRowBlock() int {
	const cachedBytes, tileRows = 128 << 10, 6
	return min(max(cachedBytes/(4*p.groups()+4)/tileRows, 1), 32) * tileRows
}

// IntegerGemmScratch returns the bytes of scratch that IntegerGemm needs for m rows.
func (p IntegerPacking) IntegerGemmScratch(m int) int {
	return min(m, p.integerRowBlock()) * 4 * (p.groups() + 1 + Panel)
}

// integerPanelArgs describes the product of some rows with one panel. Its strides are in bytes.
type integerPanelArgs struct {
	// The result is (start + sums - zero*rowSums), times scale, plus bias and residual.
	start, zero [Panel]int32
	scale, bias [Panel]float32

	a, b                           []byte // a holds bytes if narrow, and else uint16
	rowSums                        []int32
	out, residual                  []float32
	lda, outStride, residualStride int
	rows, groups                   int
	narrow, scaled                 bool
}

// IntegerGemm multiplies two matrices of 8-bit integers. K must not be zero.
func IntegerGemm(p *IntegerGemmArgs) {
	if p.M == 0 || p.N == 0 {
		return
	}
	extent(0).along(p.M, p.LDA).along(p.K, 1).mustFit("A", len(p.A))
	extent(0).along(intmath.CeilDiv(p.N, Panel), p.PanelBytes()).along(p.PanelBytes(), 1).mustFit("B", len(p.B))
	extent(0).along(p.M, p.LDC).along(p.N, 1).mustFit("C", len(p.C))
	if p.Residual != nil {
		extent(0).along(p.M, p.ResidualStride).along(p.N, 1).mustFit("Residual", len(p.Residual))
	}
	t := integerPanelArgs{groups: p.groups(), narrow: p.Narrow, scaled: len(p.Scale) > 0}
	for row := 0; row < p.M; row += t.rows {
		t.rows = min(p.M-row, p.integerRowBlock())
		spare := p.prepareRows(&t, row)
		for column := 0; column < p.N; column += Panel {
			reportProducts(p.Progress, t.rows, p.K)
			p.prepareColumns(&t, column)
			p.multiplyPanel(&t, row, column, spare)
		}
		for i := 0; i < t.rows && p.Activation != nil; i++ {
			results := p.C[(row+i)*p.LDC:][:p.N]
			p.Activation.Apply(results, results)
		}
	}
}

// aFlip is the bit that makes an element of A unsigned, by adding 128.
func (p *IntegerGemmArgs) aFlip() byte {
	if p.ASigned {
		return 128
	}
	return 0
}

// bZero returns a column's zero point among the stored values.
func (p *IntegerGemmArgs) bZero(column int) int32 {
	return int32(int8(entry(p.BZero, column) ^ p.flip()))
}

// entry reads a list that has one entry for each column, or one for all, or none.
func entry[T any](list []T, column int) (x T) {
	switch len(list) {
	case 0:
		return x
	case 1:
		return list[0]
	}
	return list[column]
}

// prepareRows makes the rows unsigned and a whole number of groups long, sums
// them if B has a zero point, and returns room for a panel of results.
func (p *IntegerGemmArgs) prepareRows(t *integerPanelArgs, row int) (spare []float32) {
	rows, rest := p.Scratch[:t.rows*4*t.groups], p.Scratch[t.rows*4*t.groups:]
	t.a, t.lda, t.rowSums = p.A[row*p.LDA:], p.LDA, nil
	for column := range max(len(p.BZero), 1) {
		if p.bZero(column) != 0 {
			t.rowSums = raw.As[int32](rest)[:t.rows]
			break
		}
	}
	for i := range t.rowSums {
		t.rowSums[i] = sumBytes(t.a[i*p.LDA:][:p.K], p.aFlip()) - int32(p.K)*int32(p.AZero^p.aFlip())
	}
	if !p.Narrow || p.ASigned || p.K%4 != 0 {
		// What pads a row meets zeros in B.
		for i := range t.rows {
			if dst, src := rows[i*4*t.groups:], t.a[i*p.LDA:][:p.K]; p.Narrow {
				flipBytes(dst, src, p.aFlip())
			} else {
				widenBytes(raw.As[uint16](dst)[:p.K], src, p.aFlip())
			}
		}
		t.a, t.lda = rows, 4*t.groups
	}
	return raw.As[float32](rest)[t.rows:][:t.rows*Panel]
}

func (p *IntegerGemmArgs) prepareColumns(t *integerPanelArgs, column int) {
	t.b = p.B[column/Panel*p.PanelBytes():]
	aZero := int32(p.AZero ^ p.aFlip())
	for j, sum := range p.sums(t.b)[:min(Panel, p.N-column)] {
		t.start[j], t.zero[j] = entry(p.Offset, column+j)-aZero*sum, p.bZero(column+j)
		t.scale[j], t.bias[j] = p.Alpha*entry(p.Scale, column+j), entry(p.Bias, column+j)
	}
}

// multiplyPanel sends a last, narrow panel through the spare room, since a whole one is always stored.
func (p *IntegerGemmArgs) multiplyPanel(t *integerPanelArgs, row, column int, spare []float32) {
	out, width := p.C[row*p.LDC+column:], min(Panel, p.N-column)
	t.out, t.outStride, t.residual, t.residualStride = out, 4*p.LDC, nil, 4*p.ResidualStride
	if p.Residual != nil {
		t.residual = p.Residual[row*p.ResidualStride+column:]
	}
	if width == Panel {
		integerPanel(t)
		return
	}
	t.out, t.outStride = spare, 4*Panel
	if t.residual != nil {
		for i := range t.rows {
			copy(spare[i*Panel:][:width], t.residual[i*p.ResidualStride:])
		}
		t.residual, t.residualStride = spare, 4*Panel
	}
	integerPanel(t)
	for i := range t.rows {
		copy(out[i*p.LDC:][:width], spare[i*Panel:])
	}
}

func integerPanelPlain(t *integerPanelArgs) {
	for i := range t.rows {
		sums := t.start
		if a := t.a[i*t.lda:][:4*t.groups]; t.narrow {
			addProducts(&sums, a, t.b, 4)
		} else {
			addProducts(&sums, raw.As[uint16](a), t.b, 2)
		}
		out := t.out[i*t.outStride/4:][:Panel]
		for j, sum := range sums {
			if t.rowSums != nil {
				sum -= t.zero[j] * t.rowSums[i]
			}
			if !t.scaled {
				raw.As[int32](raw.Bytes(out))[j] = sum
				continue
			}
			x := float32(float32(sum)*t.scale[j]) + t.bias[j]
			if t.residual != nil {
				x += t.residual[i*t.residualStride/4+j]
			}
			out[j] = x
		}
	}
}

func addProducts[T uint8 | uint16](sums *[Panel]int32, a []T, panel []byte, group int) {
	for k, x := range a {
		b := panel[k/group*group*Panel+k%group:]
		for j := range sums {
			sums[j] += int32(x) * int32(int8(b[j*group]))
		}
	}
}

const everyByte = 0x0101010101010101

func flipBytes(dst, src []byte, flip byte) {
	for ; len(src) >= 8; dst, src = dst[8:], src[8:] {
		endian.LittleEndian.PutUint64(dst, endian.LittleEndian.Uint64(src)^everyByte*uint64(flip))
	}
	for i, b := range src {
		dst[i] = b ^ flip
	}
}

// sumBytes adds eight at a time, as four pairs that a multiplication gathers in the top bits.
func sumBytes(x []byte, flip byte) (sum int32) {
	const evenBytes, everyPair = 0x00ff00ff00ff00ff, 0x0001000100010001
	for ; len(x) >= 8; x = x[8:] {
		word := endian.LittleEndian.Uint64(x) ^ everyByte*uint64(flip)
		sum += int32((word&evenBytes + word>>8&evenBytes) * everyPair >> 48)
	}
	for _, b := range x {
		sum += int32(b ^ flip)
	}
	return sum
}

func widenBytesPlain(dst []uint16, src []byte, flip byte) {
	for i, b := range src {
		dst[i] = uint16(b ^ flip)
	}
}
