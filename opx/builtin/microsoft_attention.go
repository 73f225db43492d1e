package builtin

import (
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/attention"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	registerFormula(growMultiHeadAttention)
	registerFormula(growMicrosoftRotaryEmbedding)
}

func growMultiHeadAttention(f formula, op *ops.MultiHeadAttention) {
	p := f.multiHeadProblem(op)
	f.yieldPresent(p)
	f.yieldHeads(f.attend(p))
}

func (f formula) multiHeadProblem(op *ops.MultiHeadAttention) attention.Problem {
	var qkv [3]*tile.Tensor
	for i, first := 0, 0; i < len(qkv); i++ {
		t := f.In(i)
		if bias := f.In(3); bias != nil && t.Rank() == 3 {
			t, first = f.of(pointwise.Add, t, bias.Slice(0, first, first+t.Dim(2))), first+t.Dim(2)
		}
		qkv[i] = f.splitHeads(t, op.Heads)
	}
	q := qkv[0]
	p := attention.Problem{Q: q, Bias: f.wide(5)}
	f.keysAndValues(&p, 6, qkv[1], qkv[2])
	// A lone query sees all the keys.
	p.Rules = attention.Rules{Scale: scaleOrDefault(op.Scale, q), Causal: op.Causal && q.Dim(2) > 1, Past: p.K.Dim(2) - qkv[1].Dim(2)}
	if f.HasIn(4) {
		seen := f.seenKeys(f.as(tensor.Int64, f.In(4)), q.Dim(0), p.K.Dim(2))
		p.Bias = f.plus(f.of(pointwise.Where, seen, f.Scalar(tensor.Float32, 0), f.Scalar(tensor.Float32, float64(op.Hidden))), p.Bias)
	}
	return p
}

// seenKeys turns any form of MultiHeadAttention's mask into booleans that broadcast to the scores.
func (f formula) seenKeys(mask *tile.Tensor, batch, keys int) *tile.Tensor {
	if mask.Rank() == 2 {
		mask = mask.Unsqueeze(1)
	}
	if mask.Rank() == 3 {
		return f.with(pointwise.Greater, mask.Unsqueeze(1), 0)
	}
	key := f.counting(keys)
	seen := f.of(pointwise.Less, key, f.alongAxis(mask.Slice(0, 0, batch), 0, 4))
	if mask.Len() > batch {
		seen = f.of(pointwise.And, seen, f.of(pointwise.GreaterOrEqual, key, f.alongAxis(mask.Slice(0, batch, 2*batch), 0, 4)))
	}
	return seen
}

func growMicrosoftRotaryEmbedding(f formula, op *ops.MicrosoftRotaryEmbedding) {
	f.yieldRotated(f.microsoftRotation(op))
}

func (f formula) microsoftRotation(op *ops.MicrosoftRotaryEmbedding) rotation {
	x, positions, standard := f.In(0), f.In(1), ops.RotaryEmbedding(*op)
	if op.Heads == 0 && x.Rank() == 3 {
		standard.Heads = x.Dim(2) / (2 * f.InShape(2)[1])
	}
	if positions.Rank() < 2 {
		positions = f.of(pointwise.Add, f.counting(x.Dim(-2)), f.as(tensor.Int64, positions))
	}
	return f.rotationOf(&standard, 2, positions)
}
