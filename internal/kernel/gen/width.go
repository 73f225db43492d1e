package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// One generator function serves every vector width, if it takes its registers, constants, masks
// and conditions from this file. A mask or a condition is a vector on AVX2, and a K register on AVX-512.

// An instructionSet is what one form of a kernel may use.
type instructionSet struct {
	// name ends the name of the form, and follows "use" in that of the variable that enables it.
	name  string
	lanes int
}

var (
	avx2   = instructionSet{"AVX2", 8}
	avx512 = instructionSet{"AVX512", 16} // F, BW, DQ and VL
	vnni   = instructionSet{"VNNI", 16}   // AVX-512 with VPDPBUSD
	// avxVNNI is AVX2 with VPDPBUSD, on registers only.
	avxVNNI = instructionSet{"DottedAVX2", 8}

	// onlyAVX2 is for a kernel that has one form.
	onlyAVX2 = instructionSet{"SIMD", 8}
)

// These describe the form that is being emitted.
var (
	isa         = onlyAVX2
	lanes       = isa.lanes
	vectorBytes = 4 * lanes
)

func wide() bool { return lanes == avx512.lanes }

// forEach emits kernels once for each instruction set, AVX2 first. Package kernel calls
// NAMESIMD, which is written for it, and picks the last form that the processor has.
func forEach(emit func(), sets ...instructionSet) {
	use := func(set instructionSet) { isa, lanes, vectorBytes = set, set.lanes, 4*set.lanes }
	for _, set := range sets {
		use(set)
		emit()
	}
	use(onlyAVX2)
}

func bothWidths(emit func()) { forEach(emit, avx2, avx512) }

// vec returns a physical vector register: one of 16 on AVX2, and of 32 on AVX-512.
func vec(index int) Register {
	if wide() {
		return Vector.Lookup(Index(index), S512)
	}
	return Vector.Lookup(Index(index), S256)
}

// vecs returns so many physical registers from the first on.
func vecs(first, count int) []Register {
	registers := make([]Register, count)
	for i := range registers {
		registers[i] = vec(first + i)
	}
	return registers
}

func newVector() VecVirtual {
	if wide() {
		return ZMM()
	}
	return YMM()
}

func newMask() Register {
	if wide() {
		return K()
	}
	return YMM()
}

// splatBits returns an operand with the word in every lane. On AVX-512 it emits a broadcast,
// since the linker aligns data to 32 bytes at most.
func splatBits(word uint32) Op {
	data := table(fmt.Sprintf("splat%08x", word), word)
	if !wide() {
		return data
	}
	x := newVector()
	VBROADCASTSS(data, x)
	return x
}

// loadMask sets the first count lanes of mask, from none to all. It overwrites count and temp.
func loadMask(mask Register, count, temp Register) {
	if wide() {
		MOVQ(I32(-1), temp)
		BZHIQ(count, temp, temp)
		KMOVQ(temp, mask)
		return
	}
	LEAQ(table("masks", 1<<32-1, 0), temp)
	NEGQ(count)
	VMOVUPS(at(temp).Idx(count, 4).Offset(vectorBytes), mask)
}

// load reads a vector, or only the lanes of mask if that is not nil, and clears the others.
func load(from Mem, mask, to Register) {
	switch {
	case mask == nil:
		VMOVUPS(from, to)
	case wide():
		VMOVUPS_Z(from, mask, to)
	default:
		VMASKMOVPS(from, mask, to)
	}
}

// store writes a vector, or only the lanes of mask if that is not nil.
func store(from, mask Register, to Mem) {
	switch {
	case mask == nil:
		VMOVUPS(from, to)
	case wide():
		VMOVUPS(from, mask, to)
	default:
		VMASKMOVPS(from, mask, to)
	}
}

// compare returns the condition "a predicate b".
func compare(a Register, predicate U8, b Op) Register {
	condition := newMask()
	VCMPPS(predicate, b, a, condition)
	return condition
}

// negative returns the condition that the sign bit is set. It serves for choose alone.
func negative(x Register) Register {
	if !wide() {
		return x
	}
	condition := newMask()
	VPMOVD2M(x, condition)
	return condition
}

// choose takes yes in the lanes where the condition holds, and no in the others.
func choose(condition Register, yes Op, no Register) Register {
	result := newVector()
	if wide() {
		VBLENDMPS(yes, no, condition, result)
	} else {
		VBLENDVPS(condition, yes, no, result)
	}
	return result
}

// allOnes returns a vector with every bit set in the lanes where a comparison holds.
func allOnes(condition Register) Register {
	if !wide() {
		return condition
	}
	x := newVector()
	VPMOVM2D(condition, x)
	return x
}

// keepingNaN folds x into total with VMAXPS or VMINPS, which by themselves pass on a NaN only
// from their first operand. It may overwrite x.
func keepingNaN(extreme func(...Op), x, total Register) {
	extreme(total, x, total)
	if wide() {
		VMOVAPS(x, compare(x, unordered, x), total)
		return
	}
	VCMPPS(unordered, x, x, x)
	VORPS(x, total, total)
}

// These are orders of four lanes or blocks.
const swapPairs, swapNeighbours = U8(0b01001110), U8(0b10110001)

// mergeBlocks returns a vector with the merge of all the blocks of four lanes of x in each.
func mergeBlocks(x Register, merge func(Register, Op) Register) Register {
	mergeSwapped := func(shuffle func(...Op), order U8) {
		swapped := newVector()
		shuffle(order, x, x, swapped)
		x = merge(x, swapped)
	}
	if wide() {
		mergeSwapped(VSHUFF32X4, swapPairs)
		mergeSwapped(VSHUFF32X4, swapNeighbours)
	} else {
		mergeSwapped(func(o ...Op) { VPERM2F128(o[0], o[1], o[2], o[3]) }, 1)
	}
	return x
}

// mergeLanes returns a vector with the merge of all the lanes of x in each.
func mergeLanes(x Register, merge func(Register, Op) Register) Register {
	x = mergeBlocks(x, merge)
	x = merge(x, apply(VPERMILPS, x, swapPairs))
	return merge(x, apply(VPERMILPS, x, swapNeighbours))
}
