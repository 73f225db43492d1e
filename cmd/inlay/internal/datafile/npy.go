package datafile

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/internal/suggest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// numpyTypes holds NumPy's codes for the types of fixed size.
var numpyTypes = map[string]tensor.DType{
	"b1": tensor.Bool,
	"i1": tensor.Int8, "i2": tensor.Int16, "i4": tensor.Int32, "i8": tensor.Int64,
	"u1": tensor.Uint8, "u2": tensor.Uint16, "u4": tensor.Uint32, "u8": tensor.Uint64,
	"f2": tensor.Float16, "f4": tensor.Float32, "f8": tensor.Float64,
	"c8": tensor.Complex64, "c16": tensor.Complex128,
}

func (r *reader) npy(data []byte, info *ir.Info) (*tensor.Tensor, error) {
	t, err := decodeNPY(data)
	if err != nil {
		return nil, err
	}
	if t, err = r.convert(t, info.DType); err != nil {
		return nil, err
	}
	return r.reshape(t, info)
}

// deflateRatio is the most that the DEFLATE format can expand a byte to.
const deflateRatio = 1032

// DecodeArchive reads the members of a .npz file that are named like the wants, each as [Decode] would.
func DecodeArchive(name string, data []byte, wants []Want) (values []tensor.Value, notes []string, err error) {
	_, members, err := openArchive(data)
	if err != nil {
		return nil, nil, errors.Wrap(err, name)
	}
	for _, want := range wants {
		if !slices.Contains(members, want.Name) {
			return nil, nil, errors.Errorf("%s has no member %q%s", name, want.Name, suggest.Among(want.Name, members))
		}
	}
	for _, want := range wants {
		r := newReader(want, Media{})
		value, err := oneTensor((*reader).npz)(r, data)
		if err != nil {
			return nil, nil, errors.Wrap(err, name)
		}
		values = append(values, value)
		for _, note := range r.notes {
			notes = append(notes, fmt.Sprintf("%s: member %q: %s", name, want.Name, note))
		}
	}
	return values, notes, nil
}

// openArchive also returns the names of its members.
func openArchive(data []byte) (*zip.Reader, []string, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, nil, errors.Wrap(err, "not a NumPy archive")
	}
	names := make([]string, len(archive.File))
	for i, file := range archive.File {
		names[i] = strings.TrimSuffix(file.Name, ".npy")
	}
	return archive, names, nil
}

func (r *reader) npz(data []byte, info *ir.Info) (*tensor.Tensor, error) {
	archive, names, err := openArchive(data)
	if err != nil {
		return nil, err
	}
	name, err := r.member(names)
	if err != nil {
		return nil, err
	}
	file := archive.File[slices.Index(names, name)]
	if file.UncompressedSize64 > deflateRatio*uint64(len(data)) {
		return nil, errors.Errorf("member %q claims %d bytes, more than the file can hold", name, file.UncompressedSize64)
	}
	if data, err = unzip(file); err != nil {
		return nil, errors.Wrapf(err, "member %q", name)
	}
	t, err := r.npy(data, info)
	return t, errors.Wrapf(err, "member %q", name)
}

func unzip(file *zip.File) ([]byte, error) {
	contents, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer contents.Close()
	return io.ReadAll(contents)
}

// member chooses, among the names in a file, the input's or else the only one.
func (r *reader) member(names []string) (string, error) {
	if slices.Contains(names, r.name) {
		return r.name, nil
	}
	if len(names) != 1 {
		return "", errors.Errorf("no member is named %q%s", r.name, suggest.Among(r.name, names))
	}
	r.notef("used the only member, %q", names[0])
	return names[0], nil
}

var typeDescription = regexp.MustCompile(`^([<>|=]?)([a-zA-Z])([1-9]\d{0,7})$`)

// decodeNPY takes the elements as bytes, which serves every type alike.
func decodeNPY(data []byte) (*tensor.Tensor, error) {
	header, body, err := readHeader(data)
	if err != nil {
		return nil, err
	}
	parts := typeDescription.FindStringSubmatch(header.descr)
	if parts == nil || numpyTypes[parts[2]+parts[3]] == tensor.Undefined && parts[2] != "U" && parts[2] != "S" {
		return nil, errors.Errorf("NumPy type %.60q is unsupported; save plain numbers or strings, with astype(float) or astype(str)", header.descr)
	}
	bigEndian, kind, shape := parts[1] == ">", parts[2], header.shape
	size, _ := strconv.Atoi(parts[3])
	word := size // the unit that has a byte order
	switch kind {
	case "U":
		size, word = 4*size, 4
	case "S":
		word = 1
	case "c":
		word = size / 2
	}
	if err := checkLength(shape, size, len(body)); err != nil {
		return nil, err
	}
	elements := raw.Aligned(len(body))
	if header.isFortran {
		transpose(elements, body, shape, size)
	} else {
		copy(elements, body)
	}
	if bigEndian {
		for w := range slices.Chunk(elements, word) {
			slices.Reverse(w)
		}
	}
	switch kind {
	case "U", "S":
		return tensor.New(paddedStrings(elements, size, kind == "U"), shape...)
	case "b":
		for i, b := range elements {
			elements[i] = min(b, 1)
		}
	}
	return tensor.FromBytes(numpyTypes[kind+parts[3]], elements, shape...)
}

func checkLength(shape []int, size, length int) error {
	if len(shape) > maxRank {
		return errors.New("the NumPy header has an impossible shape")
	}
	// A float cannot wrap around, and is exact for the length of any file.
	need := float64(size)
	for _, n := range shape {
		need *= float64(n)
	}
	if need != float64(length) {
		return errors.Errorf("shape %v takes %.0f bytes, but the file holds %d", shape, need, length)
	}
	return nil
}

// transpose copies elements of size bytes from column-major to row-major order.
func transpose(dst, src []byte, shape []int, size int) {
	var walk func(axis, offset, stride int)
	walk = func(axis, offset, stride int) {
		if axis == len(shape) {
			dst = dst[copy(dst, src[offset:offset+size]):]
			return
		}
		for i := 0; i < shape[axis] && len(dst) > 0; i++ {
			walk(axis+1, offset+i*stride, stride*shape[axis])
		}
	}
	walk(0, 0, size)
}

// paddedStrings splits strings of bytes or UTF-32, each padded with zeros to size bytes.
func paddedStrings(elements []byte, size int, utf32 bool) []string {
	values := make([]string, 0, len(elements)/size)
	for padded := range slices.Chunk(elements, size) {
		text := string(padded)
		if utf32 {
			text = string(raw.As[rune](padded))
		}
		values = append(values, strings.TrimRight(text, "\x00"))
	}
	return values
}
