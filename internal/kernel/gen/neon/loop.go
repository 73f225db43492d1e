package main

import (
	"fmt"
	"iter"
	"maps"
	"math/bits"
	"slices"
	"strings"
)

// This file has the kernel.Loop functions. A step takes as many elements as a vector has bytes.

// A series is the elements of one step, which fill as many vectors as each has bytes.
type series struct {
	size int
	// vector emits one of them, which the caller may overwrite. They must be asked for in order.
	vector func(i int) vector
}

// elementLoop emits a loop over operands with elements of the given sizes.
func elementLoop(name string, f func(operands ...series) series, sizes ...int) {
	function(name, "(dst, a, b, c *byte, n int) int")
	dst, left := get(parameter("dst"), "R2"), get(parameter("n"), "R6")
	emit("AND $~%d, %s", vectorBytes-1, left)
	emit("MOVD %s, %s", left, parameter("ret"))
	pointers, operands := []register{"R3", "R4", "R5"}, make([]series, len(sizes))
	for k, size := range sizes {
		get(parameter("abc"[k:k+1]), pointers[k])
		operands[k] = series{size, func(i int) vector { return load(vectorBytes, at(pointers[k], i*vectorBytes)) }}
	}
	consume(left, vectorBytes, func() {
		result := f(operands...)
		for i := range result.size {
			store(result.vector(i), vectorBytes, at(dst, i*vectorBytes))
		}
		advance(dst, result.size*vectorBytes)
		for k, size := range sizes {
			advance(pointers[k], size*vectorBytes)
		}
	})
	emit("RET")
}

// A family is an instruction for lanes of any size.
type family struct {
	mnemonic string
	opcode   uint32
	sources  int
	// Of the size field, an instruction for floats has only the lower bit.
	floats bool
}

var (
	anyAdd, anySub, anyMul = family{"add", 0x4e208400, 2, false}, family{"sub", 0x6e208400, 2, false}, family{"mul", 0x4e209c00, 2, false}
	anyAbs, anyNeg         = family{"abs", 0x4e20b800, 1, false}, family{"neg", 0x6e20b800, 1, false}
	anySmax, anySmin       = family{"smax", 0x4e206400, 2, false}, family{"smin", 0x4e206c00, 2, false}
	anyUmax, anyUmin       = family{"umax", 0x6e206400, 2, false}, family{"umin", 0x6e206c00, 2, false}
	anyCmeq, anyCmtst      = family{"cmeq", 0x6e208c00, 2, false}, family{"cmtst", 0x4e208c00, 2, false}
	anyCmgt, anyCmge       = family{"cmgt", 0x4e203400, 2, false}, family{"cmge", 0x4e203c00, 2, false}
	anyCmhi, anyCmhs       = family{"cmhi", 0x6e203400, 2, false}, family{"cmhs", 0x6e203c00, 2, false}
	anyUzp1                = family{"uzp1", 0x4e001800, 2, false}

	anyFadd, anyFsub     = forFloats("fadd", fadd, 2), forFloats("fsub", fsub, 2)
	anyFmul, anyFdiv     = forFloats("fmul", fmul, 2), forFloats("fdiv", fdiv, 2)
	anyFmax, anyFmin     = forFloats("fmax", fmax, 2), forFloats("fmin", fmin, 2)
	anyFcmeq             = forFloats("fcmeq", fcmeq, 2)
	anyFcmgt, anyFcmge   = forFloats("fcmgt", fcmgt, 2), forFloats("fcmge", fcmge, 2)
	anyFabs, anyFsqrt    = forFloats("fabs", fabs, 1), forFloats("fsqrt", fsqrt, 1)
	anyScvtf, anyFcvtzs  = forFloats("scvtf", scvtf, 1), family{"fcvtzs", 0x4ea1b800, 1, true}
	anyFrintm, anyFrintp = family{"frintm", 0x4e219800, 1, true}, family{"frintp", 0x4ea18800, 1, true}

	mvn    = instruction{"mvn v%d.16b, v%d.16b", 0x6e205800}
	topBit = shift("VUSHR", "B16", 7)
	// These convert between float32 and float64, in the low and the high half of the former.
	toDoubles   = [2]instruction{{"fcvtl v%d.2d, v%d.2s", 0x0e617800}, {"fcvtl2 v%d.2d, v%d.4s", 0x4e617800}}
	fromDoubles = [2]instruction{{"fcvtn v%d.2s, v%d.2d", 0x0e616800}, {"fcvtn2 v%d.4s, v%d.2d", 0x4e616800}}
)

