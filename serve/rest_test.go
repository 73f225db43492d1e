package serve

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/lmtest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

func TestDescribesAndAnswers(t *testing.T) {
	f := start(t, lmtest.Folder{"a/3/model.onnx": lookup(t, 10, 20), "a/config.pbtxt": []byte("max_batch_size: 8 dynamic_batching {}")}, Options{})
	require.Equal(t, `200 {"model_name":"a","model_version":"3","outputs":[{"name":"entry","datatype":"FP32","shape":[2],"data":[20,10]}]}`, f.look("a", 1, 0))
	for path, want := range map[string]string{
		"/v2":                     `"extensions":["binary_tensor_data",`,
		"/v2/health/ready":        `200 {"live":true,"ready":true}`,
		"/v2/models/a/versions/3": `200 {"inputs":[{"datatype":"INT64","name":"index","shape":[-1]}],"name":"a",`,
		"/v2/models/a/ready":      `200 {"name":"a","ready":true}`,
		"/v2/models/a/config":     `"input":[{"data_type":"TYPE_INT64","dims":[],"name":"index","optional":false}],"max_batch_size":8`,
		"/v2/models/a/stats":      `"execution_count":1,"inference_count":2,"inference_stats":{"cache_hit":{"count":0,"ns":0}`,
		"/metrics":                `inlay_requests_total{model="a",status="200"} 1`,
		"/v2/models/a/versions/2": `404 {"error":"model \"a\" is not serving version \"2\"; its newest is 3"}`,
		"/v2/models/..%2Fa/ready": `404 {"error":"there is no model \"../a\"`,
		"/v2/models/a/infer":      `404 {"error":"there is no route GET`,
		"/v1/models":              `200 {"data":[],"object":"list"}`,
	} {
		require.Contains(t, f.call(path, ""), want)
	}
}

func TestModelsAreNotLoadedByRequest(t *testing.T) {
	f := start(t, lmtest.Folder{"a.onnx": lookup(t, 10)}, Options{})
	require.Contains(t, f.call("/v2/repository/models/a/unload", "{}"), "501 ")
}

func TestFaultsNameTheTensorAndStayOutOfTheLog(t *testing.T) {
	f := start(t, lmtest.Folder{"a.onnx": lookup(t, 10, 20)}, Options{Limits: inlay.Limits{Memory: 1 << 16}})
	good := lookupRequest(1)
	for body, want := range map[string]string{
		lookupRequest(987654321):                                       `400 {"error":"the model cannot run on the inputs \"index\" int64[1]: `,
		lookupRequest(make([]int, 1<<15)...):                           `413 {"error":"the inputs \"index\" int64[32768] are too large`,
		strings.Replace(good, "INT64", "INT32", 1):                     `400 {"error":"input \"index\": it is int32[1], but`,
		strings.Replace(good, "index", "secret", 1):                    `400 {"error":"input \"secret\": the model has no such input`,
		strings.Replace(good, "{", `{"outputs":[{"name":"entr"}],`, 1): `400 {"error":"output \"entr\": the model has no such output; did you mean`,
		`{"id":"secret","inputs":[]}`:                                  `400 {"error":"input \"index\": it is missing`,
	} {
		require.Contains(t, f.call("/v2/models/a/infer", body), want)
	}
	require.Contains(t, f.look("secret", 1), "404")
	require.Contains(t, f.log.String(), "status=400")
	require.NotRegexp(t, "secret|987654321", f.log.String()+f.call("/metrics", ""))
}

func TestClassifiersMapsAreAMatrix(t *testing.T) {
	b := onnx.NewBuilder()
	b.NodeTo([]string{"p"}, "ai.onnx.ml.ZipMap", onnx.Attributes{"classlabels_strings": []string{"z", "a"}}, b.Input("x", tensor.Float32, nil, 2))
	b.OutputOf("p", &ir.Info{Kind: ir.KindSequence, Item: &ir.Info{Kind: ir.KindMap, DType: tensor.String, Item: ir.TensorInfo(tensor.Float32, nil)}})
	f := start(t, lmtest.Folder{"a.onnx": fileOf(t, b)}, Options{})
	require.Contains(t, f.call("/v2/models/a/infer", `{"inputs":[{"name":"x","datatype":"FP32","shape":[2,2],"data":[1,2,3,4]}]}`), `"shape":[2,2],"data":[1,2,3,4]`)
}

func zipped(text string) string {
	var buffer bytes.Buffer
	w := gzip.NewWriter(&buffer)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return buffer.String()
}

