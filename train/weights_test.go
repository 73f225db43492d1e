package train_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/train"
)

// normed has a batch norm, a scale, and a matrix that has lost its name.
var normed = network{middle: func(b *onnx.Builder, x string) string {
	vector := func(name string) string { return b.Initializer(name, o.F32(o.Dims(hidden), 1, 2, 1, 0.5, 0.7, 3)) }
	x = b.Node("BatchNormalization", nil, x, vector("norm.weight"), vector("norm.bias"), vector("norm.mean"), vector("norm.variance"))
	x = b.Node("MatMul", nil, b.Node("Mul", nil, x, b.Initializer("inner.scale", tensor.Scalar[float32](0.3))), b.Initializer("val_7", o.Random(9, tensor.Float32, hidden, hidden)))
	return b.Node("Add", nil, x, vector("inner.bias"))
}}

func TestPatternsChooseWhatIsTrained(t *testing.T) {
	for _, c := range []struct{ train, freeze, want []string }{
		{nil, []string{"first.*", "second.*"}, []string{"norm.weight", "norm.bias", "val_7", "inner.bias"}},
		{[]string{"inner.*"}, nil, []string{"val_7", "inner.bias"}},
		{[]string{"BatchNormalization*", "inner.scale"}, []string{"*.bias"}, []string{"norm.weight", "inner.scale"}},
	} {
		var got []string
		for _, w := range normed.open(t, train.Options{Train: c.train, Freeze: c.freeze}).Weights() {
			if w.Trained {
				got = append(got, w.Name)
			}
		}
		require.Equal(t, c.want, got)
	}
}

func TestBadChoicesAreRefused(t *testing.T) {
	sparing := train.AdamW(0.1)
	sparing.NoDecay = []string{"*.bais"}
	for want, options := range map[string]train.Options{
		`did you mean "second.*"?`:        {Train: []string{"secnod.*"}},
		`did you mean "first.weight"?`:    {Freeze: []string{"first.wieght"}},
		`did you mean "*first*"?`:         {Freeze: []string{"first"}},
		`"*.bais", of tensors not to dec`: {Optimizer: sparing},
		"only a batch norm's statistics":  {Train: []string{"norm.mean"}},
		"every chosen tensor is frozen":   {Freeze: []string{"*"}},
	} {
		_, err := train.OpenBytes(t.Context(), normed.bytes(t), options)
		require.ErrorContains(t, err, want)
	}
}

func TestQuantisedWeightsAreSaidToBe(t *testing.T) {
	b := onnx.NewBuilder()
	weight := b.Node("DequantizeLinear", nil, b.Initializer("codes", o.Ramp(tensor.Int8, features, classes)), b.Initializer("step", tensor.Scalar[float32](0.1)))
	b.OutputOf(b.Node("MatMul", nil, b.Input("x", tensor.Float32, "batch", features), weight), nil)
	model, err := b.Bytes()
	require.NoError(t, err)
	for _, patterns := range [][]string{nil, {"codes"}} {
		_, err = train.OpenBytes(t.Context(), model, train.Options{Train: patterns})
		require.ErrorContains(t, err, "quantised")
	}
}
