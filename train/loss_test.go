package train_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/train"
)

func scoresOf(t *testing.T, s *train.Session, inputs inlay.Values) func(...int) float64 {
	outputs, err := s.Run(t.Context(), inputs)
	require.NoError(t, err)
	return o.Reader(outputs["y"].(*tensor.Tensor))
}

func TestLossesAreMeansOfTheirDefinitions(t *testing.T) {
	const rows = 7
	inputs, _ := examples(1, rows)
	y := scoresOf(t, network{}.open(t, train.Options{}), inputs)
	labels := o.I64(0, 2, train.Ignored, 1, 1, train.Ignored, 0)
	targets := o.Tabulate(tensor.Float64, o.Dims(rows, classes), func(i []int) float64 { return float64((i[0]+i[1])%3) / 2 })
	var entropy, right, squares, binary, own float64
	for row, label := range labels.Int64s() {
		sum, best := 0.0, 0
		for k := range classes {
			target, p := o.Reader(targets)(row, k), 1/(1+math.Exp(-y(row, k)))
			sum += math.Exp(y(row, k))
			squares += math.Pow(y(row, k)-target, 2) / (rows * classes)
			binary -= (target*math.Log(p) + (1-target)*math.Log(1-p)) / (rows * classes)
			own += y(row, k) / (rows * classes)
			if y(row, k) > y(row, best) {
				best = k
			}
		}
		if label != train.Ignored {
			entropy += (math.Log(sum) - y(row, int(label))) / 5
		}
		if int(label) == best {
			right += 1.0 / 5
		}
	}
	for _, c := range []struct {
		loss           train.Loss
		end            func(*onnx.Builder, string) string
		labels         *tensor.Tensor
		want, accuracy float64
	}{
		{train.CrossEntropy, nil, labels, entropy, right}, {train.CrossEntropy, then("Softmax"), labels, entropy, right},
		{train.CrossEntropy, then("LogSoftmax"), labels, entropy, right}, {train.SquaredError, nil, targets, squares, 0},
		{train.BinaryCrossEntropy, nil, targets, binary, 0}, {train.BinaryCrossEntropy, then("Sigmoid"), targets, binary, 0},
		{train.OwnLoss, then("ReduceMean"), nil, own, 0},
	} {
		for _, runs := range []int{0, 3} {
			s := network{end: c.end}.open(t, train.Options{Loss: c.loss, Accumulate: runs})
			e, err := s.Evaluate(t.Context(), inputs, c.labels)
			require.NoError(t, err, c.loss)
			require.InDelta(t, c.want, e.Loss, 1e-5, c.loss)
			require.InDelta(t, c.accuracy, e.Accuracy, 1e-6, c.loss)
			before, err := s.Step(t.Context(), inputs, c.labels)
			require.NoError(t, err)
			require.InDelta(t, c.want, before, 1e-5, c.loss)
			e, err = s.Evaluate(t.Context(), inputs, c.labels)
			require.NoError(t, err)
			require.Less(t, e.Loss, before, c.loss)
		}
	}
}

func TestLabelsOfSequencesAndImages(t *testing.T) {
	const rows = 3
	inputs, _ := examples(1, rows)
	spread := func(shape ...int64) func(*onnx.Builder, string) string {
		return func(b *onnx.Builder, y string) string {
			y = b.Node("Concat", onnx.Attributes{"axis": 1}, y, b.Node("Neg", nil, y), b.Node("Tanh", nil, y), b.Node("Sin", nil, y))
			if len(shape) == 4 {
				y = b.Node("Transpose", onnx.Attributes{"perm": []int{0, 2, 1}}, b.Node("Reshape", nil, y, b.Initializer("by class", o.I64(-1, 4, classes))))
			}
			return b.Node("Reshape", nil, y, b.Initializer("shape", o.I64(shape...)))
		}
	}
	var want []float64
	for _, c := range []struct {
		output []int64
		labels []int
	}{{[]int64{0, 4, classes}, o.Dims(rows, 4)}, {[]int64{-1, classes}, o.Dims(rows, 4)}, {[]int64{-1, classes}, o.Dims(rows * 4)}, {[]int64{0, classes, 2, 2}, o.Dims(rows, 2, 2)}} {
		for _, runs := range []int{1, 2} {
			s := network{end: spread(c.output...)}.open(t, train.Options{Accumulate: runs})
			var got []float64
			for range 2 {
				loss, err := s.Step(t.Context(), inputs, o.Of(tensor.Int32, c.labels, 0, 1, 2, 2, 1, train.Ignored, 0, 0, 2, 1, 1, 0))
				require.NoError(t, err, c)
				got = append(got, loss)
			}
			if want == nil {
				want = got
			}
			require.InDeltaSlice(t, want, got, 1e-5, c)
		}
	}
}

func TestBadBatchesNameTheirCause(t *testing.T) {
	inputs, labels := examples(1, 4)
	for _, c := range []struct {
		loss   train.Loss
		inputs inlay.Values
		labels *tensor.Tensor
		want   string
	}{
		{train.CrossEntropy, inputs, o.I64(0, 1, 3, 0), "the label of row 2 is 3, but the classes are 0 to 2"},
		{train.CrossEntropy, inputs, o.I64(0, -1, 0, 0), "the label of row 1 is -1"},
		{train.CrossEntropy, inputs, o.F32(o.Dims(4), 0, 1, 1, 0.5), "the label of row 3 is 0.5"},
		{train.CrossEntropy, inputs, o.I64(0, 1, 0), "they have shape [3]"},
		{train.CrossEntropy, inputs, o.I64(-100, -100, -100, -100), "all are ignored"},
		{train.CrossEntropy, inputs, o.Ramp(tensor.Float32, 4, classes), "not a one-hot row"},
		{train.CrossEntropy, inputs, nil, "needs a tensor of numbers"},
		{train.SquaredError, inputs, labels, "needs [4 3]"},
		{train.SquaredError, inputs, o.Ramp(tensor.Float32, 3, 4), "needs [4 3]"},
		{train.BinaryCrossEntropy, inputs, o.Ramp(tensor.Float32, 4, 3), "must be from 0 to 1"},
		{train.OwnLoss, inputs, nil, "a loss has one element"},
		{train.OwnLoss, inputs, labels, "takes no labels"},
		{train.CrossEntropy, nil, labels, `input "x": it is missing`},
		{train.CrossEntropy, inlay.Values{"x": o.Ramp(tensor.Float32, 0, features)}, labels, "it has no rows"},
		{train.CrossEntropy, inlay.Values{"x": o.Ramp(tensor.Float32, 4, 9)}, labels, `"x"`},
		{train.CrossEntropy, inlay.Values{"x": labels}, labels, "but the model wants float32"},
		{train.CrossEntropy, inlay.Values{"x": inputs["x"], "z": labels}, labels, `input "z": the model has no such input`},
	} {
		s := network{}.open(t, train.Options{Loss: c.loss})
		_, err := s.Step(t.Context(), c.inputs, c.labels)
		require.ErrorContains(t, err, c.want)
		require.Zero(t, s.Steps())
	}
}
