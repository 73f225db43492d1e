package survey

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

const tokens, width = 6, 8

// A model notes the role that each of its initializers should be given.
type model struct {
	*onnx.Builder
	want map[string]Role
}

func newModel() *model { return &model{onnx.NewBuilder(), map[string]Role{}} }

func (m *model) op(name string, inputs ...string) string { return m.Node(name, nil, inputs...) }

// stored gives a tensor a name that tells nothing.
func (m *model) stored(role Role, t *tensor.Tensor) string {
	name := fmt.Sprint("val_", len(m.want))
	m.want[name] = role
	return m.Initializer(name, t)
}

func (m *model) random(role Role, shape ...int) string {
	return m.stored(role, o.Random(uint64(len(m.want)), tensor.Float32, shape...))
}

func (m *model) layer(x string) string { return m.op("MatMul", x, m.random(Weight, width, width)) }

func (m *model) survey(t *testing.T, output string) *Survey {
	m.OutputOf(output, nil)
	data, err := m.Bytes()
	require.NoError(t, err)
	file, err := onnx.FromBytes(data, onnx.Limits{})
	require.NoError(t, err)
	g, err := file.Graph(t.Context(), onnx.GraphOptions{})
	require.NoError(t, err)
	return Of(g, file.Initializers())
}

func table(rows, columns int, at func(row, column float64) float64) *tensor.Tensor {
	return o.Tabulate(tensor.Float32, o.Dims(rows, columns), func(i []int) float64 { return at(float64(i[0]), float64(i[1])) })
}

func filled(x float64, shape ...int) *tensor.Tensor {
	return o.Tabulate(tensor.Float32, shape, func([]int) float64 { return x })
}

