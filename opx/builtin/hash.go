package builtin

import (
	"math/bits"

	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

func init() { registerMetered(runMurmurHash3) }

func runMurmurHash3(m *meter, op *ops.MurmurHash3) error {
	x, dtype := m.input(0), tensor.Uint32
	if op.Signed {
		dtype = tensor.Int32
	}
	result := m.zeros(dtype, x.Shape()...)
	hashes := raw.As[uint32](result.Bytes())
	if x.DType() == tensor.String {
		for i, text := range m.texts(x) {
			hashes[i] = murmur3(m, text, op.Seed)
		}
	} else {
		size := x.DType().Size()
		for i := range hashes {
			hashes[i] = murmur3(m, x.Bytes()[i*size:][:size], op.Seed)
		}
	}
	m.Out[0] = result
	return nil
}

// murmur3 is the x86_32 variant of Austin Appleby's MurmurHash3.
func murmur3[Key string | []byte](m *meter, key Key, seed uint32) uint32 {
	scrambled := func(word uint32) uint32 { return bits.RotateLeft32(word*0xcc9e2d51, 15) * 0x1b873593 }
	hash, length := seed, uint32(len(key))
	for ; len(key) >= 4; key = key[4:] {
		m.Tick(4)
		hash ^= scrambled(uint32(key[0]) | uint32(key[1])<<8 | uint32(key[2])<<16 | uint32(key[3])<<24)
		hash = bits.RotateLeft32(hash, 13)*5 + 0xe6546b64
	}
	var tail uint32
	for i := range len(key) {
		tail |= uint32(key[i]) << (8 * i)
	}
	hash ^= scrambled(tail) ^ length
	hash = (hash ^ hash>>16) * 0x85ebca6b
	hash = (hash ^ hash>>13) * 0xc2b2ae35
	return hash ^ hash>>16
}
