package datafile

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/cmd/inlay/internal/table"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// isLiteral reports whether an argument spells a value. The name of a file never does.
func isLiteral(argument string) bool {
	if _, err := os.Stat(argument); err == nil {
		return false
	}
	return argument == "null" || strings.IndexAny(argument, `[{"`) == 0 || isNumberList(argument)
}

func isNumberList(text string) bool {
	return !slices.ContainsFunc(strings.Split(text, ","), func(cell string) bool { return !table.IsNumber(cell) })
}

// literal reads JSON, or numbers as people type them: .5, nan, True or 1,2,3.
func (r *reader) literal(data []byte) (tensor.Value, error) {
	if !isNumberList(string(data)) {
		return r.json(data)
	}
	var list []any
	for cell := range strings.SplitSeq(string(data), ",") {
		list = append(list, cell)
	}
	if len(list) == 1 {
		return r.jsonValue(list[0], r.info)
	}
	return r.jsonValue(list, r.info)
}

// json reads nested arrays, or an object that holds them under the input's name.
func (r *reader) json(data []byte) (tensor.Value, error) {
	text, err := DecodeText(data)
	if err != nil {
		return nil, err
	}
	document, err := parseJSON(text)
	if err != nil {
		return nil, err
	}
	if object, ok := document.(map[string]any); ok && r.info.Kind != ir.KindMap {
		key, err := r.member(slices.Sorted(maps.Keys(object)))
		if err != nil {
			return nil, err
		}
		document = object[key]
	}
	return r.jsonValue(document, r.info)
}

func parseJSON(text string) (document any, err error) {
	line := func(offset int64) int { return 1 + strings.Count(text[:min(offset, int64(len(text)))], "\n") }
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&document)
	if syntax, ok := errors.Cause(err).(*json.SyntaxError); ok {
		return nil, errors.Wrapf(err, "line %d: bad JSON", line(syntax.Offset))
	}
	if err != nil {
		return nil, errors.New("the JSON is empty or ends too soon")
	}
	end := decoder.InputOffset()
	if _, err := decoder.Token(); err != io.EOF {
		return nil, errors.Errorf("line %d: more follows the JSON value; put all of it in one array", line(end))
	}
	return document, nil
}

func (r *reader) jsonValue(v any, info *ir.Info) (tensor.Value, error) {
	switch info.Kind {
	case ir.KindOptional:
		if v == nil {
			return tensor.Optional{}, nil
		}
		item, err := r.jsonValue(v, orUnknown(info.Item))
		return tensor.Optional{Value: item}, err
	case ir.KindSequence:
		return r.jsonSequence(v, info)
	case ir.KindMap:
		return r.jsonMap(v, info)
	}
	return r.jsonTensor(v, info)
}

func (r *reader) jsonSequence(v any, info *ir.Info) (tensor.Value, error) {
	list, ok := v.([]any)
	if !ok {
		return nil, errors.Errorf("the model wants %v, which takes an array", info)
	}
	sequence := make(tensor.Sequence, len(list))
	for i, item := range list {
		var err error
		if sequence[i], err = r.jsonValue(item, orUnknown(info.Item)); err != nil {
			return nil, errors.Wrapf(err, "item %d", i)
		}
	}
	return sequence, nil
}

func (r *reader) jsonMap(v any, info *ir.Info) (tensor.Value, error) {
	object, ok := v.(map[string]any)
	if !ok {
		return nil, errors.Errorf("the model wants %v, which takes an object", info)
	}
	var keys, values []any
	for _, key := range slices.Sorted(maps.Keys(object)) {
		keys, values = append(keys, key), append(values, object[key])
	}
	var m tensor.Map
	var err error
	shape := ir.Dims(len(keys))
	if m.Keys, err = r.jsonTensor(keys, ir.TensorInfo(info.DType, shape)); err != nil {
		return nil, errors.Wrap(err, "keys")
	}
	m.Values, err = r.jsonTensor(values, ir.TensorInfo(orUnknown(info.Item).DType, shape))
	return m, errors.Wrap(err, "values")
}

func (r *reader) jsonTensor(v any, info *ir.Info) (*tensor.Tensor, error) {
	var a nestedArray
	for list, ok := v.([]any); ok; list, ok = list[0].([]any) {
		a.shape = append(a.shape, len(list))
		if len(list) == 0 {
			break
		}
	}
	if len(a.shape) > maxRank {
		return nil, errors.Errorf("the arrays are nested more than %d deep", maxRank)
	}
	if err := a.add(v, 0); err != nil {
		return nil, err
	}
	return r.parse(a.cells, a.shape, func(i int) string { return a.locate(i, len(a.shape)) }, info)
}

// nestedArray gathers the elements of JSON arrays, whose shape is set by the first at each depth.
type nestedArray struct {
	shape []int
	cells []string
}

func (a *nestedArray) add(v any, depth int) error {
	if depth < len(a.shape) {
		list, ok := v.([]any)
		if !ok || len(list) != a.shape[depth] {
			return errors.Errorf("%s: expected an array of length %d, like the first", a.locate(len(a.cells), depth), a.shape[depth])
		}
		for _, item := range list {
			if err := a.add(item, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	switch v := v.(type) {
	case json.Number:
		a.cells = append(a.cells, v.String())
	case string:
		a.cells = append(a.cells, v)
	case bool:
		a.cells = append(a.cells, strconv.FormatBool(v))
	default:
		return errors.Errorf("%s: expected a number, string or truth value, not null, an array or an object", a.locate(len(a.cells), depth))
	}
	return nil
}

// locate gives the first depth indices of the i-th element.
func (a *nestedArray) locate(i, depth int) string {
	index := make([]int, len(a.shape))
	for axis, size := range slices.Backward(a.shape) {
		index[axis], i = i%max(size, 1), i/max(size, 1)
	}
	if depth == 0 {
		return "the value"
	}
	return fmt.Sprint("index ", index[:depth])
}
