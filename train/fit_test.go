package train_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/train"
)

func reportsOf(t *testing.T, s *train.Session, data train.Data, plan train.Plan) (reports []train.Report) {
	t.Helper()
	plan.AfterStep = func(r train.Report) error {
		reports = append(reports, r)
		return nil
	}
	require.NoError(t, s.Fit(t.Context(), data, plan))
	return reports
}

func TestAnEpochTakesEachRowOnceInAnOrderOfItsOwn(t *testing.T) {
	const rows = 9
	// With a rate of 0, a step's loss tells its row.
	lossesOf := func(seed uint64, plan train.Plan) (all []float64) {
		for _, r := range reportsOf(t, network{}.open(t, train.Options{Optimizer: train.SGD(0), Seed: seed}), dataOf(rows), plan) {
			all = append(all, r.Loss)
		}
		return all
	}
	inOrder, shuffled := lossesOf(1, train.Plan{InOrder: true}), lossesOf(1, train.Plan{Epochs: 2})
	require.Len(t, inOrder, rows)
	for epoch := range slices.Chunk(shuffled, rows) {
		require.ElementsMatch(t, inOrder, epoch)
		require.NotEqual(t, inOrder, epoch)
	}
	require.NotEqual(t, shuffled[:rows], shuffled[rows:])
	require.Equal(t, shuffled[:rows+2], lossesOf(1, train.Plan{Steps: rows + 2}))
	require.NotEqual(t, shuffled[:rows], lossesOf(2, train.Plan{}))
	require.Len(t, lossesOf(1, train.Plan{Batch: 4, Epochs: 2, Steps: 100}), 6)
	require.Len(t, lossesOf(1, train.Plan{Batch: 4, Epochs: 2, DropLast: true}), 4)
}

func TestSchedules(t *testing.T) {
	for schedule, want := range map[train.Schedule][]float64{
		"":           {0, 0.5, 1, 1, 1, 1},
		train.Linear: {0, 0.5, 1, 0.75, 0.5, 0.25},
		train.Cosine: {0, 0.5, 1, 0.5 + math.Sqrt2/4, 0.5, 0.5 - math.Sqrt2/4},
	} {
		s, byHand := network{}.open(t, train.Options{Optimizer: train.SGD(1)}), network{}.open(t, train.Options{Optimizer: train.SGD(1)})
		data := dataOf(4)
		for i, r := range reportsOf(t, s, data, train.Plan{Batch: 4, InOrder: true, Steps: 6, WarmUp: 2, Schedule: schedule}) {
			require.InDelta(t, want[i], r.Rate, 1e-12)
			require.NoError(t, byHand.SetOptimizer(train.SGD(r.Rate)))
			_, err := byHand.Step(t.Context(), data.Inputs, data.Labels)
			require.NoError(t, err)
		}
		require.Equal(t, valuesOf(t, byHand), valuesOf(t, s))
		require.Equal(t, 1.0, s.Optimizer().Rate)
	}
}

func TestValidationIsTheMeanOverAllLabels(t *testing.T) {
	held := dataOf(11)
	labels, _ := tensor.Data[int64](held.Labels)
	labels[0], labels[3], labels[4], labels[5] = train.Ignored, train.Ignored, train.Ignored, train.Ignored
	for _, n := range []network{{}, {batch: 2}} {
		s := n.open(t, train.Options{})
		reports := reportsOf(t, s, dataOf(7), train.Plan{Batch: 3, Validation: &held})
		require.Nil(t, reports[1].Validation)
		want, err := s.Evaluate(t.Context(), held.Inputs, held.Labels)
		require.NoError(t, err)
		require.InDelta(t, want.Loss, reports[2].Validation.Loss, 1e-6)
		require.InDelta(t, want.Accuracy, reports[2].Validation.Accuracy, 1e-6)
	}
}