func forFloats(mnemonic string, i instruction, sources int) family {
	return family{mnemonic, i.opcode, sources, true}
}

// arrangement names the lanes of some size in so many bytes.
func arrangement(size, bytes int) string {
	return fmt.Sprintf("%d%c", bytes/size, "bhsd"[bits.TrailingZeros(uint(size))])
}

func (f family) sized(size int) instruction {
	field, operand := uint32(bits.TrailingZeros(uint(size))), " v%d."+arrangement(size, vectorBytes)
	if f.floats {
		field &= 1
	}
	return instruction{f.mnemonic + operand + strings.Repeat(","+operand, f.sources), f.opcode | field<<22}
}

// over applies the instruction to series of one size.
func (f family) over(operands ...series) series { return f.sized(operands[0].size).over(operands...) }

func (in instruction) over(operands ...series) series {
	return series{operands[0].size, func(i int) vector {
		sources := make([]vector, len(operands))
		for k, x := range operands {
			sources[k] = x.vector(i)
		}
		return in.of(sources...)
	}}
}

// narrowed keeps so many low bytes of each element.
func (x series) narrowed(size int) series {
	if x.size == size {
		return x
	}
	halve := anyUzp1.sized(x.size / 2)
	return series{x.size / 2, func(i int) vector { return halve.of(x.vector(2*i), x.vector(2*i+1)) }}.narrowed(size)
}

// doubled applies instructions for the low and the high half of each vector.
func (x series) doubled(halves [2]instruction) series {
	var whole vector
	return series{2 * x.size, func(i int) vector {
		if i%2 == 0 {
			whole = x.vector(i / 2)
		}
		return halves[i%2].of(whole)
	}}
}

func (x series) widened(size int, signed bool) series {
	if x.size == size {
		return x
	}
	mnemonic, opcode := "sxtl", uint32(0x0f00a400|x.size<<19)
	if !signed {
		mnemonic, opcode = "uxtl", opcode|1<<29
	}
	operands := " v%d." + arrangement(2*x.size, vectorBytes) + ", v%d."
	return x.doubled([2]instruction{
		{mnemonic + operands + arrangement(x.size, vectorBytes/2), opcode},
		{mnemonic + "2" + operands + arrangement(x.size, vectorBytes), opcode | 1<<30},
	}).widened(size, signed)
}

// bools takes masks.
func (x series) bools() series         { return topBit.over(x.narrowed(1)) }
func (x series) oppositeBools() series { return mvn.over(x.narrowed(1)).bools() }

// nonZero gives masks.
func (x series) nonZero() series {
	return series{x.size, func(i int) vector {
		v := x.vector(i)
		return anyCmtst.sized(x.size).of(v, v)
	}}
}

func elementLoops() {
	for name, in := range sorted(map[string]instruction{"and": and, "or": orr, "xor": eor}) {
		elementLoop(name+"Int8", in.over, 1, 1)
	}
	elementLoop("notInt8", mvn.over, 1)
	elementLoop("notBool", func(x ...series) series { return x[0].nonZero().oppositeBools() }, 1)
	arithmeticLoops("Int8", 1, map[string]family{"add": anyAdd, "sub": anySub, "max": anySmax, "min": anySmin})
	arithmeticLoops("Uint8", 1, map[string]family{"max": anyUmax, "min": anyUmin})
	arithmeticLoops("Int32", 4, map[string]family{"abs": anyAbs, "neg": anyNeg, "add": anyAdd, "sub": anySub, "mul": anyMul, "max": anySmax, "min": anySmin})
	arithmeticLoops("Int64", 8, map[string]family{"abs": anyAbs, "neg": anyNeg, "add": anyAdd, "sub": anySub})
	arithmeticLoops("Float32", 4, map[string]family{"abs": anyFabs, "floor": anyFrintm, "ceil": anyFrintp})
	arithmeticLoops("Float64", 8, map[string]family{"sqrt": anyFsqrt, "add": anyFadd, "sub": anyFsub, "mul": anyFmul, "div": anyFdiv, "max": anyFmax, "min": anyFmin})
	for name, insert := range sorted(map[string]instruction{"max": bif, "min": bit}) {
		elementLoop(name+"Int64", func(x ...series) series {
			return series{8, func(i int) vector {
				a, b := x[0].vector(i), x[1].vector(i)
				return insert.onto(a, b, anyCmgt.sized(8).of(a, b))
			}}
		}, 8, 8)
	}
	orderLoops("Uint8", 1, anyCmhi, anyCmhs)
	for _, size := range []int{1, 4, 8} {
		comparisonLoops(fmt.Sprint("Int", 8*size), size, anyCmeq, anyCmgt, anyCmge)
	}
	for _, size := range []int{4, 8} {
		comparisonLoops(fmt.Sprint("Float", 8*size), size, anyFcmeq, anyFcmgt, anyFcmge)
	}
	for _, size := range []int{1, 2, 4, 8} {
		elementLoop(fmt.Sprint("where", size), func(x ...series) series {
			condition := x[0].nonZero().widened(size, true)
			return series{size, func(i int) vector { return bif.onto(x[1].vector(i), x[2].vector(i), condition.vector(i)) }}
		}, 1, size, size)
	}
	conversionLoops()
}

