package builtin_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

var _ = addFamily(onDeviceAndViaFallback(func(viaFallback bool) []opxtest.Case {
	yes, no, count := tensor.Scalar(true), tensor.Scalar(false), tensor.Scalar[int64]
	body := bodyMaker(viaFallback)
	doubles := body("body", 3, func(b *onnx.Builder, in []string) []string {
		return []string{in[1], b.Node("Add", nil, in[2], in[2]), in[2], in[0]}
	})
	untilTen := body("body", 3, func(b *onnx.Builder, in []string) []string {
		next := b.Node("Add", nil, in[2], in[0])
		return []string{b.Node("Less", nil, next, b.Initializer("ten", count(10))), next, next}
	})
	sums := body("body", 3, func(b *onnx.Builder, in []string) []string {
		sum := b.Node("Add", nil, in[0], b.Node("Mul", nil, in[1], in[2]))
		return []string{sum, sum, in[1]}
	})
	controlsOf := func(sizes ...any) map[string]func(*onnx.Builder) {
		return map[string]func(*onnx.Builder){"body": func(b *onnx.Builder) {
			i, proceed := b.Input("i", tensor.Int64, sizes...), b.Input("proceed", tensor.Bool, sizes...)
			for _, name := range []string{proceed, i, proceed} {
				b.OutputOf(b.Node("Identity", nil, name), nil)
			}
		}}
	}
	// extends joins some of its inputs, which are a tensor at 2 and a piece at 3, and doubles the piece.
	extends := func(axis int, inputs ...int) map[string]func(*onnx.Builder) {
		return body("body", 4, func(b *onnx.Builder, in []string) []string {
			joined := in[inputs[0]]
			for _, i := range inputs[1:] {
				joined = b.Node("Concat", onnx.Attributes{"axis": axis}, joined, in[i])
			}
			return []string{in[1], joined, b.Node("Add", nil, in[3], in[3])}
		})
	}
	prependsAfter := func(trip int64) map[string]func(*onnx.Builder) {
		return body("body", 4, func(b *onnx.Builder, in []string) []string {
			prepend := func(b *onnx.Builder) string { return b.Node("Concat", onnx.Attributes{"axis": 0}, in[3], in[2]) }
			late := b.Node("Greater", nil, in[0], b.Initializer("trip", count(trip)))
			return []string{in[1], addIf(b, late, prepend, unaryOf("Identity", in[2])), b.Node("Add", nil, in[3], in[3])}
		})
	}
	windows := func(stride, offset, width int64) map[string]func(*onnx.Builder) {
		return body("body", 4, func(b *onnx.Builder, in []string) []string {
			return []string{in[1], b.Node("Concat", onnx.Attributes{"axis": 0}, in[2], windowAt(b, in[3], in[0], stride, offset, width)), in[3]}
		})
	}
	scan, pair := onnx.Attributes{"num_scan_inputs": 2}, o.Ramp(tensor.Float32, 3, 2)
	return []opxtest.Case{
		{Op: "Loop", Name: "scans", Bodies: doubles, In: o.Values(count(3), yes, vector(1, 3)),
			Want: o.Values(vector(8, 24), o.F32(o.Dims(3, 2), 1, 3, 2, 6, 4, 12), o.I64(0, 1, 2))},
		{Op: "Loop", Name: "only carries", Bodies: doubles, In: o.Values(count(3), nil, vector(1, 3)), Want: o.Values(vector(8, 24))},
		{Op: "Loop", Name: "no trips", Bodies: doubles, In: o.Values(count(-1), yes, vector(1, 3)), Want: o.Values(vector(1, 3), o.F32(o.Dims(0, 2)), o.I64())},
		{Op: "Loop", Name: "never starts", Bodies: doubles, In: o.Values(count(3), no, vector(1, 3)), Want: o.Values(vector(1, 3), o.F32(o.Dims(0, 2)), o.I64())},
		{Op: "Loop", Name: "empty", Bodies: doubles, In: o.Values(count(2), yes, vector()), Want: o.Values(vector(), o.F32(o.Dims(2, 0)), o.I64(0, 1))},
		{Op: "Loop", Name: "while", Bodies: untilTen, In: o.Values(nil, yes, count(1)), Want: o.Values(count(11))},
		{Op: "Loop", Name: "scans while", Bodies: untilTen, In: o.Values(count(99), yes, count(1)), Want: o.Values(count(11), o.I64(1, 2, 4, 7, 11))},
		{Op: "Loop", Name: "count comes first", Bodies: untilTen, In: o.Values(count(3), yes, count(1)), Want: o.Values(count(4))},
		{Op: "Loop", Name: "breaks without a condition", Bodies: untilTen, In: o.Values(count(7), nil, count(1)), Want: o.Values(count(11))},
		{Op: "Loop", Name: "breaks without controls", Bodies: untilTen, In: o.Values(nil, nil, count(1)), Want: o.Values(count(11), o.I64(1, 2, 4, 7, 11))},
		{Op: "Loop", Name: "controls declared as vectors", Bodies: controlsOf(1), In: o.Values(count(2), yes),
			Want: o.Values(o.Of(tensor.Int64, o.Dims(2, 1), 0, 1), o.Of(tensor.Bool, o.Dims(2, 1), 1, 1))},
		{Op: "Loop", Name: "controls declared as scalars", Bodies: controlsOf(), In: o.Values(o.I64(2), tensor.Vector(true)),
			Want: o.Values(o.I64(0, 1), tensor.Vector(true, true))},
		{Op: "Loop", Name: "an optional comes back bare", In: o.Values(count(2), yes, tensor.Optional{Value: pair}), Want: o.Values(pair),
			Bodies: map[string]func(*onnx.Builder){"body": func(b *onnx.Builder) {
				b.InputOf("i", nil)
				b.OutputOf(b.InputOf("proceed", nil), nil)
				b.OutputOf(b.Node("OptionalGetElement", nil, b.InputOf("maybe", &ir.Info{Kind: ir.KindOptional, Item: ir.InfoOf(pair)})), nil)
			}}},
		{Op: "Loop", Name: "appends", Bodies: extends(0, 2, 3, 3), In: o.Values(count(2), yes, vector(7), vector(1, 2)),
			Want: o.Values(vector(7, 1, 2, 1, 2, 2, 4, 2, 4))},
		{Op: "Loop", Name: "prepends columns", Bodies: extends(-1, 3, 2), In: o.Values(count(2), nil, o.F32(o.Dims(2, 1), 8, 9), ramp(2, 2)),
			Want: o.Values(o.F32(o.Dims(2, 5), 0, 2, 0, 1, 8, 4, 6, 2, 3, 9))},
		{Op: "Loop", Name: "extends both ends", Bodies: extends(0, 3, 2, 3), In: o.Values(count(2), yes, vector(7), vector(1)), Want: o.Values(vector(2, 1, 7, 1, 2))},
		{Op: "Loop", Name: "appends to nothing", Bodies: extends(1, 2, 3), In: o.Values(count(2), yes, vector(), ramp(2, 1)), Want: o.Values(o.F32(o.Dims(2, 2), 0, 0, 1, 2))},
		{Op: "Loop", Name: "appends nothing", Bodies: extends(0, 2, 3), In: o.Values(count(2), yes, ramp(1, 2), vector()), Want: o.Values(ramp(1, 2))},
		{Op: "Loop", Name: "never appends", Bodies: extends(0, 2, 3), In: o.Values(count(0), yes, vector(), pair), Want: o.Values(vector())},
		{Op: "Loop", Name: "appends a misfit", Bodies: extends(0, 2, 3), In: o.Values(count(1), yes, ramp(1, 3), pair), Err: "cannot be joined"},
		{Op: "Loop", Name: "prepends at times", Bodies: prependsAfter(0), In: o.Values(count(3), yes, ramp(0, 2), ramp(1, 2)), Want: o.Values(o.F32(o.Dims(2, 2), 0, 4, 0, 2))},
		{Op: "Loop", Name: "prepends at no time", Bodies: prependsAfter(5), In: o.Values(count(3), yes, ramp(0, 2), ramp(1, 2)), Want: o.Values(ramp(0, 2))},
		{Op: "Loop", Name: "slices", Bodies: windows(1, 0, 2), In: o.Values(count(3), yes, vector(), ramp(4)), Want: o.Values(vector(0, 1, 1, 2, 2, 3))},
		{Op: "Loop", Name: "slices past the end", Bodies: windows(2, 0, 2), In: o.Values(count(4), yes, vector(), ramp(5)), Want: o.Values(ramp(5))},
		{Op: "Loop", Name: "slices across zero", Bodies: windows(1, -2, 1), In: o.Values(count(4), yes, vector(), ramp(5)), Want: o.Values(vector(3, 0, 1))},
		{Op: "Loop", Name: "rotates", In: o.Values(count(4), yes, count(10), count(20), count(30), count(40), count(50)),
			Want:   o.Values(count(20), count(30), count(10), count(3), count(50)),
			Bodies: body("body", 7, func(_ *onnx.Builder, in []string) []string { return []string{in[1], in[3], in[4], in[2], in[0], in[6]} })},
		{Op: "Loop", Name: "transposes itself", In: o.Values(count(3), yes, o.Ramp(tensor.Float32, 2, 2)), Want: o.Values(o.F32(o.Dims(2, 2), 0, 2, 1, 3)),
			Bodies: body("body", 3, func(b *onnx.Builder, in []string) []string { return []string{in[1], b.Node("Transpose", nil, in[2])} })},
		{Op: "Loop", Name: "grows", In: o.Values(count(2), yes, vector(7)), Want: o.Values(vector(7, 7, 7, 7)),
			Bodies: body("body", 3, func(b *onnx.Builder, in []string) []string {
				return []string{in[1], b.Node("Concat", onnx.Attributes{"axis": 0}, in[2], in[2])}
			})},
		{Op: "Loop", Name: "bad condition", In: o.Values(count(2), yes), Err: "must be one bool",
			Bodies: body("body", 2, func(_ *onnx.Builder, in []string) []string { return []string{in[0], in[0]} })},
		{Op: "Loop", Name: "too few inputs", Bodies: doubles, In: o.Values(count(2), yes), Err: "body must take 2 inputs"},

		{Op: "Scan", Attrs: scan, Bodies: sums, In: o.Values(vector(1, 1), pair, vector(1, 10, 100)),
			Want: o.Values(vector(421, 532), o.F32(o.Dims(3, 2), 1, 2, 21, 32, 421, 532), pair)},
		{Op: "Scan", Name: "axes and directions", Bodies: sums, In: o.Values(vector(0, 0, 0), pair, vector(1, 10)),
			Attrs: onnx.Attributes{"num_scan_inputs": 2, "scan_input_axes": []int{-1, 0}, "scan_input_directions": []int{1, 0},
				"scan_output_axes": []int{0, -1}, "scan_output_directions": []int{0, 1}},
			Want: o.Values(vector(1, 23, 45), o.F32(o.Dims(2, 3), 1, 3, 5, 1, 23, 45), pair)},
		{Op: "Scan", Name: "no positions", Attrs: scan, Bodies: sums, In: o.Values(vector(1, 1), o.F32(o.Dims(0, 2)), vector()),
			Want: o.Values(vector(1, 1), nil, o.F32(o.Dims(0, 2)))},
		{Op: "Scan", Name: "lengths differ", Attrs: scan, Bodies: sums, In: o.Values(vector(1, 1), pair, vector(1)), Err: "one length"},
	}
}))

