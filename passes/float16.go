package passes

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// This file converts a float32 graph to float16. The type starts at products and embeddings, and spreads to the nodes
// whose operands all have it or are weights. Arithmetic on sizes, positions and masks is never reached, and stays float32.

// A conversion is one pass over a graph and its bodies.
type conversion struct {
	*run
	roundings map[*tensor.Tensor]*rounding
	// outOfRange names the products that stay float32 for the size of their operands.
	outOfRange []string
}

// A converter is a conversion in one graph, whose inputs and outputs keep their types.
type converter struct {
	*conversion
	g     *ir.Graph
	nodes []*ir.Node
	exact map[*ir.Value]bool
	// halved has the results of converted nodes. On a device of float32 arithmetic they keep their type.
	halved map[*ir.Value]bool
	// extreme has the values that stem from a constant outside the range of float16, such as a mask of -1e38.
	extreme map[*ir.Value]bool
	// moved has, for a value that is only moved from a constant, how many nodes lie between.
	moved map[*ir.Value]int
	// narrowed and widened have values in their other type.
	narrowed, widened map[*ir.Value]*ir.Value
}

func (r *run) toFloat16(g *ir.Graph) {
	if !r.Float16 {
		return
	}
	c := &conversion{run: r, roundings: map[*tensor.Tensor]*rounding{}}
	c.convert(g, false)
	if len(c.outOfRange) > 0 && r.Warn != nil {
		r.Warn(fmt.Sprintf("%d of the products stay in float32, since their weights or operands are outside the range of float16; the first is node %q",
			len(c.outOfRange), c.outOfRange[0]))
	}
}

// convert reports whether an output of g may be extreme.
func (c *conversion) convert(g *ir.Graph, extremeInputs bool) bool {
	k := &converter{conversion: c, g: g, exact: c.exactValues(g), halved: map[*ir.Value]bool{}, extreme: map[*ir.Value]bool{},
		moved: map[*ir.Value]int{}, narrowed: map[*ir.Value]*ir.Value{}, widened: map[*ir.Value]*ir.Value{}}
	for _, v := range g.Inputs {
		k.extreme[v] = extremeInputs && isFloat32(v)
	}
	for _, n := range g.Nodes {
		c.visit(n)
		k.rewrite(n)
		k.nodes = append(k.nodes, n)
	}
	extremeOutputs := slices.ContainsFunc(g.Outputs, k.isExtreme)
	for i, v := range g.Outputs {
		g.Outputs[i] = k.wide(v)
	}
	g.Nodes = k.nodes
	c.prune(g)
	return extremeOutputs
}

func (k *converter) rewrite(n *ir.Node) {
	if k.movesWeight(n) {
		for _, v := range n.Outputs {
			k.moved[v] = k.moved[n.Inputs[0]] + 1
		}
		k.widenInputs(n)
		return
	}
	wanted := k.wants(n)
	fits, extreme := k.ranges(n, wanted)
	switch {
	case wanted && fits && k.hasFloat16Form(n):
		k.halve(n)
		return
	case wanted && !fits && forms.IsProduct(n.Op):
		k.outOfRange = append(k.outOfRange, n.Name)
	}
	k.widenInputs(n)
	if nester, ok := n.Op.(ir.Nester); ok {
		extremeInputs := slices.ContainsFunc(n.Inputs, k.isExtreme)
		for _, body := range nester.Bodies() {
			extreme = k.convert(body, extremeInputs) || extreme
		}
	}
	for _, v := range n.Outputs {
		k.extreme[v] = extreme && isFloat32(v) && !restoresRange(n)
	}
}

// movesWeight reports whether n only moves the elements of one weight. It is converted for the readers that are.
func (k *converter) movesWeight(n *ir.Node) bool {
	return described(n) && (onlyMoves(n) || isOp[*forms.PanelMatrix](n)) && !startsFloat16(n) && len(n.Outputs) == 1 && isFloat32(n.Outputs[0]) &&
		k.weightOf(n.Inputs[0]) != nil && k.moved[n.Inputs[0]] < maxViews &&
		!slices.ContainsFunc(n.Inputs[1:], func(v *ir.Value) bool { return v != nil && v.Info.DType.IsFloat() })
}

// weightOf returns the float32 constant that v is, or is moved from, or nil.
func (k *converter) weightOf(v *ir.Value) *tensor.Tensor {
	for k.moved[v] > 0 {
		v = v.Producer.Inputs[0]
	}
	if !isFloat32(v) || !v.IsConstant() {
		return nil
	}
	return v.Info.Const
}

// operands returns the positions of the inputs that are float16 if n is converted.
func (k *converter) operands(n *ir.Node) (positions []int) {
	for i, v := range n.Inputs {
		if (isFloat32(v) || k.halved[v]) && !keepsType(n, i) {
			positions = append(positions, i)
		}
	}
	return positions
}

// wants reports whether n is to be converted, if its weights are in range.
func (k *converter) wants(n *ir.Node) bool {
	if !described(n) || !isFloat32(n.Outputs[0]) {
		return false
	}
	if startsFloat16(n) {
		return forms.IsProduct(n.Op) || !k.exact[n.Outputs[0]]
	}
	reached := false
	for _, i := range k.operands(n) {
		if k.halved[n.Inputs[i]] {
			reached = true
		} else if k.weightOf(n.Inputs[i]) == nil {
			return false
		}
	}
	return reached && followsFloat16(n) && !k.exact[n.Outputs[0]]
}

