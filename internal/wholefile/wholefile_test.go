package wholefile

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFileAppearsWholeOrNotAtAll(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "file")
	require.NoError(t, os.WriteFile(path, []byte("old"), 0o600))
	before, err := os.Stat(path)
	require.NoError(t, err)
	for _, c := range []struct {
		failure error
		want    string
	}{{io.ErrShortWrite, "old"}, {nil, "new"}} {
		require.NoError(t, Check(path))
		require.ErrorIs(t, Write(path, func(w io.Writer) error {
			_, err := io.WriteString(w, "new")
			require.NoError(t, err)
			return c.failure
		}), c.failure)
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, c.want, string(data))
		entries, err := os.ReadDir(folder)
		require.NoError(t, err)
		require.Len(t, entries, 1)
	}
	after, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, before.Mode(), after.Mode())
	require.ErrorContains(t, Check(folder), "it is a folder")
	require.ErrorIs(t, Check(filepath.Join(folder, "missing", "file")), os.ErrNotExist)
}
