package mel_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"flag"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/audio"
	"github.com/inlay/inlay/internal/mel"
	"github.com/inlay/inlay/internal/textfile"
)

var cases = flag.String("cases", "testdata/cases.json", "a file from tools/check_mel.py")

// chirp is the signal of tools/check_mel.py: a sweep that grows louder, over a little noise.
func chirp(t *testing.T, count int) *audio.Reader {
	file := []byte("RIFF\x00\x00\x00\x00WAVEfmt \x10\x00\x00\x00\x01\x00\x01\x00\x80\x3e\x00\x00\x00\x7d\x00\x00\x02\x00\x10\x00data\x00\x00\x00\x00")
	for i := range int64(count) {
		sweep := 30000 * float64(i+1) / float64(count) * math.Sin(float64(i*i%400009)*2*math.Pi/400009)
		file = binary.LittleEndian.AppendUint16(file, uint16(int64(sweep)+i*i%1009%7))
	}
	recording, err := audio.NewReader(bytes.NewReader(file))
	require.NoError(t, err)
	return recording
}

func open(t *testing.T, name, config string) (*mel.Extractor, error) {
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(config), 0o600))
	return mel.Open(folder)
}

func TestFeaturesAreThoseOfTransformers(t *testing.T) {
	var list []struct {
		Config                         string
		Samples, Frames, Start, Stride int
		// Window has one value in each stride.
		Window []float32
	}
	require.NoError(t, textfile.JSON(*cases, &list))
	require.NotEmpty(t, list)
	for _, c := range list {
		extractor, err := open(t, "preprocessor_config.json", c.Config)
		require.NoError(t, err)
		features, err := extractor.Read(t.Context(), chirp(t, c.Samples))
		require.NoError(t, err)
		require.Equal(t, c.Frames, features.Frames())
		require.Equal(t, float64(c.Samples)/16000, features.Seconds())
		window, err := features.Window(c.Start)
		require.NoError(t, err)
		var picked []float32
		for stride := range slices.Chunk(window, c.Stride) {
			picked = append(picked, stride[0])
		}
		require.InDeltaSlice(t, c.Window, picked, 1e-5, "%s, %d samples", c.Config, c.Samples)
		_, err = features.Window(c.Frames)
		require.ErrorContains(t, err, "there is no frame")
		require.NoError(t, features.Close())
	}
}

func TestSettings(t *testing.T) {
	extractor, err := open(t, "processor_config.json", `{"feature_extractor": {"feature_size": 128}}`)
	require.NoError(t, err)
	require.Equal(t, []int{128, 3000, 16000}, []int{extractor.Bins(), extractor.WindowFrames(), extractor.Rate()})

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = extractor.Read(ctx, chirp(t, 1))
	require.ErrorIs(t, err, context.Canceled)

	for config, want := range map[string]string{
		`{"feature_extractor_type": "Other"}`: "Other is not supported", `{"dither": 0.1}`: "dither", `{"hop_length": 0}`: "hop_length is 0",
	} {
		_, err := open(t, "preprocessor_config.json", config)
		require.ErrorContains(t, err, want)
	}
	_, err = open(t, "processor_config.json", "{}")
	require.ErrorContains(t, err, "preprocessor_config.json")
}
