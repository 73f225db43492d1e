//go:build !purego

package kernel

import (
	"flag"
	"testing"

	"github.com/stretchr/testify/require"
)

var needsVNNI = flag.Bool("vnni", false, "fail unless the tests run the kernels for AVX-512 and VNNI")

// TestProcessorHasVNNI keeps a run under an emulator from passing on the AVX2 kernels.
func TestProcessorHasVNNI(t *testing.T) {
	if !*needsVNNI {
		t.Skip("-vnni is not given")
	}
	require.True(t, useAVX512 && useVNNI)
}

// TestWithoutAVX2 takes the path of a processor that lacks it.
func TestWithoutAVX2(t *testing.T) {
	defer func(was bool) { useSIMD = was }(useSIMD)
	useSIMD = false
	for name, test := range map[string]func(*testing.T){
		"Gemm": TestGemmAroundTiles, "Conv": TestConvAcrossBlocks, "Pools": TestPools, "Activations": TestActivationsInPlace,
		"Binary": TestBinary, "Reductions": TestReductionsAndAxpy, "Softmax": TestSoftmax, "Norms": TestNorms,
		"HalfPrecision": TestHalfPrecision, "Copy": TestCopyStrided, "Sparse": TestSparseRuns,
		"IntegerGemm": TestIntegerGemm, "BlockwiseGemm": TestBlockwiseGemm, "PackedGemm": TestPackedGemm, "Quantizing": TestQuantizingConversions,
		"DotRows": TestDotRows, "MixRows": TestMixRows, "ExpRows": TestExpRows, "Rotate": TestRotate,
	} {
		t.Run(name, test)
	}
}

// TestBlocksWithoutVNNI takes the path of a processor that lacks both forms of VPDPBUSD.
func TestBlocksWithoutVNNI(t *testing.T) {
	defer func(wide, narrow bool) { useVNNI, useDottedAVX2 = wide, narrow }(useVNNI, useDottedAVX2)
	useVNNI, useDottedAVX2 = false, false
	t.Run("random", TestPackedGemm)
	t.Run("extremes", TestPackedGemmIsExactAtTheExtremes)
}
