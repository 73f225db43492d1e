package raw

import (
	"runtime"
	"unsafe"
)

// CanHold reports whether this processor can read elements of a size from b. A file puts
// them at any offset, at which 32-bit ARM, among others, faults on loading a float.
func CanHold(b []byte, size int) bool {
	switch runtime.GOARCH {
	case "amd64", "386", "arm64", "wasm":
		return true
	}
	return uintptr(unsafe.Pointer(unsafe.SliceData(b)))%uintptr(min(size, 8)) == 0
}
