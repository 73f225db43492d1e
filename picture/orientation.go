package picture

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"io"
	"regexp"
	"strings"

	decoder "github.com/inlay/inlay/internal/picture"
)

const exifPrefix = "Exif\x00\x00"

var xmpOrientation = regexp.MustCompile(`tiff:Orientation(?:="|>)([0-9])`)

// orientation finds EXIF's number for how a file is turned, where Pillow's exif_transpose looks. It is 0 if the file has none that can be read.
func orientation(file []byte) int {
	var exif, xmp []byte
	switch {
	case hasPrefix(file, "\xff\xd8"):
		exif, xmp = jpegMetadata(file)
	case hasPrefix(file, "\x89PNG"):
		exif, xmp = pngMetadata(file)
	case hasPrefix(file, "RIFF"):
		exif, xmp = webpMetadata(file)
	case hasPrefix(file, "II"), hasPrefix(file, "MM"):
		exif, xmp = file, file
	}
	for hasPrefix(exif, exifPrefix) {
		exif = exif[len(exifPrefix):]
	}
	const orientationTag = 274
	if n := decoder.TIFFField(bytes.NewReader(exif), orientationTag); n != 0 {
		return int(n)
	}
	if match := xmpOrientation.FindSubmatch(xmp); match != nil {
		return int(match[1][0] - '0')
	}
	return 0
}

func hasPrefix(data []byte, prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }

// split cuts after n bytes, or at the end.
func split(data []byte, n uint64) (head, rest []byte) {
	n = min(n, uint64(len(data)))
	return data[:n], data[n:]
}

// jpegMetadata reads the segments before the first scan.
func jpegMetadata(file []byte) (exif, xmp []byte) {
	const firstRestart, lastRestart, startOfScan, app1 = 0xd0, 0xd7, 0xda, 0xe1
	for rest := file[2:]; len(rest) >= 4; {
		marker := rest[1]
		if rest[0] != 0xff || marker == 0xff || marker == 0 || marker >= firstRestart && marker <= lastRestart {
			rest = rest[1:]
			continue
		}
		if marker == startOfScan {
			break
		}
		var segment []byte
		segment, rest = split(rest[4:], uint64(max(binary.BigEndian.Uint16(rest[2:]), 2)-2))
		switch {
		case marker == app1 && hasPrefix(segment, exifPrefix):
			exif = append(exif, segment[len(exifPrefix):]...)
		case marker == app1 && hasPrefix(segment, "http://ns.adobe.com/xap/1.0/\x00"):
			xmp = segment
		}
	}
	return exif, xmp
}

func webpMetadata(file []byte) (exif, xmp []byte) {
	for _, rest := split(file, 12); len(rest) >= 8; {
		name, size := string(rest[:4]), uint64(binary.LittleEndian.Uint32(rest[4:]))
		var body []byte
		body, rest = split(rest[8:], size+size%2)
		switch name {
		case "EXIF":
			exif = body
		case "XMP ":
			xmp = body
		}
	}
	return exif, xmp
}

func pngMetadata(file []byte) (exif, xmp []byte) {
	const signatureBytes, checksumBytes = 8, 4
	texts := map[string]pngText{}
	for _, rest := split(file, signatureBytes); len(rest) >= 8; {
		name := string(rest[4:8])
		var body []byte
		body, rest = split(rest[8:], uint64(binary.BigEndian.Uint32(rest)))
		_, rest = split(rest, checksumBytes)
		switch name {
		case "eXIf":
			exif = body
		case "tEXt", "zTXt", "iTXt":
			keyword, text, _ := bytes.Cut(body, []byte{0})
			texts[string(keyword)] = pngText{name, text}
		}
	}
	if exif == nil {
		exif = texts["exif"].read()
	}
	// ImageMagick writes an empty line, a name and a length, and then lines of hexadecimal.
	if lines := strings.SplitN(string(texts["Raw profile type exif"].read()), "\n", 4); exif == nil && len(lines) == 4 {
		exif, _ = hex.DecodeString(strings.Join(strings.Fields(lines[3]), ""))
	}
	return exif, texts["XML:com.adobe.xmp"].read()
}

// A pngText is a chunk's name, and what follows its keyword.
type pngText struct {
	chunk string
	body  []byte
}

func (t pngText) read() []byte {
	const longestText = 1 << 20
	text, compressed := t.body, t.chunk == "zTXt"
	switch t.chunk {
	case "zTXt":
		_, text = split(text, 1)
	case "iTXt":
		// A flag and a method come before a language and a translated keyword.
		compressed = hasPrefix(text, "\x01")
		_, text = split(text, 2)
		fields := bytes.SplitN(text, []byte{0}, 3)
		text = fields[len(fields)-1]
	}
	if !compressed {
		return text
	}
	inflated, err := zlib.NewReader(bytes.NewReader(text))
	if err != nil {
		return nil
	}
	text, _ = io.ReadAll(io.LimitReader(inflated, longestText))
	return text
}
