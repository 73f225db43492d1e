package serve

import (
	"context"
	"reflect"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/batch"
	"github.com/inlay/inlay/internal/compare"
)

var errUntested = errors.New("the model does not run on made-up inputs, so nothing shows that its rows are independent")

// checkHasBatch reports a model whose requests cannot be joined.
func (m *tensorModel) checkHasBatch() error {
	for _, p := range slices.Concat(m.inputs, m.outputs) {
		if !p.hasBatch() {
			return errors.Errorf("%q has the shape %v, whose first size is not open", p.name, p.shape)
		}
	}
	if len(m.inputs) == 0 {
		return errors.New("the model has no inputs")
	}
	return nil
}

// checkRowsApart runs two made-up rows in several batches. It returns errUntested if neither size suits the model.
func (m *tensorModel) checkRowsApart(ctx context.Context) error {
	for _, size := range trialSizes {
		a, _ := m.madeUp(m.shapesFor(1, size), 0)
		b, err := m.madeUp(m.shapesFor(1, size), 1)
		if err != nil {
			continue
		}
		if err := m.compareBatches(ctx, a, b); err != errUntested {
			return err
		}
	}
	return errUntested
}

// compareBatches holds each row of a mixed batch to the bits that it has at the same place among its like, and to the values that it has alone.
func (m *tensorModel) compareBatches(ctx context.Context, a, b inlay.Values) error {
	var answers [][]inlay.Values
	for _, requests := range [][]inlay.Values{{a}, {b}, {a, a, a}, {b, b, b}, {a, b, b}} {
		outputs, err := m.run(ctx, batch.JoinRequests(requests))
		if err != nil && len(requests) == 1 {
			return errUntested
		} else if err != nil {
			return errors.WithMessage(err, "the model fails on a batch of rows that it takes alone")
		}
		parts, err := batch.SplitOutputs(outputs, requests)
		if err != nil {
			return err
		}
		answers = append(answers, parts)
	}
	alone, alike, mixed := answers[:2], answers[2:4], answers[4]
	for place, row := range []int{0, 1, 1} {
		for _, p := range m.outputs {
			got := mixed[place][p.name]
			if !reflect.DeepEqual(got, alike[row][place][p.name]) {
				return errors.Errorf("a row of output %q depends on the other rows of its batch", p.name)
			}
			if got != nil && compare.Values(got, alone[row][0][p.name], compare.AcrossBatchSizes) != nil {
				return errors.Errorf("a row of output %q depends on the size of its batch, or its place there", p.name)
			}
		}
	}
	return nil
}
