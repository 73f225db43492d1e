package audio

import (
	"math"

	"github.com/pkg/errors"
)

// These are the format tags of WAV.
const (
	tagInteger    = 1
	tagFloat      = 3
	tagALaw       = 6
	tagMuLaw      = 7
	tagExtensible = 0xFFFE
)

var compressions = map[int]string{0x02: "ADPCM", 0x11: "IMA ADPCM", 0x31: "GSM", 0x50: "MP2", 0x55: "MP3"}

type encoding struct{ tag, bytes int }

// decoders read one sample. An integer of fewer bits than its bytes hold has them at the top, so needs no case of its own.
var decoders = map[encoding]func(b []byte) float32{
	{tagInteger, 1}: func(b []byte) float32 { return float32(int(b[0])-128) / (1 << 7) },
	{tagInteger, 2}: func(b []byte) float32 { return float32(int16(le.Uint16(b))) / (1 << 15) },
	{tagInteger, 3}: func(b []byte) float32 { return float32(int32(int8(b[2]))<<16|int32(le.Uint16(b))) / (1 << 23) },
	{tagInteger, 4}: func(b []byte) float32 { return float32(int32(le.Uint32(b))) / (1 << 31) },
	{tagFloat, 4}:   func(b []byte) float32 { return math.Float32frombits(le.Uint32(b)) },
	{tagFloat, 8}:   func(b []byte) float32 { return float32(math.Float64frombits(le.Uint64(b))) },
	{tagALaw, 1}:    decodeALaw,
	{tagMuLaw, 1}:   decodeMuLaw,
}

// decodeALaw follows G.711, in which a byte is a sign, three bits of exponent and four of mantissa.
func decodeALaw(b []byte) float32 {
	code := int(b[0] ^ 0x55)
	exponent := code >> 4 & 7
	magnitude := code&15<<4 + 8
	if exponent > 0 {
		magnitude = (magnitude + 256) << (exponent - 1)
	}
	if code < 128 {
		magnitude = -magnitude
	}
	return float32(magnitude) / (1 << 15)
}

func decodeMuLaw(b []byte) float32 {
	const bias = 132
	code := int(^b[0])
	exponent := code >> 4 & 7
	magnitude := (code&15<<3+bias)<<exponent - bias
	if code >= 128 {
		magnitude = -magnitude
	}
	return float32(magnitude) / (1 << 15)
}

type format struct {
	channels, rate, sampleBytes int
	decode                      func([]byte) float32
}

func parseFormat(chunk []byte) (f format, err error) {
	if len(chunk) < 16 {
		return f, errors.New("the WAV file's format chunk is too short")
	}
	tag, frameBytes, bits := int(le.Uint16(chunk)), int(le.Uint16(chunk[12:])), int(le.Uint16(chunk[14:]))
	if tag == tagExtensible && len(chunk) >= 26 {
		tag = int(le.Uint16(chunk[24:]))
	}
	f = format{channels: int(le.Uint16(chunk[2:])), rate: int(int32(le.Uint32(chunk[4:]))), sampleBytes: (bits + 7) / 8}
	f.decode = decoders[encoding{tag, f.sampleBytes}]
	switch {
	case compressions[tag] != "":
		return f, errors.Errorf("the WAV file is compressed as %s, which is not supported: %s", compressions[tag], convertAdvice)
	case f.decode == nil:
		return f, errors.Errorf("the WAV file has format %#x with %d bits, which is not supported: %s", tag, bits, convertAdvice)
	case f.channels == 0 || f.rate <= 0:
		return f, errors.Errorf("the WAV file claims %d channels at %d Hz", f.channels, f.rate)
	case frameBytes > f.frameBytes():
		return f, errors.Errorf("the WAV file claims frames of %d bytes for %d channels of %d bits: %s", frameBytes, f.channels, bits, convertAdvice)
	}
	return f, nil
}

func (f format) frameBytes() int { return f.channels * f.sampleBytes }

func (f format) seconds(bytes int64) float64 {
	return float64(bytes) / float64(f.frameBytes()) / float64(f.rate)
}

// mix gives each sample the mean of a frame.
func (f format) mix(samples []float32, frames []byte) {
	for i := range samples {
		var sum float32
		for range f.channels {
			sum += f.decode(frames)
			frames = frames[f.sampleBytes:]
		}
		samples[i] = sum / float32(f.channels)
	}
}
