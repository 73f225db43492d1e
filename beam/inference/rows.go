package inference

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/batch"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// checkJoinable refuses a model to which no joined records could be given.
func checkJoinable(inputs []inlay.Port) error {
	for _, input := range inputs {
		info := input.Type
		if info.Kind != ir.KindTensor || info.Ranked && !startsOpen(info.Shape) {
			return errors.Errorf("input %q is %v, and has no open first dimension", input.Name, info)
		}
	}
	return nil
}

func startsOpen(shape ir.Shape) bool {
	if len(shape) == 0 {
		return false
	}
	_, fixed := shape[0].Int()
	return !fixed
}

// traitsOf gives one class to the records that differ only in their number of rows.
func traitsOf(record inlay.Values) traits {
	if rowsOf(record) == 0 {
		return traits{}
	}
	var class strings.Builder
	bytes := 0
	for _, name := range slices.Sorted(maps.Keys(record)) {
		t := record[name].(*tensor.Tensor)
		fmt.Fprintf(&class, "%q %v %v ", name, t.DType(), t.Shape()[1:])
		bytes += bytesOf(t)
	}
	return traits{class.String(), bytes}
}

// rowsOf returns the first size that all the values share, or 0. Joining inputs
// of unequal first sizes would pair one record's rows with another's.
func rowsOf(record inlay.Values) (rows int) {
	for _, value := range record {
		t, _ := value.(*tensor.Tensor)
		if t == nil || len(t.Shape()) == 0 {
			return 0
		}
		size := t.Shape()[0]
		if size == 0 || rows != 0 && size != rows {
			return 0
		}
		rows = size
	}
	return rows
}

func bytesOf(t *tensor.Tensor) int {
	if t.DType() != tensor.String {
		return len(t.Bytes())
	}
	texts, _ := tensor.Data[string](t)
	bytes := 0
	for _, text := range texts {
		bytes += len(text)
	}
	return bytes
}

// join makes one record of several of a class, and returns the rows that each gave.
func join(records []inlay.Values) (joined inlay.Values, rows []int, err error) {
	total := 0
	for _, record := range records {
		count := rowsOf(record)
		rows = append(rows, count)
		total += count
	}
	joined = inlay.Values{}
	for name := range records[0] {
		parts := make([]*tensor.Tensor, len(records))
		for i, record := range records {
			parts[i] = record[name].(*tensor.Tensor)
		}
		if joined[name], err = concatenate(parts, total); err != nil {
			return nil, nil, errors.WithMessagef(err, "input %q", name)
		}
	}
	return joined, rows, nil
}

func concatenate(parts []*tensor.Tensor, rows int) (*tensor.Tensor, error) {
	shape := slices.Clone(parts[0].Shape())
	shape[0] = rows
	if parts[0].DType() == tensor.String {
		texts := make([][]string, len(parts))
		for i, part := range parts {
			texts[i], _ = tensor.Data[string](part)
		}
		return tensor.New(slices.Concat(texts...), shape...)
	}
	whole, err := tensor.Zeros(parts[0].DType(), shape...)
	if err != nil {
		return nil, err
	}
	rest := whole.Bytes()
	for _, part := range parts {
		rest = rest[copy(rest, part.Bytes()):]
	}
	return whole, nil
}

// split gives each record its rows of the outputs.
func split(outputs inlay.Values, rows []int) ([]inlay.Values, error) {
	total := 0
	for _, count := range rows {
		total += count
	}
	for name, value := range outputs {
		if lengthOf(value) != total {
			return nil, errors.Errorf("output %q is %v, and has not the %d rows of the inputs", name, value, total)
		}
	}
	records := make([]inlay.Values, len(rows))
	first := 0
	for i, count := range rows {
		records[i] = inlay.Values{}
		for name, value := range outputs {
			records[i][name] = takeRows(value, first, count)
		}
		first += count
	}
	return records, nil
}

// lengthOf counts the rows of an output. A sequence has rows only if it holds maps, as the
// result of a classifier's ZipMap does: the items of any other may each span the batch.
func lengthOf(value tensor.Value) int {
	switch value := value.(type) {
	case *tensor.Tensor:
		if len(value.Shape()) > 0 {
			return value.Shape()[0]
		}
	case tensor.Sequence:
		if len(value) > 0 && kindOf(value[0]) == ir.KindMap {
			return len(value)
		}
	}
	return 0
}

func takeRows(value tensor.Value, first, count int) tensor.Value {
	if items, isSequence := value.(tensor.Sequence); isSequence {
		return slices.Clone(items[first : first+count])
	}
	rows := make([]int, count)
	for i := range rows {
		rows[i] = first + i
	}
	return batch.Take(value.(*tensor.Tensor), 0, rows)
}
