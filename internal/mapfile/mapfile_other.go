//go:build !unix

package mapfile

import "errors"

const canMap = false

func mapWhole(string, int) ([]byte, error) { return nil, errors.ErrUnsupported }

func unmap([]byte) error { return nil }

// Release does nothing where files are read whole.
func (f *File) Release([]byte) {}
