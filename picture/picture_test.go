package picture_test

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/picture"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// exif has one field, as a 16-bit number of type 3 or a 32-bit one of type 4.
func exif(order binary.ByteOrder, fieldType, orientation uint16) []byte {
	data := []byte("II*\x00")
	if order == binary.BigEndian {
		data = []byte("MM\x00*")
	}
	var value any = []uint16{orientation, 0}
	if fieldType == 4 {
		value = uint32(orientation)
	}
	for _, part := range []any{uint32(8), []uint16{1, 274, fieldType}, uint32(1), value, uint32(0)} {
		data = must(binary.Append(data, order, part))
	}
	return data
}

var sixPixels = &image.Gray{Pix: []byte{1, 2, 3, 4, 5, 6}, Stride: 3, Rect: image.Rect(0, 0, 3, 2)}

// pngWith puts a chunk after the pixels.
func pngWith(name string, body []byte) []byte {
	var file bytes.Buffer
	must(0, png.Encode(&file, sixPixels))
	chunk := append([]byte(name), body...)
	chunk = binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(chunk))
	const endBytes = 12
	return slices.Insert(file.Bytes(), file.Len()-endBytes, append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), chunk...)...)
}

func jpegWith(prefix string, body []byte) []byte {
	var file bytes.Buffer
	must(0, jpeg.Encode(&file, sixPixels, nil))
	header := binary.BigEndian.AppendUint16([]byte{0xff, 0xe1}, uint16(2+len(prefix)+len(body)))
	return slices.Insert(file.Bytes(), 2, slices.Concat(header, []byte(prefix), body)...)
}

func deflated(text string) string {
	var data bytes.Buffer
	w := zlib.NewWriter(&data)
	must(w.Write([]byte(text)))
	must(0, w.Close())
	return data.String()
}

func TestEveryOrientation(t *testing.T) {
	for orientation, want := range [][]byte{
		0: {1, 2, 3, 4, 5, 6}, 1: {1, 2, 3, 4, 5, 6}, 2: {3, 2, 1, 6, 5, 4}, 3: {6, 5, 4, 3, 2, 1}, 4: {4, 5, 6, 1, 2, 3},
		5: {1, 4, 2, 5, 3, 6}, 6: {4, 1, 5, 2, 6, 3}, 7: {6, 3, 5, 2, 4, 1}, 8: {3, 6, 2, 5, 1, 4}, 9: {1, 2, 3, 4, 5, 6},
	} {
		m := must(picture.Decode(pngWith("eXIf", exif(binary.LittleEndian, 3, uint16(orientation)))))
		assert.Equal(t, want, m.(*image.Gray).Pix, "orientation %d", orientation)
		assert.Equal(t, orientation >= 5 && orientation <= 8, m.Bounds().Dx() == 2)
	}
}

func turnedFiles() map[string][]byte {
	const xmp = `<rdf:Description tiff:Orientation="6"/>`
	turned := exif(binary.BigEndian, 3, 6)
	return map[string][]byte{
		"JPEG":               jpegWith("Exif\x00\x00", turned),
		"JPEG, long field":   jpegWith("Exif\x00\x00", exif(binary.BigEndian, 4, 6)),
		"JPEG, XMP":          jpegWith("http://ns.adobe.com/xap/1.0/\x00", []byte(xmp)),
		"PNG, XMP":           pngWith("iTXt", []byte("XML:com.adobe.xmp\x00\x01\x00en\x00\x00"+deflated(xmp))),
		"PNG of ImageMagick": pngWith("zTXt", []byte("Raw profile type exif\x00\x00"+deflated(fmt.Sprintf("\nexif\n32\n%x\n%x\n", "Exif\x00\x00", turned)))),
	}
}

func TestWhereOrientationIsKept(t *testing.T) {
	for name, file := range turnedFiles() {
		assert.Equal(t, image.Pt(2, 3), must(picture.Decode(file)).Bounds().Size(), name)
	}
	cutShort := jpegWith("Exif\x00\x00", exif(binary.BigEndian, 3, 6)[:12])
	assert.Equal(t, image.Pt(3, 2), must(picture.Decode(cutShort)).Bounds().Size())
}

func TestWebPHasItsOwnLevels(t *testing.T) {
	const path = "../internal/picture/testdata/orange.webp"
	c := must(picture.Open(path)).At(0, 0).(color.NRGBA)
	assert.InDeltaSlice(t, []byte{240, 130, 20, 255}, []byte{c.R, c.G, c.B, c.A}, 3)
	_, err := picture.Decode(must(os.ReadFile(path))[:24])
	assert.ErrorContains(t, err, "damaged")
}

func FuzzDecode(f *testing.F) {
	for _, file := range turnedFiles() {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		if m, err := picture.Decode(file); err == nil {
			require.False(t, m.Bounds().Empty())
		}
	})
}
