package survey

import (
	"slices"
	"strings"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// This file is the pass backwards.

// A use is what a value is for. Of several, the one that is most like a weight's counts.
type use int

const (
	unused use = iota
	// asSetting is for a Resize's scales, a Clip's bounds, an exponent and the like.
	asSetting
	// asAngle goes into a sine or cosine.
	asAngle
	// asMask is added to the scores of attention.
	asMask
	// asScaling subtracts or divides, or works on an input before any layer.
	asScaling
	// asFiller is joined to data, chosen in its place, or the first state of a recurrence.
	asFiller
	// asOperand is a term or a factor. It is also the use of whatever depends on data.
	asOperand
	// asRows is a table in which rows are looked up.
	asRows
	asWeight
	// asStatistic outranks the others, since a batch norm has no gradient for it.
	asStatistic
)

// weightInputs has the places of the weights of each layer.
var weightInputs = map[string][]int{
	"Conv": {1, 2}, "ConvTranspose": {1, 2}, "DeformConv": {1, 3}, "CausalConvWithState": {1, 2},
	"MatMul": {0, 1}, "Gemm": {0, 1, 2}, "PRelu": {1}, "MultiHeadAttention": {3},
	"BatchNormalization": {1, 2}, "InstanceNormalization": {1, 2}, "GroupNormalization": {1, 2}, "LayerNormalization": {1, 2}, "RMSNormalization": {1},
	"RNN": {1, 2, 3}, "GRU": {1, 2, 3}, "LSTM": {1, 2, 3, 7},
}

func isWeightInput(n *ir.Node, input int) bool {
	if isOneOf(n, "MultiConv") {
		return input%ops.MemberInputs != 0
	}
	return isOneOf(n, "Einsum") || slices.Contains(weightInputs[nameOf(n)], input)
}

func isLookup(n *ir.Node) bool { return isOneOf(n, "Gather", "GatherND", "GatherElements") }

func isQuantisedLayer(n *ir.Node) bool {
	switch n.Op.(type) {
	case *ops.QuantizedProduct, *ops.MatMulNBits, *ops.MatMulBnb4, *ops.GatherBlockQuantized, *ops.DynamicQuantizeLSTM:
		return true
	}
	return false
}

// mark notes one use of a value.
func (s *surveyor) mark(v *ir.Value, u use) {
	f := s.of(v)
	switch {
	case v == nil:
		return
	case v.IsConstant() && f.source != nil:
		f.source.use = max(f.source.use, u)
	case v.IsConstant() && u == asWeight && f.use < asWeight && v.Info.DType.IsFloat() && longAxes(v.Info.Const.Shape()) > 1:
		s.unstored = append(s.unstored, v.Name)
	}
	f.use = max(f.use, u)
}

func (s *surveyor) assign(g *ir.Graph) {
	for _, n := range slices.Backward(g.Nodes) {
		result := unused
		for _, v := range n.Outputs {
			result = max(result, s.of(v).use)
		}
		if result == unused {
			continue
		}
		if bodiesOf(n) != nil {
			s.assignBodies(n, result)
			continue
		}
		for i, v := range n.Inputs {
			if v != nil && !readsOnlyShape(n, i) {
				s.mark(v, s.useOf(n, i, result))
				s.noteReader(n, i)
			}
		}
	}
}

func (s *surveyor) assignBodies(n *ir.Node, result use) {
	for _, v := range n.Inputs {
		if s.isFixed(v) {
			s.mark(v, asSetting)
		} else {
			s.mark(v, asOperand)
		}
	}
	for _, body := range bodiesOf(n) {
		for _, v := range body.Outputs {
			s.mark(v, result)
		}
		s.assign(body)
		for i, inner := range body.Inputs {
			outer, varies := outerInput(n, body, i)
			if varies {
				s.mark(outer, asFiller)
			} else {
				s.mark(outer, s.of(inner).use)
			}
		}
	}
}

func (s *surveyor) noteReader(n *ir.Node, input int) {
	v := n.Inputs[input]
	if isOneOf(n, "Softmax") || s.of(n.Outputs[0]).isScores && (isView(n) || isOneOf(n, "Add", "Where")) {
		s.of(v).isScores = true
	}
	t := s.of(v).source
	switch {
	case t == nil:
	case !isView(n):
		t.readers = append(t.readers, n.Name)
	default:
		t.views = append(t.views, n.Name)
		if isOneOf(n, "Identity") {
			t.identities++
		}
	}
	if t != nil && input == 2 && isOneOf(n, "Conv") {
		// Each exporter makes up such a name for the bias of a convolution that had none.
		t.isFoldedBias = strings.HasPrefix(t.Name, "onnx::Conv_") || strings.HasSuffix(t.Name, "weight_bias")
	}
}

// useOf returns what a node wants an input for, given what its results are for.
func (s *surveyor) useOf(n *ir.Node, input int, result use) use {
	v, from := n.Inputs[input], s.of(n.Outputs[0]).origin
	switch {
	case isOneOf(n, "Sin", "Cos") && s.of(v).origin != raw:
		return asAngle
	case !s.isFixed(v) && result == asAngle:
		return asAngle
	case !s.isFixed(v):
		return asOperand
	case result == asAngle && !slices.ContainsFunc(n.Inputs, func(v *ir.Value) bool { return s.of(v).origin >= raw }):
		return asAngle
	case isOneOf(n, "BatchNormalization") && input > 2:
		return asStatistic
	case isOneOf(n, "RotaryEmbedding") && input > 0:
		return asAngle
	case from == fixed && result == asSetting:
		return asSetting
	case isOneOf(n, "Gemm") && input == 2 && !hasOwnFeatures(v, n):
		return asOperand
	case isMadeUpAffine(n, input):
		return asSetting
	case isWeightInput(n, input):
		return asWeight
	case isLookup(n) && input == 0 && (from != fixed || result == asMask):
		return asRows
	case from == fixed:
		return useWithinConstant(n, input, result)
	}
	return s.useBesideData(n, input)
}

// isMadeUpAffine finds the ones and zeros that an exporter gives to a norm which has no scale or shift, as inside PyTorch's GroupNorm.
func isMadeUpAffine(n *ir.Node, input int) bool {
	const scale, shift = 1, 2
	v := n.Inputs[input]
	if !strings.HasSuffix(nameOf(n), "Normalization") || input != scale && input != shift || !v.IsConstant() || !anonymous.MatchString(v.Name) {
		return false
	}
	neutral := 0.0
	if input == scale {
		neutral = 1
	}
	return !slices.ContainsFunc(v.Info.Const.Float64s(), func(x float64) bool { return x != neutral })
}

// useWithinConstant is for a node that computes a weight or a table, as in weight norm or 1 + w.
func useWithinConstant(n *ir.Node, input int, result use) use {
	switch {
	case n.Outputs[0] == nil || !n.Outputs[0].Info.DType.IsFloat() && !isView(n):
		return asSetting
	case isOneOf(n, "Concat"), input == 0 && (isView(n) || isLookup(n) || isOneOf(n, "Pad", "Resize")):
		return result
	case input == 0, isOneOf(n, "Add", "Sub", "Mul", "Div", "Sum", "Where"):
		return min(result, asOperand)
	}
	return asSetting
}

// useBesideData is for a fixed input of a node that also reads data.
func (s *surveyor) useBesideData(n *ir.Node, input int) use {
	result := n.Outputs[0]
	switch nameOf(n) {
	case "Add", "Sum":
		return s.useAsTerm(n, input)
	case "Mul":
		if isQuantisationScale(n.Inputs[1-input]) {
			return asSetting
		}
		return s.afterLayer(result, asOperand)
	case "Sub", "Div":
		return asScaling
	case "Concat", "Where":
		return s.afterLayer(result, asFiller)
	case "RNN", "GRU", "LSTM":
		return asFiller
	case "Attention", "MultiHeadAttention":
		const keyAndValue = 2
		if input > keyAndValue {
			return asMask
		}
		return asFiller
	}
	// The data of a layer may itself be learned, as a generator's first input is.
	if input == 0 && weightInputs[nameOf(n)] != nil {
		return asFiller
	}
	return asSetting
}

func (s *surveyor) afterLayer(result *ir.Value, u use) use {
	if s.of(result).origin < learned {
		return asScaling
	}
	return u
}

func (s *surveyor) useAsTerm(n *ir.Node, input int) use {
	v, result := n.Inputs[input], n.Outputs[0]
	if len(n.Inputs) == 2 {
		layer := n.Inputs[1-input].Producer
		if weight := s.weightOf(layer); weight != nil && isOneOf(layer, "MatMul", "Gemm", "Einsum", "Conv", "ConvTranspose") && hasOwnFeatures(v, layer) {
			if t := s.of(weight).source; t != nil {
				t.nameAfterBias(v.Name)
			}
			return asWeight
		}
	}
	const leastScoresRank = 3
	if s.of(result).isScores && result.Info.Rank() >= leastScoresRank {
		return asMask
	}
	return s.afterLayer(result, asOperand)
}

// hasOwnFeatures reports whether a term could be a layer's bias: a vector, or one number for a layer of one feature.
func hasOwnFeatures(term *ir.Value, layer *ir.Node) bool {
	shape, isKnown := term.Info.Shape.Ints()
	features := layer.Outputs[0].Info.Shape
	if !isKnown || longAxes(shape) > 0 || len(features) == 0 {
		return isKnown && longAxes(shape) <= 1
	}
	if isOneOf(layer, "Conv", "ConvTranspose") {
		return features[1].Is(1)
	}
	return features[len(features)-1].Is(1) || isOneOf(layer, "MatMul") && layer.Inputs[1].Info.Rank() == 1
}

// isQuantisationScale reports whether what multiplies a value is one.
func isQuantisationScale(other *ir.Value) bool {
	n := other.Producer
	if isOneOf(n, "Cast") {
		n = n.Inputs[0].Producer
		return isOneOf(n, "MatMulInteger", "ConvInteger")
	}
	return isOneOf(n, "DynamicQuantizeLinear")
}

// longAxes counts those of more than one element.
func longAxes(shape []int) (count int) {
	for _, size := range shape {
		if size > 1 {
			count++
		}
	}
	return count
}
