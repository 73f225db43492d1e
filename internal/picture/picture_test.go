package picture

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/require"
	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
)

var unlimited = Budget{context.Background(), func(int) error { return nil }}

type encoder = func(io.Writer, image.Image) error

func encoded(t *testing.T, encode encoder, m image.Image) []byte {
	var file bytes.Buffer
	require.NoError(t, encode(&file, m))
	return file.Bytes()
}

func TestLosslessFormatsKeepColoursUnderTransparency(t *testing.T) {
	m := &image.NRGBA{Pix: []byte{1, 2, 3, 255, 200, 100, 50, 0}, Stride: 4, Rect: image.Rect(0, 0, 1, 2)}
	for _, encode := range []encoder{png.Encode, bmp.Encode, encodeTIFF} {
		file := encoded(t, encode, m)
		p, err := Decode(file, unlimited)
		require.NoError(t, err)
		require.Equal(t, Picture{2, 1, []byte{1, 2, 3, 200, 100, 50}, p.Source}, p)
		_, err = Decode(file[:len(file)/2], unlimited)
		require.ErrorIs(t, err, ErrCorrupt)
	}
}

func TestLossyFormatsUseTheirOwnLevels(t *testing.T) {
	orange := image.NewPaletted(image.Rect(0, 0, 5, 3), color.Palette{color.RGBA{240, 130, 20, 255}})
	webp, err := os.ReadFile("testdata/orange.webp")
	require.NoError(t, err)
	for _, file := range [][]byte{webp, encoded(t, func(w io.Writer, m image.Image) error { return jpeg.Encode(w, m, &jpeg.Options{Quality: 100}) }, orange)} {
		p, err := Decode(file, unlimited)
		require.NoError(t, err)
		require.Len(t, p.RGB, 45)
		require.InDeltaSlice(t, slices.Repeat([]byte{240, 130, 20}, 15), p.RGB, 2)
	}
}

func TestChromaIsInterpolatedWithAlternateRounding(t *testing.T) {
	for ratio, want := range map[image.YCbCrSubsampleRatio][]byte{
		image.YCbCrSubsampleRatio422: {0, 1, 1, 2}, image.YCbCrSubsampleRatio420: {0, 0, 2, 2}, image.YCbCrSubsampleRatio411: {0, 0, 0, 0},
		image.YCbCrSubsampleRatio444: {0, 2, 0, 0},
	} {
		m, row := image.NewYCbCr(image.Rect(0, 0, 4, 1), ratio), make([]byte, 4)
		copy(m.Cb, []byte{0, 2})
		upsample(row, m, m.Cb, 0)
		require.Equal(t, want, row, ratio)
	}
	for ratio, want := range map[image.YCbCrSubsampleRatio][]byte{
		image.YCbCrSubsampleRatio440: {0, 1, 1, 2}, image.YCbCrSubsampleRatio420: {0, 1, 2, 2}, image.YCbCrSubsampleRatio410: {0, 0, 2, 2},
	} {
		m, column := image.NewYCbCr(image.Rect(0, 0, 1, 4), ratio), make([]byte, 4)
		copy(m.Cb, []byte{0, 2})
		for y := range column {
			upsample(column[y:y+1], m, m.Cb, y)
		}
		require.Equal(t, want, column, ratio)
	}
}

func TestPNM(t *testing.T) {
	blackThenWhite := Picture{2, 1, []byte{0, 0, 0, 255, 255, 255}, nil}
	for _, file := range []string{
		"P1 1 2 10", "P2\n# a remark\n1 2 15\n0\n15\n", "P3 1 2 1 0 0 0 1 1 1", "P4 1 2\n\x80\x7f",
		"P5 1 2 10\n\x00\n", "P5 1 2 1000\n\x00\x01\x03\xe8", "P6 1 2 255\n\x00\x00\x00\xff\xff\xff",
	} {
		p, err := Decode([]byte(file), unlimited)
		require.NoError(t, err, "%q", file)
		require.Equal(t, blackThenWhite, p, "%q", file)
	}
	for _, file := range []string{"", "P1", "P1 1 1 2", "P2 1 1 0 0", "P2 1 1 3 4", "P5 0 1 255\n", "P6 1 1 255\nab", "P6 8000 8000 255\n"} {
		_, err := Decode([]byte(file), unlimited)
		require.ErrorIs(t, err, ErrCorrupt, "%q", file)
	}
}

