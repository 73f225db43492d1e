package kernel

import (
	endian "encoding/binary"
	"math"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
)

// A quad is the elements of depth that a step of an integer product takes.
const quad = 4

// An integerMethod is a way to multiply bytes exactly.
type integerMethod uint8

const (
	// dotted adds the four products of a quad to 32 bits at once, as VPDPBUSD and SDOT do.
	dotted integerMethod = iota
	// paired adds pairs of products in 16 bits, and then perhaps those of several steps. See [PanelSchedule].
	paired
	// widened multiplies in 16 bits. It stores each half of a quad apart.
	widened
)

// MultipliesSignedCodes says which type of left operand a product can read where it lies.
const MultipliesSignedCodes = dotsAreSigned

// IntegerPacking is how the 8-bit right operand of [IntegerGemm] is stored: in panels
// of columns, within which a quad of each column is adjacent. An unsigned operand is stored less 128.
type IntegerPacking struct {
	// The depth is in runs, each of which is consecutive in the left operand, and padded to whole quads here.
	Runs, Run int
	Unsigned  bool
	// Width is the columns of a panel.
	Width int
	// TwoGroups gives each half of a panel to a group of a convolution. The
	// runs of the second follow those of the first. A product then has one panel.
	TwoGroups bool

	method integerMethod
}

// NewIntegerPacking returns the packing that is fastest on this processor.
func NewIntegerPacking(runs, run int, unsigned bool) IntegerPacking {
	return IntegerPacking{Runs: runs, Run: run, Unsigned: unsigned, Width: max(Panel, 2*integerLanes()), method: fastestIntegerMethod()}
}

// ForGroups returns the packing for groups of so many columns, each of which has a run for each tap.
func (p IntegerPacking) ForGroups(columns int) IntegerPacking {
	// Only AVX2 has the kernels, and a correction must reach the second group.
	p.TwoGroups = p.method == paired && p.Width == Panel && 2*columns == p.Width && p.Run+quad <= math.MaxUint8
	return p
}

// Widened returns the packing for a matrix of which Pack has refused a panel. It refuses none.
func (p IntegerPacking) Widened() IntegerPacking {
	p.method, p.TwoGroups = widened, false
	return p
}

// ProductCycles returns about what a core takes for a multiplication, as measured on Zen 3 and, with VNNI, on Zen 5.
func (p *IntegerPacking) ProductCycles() float64 {
	if p.takesBlocks() {
		return 1.0 / 110
	}
	return 1.0 / 36
}

// takesBlocks says whether dottedBlock multiplies the panels.
func (p *IntegerPacking) takesBlocks() bool { return p.method == dotted && hasBlockKernels() }

// LeftForm returns the form in which the product reads its left operand.
func (p *IntegerPacking) LeftForm() ByteForm {
	return ByteForm{Wide: p.method == widened, Signed: p.method == dotted && dotsAreSigned}
}

// groupOffset returns how far along the runs of the left operand a column of a panel starts.
func (p *IntegerPacking) groupOffset(column int) int {
	if p.TwoGroups && column >= p.Width/2 {
		return p.Run
	}
	return 0
}

// Overread returns how many elements of the left operand are read after a run. They may hold anything.
func (p *IntegerPacking) Overread() int { return -p.Run & (quad - 1) }

func (p *IntegerPacking) steps() int     { return p.Runs * intmath.CeilDiv(p.Run, quad) }
func (p *IntegerPacking) stepBytes() int { return quad * p.Width }

// PanelBytes returns the size of a packed panel.
func (p *IntegerPacking) PanelBytes() int { return (p.steps() + 2) * p.stepBytes() }

// totals returns what ends a panel: the sum of each column, and what the
// sums fall short by in a kernel that takes 128 from the left operand.
func (p *IntegerPacking) totals(panel []byte) (sums, shortfalls []int32) {
	both := raw.As[int32](panel[p.steps()*p.stepBytes():])
	return both[:p.Width], both[p.Width:][:p.Width]
}

// Pack fills a panel from up to Width columns, whose element (k, j) is src[depths[k]+j*stride].
// It returns false if they are too large for this packing.
func (p *IntegerPacking) Pack(panel, src []byte, depths []int, columns, stride int) (schedule PanelSchedule, ok bool) {
	mustMatch("panel", len(panel), p.PanelBytes())
	mustMatch("depths", len(depths), p.Runs*p.Run)
	sums, shortfalls := p.totals(panel)
	clear(panel[p.steps()*p.stepBytes():])
	var room [2 * Panel]uint32
	step, quads := panel, room[:p.Width]
	for ; len(depths) > 0; depths = depths[p.Run:] {
		for k := 0; k < p.Run; k += quad {
			p.gather(quads[:columns], src, depths[k:min(k+quad, p.Run)], stride)
			p.storeStep(step, quads, sums)
			step = step[p.stepBytes():]
		}
	}
	for j, sum := range sums {
		shortfalls[j] = 128 * sum
	}
	if p.method != paired {
		return schedule, true
	}
	schedule, ok = p.schedule(panel[:p.steps()*p.stepBytes()])
	for _, c := range schedule.corrections {
		shortfalls[c.column] -= 128 * int32(c.weight)
	}
	return schedule, ok
}

// gather reads a quad of each column, or as much of one as there are depths.
func (p *IntegerPacking) gather(quads []uint32, src []byte, depths []int, stride int) {
	present := ^uint32(0) >> (8 * (quad - len(depths)))
	flip, last := uint32(signFlip(p.Unsigned))*0x01010101, len(depths)-1
	a, b, c, d := depths[0], depths[min(1, last)], depths[min(2, last)], depths[last]
	if b == a+1 && c == a+2 && d == a+3 {
		for j := range quads {
			quads[j] = endian.LittleEndian.Uint32(src[a+j*stride:]) ^ flip
		}
		return
	}
	for j := range quads {
		at := j * stride
		word := uint32(src[at+a]) | uint32(src[at+b])<<8 | uint32(src[at+c])<<16 | uint32(src[at+d])<<24
		quads[j] = (word ^ flip) & present
	}
}

// storeStep also adds the quads to the sums of their columns.
func (p *IntegerPacking) storeStep(step []byte, quads []uint32, sums []int32) {
	for j, word := range quads {
		unsigned := word ^ 0x80808080
		sums[j] += int32((unsigned&0x00ff00ff+unsigned>>8&0x00ff00ff)*0x00010001>>16) - quad*128
	}
	if p.method != widened {
		copy(step, raw.Bytes(quads))
		return
	}
	halves := raw.As[uint16](step)
	for j, word := range quads {
		halves[j], halves[p.Width+j] = uint16(word), uint16(word>>16)
	}
}

// signFlip returns the bit that turns a signed byte into an unsigned one 128 greater, or back, if that is wanted.
func signFlip(wanted bool) byte {
	if wanted {
		return 128
	}
	return 0
}
