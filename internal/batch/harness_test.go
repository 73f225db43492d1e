package batch_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/batch"
	"github.com/inlay/inlay/internal/compare"
	"github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

type attrs = onnx.Attributes

// rows is the size of most batches here, and of other axes too, so that sizes cannot tell one from another.
const rows = 4

// A model is an ONNX graph under construction, with seeded weights and inputs.
type model struct {
	*onnx.Builder
	*names
	feeds []tensor.Value
}

type names struct{ count int }

func newModel() *model { return &model{Builder: onnx.NewBuilder(), names: &names{}} }

func (n *names) next() string {
	n.count++
	return fmt.Sprint("v", n.count)
}

// body returns a subgraph with inputs of some types, and whatever outputs build gives.
func (m *model) body(build func(b *model, in []string) []string, types ...tensor.DType) *onnx.Builder {
	b := &model{Builder: m.Subgraph(), names: m.names}
	var in []string
	for _, dtype := range types {
		in = append(in, b.InputOf(b.next(), &ir.Info{Kind: ir.KindTensor, DType: dtype}))
	}
	b.output(build(b, in)...)
	return b.Builder
}

// feed declares an input. A size is a number or a name.
func (m *model) feed(t *tensor.Tensor, sizes ...any) string {
	m.feeds = append(m.feeds, t)
	return m.Input(m.next(), t.DType(), sizes...)
}

// inputOf gives each named size the value rows.
func (m *model) inputOf(dtype tensor.DType, sizes ...any) string {
	shape := slices.Repeat([]int{rows}, len(sizes))
	for i, size := range sizes {
		if n, isFixed := size.(int); isFixed {
			shape[i] = n
		}
	}
	return m.feed(tensortest.Random(uint64(m.count), dtype, shape...), sizes...)
}

func (m *model) input(sizes ...any) string { return m.inputOf(tensor.Float32, sizes...) }

// indices returns an input of positions below rows.
func (m *model) indices(sizes ...any) string {
	return m.op("Mod", m.inputOf(tensor.Int64, sizes...), m.number(rows))
}

func (m *model) constant(t *tensor.Tensor) string { return m.Initializer(m.next(), t) }

func (m *model) weight(shape ...int) string {
	return m.constant(tensortest.Random(uint64(m.count), tensor.Float32, shape...))
}

func (m *model) ints(values ...int64) string { return m.constant(tensor.Vector(values...)) }

func (m *model) number(n int64) string { return m.constant(tensor.Scalar(n)) }

func (m *model) op(name string, inputs ...string) string { return m.with(name, nil, inputs...) }

func (m *model) with(name string, attributes attrs, inputs ...string) string {
	return m.several(1, name, attributes, inputs...)[0]
}

func (m *model) along(axis int, name string, inputs ...string) string {
	return m.with(name, attrs{"axis": axis}, inputs...)
}

func (m *model) several(outputs int, name string, attributes attrs, inputs ...string) []string {
	list := make([]string, outputs)
	for i := range list {
		list[i] = m.next()
	}
	m.NodeTo(list, name, attributes, inputs...)
	return list
}

func (m *model) float(x string) string { return m.with("Cast", attrs{"to": int(tensor.Float32)}, x) }

func (m *model) reshape(x string, shape ...int64) string { return m.op("Reshape", x, m.ints(shape...)) }

func (m *model) transpose(x string, perm ...int) string {
	return m.with("Transpose", attrs{"perm": perm}, x)
}

// size returns one of a value's sizes as a scalar.
func (m *model) size(x string, axis int64) string {
	return m.op("Gather", m.op("Shape", x), m.number(axis))
}

// rowNumbers counts along a value's first axis.
func (m *model) rowNumbers(x string) string {
	return m.op("Range", m.number(0), m.size(x, 0), m.number(1))
}

func (m *model) output(values ...string) {
	for _, v := range values {
		m.OutputOf(v, nil)
	}
}

func (m *model) graph(t *testing.T) *ir.Graph {
	t.Helper()
	data, err := m.Bytes()
	require.NoError(t, err)
	file, err := onnx.FromBytes(data, onnx.Limits{})
	require.NoError(t, err)
	g, err := file.Graph(t.Context(), onnx.GraphOptions{})
	require.NoError(t, err)
	return g
}

