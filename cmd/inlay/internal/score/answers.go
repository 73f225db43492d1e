package score

import (
	"slices"
	"strconv"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/cmd/inlay/internal/table"
	"github.com/inlay/inlay/internal/batch"
	"github.com/inlay/inlay/tensor"
)

// Answers are the outputs of a run, each as a matrix with a row for each row of the inputs.
type Answers []answer

type answer struct {
	name   string
	values *tensor.Tensor
	// keys name the columns of what was a map in each row.
	keys *tensor.Tensor
}

func (a answer) width() int { return a.values.Shape()[1] }

// notByRow is the error for an output that has no axis for the rows.
type notByRow struct{ error }

// ByRow arranges the outputs of a run on so many rows. With one row, they may have any shape.
func ByRow(ports []inlay.Port, outputs inlay.Values, rows int) (Answers, error) {
	answers := make(Answers, len(ports))
	for i, p := range ports {
		t, keys := asTensor(outputs[p.Name])
		if t == nil || t.DType() == tensor.Complex64 || t.DType() == tensor.Complex128 {
			return nil, errors.Errorf("output %q is %v, which a table cannot hold; choose others with --output", p.Name, outputs[p.Name])
		}
		shape := t.Shape()
		isVector := t.Len() == rows && slices.Contains(shape, rows)
		if rows > 1 && !isVector && (len(shape) == 0 || shape[0] != rows) {
			return nil, notByRow{errors.Errorf("output %q is %v, and so has no row for each of %d rows", p.Name, outputs[p.Name], rows)}
		}
		values, err := t.Reshape(rows, t.Len()/rows)
		if err != nil {
			return nil, err
		}
		answers[i] = answer{p.Name, values, keys}
	}
	return answers, nil
}

// Rows returns the first size of a value, which is 1 if it has none.
func Rows(v tensor.Value) int {
	if t, _ := asTensor(v); t != nil && len(t.Shape()) > 0 {
		return max(1, t.Shape()[0])
	}
	return 1
}

// asTensor joins the maps that ZipMap makes. It returns nil for any other sequence.
func asTensor(v tensor.Value) (values, keys *tensor.Tensor) {
	switch v := v.(type) {
	case *tensor.Tensor:
		return v, nil
	case tensor.Optional:
		return asTensor(v.Value)
	case tensor.Map:
		return asTensor(tensor.Sequence{v})
	case tensor.Sequence:
		rows := make([]*tensor.Tensor, len(v))
		for i, item := range v {
			m, ok := item.(tensor.Map)
			if !ok || i > 0 && !sameKeys(keys, m.Keys) {
				return nil, nil
			}
			rows[i], keys = m.Values, m.Keys
		}
		if len(rows) > 0 {
			return batch.Stack(rows), keys
		}
	}
	return nil, nil
}

func sameKeys(a, b *tensor.Tensor) bool {
	if a.DType() != tensor.String || b.DType() != tensor.String {
		return slices.Equal(a.Bytes(), b.Bytes())
	}
	left, _ := tensor.Data[string](a)
	right, _ := tensor.Data[string](b)
	return slices.Equal(left, right)
}

// cellsOf returns a function that spells each element of t exactly.
func cellsOf(t *tensor.Tensor) func(i int) table.Cell {
	switch dtype := t.DType(); {
	case dtype == tensor.String:
		texts, _ := tensor.Data[string](t)
		return func(i int) table.Cell { return table.Text(texts[i]) }
	case dtype.IsFloat():
		values, bits := t.Float64s(), max(dtype.Bits(), 32)
		return func(i int) table.Cell { return table.Float(values[i], bits) }
	}
	values := t.Int64s()
	return func(i int) table.Cell {
		switch t.DType() {
		case tensor.Bool:
			return table.Literal(strconv.FormatBool(values[i] != 0))
		case tensor.Uint64:
			return table.Literal(strconv.FormatUint(uint64(values[i]), 10))
		}
		return table.Literal(strconv.FormatInt(values[i], 10))
	}
}

func spellings(t *tensor.Tensor) []string {
	texts, cell := make([]string, t.Len()), cellsOf(t)
	for i := range texts {
		texts[i] = cell(i).String()
	}
	return texts
}
