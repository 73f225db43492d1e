package ops

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// This file follows the elements of short integer tensors through operators,
// which is how exporters' shape arithmetic is seen through.

// followedTypes is the types in which elements are followed.
const followedTypes = infer.Indexes | infer.Bool

// shortSizes returns the sizes of a tensor whose elements can be followed.
func shortSizes(dtype tensor.DType, shape ir.Shape) ([]int, bool) {
	if !followedTypes.Has(dtype) {
		return nil, false
	}
	sizes, ok := shape.Ints()
	count := 1
	for _, n := range sizes {
		if n < 0 || n > ir.MaxElems || count*n > ir.MaxElems {
			return nil, false
		}
		count *= n
	}
	return sizes, ok
}

// tabulate describes a tensor, and if it is short, calls element at each index.
func tabulate(dtype tensor.DType, shape ir.Shape, element func(index []int) ir.Dim) *ir.Info {
	sizes, ok := shortSizes(dtype, shape)
	if !ok {
		return ir.TensorInfo(dtype, shape)
	}
	count, _ := shape.Len().Int()
	elems, index := make([]ir.Dim, count), make([]int, len(sizes))
	for flat := range elems {
		unflatten(flat, sizes, index)
		elems[flat] = element(index)
	}
	return describeElements(dtype, shape, elems)
}

func unflatten(flat int, sizes, index []int) {
	for axis := len(sizes) - 1; axis >= 0; axis-- {
		index[axis], flat = flat%sizes[axis], flat/sizes[axis]
	}
}

// describeElements describes a tensor by elements, which it narrows in place to the type.
func describeElements(dtype tensor.DType, shape ir.Shape, elems []ir.Dim) *ir.Info {
	anyKnown := len(elems) == 0
	for i, d := range elems {
		elems[i] = narrowElement(dtype, d)
		anyKnown = anyKnown || !elems[i].IsUnknown()
	}
	if !anyKnown {
		return ir.TensorInfo(dtype, shape)
	}
	return ir.WithElements(dtype, shape, elems)
}

// narrowElement gives what d becomes when stored in a type.
func narrowElement(dtype tensor.DType, d ir.Dim) ir.Dim {
	switch dtype {
	case tensor.Bool:
		return truth(d.Differs(ir.Int(0)), d.Is(0))
	case tensor.Int32:
		if n, ok := d.Int(); ok {
			return ir.Int(int(int32(n)))
		}
		if !ir.Int(math.MinInt32).AtMost(d) || !d.AtMost(ir.Int(math.MaxInt32)) {
			return ir.Unknown()
		}
	}
	return d
}

// elementOf returns n, or Unknown where an int is too narrow for it.
func elementOf(n int64) ir.Dim {
	if int64(int(n)) != n {
		return ir.Unknown()
	}
	return ir.Int(int(n))
}

// truth is 1 or 0 for what is sure to hold or sure not to, and otherwise Unknown.
func truth(holds, fails bool) ir.Dim {
	switch {
	case holds:
		return ir.Int(1)
	case fails:
		return ir.Int(0)
	}
	return ir.Unknown()
}

// elementTable is what is known of a tensor's elements, which may be nothing.
type elementTable struct {
	shape ir.Shape
	elems []ir.Dim
}

func elementsOf(info *ir.Info) elementTable {
	elems, _ := info.Elements()
	return elementTable{info.Shape, elems}
}

// at returns the element at an index into a shape that the tensor broadcasts to.
func (t elementTable) at(index []int) ir.Dim {
	if t.elems == nil {
		return ir.Unknown()
	}
	flat := 0
	for axis, i := range index[len(index)-len(t.shape):] {
		if size, _ := t.shape[axis].Int(); size != 1 {
			flat = flat*size + i
		}
	}
	return t.elems[flat]
}

// rearranged describes a tensor whose element at each index is that of x at the
// index that locate writes into from.
func rearranged(x *ir.Info, shape ir.Shape, locate func(index, from []int)) *ir.Info {
	table := elementsOf(x)
	if table.elems == nil {
		return ir.TensorInfo(x.DType, shape)
	}
	from := make([]int, x.Rank())
	return tabulate(x.DType, shape, func(index []int) ir.Dim {
		locate(index, from)
		return table.at(from)
	})
}

// reshaped describes x's elements in another shape.
func reshaped(x *ir.Info, shape ir.Shape) *ir.Info {
	if elems, ok := x.Elements(); ok {
		return ir.WithElements(x.DType, shape, elems)
	}
	return ir.TensorInfo(x.DType, shape)
}

