package tests

import (
	"context"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

func TestSixteenCallersShareASession(t *testing.T) {
	// More shapes than stay compiled, so that compiling and eviction go on among the runs.
	const shapes, callers, runs = 40, 16, 25
	model := encoder(1)
	alone, shared := open(t, model, inlay.WithThreads(1)), open(t, model, inlay.WithThreads(4))
	var inputs, wants [shapes]inlay.Values
	for i := range shapes {
		inputs[i] = encoderInputs(1+i%2, 1+i/2)
		wants[i] = run(t, alone, inputs[i])
	}
	var group sync.WaitGroup
	for caller := range uint64(callers) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(caller, 9))
			for range runs {
				i, patience := random.IntN(shapes), time.Hour
				if random.IntN(3) == 0 {
					patience = time.Duration(random.IntN(2000)) * time.Microsecond
				}
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				got, err := shared.Run(ctx, inputs[i])
				cancel()
				if err == nil || patience == time.Hour {
					assert.NoError(t, err)
					assert.NoError(t, compare.Values(got["y"], wants[i]["y"], compare.Tolerance{Absolute: 1e-4}))
				} else {
					assert.ErrorIs(t, err, context.DeadlineExceeded)
				}
			}
		})
	}
	group.Wait()
}

func heapBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// requireFlat runs a tenth of the rounds to fill the caches, and requires that the rest leave nothing behind.
func requireFlat(t *testing.T, rounds int, round func(i int)) {
	var heap, goroutines int
	for i := range rounds {
		if i == rounds/10 {
			heap, goroutines = heapBytes(), runtime.NumGoroutine()
		}
		round(i)
	}
	require.Less(t, heapBytes(), heap+256<<10)
	// A goroutine that has just been waited for may still be counted.
	require.LessOrEqual(t, runtime.NumGoroutine(), goroutines+2)
}

func TestMemoryStaysFlatOverManyShapes(t *testing.T) {
	s, pixels := open(t, dense()), make([]float32, 3*1000)
	requireFlat(t, 10_000, func(i int) {
		batch := 1 + i*7%1000
		run(t, s, inlay.Values{"pixels": o.Shaped(o.Dims(batch, 3), pixels[:3*batch]...)})
	})
}

func TestOpeningAndClosingLeavesNothing(t *testing.T) {
	path, inputs := filepath.Join(t.TempDir(), "encoder.onnx"), encoderInputs(1, 24)
	require.NoError(t, encoder(1).Save(path))
	requireFlat(t, 200, func(int) {
		s, err := inlay.Open(path, inlay.WithThreads(4))
		require.NoError(t, err)
		run(t, s, inputs)
		require.NoError(t, s.Close())
	})
	if runtime.GOOS == "linux" {
		mappings, err := os.ReadFile("/proc/self/maps")
		require.NoError(t, err)
		require.False(t, strings.Contains(string(mappings), path), "the file is still mapped")
	}
}

func endless() *onnx.Builder {
	b := onnx.NewBuilder()
	body := b.Subgraph()
	body.Input("i", tensor.Int64)
	body.OutputOf(body.Node("Identity", nil, body.Input("going", tensor.Bool)), nil)
	body.OutputOf(body.Node("Neg", nil, body.Input("carried", tensor.Float32, 1)), nil)
	output(b, "y", b.Node("Loop", onnx.Attributes{"body": body}, "", b.Initializer("true", tensor.Scalar(true)), b.Input("x", tensor.Float32, 1)))
	return b
}

func TestCloseEndsRunsUnderWay(t *testing.T) {
	eachTarget(t, func(t *testing.T, target inlay.Option) {
		s := open(t, endless(), target)
		var group sync.WaitGroup
		for range 3 {
			group.Go(func() {
				_, err := s.Run(t.Context(), inlay.Values{"x": o.F32(o.Dims(1), 1)})
				assert.ErrorIs(t, err, inlay.ErrClosed)
			})
		}
		time.Sleep(20 * time.Millisecond)
		group.Go(func() { assert.NoError(t, s.Close()) })
		require.NoError(t, s.Close())
		group.Wait()
	})
}