// windowAt gives x[start:start+width], where start is i*stride+offset.
func windowAt(b *onnx.Builder, x, i string, stride, offset, width int64) string {
	start := b.Node("Add", nil, b.Node("Mul", nil, i, b.Initializer("stride", o.I64(stride))), b.Initializer("offset", o.I64(offset)))
	return b.Node("Slice", nil, x, start, b.Node("Add", nil, start, b.Initializer("width", o.I64(width))))
}

// loopOverRows loops once for each row of an input x. The step is given the counter and
// the carried value, and gives the next one and any scan output. The last of these is the output.
func loopOverRows(start func(b *onnx.Builder) string, step func(b *onnx.Builder, i, carried string) []string) *onnx.Builder {
	b := onnx.NewBuilder()
	rows := b.Node("Shape", onnx.Attributes{"end": 1}, b.Input("x", tensor.Float32, "rows", 4))
	var outputs []string
	body := subgraphOf(b, 3, false, func(b *onnx.Builder, in []string) []string {
		results := step(b, in[0], in[2])
		outputs = []string{"last", "all"}[:len(results)]
		return append([]string{in[1]}, results...)
	})
	b.NodeTo(outputs, "Loop", onnx.Attributes{"body": body}, rows, "", start(b))
	b.OutputOf(outputs[len(outputs)-1], nil)
	return b
}

