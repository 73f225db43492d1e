package picture

import (
	"encoding/binary"
	"image"
	"io"

	"golang.org/x/image/tiff"
)

// TIFFField returns a field of the first image that is one number of up to 16 bits, or 0 if there is none.
func TIFFField(file io.ReaderAt, tag uint16) uint16 {
	var entry [12]byte
	read := func(offset int64, bytes int) bool {
		n, _ := file.ReadAt(entry[:bytes], offset)
		return n == bytes
	}
	if !read(0, 8) {
		return 0
	}
	var order binary.ByteOrder = binary.LittleEndian
	if entry[0] == 'M' {
		order = binary.BigEndian
	}
	directory := int64(order.Uint32(entry[4:]))
	if !read(directory, 2) {
		return 0
	}
	for i := range int64(order.Uint16(entry[:])) {
		if read(directory+2+i*int64(len(entry)), len(entry)) && order.Uint16(entry[:]) == tag {
			const long = 4
			if order.Uint16(entry[2:]) == long {
				return uint16(order.Uint32(entry[8:]))
			}
			return order.Uint16(entry[8:])
		}
	}
	return 0
}

// decodeTIFF corrects or refuses what package tiff misreads. It takes a [reader].
func decodeTIFF(r io.Reader) (image.Image, error) {
	const (
		compressionTag, group3, group4 = 259, 3, 4
		photometricTag, blackIsZero    = 262, 1
		fillOrderTag, lowBitFirst      = 266, 2
	)
	file := r.(io.ReaderAt)
	compression := TIFFField(file, compressionTag)
	fax := compression == group3 || compression == group4
	if !fax && TIFFField(file, fillOrderTag) == lowBitFirst {
		return nil, tiff.UnsupportedError("reversed fill order")
	}
	m, err := tiff.Decode(r)
	if gray, ok := m.(*image.Gray); ok && fax && TIFFField(file, photometricTag) == blackIsZero {
		// A fax's "white" runs are zeros, which the package shows as white even here.
		for i, level := range gray.Pix {
			gray.Pix[i] = ^level
		}
	}
	return m, err
}

// tiffBytes allows for a strip or tile that inflates to 8 bytes a pixel in a buffer that doubles, and for the tables of offsets.
func tiffBytes(file []byte, c image.Config) int64 {
	const largestSpareTile = 1024 * 1024
	pixels := paddedPixels(c, 16)
	return pixels*pixelBytes(c) + 16*max(pixels, largestSpareTile) + 16*int64(len(file))
}

// tiffDamaged is never sure: the decoder calls many valid layouts malformed, such as separate planes.
func tiffDamaged(error) bool { return false }
