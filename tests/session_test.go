package tests

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile/engine"
)

// dense is Relu(x*w + 1) with a weight that sums the columns of x, and its negation.
func dense() *onnx.Builder {
	b := onnx.NewBuilder()
	x := b.Input("pixels", tensor.Float32, "batch", 3)
	b.NodeTo([]string{"product"}, "MatMul", nil, x, b.Initializer("w", o.F32(o.Dims(3, 2), 1, -1, 1, -1, 1, -1)))
	b.NodeTo([]string{"y"}, "Relu", nil, b.Node("Add", nil, "product", b.Initializer("bias", o.F32(o.Dims(2), 1, 1))))
	b.Output("y", tensor.Float32, "batch", 2)
	return b
}

func denseOf(batch int) (inlay.Values, *tensor.Tensor) {
	return inlay.Values{"pixels": o.Ramp(tensor.Float32, batch, 3)},
		o.Tabulate(tensor.Float32, o.Dims(batch, 2), func(i []int) float64 { return float64((9*i[0] + 4) * (1 - i[1])) })
}

func TestOpenFromPathBytesAndFS(t *testing.T) {
	data, err := dense().Bytes()
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "model.onnx")
	require.NoError(t, os.WriteFile(path, data, 0o666))
	for _, open := range []func() (*inlay.Session, error){
		func() (*inlay.Session, error) { return inlay.Open(path) },
		func() (*inlay.Session, error) { return inlay.OpenBytes(data) },
		func() (*inlay.Session, error) { return inlay.OpenFS(fstest.MapFS{"a/m": {Data: data}}, "a/m") },
	} {
		s, err := open()
		require.NoError(t, err)
		require.Equal(t, "pixels float32[batch 3]", s.Inputs()[0].Name+" "+s.Inputs()[0].Type.String())
		require.Equal(t, "y", s.Outputs()[0].Name)
		inputs, want := denseOf(2)
		outputs := run(t, s, inputs)
		require.NoError(t, s.Close())
		requireClose(t, want, outputs["y"])
		_, err = s.Run(t.Context(), inputs)
		require.ErrorIs(t, err, inlay.ErrClosed)
	}
}

func TestShapesChangeFromCallToCall(t *testing.T) {
	eachTarget(t, func(t *testing.T, target inlay.Option) {
		s := open(t, dense(), target)
		// More shapes than the cache holds, starting with an empty one.
		for i := range 90 {
			inputs, want := denseOf(i * 7 % 45)
			requireClose(t, want, run(t, s, inputs)["y"])
		}
	})
}

func TestBadInputsAreNamed(t *testing.T) {
	s, good := open(t, dense()), o.Ramp(tensor.Float32, 1, 3)
	for want, inputs := range map[string]inlay.Values{
		`input "pixels": it is missing; the model wants float32[batch 3]`:          {"pixels": (*tensor.Tensor)(nil)},
		`input "pixel": the model has no such input; did you mean "pixels"?`:       {"pixel": good},
		`input "z": the model has no such input; it has ["pixels"]`:                {"pixels": good, "z": good},
		`input "pixels": it is float32[1 4], but the model wants float32[batch 3]`: {"pixels": o.Ramp(tensor.Float32, 1, 4)},
		`input "pixels": it is float32[3], but the model wants float32[batch 3]`:   {"pixels": o.Ramp(tensor.Float32, 3)},
		`input "pixels": it is int64[1 3], but the model wants float32[batch 3]`:   {"pixels": o.Ramp(tensor.Int64, 1, 3)},
	} {
		_, err := s.Run(t.Context(), inputs)
		require.EqualError(t, err, want)
		require.ErrorAs(t, err, new(*inlay.InputError))
	}
}

func TestOneNameForSizesThatDiffer(t *testing.T) {
	b := onnx.NewBuilder()
	x, y := b.Input("x", tensor.Float32, "n"), b.Input("y", tensor.Float32, "n")
	output(b, "size", b.Node("Shape", nil, y))
	output(b, "sum", b.Node("Add", nil, x, y))
	s := open(t, b)
	outputs := run(t, s, inlay.Values{"x": o.F32(o.Dims(2), 1, 2), "y": o.F32(o.Dims(1), 10)})
	requireClose(t, o.I64(1), outputs["size"])
	requireClose(t, o.F32(o.Dims(2), 11, 12), outputs["sum"])
	_, err := s.Run(t.Context(), inlay.Values{"x": o.Ramp(tensor.Float32, 2), "y": o.Ramp(tensor.Float32, 3)})
	require.ErrorContains(t, err, `input "y": dimension 0, "n", is 3 here but 2 in input "x"`)
}

func TestAllUnsupportedOperatorsAreListedAtOpen(t *testing.T) {
	b := onnx.NewBuilder()
	output(b, "y", b.Node("com.example.Second", nil, b.Node("com.example.First", nil, b.Input("x", tensor.Float32, 1))))
	_, err := tryOpen(t, b)
	var unsupported *inlay.UnsupportedError
	require.ErrorAs(t, err, &unsupported)
	require.Equal(t, []ir.OpType{{Domain: "com.example", Name: "First"}, {Domain: "com.example", Name: "Second"}}, unsupported.Operators)
}

