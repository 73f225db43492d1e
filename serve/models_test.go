package serve

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/lmtest"
)

func TestTheOldVersionFinishesItsRequests(t *testing.T) {
	f := start(t, lmtest.Folder{"a/1/model.onnx": lookup(t, 1)}, Options{Runs: 1})
	old, resume := f.serving()[0], f.stall()
	waiting := later(func() string { return f.look("a", 0) })
	f.awaitQueued(1)
	f.write(lmtest.Folder{"a/2/model.onnx": lookup(t, 2)})
	require.NoError(t, f.Reload(t.Context()))
	resume()
	require.Contains(t, <-waiting, `"model_version":"1"`)
	require.Contains(t, f.look("a", 0), `"data":[2]`)
	f.await(func() bool { return strings.Contains(f.log.String(), `unloaded" model=a version=1`) })
	_, err := old.tensors.session.Run(t.Context(), nil)
	require.ErrorIs(t, err, inlay.ErrClosed)
}

func TestABadVersionLeavesTheOldServing(t *testing.T) {
	for want, files := range map[string]lmtest.Folder{
		"2/model.onnx":      {"a/2/model.onnx": lookup(t, 2)[:20]},
		"1/model.onnx":      {"a/1/model.onnx": []byte("overwritten")},
		"has no model.onnx": {"a/2/.partial": {}},
		"made-up inputs":    {"a/2/model.onnx": lookup(t)},
		"has NaN":           {"a/2/model.onnx": lookup(t, float32(math.NaN()))},
		"config.pbtxt":      {"a/config.pbtxt": []byte("{")},
	} {
		f := start(t, lmtest.Folder{"a/1/model.onnx": lookup(t, 1)}, Options{})
		f.write(files)
		for range 2 {
			require.ErrorContains(t, f.Reload(t.Context()), filepath.FromSlash(want))
		}
		require.Equal(t, 1, strings.Count(f.log.String(), "did not load"), want)
		require.Contains(t, f.look("a", 0), `"data":[1]`)
		require.Contains(t, f.call("/v2/repository/index", "{}"), `"state":"UNAVAILABLE"`)
		require.Contains(t, f.call("/v2/health/ready", ""), "200 ")

		f.write(lmtest.Folder{"a/3/model.onnx": lookup(t, 3), "a/config.pbtxt": {}})
		require.NoError(t, f.Reload(t.Context()))
		require.Contains(t, f.look("a", 0), `"data":[3]`)
	}
}

func TestNoRequestIsLostToSwaps(t *testing.T) {
	f := start(t, lmtest.Folder{"a.onnx": lookup(t, 1)}, Options{Poll: time.Millisecond, Batching: batchAll})
	var clients sync.WaitGroup
	var done atomic.Bool
	for range 4 {
		clients.Go(func() {
			for !done.Load() && assert.Contains(t, f.look("a", 0), "200 ") {
			}
		})
	}
	for size := 2; size < 8; size++ {
		f.write(lmtest.Folder{"a.onnx": lookup(t, make([]float32, size)...)})
		f.await(func() bool { return strings.HasPrefix(f.look("a", size-1), "200 ") })
	}
	done.Store(true)
	clients.Wait()
}

func TestModelsComeAndGo(t *testing.T) {
	f := start(t, lmtest.Folder{"a.onnx": lookup(t, 1)}, Options{Name: "first"})
	f.write(lmtest.Folder{"b.onnx": lookup(t, 2), "c.onnx": []byte("bad")})
	require.Error(t, f.Reload(t.Context()))
	require.Contains(t, f.look("first", 0), "[1]")
	require.Contains(t, f.look("b", 0), "[2]")
	require.Contains(t, f.look("c", 0), "503 ")
	require.NoError(t, os.Remove(filepath.Join(f.folder, "b.onnx")))
	require.Error(t, f.Reload(t.Context()))
	require.Contains(t, f.look("b", 0), "404 ")
	f.Close()
	require.Contains(t, f.look("first", 0), "503 ")
}

func TestOpenNeedsAVersionOfEachModel(t *testing.T) {
	f := start(t, lmtest.Folder{"a/1/model.onnx": lookup(t, 1), "a/2/model.onnx": []byte("bad"), "b/config.pbtxt": []byte(`backend: "python"`)}, Options{})
	require.Contains(t, f.look("a", 0), `"model_version":"1"`)

	_, err := Open(t.Context(), f.folder, Options{Batching: map[string]Batching{"aa": {Rows: 2}}})
	require.ErrorContains(t, err, `there is no model "aa" to batch`)
	f.write(lmtest.Folder{"c.onnx": []byte("bad")})
	_, err = Open(t.Context(), f.folder, Options{})
	require.ErrorContains(t, err, `model "c"`)
	_, err = Open(t.Context(), t.TempDir(), Options{})
	require.ErrorContains(t, err, "has no models")
}

func TestAModelThatTakesTheGivenNameDoesNotDisplaceTheRenamed(t *testing.T) {
	f := start(t, lmtest.Folder{"a.onnx": lookup(t, 1)}, Options{Name: "b"})
	f.write(lmtest.Folder{"b.onnx": lookup(t, 2)})
	require.NoError(t, f.Reload(t.Context()))
	require.Contains(t, f.look("b", 0), `"data":[1]`)
	require.Equal(t, 1, strings.Count(f.log.String(), "was loaded"))
}

func TestAChatModelIsNotReplacedByItsBareFile(t *testing.T) {
	files := lmtest.Alphabet()
	f := start(t, under("abc/1", files), Options{})
	f.write(lmtest.Folder{"abc/2/model.onnx": lookup(t, 1)})
	require.ErrorContains(t, f.Reload(t.Context()), "version 1 serves chat")
	require.Contains(t, f.call(chatRoute, chatRequest("a", "")), "xyz")
	f.write(under("abc/2", files))
	require.NoError(t, f.Reload(t.Context()))
	require.EqualValues(t, 2, f.serving()[0].number)
}

func TestALoadThatIsCancelledIsNoFault(t *testing.T) {
	f := start(t, lmtest.Folder{"a/1/model.onnx": lookup(t, 1)}, Options{})
	f.write(lmtest.Folder{"a/2/model.onnx": lookup(t, 2)})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, f.Reload(ctx), context.Canceled)
	require.NotContains(t, f.log.String(), "did not load")
	require.NoError(t, f.Reload(t.Context()))
	require.Contains(t, f.look("a", 0), `"data":[2]`)
}
