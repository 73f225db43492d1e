package apart

import (
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

func (q query) layer(op ir.Op) []int {
	switch op := op.(type) {
	case *ops.Elementwise, *ops.Cast:
		return q.broadcast()
	case *forms.Elementwise:
		return knownIf(isPointwise(op.Result), q.broadcast())
	case *ops.Identity, *forms.LookUp:
		return q.first()
	case *ops.QuantizeLinear:
		return q.quantization(op.Granularity)
	case *ops.DequantizeLinear:
		return q.quantization(op.Granularity)
	case *ops.QLinear:
		return q.qlinear(op)
	case *forms.QLinear:
		return q.qlinear(&op.QLinear)

	case *ops.Conv, *ops.ConvTranspose, *ops.InstanceNormalization, *ops.GroupNormalization, *forms.GroupNorm,
		*ops.MaxPool, *ops.AveragePool, *ops.LpPool, *ops.GlobalPool, *ops.LRN, *ops.DepthToSpace, *ops.SpaceToDepth:
		return q.bySample(0)
	case *forms.Conv, *forms.ScaledConv:
		return q.bySample(0, Whole, Whole, 0)
	case *ops.BatchNormalization:
		return knownIf(q.axis != 1, q.unless(op.Training, q.first()))

	case *ops.MatMul:
		return q.product()
	case *forms.MatMul:
		return knownIf(!q.cutsColumns() || q.omits(forms.BiasInput), q.product(Whole, q.axis))
	case *forms.ScaledMatMul:
		return knownIf(!q.cutsColumns() && q.isScalar(forms.LeftZeroInput), q.product(Whole, q.axis, Whole, Whole, q.broadcastOf(forms.ScaleInput)))
	case *ops.Gemm:
		return q.gemm(op)
	case *ops.MatMulNBits:
		return knownIf(q.fromEnd() > 1, q.first())
	case *forms.PackedMatMul:
		return knownIf(q.fromEnd() > 1, q.taking(q.axis, Whole, Whole, q.axis))
	case *ops.QuantizedProduct:
		return q.quantizedProduct(op)
	case *forms.Attention:
		return knownIf(q.fromEnd() > 2 && q.hasMatrices(), q.broadcast())
	case *ops.Attention:
		return knownIf(q.axis == 0, []int{0, 0, 0, q.aligned(3, 4)})

	case *ops.Softmax:
		return q.across(op.Axis, q.first())
	case *ops.LogSoftmax:
		return q.across(op.Axis, q.first())
	case *ops.LpNormalization:
		return q.across(op.Axis, q.first())
	case *ops.TopK:
		return q.across(op.Axis, q.first())
	case *ops.LayerNormalization:
		return q.unless(q.axis >= q.resolve(op.Axis), q.broadcast())
	case *ops.RMSNormalization:
		return q.unless(q.axis >= q.resolve(op.Axis), q.broadcast())
	case *ops.ArgMax:
		return q.reduction(op.KeepDims, q.resolve(op.Axis))
	case *ops.ArgMin:
		return q.reduction(op.KeepDims, q.resolve(op.Axis))
	case *ops.Reduce:
		return q.reduction(op.KeepDims, op.Axes(q.in)...)

	case *ops.Expand:
		return []int{q.broadcastOf(0), Shape}
	case *ops.Transpose:
		return q.taking(op.Permutation(len(q.out))[q.axis])
	case *ops.Concat:
		return q.across(op.Axis, q.all())
	case *ops.Split:
		return q.across(op.Axis, q.first())
	case *ops.Slice:
		taken := op.Ranges(q.in)[q.axis]
		return q.unless(taken.Step != 1 || !q.in[0].Shape[q.axis].Is(taken.Count), q.first())
	case *ops.Pad:
		before, after, known := op.Amounts(q.in)
		return q.unless(!known || before[q.axis] != 0 || after[q.axis] != 0, q.first())
	case *ops.Resize:
		return q.resize(op)
	case *ops.Gather:
		return q.gather(q.resolve(op.Axis))
	case *ops.GatherElements:
		return knownIf(q.in[0].Shape[q.axis].Equal(q.out[q.axis]), q.across(op.Axis, q.all()))
	}
	return nil
}

func isPointwise(t *forms.Term) bool {
	if t == nil {
		return true
	}
	switch t.Op.(type) {
	case nil, *ops.Elementwise, *ops.Cast:
		return !slices.ContainsFunc(t.Operands, func(operand *forms.Term) bool { return !isPointwise(operand) })
	}
	return false
}

func (q query) quantization(g ops.Granularity) []int {
	return knownIf(q.isScalar(1) || g.BlockSize == 0 && q.resolve(g.Axis) != q.axis, q.first())
}

// qlinear follows the float operator. Every scale and zero point has one element.
func (q query) qlinear(op *ops.QLinear) []int {
	operands, _ := op.Inputs(len(q.in))
	codes := make([]*ir.Info, len(operands))
	for i, operand := range operands {
		codes[i] = q.in[operand.Codes]
	}
	inner := InLayers(op.Float, codes, q.out, q.axis)
	if len(inner) < len(operands) || op.Flattens && q.axis > 0 {
		return nil
	}
	axes := q.taking()
	for i, operand := range operands {
		axes[operand.Codes] = inner[i]
	}
	return axes
}

func (q query) cutsColumns() bool { return q.fromEnd() == 1 && q.in[1].Rank() > 1 }

// product lists a matrix product's operands, and then the others.
func (q query) product(others ...int) []int {
	left, right := q.broadcastOf(0), q.broadcastOf(1)
	switch {
	case q.in[0].Rank() == 1:
		return nil
	case q.in[1].Rank() == 1:
		left, right = q.axis, Whole
	case q.fromEnd() == 1:
		left, right = Whole, q.in[1].Rank()-1
	case q.fromEnd() == 2:
		left, right = q.in[0].Rank()-2, Whole
	}
	return q.taking(append([]int{left, right}, others...)...)
}

func (q query) gemm(op *ops.Gemm) []int {
	axes := []int{Whole, Whole, q.broadcastOf(2)}
	// The output's rows come from the first operand, and its columns from the second.
	axes[q.axis] = q.axis
	if q.axis == 0 && op.TransA || q.axis == 1 && op.TransB {
		axes[q.axis] = 1 - q.axis
	}
	return axes
}

func (q query) quantizedProduct(op *ops.QuantizedProduct) []int {
	at, axes := op.Inputs(), q.first()
	switch op.Name {
	case "ConvInteger", "QLinearConv":
		return q.bySample(0)
	case "MatMulInteger", "QLinearMatMul", "MatMulIntegerToFloat", "QGemm":
		if !q.omits(at.Offset) {
			axes[at.Offset] = q.broadcastOf(at.Offset)
		}
		isPlain := !op.TransA && q.fromEnd() > 1 && q.in[at.Right.Codes].Rank() == 2
		return knownIf(isPlain && q.isScalar(at.Left.Scale) && q.isScalar(at.Left.Zero), axes)
	}
	return nil
}

// hasMatrices reports whether none of attention's queries, keys and values is a vector.
func (q query) hasMatrices() bool { return min(q.in[0].Rank(), q.in[1].Rank(), q.in[2].Rank()) > 1 }

// reduction takes the reduced axes in ascending order.
func (q query) reduction(keepsAxes bool, reduced ...int) []int {
	if keepsAxes {
		return q.unless(slices.Contains(reduced, q.axis), q.first())
	}
	axis := q.axis
	for _, dropped := range reduced {
		if dropped <= axis {
			axis++
		}
	}
	return q.taking(axis)
}

func (q query) resize(op *ops.Resize) []int {
	shape, _ := q.out.Ints()
	changes := slices.ContainsFunc(op.Resolve(q.in, shape), func(a ops.ResizedAxis) bool { return a.Axis == q.axis })
	axes := q.first()
	if op.Axes == nil && !q.omits(3) && !q.in[3].Shape.Len().Is(0) {
		axes[3] = Shape
	}
	return knownIf(op.AspectPolicy == "stretch", q.unless(changes, axes))
}

// gather is for an output in which the axes of the indices replace one of the data's.
func (q query) gather(along int) []int {
	rank := q.in[1].Rank()
	switch {
	case q.axis < along:
		return q.first()
	case q.axis < along+rank:
		return q.taking(Table, q.axis-along)
	}
	return q.taking(q.axis - rank + 1)
}
