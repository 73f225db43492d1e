// Package mapfile gives the contents of a file as read-only memory: mapped
// where the system can, and read elsewhere.
package mapfile

import (
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/pkg/errors"
)

// File is the contents of a file.
type File struct {
	// Data must not be written, nor read after Close.
	Data []byte

	// mapped describes the file at path when it was mapped. It is nil if the file was read.
	mapped fs.FileInfo
	path   string
}

// leastMapped is the size below which a file is read, since it would cost more to watch for changes than to copy.
const leastMapped = 256 << 10

// Open maps a regular file, unless it is small.
func Open(path string) (*File, error) { return open(path, canMap) }

// Read reads a regular file, which may then change.
func Read(path string) (*File, error) { return open(path, false) }

func open(path string, mayMap bool) (*File, error) {
	// Opening a named pipe would block, so look first.
	stat, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !stat.Mode().IsRegular():
		return nil, errors.Errorf("%s is not a regular file", path)
	case stat.Size() > math.MaxInt:
		return nil, errors.Errorf("%s is too large for this machine", path)
	}
	f := &File{mapped: stat}
	if f.path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	if mayMap && stat.Size() >= leastMapped {
		f.Data, err = mapWhole(path, int(stat.Size()))
		return f, err
	}
	if f.Data, err = os.ReadFile(path); err != nil {
		return nil, err
	}
	err = f.Check()
	f.mapped = nil
	return f, err
}

// Check fails if a mapped file has been written to, so that Data may hold anything, and
// reading it may fault. To remove the file, or to rename another over it, does no harm.
func (f *File) Check() error {
	if f.mapped == nil {
		return nil
	}
	now, err := os.Stat(f.path)
	if err == nil && os.SameFile(now, f.mapped) && (now.Size() != f.mapped.Size() || !now.ModTime().Equal(f.mapped.ModTime())) {
		return errors.Errorf("%s has been overwritten or touched while in use: open it again, and next time rename a new file over it, or open it without mapping", f.path)
	}
	return nil
}

// Close frees the memory. Closing twice is harmless.
func (f *File) Close() error {
	data := f.Data
	f.Data = nil
	if data == nil || f.mapped == nil {
		return nil
	}
	return unmap(data)
}
