package raw

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// preferHugePages asks for the whole pages of b to be backed by huge ones, which
// take far fewer faults to fill and misses to read. The kernel may decline.
func preferHugePages(b []byte) { advise(b, unix.MADV_HUGEPAGE) }

// Release gives the whole pages of b, whose contents are lost, back to the system.
// An idle process would otherwise keep them until its next collection, minutes later.
func Release(b []byte) { advise(b, unix.MADV_DONTNEED) }

// Populate takes the page faults of b, which is about to be filled, in one call. That saves a third of their time.
func Populate(b []byte) {
	const worthACall = 64 << 10
	if len(b) >= worthACall {
		advise(b, unix.MADV_POPULATE_WRITE)
	}
}

func advise(b []byte, advice int) {
	page := os.Getpagesize()
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(b))) % uintptr(page))
	if n := (len(b) - skip) / page * page; n > 0 {
		_ = unix.Madvise(b[skip:skip+n], advice)
	}
}
