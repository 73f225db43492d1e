// Package mapfile gives the contents of a file as read-only memory: mapped
// where the system can, and read elsewhere.
package mapfile

import (
	"math"
	"os"

	"github.com/pkg/errors"
)

// File is the contents of a file.
type File struct {
	// Data must not be written, nor read after Close.
	Data []byte
}

// Open maps a regular file.
func Open(path string) (*File, error) {
	// Opening a named pipe would block, so look first.
	stat, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !stat.Mode().IsRegular():
		return nil, errors.Errorf("%s is not a regular file", path)
	case stat.Size() > math.MaxInt:
		return nil, errors.Errorf("%s is too large for this machine", path)
	case stat.Size() == 0:
		return &File{}, nil
	}
	data, err := load(path, int(stat.Size()))
	if err != nil {
		return nil, err
	}
	return &File{Data: data}, nil
}

// Close frees the memory. Closing twice is harmless.
func (f *File) Close() error {
	data := f.Data
	f.Data = nil
	if data == nil {
		return nil
	}
	return unload(data)
}
