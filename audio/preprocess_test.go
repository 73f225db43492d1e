package audio_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/audio"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// twoSamples are 0.5 and -0.25, at 8 kHz.
const twoSamples = "RIFF\x00\x00\x00\x00WAVEfmt \x10\x00\x00\x00\x01\x00\x01\x00\x40\x1f\x00\x00\x40\x1f\x00\x00\x01\x00\x08\x00data\x02\x00\x00\x00\xc0\x60"

// prepared takes 0 for an open size.
func prepared(t *testing.T, config string, sizes ...int) (*audio.Input, error) {
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "preprocessor_config.json"), []byte(config), 0o600))
	p, err := audio.ReadPreprocessor(folder)
	if err != nil {
		return nil, err
	}
	shape := ir.UnknownDims(len(sizes))
	for axis, size := range sizes {
		if size > 0 {
			shape[axis] = ir.Int(size)
		}
	}
	recording, err := audio.NewReader(bytes.NewReader([]byte(twoSamples)))
	require.NoError(t, err)
	return p.Apply(t.Context(), recording, ir.TensorInfo(tensor.Float32, shape))
}

func TestPreprocessing(t *testing.T) {
	const plain, whisper = `{"sampling_rate": 8000, "do_normalize": false}`, `{"feature_extractor_type": "WhisperFeatureExtractor", "chunk_length": 1}`
	for _, c := range []struct {
		config          string
		declared, shape []int
		values          []float64
	}{
		{plain, []int{0}, []int{2}, []float64{0.5, -0.25}},
		{plain, []int{0, 1, 0}, []int{1, 1, 2}, []float64{0.5, -0.25}},
		{`{"sampling_rate": 8000}`, []int{0, 3}, []int{1, 3}, []float64{1, -1, 0}},
		{`{"sampling_rate": 16000}`, []int{0, 0}, []int{1, 4}, nil},
		{whisper, []int{0, 80, 0}, []int{1, 80, 100}, nil},
	} {
		in, err := prepared(t, c.config, c.declared...)
		require.NoError(t, err)
		assert.Equal(t, c.shape, in.Tensor.Shape())
		assert.InDeltaSlice(t, c.values, in.Tensor.Float64s()[:len(c.values)], 1e-6)
	}
	for _, c := range []struct {
		config   string
		declared []int
		says     string
	}{
		{plain, []int{1}, "the model takes 1"},
		{plain, []int{0, 80, 0}, "a recording gives [samples]"},
		{whisper, []int{0, 128, 0}, "are [1 80 100]"},
		{`{"feature_extractor_type": "ASTFeatureExtractor"}`, nil, "ASTFeatureExtractor is not supported"},
		{`{"sampling_rate": 8000, "preemphasis": 0.97}`, nil, `"preemphasis" is not supported`},
		{`{"size": 224}`, nil, "no sampling_rate"},
	} {
		_, err := prepared(t, c.config, c.declared...)
		assert.ErrorContains(t, err, c.says)
	}
	_, err := audio.ReadPreprocessor(t.TempDir())
	assert.ErrorIs(t, err, fs.ErrNotExist)
}
