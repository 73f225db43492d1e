//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

const lanes = 4

func widestLanes() int { return lanes }

// useDotProduct says whether there is SDOT, which came with ARMv8.2.
var useDotProduct = cpu.ARM64.HasASIMDDP

// useSIMD is false only in tests, since Go itself needs NEON.
var useSIMD = true

func integerPanelSIMD(t *integerPanelArgs) {
	if useDotProduct {
		integerPanelDotSIMD(t)
	} else {
		integerPanelWideningSIMD(t)
	}
}
