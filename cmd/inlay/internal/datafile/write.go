package datafile

import (
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/internal/wholefile"
	"github.com/inlay/inlay/tensor"
)

// WriteFile makes a file appear whole or not at all.
func WriteFile(path string, data []byte) error {
	return wholefile.Write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// WriteNPY writes t in NumPy's format. Types that NumPy lacks are widened to
// float32, int8 or uint8.
func WriteNPY(w io.Writer, t *tensor.Tensor) error {
	if len(t.Shape()) > maxRank {
		return errors.Errorf("NumPy allows %d dimensions, not %d", maxRank, len(t.Shape()))
	}
	code, body, err := numpyElements(t)
	if err != nil {
		return err
	}
	var shape strings.Builder
	for _, size := range t.Shape() {
		fmt.Fprintf(&shape, "%d,", size)
	}
	dictionary := fmt.Sprintf("{'descr': '<%s', 'fortran_order': False, 'shape': (%s), }", code, shape.String())
	if _, err := w.Write(numpyHeader(dictionary)); err != nil {
		return errors.WithStack(err)
	}
	_, err = w.Write(body)
	return errors.WithStack(err)
}

// numpyHeader frames a dictionary as version 1.0, padded so that the data is aligned.
func numpyHeader(dictionary string) []byte {
	const prefix, alignment = len(npyMagic) + 4, 64
	dictionary += strings.Repeat(" ", alignment-1-(prefix+len(dictionary))%alignment) + "\n"
	header := binary.LittleEndian.AppendUint16(append([]byte(npyMagic), 1, 0), uint16(len(dictionary)))
	return append(header, dictionary...)
}

func numpyElements(t *tensor.Tensor) (code string, body []byte, err error) {
	for code, dtype := range numpyTypes {
		if dtype == t.DType() {
			return code, t.Bytes(), nil
		}
	}
	switch dtype := t.DType(); {
	case dtype.IsFloat():
		wide, err := tensor.FromFloat64s(tensor.Float32, t.Float64s(), t.Len())
		if err != nil {
			return "", nil, err
		}
		return numpyElements(wide)
	case dtype.IsSigned():
		return "i1", t.Bytes(), nil
	case dtype.IsInteger():
		return "u1", t.Bytes(), nil
	}
	values, err := tensor.Data[string](t)
	width := 1
	for _, s := range values {
		width = max(width, utf8.RuneCountInString(s))
	}
	runes := make([]rune, width*len(values))
	for i, s := range values {
		copy(runes[i*width:], []rune(s))
	}
	return fmt.Sprint("U", width), raw.Bytes(runes), err
}
