package train

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
)

// targets are a batch's labels, checked against the output.
type targets struct {
	*batcher
	// values is read as [outer, rows, inner]. It is nil for the model's own loss.
	values             []float64
	outer, rows, inner int
	// shape is that of the labels of pieceRows rows, as the device takes them.
	shape     []int
	pieceRows int
	// counted is how many labels the loss is the mean over.
	counted int
}

// readLabels takes the inputs of a piece, which has pieceRows of the batch's rows.
func (b *batcher) readLabels(ctx context.Context, labels *tensor.Tensor, piece inlay.Values, pieceRows, rows int) (*targets, error) {
	t := &targets{batcher: b, rows: rows, pieceRows: pieceRows}
	if b.options.Loss == OwnLoss {
		return t, t.checkOwnLoss(ctx, labels, piece)
	}
	output, err := b.outputShape(ctx, piece)
	if err != nil {
		return nil, err
	}
	t.shape = slices.Clone(output)
	if b.options.Loss == CrossEntropy {
		t.shape[b.classAxis] = 1
	}
	if err := t.checkShape(labels, output); err != nil {
		return nil, &inlay.InputError{Input: "labels", Err: err}
	}
	t.values = labels.Float64s()
	if err := t.checkValues(output); err != nil {
		return nil, &inlay.InputError{Input: "labels", Err: err}
	}
	return t, nil
}

func (t *targets) checkOwnLoss(ctx context.Context, labels *tensor.Tensor, piece inlay.Values) error {
	if labels != nil {
		return errors.New("the model's own loss takes no labels; give what it needs as inputs")
	}
	t.shape = slices.Repeat([]int{1}, t.model.Outputs[0].Info.Rank())
	if output, err := t.outputShape(ctx, piece); err == nil && intmath.Product(output) != 1 {
		return errors.Errorf("%q has shape %v, but a loss has one element", t.options.Output, output)
	}
	return nil
}

// checkShape allows for sizes of 1 that one side lacks, and for rows that the model has merged with what follows them.
func (t *targets) checkShape(labels *tensor.Tensor, output []int) error {
	if labels == nil || labels.DType() == tensor.String {
		return errors.Errorf("%s needs a tensor of numbers, not %v", t.options.Loss, labels)
	}
	want := slices.Clone(t.shape)
	t.outer = 1
	if t.rows != t.pieceRows {
		if len(want) == 0 || want[t.rowAxis]%t.pieceRows != 0 {
			return errors.Errorf("%q has shape %v for %d rows, so its labels cannot be cut into rows", t.options.Output, output, t.pieceRows)
		}
		want[t.rowAxis] = want[t.rowAxis] / t.pieceRows * t.rows
	}
	if len(want) > 0 {
		t.outer = intmath.Product(want[:t.rowAxis])
	}
	t.inner = intmath.Product(want) / max(t.outer*t.rows, 1)
	got, squeezed := withoutOnes(labels.Shape()), withoutOnes(want)
	isMerged := len(got) > 1 && slices.Equal(append([]int{got[0] * got[1]}, got[2:]...), squeezed) && got[0] == t.rows
	if slices.Equal(got, squeezed) || isMerged {
		return nil
	}
	advice := ""
	if t.options.Loss == CrossEntropy {
		want[t.classAxis] = output[t.classAxis]
		if slices.Equal(got, withoutOnes(want)) {
			advice = ": give the number of each class, and not a one-hot row"
		}
	}
	return errors.Errorf("they have shape %v, but %s of %q needs %v%s", labels.Shape(), t.options.Loss, t.options.Output, squeezed, advice)
}

func withoutOnes(shape []int) []int {
	return slices.DeleteFunc(slices.Clone(shape), func(size int) bool { return size == 1 })
}

func (t *targets) checkValues(output []int) error {
	for i, x := range t.values {
		row := i / max(t.inner, 1) % t.rows
		switch loss := t.options.Loss; {
		case loss == CrossEntropy && x == Ignored:
			continue
		case loss == CrossEntropy && !(x >= 0 && x < float64(output[t.classAxis]) && x == math.Trunc(x)):
			return &labelError{row, fmt.Sprintf("is %v, but the classes are 0 to %d", x, output[t.classAxis]-1)}
		case loss == BinaryCrossEntropy && !(x >= 0 && x <= 1):
			return &labelError{row, fmt.Sprintf("is %v, but must be from 0 to 1", x)}
		case math.IsNaN(x) || math.IsInf(x, 0):
			return &labelError{row, fmt.Sprintf("is %v", x)}
		}
		t.counted++
	}
	if t.counted == 0 {
		return errNoLabels
	}
	return nil
}

var errNoLabels = errors.New("there are none, or all are ignored, so there is no mean")

// A labelError says that a label is out of range.
type labelError struct {
	// row counts from 0: within the [Data] for [Session.Fit], and else within the batch.
	row    int
	reason string
}

func (e *labelError) Error() string { return fmt.Sprintf("the label of row %d %s", e.row, e.reason) }

// take returns the labels of some rows, and their shares of the loss. Only the first so many are real, and the rest padding.
func (t *targets) take(rows []int, real int) (labels, shares *tensor.Tensor) {
	shareType := masterType(t.model.Outputs[0].Info.DType)
	if t.values == nil {
		shares, _ = tensor.FromFloat64s(shareType, []float64{float64(len(rows)) / float64(t.rows)}, t.shape...)
		return nil, shares
	}
	shape, values := slices.Clone(t.shape), slices.Clone(t.values)
	isPadding := func(int) bool { return false }
	if len(rows) != t.rows || real < len(rows) {
		shape[t.rowAxis] = shape[t.rowAxis] / t.pieceRows * len(rows)
		values = values[:0]
		for run := range t.outer {
			for _, row := range rows {
				values = append(values, t.values[(run*t.rows+row)*t.inner:][:t.inner]...)
			}
		}
		isPadding = func(i int) bool { return i/t.inner%len(rows) >= real }
	}
	weights := make([]float64, len(values))
	for i, x := range values {
		if t.options.Loss == CrossEntropy && x == Ignored {
			values[i] = 0
		} else if !isPadding(i) {
			weights[i] = 1 / float64(t.counted)
		}
	}
	// The counts agree, and both types are real.
	labels, _ = tensor.FromFloat64s(t.labelType, values, shape...)
	shares, _ = tensor.FromFloat64s(shareType, weights, shape...)
	return labels, shares
}
