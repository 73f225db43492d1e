package picture

import (
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
	"golang.org/x/image/webp"
)

type format struct {
	prefixes []string
	config   func(io.Reader) (image.Config, error)
	decode   func(io.Reader) (image.Image, error)
	levels   levels
	// workingBytes bounds what decode holds, its result included.
	workingBytes func(file []byte, c image.Config) int64
	// damaged reports whether an error of the decoder is one that no valid file gives.
	damaged func(error) bool
}

var formats = []format{
	{[]string{"\xff\xd8"}, jpeg.DecodeConfig, jpeg.Decode, fullLevels, jpegBytes, jpegDamaged},
	{[]string{"\x89PNG"}, png.DecodeConfig, png.Decode, fullLevels, pngBytes, pngDamaged},
	{[]string{"BM"}, bmp.DecodeConfig, bmp.Decode, fullLevels, bmpBytes, bmpDamaged},
	{[]string{"II*\x00", "MM\x00*"}, tiff.DecodeConfig, decodeTIFF, fullLevels, tiffBytes, tiffDamaged},
	{[]string{"RIFF"}, webp.DecodeConfig, webp.Decode, studioLevels, webpBytes, webpDamaged},
}

// otherFormats has the signatures of the images that there is no decoder for.
var otherFormats = []struct {
	name     string
	offset   int
	prefixes []string
}{
	{"JPEG 2000", 0, []string{"\x00\x00\x00\x0cjP  ", "\xff\x4f\xff\x51"}},
	{"JPEG XL", 0, []string{"\x00\x00\x00\x0cJXL ", "\xff\x0a"}},
	{"GIF", 0, []string{"GIF87a", "GIF89a"}},
	{"BigTIFF", 0, []string{"II+\x00", "MM\x00+"}},
	{"AVIF", 4, []string{"ftypavif", "ftypavis"}},
	{"HEIF", 4, []string{"ftyphei", "ftyphev", "ftypmif1", "ftypmsf1"}},
	{"PAM", 0, []string{"P7\n"}},
	{"PFM", 0, []string{"PF\n", "Pf\n"}},
	{"OpenEXR", 0, []string{"\x76\x2f\x31\x01"}},
	{"Radiance HDR", 0, []string{"#?RADIANCE", "#?RGBE"}},
	{"Sun raster", 0, []string{"\x59\xa6\x6a\x95"}},
	{"DDS", 0, []string{"DDS |"}},
	{"SGI RGB", 0, []string{"\x01\xda"}},
	{"ICO", 0, []string{"\x00\x00\x01\x00"}},
	{"PSD", 0, []string{"8BPS"}},
	{"QOI", 0, []string{"qoif"}},
}

// unsupportedKind names a kind of valid file that the decoders would take for a corrupt one, or else returns "".
func unsupportedKind(data []byte) string {
	for _, f := range otherFormats {
		if len(data) > f.offset && startsWith(data[f.offset:], f.prefixes...) {
			return f.name
		}
	}
	const chunkAt, flagsAt, animated = 8, 20, 1 << 1
	switch {
	case startsWith(data, "\xff\xd8"):
		return surveyJPEG(data).unsupported
	case startsWith(data, "RIFF") && len(data) > flagsAt && startsWith(data[chunkAt:], "WEBPVP8X") && data[flagsAt]&animated != 0:
		return "animated WebP"
	}
	return ""
}

// paddedPixels counts an image's pixels with a margin on two sides.
func paddedPixels(c image.Config, margin int64) int64 {
	return (int64(c.Height) + margin) * (int64(c.Width) + margin)
}

// pixelBytes allows for an alpha channel, which a configuration does not always show.
func pixelBytes(c image.Config) int64 {
	switch c.ColorModel {
	case color.Gray16Model, color.RGBA64Model, color.NRGBA64Model:
		return 8
	}
	return 4
}

func pngBytes(file []byte, c image.Config) int64 {
	const interlaceAt = 28
	// The margin covers the two rows that are being filtered.
	bytes := paddedPixels(c, 2) * pixelBytes(c)
	if len(file) > interlaceAt && file[interlaceAt] != 0 {
		return 2 * bytes
	}
	return bytes
}

func pngDamaged(err error) bool { return !errors.As(err, new(png.UnsupportedError)) }

func bmpBytes(_ []byte, c image.Config) int64 { return paddedPixels(c, 1) * pixelBytes(c) }

func bmpDamaged(err error) bool { return !errors.Is(err, bmp.ErrUnsupported) }

// webpBytes allows for a lossless image or alpha channel, and the copy that a transform makes of it.
func webpBytes(file []byte, c image.Config) int64 {
	return 10*paddedPixels(c, 16) + int64(len(file))
}

// webpDamaged goes by the text, since the decoder exports no errors.
func webpDamaged(err error) bool {
	beyondDecoder := []string{"too many", "too much", "not implemented"}
	return !slices.ContainsFunc(beyondDecoder, func(text string) bool { return strings.Contains(err.Error(), text) })
}