func oneRow(b *onnx.Builder) string { return b.Initializer("row", ramp(1, 4)) }

// steadyLoops have bodies that need be compiled only once.
var steadyLoops = map[string]func(b *onnx.Builder, i, carried string) []string{
	"slicing": func(b *onnx.Builder, i, sum string) []string {
		return []string{b.Node("Add", nil, sum, windowAt(b, "x", i, 1, 0, 1))}
	},
	"growing": func(b *onnx.Builder, _, all string) []string {
		return []string{b.Node("Concat", onnx.Attributes{"axis": 0}, all, "row")}
	},
	"stacking": func(b *onnx.Builder, _, x string) []string { return []string{b.Node("Neg", nil, x), x} },
}

func TestSteadyLoopsStayOnTheDevice(t *testing.T) {
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		for name, step := range steadyLoops {
			_, profile, _ := openAndProfile(t, loopOverRows(oneRow, step), devicex.Options{Target: target}, ramp(9, 4))
			require.Equal(t, 1, profile.Segments, name)
		}
	})
}

func TestALongScanRunsInBlocks(t *testing.T) {
	const length = 1201
	target := tiletest.Device(64)
	target.TileBytes = 5 << 10
	for _, backwards := range []int{0, 1} {
		b := onnx.NewBuilder()
		body := subgraphOf(b, 1, false, func(b *onnx.Builder, in []string) []string { return []string{b.Node("Neg", nil, in[0])} })
		attributes := onnx.Attributes{"body": body, "num_scan_inputs": 1, "scan_output_axes": []int{1},
			"scan_input_directions": []int{backwards}, "scan_output_directions": []int{backwards}}
		b.OutputOf(b.Node("Scan", attributes, b.Input("x", tensor.Float32, length, 2)), nil)
		_, profile, got := openAndProfile(t, b, devicex.Options{Target: target}, ramp(length, 2))
		want := picked(o.Dims(2, length), func(i []int) float64 { return float64(-2*i[1] - i[0]) })
		require.NoError(t, compare.Values(got[0], want[0], compare.Tolerance{}))
		_, exchanged := tiletest.Cost(&profile.Profile)
		require.Less(t, exchanged, int64(length*128), "each step goes to many tiles")
	}
}

