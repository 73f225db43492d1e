//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

// lanes is the floats in a vector of the kernels that have one width.
const lanes = 8

var (
	// useSIMD also stands for F16C, which x/sys/cpu does not report but which is older than AVX2
	// and, like it and FMA, part of the x86-64-v3 level.
	useSIMD = cpu.X86.HasAVX2 && cpu.X86.HasFMA
	// useAVX512 stands for the x86-64-v4 level. GODEBUG=cpu.avx512f=off clears it.
	useAVX512 = useSIMD && cpu.X86.HasAVX512F && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL && cpu.X86.HasBMI2
)

// widestLanes is the floats in a vector of the kernels that have a form for each width.
func widestLanes() int {
	if useAVX512 {
		return 2 * lanes
	}
	return lanes
}