func TestPixelLimit(t *testing.T) {
	const widthAt, heightAt = 18, 22
	bitmap := encoded(t, bmp.Encode, image.NewGray(image.Rect(0, 0, 1, 1)))
	binary.LittleEndian.PutUint32(bitmap[widthAt:], 10000)
	binary.LittleEndian.PutUint32(bitmap[heightAt:], 10000)
	for _, file := range [][]byte{bitmap, []byte("P4 10000 10000\n")} {
		_, err := Decode(file, unlimited)
		require.ErrorContains(t, err, "10000 by 10000 pixels")
		require.NotErrorIs(t, err, ErrCorrupt)
	}
}

func encodeTIFF(w io.Writer, m image.Image) error { return tiff.Encode(w, m, nil) }

func encodeJPEG(w io.Writer, m image.Image) error { return jpeg.Encode(w, m, nil) }

// everyFormat returns a black square in each format that can be written.
func everyFormat(t *testing.T, side int) [][]byte {
	files := [][]byte{append(fmt.Appendf(nil, "P5 %d %d 255\n", side, side), make([]byte, side*side)...)}
	for _, encode := range []encoder{png.Encode, bmp.Encode, encodeTIFF, encodeJPEG} {
		files = append(files, encoded(t, encode, image.NewRGBA(image.Rect(0, 0, side, side))))
	}
	return files
}

func TestMemoryIsAskedForFirst(t *testing.T) {
	const side = 500
	full := errors.New("full")
	for _, file := range everyFormat(t, side) {
		var before, after runtime.MemStats
		asked := 0
		runtime.ReadMemStats(&before)
		_, err := Decode(file, Budget{t.Context(), func(bytes int) error {
			asked = bytes
			return full
		}})
		runtime.ReadMemStats(&after)
		require.ErrorIs(t, err, full)
		require.GreaterOrEqual(t, asked, resultBytes*side*side)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(side*side))
	}
}

func TestCancellingIsNotCorruption(t *testing.T) {
	for _, file := range everyFormat(t, 8) {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := Decode(file, Budget{ctx, func(int) error {
			cancel()
			return nil
		}})
		require.ErrorIs(t, err, context.Canceled)
		cancel()
	}
}

func TestValidFilesThatCannotBeReadAreRefused(t *testing.T) {
	const (
		tables      = "\xff\xc4\x00\x02"
		subsampled  = "\xff\xd8\xff\xc2\x00\x11\x08\x00\x10\x00\x10\x03\x01\x22\x00\x02\x11\x00\x03\x11\x00"
		lumaScan    = "\xff\xda\x00\x08\x01\x01\x00\x01\x3f\x00"
		chromaScan  = "\xff\xda\x00\x08\x01\x02\x00\x01\x3f\x00"
		withRestart = "\x12\xff\x00\xff\xd0\x34\xff\xd9"
	)
	for file, want := range map[string]string{
		subsampled + tables + lumaScan + withRestart:                   "restart markers",
		subsampled + lumaScan + "\x12\xff\xd9":                         "without Huffman tables",
		strings.Replace(subsampled, "\x00\x10", "\x00\x00", 1):         "its height",
		"RIFF\x16\x00\x00\x00WEBPVP8X\x0a\x00\x00\x00\x02\x00\x00\x00": "animated WebP",
		"GIF89a":                   "GIF",
		"\x00\x00\x00\x1cftypavif": "AVIF",
	} {
		_, err := Decode([]byte(file), unlimited)
		require.ErrorContains(t, err, want)
		require.NotErrorIs(t, err, ErrCorrupt)
	}
	require.Empty(t, unsupportedKind([]byte(subsampled+tables+lumaScan+"\x12"+chromaScan+withRestart)))
}

func TestFaxFollowsItsPhotometricInterpretation(t *testing.T) {
	// In group 4, this is a row like the white one above the image, and then the end.
	const strip, stripAt = "\x80\x08\x00\x80", 8
	for photometric, want := range map[uint32]byte{0: 255, 1: 0} {
		fields := [][2]uint32{{256, 1}, {257, 1}, {258, 1}, {259, 4}, {262, photometric}, {273, stripAt}, {279, uint32(len(strip))}}
		file := binary.LittleEndian.AppendUint16([]byte("II*\x00\x0c\x00\x00\x00"+strip), uint16(len(fields)))
		for _, field := range fields {
			const short = 3 << 16
			for _, word := range []uint32{field[0] | short, 1, field[1]} {
				file = binary.LittleEndian.AppendUint32(file, word)
			}
		}
		p, err := Decode(append(file, 0, 0, 0, 0), unlimited)
		require.NoError(t, err)
		require.Equal(t, Picture{1, 1, []byte{want, want, want}, p.Source}, p)
	}
}
