// Package padding knows how each op is computed on padded tensors. The true value of such a tensor is its
// leading corner, and the rest may hold anything. An op without a rule here is never given one.
package padding

import (
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/lengths"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
)

// A Plan says how to lower a node, some of whose inputs follow the length in their sizes or elements.
type Plan struct {
	// TrueOut is in lines. In and Out are padded.
	TrueOut, In, Out []*ir.Info
	// Opx is nil if the node's own will do.
	Opx opx.Opx
}

// A node is an op with its true inputs and outputs.
type node struct {
	op      ir.Op
	in, out []*ir.Info
	span    *lengths.Span
	// shapeInput is the position of one that only gives the output's shape, if that is not 0.
	shapeInput int
	// grow stands in for the node's own Opx, if it is not nil.
	grow func(n lengths.Node)
}

// For plans a node, and narrows the span to where the plan holds.
func For(op ir.Op, in []*ir.Info, outputs int, span *lengths.Span) (*Plan, error) {
	n := &node{op: op, in: in, span: span}
	n.settleComparison()
	out, needs, err := ir.Infer(op, n.in, outputs)
	if err != nil {
		return nil, err
	}
	n.out = out
	if slices.ContainsFunc(in, isPaddedText) || !n.plan(needs) {
		return nil, errors.Errorf("inputs %v cannot be padded", in)
	}
	if err := n.checkNearby(in); err != nil {
		return nil, err
	}
	p := &Plan{TrueOut: n.out, In: PaddedInfos(span, in), Out: PaddedInfos(span, n.out)}
	if n.shapeInput > 0 {
		p.In[n.shapeInput] = ir.WithElements(tensor.Int64, ir.Dims(p.Out[0].Rank()), p.Out[0].Shape)
	}
	if n.grow != nil {
		p.Opx = standIn{grow: n.grow}
	}
	return p, nil
}

// checkNearby infers the op at two lengths. Inference on lines rejects only what is wrong at every length,
// as sizes of 1 and x+1 that must be equal are not. Two lines that are equal at two lengths are equal at all.
func (n *node) checkNearby(in []*ir.Info) error {
	last := min(n.span.Now+1, n.span.Last)
	for x := max(last-1, n.span.First); x <= last; x++ {
		concrete := make([]*ir.Info, len(in))
		for i, info := range in {
			concrete[i] = infoAt(info, x)
		}
		if _, _, err := ir.Infer(n.op, concrete, len(n.out)); err != nil {
			return err
		}
	}
	return nil
}

func infoAt(info *ir.Info, x int) *ir.Info {
	if !FollowsLength(info) {
		return info
	}
	at := func(sizes []ir.Dim) []ir.Dim {
		numbers := make([]ir.Dim, len(sizes))
		for i, d := range sizes {
			numbers[i] = lengths.At(d, x)
		}
		return numbers
	}
	if info.Elems != nil {
		return ir.WithElements(info.DType, info.Shape, at(info.Elems))
	}
	return ir.TensorInfo(info.DType, at(info.Shape))
}

// FollowsLength reports whether a value, which may be nil, has sizes or known elements that do.
func FollowsLength(info *ir.Info) bool {
	return lengths.IsPadded(info) || info != nil && info.Elems != nil
}

// PaddedInfos describes values at the capacity. Elements that follow the length are then not known.
func PaddedInfos(span *lengths.Span, infos []*ir.Info) []*ir.Info {
	padded := slices.Clone(infos)
	for i, info := range infos {
		if FollowsLength(info) {
			padded[i] = ir.TensorInfo(info.DType, ir.Dims(span.Padded(info.Shape)...))
		}
	}
	return padded
}

type standIn struct {
	opx.Base
	grow func(n lengths.Node)
}

func (s standIn) Grow(c *opx.Context) error {
	s.grow(lengths.NodeOf(c))
	return nil
}

func (n *node) plan(needs []int) bool {
	if _, isSlice := n.op.(*ops.Slice); isSlice && n.out[0].Elems == nil && n.out[0].Const == nil {
		return n.slice()
	}
	isRagged := slices.ContainsFunc(n.in, lengths.IsPadded)
	if !isRagged && len(needs) == 0 && !slices.ContainsFunc(n.out, FollowsLength) {
		return true
	}
	if !n.straightenOutputs() {
		return false
	}
	if !slices.ContainsFunc(n.out, isComputed) {
		n.grow = growNumbers
		return true
	}
	for i, info := range n.out {
		n.out[i] = info.Type()
	}
	if !isRagged && len(needs) == 0 {
		return !slices.ContainsFunc(n.out, lengths.IsPadded)
	}
	// Only these ops can take as an operand what they would otherwise need to know.
	switch n.op.(type) {
	case *ops.Reshape, *ops.Expand, *ops.ConstantOfShape, *ops.Range, *ops.GroupQueryAttention:
		return !slices.ContainsFunc(needs, func(i int) bool { return n.in[i].Elems == nil }) && n.rule()
	}
	return len(needs) == 0 && n.rule()
}

func isPaddedText(info *ir.Info) bool { return lengths.IsPadded(info) && info.DType == tensor.String }

func isComputed(info *ir.Info) bool { return info.Const == nil && info.Elems == nil }

