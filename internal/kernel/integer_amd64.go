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

// hasBlockKernels says whether dottedBlock and requantizeTaps may be called.
func hasBlockKernels() bool { return useSIMD && useVNNI }

func dottedBlock(t *integerPanelArgs, f *finishArgs) { dottedBlockSIMD(t, f) }
func requantizeTaps(t *tapsArgs, f *finishArgs)      { requantizeTapsSIMD(t, f) }

func integerPanelSIMD(t *integerPanelArgs, method integerMethod) {
	switch {
	case method == widened:
		widenedPanelSIMD(t)
	case t.secondGroup > 0 && t.chunk > 1:
		chunkedGroupsSIMD(t)
	case t.secondGroup > 0:
		pairedGroupsSIMD(t)
	case t.chunk > 1:
		chunkedPanelSIMD(t)
	default:
		pairedPanelSIMD(t)
	}
}
