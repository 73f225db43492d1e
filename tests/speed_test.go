package tests

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

const encoderWidth, encoderHeads = 128, 4

// encoder is a transformer as exporters write it, shape arithmetic included.
func encoder(layers int) *onnx.Builder {
	b, names := onnx.NewBuilder(), 0
	constant := func(t *tensor.Tensor) string {
		names++
		return b.Initializer(fmt.Sprint("c", names), t)
	}
	weight := func(shape ...int) string { return constant(o.Random(uint64(names), tensor.Float32, shape...)) }
	linear := func(x string, in, out int) string {
		return b.Node("Add", nil, b.Node("MatMul", nil, x, weight(in, out)), weight(out))
	}
	norm := func(x, residual string) string {
		return b.Node("LayerNormalization", nil, b.Node("Add", nil, x, residual), weight(encoderWidth), weight(encoderWidth))
	}
	x := b.Input("x", tensor.Float32, "batch", "length", encoderWidth)
	for range layers {
		sizes := func(rest ...int64) string {
			return b.Node("Concat", onnx.Attributes{"axis": 0}, b.Node("Shape", onnx.Attributes{"end": 2}, x), constant(o.I64(rest...)))
		}
		heads := func(perm ...int) string {
			return b.Node("Transpose", onnx.Attributes{"perm": perm}, b.Node("Reshape", nil, linear(x, encoderWidth, encoderWidth), sizes(encoderHeads, -1)))
		}
		scores := b.Node("Mul", nil, b.Node("MatMul", nil, heads(0, 2, 1, 3), heads(0, 2, 3, 1)), constant(o.F32(nil, 0.01)))
		mixed := b.Node("Transpose", onnx.Attributes{"perm": []int{0, 2, 1, 3}}, b.Node("MatMul", nil, b.Node("Softmax", nil, scores), heads(0, 2, 1, 3)))
		x = norm(linear(b.Node("Reshape", nil, mixed, sizes(-1)), encoderWidth, encoderWidth), x)
		x = norm(linear(b.Node("Gelu", nil, linear(x, encoderWidth, 4*encoderWidth)), 4*encoderWidth, encoderWidth), x)
	}
	output(b, "y", x)
	return b
}

func encoderInputs(batch, length int) inlay.Values {
	return inlay.Values{"x": o.Random(1, tensor.Float32, batch, length, encoderWidth)}
}

func oneOperator() (*onnx.Builder, inlay.Values) {
	b := onnx.NewBuilder()
	output(b, "y", b.Node("Relu", nil, b.Input("x", tensor.Float32, "n")))
	return b, inlay.Values{"x": o.Random(1, tensor.Float32, 16)}
}

func TestWarmRunAllocatesTheSameForAnyModel(t *testing.T) {
	allocations := func(b *onnx.Builder, inputs inlay.Values) float64 {
		s := open(t, b)
		return testing.AllocsPerRun(10, func() { run(t, s, inputs) })
	}
	least := allocations(oneOperator())
	require.Less(t, least, 20.0)
	require.Equal(t, least, allocations(encoder(3), encoderInputs(2, 20)))
}

func TestRunIntoAllocatesNoMoreThanRun(t *testing.T) {
	b, inputs := oneOperator()
	s, outputs := open(t, b), inlay.Values{}
	into := testing.AllocsPerRun(10, func() { require.NoError(t, s.RunInto(t.Context(), inputs, outputs)) })
	require.LessOrEqual(t, into, testing.AllocsPerRun(10, func() { run(t, s, inputs) }))
}

func benchmarkRuns(b *testing.B, s *inlay.Session, inputs ...inlay.Values) {
	b.ReportAllocs()
	run(b, s, inputs[len(inputs)-1])
	for i := 0; b.Loop(); i++ {
		if _, err := s.Run(b.Context(), inputs[i%len(inputs)]); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkOneOperator(b *testing.B) {
	model, inputs := oneOperator()
	benchmarkRuns(b, open(b, model), inputs)
}

// BenchmarkGrowth takes each of the batch, the length and the number of nodes to ten times a base case.
func BenchmarkGrowth(b *testing.B) {
	for _, c := range []struct{ layers, batch, length int }{{6, 1, 32}, {6, 10, 32}, {6, 1, 320}, {60, 1, 32}} {
		model, inputs := encoder(c.layers), encoderInputs(c.batch, c.length)
		name := fmt.Sprintf("layers=%d/batch=%d/length=%d", c.layers, c.batch, c.length)
		b.Run(name+"/run", func(b *testing.B) { benchmarkRuns(b, open(b, model), inputs) })
		b.Run(name+"/start", func(b *testing.B) {
			data, err := model.Bytes()
			require.NoError(b, err)
			for b.Loop() {
				s, err := inlay.OpenBytes(data)
				require.NoError(b, err)
				run(b, s, inputs)
				require.NoError(b, s.Close())
			}
		})
	}
}

// BenchmarkNewShape cycles through more lengths than stay compiled, and then through few of the same mean.
func BenchmarkNewShape(b *testing.B) {
	for name, lengths := range map[string][2]int{"new": {10, 50}, "repeated": {28, 32}} {
		var inputs []inlay.Values
		for length := lengths[0]; length <= lengths[1]; length++ {
			inputs = append(inputs, encoderInputs(1, length))
		}
		b.Run(name, func(b *testing.B) { benchmarkRuns(b, open(b, encoder(6)), inputs...) })
	}
}

// BenchmarkCallers gives the time per run when some callers share a Session.
func BenchmarkCallers(b *testing.B) {
	s, inputs := open(b, encoder(6)), encoderInputs(1, 128)
	b.Run("one", func(b *testing.B) { benchmarkRuns(b, s, inputs) })
	b.Run("one for each core", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				if _, err := s.Run(b.Context(), inputs); err != nil {
					b.Error(err)
				}
			}
		})
	})
}
