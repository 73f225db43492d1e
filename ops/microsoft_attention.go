package ops

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
)

// ONNX Runtime's other transformer operators become ordinary nodes when a model is read.

func microsoftType(name string) ir.OpType { return ir.OpType{Domain: opdef.Microsoft, Name: name} }

func init() {
	opdef.Define(microsoftType("MultiHeadAttention"), opdef.Arity{Required: 3, Inputs: 10, Outputs: 4}, func(a *opdef.Attributes) ir.Op {
		refuseFrom(a, "input", a.Inputs, 8, "past_sequence_length", "cache_indirection")
		refuseFrom(a, "output", a.Outputs, 3, "qk")
		return &MultiHeadAttention{Heads: parsePositive(a, "num_heads"), Scale: a.Float("scale", 0),
			Hidden: a.Float("mask_filter_value", -10000), Causal: a.Bool("unidirectional", false)}
	})
	opdef.Define(microsoftType("GroupQueryAttention"), opdef.Arity{Required: 1, Inputs: 14, Outputs: 4}, parseGroupQueryAttention)
	opdef.Define(microsoftType("RotaryEmbedding"), opdef.Arity{Required: 4, Inputs: 4, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		if a.Bool("is_packed_batching", false) || a.Float("scale", 1) != 1 {
			a.Fail("is_packed_batching, and a scale other than 1, are not supported")
		}
		return &MicrosoftRotaryEmbedding{Heads: parseCount(a, "num_heads"), Width: parseCount(a, "rotary_embedding_dim"), Interleaved: a.Bool("interleaved", false)}
	})
}

// refuseFrom names the inputs or outputs, from a position on, that are not honoured.
func refuseFrom(a *opdef.Attributes, kind string, present []bool, first int, names ...string) {
	for i, name := range names {
		if first+i < len(present) && present[first+i] {
			a.Fail("%s %s is not supported", kind, name)
		}
	}
}

// MultiHeadAttention has the inputs query, key, value, their joined bias, a mask of
// integers, a bias for the scores, and the past key and value. Its outputs are the
// result and the present key and value. A key and value of rank 4 take no bias.
//
// The mask is [batch] numbers of keys, or those followed by the first keys; or it
// is [batch, keys] or [batch, queries, keys], and positive where a key is seen.
type MultiHeadAttention struct {
	Heads int
	// Scale is 0 for 1/√width. Hidden is added to the scores that the mask hides.
	Scale, Hidden float32
	Causal        bool
}

func (*MultiHeadAttention) Type() ir.OpType { return microsoftType("MultiHeadAttention") }

func (op *MultiHeadAttention) Infer(c *ir.Inference) error {
	if c.In[0].Rank() != 3 || c.In[1].Rank() != c.In[2].Rank() {
		return errors.Errorf("the query, key and value have ranks %d, %d and %d, but must have 3, 3 and 3, or 3, 4 and 4", c.In[0].Rank(), c.In[1].Rank(), c.In[2].Rank())
	}
	h, err := inferHeads(c.In, op.Heads, op.Heads)
	if err != nil {
		return err
	}
	past, err := h.cached(c.Input(6), c.Input(7))
	keys := past.Add(h.k[2])
	h.describeCached(c, keys)
	if c.In[1].Rank() == 4 && c.Input(6) != nil {
		return errors.New("a key of rank 4 cannot be given together with a past key")
	}
	if op.Causal && ir.Int(1).Less(h.q[2]) && h.q[2].Differs(h.k[2]) {
		return errors.Errorf("unidirectional needs a new key for each query, but there are %v for %v", h.k[2], h.q[2])
	}
	return cmp.Or(err, narrowFloatTypes.CheckOperands(c.In[0], c.In[1], c.In[2], c.Input(3), c.Input(5), c.Input(6), c.Input(7)),
		infer.CheckShape("the bias", c.Input(3), h.q[3].Add(h.k[3]).Add(h.v[3]).Mul(h.q[1])),
		checkPaddingMask(c.Input(4), h.q[0], h.q[2], keys), infer.CheckBroadcastsTo("attention_bias", c.Input(5), infer.WithSize(h.q, 3, keys)))
}

func (*MultiHeadAttention) Gradient(b *ir.Backward) error { return backward.Fuse(b) }

