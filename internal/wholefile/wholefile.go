// Package wholefile writes files that appear whole or not at all, without holding them in memory.
package wholefile

import (
	"bufio"
	"cmp"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"

	"github.com/pkg/errors"
)

// Write fills a file beside path, and renames it over path once it is on disk. A file that it replaces keeps its
// permissions. What is no regular file, such as /dev/null, is written as it is.
func Write(path string, fill func(io.Writer) error) error {
	file, err := create(path)
	if err != nil {
		return describe(path, err)
	}
	buffered := bufio.NewWriter(file)
	if err = fill(buffered); err == nil {
		err = buffered.Flush()
	}
	if file.Name() == path {
		return describe(path, cmp.Or(err, file.Close()))
	}
	if err = cmp.Or(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // The first error is the one to report.
		return describe(path, err)
	}
	syncFolder(filepath.Dir(path))
	return nil
}

// syncFolder has a rename outlast a loss of power before the next is made. Not every system can.
func syncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_ = cmp.Or(folder.Sync(), folder.Close())
	}
}

// Check fails if Write would, for a reason that can be known beforehand. It leaves nothing behind.
func Check(path string) error {
	if IsDevice(path) {
		return nil
	}
	file, err := create(path)
	if err == nil {
		err = cmp.Or(file.Close(), os.Remove(file.Name()))
	}
	return describe(path, err)
}

// IsDevice reports whether path is there, and is neither a regular file nor a folder.
func IsDevice(path string) bool {
	old, err := os.Stat(path)
	return err == nil && !old.Mode().IsRegular() && !old.IsDir()
}

func create(path string) (*os.File, error) {
	if IsDevice(path) {
		return os.OpenFile(path, os.O_WRONLY, 0)
	}
	old, err := os.Stat(path)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case err == nil && old.IsDir():
		return nil, errors.New("it is a folder")
	}
	folder, name := filepath.Split(path)
	if name == "" {
		return nil, errors.New("it names no file")
	}
	file, err := os.OpenFile(folder+".inlay-"+strconv.FormatUint(rand.Uint64(), 36), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil && old != nil {
		_ = file.Chmod(old.Mode().Perm()) // Some file systems have no permissions.
	}
	return file, err
}

// describe leaves out the name of the temporary file.
func describe(path string, err error) error {
	if cause, ok := err.(*fs.PathError); ok {
		err = cause.Err
	}
	return errors.WithMessagef(err, "cannot write %s", path)
}
