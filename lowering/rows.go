package lowering

import (
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// This file knows which ops treat the rows of a batch apart. A row is an index of the first axis.
// An op does if, whenever its outputs and some inputs are cut there into any one number of
// equal pieces, each piece of the outputs is what the op makes of those pieces of the inputs.

// A role is what a piece of the outputs needs of one input.
type role uint8

const (
	// inPieces is the matching piece.
	inPieces role = iota
	// inWhole is all of the input.
	inWhole
	// asTable is inWhole for an input of which little is read.
	asTable
	// asShape is the shape of the piece, in the place of that of the first output.
	asShape
)

// rowRoles returns a role for each input of a node at concrete sizes, or nil unless it is known to
// treat rows apart. Types are matched exactly, so an op that embeds one of these is not taken for it.
// The caller refuses a node with more inputs than roles.
func rowRoles(op ir.Op, in []*ir.Info, out ir.Shape) []role {
	n := rowRule{in, out}
	switch op := op.(type) {
	case *ops.Elementwise, *ops.Cast:
		return n.broadcast()
	case *forms.Elementwise:
		return only(isPointwise(op.Result), n.broadcast())
	case *ops.QuantizeLinear:
		return n.quantization(op.Granularity)
	case *ops.DequantizeLinear:
		return n.quantization(op.Granularity)
	case *ops.QLinear:
		return n.qlinear(op)
	case *forms.QLinear:
		return n.qlinear(&op.QLinear)
	case *forms.LookUp:
		return firstOf(2)

	case *ops.Conv, *ops.ConvTranspose, *ops.InstanceNormalization, *ops.GroupNormalization, *forms.GroupNorm:
		return firstOf(3)
	case *forms.Conv:
		return []role{inPieces, inWhole, inWhole, inPieces}
	case *forms.ScaledConv:
		return []role{inPieces, inWhole, inWhole, inPieces, inWhole, inWhole, inWhole, inWhole, inWhole}
	case *ops.MaxPool, *ops.AveragePool, *ops.LpPool, *ops.GlobalPool, *ops.LRN, *ops.DepthToSpace, *ops.SpaceToDepth:
		return firstOf(1)
	case *ops.BatchNormalization:
		return only(!op.Training, firstOf(5))

	case *ops.MatMul, *forms.MatMul:
		return n.product(inWhole, inPieces)
	case *forms.ScaledMatMul:
		return only(n.isScalar(forms.LeftZeroInput), n.product(inWhole, inPieces, inWhole, inWhole, n.broadcastRole(forms.ScaleInput), inWhole, inWhole))
	case *ops.Gemm:
		return only(!op.TransA, []role{inPieces, inWhole, n.broadcastRole(2)})
	case *ops.MatMulNBits:
		return only(len(out) > 1, firstOf(6))
	case *forms.PackedMatMul:
		return only(len(out) > 1, []role{inPieces, inWhole, inWhole, inPieces, inWhole})
	case *ops.QuantizedProduct:
		return n.quantizedProduct(op)
	case *forms.Attention:
		return only(len(out) > 2 && min(in[0].Rank(), in[1].Rank(), in[2].Rank()) > 1, n.broadcast())
	case *ops.Attention:
		return []role{inPieces, inPieces, inPieces, n.roleAtRank(3, 4)}

	case *ops.Softmax:
		return n.along(op.Axis, firstOf(1))
	case *ops.LogSoftmax:
		return n.along(op.Axis, firstOf(1))
	case *ops.LpNormalization:
		return n.along(op.Axis, firstOf(1))
	case *ops.LayerNormalization:
		return n.along(op.Axis, n.broadcast())
	case *ops.RMSNormalization:
		return n.along(op.Axis, n.broadcast())
	case *ops.ArgMax:
		return n.along(op.Axis, firstOf(1))
	case *ops.ArgMin:
		return n.along(op.Axis, firstOf(1))
	case *ops.TopK:
		return n.along(op.Axis, firstOf(2))
	case *ops.Reduce:
		return only(!slices.Contains(op.Axes(in), 0), firstOf(2))

	// A piece is a stretch of the elements in row-major order, whatever the shape.
	case *ops.Reshape:
		return []role{inPieces, asShape}
	case *ops.Identity, *ops.Flatten, *ops.Squeeze, *ops.Unsqueeze:
		return firstOf(2)
	case *ops.Expand:
		return []role{n.broadcastRole(0), asShape}
	case *ops.Transpose:
		return only(op.Permutation(len(out))[0] == 0, firstOf(1))
	case *ops.Concat:
		return n.along(op.Axis, slices.Repeat([]role{inPieces}, len(in)))
	case *ops.Split:
		return n.along(op.Axis, firstOf(2))
	case *ops.Slice:
		rows := op.Ranges(in)[0]
		return only(rows.Step == 1 && in[0].Shape[0].Is(rows.Count), firstOf(5))
	case *ops.Pad:
		before, after, known := op.Amounts(in)
		return only(known && before[0] == 0 && after[0] == 0, firstOf(4))
	case *ops.Resize:
		return n.resize(op)
	case *ops.Gather:
		if n.isFirstAxis(op.Axis) {
			return only(in[1].Rank() > 0, []role{asTable, inPieces})
		}
		return firstOf(2)
	case *ops.GatherElements:
		return only(in[0].Shape[0].Equal(out[0]), n.along(op.Axis, []role{inPieces, inPieces}))
	}
	return nil
}

// countsRows reports whether an output after the first holds positions in the whole batch.
func countsRows(n *ir.Node) bool {
	_, pools := n.Op.(*ops.MaxPool)
	return pools && len(n.Outputs) > 1 && n.Outputs[1] != nil
}

func only(holds bool, roles []role) []role {
	if !holds {
		return nil
	}
	return roles
}

// firstOf cuts the first of so many inputs.
func firstOf(inputs int) []role {
	roles := slices.Repeat([]role{inWhole}, inputs)
	roles[0] = inPieces
	return roles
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

// A rowRule has a node's inputs, and the shape of its first output, which has several rows.
type rowRule struct {
	in  []*ir.Info
	out ir.Shape
}

func (n rowRule) omits(input int) bool { return input < 0 || input >= len(n.in) || n.in[input] == nil }

func (n rowRule) isScalar(input int) bool { return n.omits(input) || n.in[input].Shape.Len().Is(1) }

func (n rowRule) isFirstAxis(axis int) bool { return axis == 0 || axis == -n.in[0].Rank() }

// along is for an op that works along an axis of its first input, or from it on.
func (n rowRule) along(axis int, roles []role) []role { return only(!n.isFirstAxis(axis), roles) }

// roleAtRank is for an input that broadcasts to a rank whose first axis is the batch.
func (n rowRule) roleAtRank(input, rank int) role {
	if !n.omits(input) && n.in[input].Rank() == rank && !n.in[input].Shape[0].Is(1) {
		return inPieces
	}
	return inWhole
}

func (n rowRule) broadcastRole(input int) role { return n.roleAtRank(input, len(n.out)) }

func (n rowRule) broadcast() []role {
	roles := make([]role, len(n.in))
	for i := range roles {
		roles[i] = n.broadcastRole(i)
	}
	return roles
}

// product gives the roles of a matrix product's operands, and then the others.
func (n rowRule) product(others ...role) []role {
	operands := firstOf(2)
	if n.in[1].Rank() > 2 {
		operands = n.broadcast()[:2]
	}
	return only(n.in[0].Rank() > 1, append(operands, others...))
}

func (n rowRule) quantization(g ops.Granularity) []role {
	return only(n.isScalar(1) || g.BlockSize == 0 && !n.isFirstAxis(g.Axis), firstOf(3))
}

func (n rowRule) quantizedProduct(op *ops.QuantizedProduct) []role {
	at, roles := op.Inputs(), firstOf(len(n.in))
	switch op.Name {
	case "ConvInteger", "QLinearConv":
		return roles
	case "MatMulInteger", "QLinearMatMul", "MatMulIntegerToFloat", "QGemm":
		if !n.omits(at.Offset) {
			roles[at.Offset] = n.broadcastRole(at.Offset)
		}
		isPlain := !op.TransA && n.in[0].Rank() > 1 && n.in[at.Right.Codes].Rank() == 2
		return only(isPlain && n.isScalar(at.Left.Scale) && n.isScalar(at.Left.Zero), roles)
	}
	return nil
}

// qlinear follows the float operator. Every scale and zero point has one element.
func (n rowRule) qlinear(op *ops.QLinear) []role {
	operands, _ := op.Inputs(len(n.in))
	codes := make([]*ir.Info, len(operands))
	for i, operand := range operands {
		codes[i] = n.in[operand.Codes]
	}
	inner := rowRoles(op.Float, codes, n.out)
	if len(inner) < len(operands) {
		return nil
	}
	roles := slices.Repeat([]role{inWhole}, len(n.in))
	for i, operand := range operands {
		roles[operand.Codes] = inner[i]
	}
	return roles
}

func (n rowRule) resize(op *ops.Resize) []role {
	shape, _ := n.out.Ints()
	changesRows := slices.ContainsFunc(op.Resolve(n.in, shape), func(a ops.ResizedAxis) bool { return a.Axis == 0 })
	roles := firstOf(4)
	if op.Axes == nil && !n.omits(3) && !n.in[3].Shape.Len().Is(0) {
		roles[3] = asShape
	}
	return only(!changesRows && op.AspectPolicy == "stretch", roles)
}
