//go:build unix

package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// readersOfAWeight read a mapped weight in each run, each in another part of the system.
var readersOfAWeight = map[string]func(b *onnx.Builder, x, weight string) string{
	"a vertex":  func(b *onnx.Builder, x, weight string) string { return b.Node("Add", nil, x, weight) },
	"an output": func(_ *onnx.Builder, _, weight string) string { return weight },
	"a fallback operator": func(b *onnx.Builder, x, weight string) string {
		return b.Node("ConcatFromSequence", onnx.Attributes{"axis": 0}, b.Node("SequenceConstruct", nil, x, weight))
	},
}

func saveWithWeight(t *testing.T, path string, seed uint64, reader func(b *onnx.Builder, x, weight string) string) {
	b := onnx.NewBuilder()
	output(b, "y", reader(b, b.Input("x", tensor.Float32, 1), b.Initializer("w", o.Random(seed, tensor.Float32, 1<<18))))
	data, err := b.Bytes()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, data, 0o666))
	// Timestamps are coarse, and a deployed file is not seconds old.
	require.NoError(t, os.Chtimes(path, time.Time{}, time.Unix(int64(seed), 0)))
}

func TestAFileThatChangesUnderASession(t *testing.T) {
	inputs := inlay.Values{"x": o.F32(o.Dims(1), 1)}
	for name, reader := range readersOfAWeight {
		for change, harms := range map[string]bool{"cut short": true, "overwritten": true, "renamed over": false, "removed": false} {
			for _, mapped := range []bool{true, false} {
				t.Run(fmt.Sprint(name, " ", change, " mapped=", mapped), func(t *testing.T) {
					path := filepath.Join(t.TempDir(), "deployed.onnx")
					saveWithWeight(t, path, 1, reader)
					var options []inlay.Option
					if !mapped {
						options = append(options, inlay.WithoutMapping())
					}
					s, err := inlay.Open(path, options...)
					require.NoError(t, err)
					defer s.Close()
					want := run(t, s, inputs)["y"]
					switch change {
					case "cut short":
						require.NoError(t, os.Truncate(path, 100))
					case "overwritten":
						saveWithWeight(t, path, 2, reader)
					case "renamed over":
						saveWithWeight(t, path+".new", 2, reader)
						require.NoError(t, os.Rename(path+".new", path))
					case "removed":
						require.NoError(t, os.Remove(path))
					}
					got, err := s.Run(t.Context(), inputs)
					if mapped && harms {
						require.ErrorContains(t, err, path+" has been overwritten")
						return
					}
					require.NoError(t, err)
					requireClose(t, want, got["y"])
				})
			}
		}
	}
}

// truncator cuts a file short when a pass is dumped to it, which is in the middle of Open.
type truncator string

func (path truncator) Write(text []byte) (int, error) {
	return len(text), os.Truncate(string(path), 100)
}

func TestAFileThatIsCutShortDuringOpen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "deployed.onnx")
	saveWithWeight(t, path, 1, func(b *onnx.Builder, x, weight string) string {
		return b.Node("Add", nil, x, b.Node("Neg", nil, weight))
	})
	_, err := inlay.Open(path, inlay.WithDump(truncator(path), "prune"))
	require.ErrorContains(t, err, path+" has been overwritten")
}