func TestFailingVertexNamesItsNode(t *testing.T) {
	b := onnx.NewBuilder()
	b.NodeTo([]string{"lookup"}, "Gather", nil, b.Initializer("table", o.Ramp(tensor.Float32, 5, 2)), b.Input("i", tensor.Int64, 1))
	b.OutputOf("lookup", nil)
	eachTarget(t, func(t *testing.T, target inlay.Option) {
		s := open(t, b, target)
		_, err := s.Run(t.Context(), inlay.Values{"i": o.I64(17)})
		var failure *ir.NodeError
		require.ErrorAs(t, err, &failure)
		require.Equal(t, "lookup", failure.Node)
		require.ErrorContains(t, err, "17")
		requireClose(t, o.F32(o.Dims(1, 2), 8, 9), run(t, s, inlay.Values{"i": o.I64(4)})["lookup"])
	})
}

func TestModelTooLargeForItsDevice(t *testing.T) {
	s := open(t, dense(), inlay.WithTiles(2), inlay.WithTileBytes(1000))
	inputs, _ := denseOf(500)
	_, err := s.Run(t.Context(), inputs)
	var full *engine.OutOfMemoryError
	require.ErrorAs(t, err, &full)
	require.Equal(t, 1000, full.Have)
	p := profile(t, s, inputs)
	require.False(t, p.Fits)
	require.Equal(t, full.Need, p.MaxTileBytes)
}

func TestShapeFedAtRunTimeCutsTheProgram(t *testing.T) {
	b := onnx.NewBuilder()
	x := b.Node("Neg", nil, b.Input("x", tensor.Float32, 12))
	shaped := b.Node("Reshape", nil, x, b.Node("Abs", nil, b.Input("shape", tensor.Int64, 2)))
	output(b, "rows", b.Node("ReduceSum", onnx.Attributes{"keepdims": 0}, shaped, b.Initializer("axes", o.I64(1))))
	output(b, "early", x)
	eachTarget(t, func(t *testing.T, target inlay.Option) {
		s := open(t, b, target)
		inputs := inlay.Values{"x": o.Ramp(tensor.Float32, 12)}
		for range 2 {
			inputs["shape"] = o.I64(-2, 6)
			requireClose(t, o.F32(o.Dims(2), -15, -51), run(t, s, inputs)["rows"])
			inputs["shape"] = o.I64(3, -4)
			outputs := run(t, s, inputs)
			requireClose(t, o.F32(o.Dims(3), -6, -22, -38), outputs["rows"])
			require.EqualValues(t, -11, o.Reader(outputs["early"].(*tensor.Tensor))(11))
		}
		var types []string
		for _, op := range profile(t, s, inputs).Ops {
			types = append(types, op.Type)
		}
		require.Subset(t, types, []string{"Neg", "Abs", "ReduceSum"}, "a profile spans the segments")
	})
}

func TestOutputsBelongToTheCaller(t *testing.T) {
	b := onnx.NewBuilder()
	x := b.Input("x", tensor.Float32, 2)
	negated := b.Node("Neg", nil, x)
	output(b, "input", x)
	output(b, "weight", b.Initializer("w", o.F32(o.Dims(2), 5, 6)))
	output(b, "once", negated)
	output(b, "twice", negated)
	s, input := open(t, b), o.F32(o.Dims(2), 1, 2)
	want := map[string][]float64{"input": {1, 2}, "weight": {5, 6}, "once": {-1, -2}, "twice": {-1, -2}}
	for range 2 {
		for name, v := range run(t, s, inlay.Values{"x": input}) {
			require.Equal(t, want[name], v.(*tensor.Tensor).Float64s(), name)
			clear(v.(*tensor.Tensor).Bytes())
		}
	}
}

func TestInnerValuesCanBeOutputs(t *testing.T) {
	inputs, want := denseOf(1)
	outputs := run(t, open(t, dense(), inlay.WithOutputs("product", "y")), inputs)
	requireClose(t, o.F32(o.Dims(1, 2), 3, -3), outputs["product"])
	requireClose(t, want, outputs["y"])
}

func TestPassesCanBeDumpedAndDisabled(t *testing.T) {
	var fused, unfused bytes.Buffer
	open(t, dense(), inlay.WithDump(&fused, "fuse"))
	open(t, dense(), inlay.WithDump(&unfused, "fuse"), inlay.WithoutPasses("fuse"))
	require.Contains(t, unfused.String(), "= Add")
	require.Contains(t, fused.String(), "= MatMul")
	require.NotContains(t, fused.String(), "= Add")
	_, err := tryOpen(t, dense(), inlay.WithoutPasses("fusion"))
	require.ErrorContains(t, err, `there is no pass "fusion"`)
}

func TestBadOptions(t *testing.T) {
	for want, options := range map[string][]inlay.Option{
		`unknown target "ipu3"`: {inlay.WithTarget("ipu3")},
		"has -1 tiles":          {inlay.WithTiles(-1)},
		"has -2 threads":        {inlay.WithThreads(-2)},
		"no memory of their":    {inlay.WithTarget("host"), inlay.WithTileBytes(9)},
		"partials must be":      {inlay.WithPartials(tensor.Int8)},
		"from 0 to 1":           {inlay.WithMemoryProportion(2)},
	} {
		_, err := tryOpen(t, dense(), options...)
		require.ErrorContains(t, err, want)
	}
}

func TestCancelledRunLeavesTheSessionUsable(t *testing.T) {
	s := open(t, dense())
	inputs, want := denseOf(3)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for range 2 {
		_, err := s.Run(ctx, inputs)
		require.ErrorIs(t, err, context.Canceled)
		requireClose(t, want, run(t, s, inputs)["y"])
	}
}