func TestRoles(t *testing.T) {
	waves := table(tokens, width, func(p, k float64) float64 { return math.Cos(p*math.Pow(100, -k/width) + k) })
	scores := func(m *model, x string) string {
		return m.op("MatMul", m.layer(x), m.Node("Transpose", onnx.Attributes{"perm": []int{0, 2, 1}}, x))
	}
	for name, build := range map[string]func(m *model, x string) string{
		"a decomposed norm of the input": func(m *model, x string) string {
			x = m.op("Sub", x, m.op("ReduceMean", x))
			variance := m.op("ReduceMean", m.op("Pow", x, m.random(Scalar)))
			x = m.op("Div", x, m.op("Sqrt", m.op("Add", variance, m.random(Scalar))))
			return m.layer(m.op("Add", m.op("Mul", x, m.stored(Weight, filled(1, width))), m.stored(Weight, filled(0, width))))
		},
		"an input's mean and scale": func(m *model, x string) string {
			return m.layer(m.op("Mul", m.op("Sub", x, m.random(Normalisation, width)), m.random(Normalisation, width)))
		},
		"a norm with no scale or shift of its own": func(m *model, x string) string {
			x = m.op("InstanceNormalization", m.layer(x), m.stored(Constant, filled(1, tokens)), m.stored(Constant, filled(0, tokens)))
			m.want["norm.weight"] = Weight
			return m.op("LayerNormalization", x, m.Initializer("norm.weight", filled(1, width)), m.stored(Weight, filled(1, width)))
		},
		"batch norms, whole and decomposed": func(m *model, x string) string {
			x = m.op("BatchNormalization", x, m.random(Weight, tokens), m.random(Weight, tokens), m.random(Statistic, tokens), m.random(Statistic, tokens))
			spread := m.op("Sqrt", m.op("Add", m.random(Normalisation, width), m.random(Scalar)))
			return m.op("Mul", m.op("Div", m.op("Sub", x, m.random(Normalisation, width)), spread), m.random(Weight, width))
		},
		"masks": func(m *model, x string) string {
			causal := table(tokens, tokens, func(q, k float64) float64 { return -1e9 * math.Max(k-q, 0) })
			keep := table(tokens, tokens, func(q, k float64) float64 { return math.Min(math.Max(q-k, 0), 1) })
			x = m.op("Mul", m.op("Mul", scores(m, x), m.stored(Mask, keep)), m.random(Scalar, 1))
			return m.op("Softmax", m.op("Add", m.op("Add", x, m.stored(Mask, causal)), m.stored(Mask, filled(0, 1, 1, tokens))))
		},
		"a relative position bias": func(m *model, x string) string {
			offsets := m.Initializer("offsets", o.Of(tensor.Int64, o.Dims(1, tokens), 0, 1, 2, 2, 1, 0))
			return m.op("Softmax", m.op("Add", scores(m, x), m.op("Gather", m.random(Weight, 3), offsets)))
		},
		"positions": func(m *model, x string) string {
			ids := m.Input("ids", tensor.Int64, 1, tokens)
			x = m.op("Add", m.op("Add", m.layer(x), m.stored(Table, waves)), m.random(Weight, 1, tokens, width))
			return m.op("Mul", m.op("Add", x, m.op("Gather", m.random(Weight, 9, width), ids)), m.op("Gather", m.stored(Table, waves), ids))
		},
		"frequencies": func(m *model, x string) string {
			positions := m.Node("Cast", onnx.Attributes{"to": int(tensor.Float32)}, m.Input("positions", tensor.Int64, tokens, 1))
			return m.op("Mul", m.layer(x), m.op("Cos", m.op("MatMul", positions, m.random(Table, 1, width))))
		},
		"a layer of sines": func(m *model, x string) string { return m.op("Sin", m.layer(m.op("Sin", m.layer(x)))) },
		"a class token, and padding": func(m *model, x string) string {
			token := m.op("Expand", m.random(Weight, width), m.Initializer("shape", o.I64(1, 1, width)))
			return m.Node("Concat", onnx.Attributes{"axis": 1}, token, m.layer(x), m.stored(Constant, filled(0, 1, 1, width)))
		},
		"views and casts": func(m *model, x string) string {
			narrow := m.stored(Weight, o.Random(1, tensor.Float16, 3, width))
			return m.op("MatMul", x, m.op("Transpose", m.Node("Cast", onnx.Attributes{"to": int(tensor.Float32)}, m.op("Identity", narrow))))
		},
		"a computed weight": func(m *model, x string) string {
			change := m.op("Mul", m.op("MatMul", m.random(Weight, width, 2), m.stored(Weight, filled(0, 2, width))), m.random(Scalar))
			return m.op("MatMul", x, m.op("Add", m.random(Weight, width, width), change))
		},
		"the bias of one feature": func(m *model, x string) string {
			return m.op("Add", m.op("MatMul", m.op("Add", m.layer(x), m.random(Scalar, 1)), m.random(Weight, width, 1)), m.random(Weight, 1))
		},
		"settings": func(m *model, x string) string {
			return m.op("Resize", m.op("Clip", m.layer(x), m.random(Scalar)), "", m.stored(Constant, o.F32(o.Dims(3), 1, 1, 2)))
		},
		"what the output does not depend on": func(m *model, x string) string {
			m.op("MatMul", x, m.random("", width, width))
			return m.op("Reshape", m.layer(x), m.op("Shape", m.op("Add", x, m.random("", width))))
		},
		"a recurrent layer": func(m *model, x string) string {
			return m.op("RNN", x, m.random(Weight, 1, 3, width), m.random(Weight, 1, 3, 3), m.random(Weight, 1, 6), "", m.stored(Constant, filled(0, 1, tokens, 3)))
		},
		"bodies": func(m *model, x string) string {
			viewed, body := m.op("Transpose", m.random(Weight, width, width)), m.Subgraph()
			body.Input("i", tensor.Int64)
			body.OutputOf(body.Node("Identity", nil, body.Input("going", tensor.Bool)), nil)
			y := body.Node("MatMul", nil, body.Input("state", tensor.Float32, 1, tokens, width), viewed)
			body.OutputOf(body.Node("Add", nil, body.Node("Mul", nil, body.Node("Add", nil, y, m.random(Weight, width)), m.random(Scalar)), x), nil)
			return m.Node("Loop", onnx.Attributes{"body": body}, m.Initializer("trips", tensor.Scalar[int64](3)), "", m.stored(Constant, filled(0, 1, tokens, width)))
		},
		"quantised": func(m *model, x string) string {
			return m.op("MatMul", x, m.op("DequantizeLinear", m.stored(Quantised, o.Ramp(tensor.Int8, width, width)), m.random(Constant, width)))
		},
		"no layers": func(m *model, x string) string {
			return m.op("Add", m.op("Mul", x, m.random(Weight)), m.random(Weight))
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel()
			found := m.survey(t, build(m, m.Input("x", tensor.Float32, 1, tokens, width)))
			got := map[string]Role{}
			for name := range m.want {
				got[name] = ""
			}
			for _, tensor := range found.Tensors {
				got[tensor.Name] = tensor.Role
			}
			require.Equal(t, m.want, got)
		})
	}
}

