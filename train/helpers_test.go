package train_test

import (
	"cmp"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/train"
)

const features, hidden, classes = 5, 6, 3

// A network is a model of two layers, with what a test puts between and after them.
type network struct {
	batch       any
	dtype       tensor.DType
	middle, end func(b *onnx.Builder, x string) string
}

func (n network) bytes(t *testing.T) []byte {
	b, dtype := onnx.NewBuilder(), cmp.Or(n.dtype, tensor.Float32)
	layer := func(x, name string, seed uint64, in, out int) string {
		product := b.Node("MatMul", nil, x, b.Initializer(name+".weight", o.Random(seed, dtype, in, out)))
		return b.Node("Add", nil, product, b.Initializer(name+".bias", o.Random(seed+1, dtype, out)))
	}
	y := b.Node("Tanh", nil, layer(b.Input("x", dtype, cmp.Or[any](n.batch, "batch"), features), "first", 1, features, hidden))
	if n.middle != nil {
		y = n.middle(b, y)
	}
	if y = layer(y, "second", 3, hidden, classes); n.end != nil {
		y = n.end(b, y)
	}
	b.NodeTo([]string{"y"}, "Identity", nil, y)
	b.OutputOf("y", nil)
	data, err := b.Bytes()
	require.NoError(t, err)
	return data
}

func (n network) open(t *testing.T, options train.Options, device ...inlay.Option) *train.Session {
	t.Helper()
	s, err := train.OpenBytes(t.Context(), n.bytes(t), options, device...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func then(op string) func(*onnx.Builder, string) string {
	return func(b *onnx.Builder, x string) string { return b.Node(op, nil, x) }
}

func examples(seed uint64, rows int) (inlay.Values, *tensor.Tensor) {
	x := o.Random(seed, tensor.Float32, rows, features)
	at := o.Reader(x)
	return inlay.Values{"x": x}, o.Tabulate(tensor.Int64, o.Dims(rows), func(i []int) float64 { return math.Floor(1.5 * (at(i[0], 0) + 1)) })
}

// losses takes some steps, each on a batch of its own.
func losses(t *testing.T, s *train.Session, steps, rows int) (all []float64) {
	t.Helper()
	for step := range steps {
		inputs, labels := examples(uint64(step), rows)
		loss, err := s.Step(t.Context(), inputs, labels)
		require.NoError(t, err)
		all = append(all, loss)
	}
	return all
}

func valuesOf(t *testing.T, s *train.Session) map[string]*tensor.Tensor {
	t.Helper()
	values, err := s.Values(t.Context())
	require.NoError(t, err)
	return values
}

func requireAllClose(t *testing.T, want, got map[string]*tensor.Tensor, tolerance float64) {
	t.Helper()
	require.Len(t, got, len(want))
	for name := range want {
		require.NoError(t, compare.Values(got[name], want[name], compare.Tolerance{Relative: tolerance, Absolute: tolerance}), name)
	}
}
