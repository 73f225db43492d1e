package audio_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/audio"
)

func pack(values ...any) (data []byte) {
	for _, value := range values {
		if text, ok := value.(string); ok {
			value = []byte(text)
		}
		var err error
		if data, err = binary.Append(data, binary.LittleEndian, value); err != nil {
			panic(err)
		}
	}
	return data
}

func chunk(id string, body []byte) []byte {
	return pack(id, uint32(len(body)), body, make([]byte, len(body)%2))
}
func wav(chunks ...[]byte) []byte { return chunk("RIFF", pack("WAVE", slices.Concat(chunks...))) }

func format(tag, channels, bits uint16, rate uint32, more ...any) []byte {
	frame := channels * ((bits + 7) / 8)
	return chunk("fmt ", pack(tag, channels, rate, rate*uint32(frame), frame, bits, pack(more...)))
}

func readAll(r *audio.Reader) (all []float32, err error) {
	block := make([]float32, 777)
	for err == nil {
		var n int
		n, err = r.Read(block)
		all = append(all, block[:n]...)
	}
	if err == io.EOF {
		return all, nil
	}
	return all, err
}

func decode(file []byte) ([]float32, error) {
	r, err := audio.NewReader(iotest.OneByteReader(bytes.NewReader(file)))
	if err != nil {
		return nil, err
	}
	return readAll(r)
}

func TestFormsOfWAV(t *testing.T) {
	mono, samples := format(1, 1, 16, 8000), pack([]int16{-1 << 15, 0, 1 << 14})
	data, tags := chunk("data", samples), chunk("LIST", pack("odd"))
	extensible := format(0xFFFE, 1, 32, 8000, []uint16{22, 24, 4, 0, 1}, make([]byte, 14))
	for name, file := range map[string][]byte{
		"8 bits":       wav(format(1, 1, 8, 8000), chunk("data", []byte{0, 128, 192})),
		"12 bits":      wav(format(1, 1, 12, 8000), data),
		"16 bits":      wav(mono, data),
		"24 bits":      wav(format(1, 1, 24, 8000), chunk("data", []byte{0, 0, 128, 0, 0, 0, 0, 0, 64})),
		"extensible":   wav(extensible, chunk("data", pack([]int32{-1 << 31, 0, 1 << 30}))),
		"float32":      wav(format(3, 1, 32, 8000), chunk("data", pack([]float32{-1, 0, 0.5}))),
		"3 of float64": wav(format(3, 3, 64, 8000), chunk("data", pack([]float64{-1, -1, -1, 1, -1, 0, 1, 0.5, 0}))),
		"other chunks": wav(chunk("bext", make([]byte, 9999)), mono, tags, data, tags),
		"no pad byte":  wav(mono, tags[:len(tags)-1], data),
		"size 0":       wav(mono, pack("data", uint32(0), samples)),
		"size -1":      wav(mono, pack("data", int32(-1), samples)),
		"size of sox":  wav(mono, pack("data", uint32(0x7FFFF000), samples)),
		"RF64":         pack("RF64", int32(-1), "WAVE", chunk("ds64", pack([]int64{0, 6, 3}, int32(0))), mono, "data", int32(-1), samples, tags),
	} {
		got, err := decode(file)
		require.NoError(t, err, name)
		require.Equal(t, []float32{-1, 0, 0.5}, got, name)
	}
	got, err := decode(wav(mono, chunk("data", nil), tags))
	require.NoError(t, err)
	require.Empty(t, got)
}

func TestTelephoneCodes(t *testing.T) {
	for tag, want := range map[uint16][]float32{6: {-5504, -8, 32256, 848}, 7: {-32124, -716, 5372, 0}} {
		got, err := decode(wav(format(tag, 1, 8, 8000), chunk("data", []byte{0, 0x55, 0xAA, 0xFF})))
		require.NoError(t, err)
		for i := range got {
			got[i] *= 1 << 15
		}
		require.Equal(t, want, got)
	}
}

func TestBadFiles(t *testing.T) {
	mono, data := format(1, 1, 16, 8000), chunk("data", make([]byte, 16000))
	for want, file := range map[string][]byte{
		"is empty":                         nil,
		"not a WAV file":                   pack("some text, and more"),
		"an MP3 file":                      {0xFF, 0xFB, 0x90},
		"an MP3 file, which":               pack("ID3\x04"),
		"a FLAC file":                      pack("fLaC"),
		"an Ogg file, which is not supp":   pack("OggS"),
		"IMA ADPCM":                        wav(format(0x11, 1, 4, 8000), data),
		"format 0x3 with 16 bits":          wav(format(3, 1, 16, 8000), data),
		"0 channels":                       wav(format(1, 0, 16, 8000), data),
		"no format chunk":                  wav(data, mono),
		"too short":                        wav(chunk("fmt ", nil), data),
		"ends before its samples":          wav(mono, pack("LIST", int32(-1))),
		"cut short, at 0.500 s of 1.000 s": wav(mono, data[:8008]),
		"not a finite number":              wav(format(3, 1, 64, 8000), chunk("data", pack(math.NaN()))),
	} {
		_, err := decode(file)
		require.ErrorContains(t, err, want)
	}
}

func tone(hertz float64, rate, count int) []float32 {
	samples := make([]float32, count)
	for i := range samples {
		samples[i] = float32(math.Sin(2 * math.Pi * hertz * float64(i) / float64(rate)))
	}
	return samples
}

func resample(t *testing.T, samples []float32, from, to int) []float32 {
	path := filepath.Join(t.TempDir(), "a.wav")
	require.NoError(t, os.WriteFile(path, wav(format(3, 1, 32, uint32(from)), chunk("data", pack(samples))), 0o600))
	r, err := audio.Open(path)
	require.NoError(t, err)
	r, err = r.Resample(to)
	require.NoError(t, err)
	require.Equal(t, to, r.Rate())
	got, err := readAll(r)
	require.NoError(t, err)
	require.NoError(t, r.Close())
	require.Len(t, got, int(math.Ceil(float64(len(samples))*float64(to)/float64(from))))
	return got
}

func TestResamplingKeepsTheBandAndRemovesTheRest(t *testing.T) {
	for _, rates := range [][2]int{{8000, 16000}, {11025, 16000}, {16000, 16000}, {44100, 16000}, {44101, 16000}, {192000, 8000}, {8000, 47999}} {
		from, to := rates[0], rates[1]
		t.Run(fmt.Sprint(from, " to ", to), func(t *testing.T) {
			// The ends are left out, since the tone starts and stops abruptly.
			middle := func(samples []float32) []float32 { return samples[to/50 : to/5] }
			for _, hertz := range []float64{440, 0.449 * float64(min(from, to))} {
				require.InDeltaSlice(t, middle(tone(hertz, to, to)), middle(resample(t, tone(hertz, from, from/4), from, to)), 3e-5)
			}
			if from > to {
				require.InDeltaSlice(t, middle(make([]float32, to)), middle(resample(t, tone(0.501*float64(to), from, from/4), from, to)), 3e-5)
			}
			for _, count := range []int{0, 1, 4096} {
				resample(t, make([]float32, count), from, to)
			}
		})
	}
}

func TestResamplingRefusesAbsurdRates(t *testing.T) {
	r, err := audio.NewReader(bytes.NewReader(wav(format(1, 1, 8, 1), chunk("data", nil))))
	require.NoError(t, err)
	_, err = r.Resample(16000)
	require.ErrorContains(t, err, "cannot resample from 1 to 16000 Hz")
}
