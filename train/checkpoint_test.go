package train_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/train"
)

func dataOf(rows int) train.Data {
	inputs, labels := examples(1, rows)
	return train.Data{Inputs: inputs, Labels: labels}
}

func saved(t *testing.T, write func(context.Context, string) error) (path string, data []byte) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "file")
	require.NoError(t, write(t.Context(), path))
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return path, data
}

func TestResumingGivesTheSameBitsAsNotStopping(t *testing.T) {
	busy := network{middle: func(b *onnx.Builder, x string) string {
		return b.Node("Dropout", nil, normed.middle(b, x), b.Initializer("ratio", tensor.Scalar[float32](0.25)), b.Initializer("mode", tensor.Scalar(true)))
	}}
	halves := dataOf(22)
	halves.Inputs["x"] = o.Random(1, tensor.Float16, 22, features)
	momentum := train.SGD(0.05)
	momentum.Momentum, momentum.Dampening = 0.9, 0.1
	for name, c := range map[string]struct {
		network
		options train.Options
		data    train.Data
		device  []inlay.Option
	}{
		"everything": {busy, train.Options{Accumulate: 2, LossScale: 64, BatchStatistics: true}, dataOf(22), nil},
		"replicas":   {busy, train.Options{Optimizer: momentum}, dataOf(22), []inlay.Option{inlay.WithTiles(5), inlay.WithReplicas(2)}},
		// Its first steps overflow, before the checkpoint and after it.
		"float16":         {busy, train.Options{Accumulate: 2, LossScale: 1 << 25, BatchStatistics: true}, dataOf(22), []inlay.Option{inlay.WithTiles(7), inlay.WithFloat16()}},
		"16 bits in file": {network{dtype: tensor.Float16}, train.Options{Optimizer: train.LAMB(0.01), LossScale: 8}, halves, nil},
	} {
		t.Run(name, func(t *testing.T) {
			c.options.Seed = 5
			plan := train.Plan{Batch: 8, Epochs: 5, WarmUp: 2, Schedule: train.Cosine}
			whole := c.open(t, c.options, c.device...)
			before := valuesOf(t, whole)
			require.NoError(t, whole.Fit(t.Context(), c.data, plan))
			require.NotEqual(t, before["first.weight"], valuesOf(t, whole)["first.weight"])

			stopped, stopping, errStop := c.open(t, c.options, c.device...), plan, errors.New("stop")
			stopping.AfterStep = func(r train.Report) error { return map[bool]error{true: errStop}[r.Step == 4] }
			require.ErrorIs(t, stopped.Fit(t.Context(), c.data, stopping), errStop)
			path, _ := saved(t, stopped.Checkpoint)

			c.options.Seed = 0
			resumed := c.open(t, c.options, c.device...)
			require.NoError(t, resumed.Restore(t.Context(), path))
			require.Equal(t, 4, resumed.Steps())
			require.NoError(t, resumed.Fit(t.Context(), c.data, plan))
			require.Equal(t, valuesOf(t, whole), valuesOf(t, resumed))
			_, want := saved(t, whole.Checkpoint)
			_, got := saved(t, resumed.Checkpoint)
			require.True(t, bytes.Equal(want, got))
		})
	}
}

func TestALossScaleIsDroppedWhereNothingUndoesIt(t *testing.T) {
	scaled, plain := network{}.open(t, train.Options{Optimizer: train.SGD(0.1), LossScale: 1024}), network{}.open(t, train.Options{Optimizer: train.SGD(0.5)})
	losses(t, scaled, 2, 8)
	path, _ := saved(t, scaled.Checkpoint)
	require.NoError(t, plain.Restore(t.Context(), path))
	require.InDeltaSlice(t, losses(t, scaled, 3, 8), losses(t, plain, 3, 8), 1e-6)
}

