package ops

import (
	"cmp"
	"math"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

var updateRules = opdef.OneOf("update_rule", "gated_delta", "linear", "gated", "delta")

func init() {
	opdef.Define(opdef.Standard("Attention"), opdef.Arity{Required: 3, Inputs: 7, Outputs: 4}, parseAttention)
	opdef.Define(opdef.Standard("RotaryEmbedding"), opdef.Arity{Required: 3, Inputs: 4, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &RotaryEmbedding{Heads: parseCount(a, "num_heads"), Width: parseCount(a, "rotary_embedding_dim"), Interleaved: a.Bool("interleaved", false)}
	})
	opdef.Define(opdef.Standard("LinearAttention"), opdef.Arity{Required: 3, Inputs: 6, Outputs: 2}, func(a *opdef.Attributes) ir.Op {
		a.Require("q_num_heads", "kv_num_heads")
		a.Int("chunk_size", 0) // a hint that has no bearing on the result
		return &LinearAttention{Heads: parseCount(a, "q_num_heads"), KeyHeads: parseCount(a, "kv_num_heads"), Scale: a.Float("scale", 0),
			Rule: updateRules.Read(a)}
	})
	opdef.Define(opdef.Standard("CausalConvWithState"), opdef.Arity{Required: 2, Inputs: 4, Outputs: 2}, func(a *opdef.Attributes) ir.Op {
		return &CausalConvWithState{SiLU: a.Choice("activation", "none", "silu", "swish") != "none"}
	})
}

// parseCount reads a number of heads or elements. It is 0 if it is not given.
func parseCount(a *opdef.Attributes, name string) int {
	n := a.Int(name, 0)
	if n < 0 || n > math.MaxInt32 {
		a.Fail("attribute %q is %d, but must be from 0 to %d", name, n, math.MaxInt32)
	}
	return n
}

func mayDivide(divisor, n ir.Dim) bool {
	return !divisor.Is(0) && !n.FloorDiv(divisor).Mul(divisor).Differs(n)
}

// byHeads returns the shape [batch, heads, tokens, width] of a tensor that has
// it already, or has the shape [batch, tokens, heads*width].
func byHeads(what string, info *ir.Info, heads int) (ir.Shape, error) {
	s, n := info.Shape, ir.Int(heads)
	switch {
	case len(s) == 4 && (heads == 0 || !s[1].Differs(n)):
		return s, nil
	case len(s) == 3 && heads > 0 && mayDivide(n, s[2]):
		return ir.Shape{s[0], n, s[1], s[2].FloorDiv(n)}, nil
	case len(s) == 3 && heads == 0:
		return nil, errors.Errorf("%s has shape %v, so its number of heads must be given", what, s)
	case len(s) == 3 || len(s) == 4:
		return nil, errors.Errorf("%s has shape %v, which does not hold %d heads", what, s, heads)
	}
	return nil, errors.Errorf("%s has shape %v, but must have rank 3 or 4", what, s)
}

// headShapes is the shapes of a query, key and value, as byHeads gives them.
type headShapes struct{ q, k, v ir.Shape }

func inferHeads(in []*ir.Info, heads, keyHeads int) (headShapes, error) {
	q, errQ := byHeads("the query", in[0], heads)
	k, errK := byHeads("the key", in[1], keyHeads)
	v, errV := byHeads("the value", in[2], keyHeads)
	if err := cmp.Or(errQ, errK, errV); err != nil {
		return headShapes{}, err
	}
	if q[0].Differs(k[0]) || q[3].Differs(k[3]) || k[0].Differs(v[0]) || k[1].Differs(v[1]) || k[2].Differs(v[2]) {
		return headShapes{}, errors.Errorf("the query, key and value do not fit together: as [batch heads tokens width] they are %v, %v and %v", q, k, v)
	}
	if !mayDivide(k[1], q[1]) {
		return headShapes{}, errors.Errorf("%v heads of queries cannot share %v heads of keys", q[1], k[1])
	}
	return headShapes{q, k, v}, nil
}

// joined is the shape of the result with its heads side by side.
func (h headShapes) joined() ir.Shape { return ir.Shape{h.q[0], h.q[2], h.q[1].Mul(h.v[3])} }

// cached checks the past keys and values, and returns their number.
func (h headShapes) cached(keys, values *ir.Info) (ir.Dim, error) {
	if (keys == nil) != (values == nil) {
		return ir.Dim{}, errors.New("the past key and the past value must be given together")
	}
	if keys == nil {
		return ir.Int(0), nil
	}
	if err := infer.CheckLeastRank("the past key", keys, 4); err != nil {
		return ir.Dim{}, err
	}
	past := keys.Shape[2]
	return past, cmp.Or(infer.CheckShape("the past key", keys, infer.WithSize(h.k, 2, past)...), infer.CheckShape("the past value", values, infer.WithSize(h.v, 2, past)...))
}

// The stages at which Attention can output its scores.
const (
	ScaledScores = iota
	CappedScores
	MaskedScores
	SoftmaxScores
)

// Attention is ONNX's scaled dot-product attention. Its inputs are Q, K, V, a
// mask, the past key and value, and each sample's number of keys. Its outputs are
// the result, the present key and value, and the scores.
type Attention struct {
	// Heads and KeyHeads may be 0 for inputs of rank 4.
	Heads, KeyHeads int
	// Scale applies if HasScale is set. The default is 1/√width. Softcap applies if it is positive.
	Scale, Softcap   float32
	HasScale, Causal bool
	ScoresStage      int
	// SoftmaxType may be Undefined.
	SoftmaxType tensor.DType
}

func parseAttention(a *opdef.Attributes) ir.Op {
	op := &Attention{Heads: parseCount(a, "q_num_heads"), KeyHeads: parseCount(a, "kv_num_heads"),
		Scale: a.Float("scale", 0), HasScale: a.Has("scale"), Softcap: a.Float("softcap", 0), Causal: a.Bool("is_causal", false),
		ScoresStage: a.Int("qk_matmul_output_mode", ScaledScores), SoftmaxType: a.DType("softmax_precision", tensor.Undefined)}
	if op.ScoresStage < ScaledScores || op.ScoresStage > SoftmaxScores {
		a.Fail("attribute \"qk_matmul_output_mode\" is %d, but must be from 0 to 3", op.ScoresStage)
	}
	if err := infer.Floats.Check("softmax_precision", cmp.Or(op.SoftmaxType, tensor.Float32)); err != nil {
		a.Fail("%v", err)
	}
	return op
}

func (*Attention) Type() ir.OpType { return opdef.Standard("Attention") }

func (op *Attention) Infer(c *ir.Inference) error {
	h, err := inferHeads(c.In, op.Heads, op.KeyHeads)
	if err != nil {
		return err
	}
	past, err := h.cached(c.Input(4), c.Input(5))
	keys, dtype := past.Add(h.k[2]), c.In[0].DType
	scores := infer.WithSize(h.q, 3, keys)
	c.SetTensor(0, dtype, infer.WithSize(h.q, 3, h.v[3]))
	if c.In[0].Rank() == 3 {
		c.SetTensor(0, dtype, h.joined())
	}
	c.SetTensor(1, dtype, infer.WithSize(h.k, 2, keys))
	c.SetTensor(2, c.In[2].DType, infer.WithSize(h.v, 2, keys))
	c.SetTensor(3, dtype, scores)
	if lengths := c.Input(6); err == nil && lengths != nil {
		err = cmp.Or(infer.Indexes.CheckOperands(lengths), infer.CheckShape("nonpad_kv_seqlen", lengths, h.q[0]))
	}
	return cmp.Or(err, infer.Floats.CheckOperands(c.In[0], c.In[1], c.Input(4)), infer.Floats.CheckOperands(c.In[2], c.Input(5)), checkAttentionMask(c.Input(3), scores))
}

func (*Attention) Gradient(b *ir.Backward) error { return backward.Fuse(b) }

// checkAttentionMask allows the mask to stop short of the last keys.
func checkAttentionMask(mask *ir.Info, scores ir.Shape) error {
	if mask == nil {
		return nil
	}
	if last := mask.Rank() - 1; last >= 0 && !scores[3].Less(mask.Shape[last]) {
		scores = infer.WithSize(scores, 3, mask.Shape[last])
	}
	return cmp.Or((infer.Numbers|infer.Bool).Check("the mask", mask.DType), infer.CheckBroadcastsTo("the mask", mask, scores))
}

// narrowFloatTypes is the floats that float32 holds.
const narrowFloatTypes = infer.Floats &^ (1 << tensor.Float64)

// RotaryEmbedding turns pairs of each head's elements by an angle for each token.
// Its inputs are X, the cosines, the sines, and perhaps the tokens' positions among those.
type RotaryEmbedding struct {
	// Heads is needed for an input of rank 3. Width is how many elements turn, or 0 for all.
	Heads, Width int
	Interleaved  bool
}

func (*RotaryEmbedding) Type() ir.OpType { return opdef.Standard("RotaryEmbedding") }

func (op *RotaryEmbedding) Infer(c *ir.Inference) error {
	c.Set(0, c.In[0].Type())
	x, err := byHeads("the input", c.In[0], op.Heads)
	if err != nil {
		return err
	}
	cos, positions, tokens := c.In[1], c.Input(3), ir.Shape{x[0], x[2]}
	width := x[3]
	if op.Width > 0 {
		width = ir.Int(op.Width)
	}
	switch {
	case positions != nil && cos.Rank() == 2:
		err = cmp.Or(infer.Indexes.CheckOperands(positions), infer.CheckBroadcastsTo("position_ids", positions, tokens))
	case positions == nil && cos.Rank() == 3:
		err = infer.CheckBroadcastsTo("cos_cache", cos, append(tokens, cos.Shape[2]))
	default:
		return errors.Errorf("cos_cache has shape %v, but must have rank 2 with position_ids and rank 3 without", cos.Shape)
	}
	if pairs := cos.Shape[cos.Rank()-1]; x[3].Less(width) || pairs.Add(pairs).Differs(width) {
		return errors.Errorf("cannot turn %v of a head's %v elements by %v angles", width, x[3], pairs)
	}
	return cmp.Or(err, narrowFloatTypes.CheckOperands(c.In[:3]...), infer.CheckShape("sin_cache", c.In[2], cos.Shape...))
}

func (*RotaryEmbedding) Gradient(b *ir.Backward) error { return backward.Fuse(b) }

// LinearAttention answers queries from a state that each token updates. Its inputs
// are the query, key, value, past state, decay and beta.
type LinearAttention struct {
	Heads, KeyHeads int
	// Scale is 0 for 1/√width.
	Scale float32
	// Rule is "linear", "gated", "delta" or "gated_delta".
	Rule string
}

func (*LinearAttention) Type() ir.OpType { return opdef.Standard("LinearAttention") }

func (op *LinearAttention) Infer(c *ir.Inference) error {
	if err := updateRules.Check(op.Rule); err != nil {
		return err
	}
	h, err := inferHeads(c.In, op.Heads, op.KeyHeads)
	if err != nil {
		return err
	}
	state, stateType := ir.Shape{h.k[0], h.k[1], h.k[3], h.v[3]}, cmp.Or(c.Input(3), c.In[0]).DType
	c.SetTensor(0, c.In[0].DType, h.joined())
	c.SetTensor(1, stateType, state)
	if h.q[2].Differs(h.k[2]) {
		return errors.Errorf("there are %v queries, but %v keys", h.q[2], h.k[2])
	}
	gate := func(what string, info *ir.Info, rule string, otherWidth ir.Dim) error {
		if needed := op.Rule == rule || op.Rule == "gated_delta"; needed != (info != nil) {
			return errors.Errorf("%s goes with the rules %q and \"gated_delta\" and no others, and the rule is %q", what, rule, op.Rule)
		}
		if infer.CheckShape(what, info, h.k[0], h.k[2], otherWidth) == nil {
			return nil
		}
		return infer.CheckShape(what, info, h.k[0], h.k[2], h.k[1])
	}
	return cmp.Or(gate("the decay", c.Input(4), "gated", h.k[1].Mul(h.k[3])), gate("beta", c.Input(5), "delta", ir.Int(1)),
		infer.CheckShape("the past state", c.Input(3), state...), narrowFloatTypes.Check("the state", stateType),
		narrowFloatTypes.CheckOperands(c.In[0], c.In[1], c.In[2], c.Input(4), c.Input(5)))
}

// CausalConvWithState convolves each channel with its own past. Its inputs are X,
// the weights, the bias, and the positions before X, which it also outputs for the next call.
type CausalConvWithState struct{ SiLU bool }

func (*CausalConvWithState) Type() ir.OpType { return opdef.Standard("CausalConvWithState") }

func (*CausalConvWithState) Infer(c *ir.Inference) error {
	x, w := c.In[0].Shape, c.In[1].Shape
	if len(x) != 3 || len(w) != 3 || w[2].Is(0) {
		return errors.Errorf("the input has shape %v and the weights %v, but both must have rank 3, and the kernel a tap", x, w)
	}
	state := infer.WithSize(x, 2, w[2].Sub(ir.Int(1)))
	c.Set(0, c.In[0].Type())
	c.SetTensor(1, c.In[0].DType, state)
	return cmp.Or(infer.Floats.CheckOperands(c.In...), infer.CheckShape("the weights", c.In[1], x[1], ir.Int(1), w[2]),
		infer.CheckShape("the bias", c.Input(2), x[1]), infer.CheckShape("the past state", c.Input(3), state...))
}
