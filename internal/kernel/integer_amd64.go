//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

// useVNNI says whether there is VPDPBUSD. GODEBUG=cpu.avx512vnni=off clears it, as does turning off AVX-512.
var useVNNI = useAVX512 && cpu.X86.HasAVX512VNNI

// dotsAreSigned says whether the dotted method takes a signed left operand.
const dotsAreSigned = false

func fastestIntegerMethod() integerMethod {
	if useVNNI {
		return dotted
	}
	return paired
}

func integerPanelSIMD(t *integerPanelArgs, method integerMethod) {
	switch method {
	case dotted:
		dottedPanelSIMD(t)
	case paired:
		if t.chunk > 1 {
			chunkedPanelSIMD(t)
		} else {
			pairedPanelSIMD(t)
		}
	case widened:
		widenedPanelSIMD(t)
	}
}
