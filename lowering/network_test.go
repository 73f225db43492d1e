package lowering_test

import (
	"fmt"
	"testing"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/stretchr/testify/require"
)

type attrs = onnx.Attributes

// A network is an ONNX model under construction, with seeded weights and inputs.
type network struct {
	*onnx.Builder
	feeds inlay.Values
	names int
}

func newNetwork() *network { return &network{Builder: onnx.NewBuilder(), feeds: inlay.Values{}} }

func (n *network) name(stem string) string {
	n.names++
	return fmt.Sprint(stem, n.names)
}

func (n *network) random(dtype tensor.DType, shape ...int) *tensor.Tensor {
	return tensortest.Random(uint64(n.names), dtype, shape...)
}

func (n *network) feed(t *tensor.Tensor) string {
	name := n.name("input")
	n.feeds[name] = t
	sizes := make([]any, len(t.Shape()))
	for i, size := range t.Shape() {
		sizes[i] = size
	}
	return n.Input(name, t.DType(), sizes...)
}

func (n *network) input(shape ...int) string { return n.feed(n.random(tensor.Float32, shape...)) }

func (n *network) constant(t *tensor.Tensor) string { return n.Initializer(n.name("constant"), t) }

func (n *network) weight(shape ...int) string { return n.constant(n.random(tensor.Float32, shape...)) }

func (n *network) ints(values ...int64) string { return n.constant(tensor.Vector(values...)) }

func (n *network) floats(values ...float32) string { return n.constant(tensor.Vector(values...)) }

func (n *network) scalar(value float32) string { return n.constant(tensor.Scalar(value)) }

func (n *network) op(name string, inputs ...string) string { return n.Node(name, nil, inputs...) }

func (n *network) cast(to tensor.DType, x string) string {
	return n.Node("Cast", attrs{"to": int(to)}, x)
}

// outputsOf adds a node with several outputs.
func (n *network) outputsOf(count int, op string, attributes attrs, inputs ...string) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = n.name(op)
	}
	n.NodeTo(names, op, attributes, inputs...)
	return names
}

func (n *network) output(values ...string) {
	for _, v := range values {
		n.OutputOf(v, nil)
	}
}

func (n *network) open(t *testing.T, options ...inlay.Option) *inlay.Session {
	t.Helper()
	data, err := n.Bytes()
	require.NoError(t, err)
	s, err := inlay.OpenBytes(data, options...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// lower returns the program for the feeds' shapes on the host.
func (n *network) lower(t *testing.T, threads int) *tile.Graph {
	t.Helper()
	data, err := n.Bytes()
	require.NoError(t, err)
	m, err := onnx.FromBytes(data, onnx.Limits{})
	require.NoError(t, err)
	g, err := m.Graph(t.Context(), onnx.GraphOptions{})
	require.NoError(t, err)
	target := tile.Host(threads)
	require.NoError(t, devicex.Rewrite(t.Context(), g, devicex.Options{Target: target}))
	var infos []*ir.Info
	for _, v := range g.Inputs {
		infos = append(infos, v.Info)
	}
	segment, err := lowering.Prepare(lowering.Options{Target: target}).Lower(t.Context(), g, infos)
	require.NoError(t, err)
	require.True(t, segment.IsLast())
	return segment.Graph
}