// describeCached describes the result, and the present key and value.
func (h headShapes) describeCached(c *ir.Inference, keys ir.Dim) {
	for i, shape := range [...]ir.Shape{h.joined(), infer.WithSize(h.k, 2, keys), infer.WithSize(h.v, 2, keys)} {
		c.SetTensor(i, c.In[0].DType, shape)
	}
}

func checkPaddingMask(mask *ir.Info, batch, queries, keys ir.Dim) error {
	if mask == nil {
		return nil
	}
	forms := []ir.Shape{{batch}, {batch.Add(batch)}, {batch, keys}, {batch, queries, keys}}
	if !slices.ContainsFunc(forms, func(form ir.Shape) bool { return infer.CheckShape("", mask, form...) == nil }) {
		return errors.Errorf("the mask has shape %v, but must have one of %v", mask.Shape, forms)
	}
	return infer.Indexes.Check("the mask", mask.DType)
}

// The inputs of GroupQueryAttention after the query, key, value, past key and past value.
const (
	// LastKeysInput is each sample's number of keys, less 1.
	LastKeysInput = 5 + iota
	TotalKeysInput
	CosinesInput
	SinesInput
	PositionsInput
	ScoreBiasInput
)

// GroupQueryAttention is causal attention over a cache that may have room to spare.
// Without a key and value, the query holds the heads of all three.
type GroupQueryAttention struct {
	Heads, KeyHeads int
	// Window, if positive, is how many keys a query sees, its own included.
	Window int
	// Scale is 0 for 1/√width. Softcap applies if it is positive.
	Scale, Softcap      float32
	Rotary, Interleaved bool
}

func parseGroupQueryAttention(a *opdef.Attributes) ir.Op {
	refuseFrom(a, "input", a.Inputs, ScoreBiasInput+1, "head_sink", "k_scale", "v_scale")
	refuseFrom(a, "output", a.Outputs, 3, "output_qk")
	a.Choice("k_quant_type", "NONE")
	a.Choice("v_quant_type", "NONE")
	// It allows a past that has dropped keys, which checkLengths refuses. With a whole past it changes nothing.
	a.Bool("sliding_window_cache", false)
	op := &GroupQueryAttention{Heads: parsePositive(a, "num_heads"), KeyHeads: parsePositive(a, "kv_num_heads"), Window: a.Int("local_window_size", -1),
		Scale: a.Float("scale", 0), Softcap: a.Float("softcap", 0), Rotary: a.Bool("do_rotary", false), Interleaved: a.Bool("rotary_interleaved", false)}
	given := func(i int) bool { return i < len(a.Inputs) && a.Inputs[i] }
	switch {
	case a.Int("smooth_softmax", -1) > 0 || a.Int("qk_output", 0) != 0 || op.Window == 0:
		a.Fail("smooth_softmax, qk_output and a local_window_size of 0 are not supported")
	case !given(LastKeysInput) || !given(TotalKeysInput) || given(1) != given(2):
		a.Fail("needs seqlens_k and total_sequence_length, and both or neither of the key and value")
	case op.Rotary && !(given(CosinesInput) && given(SinesInput)):
		a.Fail("do_rotary needs cos_cache and sin_cache")
	}
	return op
}

func (*GroupQueryAttention) Type() ir.OpType { return microsoftType("GroupQueryAttention") }

func (op *GroupQueryAttention) heads(in []*ir.Info) (headShapes, error) {
	if slices.ContainsFunc(in[:3], func(info *ir.Info) bool { return info != nil && info.Rank() != 3 }) {
		return headShapes{}, errors.New("the query, key and value must have rank 3")
	}
	if in[1] == nil {
		all, err := byHeads("the packed query", in[0], op.Heads+2*op.KeyHeads)
		if err != nil {
			return headShapes{}, err
		}
		part := func(heads int) *ir.Info { return ir.TensorInfo(in[0].DType, infer.WithSize(all, 1, ir.Int(heads))) }
		in = []*ir.Info{part(op.Heads), part(op.KeyHeads), part(op.KeyHeads)}
	}
	return inferHeads(in, op.Heads, op.KeyHeads)
}

