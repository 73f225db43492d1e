//go:build !purego

package kernel

import "testing"

// TestIntegerKernelsWithoutVNNI takes the path of a processor that has AVX-512 but lacks it.
func TestIntegerKernelsWithoutVNNI(t *testing.T) {
	if !useVNNI {
		t.Skip("the other tests take this path")
	}
	defer func() { useVNNI = true }()
	useVNNI = false
	TestIntegerGemm(t)
	TestIntegerGemmAtTheBoundsOfChunks(t)
	TestIntegerDepthwise(t)
}
