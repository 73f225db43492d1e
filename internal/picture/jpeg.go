package picture

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/jpeg"
	"slices"

	"github.com/pkg/errors"
)

// The markers of ITU-T T.81, table B.1, that a survey looks at.
const (
	baselineFrame    = 0xc0
	progressiveFrame = 0xc2
	huffmanTables    = 0xc4
	firstRestart     = 0xd0
	lastRestart      = 0xd7
	startOfImage     = 0xd8
	endOfImage       = 0xd9
	startOfScan      = 0xda
)

// A jpegSurvey is what the markers of a file tell.
type jpegSurvey struct {
	progressive, hasTables bool
	// components has three bytes for each: its name, its sampling factors and its table.
	components []byte
	// blockwise is set during a scan of one component that has several blocks in each unit of the frame.
	blockwise bool
	// unsupported names what image/jpeg would misread or call malformed.
	unsupported string
}

func surveyJPEG(data []byte) (s jpegSurvey) {
	for {
		at := bytes.IndexByte(data, 0xff)
		if at < 0 || at+4 > len(data) || data[at+1] == endOfImage {
			return s
		}
		data = data[at+1:]
		switch marker := data[0]; {
		case marker >= firstRestart && marker <= lastRestart:
			if s.blockwise {
				// The interval counts blocks here, but image/jpeg counts the frame's units.
				s.unsupported = "a progressive or multi-scan JPEG with both restart markers and chroma subsampling"
			}
		case marker >= baselineFrame && marker != 0xff && marker != startOfImage:
			end := min(1+max(int(binary.BigEndian.Uint16(data[1:])), 2), len(data))
			s.readSegment(marker, data[3:end])
			data = data[end:]
		}
	}
}

func (s *jpegSurvey) readSegment(marker byte, segment []byte) {
	const heightAt, componentsAt, oneBlock = 1, 6, 0x11
	switch {
	case marker == huffmanTables:
		s.hasTables = true
	case marker <= progressiveFrame && len(segment) > componentsAt && s.components == nil:
		s.progressive, s.components = marker == progressiveFrame, segment[componentsAt:]
		if binary.BigEndian.Uint16(segment[heightAt:]) == 0 {
			s.unsupported = "a JPEG that gives its height after its first scan"
		}
	case marker == startOfScan && len(segment) > 1 && s.components != nil:
		if !s.hasTables {
			s.unsupported = "a JPEG without Huffman tables"
		}
		s.blockwise = false
		// The factors of a lone component have no effect.
		if segment[0] != 1 || len(s.components) <= 3 {
			return
		}
		for c := range slices.Chunk(s.components[:min(len(s.components), 12)], 3) {
			s.blockwise = s.blockwise || len(c) == 3 && c[0] == segment[1] && c[1] != oneBlock
		}
	}
}

func jpegBytes(file []byte, c image.Config) int64 {
	const largestUnit, coefficientBytes, convertedBytes = 32, 4, 4
	s := surveyJPEG(file)
	components := int64(len(s.components) / 3)
	perPixel := components + convertedBytes
	if s.progressive {
		perPixel += components * coefficientBytes
	}
	return perPixel * paddedPixels(c, largestUnit)
}

func jpegDamaged(err error) bool { return !errors.As(err, new(jpeg.UnsupportedError)) }
