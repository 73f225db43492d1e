package serve

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/lmtest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// A fixture is a server on a folder of its own, and its log.
type fixture struct {
	*Server
	t           *testing.T
	folder, url string
	log         lockedBuffer
}

type lockedBuffer struct {
	sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.Lock()
	defer b.Unlock()
	return b.buffer.String()
}

func start(t *testing.T, files lmtest.Folder, options Options) *fixture {
	f := &fixture{t: t, folder: t.TempDir()}
	f.write(files)
	options.Logger = slog.New(slog.NewTextHandler(&f.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	var err error
	f.Server, err = Open(t.Context(), f.folder, options)
	require.NoError(t, err)
	web := httptest.NewServer(f.Server)
	f.url = web.URL
	t.Cleanup(func() {
		web.Close()
		f.Close()
		f.await(func() bool { return f.held.Load() == 0 })
	})
	return f
}

func (f *fixture) write(files lmtest.Folder) { require.NoError(f.t, files.Write(f.folder)) }

// call posts a body, or gets if it is empty, and returns the status and the answer, as in "200 {}". Headers come as names and values in turn.
func (f *fixture) call(path, body string, headers ...string) string {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, _ := http.NewRequest(method, f.url+path, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(answer))
}

func lookupRequest(indices ...int) string {
	data, _ := json.Marshal(indices)
	return fmt.Sprintf(`{"inputs":[{"name":"index","datatype":"INT64","shape":[%d],"data":%s}]}`, len(indices), data)
}

func (f *fixture) look(model string, indices ...int) string {
	return f.call("/v2/models/"+model+"/infer", lookupRequest(indices...))
}

// later makes a call in the background.
func later(call func() string) <-chan string {
	answer := make(chan string, 1)
	go func() { answer <- call() }()
	return answer
}

// stall takes the server's only turn, so that requests wait until it is given back.
func (f *fixture) stall() (resume func()) {
	require.NoError(f.t, f.runs.Take(f.t.Context()))
	return f.runs.Give
}

func (f *fixture) await(condition func() bool) {
	f.t.Helper()
	require.Eventually(f.t, condition, time.Minute, time.Millisecond)
}

func (f *fixture) awaitQueued(requests int) {
	f.t.Helper()
	v := f.serving()[0]
	f.await(func() bool { return v.requests.Waiting()+v.texts.Waiting() == requests })
}

func fileOf(t *testing.T, b *onnx.Builder) []byte {
	data, err := b.Bytes()
	require.NoError(t, err)
	return data
}

// lookup is a model that gives the entries of a table, and fails for an index beyond it.
func lookup(t *testing.T, table ...float32) []byte {
	b := onnx.NewBuilder()
	b.NodeTo([]string{"entry"}, "Gather", nil, b.Initializer("table", tensor.Vector(table...)), b.Input("index", tensor.Int64, "batch"))
	b.Output("entry", tensor.Float32, "batch")
	return fileOf(t, b)
}

func under(name string, files lmtest.Folder) lmtest.Folder {
	moved := lmtest.Folder{}
	for path, data := range files {
		moved[name+"/"+path] = data
	}
	return moved
}
