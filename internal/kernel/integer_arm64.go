//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

// useDotProduct says whether there is SDOT, which came with ARMv8.2. GODEBUG=cpu.asimddp=off clears it.
var useDotProduct = cpu.ARM64.HasASIMDDP

// dotsAreSigned says whether the dotted method takes a signed left operand.
const dotsAreSigned = true

func fastestIntegerMethod() integerMethod { return dotted }

func integerPanelSIMD(t *integerPanelArgs, _ integerMethod) {
	if useDotProduct {
		dottedPanelSIMD(t)
	} else {
		multipliedPanelSIMD(t)
	}
}
