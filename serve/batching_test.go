package serve

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/lmtest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

var batchAll = map[string]Batching{"": {Rows: 8}}

func TestWaitingRequestsShareARunAndTheRestAreShed(t *testing.T) {
	f := start(t, lmtest.Folder{"a.onnx": lookup(t, 10, 20, 30)}, Options{Runs: 1, Queue: 2, Batching: batchAll})
	resume := f.stall()
	one, two := later(func() string { return f.look("a", 2) }), later(func() string { return f.look("a", 1, 0) })
	f.awaitQueued(2)
	require.Contains(t, f.look("a", 0), "503 ")
	resume()
	require.Contains(t, <-one, `"shape":[1],"data":[30]`)
	require.Contains(t, <-two, `"shape":[2],"data":[20,10]`)
	require.Contains(t, f.call("/v2/models/a/stats", ""), `"execution_count":1,"inference_count":3`)
}

func TestABadRequestFailsAlone(t *testing.T) {
	f := start(t, lmtest.Folder{"a.onnx": lookup(t, 10, 20, 30)}, Options{Runs: 1, Batching: batchAll})
	resume := f.stall()
	var answers []<-chan string
	for _, index := range []int{0, 7, 1, 2} {
		answers = append(answers, later(func() string { return f.look("a", index) }))
	}
	f.awaitQueued(len(answers))
	resume()
	for i, want := range []string{"[10]", "400 ", "[20]", "[30]"} {
		require.Contains(t, <-answers[i], want)
	}
}

func TestBatchingIsLeftOffWhereItWouldChangeAnswers(t *testing.T) {
	model := func(rows any, node func(b *onnx.Builder, x string) string) []byte {
		b := onnx.NewBuilder()
		b.Output(node(b, b.Input("x", tensor.Float32, rows, "width")), tensor.Float32, rows, nil)
		return fileOf(t, b)
	}
	softmax := func(axis int) func(*onnx.Builder, string) string {
		return func(b *onnx.Builder, x string) string { return b.Node("Softmax", onnx.Attributes{"axis": axis}, x) }
	}
	f := start(t, lmtest.Folder{
		"apart.onnx": model("n", softmax(1)), "fixed.onnx": model(1, softmax(1)), "mixes.onnx": model("n", softmax(0)),
		"transposes.onnx": model("n", func(b *onnx.Builder, x string) string { return b.Node("Transpose", nil, x) }),
		"quantises.onnx": model("n", func(b *onnx.Builder, x string) string {
			b.NodeTo([]string{"q", "scale", "zero"}, "DynamicQuantizeLinear", nil, x)
			return b.Node("DequantizeLinear", nil, "q", "scale", "zero")
		}),
		"unjoined/model.onnx": model("n", softmax(1)), "unjoined/config.pbtxt": []byte("max_batch_size: 4"),
	}, Options{Batching: batchAll})
	for _, v := range f.serving() {
		require.Equal(t, v.name == "apart", v.batching.Rows > 0, v.name)
	}
	require.Regexp(t, "not be batched. model=mixes .*depends on the other rows", f.log.String())
}