// An elementRule computes one element of a pointwise operator.
type elementRule func(op *Elementwise, x []ir.Dim) ir.Dim

func pairwise(f func(a, b ir.Dim) ir.Dim) elementRule {
	return func(_ *Elementwise, x []ir.Dim) ir.Dim {
		result := x[0]
		for _, d := range x[1:] {
			result = f(result, d)
		}
		return result
	}
}

func single(f func(a ir.Dim) ir.Dim) elementRule {
	return func(_ *Elementwise, x []ir.Dim) ir.Dim { return f(x[0]) }
}

func negateDim(a ir.Dim) ir.Dim { return a.Mul(ir.Int(-1)) }

// truncatedDiv returns a / b rounded towards zero.
func truncatedDiv(a, b ir.Dim) ir.Dim {
	zero := ir.Int(0)
	floor := a.FloorDiv(b)
	switch {
	case zero.AtMost(a) && zero.AtMost(b), a.AtMost(zero) && b.AtMost(zero), floor.Mul(b).Equal(a):
		return floor
	case ir.Shape{a, b}.IsConcrete():
		return floor.Add(ir.Int(1))
	}
	return ir.Unknown()
}

func remainderRule(op *Elementwise, x []ir.Dim) ir.Dim {
	quotient := x[0].FloorDiv(x[1])
	if op.Fmod {
		quotient = truncatedDiv(x[0], x[1])
	}
	if quotient.IsUnknown() {
		return quotient
	}
	return x[0].Sub(quotient.Mul(x[1]))
}

func whereRule(_ *Elementwise, x []ir.Dim) ir.Dim {
	switch {
	case x[0].Is(1), x[1].Equal(x[2]):
		return x[1]
	case x[0].Is(0):
		return x[2]
	}
	return ir.Unknown()
}

var elementRules = map[*pointwise.Function]elementRule{
	pointwise.Add:            pairwise(ir.Dim.Add),
	pointwise.Sub:            pairwise(ir.Dim.Sub),
	pointwise.Mul:            pairwise(ir.Dim.Mul),
	pointwise.Div:            pairwise(truncatedDiv),
	pointwise.Mod:            remainderRule,
	pointwise.Min:            pairwise(ir.Dim.Min),
	pointwise.Max:            pairwise(ir.Dim.Max),
	pointwise.Neg:            single(negateDim),
	pointwise.Abs:            single(func(a ir.Dim) ir.Dim { return a.Max(negateDim(a)) }),
	pointwise.Not:            single(func(a ir.Dim) ir.Dim { return truth(a.Is(0), a.Is(1)) }),
	pointwise.And:            pairwise(func(a, b ir.Dim) ir.Dim { return truth(a.Is(1) && b.Is(1), a.Is(0) || b.Is(0)) }),
	pointwise.Or:             pairwise(func(a, b ir.Dim) ir.Dim { return truth(a.Is(1) || b.Is(1), a.Is(0) && b.Is(0)) }),
	pointwise.Xor:            pairwise(func(a, b ir.Dim) ir.Dim { return truth(a.Differs(b), a.Equal(b)) }),
	pointwise.Equal:          pairwise(func(a, b ir.Dim) ir.Dim { return truth(a.Equal(b), a.Differs(b)) }),
	pointwise.Less:           pairwise(func(a, b ir.Dim) ir.Dim { return truth(a.Less(b), b.AtMost(a)) }),
	pointwise.LessOrEqual:    pairwise(func(a, b ir.Dim) ir.Dim { return truth(a.AtMost(b), b.Less(a)) }),
	pointwise.Greater:        pairwise(func(a, b ir.Dim) ir.Dim { return truth(b.Less(a), a.AtMost(b)) }),
	pointwise.GreaterOrEqual: pairwise(func(a, b ir.Dim) ir.Dim { return truth(b.AtMost(a), a.Less(b)) }),
	pointwise.Where:          whereRule,
}

// follow adds to the output of a pointwise operator what is known of its elements.
func (op *Elementwise) follow(in []*ir.Info, out *ir.Info) *ir.Info {
	rule := elementRules[op.function()]
	known := func(info *ir.Info) bool { return info.Const != nil || info.Elems != nil }
	if _, short := shortSizes(out.DType, out.Shape); !short || rule == nil || !slices.ContainsFunc(in, known) {
		return out
	}
	tables, x := make([]elementTable, len(in)), make([]ir.Dim, len(in))
	for i, info := range in {
		tables[i] = elementsOf(info)
	}
	return tabulate(out.DType, out.Shape, func(index []int) ir.Dim {
		for i, table := range tables {
			x[i] = table.at(index)
		}
		return rule(op, x)
	})
}
