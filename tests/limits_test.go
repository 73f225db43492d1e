package tests

import (
	"fmt"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

func TestSizesThatSumPastAnIntAreRefused(t *testing.T) {
	b := onnx.NewBuilder()
	x := b.Input("x", tensor.Float64, 1)
	for i := range 128 {
		shape := b.Initializer(fmt.Sprint("shape", i), o.I64(1<<(i%50), 1<<(54-i%50)))
		output(b, fmt.Sprint("y", i), b.Node("Expand", nil, b.Node("Add", nil, x, b.Initializer(fmt.Sprint("c", i), o.Of(tensor.Float64, o.Dims(1), float64(i+1)))), shape))
	}
	_, err := open(t, b).Run(t.Context(), inlay.Values{"x": o.Ramp(tensor.Float64, 1)})
	require.ErrorAs(t, err, new(*inlay.LimitError))
}

// Planning the exchanges of this one would take minutes and gigabytes.
func TestHugeValueIsRefusedBeforeItIsPlannedFor(t *testing.T) {
	b := onnx.NewBuilder()
	column := b.Node("Sin", nil, b.Node("Expand", nil, b.Input("x", tensor.Float32, 1), b.Initializer("shape", o.I64(1<<19, 1))))
	square := b.Node("Add", nil, column, b.Node("Transpose", nil, column))
	output(b, "y", b.Node("ReduceMax", nil, b.Node("Softmax", onnx.Attributes{"axis": 0}, square)))
	_, err := open(t, b, inlay.WithTarget("ipu2")).Run(t.Context(), inlay.Values{"x": o.F32(o.Dims(1), 1)})
	require.ErrorAs(t, err, new(*inlay.LimitError))
	require.ErrorAs(t, err, new(*ir.NodeError))
}

func TestLimitSpansTheSegmentsOfARun(t *testing.T) {
	b := onnx.NewBuilder()
	x := b.Input("x", tensor.Float32, 1)
	for i := range 10 {
		x = b.Node("Neg", nil, viaFallback(b, x))
		output(b, fmt.Sprint("y", i), b.Node("Expand", nil, x, b.Initializer(fmt.Sprint("shape", i), o.I64(1000))))
	}
	inputs := inlay.Values{"x": o.F32(o.Dims(1), 1)}
	_, err := open(t, b, inlay.WithLimits(inlay.Limits{Memory: 20_000})).Run(t.Context(), inputs)
	require.ErrorAs(t, err, new(*inlay.LimitError))
	run(t, open(t, b, inlay.WithLimits(inlay.Limits{Memory: 50_000})), inputs)
}

func TestLongChainNeedsNoDeepStack(t *testing.T) {
	b := onnx.NewBuilder()
	x, one := b.Input("x", tensor.Float32, 1), b.Initializer("one", o.F32(o.Dims(1), 1))
	const nodes = 8000
	for range nodes {
		x = b.Node("Add", nil, one, x)
	}
	output(b, "y", x)
	// The default is 1 GB, for over a hundred times the nodes.
	defer debug.SetMaxStack(debug.SetMaxStack(4 << 20))
	eachTarget(t, func(t *testing.T, target inlay.Option) {
		outputs := run(t, open(t, b, target, inlay.WithoutPasses("fuse")), inlay.Values{"x": o.F32(o.Dims(1), 0)})
		requireClose(t, o.F32(o.Dims(1), nodes), outputs["y"])
	})
}

// apidiff does not follow this alias to its new package, so the released fields are held here.
var _ error = (*inlay.LimitError)(&struct{ Need, Limit int }{})