func TestAScopeInANameMakesNoWeight(t *testing.T) {
	m := newModel()
	x := m.layer(m.Input("x", tensor.Float32, 1, width))
	x = m.op("Mul", m.op("Add", x, m.Initializer("/embeddings/Constant_output_0", filled(1e-5))), m.Initializer("embed_scale", filled(3)))
	found := m.survey(t, x)
	require.Equal(t, []Role{Scalar, Scalar}, []Role{found.Tensors[1].Role, found.Tensors[2].Role})
}

func TestWarnings(t *testing.T) {
	matrix := o.Random(1, tensor.Float32, width, width)
	transposed := table(width, width, func(row, column float64) float64 { return o.Reader(matrix)(int(column), int(row)) })
	nearly := transposed.Clone()
	nearly.Bytes()[4]++
	twice := func(second *tensor.Tensor) func(*model, string) string {
		return func(m *model, x string) string {
			return m.op("MatMul", m.op("MatMul", x, m.stored(Weight, matrix)), m.stored(Weight, second))
		}
	}
	for _, c := range []struct {
		want  string
		build func(m *model, x string) string
	}{
		{`"val_1" equals "val_0"`, twice(matrix)},
		{`"val_1" is the transpose of "val_0"`, twice(transposed)},
		{"", twice(nearly)},
		{"", func(m *model, x string) string {
			tied := m.random(Weight, width, width)
			return m.op("MatMul", m.op("MatMul", x, tied), m.op("Transpose", tied))
		}},
		{`train as one: "val_0" is read by 2 nodes`, func(m *model, x string) string {
			bias := m.random(Weight, width)
			return m.op("Add", m.layer(m.op("Add", m.layer(x), m.op("Identity", bias))), m.op("Identity", bias))
		}},
		{"batch norms seem to have been folded", func(m *model, x string) string {
			return m.op("Conv", x, m.random(Weight, 2, tokens, 1), m.Initializer("onnx::Conv_7", o.Random(1, tensor.Float32, 2)))
		}},
		{"weights in Constant nodes", func(m *model, x string) string {
			return m.op("MatMul", x, m.Node("Constant", onnx.Attributes{"value": matrix}))
		}},
	} {
		m := newModel()
		found, trained := m.survey(t, c.build(m, m.Input("x", tensor.Float32, 1, tokens, width))), map[string]bool{}
		for _, tensor := range found.Tensors {
			trained[tensor.Name] = true
		}
		if warnings := found.Warnings(trained); c.want == "" {
			require.Empty(t, warnings)
		} else {
			require.Len(t, warnings, 1, c.want)
			require.Contains(t, warnings[0], c.want)
		}
	}
}
