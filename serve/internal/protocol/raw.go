package protocol

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/tensor"
)

// lengthBytes is the size of the length that comes before each element of BYTES.
const lengthBytes = 4

// fromRaw copies the data, which in a body need not be aligned.
func (l layout) fromRaw(data []byte) (*tensor.Tensor, error) {
	if l.dtype == tensor.String {
		return l.stringsFromRaw(data)
	}
	if l.dtype == tensor.Bool && slices.ContainsFunc(data, func(b byte) bool { return b > 1 }) {
		return nil, errors.New("a byte of BOOL must be 0 or 1")
	}
	return tensor.FromBytes(l.dtype, bytes.Clone(data), l.shape...)
}

func (l layout) stringsFromRaw(data []byte) (*tensor.Tensor, error) {
	texts := make([]string, 0, min(l.elements, len(data)/lengthBytes))
	for len(data) > 0 {
		if len(texts) == l.elements {
			return nil, errors.Errorf("the shape %v holds %d elements, but the data has more", l.shape, l.elements)
		}
		if len(data) < lengthBytes || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-lengthBytes) {
			return nil, errors.Errorf("element %d runs past the end of the data: each is a length of 4 bytes, and then its content", len(texts))
		}
		end := lengthBytes + int(binary.LittleEndian.Uint32(data))
		texts = append(texts, string(data[lengthBytes:end]))
		data = data[end:]
	}
	return tensor.New(texts, l.shape...)
}

// rawOf shares the memory of a tensor of numbers.
func rawOf(t *tensor.Tensor) []byte {
	texts, err := tensor.Data[string](t)
	if err != nil {
		return t.Bytes()
	}
	var data []byte
	for _, text := range texts {
		data = binary.LittleEndian.AppendUint32(data, uint32(len(text)))
		data = append(data, text...)
	}
	return data
}
