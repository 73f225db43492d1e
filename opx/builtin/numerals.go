package builtin

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/tensor"
)

// formatElements writes each number plainly, in the fewest digits that read back as it.
func formatElements(m *meter, x *tensor.Tensor) *tensor.Tensor {
	texts, result := newMetered[string](m, x.Shape()...)
	keep := func(i int, text string) {
		m.charge(len(text))
		texts[i] = text
	}
	for first, block := range m.blocks(x) {
		switch dtype := x.DType(); {
		case dtype.IsFloat():
			for i, value := range block.Float64s() {
				keep(first+i, formatFloat(value, max(dtype.Bits(), 32)))
			}
		case dtype == tensor.Uint64:
			for i, n := range block.Int64s() {
				keep(first+i, strconv.FormatUint(uint64(n), 10))
			}
		default:
			for i, n := range block.Int64s() {
				keep(first+i, strconv.FormatInt(n, 10))
			}
		}
	}
	return result
}

func formatFloat(x float64, bits int) string {
	switch {
	case math.IsInf(x, 1):
		return "INF"
	case math.IsInf(x, -1):
		return "-INF"
	}
	return strconv.FormatFloat(x, 'f', -1, bits)
}

// parseElements reads a block of strings as int64 on their way to an integer type, and else as float64.
func parseElements(m *meter, block *tensor.Tensor, to tensor.DType) *tensor.Tensor {
	if to.IsInteger() {
		return parseEach(m, block, func(numeral string) (int64, error) { return parseInteger(numeral, to) })
	}
	return parseEach(m, block, parseFloat)
}

// longestNumeral is well above the exact decimal form of any float64, and is read in a millisecond.
const longestNumeral = 1 << 13

func parseEach[T int64 | float64](m *meter, block *tensor.Tensor, parse func(numeral string) (T, error)) *tensor.Tensor {
	numbers := make([]T, block.Len())
	for i, text := range m.texts(block) {
		if len(text) > longestNumeral {
			m.must(errors.Errorf("the string that starts %.40q has %d bytes, but a number may have only %d", text, len(text), longestNumeral))
		}
		number, err := parse(strings.TrimSpace(text))
		m.must(err)
		numbers[i] = number
	}
	return tensor.Vector(numbers...)
}

// parseFloat gives an infinity for what is too large.
func parseFloat(numeral string) (float64, error) {
	x, err := strconv.ParseFloat(numeral, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return 0, errors.Errorf("%.40q is not a number", numeral)
	}
	return x, nil
}

// parseInteger returns the bits of a numeral's whole part, exactly, even if it has a fraction or an exponent.
func parseInteger(numeral string, to tensor.DType) (int64, error) {
	if n, err := strconv.ParseInt(numeral, 10, 64); err == nil {
		return n, nil
	}
	rough, err := parseFloat(numeral)
	if err != nil || math.Abs(rough) < 1 {
		return 0, err
	}
	// The rough value keeps a huge exponent from being multiplied out.
	if exact := new(big.Rat); math.Abs(rough) <= 1<<64 {
		if _, ok := exact.SetString(numeral); ok {
			switch whole := new(big.Int).Quo(exact.Num(), exact.Denom()); {
			case whole.IsInt64():
				return whole.Int64(), nil
			case whole.IsUint64() && !to.IsSigned():
				return int64(whole.Uint64()), nil
			}
		}
	}
	return 0, errors.Errorf("%.40q is out of the range of %v", numeral, to)
}
