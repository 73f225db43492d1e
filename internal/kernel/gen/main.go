// Command gen writes the AVX2 and AVX-512 assembly of package kernel. Run it with go generate.
//
// Operands are in Go's order, with the destination last.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"

	. "github.com/mmcloughlin/avo/build"
)

func main() {
	ConstraintExpr("!purego")
	bothWidths(gemmTiles)
	bothWidths(gemmThin)
	halfProducts()
	bothWidths(fmaPeak)
	bothWidths(windows)
	bothWidths(depthwiseStrip)
	bothWidths(winograd)
	bothWidths(unaries)
	bothWidths(binaries)
	bothWidths(reductions)
	bothWidths(rows)
	conversions()
	columnKernels()
	blend()
	addAtMax()
	shortRows()
	attention()
	elementLoops()
	repeatRuns()
	copyRuns()
	transpose()
	lookups()
	quantized()
	sparse()
	Generate()
	if err := errors.Join(finish("out", finishAssembly), finish("stubs", withDispatchers)); err != nil {
		log.Fatal(err)
	}
}

// avo could only learn the types of argument blocks from a package that compiles already. So in
// signatures they go disguised as anonymous structs, and their offsets come from go_asm.h.
var (
	blockType     = regexp.MustCompile(`\*(\w+Args)`)
	disguisedType = regexp.MustCompile(`\*struct\s*\{\s*(\w+Args) byte\s*\}`)
)

// finish completes the file that avo has written for a flag.
func finish(flagName string, complete func([]byte) ([]byte, error)) error {
	path := flag.Lookup(flagName).Value.String()
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text = disguisedType.ReplaceAll(text, []byte("*$1"))
	text = bytes.Replace(text, []byte("#include"), []byte("#include \"go_asm.h\"\n#include"), 1)
	if text, err = complete(text); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o644)
}

func finishAssembly(assembly []byte) ([]byte, error) {
	return joinInstructions(encodeAVXVNNI(assembly)), checkRegisters(assembly)
}

var (
	// go vet reads RET and the lines that name arguments, and needs those as they are.
	plainInstructions = regexp.MustCompile(`(?m)(^\t[A-Z]\w* ([^\n/(]|\([^F])*\n){2,6}`)
	padding           = regexp.MustCompile(` +`)
)

// joinInstructions puts up to six on a line. Every line takes two bytes of each program's table of line numbers.
func joinInstructions(assembly []byte) []byte {
	return plainInstructions.ReplaceAllFunc(assembly, func(lines []byte) []byte {
		return bytes.ReplaceAll(padding.ReplaceAll(lines, []byte(" ")), []byte("\n\t"), []byte("; "))
	})
}

var (
	avx2Function   = regexp.MustCompile(`^\w+(SIMD|AVX2)\(`)
	avx512Register = regexp.MustCompile(`\b([XY](1[6-9]|[23]\d)|[ZK]\d+)\b`)
)

// checkRegisters refuses AVX2 code that uses a register of AVX-512, as avo does when it runs short.
func checkRegisters(assembly []byte) error {
	for text := range bytes.SplitSeq(assembly, []byte("TEXT ·")) {
		if name, register := avx2Function.Find(text), avx512Register.Find(text); name != nil && register != nil {
			return fmt.Errorf("%sSB) uses %s, which AVX2 lacks", name, register)
		}
	}
	return nil
}

// function starts a function. Its signature may point to the argument blocks of package kernel.
func function(name, signature string) {
	noteForm(name, signature)
	TEXT(name+isa.name, NOSPLIT, blockType.ReplaceAllString(signature, "*struct{$1 byte}"))
	Pragma("noescape")
	labels = 0
}

// framedFunction starts a function whose locals are too large for it to skip the check of the stack.
func framedFunction(name, signature string) {
	function(name, signature)
	Attributes(0)
}

// leave returns, sparing the SSE code of the caller the cost of dirty upper halves.
func leave() {
	VZEROUPPER()
	RET()
}
