package inference

import (
	"math"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

func save(t *testing.T, b *onnx.Builder) string {
	path := filepath.Join(t.TempDir(), "model.onnx")
	require.NoError(t, b.Save(path))
	return path
}

// unary saves a model of one node from x to y.
func unary(t *testing.T, op string, attributes onnx.Attributes, sizes ...any) string {
	b := onnx.NewBuilder()
	b.NodeTo([]string{"y"}, op, attributes, b.Input("x", tensor.Float32, sizes...))
	b.OutputOf("y", &ir.Info{Kind: ir.KindTensor, DType: tensor.Float32})
	return save(t, b)
}

func matrix[T tensor.Element](rows int, values ...T) *tensor.Tensor {
	return must(tensor.New(values, rows, len(values)/rows))
}

// checkRun compares the transform with a Session that runs each record alone, and returns the counters.
// The shuffles send the records and the results through their coder.
func checkRun(t *testing.T, path string, options RunOptions, records ...inlay.Values) map[string]int64 {
	p, s := beam.NewPipelineWithRoot()
	outputs, failures := Run(s, path, beam.Reshuffle(s, source(s, records...)), options)
	results, errs := sink(s, beam.Reshuffle(s, outputs)), sink(s, failures)
	counters := execute(t, p)

	session := must((&runFn{Path: path, Options: options}).open())
	defer session.Close()
	wantResults, wantErrors := map[string]inlay.Values{}, map[string]string{}
	for i, record := range records {
		if values, err := session.Run(t.Context(), record); err != nil {
			wantErrors[strconv.Itoa(i)] = err.Error()
		} else {
			wantResults[strconv.Itoa(i)] = values
		}
	}
	assert.Equal(t, wantResults, byKey[inlay.Values](t, results))
	assert.Equal(t, wantErrors, byKey[string](t, errs))
	return counters
}

func TestRunJoinsNoRecordsUnlessAsked(t *testing.T) {
	mixesRows := unary(t, "Softmax", onnx.Attributes{"axis": 0}, "batch", 1)
	counters := checkRun(t, mixesRows, RunOptions{}, inlay.Values{"x": matrix[float32](1, 1)}, inlay.Values{"x": matrix[float32](1, 2)})
	assert.Equal(t, map[string]int64{"models_opened": 1, "records": 2, "batches": 2}, counters)
}

func TestRunJoinsRecordsThatDifferOnlyInRows(t *testing.T) {
	counters := checkRun(t, unary(t, "Neg", nil, "batch", "width"), RunOptions{BatchSize: 8},
		inlay.Values{"x": matrix[float32](1, 1, 2)},
		inlay.Values{"x": matrix[float32](1, 3, 4, 5)},
		inlay.Values{"x": matrix[float32](2, 6, 7, 8, 9)},
		inlay.Values{"x": matrix[float32](1, 10, 11, 12)},
		inlay.Values{"x": matrix[float32](1, 13, 14)})
	assert.Equal(t, map[string]int64{"models_opened": 1, "records": 5, "batches": 2}, counters)
}

func TestABadRecordFailsAlone(t *testing.T) {
	b := onnx.NewBuilder()
	b.NodeTo([]string{"y"}, "Gather", nil, b.Initializer("table", tensor.Vector[float64](10, 20, 30)), b.Input("x", tensor.Int64, "batch"))
	b.Output("y", tensor.Float64, "batch")
	counters := checkRun(t, save(t, b), RunOptions{BatchSize: 16},
		inlay.Values{"x": tensor.Vector[int64](0)},
		inlay.Values{"x": tensor.Vector[int64](7)},
		inlay.Values{"x": tensor.Vector[float32](1)},
		inlay.Values{"z": tensor.Vector[int64](1)},
		inlay.Values{"x": tensor.Scalar[int64](1)},
		inlay.Values{"x": tensor.Sequence{}},
		inlay.Values{"x": nil},
		inlay.Values{},
		inlay.Values{"x": tensor.Vector[int64](2, 1)})
	assert.Equal(t, map[string]int64{"models_opened": 1, "records": 2, "failed_records": 7, "batches": 2, "retried_batches": 1}, counters)
}

func TestRecordsWhoseInputsDifferInRowsRunAlone(t *testing.T) {
	b := onnx.NewBuilder()
	b.NodeTo([]string{"y"}, "Add", nil, b.Input("a", tensor.Int64, "m"), b.Input("b", tensor.Int64, "n"))
	b.Output("y", tensor.Int64, "k")
	counters := checkRun(t, save(t, b), RunOptions{BatchSize: 2},
		inlay.Values{"a": tensor.Vector[int64](1, 2), "b": tensor.Vector[int64](10)},
		inlay.Values{"a": tensor.Vector[int64](3), "b": tensor.Vector[int64](20, 30)})
	assert.Equal(t, map[string]int64{"models_opened": 1, "records": 2, "batches": 2}, counters)
}

func TestAnOutputWithoutRowsMakesRecordsRunAlone(t *testing.T) {
	counters := checkRun(t, unary(t, "ReduceSum", nil, "batch"), RunOptions{BatchSize: 2},
		inlay.Values{"x": tensor.Vector[float32](1)}, inlay.Values{"x": tensor.Vector[float32](2)})
	assert.Equal(t, map[string]int64{"models_opened": 1, "records": 2, "batches": 2, "retried_batches": 1}, counters)
}

func TestRunSplitsStringsAndAClassifiersMaps(t *testing.T) {
	b := onnx.NewBuilder()
	b.Opset("ai.onnx.ml", 1)
	b.NodeTo([]string{"scores"}, "ai.onnx.ml.ZipMap", onnx.Attributes{"classlabels_strings": []string{"no", "yes"}}, b.Input("x", tensor.Float32, "batch", 2))
	b.NodeTo([]string{"label"}, "Identity", nil, b.Input("name", tensor.String, "batch"))
	b.Output("label", tensor.String, "batch")
	counters := checkRun(t, save(t, b), RunOptions{BatchSize: 2, Outputs: []string{"scores", "label"}},
		inlay.Values{"x": matrix[float32](2, 1, 2, 3, 4), "name": tensor.Vector("a", "")},
		inlay.Values{"x": matrix[float32](1, 5, 6), "name": tensor.Vector("é")})
	assert.Equal(t, map[string]int64{"models_opened": 1, "records": 2, "batches": 1}, counters)
}

func TestAFixedBatchRefusesABatchSize(t *testing.T) {
	path, record := unary(t, "Neg", nil, 1, 2), inlay.Values{"x": matrix[float32](1, 1, 2)}
	assert.EqualValues(t, 1, checkRun(t, path, RunOptions{}, record)["records"])

	p, s := beam.NewPipelineWithRoot()
	Run(s, path, source(s, record), RunOptions{BatchSize: 2})
	_, err := prism.Execute(t.Context(), p)
	assert.ErrorContains(t, err, "has no open first dimension")
}

func TestLargeRecordsEndABatchEarly(t *testing.T) {
	fn := &runFn{Path: unary(t, "GlobalMaxPool", nil, "batch", 1, "width"), Options: RunOptions{BatchSize: 100}}
	require.NoError(t, fn.Setup(t.Context()))
	defer fn.Teardown()
	half := inlay.Values{"x": must(tensor.Zeros(tensor.Float32, 1, 1, waitingBytes/8))}
	emitted := 0
	for _, want := range []int{0, 2, 2} {
		require.NoError(t, fn.ProcessElement(t.Context(), beam.PaneInfo{}, nil, 0, "", half, func(beam.X, inlay.Values) { emitted++ }, nil))
		assert.Equal(t, want, emitted)
	}
}

func TestTheCoderKeepsEveryTypeAndKind(t *testing.T) {
	values := inlay.Values{
		"large":    tensor.Vector[int64](math.MaxInt64, math.MinInt64),
		"nan":      must(tensor.New([]float64{math.NaN()}, []int{}...)),
		"strings":  tensor.Vector("", "é"),
		"sequence": tensor.Sequence{tensor.Vector(true)},
		"map":      tensor.Map{Keys: tensor.Vector[int64](3), Values: tensor.Vector[float32](1)},
		"absent":   tensor.Optional{},
		"nil":      nil,
	}
	for dtype := tensor.Float32; dtype <= tensor.Int2; dtype++ {
		if dtype.IsFloat() || dtype.IsInteger() {
			values[dtype.String()] = must(tensor.FromFloat64s(dtype, []float64{1, 1, 1}, 3, 1))
		}
	}
	data := must(encodeValues(values))
	assert.Equal(t, values, must(decodeValues(data)))
	_, err := decodeValues(data[:len(data)-1])
	assert.ErrorContains(t, err, "cut short")
	_, err = decodeValues(data[1:])
	assert.ErrorContains(t, err, "not of version 1")
}
