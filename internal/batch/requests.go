package batch

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
)

// A Request is the named inputs or outputs of one caller's run. Those of one kind can be joined along their first axis.
type Request interface{ ~map[string]tensor.Value }

// RowsOf returns the first size that all the values share. It is 0 if they differ, since joining would then pair one request's rows with another's.
func RowsOf[R Request](request R) (rows int) {
	for _, value := range request {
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

// KindOf is equal for requests that differ only in their number of rows, and empty for one that cannot be joined.
func KindOf[R Request](request R) string {
	if RowsOf(request) == 0 {
		return ""
	}
	var kind strings.Builder
	for _, name := range slices.Sorted(maps.Keys(request)) {
		t := request[name].(*tensor.Tensor)
		fmt.Fprintf(&kind, "%q %v %v ", name, t.DType(), t.Shape()[1:])
	}
	return kind.String()
}

// BytesOf returns the memory of a request's tensors.
func BytesOf[R Request](request R) (bytes int64) {
	const stringHeader = 16
	for _, value := range request {
		t, _ := value.(*tensor.Tensor)
		if t == nil {
			continue
		}
		bytes += int64(len(t.Bytes()))
		if t.DType() == tensor.String {
			for _, text := range stringsOf(t) {
				bytes += stringHeader + int64(len(text))
			}
		}
	}
	return bytes
}

// JoinRequests makes one request of several of a kind.
func JoinRequests[R Request](requests []R) R {
	if len(requests) == 1 {
		return requests[0]
	}
	joined, total := R{}, totalRows(requests)
	for name, value := range requests[0] {
		first := value.(*tensor.Tensor)
		whole := zeros(first.DType(), append([]int{total}, first.Shape()[1:]...))
		width, filled := intmath.Product(first.Shape()[1:]), 0
		for _, request := range requests {
			t := request[name].(*tensor.Tensor)
			for row := range t.Shape()[0] {
				move(whole, filled, t, row, width)
				filled++
			}
		}
		joined[name] = whole
	}
	return joined
}

func totalRows[R Request](requests []R) (total int) {
	for _, request := range requests {
		total += RowsOf(request)
	}
	return total
}

// SplitOutputs gives each of the requests that were joined a copy of its rows of the outputs.
func SplitOutputs[R Request](outputs R, requests []R) ([]R, error) {
	total := totalRows(requests)
	for name, value := range outputs {
		if lengthOf(value) != total {
			return nil, errors.Errorf("output %q is %v, and does not have a row for each of the inputs' %d", name, value, total)
		}
	}
	parts, first := make([]R, len(requests)), 0
	for i, request := range requests {
		count := RowsOf(request)
		parts[i] = R{}
		for name, value := range outputs {
			parts[i][name] = takeRows(value, first, count)
		}
		first += count
	}
	return parts, nil
}

// lengthOf counts the rows of an output, or returns none. A sequence has rows only if it holds
// maps, as the result of a classifier's ZipMap does: the items of any other may each span the batch.
func lengthOf(value tensor.Value) int {
	switch value := value.(type) {
	case *tensor.Tensor:
		if len(value.Shape()) > 0 {
			return value.Shape()[0]
		}
	case tensor.Sequence:
		if len(value) == 0 {
			return none
		}
		if _, isMap := value[0].(tensor.Map); isMap {
			return len(value)
		}
	}
	return none
}

func takeRows(value tensor.Value, first, count int) tensor.Value {
	if items, isSequence := value.(tensor.Sequence); isSequence {
		return slices.Clone(items[first : first+count])
	}
	rows := make([]int, count)
	for i := range rows {
		rows[i] = first + i
	}
	return Take(value.(*tensor.Tensor), 0, rows)
}
