package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// tiedModels look ids up in a table of so many rows and columns, and return those rows and their product with the table.
var tiedModels = map[string]func(b *onnx.Builder, ids string, rows, columns int) (embedded, logits string){
	"transposed for the product": func(b *onnx.Builder, ids string, rows, columns int) (string, string) {
		table := b.Initializer("table", o.Random(1, tensor.Float32, rows, columns))
		x := b.Node("Gather", nil, table, ids)
		return x, b.Node("MatMul", nil, x, b.Node("Transpose", nil, table))
	},
	"transposed for the lookup": func(b *onnx.Builder, ids string, rows, columns int) (string, string) {
		weights := b.Initializer("weights", o.Random(1, tensor.Float32, columns, rows))
		x := b.Node("Gather", nil, b.Node("Transpose", onnx.Attributes{"perm": o.Dims(1, 0)}, weights), ids)
		return x, b.Node("MatMul", nil, x, weights)
	},
	"Gemm": func(b *onnx.Builder, ids string, rows, columns int) (string, string) {
		table, bias := b.Initializer("table", o.Random(1, tensor.Float32, rows, columns)), b.Initializer("bias", o.Random(2, tensor.Float32, rows))
		x := b.Node("Gather", onnx.Attributes{"axis": -2}, table, ids)
		return x, b.Node("Gemm", onnx.Attributes{"transB": 1}, x, table, bias)
	},
}

func TestTiedFloatTableIsHeldOnce(t *testing.T) {
	for name, build := range tiedModels {
		for _, size := range [][2]int{{300, 300}, {512, 40}, {9001, 65}} {
			rows, columns, b := size[0], size[1], onnx.NewBuilder()
			embedded, logits := build(b, b.Input("ids", tensor.Int64, "length"), rows, columns)
			output(b, "embedded", embedded)
			output(b, "logits", logits)
			once, twice := open(t, b, inlay.WithThreads(2)), open(t, b, inlay.WithoutPasses("pack"))
			for _, ids := range [][]int64{{5}, {0, -1, 17, int64(rows - 2), int64(-rows), 31, 32}} {
				inputs := inlay.Values{"ids": o.I64(ids...)}
				got, want := run(t, once, inputs), run(t, twice, inputs)
				require.Equal(t, want["embedded"], got["embedded"], name)
				requireClose(t, want["logits"], got["logits"], name)
				memory := profile(t, once, inputs).Memory[0]
				require.InEpsilon(t, 4*rows*columns, memory.Weights, 0.05, name)
			}
			_, err := once.Run(t.Context(), inlay.Values{"ids": o.I64(int64(rows))})
			require.ErrorContains(t, err, "out of range", name)
		}
	}
}

func TestTiedTableOfHalvesIsHeldOnce(t *testing.T) {
	const rows, columns = 9001, 65
	for _, dtype := range []tensor.DType{tensor.Float16, tensor.BFloat16} {
		b := onnx.NewBuilder()
		table := b.Initializer("table", o.Random(1, dtype, rows, columns))
		x := b.Node("Gather", nil, table, b.Input("ids", tensor.Int64, "length"))
		output(b, "logits", b.Node("MatMul", nil, x, b.Node("Transpose", nil, table)))
		once, twice := open(t, b), open(t, b, inlay.WithoutPasses("pack"))
		inputs := inlay.Values{"ids": o.I64(0, -1, 17)}
		require.NoError(t, compare.Values(run(t, once, inputs)["logits"], run(t, twice, inputs)["logits"], compare.Tolerance{Absolute: 0.005, Scaled: true}), dtype)
		require.InEpsilon(t, 2*rows*columns, profile(t, once, inputs).Memory[0].Weights, 0.05, dtype)
	}
}