// sorted keeps the output the same from run to run.
func sorted[T any](m map[string]T) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for _, name := range slices.Sorted(maps.Keys(m)) {
			if !yield(name, m[name]) {
				return
			}
		}
	}
}

func arithmeticLoops(typeName string, size int, functions map[string]family) {
	for name, f := range sorted(functions) {
		elementLoop(name+typeName, f.over, slices.Repeat([]int{size}, f.sources)...)
	}
}

func orderLoops(typeName string, size int, greater, atLeast family) {
	elementLoop("less"+typeName, func(x ...series) series { return greater.over(x[1], x[0]).bools() }, size, size)
	elementLoop("lessOrEqual"+typeName, func(x ...series) series { return atLeast.over(x[1], x[0]).bools() }, size, size)
}

func comparisonLoops(typeName string, size int, equal, greater, atLeast family) {
	elementLoop("equal"+typeName, func(x ...series) series { return equal.over(x...).bools() }, size, size)
	elementLoop("notEqual"+typeName, func(x ...series) series { return equal.over(x...).oppositeBools() }, size, size)
	orderLoops(typeName, size, greater, atLeast)
}

func conversionLoops() {
	convert := func(name string, size int, f func(series) series) {
		elementLoop(name, func(x ...series) series { return f(x[0]) }, size)
	}
	toBool := func(x series) series { return x.nonZero().bools() }
	convert("uint8ToBool", 1, toBool)
	convert("uint8ToInt32", 1, func(x series) series { return x.widened(4, false) })
	convert("uint8ToInt64", 1, func(x series) series { return x.widened(8, false) })
	convert("int8ToInt32", 1, func(x series) series { return x.widened(4, true) })
	convert("int32ToBool", 4, toBool)
	convert("int32ToInt8", 4, func(x series) series { return x.narrowed(1) })
	convert("int32ToInt64", 4, func(x series) series { return x.widened(8, true) })
	convert("int32ToFloat32", 4, func(x series) series { return anyScvtf.over(x) })
	convert("int32ToFloat64", 4, func(x series) series { return anyScvtf.over(x.widened(8, true)) })
	convert("int64ToBool", 8, toBool)
	convert("int64ToInt32", 8, func(x series) series { return x.narrowed(4) })
	convert("int64ToFloat64", 8, func(x series) series { return anyScvtf.over(x) })
	convert("float32ToBool", 4, func(x series) series { return toBool(anyFabs.over(x)) })
	// Like the plain code, these go by way of int64.
	for _, size := range []int{1, 4, 8} {
		convert(fmt.Sprint("float32ToInt", 8*size), 4, func(x series) series { return anyFcvtzs.over(x.doubled(toDoubles)).narrowed(size) })
	}
	convert("float32ToFloat64", 4, func(x series) series { return x.doubled(toDoubles) })
	convert("float64ToFloat32", 8, func(x series) series {
		return series{4, func(i int) vector { return fromDoubles[1].onto(fromDoubles[0].of(x.vector(2*i)), x.vector(2*i+1)) }}
	})
}
