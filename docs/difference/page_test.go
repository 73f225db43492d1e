package difference

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/compare"
	"github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

func TestPageShowsTheSource(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return strings.ReplaceAll(string(text), "\r\n", "\n")
	}
	var blocks []string
	for _, match := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("../custom-operators.md"), -1) {
		blocks = append(blocks, match[1])
	}
	source := read("difference_test.go")
	require.Equal(t, source, strings.Join(blocks, "\n"))
	require.NotContains(t, source, "/internal/", "it must compile outside the module")
}

func openDifferences(t *testing.T, b *onnx.Builder, options ...inlay.Option) *inlay.Session {
	file, err := b.Bytes()
	require.NoError(t, err)
	s, err := inlay.OpenBytes(file, options...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func TestShapeRuleIsSymbolic(t *testing.T) {
	b := onnx.NewBuilder()
	y := b.Node("com.example.Difference", nil, b.Input("x", tensor.Float32, "batch", "time"))
	b.OutputOf(y, nil)
	require.Equal(t, "float32[batch time-1]", openDifferences(t, b, inlay.WithOutputs(y)).Outputs()[0].Type.String())
}

func TestLayoutIsUnwoundFromAProduct(t *testing.T) {
	const rows, inner, columns = 48, 64, 32
	x, w := tensortest.Random(1, tensor.Float32, rows, inner+1), tensortest.Random(2, tensor.Float32, inner, columns)
	b := onnx.NewBuilder()
	y := b.Node("com.example.Difference", nil, b.Input("x", tensor.Float32, rows, inner+1))
	b.NodeTo([]string{"z"}, "MatMul", nil, y, b.Initializer("w", w))
	b.OutputOf("z", nil)
	s := openDifferences(t, b, inlay.WithTiles(7))

	xAt, wAt := tensortest.Reader(x), tensortest.Reader(w)
	want := tensortest.Tabulate(tensor.Float32, []int{rows, columns}, func(i []int) (sum float64) {
		for k := range inner {
			sum += (xAt(i[0], k+1) - xAt(i[0], k)) * wAt(k, i[1])
		}
		return sum
	})
	got, err := s.Run(t.Context(), inlay.Values{"x": x})
	require.NoError(t, err)
	require.NoError(t, compare.Values(got["z"], want, compare.Tolerance{Absolute: 1e-4}))

	profile, err := s.Profile(t.Context(), inlay.Values{"x": x})
	require.NoError(t, err)
	creator := inlay.Creator{Name: "z", Type: "MatMul", Path: []string{y}, Elements: rows * inner}
	require.Contains(t, profile.Layouts, inlay.Layout{Value: "x", Elements: x.Len(), Creators: []inlay.Creator{creator}})
}