func TestFitFindsABadLabelBeforeItTrains(t *testing.T) {
	s, bad := network{}.open(t, train.Options{}), dataOf(50)
	labels, _ := tensor.Data[int64](bad.Labels)
	labels[47] = classes
	require.ErrorContains(t, s.Fit(t.Context(), bad, train.Plan{Batch: 4}), "the label of row 47 is 3")
	require.ErrorContains(t, s.Fit(t.Context(), dataOf(8), train.Plan{Validation: &bad}), `validation: input "labels": the label of row 47`)
	require.Zero(t, s.Steps())
}

func TestFitFindsAShortBatchThatCannotBePadded(t *testing.T) {
	s := network{batch: 4, middle: normed.middle}.open(t, train.Options{BatchStatistics: true})
	require.ErrorContains(t, s.Fit(t.Context(), dataOf(10), train.Plan{}), "last batch")
	require.Zero(t, s.Steps())
	require.NoError(t, s.Fit(t.Context(), dataOf(10), train.Plan{DropLast: true}))
}

func TestShufflingABatchOfAllTheRowsKeepsThemWithTheirLabels(t *testing.T) {
	// Some of the orders start with the first row, and yet are not the archive's.
	s, data := network{}.open(t, train.Options{Optimizer: train.SGD(0)}), dataOf(3)
	data.Labels = tensor.Vector[int64](0, 1, 2)
	want, err := s.Evaluate(t.Context(), data.Inputs, data.Labels)
	require.NoError(t, err)
	for _, r := range reportsOf(t, s, data, train.Plan{Batch: 3, Epochs: 40}) {
		require.InDelta(t, want.Loss, r.Loss, 1e-6, "step %d", r.Step)
	}
}

func TestFitSkipsABatchWhoseLabelsAreAllIgnored(t *testing.T) {
	s, data := network{}.open(t, train.Options{}), dataOf(6)
	data.Labels = tensor.Vector[int64](0, 1, train.Ignored, train.Ignored, 2, train.Ignored)
	var weights []map[string]*tensor.Tensor
	require.NoError(t, s.Fit(t.Context(), data, train.Plan{Batch: 2, InOrder: true, AfterStep: func(r train.Report) error {
		require.Equal(t, r.Step == 2, r.Skipped)
		require.Equal(t, r.Step == 2, math.IsNaN(r.Loss))
		weights = append(weights, valuesOf(t, s))
		return nil
	}}))
	require.Equal(t, weights[0], weights[1])
	require.NotEqual(t, weights[1], weights[2])
}

func TestOtherCallersNeverSeeTheScheduledRate(t *testing.T) {
	s, ended := network{}.open(t, train.Options{Optimizer: train.SGD(0.1)}), make(chan error)
	go func() { ended <- s.Fit(t.Context(), dataOf(200), train.Plan{Schedule: train.Linear}) }()
	for {
		assert.Equal(t, 0.1, s.Optimizer().Rate)
		select {
		case err := <-ended:
			require.NoError(t, err)
			return
		default:
		}
	}
}

func TestValidationIsPaddedUnlessThatChangesItsLoss(t *testing.T) {
	held := dataOf(7)
	s := network{batch: 4, middle: normed.middle}.open(t, train.Options{BatchStatistics: true})
	require.NotNil(t, reportsOf(t, s, dataOf(4), train.Plan{Validation: &held})[0].Validation)

	s = network{batch: 4, end: then("ReduceMean")}.open(t, train.Options{Loss: train.OwnLoss})
	plan := train.Plan{Validation: &train.Data{Inputs: held.Inputs}}
	require.ErrorContains(t, s.Fit(t.Context(), train.Data{Inputs: dataOf(4).Inputs}, plan), "validation: 7 rows")
	require.Zero(t, s.Steps())
}

func TestBatchStatisticsOfOneValueAreRefused(t *testing.T) {
	s, held := normed.open(t, train.Options{BatchStatistics: true}), dataOf(5)
	for _, batch := range []int{1, 4} {
		require.ErrorContains(t, s.Fit(t.Context(), dataOf(9), train.Plan{Batch: batch}), "batch statistics need at least two")
	}
	require.Zero(t, s.Steps())
	require.NoError(t, s.Fit(t.Context(), dataOf(9), train.Plan{Batch: 4, DropLast: true, Validation: &held}))
}
