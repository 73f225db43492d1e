package passes

import (
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// This file has a CPU compute float16 and bfloat16 in float32, which is all that it has
// arithmetic for. A result is rounded only for the readers that need its own type.

// A widener is one pass of widening over one graph.
type widener struct {
	*run
	g     *ir.Graph
	nodes []*ir.Node
	// unrounded has the type that the file gives to each result that is now float32.
	unrounded map[*ir.Value]tensor.DType
	// converted has a value in its other type: float32 for one of 16 bits, and 16 bits for an unrounded one.
	converted map[*ir.Value]*ir.Value
	// successors has what the readers of a Cast that was dropped read instead.
	successors map[*ir.Value]*ir.Value
	// held has the inputs of the graph, and the values that are only moved from them.
	held map[*ir.Value]bool
}

func (r *run) widen(g *ir.Graph) {
	if !r.Float32Arithmetic || !readsHalves(g) {
		return
	}
	w := &widener{run: r, g: g, nodes: make([]*ir.Node, 0, len(g.Nodes)), unrounded: map[*ir.Value]tensor.DType{},
		converted: map[*ir.Value]*ir.Value{}, successors: map[*ir.Value]*ir.Value{}, held: map[*ir.Value]bool{}}
	for _, v := range g.Inputs {
		w.held[v] = true
	}
	for _, n := range g.Nodes {
		r.visit(n)
		w.rewrite(n)
	}
	g.Outputs = w.asDeclared(g.Outputs)
	g.Nodes = w.nodes
	if len(w.converted) > 0 {
		r.prune(g)
	}
}

// readsHalves reports whether a node of g has an input of 16 bits. Most models have none, and are spared two passes.
func readsHalves(g *ir.Graph) bool {
	return slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { return slices.ContainsFunc(n.Inputs, isHalf) })
}

func (w *widener) rewrite(n *ir.Node) {
	if op, ok := n.Op.(*ops.Cast); ok && op.To == tensor.Float32 && described(n) {
		if wide := w.inPlaceOfCast(n); wide != nil {
			w.successors[n.Outputs[0]] = wide
			return
		}
	}
	if w.shouldWiden(n) && w.canWiden(n) {
		w.widenNode(n)
	} else {
		w.noteHeld(n)
		n.Inputs = w.asDeclared(n.Inputs)
	}
	w.nodes = append(w.nodes, n)
}

// inPlaceOfCast returns what the readers of a Cast to float32 can read without it, or nil. After
// a Cast to 16 bits they share one conversion with the widened readers, so that the two casts fuse.
func (w *widener) inPlaceOfCast(n *ir.Node) *ir.Value {
	switch x := n.Inputs[0]; {
	case w.isUnrounded(x):
		return x
	case isHalf(x) && isOp[*ops.Cast](x.Producer):
		return w.wide(x, n, 0)
	}
	return nil
}

// shouldWiden lets data be moved in the type that it has. So a table is not converted
// for a few rows of it, and a cache that goes from an input to an output is only appended to.
func (w *widener) shouldWiden(n *ir.Node) bool {
	switch {
	case !slices.ContainsFunc(n.Inputs, w.isDeclaredHalf) || !described(n):
		return false
	case isOp[*ops.RotaryEmbedding](n), isOp[*ops.MicrosoftRotaryEmbedding](n):
		return !slices.ContainsFunc(n.Inputs[1:], isHalfTable)
	case onlyMoves(n):
		return slices.ContainsFunc(n.Inputs, w.isUnrounded) && !slices.ContainsFunc(n.Inputs, w.isHeld)
	}
	return isContinuous(n)
}

// canWiden reports whether n gives float32 for float32, as it does not if an attribute names the type.
func (w *widener) canWiden(n *ir.Node) bool {
	in := infos(n.Inputs)
	for i, v := range n.Inputs {
		if isHalf(v) {
			in[i] = ir.TensorInfo(tensor.Float32, v.Info.Shape)
		}
	}
	out, _, err := ir.Infer(n.Op, in, len(n.Outputs))
	return err == nil && slices.EqualFunc(n.Outputs, out, func(v *ir.Value, info *ir.Info) bool {
		return !isHalf(v) || v.Info.Ranked && info.DType == tensor.Float32
	})
}

