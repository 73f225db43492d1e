//go:build unix

package mapfile

import (
	"os"
	"unsafe"

	"github.com/pkg/errors"
	"golang.org/x/sys/unix"

	"github.com/inlay/inlay/internal/intmath"
)

const canMap = true

func mapWhole(path string, size int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
	return data, errors.WithMessagef(err, "mapping %s", path)
}

func unmap(data []byte) error { return unix.Munmap(data) }

// Release lets the system take back the whole pages of part, if it lies in f.
// They stay readable: a later read brings them in from the file again.
func (f *File) Release(part []byte) {
	offset := uintptr(unsafe.Pointer(unsafe.SliceData(part))) - uintptr(unsafe.Pointer(unsafe.SliceData(f.Data)))
	if f.mapped == nil || offset >= uintptr(len(f.Data)) {
		return
	}
	page := os.Getpagesize()
	start, end := intmath.RoundUp(int(offset), page), (int(offset)+len(part))/page*page
	if start < end {
		_ = unix.Madvise(f.Data[start:end], unix.MADV_DONTNEED) // advice may be declined
	}
}
