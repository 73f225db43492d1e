//go:build !purego

package kernel

import "testing"

// TestIntegerGemmWithoutDotProduct takes the path of a processor that lacks SDOT.
func TestIntegerGemmWithoutDotProduct(t *testing.T) {
	defer func(was bool) { useDotProduct = was }(useDotProduct)
	useDotProduct = false
	TestIntegerGemm(t)
}
