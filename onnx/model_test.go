package onnx_test

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

func weights() *onnx.Builder {
	b, w := onnx.NewBuilder(), tensor.Vector(slices.Repeat([]uint8{7}, 1<<19)...)
	b.OutputOf(b.Initializer("w", w), nil)
	b.OutputOf(b.Node("Constant", onnx.Attributes{"value": w}), nil)
	return b
}

func TestWeightsAreNotCopied(t *testing.T) {
	data := built(t, weights())
	g := graph(t, data)
	clear(data)
	for _, v := range g.Outputs {
		require.Zero(t, slices.Max(v.Info.Const.Bytes()))
	}
}

func TestReleasedBytesStayReadable(t *testing.T) {
	path := filepath.Join(t.TempDir(), "m.onnx")
	require.NoError(t, weights().Save(path))
	m, err := onnx.Open(path, onnx.Limits{})
	require.NoError(t, err)
	g, err := m.Graph(context.Background(), onnx.GraphOptions{})
	require.NoError(t, err)
	mapped := g.Outputs[0].Info.Const.Bytes()
	for _, data := range [][]byte{mapped, slices.Clone(mapped)} {
		m.Release(data)
		require.EqualValues(t, 7, slices.Min(data))
	}
	require.NoError(t, m.Close())
	require.NoError(t, m.Close())
	_, err = m.Graph(context.Background(), onnx.GraphOptions{})
	require.EqualError(t, err, path+": the model is closed")
}

func TestUnsupportedOperatorsAreListedTogether(t *testing.T) {
	b := onnx.NewBuilder()
	body := b.Subgraph()
	body.Node("Odd", nil)
	b.Node("Odd", nil)
	b.Node("com.example.Nest", onnx.Attributes{"body": body})
	_, err := load(built(t, b), onnx.Limits{}, onnx.GraphOptions{})
	require.EqualError(t, err, "model: unsupported operators: Odd (2 nodes), com.example.Nest (1 node)")
}

// calls is a model whose functions each call the next several times.
func calls(depth, times int) string {
	text := `graph {node {op_type: "F0" domain: "f"}}`
	for i := range depth {
		text += fmt.Sprintf(` functions {domain: "f" name: "F%d"`, i)
		for range times {
			text += fmt.Sprintf(` node {op_type: "F%d" domain: "f"}`, i+1)
		}
		text += "}"
	}
	return text
}

func TestBadFiles(t *testing.T) {
	// This is IR version 8, and a graph with a Relu.
	withoutOpsets := []byte("\x08\x08\x3a\x08\x0a\x06\x22\x04Relu")
	tensorOf := func(fields string) []byte { return file(t, `graph {initializer {name: "w" `+fields+`}}`) }
	sparse := func(dims, index int) []byte {
		return file(t, fmt.Sprintf(`graph {sparse_initializer {dims: [%d, 1024] values {name: "w" data_type: 1 dims: 1 float_data: 1}
			indices {data_type: 7 dims: 1 int64_data: %d}}}`, dims, index))
	}
	for want, data := range map[string][]byte{
		"is empty":        nil,
		"is truncated":    built(t, weights())[:5000],
		"Git LFS pointer": []byte("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"),
		"web page":        []byte("\n<!DOCTYPE html><html></html>"),
		"not an ONNX":     []byte("just some words"),
		"is damaged":      bytes.Replace(withoutOpsets, []byte("\x04Relu"), []byte("\x05Relu"), 1),
		"has no graph":    file(t, ""),

		"cycle through":         file(t, `graph {node {input: "b" output: "a"} node {input: "a" output: "b"}}`),
		`"a" is read, but`:      file(t, `graph {node {attribute {name: "g" g {output {name: "a"}}}}}`),
		`"x" is defined twice`:  file(t, `graph {`+inputX+`node {output: "x"}}`),
		"f.F is recursive":      file(t, `graph {node {op_type: "F" domain: "f"}} functions {domain: "f" name: "F" node {op_type: "F" domain: "f"}}`),
		"newest supported is":   file(t, `opset_import {version: 99} graph {node {op_type: "Relu"}}`),
		"no opset is imported":  withoutOpsets,
		"more nodes than":       file(t, calls(12, 10)),
		"nested deeper":         file(t, calls(100, 1)),
		"but the data has 4":    tensorOf(`data_type: 1 dims: 2 float_data: 1`),
		"negative size":         tensorOf(`data_type: 1 dims: -2`),
		"too many elements":     tensorOf(`data_type: 1 dims: [4294967296, 4294967296]`),
		"element type 99":       tensorOf(`data_type: 99`),
		"rank 4 passes":         tensorOf(`data_type: 1 dims: [0, 0, 0, 0]`),
		"has no folder":         tensorOf(`data_type: 1 data_location: EXTERNAL external_data {key: "location" value: "w"}`),
		"passes the limit of 1": sparse(1<<15, 0),
		"index 1024 is out of":  sparse(1, 1024),
	} {
		_, err := load(data, onnx.Limits{Nodes: 1000, Rank: 3, Bytes: 100 << 20}, onnx.GraphOptions{})
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, "model: ")
	}
}

func TestLargeFunctionsCountForMore(t *testing.T) {
	large := ` functions {domain: "f" name: "F1" node {op_type: "Relu" name: "` + strings.Repeat("n", 100<<10) + `"}}`
	_, err := onnx.FromBytes(file(t, calls(1, 20)+large), onnx.Limits{Nodes: 1000})
	require.ErrorContains(t, err, "more nodes than the limit of 1000")
}

func TestConstants(t *testing.T) {
	g := graph(t, file(t, `graph {
		input {name: "w"} initializer {name: "w" data_type: 7 int64_data: 4}
		node {op_type: "Constant" output: "a" attribute {name: "value_floats" floats: [1, 2]}}
		node {op_type: "Constant" output: "b" attribute {name: "sparse_value" type: SPARSE_TENSOR sparse_tensor {
			dims: [2, 2] values {data_type: 1 dims: 1 float_data: 5} indices {data_type: 7 dims: [1, 2] int64_data: [1, 0]}}}}
		output {name: "w"} output {name: "a"} output {name: "b"}}`))
	require.Empty(t, g.Inputs)
	require.Empty(t, g.Nodes)
	for i, want := range [][]float64{{4}, {1, 2}, {0, 0, 5, 0}} {
		require.Equal(t, want, g.Outputs[i].Info.Const.Float64s())
		require.Equal(t, i == 2, g.Outputs[i].Sparse)
	}
}

func TestTheMLOpsetIsImplied(t *testing.T) {
	graph(t, file(t, `graph {`+inputX+`node {op_type: "Binarizer" domain: "ai.onnx.ml" input: "x" output: "y"} output {name: "y"}}`))
}

func TestRepeatedCallsCountTowardsTheMemoryLimit(t *testing.T) {
	_, err := load(file(t, calls(14, 2)), onnx.Limits{Bytes: 1 << 20}, onnx.GraphOptions{})
	require.ErrorContains(t, err, "passes the limit of 1048576")
}

func TestImportStopsWithItsContext(t *testing.T) {
	m, err := onnx.FromBytes(file(t, calls(4, 2)), onnx.Limits{})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = m.Graph(ctx, onnx.GraphOptions{})
	require.Equal(t, context.Canceled, err)
}