func (m *model) open(t *testing.T, disabled ...string) runner {
	return open(t, m.graph(t), m.feeds, disabled...)
}

// A runner has a graph on the host, and its inputs.
type runner struct {
	*testing.T
	device *devicex.Devicex
	feeds  []tensor.Value
}

func open(t *testing.T, g *ir.Graph, feeds []tensor.Value, disabled ...string) runner {
	t.Helper()
	device, err := devicex.New(t.Context(), g, devicex.Options{Target: tile.Host(1), Passes: ir.PassOptions{Disable: disabled}})
	require.NoError(t, err)
	t.Cleanup(device.Close)
	return runner{t, device, feeds}
}

func infosOf(values []tensor.Value) (infos []*ir.Info) {
	for _, v := range values {
		infos = append(infos, ir.InfoOf(v))
	}
	return infos
}

func (r runner) plan(pieces int) (*batch.Split, error) {
	return batch.Plan(r.Context(), r.device.Graph(), infosOf(r.feeds), pieces)
}

func (r runner) run(inputs []tensor.Value) []tensor.Value {
	r.Helper()
	outputs, err := r.device.Run(r.Context(), inputs, devicex.RunOptions{})
	require.NoError(r, err)
	return outputs
}

// inPieces runs each piece in turn, and joins the results.
func (r runner) inPieces(s *batch.Split, pieces int) []tensor.Value {
	r.Helper()
	results := make([][]*tensor.Tensor, len(r.device.Graph().Outputs))
	for piece := range pieces {
		inputs := slices.Clone(r.feeds)
		for i, feed := range r.feeds {
			if s.InPieces[i] {
				inputs[i] = r.pick(s.Cut(i, feed.(*tensor.Tensor)), piece)
			}
			require.Equal(r, s.Inputs[i].String(), inputs[i].String())
		}
		for i, out := range r.run(inputs) {
			results[i] = append(results[i], out.(*tensor.Tensor))
		}
	}
	joined := make([]tensor.Value, len(results))
	for i, parts := range results {
		joined[i] = s.Join(i, r.stack(parts), true)
	}
	return joined
}

func (r runner) must(t *tensor.Tensor, err error) *tensor.Tensor {
	r.Helper()
	require.NoError(r, err)
	return t
}

func (r runner) pick(stack *tensor.Tensor, i int) *tensor.Tensor {
	count, shape := stack.Shape()[0], stack.Shape()[1:]
	if texts, err := tensor.Data[string](stack); err == nil {
		return r.must(tensor.New(texts[i*len(texts)/count:][:len(texts)/count], shape...))
	}
	size := len(stack.Bytes()) / count
	return r.must(tensor.FromBytes(stack.DType(), stack.Bytes()[i*size:][:size], shape...))
}

func (r runner) stack(parts []*tensor.Tensor) *tensor.Tensor {
	var data []byte
	var texts []string
	for _, part := range parts {
		more, _ := tensor.Data[string](part)
		data, texts = append(data, part.Bytes()...), append(texts, more...)
	}
	shape := append([]int{len(parts)}, parts[0].Shape()...)
	if parts[0].DType() == tensor.String {
		return r.must(tensor.New(texts, shape...))
	}
	return r.must(tensor.FromBytes(parts[0].DType(), data, shape...))
}

// requireSame holds the pieces to one run on the whole batch. Sums may be taken in another order.
func (r runner) requireSame(s *batch.Split, pieces int) {
	r.Helper()
	got := r.inPieces(s, pieces)
	for i, want := range r.run(r.feeds) {
		err := compare.Values(got[i], want, compare.Tolerance{Absolute: 1e-4, Relative: 1e-4})
		require.NoError(r, err, "output %d in %d pieces of\n%v", i, pieces, r.device.Graph())
	}
}

func (r runner) requireAccepted(pieces int) {
	r.Helper()
	s, err := r.plan(pieces)
	require.NoError(r, err, "%d pieces of\n%v", pieces, r.device.Graph())
	r.requireSame(s, pieces)
}
