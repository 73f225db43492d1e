package main

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
)

var narrowDotProduct = regexp.MustCompile(`VPDPBUSD +Y(\d+), Y(\d+), Y(\d+)`)

// encodeAVXVNNI spells out VPDPBUSD in AVX2 code, since Go's assembler has only the form that needs AVX-512.
func encodeAVXVNNI(assembly []byte) []byte {
	separator := []byte("TEXT ·")
	functions := bytes.Split(assembly, separator)
	for i, text := range functions {
		if avx2Function.Match(text) {
			functions[i] = narrowDotProduct.ReplaceAllFunc(text, encodeDotProduct)
		}
	}
	return bytes.Join(functions, separator)
}

// encodeDotProduct gives VEX.256.66.0F38.W0 50 /r, whose prefix holds its parts of register numbers inverted.
func encodeDotProduct(instruction []byte) []byte {
	var registers [3]int
	for i, digits := range narrowDotProduct.FindSubmatch(instruction)[1:] {
		registers[i], _ = strconv.Atoi(string(digits)) // the pattern has only digits
	}
	signed, unsigned, sum := registers[0], registers[1], registers[2]
	highBits := 0xe2 ^ sum>>3<<7 ^ signed>>3<<5
	secondSource := 0x7d ^ unsigned<<3
	operands := 0xc0 | sum&7<<3 | signed&7
	return fmt.Appendf(nil, "LONG $0x50%02x%02xc4; BYTE $0x%02x // %s", secondSource, highBits, operands, instruction)
}
