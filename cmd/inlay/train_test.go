package main

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"io"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/cmd/inlay/internal/datafile"
	"github.com/inlay/inlay/internal/lmtest"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/train"
)

func archiveOf(members map[string]*tensor.Tensor) ([]byte, error) {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, t := range members {
		member, err := archive.Create(name + ".npy")
		if err == nil {
			err = datafile.WriteNPY(member, t)
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return data.Bytes(), err
}

// trainingFixtures writes small classifiers, and archives of 40 points that are labelled by the sign of their first coordinate.
func trainingFixtures(folder string) (err error) {
	const rows, features, hidden = 40, 3, 8
	files := lmtest.Folder{}
	for name, batch := range map[string]any{"mlp.onnx": "batch", "fixed.onnx": 4} {
		b := onnx.NewBuilder()
		x := b.Node("MatMul", nil, b.Input("x", tensor.Float32, batch, features), b.Initializer("body.weight", o.Random(1, tensor.Float32, features, hidden)))
		x = b.Node("Mul", nil, b.Node("Tanh", nil, x), b.Initializer("scale", tensor.Scalar[float32](0.5)))
		x = b.Node("MatMul", nil, x, b.Initializer("val_3", o.Random(2, tensor.Float32, hidden, 2)))
		b.OutputOf(b.Node("Add", nil, x, b.Initializer("head.bias", o.Random(3, tensor.Float32, 2))), nil)
		if files[name], err = b.Bytes(); err != nil {
			return err
		}
	}
	x := o.Random(4, tensor.Float64, rows, features)
	labels := o.Tabulate(tensor.Int32, o.Dims(rows), func(i []int) float64 { return math.Ceil(o.Reader(x)(i[0], 0)) })
	wrong, infinite := labels.Clone(), x.Clone()
	wrongLabels, _ := tensor.Data[int32](wrong)
	infinitePoints, _ := tensor.Data[float64](infinite)
	wrongLabels[37], infinitePoints[20*features] = 2, math.NaN()
	ignored := o.Tabulate(tensor.Int64, o.Dims(rows), func(i []int) float64 { return float64(i[0] / (rows / 2) * train.Ignored) })
	for name, members := range map[string]map[string]*tensor.Tensor{
		"points.npz": {"x": x, "labels": labels}, "wrong.npz": {"x": x, "labels": wrong}, "nan.npz": {"x": infinite, "labels": labels},
		"unlabelled.npz": {"x": x, "label": labels}, "targets.npz": {"x": x, "labels": o.Random(5, tensor.Float32, rows, 2)},
		"ignored.npz": {"x": x, "labels": ignored},
	} {
		var failure error
		files[name], failure = archiveOf(members)
		err = cmp.Or(err, failure)
	}
	return cmp.Or(err, files.Write(folder))
}

func TestAnInterruptedTrainingLeavesACheckpointToResume(t *testing.T) {
	folder := t.TempDir()
	require.NoError(t, trainingFixtures(folder))
	in := func(name string) string { return filepath.Join(folder, name) }
	call := func(more ...string) []string {
		return append([]string{"train", in("mlp.onnx"), "--data", in("points.npz"), "--batch", "16", "--epochs", "3", "--schedule", "linear"}, more...)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var notes bytes.Buffer
	require.Equal(t, exitFailure, execute(ctx, call("--out", in("resumed.onnx")), &interrupter{cancel: cancel}, &notes))
	require.Contains(t, notes.String(), "stopped after step 3; to go on, give the same command with --resume "+in("resumed.onnx.checkpoint"))
	require.NoFileExists(t, in("resumed.onnx"))

	require.Zero(t, execute(t.Context(), call("--out", in("resumed.onnx"), "--resume", in("resumed.onnx.checkpoint")), io.Discard, io.Discard))
	require.Zero(t, execute(t.Context(), call("--out", in("whole.onnx")), io.Discard, io.Discard))
	resumed, err := os.ReadFile(in("resumed.onnx"))
	require.NoError(t, err)
	whole, err := os.ReadFile(in("whole.onnx"))
	require.NoError(t, err)
	require.Equal(t, whole, resumed)
}
