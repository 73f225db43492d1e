package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// Predicates of VCMPPS.
const (
	equal           = U8(0x00)
	unordered       = U8(0x03)
	less            = U8(0x11)
	lessOrUnordered = U8(0x19)
)

var labels int

func newLabel(name string) LabelRef {
	labels++
	return LabelRef(fmt.Sprintf("%s%d", name, labels))
}

func place(l LabelRef) { Label(string(l)) }

func here(name string) LabelRef {
	l := newLabel(name)
	place(l)
	return l
}

// unless emits code that is skipped when the conditional jump is taken.
func unless(jump func(Op), body func()) {
	skip := newLabel("skip")
	jump(skip)
	body()
	place(skip)
}

// while emits a loop that runs as long as the jump is taken after test.
func while(test func(), jump func(Op), body func()) {
	check := newLabel("check")
	JMP(check)
	top := here("loop")
	body()
	place(check)
	test()
	jump(top)
}

// repeat emits a loop that runs count times, and at least once.
func repeat(counter Register, count Op, body func()) {
	MOVQ(count, counter)
	top := here("repeat")
	body()
	DECQ(counter)
	JG(top)
}

// block is the register that points to a function's argument block.
var block = RAX

// fieldOf returns a function that addresses the fields of a struct at the start of the block.
func fieldOf(structName string) func(string) Mem {
	return func(name string) Mem { return Mem{Symbol: Symbol{Name: structName + "_" + name}, Base: block} }
}

func at(base Register) Mem { return Mem{Base: base} }

// rowsAt addresses up to four rows, given registers that hold the stride and its triple.
func rowsAt(base, stride, triple Register) []Mem {
	return []Mem{at(base), at(base).Idx(stride, 1), at(base).Idx(stride, 2), at(base).Idx(triple, 1)}
}

func loadWithTriple(from Mem, stride, triple Register) {
	MOVQ(from, stride)
	LEAQ(at(stride).Idx(stride, 2), triple)
}

var tables = map[string]Mem{}

// table returns read-only data that holds each word eight times.
func table(name string, words ...uint32) Mem {
	const copies = 8
	if _, ok := tables[name]; !ok {
		tables[name] = GLOBL(name, RODATA|NOPTR)
		for i := range len(words) * copies / 2 {
			word := uint64(words[i*2/copies])
			DATA(8*i, U64(word<<32|word))
		}
	}
	return tables[name]
}

func splat(x float64) Op { return splatBits(math.Float32bits(float32(x))) }

// operand is load for an instruction that can read whole vectors from memory itself.
func operand(from Mem, mask, temp Register) Op {
	if mask == nil {
		return from
	}
	load(from, mask, temp)
	return temp
}
