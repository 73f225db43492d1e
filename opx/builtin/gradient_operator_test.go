package builtin_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	_ "github.com/inlay/inlay/train"
)

func TestGradientOperator(t *testing.T) {
	type attrs = onnx.Attributes
	gradient := func(b *onnx.Builder, outputs []string, y string, xs, zs []string, values ...string) {
		named := attrs{"y": y, "xs": xs}
		if zs != nil {
			named["zs"] = zs
		}
		b.NodeTo(outputs, trainingDomain+"Gradient", named, values...)
	}
	names := func(all ...string) []string { return all }
	// c = a·b and d = c·c·w, at a = [1 2], b = 3 and w = 2.
	for name, c := range map[string]struct {
		add  func(b *onnx.Builder)
		want *tensor.Tensor
		err  string
	}{
		"named values":            {want: vector(36, 72), add: func(b *onnx.Builder) { gradient(b, names("out"), "d", names("a"), names("b"), "a", "b") }},
		"a skipped output":        {want: vector(60), add: func(b *onnx.Builder) { gradient(b, names("", "out"), "d", names("a", "b"), nil, "a", "b") }},
		"other values and shapes": {want: vector(60), add: func(b *onnx.Builder) { gradient(b, names("out"), "d", names("a"), names("b"), "b", "a") }},
		"an inner value":          {want: vector(4, 8), add: func(b *onnx.Builder) { gradient(b, names("out"), "d", names("c"), nil, "a") }},
		"an initializer":          {want: vector(45), add: func(b *onnx.Builder) { gradient(b, names("out"), "d", names("w"), names("a", "b"), "w", "a", "b") }},
		"no dependence":           {want: vector(0), add: func(b *onnx.Builder) { gradient(b, names("out"), "c", names("w"), names("a", "b"), "w", "a", "b") }},
		"a second derivative": {want: vector(24, 48), add: func(b *onnx.Builder) {
			gradient(b, names("first"), "d", names("b"), names("a"), "b", "a")
			gradient(b, names("out"), "first", names("a"), names("b"), "a", "b")
		}},
		"an initializer within a loop": {want: vector(12), add: func(b *onnx.Builder) {
			y := repeated(b, b.Initializer("trips", tensor.Scalar[int64](2)), "a", func(b *onnx.Builder, _, x string) string { return b.Node("Mul", nil, x, "w") })
			gradient(b, names("out"), y, names("w"), names("a"), "w", "a")
		}},
		"no second derivative": {err: "SliceAdd): it has no gradient", add: func(b *onnx.Builder) {
			y := b.Node("Slice", nil, "c", b.Initializer("start", o.I64(0)), b.Initializer("end", o.I64(1)))
			gradient(b, names("first"), b.Node("Exp", nil, y), names("a"), names("b"), "a", "b")
			gradient(b, names("out"), "first", names("a"), names("b"), "a", "b")
		}},
		"new random numbers": {err: "other random numbers", add: func(b *onnx.Builder) {
			y := repeated(b, b.Initializer("trips", tensor.Scalar[int64](2)), "a", func(b *onnx.Builder, _, x string) string {
				return b.Node("Mul", nil, x, b.Node("RandomUniform", attrs{"shape": []int{1}}))
			})
			gradient(b, names("out"), y, names("a"), nil, "a")
		}},
		"integers": {err: "cannot be differentiated", add: func(b *onnx.Builder) {
			y := b.Node("Mul", nil, "a", b.Node("Cast", attrs{"to": int(tensor.Float32)}, b.Initializer("n", o.I64(2))))
			gradient(b, names("out"), y, names("n"), names("a"), "n", "a")
		}},
		"no gradient":     {err: "(Floor): it has no gradient", add: func(b *onnx.Builder) { gradient(b, names("out"), b.Node("Floor", nil, "a"), names("a"), nil, "a") }},
		"an unknown name": {err: `none is named "e"`, add: func(b *onnx.Builder) { gradient(b, names("out"), "d", names("e"), nil, "a") }},
		"too few values":  {err: "name 2 tensors", add: func(b *onnx.Builder) { gradient(b, names("out"), "d", names("a"), names("b"), "a") }},
		"itself":          {err: "its own output", add: func(b *onnx.Builder) { gradient(b, names("out"), "out", names("a"), nil, "a") }},
	} {
		for _, target := range []tile.Target{tile.Host(1), tiletest.Device(7)} {
			t.Run(name, func(t *testing.T) {
				b := onnx.NewBuilder()
				b.NodeTo(names("c"), "Mul", nil, b.Input("a", tensor.Float32, "n"), b.Input("b", tensor.Float32, 1))
				b.NodeTo(names("d"), "Mul", nil, b.Node("Mul", nil, "c", "c"), b.Initializer("w", vector(2)))
				c.add(b)
				b.OutputOf("out", nil)
				got, err := modeltest.Run(t, b, devicex.Options{Target: target}, vector(1, 2), vector(3))
				if c.err != "" {
					require.ErrorContains(t, err, c.err)
					return
				}
				require.NoError(t, err)
				require.NoError(t, compare.Values(got[0], c.want, compare.Tolerance{}))
			})
		}
	}
}