func (w *widener) widenNode(n *ir.Node) {
	inputs := make([]*ir.Value, len(n.Inputs))
	for i, v := range n.Inputs {
		inputs[i] = w.wide(v, n, maxViews)
	}
	n.Inputs = inputs
	for _, v := range n.Outputs {
		if isHalf(v) {
			w.unrounded[v], w.declared[v] = v.Info.DType, v.Info.DType
			v.Info = ir.TensorInfo(tensor.Float32, v.Info.Shape)
		}
	}
}

// maxViews bounds the views that a conversion is moved ahead of.
const maxViews = 8

// wide returns v, which may be nil, as float32 if it has 16 bits. It is converted ahead
// of the views that give it, where it is in order and not yet repeated.
func (w *widener) wide(v *ir.Value, reader *ir.Node, views int) *ir.Value {
	if !isHalf(v) {
		return w.successor(v)
	}
	if w.converted[v] != nil {
		return w.converted[v]
	}
	var wide *ir.Value
	switch view := v.Producer; {
	case v.IsConstant() && !isLargeWeight(v) && w.mayFill(v.Info.Const.Len()):
		wide = w.g.Constant(v.Name, inFloat32(v.Info.Const))
		wide.Sparse = v.Sparse
	case views > 0 && (rearranges(view) || isOp[*ops.Expand](view)) && described(view):
		source := w.wide(view.Inputs[0], reader, views-1)
		wide = w.add(view.Name, v, tensor.Float32, view.Op, append([]*ir.Value{source}, view.Inputs[1:]...)...)
	default:
		wide = w.add(reader.Name, v, tensor.Float32, castTo(tensor.Float32), v)
	}
	w.converted[v], w.declared[wide] = wide, v.Info.DType
	return wide
}

// inFloat32 converts a tensor of 16 bits.
func inFloat32(t *tensor.Tensor) *tensor.Tensor {
	floats, halves := make([]float32, t.Len()), raw.As[uint16](t.Bytes())
	if t.DType() == tensor.BFloat16 {
		kernel.BFloat16ToFloat32(floats, halves)
	} else {
		kernel.Float16ToFloat32(floats, halves)
	}
	wide, _ := tensor.New(floats, t.Shape()...) // the counts agree
	return wide
}

// asDeclared returns values, of which any may be nil, in the types that the file gives them.
func (w *widener) asDeclared(values []*ir.Value) []*ir.Value {
	declared := make([]*ir.Value, len(values))
	for i, v := range values {
		dtype, unrounded := w.unrounded[v]
		if !unrounded {
			declared[i] = w.successor(v)
			continue
		}
		if w.converted[v] == nil {
			w.converted[v] = w.add(v.Producer.Name, v, dtype, castTo(dtype), v)
		}
		declared[i] = w.converted[v]
	}
	return declared
}

// add appends a node that gives the elements of a value in another type.
func (w *widener) add(name string, like *ir.Value, dtype tensor.DType, op ir.Op, inputs ...*ir.Value) *ir.Value {
	v := retyped(w.g, name, like, dtype, op, inputs)
	w.nodes = append(w.nodes, v.Producer)
	return v
}

// retyped returns the output of a new node, which is shaped like a value but has another type.
func retyped(g *ir.Graph, name string, like *ir.Value, dtype tensor.DType, op ir.Op, inputs []*ir.Value) *ir.Value {
	v := g.NewValue(like.Name+"."+dtype.String(), ir.TensorInfo(dtype, like.Info.Shape))
	v.Producer = &ir.Node{Name: name, Op: op, Inputs: inputs, Outputs: []*ir.Value{v}}
	return v
}

func (w *widener) noteHeld(n *ir.Node) {
	if slices.ContainsFunc(n.Inputs, w.isHeld) && onlyMoves(n) {
		for _, v := range n.Outputs {
			w.held[v] = true
		}
	}
}

