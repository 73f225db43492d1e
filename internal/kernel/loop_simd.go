//go:build (amd64 || arm64) && !purego

package kernel

import "unsafe"

func (l *Loop) run(dst, a, b, c []byte, n int) int {
	if !useSIMD {
		return 0
	}
	return l.simd(unsafe.SliceData(dst), unsafe.SliceData(a), unsafe.SliceData(b), unsafe.SliceData(c), min(n, burst))
}
