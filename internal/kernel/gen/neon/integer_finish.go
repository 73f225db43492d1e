package main

import "fmt"

const (
	// These count the columns before a strip, and the bytes of so many sums.
	firstColumn, stripOffset        register = "R4", "R5"
	columnsToDo, rowOut, rowOfTerms register = "R6", "R8", "R9"
)

var finishField = fieldOf("finishArgs")

// A strip is so many columns of a block of sums.
type strip int

func (s strip) vectors() int { return max(int(s)/lanes, 1) }
func (s strip) bytes() int   { return min(int(s), lanes) * floatBytes }

// eachStrip starts a function that finishes a block in strips of some widths.
func eachStrip(name string, widths []strip, body func(s strip)) {
	function(name, "(p *finishArgs)")
	get(parameter("p"), block)
	get("ZR", firstColumn)
	get(finishField("columns"), columnsToDo)
	for _, s := range widths {
		consume(columnsToDo, int(s), func() {
			emit("LSL $2, %s, %s", firstColumn, stripOffset)
			body(s)
			advance(firstColumn, int(s))
		})
	}
	emit("RET")
}

// hold loads the strip's part of an array, which has an entry for each column, into the registers from first on.
func (s strip) hold(name string, first vector) (registers []vector) {
	emit("ADD %s, %s, %s", stripOffset, block, pointer)
	for v := range s.vectors() {
		registers = append(registers, loadInto(first+vector(v), s.bytes(), fmt.Sprintf("(finishArgs_%s+%d)(%s)", name, v*vectorBytes, pointer)))
	}
	return registers
}

// eachRow points rowOfSums at each row of the strip, and rowOut at the result's, which starts at some offset.
func (s strip) eachRow(outOffset register, body func()) {
	addField(finishField("sums"), get(stripOffset, rowOfSums))
	addField(finishField("out"), get(outOffset, rowOut))
	repeat(rowCount, finishField("rows"), func() {
		body()
		advance(rowOfSums, sumRowBytes)
		addField(finishField("outStride"), rowOut)
	})
}

func (s strip) load(row register, v int) vector { return load(s.bytes(), at(row, v*vectorBytes)) }

func subtractZeros() {
	eachStrip("subtractZeros", []strip{panel, 1}, func(s strip) {
		zeros := s.hold("zero", 0)
		get(finishField("rowSums"), rowOfTerms)
		s.eachRow(stripOffset, func() {
			rowSum := broadcast(temporary(), at(rowOfTerms, 0))
			for v, zero := range zeros {
				store(mls.onto(s.load(rowOfSums, v), zero, rowSum), s.bytes(), at(rowOfSums, v*vectorBytes))
			}
			advance(rowOfTerms, 4)
		})
	})
}

func scaleSums() {
	eachStrip("scaleSums", []strip{panel, lanes, 1}, func(s strip) {
		start, scale, bias := s.hold("start", 0), s.hold("scale", 4), s.hold("bias", 8)
		addField(finishField("residual"), get(stripOffset, rowOfTerms))
		s.eachRow(stripOffset, func() {
			x := make([]vector, s.vectors())
			for v := range x {
				x[v] = fadd.of(fmul.of(scvtf.of(iadd.of(s.load(rowOfSums, v), start[v])), scale[v]), bias[v])
			}
			unless(isZero("MOVD", finishField("residual")), func() {
				for v := range x {
					fadd.onto(x[v], x[v], s.load(rowOfTerms, v))
				}
				addField(finishField("residualStride"), rowOfTerms)
			})
			for v := range x {
				store(x[v], s.bytes(), at(rowOut, v*vectorBytes))
			}
		})
	})
}

func requantizeSums() {
	eachStrip("requantizeSums", []strip{panel, lanes, 1}, func(s strip) {
		e, start, scale, bias := newEncoder(), s.hold("start", 0), s.hold("scale", 4), s.hold("bias", 8)
		s.eachRow(firstColumn, func() {
			x := make([]vector, s.vectors())
			for v := range x {
				x[v] = fmla.onto(mov.of(bias[v]), scvtf.of(iadd.of(s.load(rowOfSums, v), start[v])), scale[v])
			}
			if codes := e.encode(x); s == 1 {
				emit("VST1 V%d.B[0], (%s)", codes, rowOut)
			} else {
				store(codes, int(s), at(rowOut, 0))
			}
		})
	})
}