func TestABadCheckpointIsRefusedAndChangesNothing(t *testing.T) {
	source := network{}.open(t, train.Options{Freeze: []string{"first.bias"}})
	losses(t, source, 2, 8)
	_, good := saved(t, source.Checkpoint)
	_, model := saved(t, source.Save)
	spoilt := bytes.Clone(good)
	spoilt[bytes.LastIndex(spoilt, []byte("second.weight/square"))+40] ^= 1
	var newer bytes.Buffer
	archive := zip.NewWriter(&newer)
	member, err := archive.Create("checkpoint.json")
	require.NoError(t, err)
	_, err = member.Write([]byte(`{"steps": [], "version": 2}`))
	require.NoError(t, errors.Join(err, archive.Close()))

	// Each of these members would fit in the file, but not all.
	var inflated bytes.Buffer
	archive = zip.NewWriter(&inflated)
	for _, name := range []string{"a", "b", "c"} {
		_, err = archive.CreateRaw(&zip.FileHeader{Name: name, UncompressedSize64: 200})
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())

	alike := train.Options{Freeze: []string{"first.bias"}}
	for _, c := range []struct {
		network
		options train.Options
		file    []byte
		want    string
	}{
		{network{}, alike, good[:len(good)-1], "truncated"},
		{network{}, alike, good[:len(good)/2], "truncated"},
		{network{}, alike, nil, "truncated"},
		{network{}, alike, spoilt, "checksum"},
		{network{}, alike, model, "it is no checkpoint"},
		{network{}, alike, newer.Bytes(), "version 2"},
		{network{}, alike, inflated.Bytes(), "larger than the file"},
		{network{}, train.Options{}, good, `it does not train "first.bias"`},
		{network{}, train.Options{Freeze: []string{"first.*"}}, good, `it trains "first.weight", which is frozen here`},
		{network{}, train.Options{Freeze: alike.Freeze, Optimizer: train.SGD(1)}, good, "its optimizer is adamw, but here it is sgd"},
		{network{middle: then("Relu")}, alike, good, "another model"},
		{network{dtype: tensor.Float64}, alike, good, "another model"},
	} {
		s, path := c.open(t, c.options), filepath.Join(t.TempDir(), "checkpoint")
		require.NoError(t, os.WriteFile(path, c.file, 0o666))
		before := valuesOf(t, s)
		require.ErrorContains(t, s.Restore(t.Context(), path), c.want)
		require.Equal(t, before, valuesOf(t, s))
		require.Zero(t, s.Steps())
	}
}

func TestAStepThatFailsInALaterRunLeavesTheStatistics(t *testing.T) {
	s := normed.open(t, train.Options{Accumulate: 2, BatchStatistics: true})
	before, spoilt := valuesOf(t, s), dataOf(8)
	values, _ := tensor.Data[float32](spoilt.Inputs["x"])
	values[len(values)-1] = float32(math.NaN())
	_, err := s.Step(t.Context(), spoilt.Inputs, spoilt.Labels)
	require.ErrorIs(t, err, train.ErrNotFinite)
	require.Equal(t, before, valuesOf(t, s))
}

func storedData() train.Data {
	x := o.Tabulate(tensor.Float16, o.Dims(6, features), func(i []int) float64 { return float64((3*i[0]+i[1])%7-3) / 4 })
	return train.Data{Inputs: inlay.Values{"x": x}, Labels: o.I64(0, 1, 2, 2, 0, 1)}
}

// Users keep their checkpoints, so the stored one must never be written again: a new version gets a file of its own.
// It is from step 4 of 9, and the losses are those with which the run that wrote it went on.
func TestACheckpointOfVersion1IsStillRead(t *testing.T) {
	const path = "testdata/version1.checkpoint"
	archive, err := zip.OpenReader(path)
	require.NoError(t, err)
	defer archive.Close()
	model, err := fs.ReadFile(archive, "model.onnx")
	require.NoError(t, err)
	s, err := train.OpenBytes(t.Context(), model, train.Options{Warn: func(text string) { t.Error(text) }})
	require.NoError(t, err)
	defer s.Close()

	require.NoError(t, s.Restore(t.Context(), path))
	require.Equal(t, 4, s.Steps())
	require.Equal(t, train.Optimizer{Algorithm: "adamw", Rate: 0.05, WeightDecay: 0.25, Beta1: 0.8, Beta2: 0.999, Epsilon: 1e-8}, s.Optimizer())
	var got []float64
	for _, r := range reportsOf(t, s, storedData(), train.Plan{Batch: 2, Epochs: 3}) {
		got = append(got, r.Loss)
	}
	require.InDeltaSlice(t, []float64{1.0273, 1.1855, 1.1220, 0.6081, 0.7555}, got, 2e-3)
}