// ranges reports whether float16 holds the operands of n, and whether its results may be extreme.
// Large weights are read only for a node that is wanted.
func (k *converter) ranges(n *ir.Node, wanted bool) (fits, extreme bool) {
	fits = true
	for _, i := range k.operands(n) {
		v := n.Inputs[i]
		weight := k.weightOf(v)
		switch {
		case weight == nil && k.extreme[v]:
			return false, true
		case weight == nil, !wanted && len(weight.Bytes()) > smallBytes && !isOp[*ops.Elementwise](n):
		case k.rounded(weight).overflows && !isBound(n, i), is(n, pointwise.Div) && i == 1 && hasTinyElement(weight):
			return false, true
		case k.rounded(weight).vanishes && !isBias(n, i):
			fits, extreme = false, extreme || !mayAddEpsilon(n)
		}
	}
	return fits, extreme
}

func hasTinyElement(t *tensor.Tensor) bool {
	return slices.ContainsFunc(t.Float64s(), precisions[tensor.Float16].underflows)
}

func (k *converter) isExtreme(v *ir.Value) bool { return k.extreme[v] }

func (c *conversion) rounded(t *tensor.Tensor) *rounding {
	if c.roundings[t] == nil {
		c.roundings[t] = c.round(t)
	}
	return c.roundings[t]
}

// hasFloat16Form reports whether n accepts float16 operands, and then gives float16.
func (k *converter) hasFloat16Form(n *ir.Node) bool {
	in := infos(n.Inputs)
	for _, i := range k.operands(n) {
		in[i] = ir.TensorInfo(tensor.Float16, in[i].Shape)
	}
	out, _, err := ir.Infer(n.Op, in, len(n.Outputs))
	return err == nil && slices.EqualFunc(n.Outputs, out, func(v *ir.Value, info *ir.Info) bool {
		return !isFloat32(v) || v.Info.Ranked && info.DType == tensor.Float16
	})
}

func (k *converter) halve(n *ir.Node) {
	if k.Float32Arithmetic && looksUp(n) && k.weightOf(n.Inputs[0]) != nil {
		// Only the rows that are looked up are widened.
		rows := k.add(n, n.Outputs[0], tensor.Float16, n.Op, k.narrow(n.Inputs[0], n), n.Inputs[1])
		n.Op, n.Inputs, k.halved[n.Outputs[0]] = castTo(tensor.Float32), []*ir.Value{rows}, true
		return
	}
	inputs := slices.Clone(n.Inputs)
	for i, v := range inputs {
		if keepsType(n, i) {
			inputs[i] = k.wide(v)
		} else if isFloat32(v) {
			inputs[i] = k.operand(v, n)
		}
	}
	n.Inputs = inputs
	for _, v := range n.Outputs {
		if isFloat32(v) {
			k.halved[v] = true
			v.Info = ir.TensorInfo(k.computedType(), v.Info.Shape)
		}
	}
}

// computedType is the type of a converted node. Where it is float32, all that changes is that the weights have 16 bits.
func (k *converter) computedType() tensor.DType {
	if k.Float32Arithmetic {
		return tensor.Float32
	}
	return tensor.Float16
}

// operand returns a float32 value as a converted node reads it.
func (k *converter) operand(v *ir.Value, reader *ir.Node) *ir.Value {
	switch {
	case !k.Float32Arithmetic:
		return k.narrow(v, reader)
	case k.weightOf(v) == nil:
		return v
	}
	return k.castBack(k.narrow(v, reader), reader)
}

// narrow returns a float32 value in float16. A weight is converted ahead of the nodes that move it.
func (k *converter) narrow(v *ir.Value, reader *ir.Node) *ir.Value {
	switch view := v.Producer; {
	case k.narrowed[v] != nil:
	case v.IsConstant():
		k.narrowed[v] = k.g.Constant(v.Name+".float16", k.rounded(v.Info.Const).halves)
		k.narrowed[v].Sparse = v.Sparse
	case k.moved[v] > 0:
		source := k.narrow(view.Inputs[0], reader)
		k.narrowed[v] = k.add(view, v, tensor.Float16, view.Op, append([]*ir.Value{source}, view.Inputs[1:]...)...)
	default:
		k.narrowed[v] = k.add(cmp.Or(v.Producer, reader), v, tensor.Float16, castTo(tensor.Float16), v)
	}
	return k.narrowed[v]
}

func (k *converter) widenInputs(n *ir.Node) {
	if takesAnyFloat(n) {
		return
	}
	n.Inputs = slices.Clone(n.Inputs)
	for i, v := range n.Inputs {
		n.Inputs[i] = k.wide(v)
	}
}

// wide returns v, which may be nil, in the type that the file gives it.
func (k *converter) wide(v *ir.Value) *ir.Value {
	if !k.halved[v] || k.Float32Arithmetic {
		return v
	}
	return k.castBack(v, v.Producer)
}

func (k *converter) castBack(v *ir.Value, beside *ir.Node) *ir.Value {
	if k.widened[v] == nil {
		k.widened[v] = k.add(beside, v, tensor.Float32, castTo(tensor.Float32), v)
	}
	return k.widened[v]
}

// add appends a node that has the name and the place of another. The nodes of a pipeline are in the order of their stages, and stay so.
func (k *converter) add(beside *ir.Node, like *ir.Value, dtype tensor.DType, op ir.Op, inputs ...*ir.Value) *ir.Value {
	v := retyped(k.g, beside.Name, like, dtype, op, inputs)
	v.Producer.Place = beside.Place
	at := len(k.nodes)
	for at > 0 && isInLaterStage(k.nodes[at-1], beside) {
		at--
	}
	k.nodes = slices.Insert(k.nodes, at, v.Producer)
	return v
}

func isInLaterStage(a, b *ir.Node) bool { return areApart(a, b) && a.Place.Stage > b.Place.Stage }
