package train_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/train"
)

func TestASavedModelAnswersAsTheSessionDoes(t *testing.T) {
	diagonal := o.Tabulate(tensor.Float32, o.Dims(hidden, hidden), func(i []int) float64 { return map[bool]float64{true: 1}[i[0] == i[1]] })
	sparse := network{middle: func(b *onnx.Builder, x string) string {
		return b.Node("MatMul", nil, x, b.SparseInitializer("pruned", diagonal))
	}}
	for _, c := range []struct {
		network
		input   tensor.DType
		options train.Options
	}{{normed, tensor.Float32, train.Options{BatchStatistics: true}}, {sparse, tensor.Float32, train.Options{}}, {network{dtype: tensor.Float16}, tensor.Float16, train.Options{LossScale: 1}}} {
		c.options.Optimizer = train.AdamW(0.1)
		s, inputs := c.open(t, c.options), inlay.Values{"x": o.Random(1, c.input, 4, features)}
		_, untrained := saved(t, s.Save)
		require.Equal(t, c.bytes(t), untrained)

		_, err := s.Step(t.Context(), inputs, o.I64(0, 1, 2, 0))
		require.NoError(t, err)
		path, trained := saved(t, s.Save)
		require.Len(t, trained, len(untrained))
		require.NotEqual(t, untrained, trained)
		loaded, err := inlay.Open(path)
		require.NoError(t, err)
		got, err := loaded.Run(t.Context(), inputs)
		require.NoError(t, err)
		require.NoError(t, loaded.Close())
		want, err := s.Run(t.Context(), inputs)
		require.NoError(t, err)
		require.NoError(t, compare.Values(got["y"], want["y"], compare.Tolerance{Relative: 2e-3, Absolute: 2e-3}))
	}
}

func TestASaveThatFailsLeavesWhatWasThere(t *testing.T) {
	s := network{}.open(t, train.Options{})
	path, before := saved(t, s.Save)
	losses(t, s, 1, 4)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, s.Save(ctx, path), context.Canceled)
	require.ErrorIs(t, s.Checkpoint(ctx, path), context.Canceled)
	require.ErrorContains(t, s.Save(t.Context(), filepath.Dir(path)), "it is a folder")
	after, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, before, after)
}

func TestSpoiltWeightsReplaceNoFile(t *testing.T) {
	s := steep.open(t, train.Options{})
	path, before := saved(t, s.Checkpoint)
	losses(t, s, 1, 4)
	require.ErrorIs(t, s.Save(t.Context(), path), train.ErrNotFinite)
	require.ErrorIs(t, s.Checkpoint(t.Context(), path), train.ErrNotFinite)
	after, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, before, after)
}

// writeWithExternalData writes a model whose last bias is in model.onnx.data.
func writeWithExternalData(t *testing.T, path string) {
	// Protobuf merges a second graph into the first, and the last initializer of a name counts.
	field := func(number protowire.Number, parts ...[]byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
	}
	const graph, initializer, name, externalData, key, value = 7, 5, 8, 13, 1, 2
	dimsTypeAndLocation := []byte{1 << 3, classes, 2 << 3, byte(tensor.Float32), 14 << 3, 1}
	outside := field(graph, field(initializer, dimsTypeAndLocation, field(name, []byte("second.bias")),
		field(externalData, field(key, []byte("location")), field(value, []byte("model.onnx.data")))))
	require.NoError(t, os.WriteFile(path, append(network{}.bytes(t), outside...), 0o666))
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(path), "model.onnx.data"), o.F32(o.Dims(classes), 1, 2, 3).Bytes(), 0o666))
}

func openFile(t *testing.T, path string) *train.Session {
	s, err := train.Open(t.Context(), path, train.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func TestSavingSparesTheDataOfARenamedSource(t *testing.T) {
	folder := t.TempDir()
	source, out := filepath.Join(folder, "original.onnx"), filepath.Join(folder, "model.onnx")
	writeWithExternalData(t, source)
	s := openFile(t, source)
	before := valuesOf(t, s)
	losses(t, s, 2, 4)
	require.NoError(t, s.Save(t.Context(), out))
	require.Equal(t, before, valuesOf(t, openFile(t, source)))
	require.Equal(t, valuesOf(t, s), valuesOf(t, openFile(t, out)))
}

func TestAModelWithExternalDataMayReplaceItsSource(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "model.onnx")
	writeWithExternalData(t, path)
	s := openFile(t, path)
	losses(t, s, 2, 4)
	require.NoError(t, s.Save(t.Context(), path))
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	require.Len(t, entries, 2)
	again := openFile(t, path)
	require.Equal(t, valuesOf(t, s), valuesOf(t, again))

	losses(t, s, 1, 4)
	checkpoint, _ := saved(t, s.Checkpoint)
	require.NoError(t, again.Restore(t.Context(), checkpoint))
	require.Equal(t, losses(t, s, 2, 4), losses(t, again, 2, 4))
}