func growNumbers(n lengths.Node) {
	for i, info := range n.TrueOut {
		if info.Const != nil {
			n.SetOut(i, n.Constant(info.Const))
		} else {
			n.SetOut(i, n.Graph.Reshape(n.Sizes(info.DType, info.Elems...), n.OutShape(i)...))
		}
	}
}

// straightenOutputs makes lines of all sizes, and of elements that are known. No padded output may be empty.
func (n *node) straightenOutputs() bool {
	for i, info := range n.out {
		if info.Const != nil {
			continue
		}
		shape, ok := n.straighten(info.Shape)
		if !ok || !info.Ranked || info.DType == tensor.String {
			return false
		}
		n.out[i] = ir.TensorInfo(info.DType, shape)
		if lengths.IsPadded(n.out[i]) && slices.ContainsFunc(shape, n.cannotPad) {
			return false
		}
		if elems, ok := n.straighten(info.Elems); ok && info.Elems != nil {
			n.out[i] = ir.WithElements(info.DType, shape, elems)
		}
	}
	return true
}

// cannotPad reports whether a size shrinks, is 0, or passes the int32 in which vertices are given it.
func (n *node) cannotPad(size ir.Dim) bool {
	line := lengths.LineOf(size)
	return line.Slope < 0 || line.At(n.span.Top) > math.MaxInt32 || !n.span.IsPositive(line)
}

func (n *node) straighten(sizes []ir.Dim) (lines []ir.Dim, ok bool) {
	lines = make([]ir.Dim, len(sizes))
	for i, d := range sizes {
		if lines[i], ok = n.span.Straighten(d); !ok {
			return nil, false
		}
	}
	return lines, true
}

// rule checks that an op leaves the padding out of its true result, or sets a stand-in that does.
func (n *node) rule() bool {
	switch op := n.op.(type) {
	case *ops.Identity, *ops.Transpose, *ops.Cast:
		return true
	case *ops.Trilu:
		return !n.isPadded(1)
	case *ops.Elementwise:
		return n.broadcasts() && !slices.ContainsFunc(divisors(op, n.out[0].DType), n.isPadded)
	case *forms.Elementwise:
		return n.broadcasts() && n.isSafe(op.Result)
	case *ops.QuantizeLinear, *ops.DequantizeLinear:
		return n.in[1].Shape.Len().Is(1) && !n.isPadded(2)
	case *ops.LayerNormalization:
		return n.isFixedFrom(op.Axis) && n.broadcasts()
	case *ops.RMSNormalization:
		return n.isFixedFrom(op.Axis) && n.broadcasts()
	case *ops.Cumulative:
		return !op.Reverse

	case *ops.ConstantOfShape:
		n.grow = growConstantOfShape
		return true
	case *ops.Range:
		n.grow = growRange
		return n.in[2].Const != nil
	case *ops.Expand:
		asked, _ := n.in[1].Elements()
		n.shapeInput = 1
		return broadcastsTo(n.in[0].Shape, n.out[0].Shape) && broadcastsTo(asked, n.out[0].Shape)
	case *ops.Reshape, *ops.Flatten, *ops.Squeeze, *ops.Unsqueeze:
		return n.reshape()
	case *ops.Concat:
		return n.concat(op)
	case *ops.Split:
		return !lengths.Varies(n.in[0].Shape[n.axis(op.Axis)])

	case *ops.Gather:
		return n.gather(op)
	case *ops.GatherND:
		n.grow = growGatherND
		return op.BatchDims == 0 && n.hasFixedTuples() && n.hasEntries(0)
	case *ops.ScatterND:
		return n.scatter(op)

	case *ops.Reduce:
		return n.reduce(op)
	case *ops.Softmax:
		return n.softmax(op.Axis)
	case *ops.LogSoftmax:
		return n.softmax(op.Axis)
	case *ops.MatMul, *forms.MatMul:
		return n.product()
	}
	return n.attention()
}

func (n *node) input(i int) *ir.Info {
	if i >= len(n.in) {
		return nil
	}
	return n.in[i]
}

func (n *node) isPadded(input int) bool { return lengths.IsPadded(n.input(input)) }

// axis resolves one of the first input.
func (n *node) axis(axis int) int { return (axis + n.in[0].Rank()) % n.in[0].Rank() }

func (n *node) isFixedFrom(axis int) bool { return n.in[0].Shape[n.axis(axis):].IsConcrete() }

// hasEntries narrows the span to where an input is not empty, so that its first element can stand in for padding.
func (n *node) hasEntries(input int) bool {
	return !slices.ContainsFunc(n.in[input].Shape, n.cannotPad)
}

// broadcasts reports whether the inputs broadcast to the output at every length. Inference only rules out that they never do.
func (n *node) broadcasts() bool {
	return !slices.ContainsFunc(n.in, func(info *ir.Info) bool { return info != nil && !broadcastsTo(info.Shape, n.out[0].Shape) })
}

func broadcastsTo(shape, to ir.Shape) bool {
	if len(shape) > len(to) {
		return false
	}
	for axis, size := range shape {
		if !size.Is(1) && !size.Equal(to[len(to)-len(shape)+axis]) {
			return false
		}
	}
	return true
}