func (w *widener) successor(v *ir.Value) *ir.Value {
	if successor := w.successors[v]; successor != nil {
		return successor
	}
	return v
}

func (w *widener) isUnrounded(v *ir.Value) bool    { return w.unrounded[v] != tensor.Undefined }
func (w *widener) isDeclaredHalf(v *ir.Value) bool { return isHalf(v) || w.isUnrounded(v) }
func (w *widener) isHeld(v *ir.Value) bool         { return isHalf(v) && w.held[v] }

// declaredType returns the type that the file gives to v.
func (r *run) declaredType(v *ir.Value) tensor.DType {
	if dtype, widened := r.declared[v]; widened {
		return dtype
	}
	return v.Info.DType
}

// isHalf reports whether v, which may be nil, is a tensor of floats of 16 bits.
func isHalf(v *ir.Value) bool {
	return v != nil && v.Info.Kind == ir.KindTensor && v.Info.DType.IsFloat() && v.Info.DType.Size() == 2
}

// isHalfTable reports whether v, which may be nil, is a large matrix of 16 bits.
func isHalfTable(v *ir.Value) bool { return isHalf(v) && v.Info.Rank() == 2 && isLargeWeight(v) }

func castTo(dtype tensor.DType) *ops.Cast {
	return &ops.Cast{To: dtype, Saturate: true, RoundMode: "up"}
}

func isOp[T ir.Op](n *ir.Node) bool {
	_, ok := opOf[T](n)
	return ok
}

// onlyMoves reports whether n copies or views floats, or reads only their shape.
func onlyMoves(n *ir.Node) bool {
	switch n.Op.(type) {
	case *ops.Concat, *ops.Split, *ops.Slice, *forms.Window, *forms.SliceBounds, *ops.Pad, *ops.CenterCropPad, *ops.Expand, *ops.Tile,
		*ops.Gather, *ops.GatherElements, *ops.GatherND, *ops.ScatterElements, *ops.ScatterND, *ops.TensorScatter, *ops.Dynamic,
		*ops.DepthToSpace, *ops.SpaceToDepth, *ops.ReverseSequence, *ops.Trilu, *ops.Identity, *ops.Shape, *ops.Size:
		return true
	case *ops.Dropout:
		return repeatable(n.Op)
	}
	return rearranges(n)
}

// stepFunctions may give quite another result for an operand that is not rounded.
var stepFunctions = []*pointwise.Function{
	pointwise.Equal, pointwise.Less, pointwise.LessOrEqual, pointwise.Greater, pointwise.GreaterOrEqual, pointwise.IsInf,
	pointwise.Floor, pointwise.Ceil, pointwise.Round, pointwise.Sign, pointwise.Mod, pointwise.Shrink, pointwise.ThresholdedRelu,
}

// isContinuous reports whether n is arithmetic in which more precise operands only give a more precise result.
func isContinuous(n *ir.Node) bool {
	switch op := n.Op.(type) {
	case *ops.Elementwise:
		return !slices.Contains(stepFunctions, pointwise.Op(*op).Function())
	case *ops.Attention, *ops.MultiHeadAttention, *ops.MaxPool:
		// Their other outputs are caches, and the positions of maxima.
		return !slices.ContainsFunc(n.Outputs[1:], func(v *ir.Value) bool { return v != nil })
	case *ops.MatMul, *ops.Gemm, *ops.Einsum, *ops.MatMulNBits, *forms.PackedMatMul, *ops.Conv, *ops.ConvTranspose, *ops.Recurrent, *ops.DequantizeLinear,
		*ops.Softmax, *ops.LogSoftmax, *ops.Reduce, *ops.Cumulative,
		*ops.LayerNormalization, *ops.RMSNormalization, *ops.BatchNormalization, *ops.InstanceNormalization, *ops.GroupNormalization,
		*ops.LpNormalization, *ops.MeanVarianceNormalization, *ops.LRN, *ops.AveragePool, *ops.LpPool, *ops.GlobalPool, *ops.Resize:
		return true
	}
	return false
}
