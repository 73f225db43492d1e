package tests

import (
	"testing"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// found gives the places of x's nonzero elements, whose number depends on the data, always under one name.
func found(b *onnx.Builder, x string) string {
	b.NodeTo([]string{"found"}, "NonZero", nil, x)
	return b.Node("Neg", nil, "found")
}

// eitherWay adds an If whose branches are alike.
func eitherWay(b *onnx.Builder, condition string, fill func(*onnx.Builder) string) string {
	branches := onnx.Attributes{}
	for _, name := range []string{"then_branch", "else_branch"} {
		branch := b.Subgraph()
		branch.OutputOf(fill(branch), nil)
		branches[name] = branch
	}
	return b.Node("If", branches, condition)
}

func TestValuesOfOneNameInDifferentScopesDoNotShareSizes(t *testing.T) {
	equalShapes := func(b *onnx.Builder, x, y string) string {
		return b.Node("Equal", nil, b.Node("Shape", nil, x), b.Node("Shape", nil, y))
	}
	for name, build := range map[string]func(b *onnx.Builder, condition string) string{
		"side by side": func(b *onnx.Builder, condition string) string {
			return equalShapes(b,
				eitherWay(b, condition, func(b *onnx.Builder) string { return found(b, "x") }),
				eitherWay(b, condition, func(b *onnx.Builder) string { return found(b, "y") }))
		},
		"shadowed": func(b *onnx.Builder, condition string) string {
			outer := found(b, "x")
			return eitherWay(b, condition, func(b *onnx.Builder) string { return equalShapes(b, outer, found(b, "y")) })
		},
	} {
		for _, condition := range []string{"given", "known"} {
			t.Run(name+" "+condition, func(t *testing.T) {
				b := onnx.NewBuilder()
				b.Input("x", tensor.Int64, 3)
				b.Input("y", tensor.Int64, 3)
				b.Input("given", tensor.Bool)
				b.Initializer("known", tensor.Scalar(true))
				output(b, "equal", build(b, condition))
				got := run(t, open(t, b), inlay.Values{"x": o.I64(1, 1, 1), "y": o.I64(0, 1, 0), "given": tensor.Scalar(true)})
				requireClose(t, tensor.Vector(true, false), got["equal"])
			})
		}
	}
}