// benchmarkIterations runs a model of loopOverRows at two lengths, of which one is ten times the other.
func benchmarkIterations(b *testing.B, model *onnx.Builder, fewer int, targets ...tile.Target) {
	for _, target := range targets {
		for _, rows := range []int{fewer, 10 * fewer} {
			b.Run(fmt.Sprint(target.Name, "/", rows), func(b *testing.B) {
				d, inputs := openForBenchmark(b, model, target), o.Values(ramp(rows, 4))
				run := func() {
					_, err := d.Run(b.Context(), inputs, devicex.RunOptions{})
					require.NoError(b, err)
				}
				run()
				for b.Loop() {
					run()
				}
			})
		}
	}
}

// openForBenchmark leaves out the poison and the verifier that tests run with.
func openForBenchmark(b *testing.B, model *onnx.Builder, target tile.Target) *devicex.Devicex {
	data, err := model.Bytes()
	require.NoError(b, err)
	loaded, err := onnx.FromBytes(data, onnx.Limits{})
	require.NoError(b, err)
	graph, err := loaded.Graph(b.Context(), onnx.GraphOptions{})
	require.NoError(b, err)
	d, err := devicex.New(b.Context(), graph, devicex.Options{Target: target})
	require.NoError(b, err)
	b.Cleanup(d.Close)
	return d
}

func BenchmarkLoop(b *testing.B) {
	for name, step := range steadyLoops {
		targets := []tile.Target{tile.Host(1), tile.IPU2()}
		if name == "slicing" {
			targets = targets[:1] // the simulator runs a vertex on each tile that holds some of x
		}
		b.Run(name, func(b *testing.B) { benchmarkIterations(b, loopOverRows(oneRow, step), 10_000, targets...) })
	}
}

func TestAnEmptyScanOutputHasItsDeclaredSizes(t *testing.T) {
	b := onnx.NewBuilder()
	body := b.Subgraph()
	i, proceed := body.Input("i", tensor.Int64), body.Input("proceed", tensor.Bool)
	trips, items := b.Input("trips", tensor.Int64), b.Node("SplitToSequence", nil, b.Input("x", tensor.Float32, "rows", "columns"))
	body.OutputOf(body.Node("Identity", nil, proceed), nil)
	body.Output(body.Node("SequenceAt", nil, items, i), tensor.Float32, 1, 2)
	b.OutputOf(b.Node("Loop", onnx.Attributes{"body": body}, trips, ""), nil)
	got, err := modeltest.Run(t, b, devicex.Options{Target: tile.Host(1)}, tensor.Scalar[int64](0), ramp(3, 2))
	require.NoError(t, err)
	require.Equal(t, []int{0, 1, 2}, got[0].(*tensor.Tensor).Shape())
}
