package tests

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

const budget = 8 << 20

// loopOf adds a Loop of some trips over one carried value, and returns its last.
func loopOf(b *onnx.Builder, trips int64, start string, step func(body *onnx.Builder, carried string) string) string {
	body := b.Subgraph()
	body.Input("trip", tensor.Int64)
	body.OutputOf(body.Input("proceed", tensor.Bool), nil)
	body.OutputOf(step(body, body.InputOf("carried", nil)), nil)
	return b.Node("Loop", onnx.Attributes{"body": body}, b.Initializer("trips", tensor.Scalar(trips)), "", start)
}

// greedyModels take one float, are small, and would hold over thirty times the budget.
var greedyModels = map[string]func(b *onnx.Builder, x, mebibyte string){
	"copies of an output": func(b *onnx.Builder, _, mebibyte string) {
		for i := range 256 {
			output(b, fmt.Sprint("y", i), mebibyte)
		}
	},
	"a sequence of one item many times": func(b *onnx.Builder, _, mebibyte string) {
		output(b, "y", b.Node("SequenceConstruct", nil, slices.Repeat([]string{mebibyte}, 256)...))
	},
	"a sequence that a loop fills": func(b *onnx.Builder, _, mebibyte string) {
		items := loopOf(b, 256, b.Node("SequenceEmpty", nil), func(body *onnx.Builder, items string) string {
			item := body.Node("Add", nil, mebibyte, body.Node("Cast", onnx.Attributes{"to": tensor.Float32}, "trip"))
			return body.Node("SequenceInsert", nil, items, item)
		})
		output(b, "y", b.Node("SequenceLength", nil, items))
	},
	"packed windows of one weight": func(b *onnx.Builder, x, _ string) {
		w, row := b.Initializer("w", o.Ramp(tensor.Float32, 768, 512)), b.Node("Expand", nil, x, b.Initializer("row", o.I64(1, 512)))
		for i := range int64(256) {
			window := b.Node("Slice", nil, w, b.Initializer(fmt.Sprint("begin", i), o.I64(i)), b.Initializer(fmt.Sprint("end", i), o.I64(i+512)))
			row = b.Node("MatMul", nil, row, window)
		}
		output(b, "y", row)
	},
}

func mebibyteOf(b *onnx.Builder, x string) string {
	return b.Node("Sin", nil, b.Node("Expand", nil, x, b.Initializer("size", o.I64(1<<18))))
}

func TestGreedyModelsAreRefusedBeforeTheyAllocate(t *testing.T) {
	for name, build := range greedyModels {
		t.Run(name, func(t *testing.T) {
			b := onnx.NewBuilder()
			x := b.Input("x", tensor.Float32, 1)
			build(b, x, mebibyteOf(b, x))
			s := open(t, b, inlay.WithLimits(inlay.Limits{Memory: budget}))
			require.Less(t, bytesAllocatedBy(func() {
				_, err := s.Run(t.Context(), inlay.Values{"x": o.F32(o.Dims(1), 1)})
				require.ErrorAs(t, err, new(*inlay.LimitError))
			}), uint64(3*budget))
		})
	}
}

func TestWhatARunNoLongerHoldsDoesNotCount(t *testing.T) {
	for name, build := range map[string]func(b *onnx.Builder, mebibyte string) string{
		"a chain of cuts": func(b *onnx.Builder, v string) string {
			for range 32 {
				v = b.Node("Neg", nil, viaFallback(b, v))
			}
			return v
		},
		"a loop": func(b *onnx.Builder, v string) string {
			return loopOf(b, 32, v, func(body *onnx.Builder, v string) string { return body.Node("Neg", nil, viaFallback(body, v)) })
		},
	} {
		b := onnx.NewBuilder()
		output(b, "y", b.Node("ReduceMax", nil, build(b, mebibyteOf(b, b.Input("x", tensor.Float32, 1)))))
		got := run(t, open(t, b, inlay.WithLimits(inlay.Limits{Memory: budget})), inlay.Values{"x": o.F32(o.Dims(1), 1)})
		requireClose(t, o.F32(o.Dims(1), math.Sin(1)), got["y"], name)
	}
}

func TestOneCopyOfTheWeightsIsNotCounted(t *testing.T) {
	const size = 2048
	b := onnx.NewBuilder()
	w := b.Initializer("tied", o.Ramp(tensor.Float32, size, size))
	row := b.Node("Gather", nil, w, b.Input("token", tensor.Int64, "n"))
	output(b, "y", b.Node("MatMul", nil, row, b.Node("Transpose", nil, w)))
	s := open(t, b, inlay.WithLimits(inlay.Limits{Memory: budget / 8}))
	for tokens := 1; tokens < 4; tokens++ {
		run(t, s, inlay.Values{"token": o.Ramp(tensor.Int64, tokens)})
	}
}

// fanThroughCuts has values that each pass through a fallback operator, and are all read at the end.
func fanThroughCuts(count int) (*onnx.Builder, inlay.Values) {
	b := onnx.NewBuilder()
	x, parts := b.Input("x", tensor.Float32, 1), make([]string, count)
	for i := range parts {
		part := b.Node("Add", nil, x, b.Initializer(fmt.Sprint("c", i), o.F32(o.Dims(1), float64(i))))
		parts[i] = b.Node("Abs", nil, viaFallback(b, part))
	}
	output(b, "y", b.Node("Concat", onnx.Attributes{"axis": 0}, parts...))
	return b, inlay.Values{"x": o.F32(o.Dims(1), 0)}
}

func TestManyValuesOutliveManyCuts(t *testing.T) {
	const count = 100
	eachTarget(t, func(t *testing.T, target inlay.Option) {
		b, inputs := fanThroughCuts(count)
		want := o.Tabulate(tensor.Float32, o.Dims(count), func(i []int) float64 { return float64(i[0]) })
		requireClose(t, want, run(t, open(t, b, target), inputs)["y"])
	})
}

// A lateContext is found to be cancelled once it has been asked so many times.
type lateContext struct {
	context.Context
	patience atomic.Int64
}

func (c *lateContext) Err() error {
	if c.patience.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

func TestCancelledCompilesCostNothing(t *testing.T) {
	const size = 2048
	b := onnx.NewBuilder()
	output(b, "y", b.Node("MatMul", nil, b.Input("x", tensor.Float32, "n", size), b.Initializer("w", o.Ramp(tensor.Float32, size, size))))
	s, inputs := open(t, b, inlay.WithLimits(inlay.Limits{Memory: budget})), inlay.Values{"x": o.Ramp(tensor.Float32, 8, size)}
	for patience := int64(0); ; patience += 1 + patience/4 {
		ctx := &lateContext{Context: t.Context()}
		ctx.patience.Store(patience)
		_, err := s.Run(ctx, inputs)
		if err == nil {
			require.Greater(t, patience, int64(8), "the runs were not cancelled while they compiled")
			return
		}
		require.ErrorIs(t, err, context.Canceled)
	}
}
