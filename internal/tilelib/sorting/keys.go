package sorting

import (
	"encoding/binary"

	"github.com/inlay/inlay/tensor"
)

var infinities = map[tensor.DType]uint64{
	tensor.Float16: 0x7c00, tensor.BFloat16: 0x7f80, tensor.Float32: 0xff << 23, tensor.Float64: 0x7ff << 52,
}

// A keyer maps numbers to words of as many bits, in the same order. The two zeros are equal, and so are all NaNs, which are greatest.
type keyer struct {
	// part is the type of a number, or of half of a complex one.
	part tensor.DType
	// infinity is 0 for integers. flip has the bits to invert at the end.
	sign, infinity, flip uint64
}

func newKeyer(dtype tensor.DType, descending bool) *keyer {
	k := &keyer{part: dtype}
	switch dtype {
	case tensor.Complex64:
		k.part = tensor.Float32
	case tensor.Complex128:
		k.part = tensor.Float64
	}
	k.sign, k.infinity = 1<<(8*k.part.Size()-1), infinities[k.part]
	if k.infinity == 0 && k.part.IsSigned() {
		k.flip = k.sign
	}
	if descending {
		k.flip ^= k.sign | (k.sign - 1)
	}
	return k
}

// key has no jump on the sign, which could not be predicted.
func (k *keyer) key(word uint64) uint64 {
	if k.infinity == 0 {
		return word ^ k.flip
	}
	magnitude := word &^ k.sign
	key := k.sign + magnitude
	if word != magnitude {
		key = k.sign - magnitude
	}
	if magnitude > k.infinity {
		key = k.sign + k.infinity + 1
	}
	return key ^ k.flip
}

func wordOf(element []byte) uint64 {
	switch len(element) {
	case 1:
		return uint64(element[0])
	case 2:
		return uint64(binary.LittleEndian.Uint16(element))
	case 4:
		return uint64(binary.LittleEndian.Uint32(element))
	}
	return binary.LittleEndian.Uint64(element)
}
