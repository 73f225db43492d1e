package protocol

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"strconv"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
)

// A dataReader fills a tensor from JSON that is known to be valid. It walks the
// text itself, since encoding/json would box every number and round large integers.
type dataReader struct {
	layout
	text []byte
	// Elements go to texts for BYTES, to floats for 16-bit floats, which are rounded together, and otherwise to data.
	texts  []string
	floats []float64
	data   []byte
	count  int
}

// fromJSON takes elements that are flat, or nested as the leading sizes are.
func (l layout) fromJSON(text []byte) (*tensor.Tensor, error) {
	r := &dataReader{layout: l, text: text}
	r.data = make([]byte, 0, min(l.elements, len(text)/2+1)*l.dtype.Size())
	var err error
	if r.next() == '[' {
		err = r.list(0)
	} else {
		err = r.element()
	}
	if err != nil {
		return nil, err
	}
	if r.count != l.elements {
		return nil, errors.Errorf("the shape %v holds %d elements, but the data has %d", l.shape, l.elements, r.count)
	}
	switch l.dtype {
	case tensor.String:
		return tensor.New(r.texts, l.shape...)
	case tensor.Float16, tensor.BFloat16:
		return r.halves()
	}
	return tensor.FromBytes(l.dtype, r.data, l.shape...)
}

// next skips what separates values, and returns the first byte of the next.
func (r *dataReader) next() byte {
	for r.text[0] == ',' || r.text[0] <= ' ' {
		r.text = r.text[1:]
	}
	return r.text[0]
}

func (r *dataReader) list(axis int) error {
	r.text = r.text[1:]
	isNested, items := r.next() == '[', 0
	for ; r.next() != ']'; items++ {
		var err error
		switch {
		case isNested != (r.next() == '['), isNested && axis+1 >= len(r.shape):
			err = r.errNesting()
		case isNested:
			err = r.list(axis + 1)
		default:
			err = r.element()
		}
		if err != nil {
			return err
		}
	}
	r.text = r.text[1:]
	if isNested && items != r.shape[axis] || !isNested && axis > 0 && items != intmath.Product(r.shape[axis:]) {
		return r.errNesting()
	}
	return nil
}

func (r *dataReader) errNesting() error {
	return errors.Errorf("the data is neither flat nor nested as the shape %v is", r.shape)
}

func (r *dataReader) element() error {
	if r.count == r.elements {
		return errors.Errorf("the shape %v holds %d elements, but the data has more", r.shape, r.elements)
	}
	token := r.token()
	if !r.add(token) {
		return errors.Errorf("element %d, %.40s, is not a value of %s", r.count, token, Datatype(r.dtype))
	}
	r.count++
	return nil
}

func (r *dataReader) token() []byte {
	end := 1
	if r.text[0] == '"' {
		end = stringEnd(r.text, 0)
	} else {
		for end < len(r.text) && r.text[end] != ',' && r.text[end] != ']' && r.text[end] > ' ' {
			end++
		}
	}
	token := r.text[:end]
	r.text = r.text[end:]
	return token
}

// add reports whether the token is a value of the type.
func (r *dataReader) add(token []byte) bool {
	var bits uint64
	var ok bool
	switch r.dtype {
	case tensor.String:
		var text string
		ok = token[0] == '"' && json.Unmarshal(token, &text) == nil
		r.texts = append(r.texts, text)
		return ok
	case tensor.Float16, tensor.BFloat16:
		x, ok := parseFloat(token, 64)
		r.floats = append(r.floats, x)
		return ok
	case tensor.Float32:
		x, isFloat := parseFloat(token, 32)
		bits, ok = uint64(math.Float32bits(float32(x))), isFloat
	case tensor.Float64:
		x, isFloat := parseFloat(token, 64)
		bits, ok = math.Float64bits(x), isFloat
	case tensor.Bool:
		bits, ok = truths[string(token)]
	default:
		bits, ok = parseInteger(token, r.dtype)
	}
	var encoded [8]byte
	binary.LittleEndian.PutUint64(encoded[:], bits)
	r.data = append(r.data, encoded[:r.dtype.Size()]...)
	return ok
}

var truths = map[string]uint64{"false": 0, "true": 1, "0": 0, "1": 1}

// unquoted serves numbers that are written as strings, as JavaScript must write large integers and NaN.
func unquoted(token []byte) []byte { return bytes.Trim(token, `"`) }

// parseFloat takes null for NaN, since that is how JavaScript and orjson write it.
func parseFloat(token []byte, bits int) (float64, bool) {
	if string(token) == "null" {
		return math.NaN(), true
	}
	x, err := strconv.ParseFloat(string(unquoted(token)), bits)
	return x, err == nil || string(bytes.TrimPrefix(token, []byte("-"))) == infinity
}

func parseInteger(token []byte, dtype tensor.DType) (uint64, bool) {
	// Data frames write whole numbers as 3.0.
	digits := bytes.TrimSuffix(unquoted(token), []byte(".0"))
	if dtype.IsSigned() {
		n, err := strconv.ParseInt(string(digits), 10, dtype.Bits())
		return uint64(n), err == nil
	}
	n, err := strconv.ParseUint(string(digits), 10, dtype.Bits())
	return n, err == nil
}

func (r *dataReader) halves() (*tensor.Tensor, error) {
	t, err := tensor.FromFloat64s(r.dtype, r.floats, r.shape...)
	if err != nil {
		return nil, err
	}
	for i, rounded := range t.Float64s() {
		if math.IsInf(rounded, 0) && !math.IsInf(r.floats[i], 0) {
			return nil, errors.Errorf("element %d, %v, is not a value of %s", i, r.floats[i], Datatype(r.dtype))
		}
	}
	return t, nil
}