func TestTinyFileThatAsksForATerabyteIsRefused(t *testing.T) {
	for _, op := range []string{"Identity", "Sin"} {
		b := onnx.NewBuilder()
		output(b, "y", b.Node(op, nil, b.Node("ConstantOfShape", nil, b.Initializer("shape", o.I64(1<<19, 1<<19)))))
		_, err := open(t, b).Run(t.Context(), nil)
		require.ErrorContains(t, err, "but the limit is")
		_, err = open(t, b, inlay.WithTarget("ipu2")).Run(t.Context(), nil)
		require.Error(t, err)
	}
}

func TestHugeBroadcastIsRefusedBeforeItIsPacked(t *testing.T) {
	b := onnx.NewBuilder()
	swollen := func(name string, value *tensor.Tensor, sizes ...int64) string {
		return b.Node("Expand", nil, b.Initializer(name, value), b.Initializer(name+"_sizes", o.I64(sizes...)))
	}
	output(b, "y", b.Node("MatMulInteger", nil, swollen("a", tensor.Scalar[uint8](1), 1, 1<<40), swollen("b", tensor.Scalar[int8](1), 1<<40, 16)))
	_, err := open(t, b).Run(t.Context(), nil)
	require.ErrorContains(t, err, "but the limit is")
}

func TestValuesThatGrowDuringARunMeetTheLimits(t *testing.T) {
	doubled := func(b *onnx.Builder, op string, attributes onnx.Attributes, x string) string {
		for range 40 {
			x = b.Node(op, attributes, x, x)
		}
		return x
	}
	for name, c := range map[string]struct {
		x     *tensor.Tensor
		build func(b *onnx.Builder) string
	}{
		"text":   {tensor.Vector("ab"), func(b *onnx.Builder) string { return doubled(b, "StringConcat", nil, "x") }},
		"pieces": {o.I64(1), func(b *onnx.Builder) string { return doubled(b, "Concat", onnx.Attributes{"axis": 0}, "x") }},
		"rank":   {o.I64(slices.Repeat([]int64{1}, 33)...), func(b *onnx.Builder) string { return b.Node("ConstantOfShape", nil, "x") }},
		"host result": {tensor.Vector(append(make([]string, 999), strings.Repeat("a ", 1000))...),
			func(b *onnx.Builder) string { return b.Node("StringSplit", nil, "x") }},
	} {
		b := onnx.NewBuilder()
		b.Input("x", c.x.DType(), nil)
		output(b, "y", c.build(b))
		_, err := open(t, b, inlay.WithLimits(inlay.Limits{Memory: 1 << 20})).Run(t.Context(), inlay.Values{"x": c.x})
		require.ErrorContains(t, err, "the limit", name)
	}
}

func TestValueJoinedToItselfOverAndOverIsRight(t *testing.T) {
	b := onnx.NewBuilder()
	x := b.Input("x", tensor.Int64, 2)
	for range 16 {
		x = b.Node("Concat", onnx.Attributes{"axis": 0}, x, x)
	}
	output(b, "y", x)
	eachTarget(t, func(t *testing.T, target inlay.Option) {
		requireClose(t, o.I64(slices.Repeat([]int64{3, 4}, 1<<16)...), run(t, open(t, b, target), inlay.Values{"x": o.I64(3, 4)})["y"])
	})
}

func TestLimitsCanBeChanged(t *testing.T) {
	inputs, _ := denseOf(1000)
	_, err := open(t, dense(), inlay.WithLimits(inlay.Limits{Memory: 4000})).Run(t.Context(), inputs)
	require.ErrorContains(t, err, "the limit is 4000")
	run(t, open(t, dense(), inlay.WithLimits(inlay.Limits{Memory: math.MaxInt})), inputs)
	_, err = tryOpen(t, dense(), inlay.WithLimits(inlay.Limits{Nodes: 2}))
	require.ErrorContains(t, err, "nodes")
	_, err = tryOpen(t, dense(), inlay.WithLimits(inlay.Limits{Rank: 1}))
	require.ErrorContains(t, err, "rank")
}
