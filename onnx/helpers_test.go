package onnx_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/onnx/internal/onnxpb"
)

// file encodes a model given in protobuf's text form, for what the builder cannot make.
func file(t testing.TB, text string) []byte {
	x := &onnxpb.ModelProto{}
	if !strings.HasPrefix(text, "opset_import") {
		text = `opset_import {domain: "ai.onnx" version: 21} ` + text
	}
	require.NoError(t, prototext.Unmarshal([]byte("ir_version: 10 "+text), x))
	data, err := proto.Marshal(x)
	require.NoError(t, err)
	return data
}

const inputX = `input {name: "x" type {tensor_type {elem_type: 1 shape {dim {dim_value: 2} dim {dim_value: 3}}}}} `

func built(t testing.TB, b *onnx.Builder) []byte {
	data, err := b.Bytes()
	require.NoError(t, err)
	return data
}

func load(data []byte, limits onnx.Limits, options onnx.GraphOptions) (*ir.Graph, error) {
	m, err := onnx.FromBytes(data, limits)
	if err != nil {
		return nil, err
	}
	return m.Graph(context.Background(), options)
}

func graph(t *testing.T, data []byte) *ir.Graph {
	g, err := load(data, onnx.Limits{}, onnx.GraphOptions{})
	require.NoError(t, err)
	return g
}
