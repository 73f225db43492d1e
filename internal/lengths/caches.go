package lengths

import (
	"slices"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// Extends returns the one axis along which an output is sure to be at least as long as an input,
// if it has the input's type and, along the other axes, its sizes.
func Extends(output, input *ir.Info) (axis int, ok bool) {
	if !input.Ranked || !output.Ranked || input.DType != output.DType || input.Rank() != output.Rank() {
		return 0, false
	}
	axis = -1
	for d, size := range input.Shape {
		name, isOpen := size.Symbol()
		if next := output.Shape[d]; !isOpen || !slices.Contains(symbolsOf(next), name) || next.Equal(size) {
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

// BeginsWith reports whether an output that [Extends] an input has that input's entries first, and as they were.
func BeginsWith(output, input *ir.Value) bool {
	for output != nil && output != input {
		output = carriedFrom(output)
	}
	return output == input
}

// carriedFrom returns the value whose entries lead those of v, or nil.
func carriedFrom(v *ir.Value) *ir.Value {
	n := v.Producer
	if n == nil {
		return nil
	}
	past := func(key int) *ir.Value {
		if present := slices.Index(n.Outputs, v); present == 1 || present == 2 {
			return n.Input(key + present - 1)
		}
		return nil
	}
	switch n.Op.(type) {
	case *ops.Concat, *ops.Cast, *ops.Identity, *ops.Reshape, *ops.Squeeze, *ops.Unsqueeze, *ops.Transpose, *ops.Split, *ops.Slice, *ops.Gather:
		return n.Inputs[0]
	case *ops.GroupQueryAttention:
		return past(3)
	case *ops.Attention:
		return past(4)
	case *ops.MultiHeadAttention:
		return past(6)
	}
	return nil
}

// symbolsOf lists the names of the symbols in a size.
func symbolsOf(size ir.Dim) (names []string) {
	size.Substitute(func(name string) ir.Dim {
		names = append(names, name)
		return ir.Int(1)
	})
	return names
}
