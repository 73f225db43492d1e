package lengths

import (
	"slices"

	"github.com/inlay/inlay/ir"
)

// Extends returns the one axis along which an output is sure to be at least as long as an input,
// if it has the input's type and, along the other axes, its sizes.
func Extends(output, input *ir.Info) (axis int, ok bool) {
	if !input.Ranked || !output.Ranked || input.DType != output.DType || input.Rank() != output.Rank() {
		return 0, false
	}
	axis = -1
	for d, size := range input.Shape {
		_, isOpen := size.Symbol()
		if next := output.Shape[d]; !isOpen || !slices.Contains(symbolsOf(next), size.String()) || next.Equal(size) {
			continue
		}
		if axis >= 0 || !size.AtMost(output.Shape[d]) {
			return 0, false
		}
		axis = d
	}
	for d, size := range input.Shape {
		if d != axis && size.Differs(output.Shape[d]) {
			return 0, false
		}
	}
	return axis, axis >= 0
}

// symbolsOf lists the symbols in some sizes, as they are printed.
func symbolsOf(sizes ...ir.Dim) (symbols []string) {
	for _, d := range sizes {
		d.Substitute(func(name string) ir.Dim {
			symbols = append(symbols, ir.Symbol(name).String())
			return ir.Int(1)
		})
	}
	return symbols
}
