package modeltest

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Node is one node with its inputs. Its first fields are those of an opxtest.Case.
type Node struct {
	Op     string
	Opset  int
	Attrs  onnx.Attributes
	Bodies map[string]func(body *onnx.Builder)
	In     []tensor.Value
	// Outputs is false for an omitted one.
	Outputs []bool
	// Expand gives, by input, a shape that it is broadcast to on its way to the node.
	Expand map[int][]int64
}

// A Feeding is a way for the node to come by its inputs.
type Feeding string

const (
	// AsInputs gives them symbolic sizes, and leaves their contents to the run.
	AsInputs Feeding = "inputs"
	// AsWeights makes constants of all but the first.
	AsWeights Feeding = "weights"
	// AsViews has them arrive transposed and in two pieces.
	AsViews Feeding = "views"
	// AsTemporaries makes them values that the node may overwrite.
	AsTemporaries Feeding = "temporaries"
)

// Feedings lists them all.
var Feedings = []Feeding{AsInputs, AsWeights, AsViews, AsTemporaries}

// Model returns a model of the node, and the inputs to run it on.
func (n Node) Model(t *testing.T, way Feeding) (*onnx.Builder, []tensor.Value) {
	return n.model(t, func(f *feeder, i int) string { return f.feed(fedName(i), n.In[i], way, i == 0) })
}

// Nodes returns what the loader and the pass "decompose" make of the node.
func (n Node) Nodes(t *testing.T) []*ir.Node {
	g, _, err := n.graph(t, nil, nil)
	require.NoError(t, err)
	require.NoError(t, devicex.Rewrite(t.Context(), g, devicex.Options{Target: tile.Host(1), Passes: ir.PassOptions{Last: "decompose"}}))
	return g.Nodes
}

func (n Node) model(t *testing.T, feed func(f *feeder, input int) string) (*onnx.Builder, []tensor.Value) {
	m := &feeder{t: t, Builder: onnx.NewBuilder()}
	if n.Opset != 0 {
		m.Opset(n.Op[:max(strings.LastIndex(n.Op, "."), 0)], n.Opset)
	}
	inputs := make([]string, len(n.In))
	for i, v := range n.In {
		if v != nil {
			inputs[i] = feed(m, i)
		}
		if shape := n.Expand[i]; v != nil && shape != nil {
			inputs[i] = m.Node("Expand", nil, inputs[i], m.Initializer(fmt.Sprint("sizes", i), tensor.Vector(shape...)))
		}
	}
	outputs := make([]string, len(n.Outputs))
	for i, wanted := range n.Outputs {
		if wanted {
			outputs[i] = fmt.Sprint("result", i)
		}
	}
	attributes := onnx.Attributes{}
	maps.Copy(attributes, n.Attrs)
	for name, fill := range n.Bodies {
		body := m.Subgraph()
		fill(body)
		attributes[name] = body
	}
	m.NodeTo(outputs, n.Op, attributes, inputs...)
	for _, name := range outputs {
		if name != "" {
			m.OutputOf(name, nil)
		}
	}
	return m.Builder, m.values
}
