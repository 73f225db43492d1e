package onnx

import (
	"cmp"
	"io/fs"
	"path"
	"path/filepath"
	"strconv"
	"unsafe"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/mapfile"
)

// externalData returns the size bytes that a tensor's external_data entries point at.
func (s *store) externalData(entries map[string]string, size int) (data []byte, err error) {
	location := entries["location"]
	file, err := s.externalFile(location)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.WithMessagef(err, "external data %q is missing, so copy it beside the model", location)
	}
	if err == nil {
		data, err = window(file, entries, uint64(size))
	}
	if err == nil {
		err = s.claim(file, size)
	}
	return data, errors.WithMessagef(err, "external data %q", location)
}

// claim counts what tensors take of a file beyond its size. Each may be packed or folded
// for free, so by overlapping they could otherwise fill memory from a small file.
func (s *store) claim(file []byte, size int) error {
	start := unsafe.SliceData(file)
	left := max(int64(len(file))-s.claimed[start], 0)
	if err := s.spend(int(max(int64(size)-left, 0))); err != nil {
		return errors.WithMessage(err, "its tensors overlap")
	}
	if s.claimed == nil {
		s.claimed = map[*byte]int64{}
	}
	s.claimed[start] += int64(size)
	return nil
}

func (s *store) externalFile(location string) ([]byte, error) {
	if !filepath.IsLocal(filepath.FromSlash(location)) {
		return nil, errOutside
	}
	location = path.Clean(location)
	if data, ok := s.files[location]; ok {
		return data, nil
	}
	data, err := s.external(location)
	if err != nil {
		return nil, err
	}
	if s.files == nil {
		s.files = map[string][]byte{}
	}
	s.files[location] = data
	return data, nil
}

func window(file []byte, entries map[string]string, size uint64) ([]byte, error) {
	offset, err := strconv.ParseUint(cmp.Or(entries["offset"], "0"), 10, 63)
	if err != nil {
		return nil, errors.Errorf("%q is not an offset", entries["offset"])
	}
	// Some writers give a length of 0 for one that they do not state.
	if length := cmp.Or(entries["length"], "0"); length != "0" && length != strconv.FormatUint(size, 10) {
		return nil, errors.Errorf("the length is %q, but the tensor takes %d bytes", length, size)
	}
	end := offset + size
	if end > uint64(len(file)) {
		return nil, errors.Errorf("the file is too short: it has %d bytes, and the tensor ends at %d", len(file), end)
	}
	return file[offset:end:end], nil
}

var errOutside = errors.New("the location is outside the model's folder")

// openBeside opens a file named relative to the model's path as it was given. In
// a Hugging Face cache both are links into one folder of blobs, so the file may
// lie under the folder of either the path or its target.
func (s *store) openBeside(model, location string, open func(string) (*mapfile.File, error)) ([]byte, error) {
	given, _ := filepath.Split(model)
	folder, err := realPath(given + ".")
	if err != nil {
		return nil, err
	}
	target, err := realPath(model)
	if err != nil {
		return nil, err
	}
	name, err := realPath(filepath.Join(folder, filepath.FromSlash(location)))
	if err != nil {
		return nil, err
	}
	if !under(folder, name) && !under(filepath.Dir(target), name) {
		return nil, errOutside
	}
	if s.mappings[name] == nil {
		file, err := open(name)
		if err != nil {
			return nil, err
		}
		s.filesMutex.Lock()
		s.mappings[name] = file
		s.filesMutex.Unlock()
	}
	return s.mappings[name].Data, nil
}

func realPath(name string) (string, error) {
	// Links come first because Abs would cancel "link/.." as text, and again after
	// it because the working directory may be reached through one.
	name, err := filepath.EvalSymlinks(name)
	if err != nil {
		return "", err
	}
	if name, err = filepath.Abs(name); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(name)
}

func under(folder, name string) bool {
	relative, err := filepath.Rel(folder, name)
	return err == nil && filepath.IsLocal(relative)
}

func readBeside(fsys fs.FS, model string) func(string) ([]byte, error) {
	return func(location string) ([]byte, error) { return fs.ReadFile(fsys, path.Join(path.Dir(model), location)) }
}

func noFolder(string) ([]byte, error) {
	return nil, errors.New("a model given as bytes has no folder to find it in: open the model by its path")
}
