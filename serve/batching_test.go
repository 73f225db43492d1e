package serve

import (
	"math"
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
		"reverses.onnx": model("n", func(b *onnx.Builder, x string) string {
			last := b.Initializer("last", tensor.Vector[int64](-1))
			return b.Node("Slice", nil, x, last, b.Initializer("end", tensor.Vector[int64](math.MinInt32)), b.Initializer("axis", tensor.Vector[int64](0)), last)
		}),
		"squeezes.onnx": model("n", func(b *onnx.Builder, x string) string {
			axis := b.Initializer("axis", tensor.Vector[int64](0))
			return b.Node("Unsqueeze", nil, b.Node("Squeeze", nil, x, axis), axis)
		}),
		"counts.onnx": model("n", func(b *onnx.Builder, x string) string {
			return b.Node("Div", nil, x, b.Node("CastLike", nil, b.Node("Shape", onnx.Attributes{"end": 1}, x), x))
		}),
		"unjoined/model.onnx": model("n", softmax(1)), "unjoined/config.pbtxt": []byte("max_batch_size: 4"),
		"unbatched/model.onnx": model("n", softmax(1)), "unbatched/config.pbtxt": []byte("max_batch_size: 0"),
	}, Options{Batching: batchAll})
	for _, v := range f.serving() {
		require.Equal(t, v.name == "apart", v.batching.Rows > 0, v.name)
	}
	require.Regexp(t, "not be batched. model=mixes .*depends on the other rows", f.log.String())
	require.Regexp(t, "model=counts .*depends on the size", f.log.String())
}

func TestAModelThatCannotBeTestedIsBatchedWithAWarning(t *testing.T) {
	f := start(t, lmtest.Folder{"a.onnx": lookup(t, 10)}, Options{Batching: batchAll})
	require.Equal(t, 8, f.serving()[0].batching.Rows)
	require.Contains(t, f.log.String(), errUntested.Error())
}
