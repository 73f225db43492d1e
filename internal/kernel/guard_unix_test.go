//go:build unix

package kernel

import (
	"os"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
)

// guarded returns n elements whose end, or else whose start, touches a page that faults.
func guarded[T any](t testing.TB, n int, atEnd bool) []T {
	page, size := os.Getpagesize(), n*int(unsafe.Sizeof(*new(T)))
	usable := intmath.CeilDiv(size, page) * page
	all, err := unix.Mmap(-1, 0, usable+2*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(all)) })
	require.NoError(t, unix.Mprotect(all[:page], unix.PROT_NONE))
	require.NoError(t, unix.Mprotect(all[page+usable:], unix.PROT_NONE))
	if atEnd {
		return raw.As[T](all[page+usable-size:][:size])
	}
	return raw.As[T](all[page:][:size])
}