func TestLimitsOnABody(t *testing.T) {
	f := start(t, lmtest.Folder{"a.onnx": lookup(t, 10)}, Options{BodyBytes: 1000})
	const path = "/v2/models/a/infer"
	fits := fmt.Sprintf("%-1000s", lookupRequest(0))
	require.Contains(t, f.call(path, fits), "200 ")
	require.Contains(t, f.call(path, fits+" "), "413 ")
	require.Contains(t, f.call(path, zipped(fits), "Content-Encoding", "gzip"), "200 ")
	require.Contains(t, f.call(path, zipped(fits+" "), "Content-Encoding", "gzip"), "413 ")
	require.Contains(t, f.call(path, fits, "Content-Encoding", "gzip"), "400 ")
	require.Contains(t, f.call(path, fits, "Sec-Fetch-Site", "cross-site"), "403 ")

	others := f.begin("")
	require.NoError(t, others.hold(f.options.mostHeld()-999))
	require.Contains(t, f.call(path, fits), "503 ")
	others.release()
	require.Contains(t, f.call(path, fits), "200 ")
}

// post writes all of a request before it reads, as Python's clients do.
func (f *fixture) post(headers, body string) string {
	connection, err := net.Dial("tcp", strings.TrimPrefix(f.url, "http://"))
	require.NoError(f.t, err)
	defer connection.Close()
	_, err = fmt.Fprintf(connection, "POST /v2/models/a/infer HTTP/1.1\r\nHost: a\r\nConnection: close\r\n%s\r\n\r\n%s", headers, body)
	require.NoError(f.t, err)
	answer, _ := io.ReadAll(connection)
	return string(answer)
}

func TestAClientThatIsStillWritingGetsItsStatus(t *testing.T) {
	f := start(t, lmtest.Folder{"a.onnx": lookup(t, 10)}, Options{BodyBytes: 1000, Token: "open"})
	body := strings.Repeat(" ", 16<<20)
	length := fmt.Sprint("Content-Length: ", len(body))
	require.Contains(t, f.post(length, body), "HTTP/1.1 401 ")
	require.Contains(t, f.post(length+"\r\nAuthorization: Bearer open", body), "HTTP/1.1 413 ")
	require.Contains(t, f.post(length+"\r\nExpect: 100-continue", ""), "HTTP/1.1 401 ")
}

func TestTensorsCountAsHeld(t *testing.T) {
	b := onnx.NewBuilder()
	b.Output(b.Node("ConstantOfShape", nil, b.Input("index", tensor.Int64, 1)), tensor.Float32, nil)
	f := start(t, lmtest.Folder{"a.onnx": fileOf(t, b), "b.onnx": lookup(t, 10)}, Options{})
	require.Regexp(t, "^413 .*the outputs .* have 268435460 bytes", f.look("a", int(f.options.mostHeld()/4+1)))

	others := f.begin("")
	defer others.release()
	require.NoError(t, others.hold(f.options.mostHeld()-1000))
	require.Contains(t, f.look("a", 10), "200 ")
	require.Contains(t, f.look("a", 300), "503 ")
	require.Contains(t, f.look("b", make([]int, 200)...), "503 ")
}

func TestAnErrorIsShortWhateverItQuotes(t *testing.T) {
	message := statusOf(errors.New("\xff" + strings.Repeat("é", 1<<20))).Message()
	require.Less(t, len(message), longestMessage+10)
	require.True(t, utf8.ValidString(message))
}

func TestSlowClientsAreDroppedButSlowRunsAreNot(t *testing.T) {
	const timeout = 500 * time.Millisecond
	f := start(t, lmtest.Folder{"a.onnx": lookup(t, 10)}, Options{ClientTimeout: timeout, Runs: 1})
	resume := f.stall()
	patient := later(func() string { return f.look("a", 0) })
	f.awaitQueued(1)

	require.Contains(t, f.post("Content-Length: 9", "{"), "408 Request Timeout")
	// This is a whole zlib stream of no bytes, but not the whole body.
	require.Contains(t, f.post("Content-Length: 9\r\nContent-Encoding: deflate", "\x78\x9c\x03\x00\x00\x00\x00\x01"), "408 Request Timeout")

	resume()
	require.Contains(t, <-patient, "200 ")
}

func TestTokenGuardsAllButHealth(t *testing.T) {
	f := start(t, lmtest.Folder{"a.onnx": lookup(t, 10)}, Options{Token: "open"})
	for _, path := range []string{"/v2", "/metrics", "/v1/models", "/v2/models/a/ready"} {
		require.Contains(t, f.call(path, ""), "401 ")
		require.Contains(t, f.call(path, "", "Authorization", "Bearer ope"), "401 ")
		require.Contains(t, f.call(path, "", "Authorization", "bearer open"), "200 ")
	}
	require.Contains(t, f.call("/v2/health/ready", ""), "200 ")
}

func TestMemoryBoundsTheRuns(t *testing.T) {
	for memory, want := range map[int][3]int{0: {8, 32, 100}, 1000: {8, 10, 100}, 250: {2, 2, 100}, 50: {1, 1, 50}} {
		o := Options{Runs: 8, Memory: memory, Limits: inlay.Limits{Memory: 100}}
		require.NoError(t, o.resolve())
		require.Equal(t, want, [3]int{o.Runs, o.Streams, o.Limits.Memory})
	}
}
