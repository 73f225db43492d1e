package datafile

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// DecodeText reads UTF-8, or the encoding that a byte-order mark names.
func DecodeText(data []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	return string(text), errors.WithStack(err)
}

// parse turns the spellings of elements into the declared type and shape.
func (r *reader) parse(cells []string, shape []int, where locator, info *ir.Info) (t *tensor.Tensor, err error) {
	dtype := info.DType
	if dtype == tensor.Undefined {
		dtype = tensor.Float32
		r.notef("read as %v, as the model declares no element type", dtype)
	}
	switch {
	case dtype == tensor.String:
		t, err = parseStrings(cells, shape, where)
	case dtype.IsFloat():
		t, err = parseFloats(dtype, cells, shape, where)
	case isReal(dtype):
		t, err = parseIntegers(dtype, cells, shape, where)
	default:
		err = errors.Errorf("%v cannot be read from text; give it as .npy or .pb", dtype)
	}
	if err != nil {
		return nil, err
	}
	return r.reshape(t, info)
}

func parseStrings(cells []string, shape []int, where locator) (*tensor.Tensor, error) {
	for i, cell := range cells {
		if strings.ContainsRune(cell, utf8.RuneError) {
			return nil, errors.Errorf("%s: the text is not UTF-8; save the file as UTF-8", where(i))
		}
	}
	return tensor.New(cells, shape...)
}

func parseFloats(dtype tensor.DType, cells []string, shape []int, where locator) (*tensor.Tensor, error) {
	values := make([]float64, len(cells))
	for i, cell := range cells {
		var err error
		if values[i], err = parseNumber(cell); err != nil {
			return nil, errors.Wrap(err, where(i))
		}
	}
	return toFloats(dtype, values, shape, where)
}

func parseIntegers(dtype tensor.DType, cells []string, shape []int, where locator) (*tensor.Tensor, error) {
	values := make([]int64, len(cells))
	for i, cell := range cells {
		if _, err := parseNumber(cell); err != nil {
			return nil, errors.Wrap(err, where(i))
		}
		n, ok := parseInteger(cell)
		if !ok || !n.fitsIn(dtype) {
			return nil, errors.Errorf("%s: %.40q is not a whole number that fits in %v", where(i), cell, dtype)
		}
		values[i] = n.bits
	}
	return tensor.FromInt64s(dtype, values, shape...)
}

// plainNumber spells truth values and the typographic minus as strconv reads them.
func plainNumber(cell string) string {
	cell = strings.TrimSpace(cell)
	switch {
	case strings.EqualFold(cell, "true"):
		return "1"
	case strings.EqualFold(cell, "false"):
		return "0"
	}
	return strings.ReplaceAll(cell, "−", "-")
}

func parseNumber(cell string) (float64, error) {
	v, err := strconv.ParseFloat(plainNumber(cell), 64)
	switch {
	case err == nil:
		return v, nil
	case isBlank(cell):
		return 0, errors.New("the value is missing; write nan if that is meant")
	case math.IsInf(v, 0):
		return 0, errors.Errorf("%.40q is too large a number", cell)
	}
	return 0, errors.Errorf("%.40q is not a number", cell)
}

func isNumber(cell string) bool {
	_, err := parseNumber(cell)
	return err == nil
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

// parseInteger is exact over 64 bits, also for spellings such as numpy.savetxt's 1.000e+00.
func parseInteger(cell string) (integer, bool) {
	cell = plainNumber(cell)
	if n, err := strconv.ParseInt(cell, 10, 64); err == nil {
		return integer{n, n < 0}, true
	}
	f, _, err := big.ParseFloat(cell, 10, 256, big.ToNearestEven)
	if err != nil || !f.IsInt() {
		return integer{}, false
	}
	if f.Sign() < 0 {
		n, accuracy := f.Int64()
		return integer{n, true}, accuracy == big.Exact
	}
	n, accuracy := f.Uint64()
	return integer{int64(n), false}, accuracy == big.Exact
}
