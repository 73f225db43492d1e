package train

import (
	"context"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/batch"
	"github.com/inlay/inlay/tensor"
)

// Data is a whole data set, in the form of one large batch. Labels is nil for [OwnLoss].
type Data struct {
	Inputs inlay.Values
	Labels *tensor.Tensor
}

// A dataSet is [Data] whose shapes and labels have been checked.
type dataSet struct {
	Data
	*targets
}

// check looks at every label, so that an error names the row in the whole set.
func (s *Session) check(ctx context.Context, data Data, batchSize int) (*dataSet, error) {
	if err := s.take(ctx); err != nil {
		return nil, err
	}
	defer s.done()
	b := s.batcher
	rows, err := b.count(data.Inputs)
	if err != nil {
		return nil, err
	}
	first := rowsFrom(0, min(batchSize, rows), rows, false)
	if b.fixedRows > 0 {
		first = rowsFrom(0, b.fixedRows, rows, true)
	}
	t, err := b.readLabels(ctx, data.Labels, b.take(data.Inputs, first, rows), len(first), rows)
	if err != nil {
		return nil, err
	}
	t.values = nil // Each batch is read again from the labels.
	return &dataSet{data, t}, nil
}

// pick returns some rows as a batch.
func (d *dataSet) pick(rows []int) (Data, error) {
	if d.rows == 1 {
		return d.Data, nil
	}
	picked := Data{Inputs: d.batcher.take(d.Inputs, rows, d.rows)}
	if d.Labels == nil {
		return picked, nil
	}
	byRow, err := d.Labels.Reshape(d.outer, d.rows, d.inner)
	if err != nil {
		return Data{}, errors.Errorf("labels of shape %v cannot be cut into %d rows", d.Labels.Shape(), d.rows)
	}
	shape := slices.Clone(d.shape)
	shape[d.rowAxis] = shape[d.rowAxis] / d.pieceRows * len(rows)
	picked.Labels, err = batch.Take(byRow, 1, rows).Reshape(shape...)
	return picked, err
}

// evaluateAll weighs each batch by the labels that its loss is the mean over.
func (s *Session) evaluateAll(ctx context.Context, d *dataSet, batchSize int) (*Evaluation, error) {
	var sum Evaluation
	total := 0.0
	for first := 0; first < d.rows; first += batchSize {
		rows := rowsFrom(first, batchSize, d.rows, false)
		picked, err := d.pick(rows)
		if err != nil {
			return nil, err
		}
		count := float64(len(rows))
		if d.options.Loss == CrossEntropy {
			count = float64(len(slices.DeleteFunc(picked.Labels.Int64s(), func(label int64) bool { return label == Ignored })))
		}
		if count == 0 {
			continue
		}
		e, err := s.Evaluate(ctx, picked.Inputs, picked.Labels)
		if err != nil {
			return nil, err
		}
		sum.Loss += count * e.Loss
		sum.Accuracy += count * e.Accuracy
		total += count
	}
	return &Evaluation{Loss: sum.Loss / total, Accuracy: sum.Accuracy / total}, nil
}
