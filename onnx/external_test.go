package onnx_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/onnx"
)

func external(t *testing.T, location, offset string) []byte {
	return file(t, fmt.Sprintf(`graph {output {name: "w"} initializer {name: "w" data_type: 2 dims: 2 data_location: EXTERNAL
		external_data {key: "location" value: %q} external_data {key: "offset" value: %q}}}`, location, offset))
}

func weight(m *onnx.Model, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer m.Close()
	g, err := m.Graph(context.Background(), onnx.GraphOptions{})
	if err != nil {
		return "", err
	}
	return string(g.Outputs[0].Info.Const.Bytes()), nil
}

func TestExternalDataInACache(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{"blobs/data", "snapshot/sub/plain", "private/data"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o777))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte("abcd"), 0o666))
	}
	for link, target := range map[string]string{"m.onnx": "../blobs/model", "linked": "../blobs/data", "stray": "../private/data"} {
		require.NoError(t, os.Symlink(target, filepath.Join(root, "snapshot", link)))
	}
	for _, c := range []struct{ location, offset, fault string }{
		{"linked", "1", ""},
		{"./sub/plain", "1", ""},
		{"stray", "1", "outside"},
		{"../private/data", "1", "outside"},
		{filepath.Join(root, "private/data"), "1", "outside"},
		{"missing", "1", `"missing" is missing, so copy it`},
		{"sub", "1", "not a regular file"},
		{"linked", "3", "too short"},
		{"linked", "5000000000", "ends at 5000000002"},
		{"linked", "-1", "not an offset"},
	} {
		require.NoError(t, os.WriteFile(filepath.Join(root, "blobs/model"), external(t, c.location, c.offset), 0o666))
		got, err := weight(onnx.Open(filepath.Join(root, "snapshot/m.onnx"), onnx.Limits{}))
		if c.fault != "" {
			require.ErrorContains(t, err, c.fault)
			continue
		}
		require.NoError(t, err)
		require.Equal(t, "bc", got)
	}
}

func TestExternalDataInAnFS(t *testing.T) {
	fsys := fstest.MapFS{"dir/m.onnx": {Data: external(t, "w", "2")}, "dir/w": {Data: []byte("abcd")}}
	got, err := weight(onnx.FromFS(fsys, "dir/m.onnx", onnx.Limits{}))
	require.NoError(t, err)
	require.Equal(t, "cd", got)
}

func TestExternalTensorsThatOverlapCountTowardsTheLimit(t *testing.T) {
	const tensors, size = 8, 1 << 20
	loadSpaced := func(step int) error {
		var graph string
		for i := range tensors {
			graph += fmt.Sprintf(`output {name: "w%d"} initializer {name: "w%[1]d" data_type: 2 dims: %d data_location: EXTERNAL
				external_data {key: "location" value: "w"} external_data {key: "offset" value: "%d"}}`, i, size, i*step)
		}
		fsys := fstest.MapFS{"m.onnx": {Data: file(t, "graph {"+graph+"}")}, "w": {Data: make([]byte, (tensors-1)*step+size)}}
		_, err := weight(onnx.FromFS(fsys, "m.onnx", onnx.Limits{Bytes: 2 * size}))
		return err
	}
	require.NoError(t, loadSpaced(size))
	require.NoError(t, loadSpaced(0), "they are one tensor")
	require.ErrorContains(t, loadSpaced(1), "its tensors overlap")
}
