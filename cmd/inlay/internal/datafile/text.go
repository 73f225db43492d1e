package datafile

import (
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"
	"golang.org/x/text/transform"

	"github.com/inlay/inlay/cmd/inlay/internal/table"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// DecodeText reads UTF-8, or the encoding that a byte-order mark names.
func DecodeText(data []byte) (string, error) {
	text, _, err := transform.Bytes(table.Decoder(), data)
	return string(text), errors.WithStack(err)
}

// parse turns the spellings of elements into the declared type and shape.
func (r *reader) parse(cells []string, shape []int, where locator, info *ir.Info) (*tensor.Tensor, error) {
	t, err := parseAs(r.elementType(info), cells, shape, where)
	if err != nil {
		return nil, err
	}
	return r.reshape(t, info)
}

func (r *reader) elementType(info *ir.Info) tensor.DType {
	if info.DType != tensor.Undefined {
		return info.DType
	}
	r.notef("read as %v, as the model declares no element type", tensor.Float32)
	return tensor.Float32
}

func parseAs(dtype tensor.DType, cells []string, shape []int, where locator) (*tensor.Tensor, error) {
	switch {
	case dtype == tensor.String:
		return parseStrings(cells, shape, where)
	case dtype.IsFloat():
		return parseFloats(dtype, cells, shape, where)
	case isReal(dtype):
		return parseIntegers(dtype, cells, shape, where)
	}
	return nil, errors.Errorf("%v cannot be read from text; give it as .npy or .pb", dtype)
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
		if values[i], err = table.ParseNumber(cell); err != nil {
			return nil, errors.Wrap(err, where(i))
		}
	}
	return toFloats(dtype, values, shape, where)
}

func parseIntegers(dtype tensor.DType, cells []string, shape []int, where locator) (*tensor.Tensor, error) {
	values := make([]int64, len(cells))
	for i, cell := range cells {
		if _, err := table.ParseNumber(cell); err != nil {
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

// parseInteger is exact over 64 bits, also for spellings such as numpy.savetxt's 1.000e+00.
func parseInteger(cell string) (integer, bool) {
	cell = table.PlainNumber(cell)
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
