package builtin_test

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"runtime/metrics"
	"slices"
	"sort"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/compare"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/limit"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var (
	swollenBytes = flag.Int("swollen-bytes", 1<<20, "size of the inputs that each operator is held to the limits on")
	swollenRows  = flag.Int("swollen-rows", 1, "number of each operator's rows to swell")
)

type limits struct {
	memory   int
	deadline time.Duration
}

// mostHeld allows for the run, the programs, and what the collector has yet to take.
func (l limits) mostHeld() uint64 { return uint64(4*l.memory + 2*limit.Programs) }

const (
	// mostLate is the processor time that work may go on for once it is cancelled. Two threads add to it, and so does the collector.
	mostLate = time.Second
	hang     = time.Minute
)

type runner func(ctx context.Context) ([]tensor.Value, error)

// hold runs something under a deadline. It returns a breach of the limits apart from the run's own results.
func (l limits) hold(ctx context.Context, run runner) (outputs []tensor.Value, err, breach error) {
	var late time.Duration
	timed := func() {
		ctx, cancel := context.WithTimeout(ctx, l.deadline)
		defer cancel()
		expired := make(chan time.Duration, 1)
		stop := context.AfterFunc(ctx, func() { expired <- cpuTime() })
		outputs, err = run(ctx)
		if !stop() {
			then := <-expired
			late = max(late, cpuTime()-then)
		}
	}
	before := readMetric("/gc/heap/allocs:bytes")
	timed()
	// Most of what was allocated may have been garbage, which takes longer to tell.
	if readMetric("/gc/heap/allocs:bytes")-before > l.mostHeld() {
		outputs = nil
		if held := peakLiveBytes(timed); held > l.mostHeld() {
			breach = errors.Errorf("it holds %d bytes under a limit of %d", held, l.memory)
		}
	}
	if late > mostLate {
		breach = errors.Errorf("it goes on for %v after its deadline", late)
	}
	return outputs, err, breach
}

func readMetric(name string) uint64 {
	samples := []metrics.Sample{{Name: name}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}

// peakLiveBytes collects over and over while work runs, and returns the most that it added to what survives.
func peakLiveBytes(work func()) (peak uint64) {
	live := func() uint64 {
		runtime.GC()
		return readMetric("/gc/heap/live:bytes")
	}
	base, done := live(), make(chan struct{})
	var sampler sync.WaitGroup
	sampler.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				peak = max(peak, live())
			}
		}
	})
	work()
	close(done)
	sampler.Wait()
	return max(peak, base) - base
}

// watched fails the test if run panics, hangs, breaches the limits or writes an input.
func watched(t *testing.T, inputs []tensor.Value, l limits, run runner) ([]tensor.Value, error) {
	before := slices.Clone(inputs)
	for i, v := range inputs {
		if input, ok := v.(*tensor.Tensor); ok {
			before[i] = input.Clone()
		}
	}
	// Only a crash can stop a goroutine that does not listen, and it shows where that is.
	defer time.AfterFunc(hang, func() { panic(t.Name() + " hangs") }).Stop()
	outputs, err, breach := l.hold(t.Context(), run)
	require.NoError(t, breach)
	require.NotRegexp(t, faultOfOurs, fmt.Sprint(err))
	for i, v := range inputs {
		if input, ok := v.(*tensor.Tensor); !ok || input.DType() == tensor.String || !bytes.Equal(input.Bytes(), before[i].(*tensor.Tensor).Bytes()) {
			require.NoError(t, compare.Values(v, before[i], compare.Tolerance{}), "an input was written")
		}
	}
	return outputs, err
}

func TestTheSweepSeesABreach(t *testing.T) {
	l := limits{memory: 1 << 20, deadline: time.Millisecond}
	_, _, breach := l.hold(t.Context(), func(context.Context) ([]tensor.Value, error) {
		hoard := make([]byte, 2*l.mostHeld())
		for cycles := readMetric("/gc/cycles/total:gc-cycles"); readMetric("/gc/cycles/total:gc-cycles") < cycles+3; {
			runtime.GC()
		}
		runtime.KeepAlive(hoard)
		return nil, nil
	})
	require.ErrorContains(t, breach, "it holds")
	_, _, breach = l.hold(t.Context(), func(ctx context.Context) ([]tensor.Value, error) {
		<-ctx.Done()
		for until := cpuTime() + mostLate*3/2; cpuTime() < until; {
		}
		return nil, ctx.Err()
	})
	require.ErrorContains(t, breach, "after its deadline")
}

