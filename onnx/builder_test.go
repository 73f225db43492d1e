package onnx

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func TestSavedModelDescribesItself(t *testing.T) {
	b := NewBuilder()
	b.Opset("", 17)
	x := b.Input("x", tensor.Float32, "batch", 3, nil)
	b.InputOf("list", &ir.Info{Kind: ir.KindSequence, Item: ir.TensorInfo(tensor.Int64, nil)})
	y := b.Node("com.example.Twice", Attributes{"axes": []int{1}, "gain": 2.0}, x)
	b.Output(b.Node("Relu", nil, y), tensor.Float32, "batch")
	path := filepath.Join(t.TempDir(), "model.onnx")
	require.NoError(t, b.Save(path))

	m, err := Open(path, Limits{})
	require.NoError(t, err)
	defer m.Close()
	require.Equal(t, map[string]int{"": 17, "com.example": 1}, m.Opsets)
	require.Equal(t, map[ir.OpType]int{{Name: "Relu"}: 1, {Domain: "com.example", Name: "Twice"}: 1}, m.Operators)
	require.Equal(t, "float32[batch 3 ?]", m.Inputs[0].Info.String())
	require.Equal(t, "sequence(int64[])", m.Inputs[1].Info.String())
	require.Equal(t, "float32[batch]", m.Outputs[0].Info.String())
}

func TestFirstErrorSticks(t *testing.T) {
	for want, build := range map[string]func(*Builder){
		`input "x": a size must be`:       func(b *Builder) { b.Subgraph().Input("x", tensor.Float32, 1.5) },
		`initializer "w": the tensor is`:  func(b *Builder) { b.Initializer("w", nil) },
		"must hold numbers":               func(b *Builder) { b.SparseInitializer("w", tensor.Vector("a")) },
		`Elu attribute "alpha": a value`:  func(b *Builder) { b.Node("Elu", Attributes{"alpha": 1i}) },
		"come from this model's Subgraph": func(b *Builder) { b.Node("Loop", Attributes{"body": b}) },
	} {
		b := NewBuilder()
		build(b)
		b.Output("later", tensor.Float32, 2.5)
		_, err := b.Bytes()
		require.ErrorContains(t, err, want)
	}
}
