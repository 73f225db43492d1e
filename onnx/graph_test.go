package onnx_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

func TestNodesAreSortedAndNamed(t *testing.T) {
	data := file(t, `graph {`+inputX+`output {name: "b"}
		node {op_type: "Neg" input: "a" output: "b"} node {op_type: "Relu" input: "x" output: "a"}}`)
	g, err := load(data, onnx.Limits{}, onnx.GraphOptions{Outputs: []string{"a", "x"}})
	require.NoError(t, err)
	require.Equal(t, []string{"Relu_0", "Neg_1"}, []string{g.Nodes[0].Name, g.Nodes[1].Name})
	require.Equal(t, []*ir.Value{g.Nodes[0].Outputs[0], g.Inputs[0]}, g.Outputs)
	_, err = load(data, onnx.Limits{}, onnx.GraphOptions{Outputs: []string{"z"}})
	require.ErrorContains(t, err, `no value is named "z"`)
}

func TestSymbols(t *testing.T) {
	b := onnx.NewBuilder()
	b.Input("x", tensor.Float32, "n", "n", -1, -1)
	for _, distinct := range []bool{false, true} {
		g, err := load(built(t, b), onnx.Limits{}, onnx.GraphOptions{DistinctSymbols: distinct})
		require.NoError(t, err)
		shape := g.Inputs[0].Info.Shape
		require.Equal(t, !distinct, shape[0].Equal(shape[1]))
		require.False(t, shape[2].Equal(shape[3]))
	}
}

const functions = `graph {` + inputX + `output {name: "a"} output {name: "b"} output {name: "c"}
		node {op_type: "F" domain: "f" input: "x" output: "a"}
		node {op_type: "F" domain: "f" input: "x" output: "b" attribute {name: "at" ints: 2}}
		node {op_type: "F" domain: "f" overload: "same" input: "x" output: "c"}}
	functions {domain: "f" name: "F" input: "in" output: "out" opset_import {version: 11} attribute_proto {name: "at" ints: 0}
		node {op_type: "Unsqueeze" input: "in" output: "out" attribute {name: "axes" ref_attr_name: "at"}}}
	functions {domain: "f" name: "F" overload: "same" input: "in" output: "in"}`

func TestFunctionsAreInlined(t *testing.T) {
	g := graph(t, file(t, functions))
	for i, want := range []string{"float32[1 2 3]", "float32[2 3 1]", "float32[2 3]"} {
		require.Equal(t, want, g.Outputs[i].Info.String())
	}
}

// branches has an If within an If. The inner one reads p and the constant w, and the other branch shadows p.
func branches() *onnx.Builder {
	b := onnx.NewBuilder()
	c, p, q := b.Input("c", tensor.Bool), b.Input("p", tensor.Float32, 2), b.Input("q", tensor.Float32, 2)
	w := b.SparseInitializer("w", tensor.Vector[float32](0, 1))
	sum, nested, shadow := b.Subgraph(), b.Subgraph(), b.Subgraph()
	sum.OutputOf(sum.Node("Add", nil, p, w), nil)
	nested.OutputOf(nested.Node("If", onnx.Attributes{"then_branch": sum, "else_branch": sum}, c), nil)
	shadow.NodeTo([]string{p}, "Neg", nil, q)
	shadow.Node("Add", nil, p, shadow.Initializer("misfit", tensor.Vector[float32](1, 2, 3)))
	shadow.OutputOf(p, nil)
	b.OutputOf(b.Node("If", onnx.Attributes{"then_branch": nested, "else_branch": shadow}, c), nil)
	return b
}

func TestFailedInferenceNamesTheNode(t *testing.T) {
	b := onnx.NewBuilder()
	b.NodeTo([]string{"sum"}, "Add", nil, b.Input("p", tensor.Float32, 2), b.Input("q", tensor.Float32, 3))
	_, err := load(built(t, b), onnx.Limits{}, onnx.GraphOptions{})
	var blamed *ir.NodeError
	require.ErrorAs(t, err, &blamed)
	require.Equal(t, "sum", blamed.Node)
}

func FuzzLoad(f *testing.F) {
	old := onnx.NewBuilder()
	old.Opset("", 6)
	padded := old.Node("Pad", onnx.Attributes{"pads": []int{0, 1, 0, 1}, "value": 1.0}, old.Input("x", tensor.Float32, "n", 3))
	old.OutputOf(old.Node("Softmax", onnx.Attributes{"axis": 0}, padded), nil)
	f.Add(built(f, old))
	f.Add(built(f, branches()))
	f.Add(file(f, functions))
	f.Fuzz(func(t *testing.T, data []byte) {
		g, err := load(data, onnx.Limits{Nodes: 1000, Bytes: 1 << 20}, onnx.GraphOptions{})
		if err == nil {
			require.NotContains(t, g.Outputs, (*ir.Value)(nil))
		}
	})
}
