// Package raw reinterprets memory as slices of plain numbers, without copying.
package raw

import "unsafe"

// As views b as elements of T, which must hold no pointers.
func As[T any](b []byte) []T {
	n := len(b) / int(unsafe.Sizeof(*new(T)))
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), n)
}

// Bytes views s, whose elements must hold no pointers, as bytes.
func Bytes[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(*new(T))))
}

// CacheLine is the alignment that Aligned gives.
const CacheLine = 64

const hugePage = 2 << 20

// Aligned returns n zero bytes that start on a cache line.
func Aligned(n int) []byte {
	b := make([]byte, n+CacheLine-1)
	if n >= hugePage {
		preferHugePages(b)
	}
	return align(b, n)
}

// Untouched is Aligned for bytes that may long stay unused. Their pages take no memory until they are written.
func Untouched(n int) []byte {
	b := make([]byte, n+CacheLine-1)
	Release(b)
	return align(b, n)
}

func align(b []byte, n int) []byte {
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(b))) % CacheLine)
	return b[skip : skip+n : skip+n]
}
