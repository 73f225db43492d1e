package batch_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/batch"
	"github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func ramp(shape ...int) *tensor.Tensor { return tensortest.Ramp(tensor.Float32, shape...) }

func TestTheBatchIsFoundByNameOrElseComesFirst(t *testing.T) {
	for name, c := range map[string]struct {
		declared [][]any
		given    [][]int
		axes     []int
		items    int
	}{
		"named":           {[][]any{{"time", "BatchSize"}, {"BatchSize"}, {"time"}}, [][]int{{7, 3}, {3}, {7}}, []int{1, 0, -1}, 3},
		"named later":     {[][]any{{5, 2}, {"batch"}}, [][]int{{5, 2}, {3}}, []int{-1, 0}, 3},
		"first":           {[][]any{{"n", "length"}, {2, "n"}, {"m"}, {"length"}}, [][]int{{3, 7}, {2, 3}, {3}, {7}}, []int{0, 1, 0, -1}, 3},
		"after a scalar":  {[][]any{{}, {"n"}}, [][]int{{}, {3}}, []int{-1, 0}, 3},
		"fixed":           {[][]any{{2, 5}, {2}, {5, 2}, {"n"}}, [][]int{{6, 5}, {6}, {5, 2}, {6}}, []int{0, 0, -1, -1}, 6},
		"nothing to find": {[][]any{{}}, [][]int{{}}, []int{-1}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel()
			for i, sizes := range c.declared {
				m.output(m.op("Relu", m.feed(ramp(c.given[i]...), sizes...)))
			}
			g := m.graph(t)
			var declared []*ir.Info
			for _, v := range g.Inputs {
				declared = append(declared, v.Info)
			}
			require.Equal(t, c.axes, batch.Axes(declared))
			require.Equal(t, c.items, batch.Items(g, infosOf(m.feeds)))
		})
	}
}

func planOf(t *testing.T, m *model, pieces int) *batch.Split {
	t.Helper()
	s, err := m.open(t).plan(pieces)
	require.NoError(t, err)
	return s
}

func passingOn(x *tensor.Tensor, sizes ...any) *model {
	m := newModel()
	m.output(m.op("Relu", m.feed(x, sizes...)))
	return m
}

func TestABatchThatDividesIsNotCopied(t *testing.T) {
	x := ramp(6, 2)
	s := planOf(t, passingOn(x, "batch", 2), 3)
	cut := s.Cut(0, x)
	require.Equal(t, []int{3, 2, 2}, cut.Shape())
	require.Same(t, &x.Bytes()[0], &cut.Bytes()[0])
	require.Same(t, &x.Bytes()[0], &s.Join(0, cut, true).Bytes()[0])
}

func TestABatchIsPaddedWithItsLastRow(t *testing.T) {
	x := ramp(2, 3)
	s := planOf(t, passingOn(x, 2, "batch"), 2)
	cut := s.Cut(0, x)
	require.Equal(t, tensortest.F32([]int{2, 2, 2}, 0, 1, 3, 4, 2, 2, 5, 5), cut)
	require.Equal(t, x, s.Join(0, cut, true))
	require.GreaterOrEqual(t, s.Bytes(), len(cut.Bytes())+len(x.Bytes()))
}

func TestOneValueServesAllPieces(t *testing.T) {
	m := newModel()
	x, table := m.feed(ramp(3, 2), "batch", 2), m.feed(ramp(2), 2)
	m.output(m.op("Expand", table, m.op("Shape", x)), table)
	s := planOf(t, m, 2)
	require.Equal(t, []bool{true, false}, s.InPieces)
	require.Equal(t, tensortest.F32([]int{3, 2}, 0, 1, 0, 1, 0, 1), s.Join(0, tensortest.F32([]int{2, 2}, 0, 1, 0, 1), false))
	require.Equal(t, ramp(2), s.Join(1, ramp(2), false))
}

func TestBatchesOfOneRowOrNoneNeedNoProof(t *testing.T) {
	for size := range 2 {
		m := newModel()
		x := m.feed(ramp(size, 2), "batch", 2)
		m.output(m.op("ReduceSum", x), m.op("CumSum", x, m.number(0)))
		m.open(t).requireAccepted(3)
	}
}

// fixedAtTwo adds up its rows, of which it takes two, and scales them.
func fixedAtTwo(given int) *model {
	m := newModel()
	sums := m.op("CumSum", m.feed(ramp(given, 1), 2, 1), m.number(0))
	m.output(m.op("Mul", sums, m.feed(tensortest.F32([]int{2}, 1, 10), 2)), m.with("ReduceMax", attrs{"keepdims": 0}, sums))
	return m
}

func TestAFixedBatchIsOneMicroBatch(t *testing.T) {
	fixedAtTwo(2).open(t).requireAccepted(3)
	for pieces := 2; pieces <= 3; pieces++ {
		r := fixedAtTwo(4).open(t)
		s, err := r.plan(pieces)
		require.NoError(t, err)
		want := tensortest.Values(tensortest.F32([]int{4, 2}, 0, 0, 1, 10, 2, 20, 5, 50), tensortest.F32([]int{2}, 1, 5))
		require.Equal(t, want, r.inPieces(s, pieces))
	}
	for _, given := range []int{0, 1, 3, 8} {
		_, err := fixedAtTwo(given).open(t).plan(3)
		require.ErrorContains(t, err, "give k x 2 rows, with one k from 1 to 3")
	}
}

func TestWhatCannotBeCutIsRefused(t *testing.T) {
	_, err := passingOn(ramp(4, 4), "batch", "batch").open(t).plan(2)
	require.ErrorContains(t, err, "along two axes")

	r := passingOn(ramp(4, 3), "batch", 2).open(t)
	_, err = r.plan(2)
	require.ErrorContains(t, err, "the graph wants float32[batch 2]")
	_, err = r.plan(0)
	require.ErrorContains(t, err, "0 pieces")

	m := newModel()
	m.output(m.op("SequenceConstruct", m.input("batch")))
	_, err = m.open(t).plan(2)
	require.ErrorContains(t, err, "is of kind sequence")
}

func TestPlanningStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	m := passingOn(ramp(4), "batch")
	_, err := batch.Plan(ctx, m.graph(t), infosOf(m.feeds), 2)
	require.ErrorIs(t, err, context.Canceled)
}
