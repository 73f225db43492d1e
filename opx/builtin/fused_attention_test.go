package builtin_test

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// spelledOutAttention builds what exporters write, with each head of keys and values repeated for two of queries.
type spelledOutAttention struct{ *onnx.Builder }

func (b spelledOutAttention) number(x float64) string { return b.Initializer("number", o.F32(nil, x)) }

func (b spelledOutAttention) repeated(name string, shape []int) string {
	x := b.Node("Unsqueeze", nil, name, b.Initializer(name+" axis", o.I64(2)))
	x = b.Node("Expand", nil, x, b.Initializer(name+" repeats", o.I64(2, 1, 1)))
	return b.Node("Reshape", nil, x, b.Initializer(name+" shape", o.I64(2, 4, int64(shape[2]), int64(shape[3]))))
}

// The first query's row is masked whole.
func TestFusedAttentionKeepsResults(t *testing.T) {
	type builder = spelledOutAttention
	forms := map[string]func(b builder, scores string) string{
		"added least float": func(b builder, s string) string {
			return b.Node("Softmax", nil, b.Node("Add", nil, s, b.Node("Where", nil, "mask", b.Initializer("zero", o.F32(nil, 0)), b.number(-math.MaxFloat32))))
		},
		"filled": func(b builder, s string) string {
			return b.Node("Softmax", nil, b.Node("Where", nil, b.Node("Not", nil, "mask"), b.number(-1e9), s))
		},
		"infinite": func(b builder, s string) string {
			return b.Node("Softmax", nil, b.Node("Where", nil, "mask", s, b.number(math.Inf(-1))))
		},
		"guarded": func(b builder, s string) string {
			w := b.Node("Softmax", nil, b.Node("Where", nil, "mask", s, b.number(math.Inf(-1))))
			return b.Node("Where", nil, b.Node("IsNaN", nil, w), b.Initializer("zero", o.F32(nil, 0)), w)
		},
	}
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		for name, weigh := range forms {
			for _, queries := range []int{2, 30} {
				q, k, v := randomHeads(tensor.Float32, 4, 2, queries, 37)
				inputs := o.Values(q, k, v, o.Tabulate(tensor.Bool, o.Dims(queries, 37), func(i []int) float64 { return float64(i[0] * (i[1] % 3)) }))
				b := builder{onnx.NewBuilder()}
				for i, input := range []string{"q", "k", "v", "mask"} {
					b.InputOf(input, ir.InfoOf(inputs[i]))
				}
				keys := b.Node("Transpose", onnx.Attributes{"perm": []int{0, 1, 3, 2}}, b.repeated("k", k.Shape()))
				scores := b.Node("Div", nil, b.Node("MatMul", nil, "q", keys), b.Initializer("root", o.F32(nil, 3)))
				b.OutputOf(b.Node("MatMul", nil, weigh(b, scores), b.repeated("v", v.Shape())), nil)

				var dump strings.Builder
				got, err := modeltest.Run(t, b.Builder, devicex.Options{Target: target, Passes: ir.PassOptions{Dump: []string{"fuse"}, DumpTo: &dump}}, inputs...)
				require.NoError(t, err)
				require.Contains(t, dump.String(), "inlay.Attention")
				want, err := modeltest.Run(t, b.Builder, devicex.Options{Target: target, Passes: ir.PassOptions{Disable: []string{"fuse"}}}, inputs...)
				require.NoError(t, err)
				require.NoError(t, compare.Values(got[0], want[0], compare.Tolerance{Absolute: 1e-6}), "%s, %d queries", name, queries)
			}
		}
	})
}