// Each operator gets inputs that fill an eighth of the limit, and too little time for them.
func TestEveryOperatorKeepsToTheLimits(t *testing.T) {
	l := limits{memory: 8 * *swollenBytes, deadline: 20 * time.Millisecond}
	rows := map[string][]opxtest.Case{}
	for _, row := range allCases() {
		if row.Err == "" && len(sizesIn(row.In)) > 0 {
			rows[row.Op] = append(rows[row.Op], row)
		}
	}
	for _, op := range slices.Sorted(maps.Keys(rows)) {
		slices.SortStableFunc(rows[op], func(a, b opxtest.Case) int { return strings.Compare(a.Name, b.Name) })
		for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(rows[op]))[:min(*swollenRows, len(rows[op]))] {
			row := rows[op][i]
			for _, inputs := range swellings(row.In) {
				t.Run(op, func(t *testing.T) {
					node := nodeOf(row)
					node.In = inputs
					model, fed := node.Model(t, modeltest.AsInputs)
					data, err := model.Bytes()
					require.NoError(t, err)
					t.Log(row.Name, inputs)
					_, err = watched(t, fed, l, func(ctx context.Context) ([]tensor.Value, error) { return runInSession(ctx, data, fed, l.memory) })
					t.Log(err)
				})
			}
		}
	}
}

// sizesIn lists the distinct sizes of the tensors among some values.
func sizesIn(values []tensor.Value) (sizes []int) {
	for _, v := range values {
		if t, ok := v.(*tensor.Tensor); ok && t.Len() > 0 {
			sizes = append(sizes, t.Shape()...)
		}
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

// swellings enlarges each size wherever it occurs, so that the inputs may still agree, and then all but 1
// together. If there are strings, the last has each of them be one and the same long text.
func swellings(values []tensor.Value) (swollen [][]tensor.Value) {
	sizes := sizesIn(values)
	for _, size := range sizes {
		swollen = append(swollen, swell(values, func(n int) bool { return n == size }, 1))
	}
	all := func(n int) bool { return n > 1 || len(sizes) == 1 }
	if len(sizes) > 1 {
		swollen = append(swollen, swell(values, all, 1))
	}
	isText := func(v tensor.Value) bool { return ir.InfoOf(v).DType == tensor.String }
	if slices.ContainsFunc(values, isText) {
		swollen = append(swollen, swell(values, all, 1<<13))
	}
	return swollen
}

// swell multiplies the chosen sizes by as much as swollenBytes allows. Short lists of sizes and axes stay.
func swell(values []tensor.Value, chosen func(size int) bool, textRepeats int) []tensor.Value {
	shapeAt := func(i, factor int) (shape []int, bytes float64) {
		t, ok := values[i].(*tensor.Tensor)
		if !ok || i > 0 && t.DType() == tensor.Int64 && len(t.Shape()) < 2 {
			return nil, 0
		}
		shape, bytes = slices.Clone(t.Shape()), float64(cmp.Or(t.DType().Size(), 16))
		for d, size := range shape {
			swollen := int64(size)
			if chosen(size) {
				swollen *= int64(factor)
			}
			shape[d] = intmath.Clamp(swollen)
			bytes *= float64(max(swollen, 1))
		}
		return shape, bytes
	}
	factor := max(sort.Search(*swollenBytes/8, func(factor int) bool {
		total := 0.0
		for i := range values {
			_, bytes := shapeAt(i, factor)
			total += bytes
		}
		return total > float64(*swollenBytes)
	})-1, 1)
	swollen := slices.Clone(values)
	for i, v := range values {
		if shape, _ := shapeAt(i, factor); len(shape) > 0 {
			swollen[i] = filled(v.(*tensor.Tensor), shape, textRepeats)
		}
	}
	return swollen
}

// filled gives floats at random, since repeats would make light work of sorts and searches. Others repeat, to stay valid.
func filled(t *tensor.Tensor, shape []int, textRepeats int) *tensor.Tensor {
	result := mustTensor(tensor.Zeros(t.DType(), shape...))
	switch {
	case t.Len() == 0 || slices.Equal(shape, t.Shape()) && textRepeats == 1:
		return t
	case t.DType() == tensor.Float32:
		values, _ := tensor.Data[float32](result)
		r := rand.New(rand.NewPCG(1, 2))
		for i := range values {
			values[i] = r.Float32()
		}
	case t.DType() == tensor.String:
		from, _ := tensor.Data[string](t)
		texts, _ := tensor.Data[string](result)
		if textRepeats > 1 {
			from = []string{strings.Repeat(from[0]+" ", textRepeats)}
		}
		for i := range texts {
			texts[i] = from[i%len(from)]
		}
	default:
		for rest := result.Bytes(); len(rest) > 0; {
			rest = rest[copy(rest, t.Bytes()):]
		}
	}
	return result
}
