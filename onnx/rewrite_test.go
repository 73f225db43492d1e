package onnx_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/onnx/internal/onnxpb"
	"github.com/inlay/inlay/tensor"
)

func parsed(t *testing.T, data []byte) *onnxpb.ModelProto {
	x := &onnxpb.ModelProto{}
	require.NoError(t, proto.Unmarshal(data, x))
	return x
}

func TestRewriteChangesOnlyTheValues(t *testing.T) {
	want := parsed(t, file(t, `producer_name: "p" doc_string: "d" metadata_props {key: "k" value: "v"} functions {name: "f" domain: "own"}
		graph {output {name: "w"} value_info {name: "inner"}
			initializer {name: "w" data_type: 1 dims: 2 float_data: [1, 2] doc_string: "kept"}
			initializer {name: "frozen" data_type: 10 dims: 1 int32_data: 5}
			sparse_initializer {dims: [2, 2] values {name: "s" data_type: 1 dims: 2 float_data: [1, 0]} indices {data_type: 7 dims: [2, 2] int64_data: [0, 1, 1, 0]}}}`))
	unknown := protowire.AppendString(protowire.AppendTag(nil, 999, protowire.BytesType), "future")
	for _, message := range []proto.Message{want, want.Graph, want.Graph.Initializer[0]} {
		message.ProtoReflect().SetUnknown(unknown)
	}
	original, err := proto.Marshal(want)
	require.NoError(t, err)
	m, err := onnx.FromBytes(original, onnx.Limits{})
	require.NoError(t, err)

	w := o.F32(o.Dims(2), 3, 4)
	got, data, err := m.Rewrite(map[string]*tensor.Tensor{"w": w, "s": o.F32(o.Dims(2, 2), 0, 3, 4, 0)}, "unused")
	require.NoError(t, err)
	require.Nil(t, data)
	for _, x := range []*onnxpb.TensorProto{want.Graph.Initializer[0], want.Graph.SparseInitializer[0].Values} {
		x.FloatData, x.RawData = nil, w.Bytes()
	}
	require.True(t, proto.Equal(want, parsed(t, slices.Concat(got...))))

	for fault, values := range map[string]map[string]*tensor.Tensor{
		"none of that name":      {"x": w},
		"it is float16[1]":       {"frozen": o.F32(o.Dims(1), 1)},
		"float32[3] cannot":      {"w": o.F32(o.Dims(3), 1, 2, 3)},
		"no index for element 3": {"s": o.F32(o.Dims(2, 2), 0, 3, 4, 5)},
	} {
		_, _, err := m.Rewrite(values, "unused")
		require.ErrorContains(t, err, fault)
	}
}

// outputBytes loads a rewritten model whose outputs are constants.
func outputBytes(t *testing.T, model, data [][]byte) (outputs []string) {
	m, err := onnx.FromFS(fstest.MapFS{"m": {Data: slices.Concat(model...)}, "new": {Data: slices.Concat(data...)}}, "m", onnx.Limits{})
	require.NoError(t, err)
	g, err := m.Graph(t.Context(), onnx.GraphOptions{})
	require.NoError(t, err)
	for _, v := range g.Outputs {
		outputs = append(outputs, string(v.Info.Const.Bytes()))
	}
	return outputs
}

func TestRewriteGathersExternalData(t *testing.T) {
	outside := func(name, location string) string {
		return fmt.Sprintf(`{name: %q data_type: 2 dims: 2 data_location: EXTERNAL external_data {key: "location" value: %q}}`, name, location)
	}
	model := file(t, `graph {output {name: "a"} output {name: "b"} output {name: "c"} output {name: "d"}
		initializer `+outside("a", "one")+` initializer `+outside("b", "one")+` initializer `+outside("c", "one")+`
		node {op_type: "Constant" output: "d" attribute {name: "value" type: TENSOR t `+outside("a", "two")+`}}}`)
	m, err := onnx.FromFS(fstest.MapFS{"m": {Data: model}, "one": {Data: []byte("11")}, "two": {Data: []byte("22")}}, "m", onnx.Limits{})
	require.NoError(t, err)
	rewritten, data, err := m.Rewrite(map[string]*tensor.Tensor{"a": tensor.Vector[uint8]('3', '4')}, "new")
	require.NoError(t, err)
	require.Equal(t, []string{"34", "11", "11", "22"}, outputBytes(t, rewritten, data))
	require.Equal(t, 1, bytes.Count(slices.Concat(data...), []byte("11")))
}

func TestRewriteMovesLargeTensorsOutOfAFileThatIsTooLarge(t *testing.T) {
	large := strings.Repeat("x", 2000)
	m, err := onnx.FromBytes(file(t, `graph {output {name: "large"} output {name: "small"}
		initializer {name: "large" data_type: 2 dims: 2000 raw_data: "`+large+`"} initializer {name: "small" data_type: 2 dims: 1 raw_data: "y"}}`), onnx.Limits{})
	require.NoError(t, err)
	rewritten, data, err := onnx.RewriteWithin(m, nil, "new", 1000)
	require.NoError(t, err)
	require.Equal(t, large, string(slices.Concat(data...)))
	require.Equal(t, []string{large, "y"}, outputBytes(t, rewritten, data))
	_, _, err = onnx.RewriteWithin(m, nil, "new", 10)
	require.ErrorContains(t, err, "limit of 2 GB")
}