func (op *GroupQueryAttention) Infer(c *ir.Inference) error {
	h, err := op.heads(c.In)
	if err != nil {
		return err
	}
	room, err := h.cached(c.In[3], c.In[4])
	if err = cmp.Or(err, narrowFloatTypes.CheckOperands(c.In[0], c.In[1], c.In[2], c.In[3], c.In[4], c.Input(ScoreBiasInput)),
		infer.Indexes.CheckOperands(c.In[LastKeysInput], c.In[TotalKeysInput]), infer.CheckOneElement("total_sequence_length", c.In[TotalKeysInput])); err != nil {
		return err
	}
	total := ir.Unknown()
	if elems, ok := c.NeedDims(TotalKeysInput); ok {
		total = elems[0]
	}
	h.describeCached(c, room.Max(total))
	if op.Rotary {
		err = checkAngles(c.In[CosinesInput], c.In[SinesInput], c.Input(PositionsInput), h.q)
	}
	lastKeys, _ := c.In[LastKeysInput].Elements()
	return cmp.Or(err, h.checkLengths(c.In[LastKeysInput], lastKeys, room, total),
		infer.CheckBroadcastsTo("attention_bias", c.Input(ScoreBiasInput), infer.WithSize(h.q, 3, total)))
}

// checkLengths lets a sample have fewer keys than queries only in a first prompt, which is padded on the right.
func (h headShapes) checkLengths(info *ir.Info, lastKeys []ir.Dim, room, total ir.Dim) error {
	queries := h.q[2]
	if info.Shape.Len().Differs(h.q[0]) || queries.Differs(h.k[2]) {
		return errors.Errorf("seqlens_k has shape %v and there are %v new keys, for %v samples of %v queries", info.Shape, h.k[2], h.q[0], queries)
	}
	for _, last := range lastKeys {
		keys := last.Add(ir.Int(1))
		if keys.Less(ir.Int(0)) || total.Less(keys.Max(queries)) || queries.Less(total) && keys.Less(queries) || room.Add(queries).Less(keys) {
			return errors.Errorf("seqlens_k has %v, which does not suit %v queries, %v past keys and a total_sequence_length of %v", last, queries, room, total)
		}
	}
	return nil
}

// checkAngles checks tables of cosines and sines, and any positions in them, against a shape of byHeads.
func checkAngles(cos, sin, positions *ir.Info, x ir.Shape) error {
	if cos.Rank() != 2 || x[3].Less(cos.Shape[1].Add(cos.Shape[1])) {
		return errors.Errorf("cos_cache has shape %v, but must be a matrix with at most half of %v columns", cos.Shape, x[3])
	}
	err := cmp.Or(narrowFloatTypes.CheckOperands(cos, sin), infer.CheckShape("sin_cache", sin, cos.Shape...))
	if positions == nil {
		return err
	}
	return cmp.Or(err, infer.Indexes.Check("position_ids", positions.DType), infer.CheckBroadcastsTo("position_ids", positions, ir.Shape{x[0], x[2]}))
}

// MicrosoftRotaryEmbedding has the inputs X, positions, cosines and sines. One
// position of rank 0 or 1 is the first token's. Without Heads, all of a head turns.
type MicrosoftRotaryEmbedding RotaryEmbedding

func (*MicrosoftRotaryEmbedding) Type() ir.OpType { return microsoftType("RotaryEmbedding") }

func (op *MicrosoftRotaryEmbedding) Infer(c *ir.Inference) error {
	x, positions, cos, standard := c.In[0], c.In[1], c.In[2], RotaryEmbedding(*op)
	if positions.Rank() < 2 {
		if err := infer.CheckOneElement("position_ids", positions); err != nil {
			return err
		}
	}
	if x.Rank() == 3 && op.Heads == 0 && cos.Rank() == 2 {
		heads, known := x.Shape[2].FloorDiv(cos.Shape[1].Add(cos.Shape[1]).Max(ir.Int(1))).Int()
		standard.Heads = heads
		if !known {
			c.Set(0, x.Type())
			return nil
		}
	}
	return standard.Infer(&ir.Inference{In: []*ir.Info{x, cos, c.In[3], positions}, Out: c.Out})
}

func (*MicrosoftRotaryEmbedding) Gradient(b *ir.Backward) error { return backward.Fuse(b) }
