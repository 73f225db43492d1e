package builtin

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/attention"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	registerFormula(growMultiHeadAttention)
	registerFormula(growGroupQueryAttention)
	registerFormula(growMicrosoftRotaryEmbedding)
}

func growMultiHeadAttention(f formula, op *ops.MultiHeadAttention) {
	var qkv [3]*tile.Tensor
	for i, first := 0, 0; i < len(qkv); i++ {
		t := f.In(i)
		if bias := f.In(3); bias != nil && t.Rank() == 3 {
			t, first = f.of(pointwise.Add, t, bias.Slice(0, first, first+t.Dim(2))), first+t.Dim(2)
		}
		qkv[i] = f.splitHeads(t, op.Heads)
	}
	q := qkv[0]
	p := attention.Problem{Q: q, K: afterPast(f.In(6), qkv[1]), V: afterPast(f.In(7), qkv[2]), Bias: f.wide(5)}
	// A lone query sees all the keys.
	p.Rules = attention.Rules{Scale: scaleOrDefault(op.Scale, q), Causal: op.Causal && q.Dim(2) > 1, Past: p.K.Dim(2) - qkv[1].Dim(2)}
	if f.HasIn(4) {
		seen := f.seenKeys(f.as(tensor.Int64, f.In(4)), q.Dim(0), p.K.Dim(2))
		p.Bias = f.plus(f.of(pointwise.Where, seen, f.Scalar(tensor.Float32, 0), f.Scalar(tensor.Float32, float64(op.Hidden))), p.Bias)
	}
	f.yield(1, p.K)
	f.yield(2, p.V)
	f.yieldHeads(f.attend(p))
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

// stepsPerSampleRun is about how many simple operations it takes to grow one.
const stepsPerSampleRun = 1 << 14

// growGroupQueryAttention takes together the neighbouring samples that have the same number of keys.
func growGroupQueryAttention(f formula, op *ops.GroupQueryAttention) {
	var outputs [3][]*tile.Tensor
	lastKeys := f.Const(ops.LastKeysInput).Int64s()
	for first, end := 0, 0; first < len(lastKeys); first = end {
		for end < len(lastKeys) && lastKeys[end] == lastKeys[first] {
			end++
		}
		f.Graph.Tick(stepsPerSampleRun)
		for i, t := range (sampleRun{f, op, first, end, int(lastKeys[first]) + 1}).attend() {
			outputs[i] = append(outputs[i], t)
		}
	}
	f.yieldHeads(tile.Concat(0, outputs[0]...))
	f.yield(1, tile.Concat(0, outputs[1]...))
	f.yield(2, tile.Concat(0, outputs[2]...))
}

// A sampleRun is the samples [first, end) of a GroupQueryAttention, which each have some keys.
type sampleRun struct {
	f                formula
	op               *ops.GroupQueryAttention
	first, end, keys int
}

// in returns the run's part of an input that broadcasts to a shape of some rank, with the batch first.
func (r sampleRun) in(input, rank int) *tile.Tensor {
	t := r.f.In(input)
	if t == nil || t.Rank() < rank || t.Dim(0) == 1 {
		return t
	}
	return t.Slice(0, r.first, r.end)
}

func (r sampleRun) heads() (q, k, v *tile.Tensor) {
	f, heads, keyHeads := r.f, r.op.Heads, r.op.KeyHeads
	if f.HasIn(1) {
		return f.splitHeads(r.in(0, 3), heads), f.splitHeads(r.in(1, 3), keyHeads), f.splitHeads(r.in(2, 3), keyHeads)
	}
	all := f.splitHeads(r.in(0, 3), heads+2*keyHeads)
	return all.Slice(1, 0, heads), all.Slice(1, heads, heads+keyHeads), all.Slice(1, heads+keyHeads, all.Dim(1))
}

// attend returns the result, and the present key and value.
func (r sampleRun) attend() [3]*tile.Tensor {
	f := r.f
	q, k, v := r.heads()
	queries := q.Dim(2)
	past := max(r.keys-queries, 0)
	if r.op.Rotary {
		cos, sin := f.angles(f.In(ops.CosinesInput), f.In(ops.SinesInput), r.positions(past, queries))
		q, k = f.rotate(q, cos, sin, r.op.Interleaved), f.as(k.DType(), f.rotate(k, cos, sin, r.op.Interleaved))
	}
	k, v = r.present(r.in(3, 4), past, k), r.present(r.in(4, 4), past, v)
	p := attention.Problem{Q: q, K: k.Slice(2, 0, r.keys), V: v.Slice(2, 0, r.keys), Bias: r.in(ops.ScoreBiasInput, 4)}
	p.Rules = attention.Rules{Scale: scaleOrDefault(r.op.Scale, q), Fill: float32(math.Inf(-1)), Softcap: r.op.Softcap, Causal: true, Past: past}
	if p.Bias != nil && p.Bias.Rank() > 0 && p.Bias.Dim(-1) > 1 {
		p.Bias = p.Bias.Slice(p.Bias.Rank()-1, 0, r.keys)
	}
	if window := r.op.Window; window > 0 && window < past+queries {
		p.Keep = f.of(pointwise.Greater, f.counting(r.keys), f.with(pointwise.Add, f.counting(queries), float64(past-window)).Unsqueeze(1))
		// The window of a query that is padding may hold no key.
		p.ZeroHidden = r.keys < queries
	}
	return [...]*tile.Tensor{f.attend(p), k, v}
}

// positions follows ONNX Runtime, which counts on from the first of position_ids in a first prompt.
func (r sampleRun) positions(past, queries int) *tile.Tensor {
	f := r.f
	switch given := f.In(ops.PositionsInput); {
	case given == nil:
		return f.with(pointwise.Add, f.counting(queries), float64(past))
	case f.Const(ops.TotalKeysInput).Int64s()[0] == int64(queries):
		return f.of(pointwise.Add, f.counting(queries), f.as(tensor.Int64, f.Graph.Reshape(given, given.Len()).Slice(0, 0, 1)))
	}
	return r.in(ops.PositionsInput, 2)
}

// present puts new tokens after the first of a cache, which may be nil, and zeros after them.
func (r sampleRun) present(cache *tile.Tensor, past int, tokens *tile.Tensor) *tile.Tensor {
	if cache != nil {
		tokens = afterPast(cache.Slice(2, 0, past), tokens)
	}
	spare := slices.Clone(tokens.Shape())
	if spare[2] = r.f.OutShape(1)[2] - spare[2]; spare[2] == 0 {
		return tokens
	}
	return tile.Concat(2, tokens, r.f.Scalar(tokens.DType(), 0).Broadcast(spare...))
}

func growMicrosoftRotaryEmbedding(f formula, op *ops.MicrosoftRotaryEmbedding) {
	x, positions, heads := f.In(0), f.In(1), op.Heads
	if heads == 0 && x.Rank() == 3 {
		heads = x.Dim(2) / (2 * f.InShape(2)[1])
	}
	x = f.splitHeads(x, heads)
	if positions.Rank() < 2 {
		positions = f.of(pointwise.Add, f.counting(x.Dim(2)), f.as(tensor.Int64, positions))
	}
	cos, sin := f.angles(f.In(2), f.In(3), positions)
	f.yieldHeads(f.rotate(x, cos, sin, op.Interleaved))
}
