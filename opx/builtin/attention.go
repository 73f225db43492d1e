package builtin

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/lengths"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/attention"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	registerFormula(growFusedAttention)
	registerFormula(growAttention)
	registerFormula(growRotaryEmbedding)
	registerFormula(growLinearAttention)
	registerFormula(growCausalConv)
}

// splitHeads views [batch, tokens, heads*width] as [batch, heads, tokens, width]. It leaves nil and rank 4 alone.
func (f formula) splitHeads(t *tile.Tensor, heads int) *tile.Tensor {
	if t == nil || t.Rank() == 4 {
		return t
	}
	return f.Graph.Reshape(t, t.Dim(0), t.Dim(1), heads, t.Dim(2)/heads).Transpose(0, 2, 1, 3)
}

// yieldHeads sets the first output, undoing splitHeads if the output has rank 3.
func (f formula) yieldHeads(t *tile.Tensor) {
	if f.OutInfo[0].Rank() == 3 {
		t = t.Transpose(0, 2, 1, 3)
	}
	f.yield(0, t)
}

// afterPast joins tokens to those before them, which may be nil.
func afterPast(past, t *tile.Tensor) *tile.Tensor {
	if past == nil {
		return t
	}
	return tile.Concat(2, past, t)
}

// keysAndValues sets those of a problem. They are some tokens after the past, which is the inputs from one on.
func (f formula) keysAndValues(p *attention.Problem, past int, k, v *tile.Tensor) {
	n := lengths.NodeOf(f.Context)
	keys := n.TrueIn[1].Shape[n.TrueIn[1].Rank()-2]
	if f.HasIn(past) {
		keys = keys.Add(n.TrueIn[past].Shape[2])
	}
	p.Lengths = n.Length(keys)
	join := func(i int, tokens *tile.Tensor) *tile.Tensor {
		if p.Lengths == nil || !f.HasIn(past+i) {
			return afterPast(f.In(past+i), tokens)
		}
		present, _ := n.Extend(past+i, 1+i)
		n.Put(present, 2, n.TrueIn[past+i].Shape[2], tokens)
		return present
	}
	p.K, p.V = join(0, k), join(1, v)
}

func (f formula) yieldPresent(p attention.Problem) {
	f.yield(1, p.K)
	f.yield(2, p.V)
}

// scaleOrDefault takes 0 for the inverse root of the queries' width.
func scaleOrDefault(scale float32, q *tile.Tensor) float32 {
	if scale != 0 {
		return scale
	}
	return float32(1 / math.Sqrt(float64(max(q.Dim(3), 1))))
}

// attend solves a problem whose tensors may be of any float types.
func (f formula) attend(p attention.Problem) *tile.Tensor {
	onHost := f.Graph.Target().IsHost()
	if computedType(p) == tensor.Float64 || !onHost && min(p.Q.Len(), p.K.Len(), p.V.Len()) == 0 {
		y, _ := f.attendInStages(p, ops.SoftmaxScores)
		return y
	}
	f.Graph.Scope().FLOPs += 2 * int64(p.Q.Dim(0)*p.Q.Dim(1)*p.Q.Dim(2)) * int64(p.K.Dim(2)) * int64(p.K.Dim(3)+p.V.Dim(3))
	if onHost {
		p.Q, p.Bias = f.as(tensor.Float32, p.Q), f.as(tensor.Float32, p.Bias)
		return attention.Fused(f.Graph, p)
	}
	dtype := p.K.DType()
	if p.V.DType() != dtype {
		dtype = tensor.Float32
	}
	p.Q, p.K, p.V = f.as(dtype, p.Q), f.as(dtype, p.K), f.as(dtype, p.V)
	if p.Bias != nil && p.Bias.DType() == tensor.Float64 {
		p.Bias = f.as(tensor.Float32, p.Bias)
	}
	return attention.OnTiles(blockingDevice(f.Context, dtype), p)
}

func computedType(p attention.Problem) tensor.DType {
	if p.Q.DType() == tensor.Float64 || p.K.DType() == tensor.Float64 || p.V.DType() == tensor.Float64 {
		return tensor.Float64
	}
	return tensor.Float32
}

// unify converts a problem to the type that it is computed in.
func (f formula) unify(p *attention.Problem) {
	dtype := computedType(*p)
	p.Q, p.K, p.V, p.Bias = f.as(dtype, p.Q), f.as(dtype, p.K), f.as(dtype, p.V), f.as(dtype, p.Bias)
}

// attendInStages is attend by products that the planner spreads over the tiles. It also returns the scores at a stage.
func (f formula) attendInStages(p attention.Problem, stage int) (y, scores *tile.Tensor) {
	stages := f.scoresInStages(&p)
	return f.groupedProduct(stages[ops.SoftmaxScores], p.V, 1), stages[stage]
}

// scoresInStages also unifies the problem, and clears the values that do not count.
func (f formula) scoresInStages(p *attention.Problem) (stages [ops.SoftmaxScores + 1]*tile.Tensor) {
	f.unify(p)
	noteOnTiles(f.Context, "attention in "+p.Q.DType().String()+", with all its scores in memory at once")
	// All the scores are held at once, so too many are refused before their products are planned.
	bytes := float64(p.Q.Dim(0)*p.Q.Dim(1)*p.Q.Dim(2)) * float64(p.K.Dim(2)) * float64(p.Q.DType().Size())
	f.Graph.CheckMemory(int(min(bytes, math.MaxInt/2)))
	s := f.groupedProduct(p.Q, p.K.Transpose(0, 1, 3, 2), p.Scale)
	stages[ops.ScaledScores] = s
	if limit := float64(p.Softcap); limit > 0 {
		s = f.with(pointwise.Mul, f.of(pointwise.Tanh, f.with(pointwise.Div, s, limit)), limit)
	}
	stages[ops.CappedScores] = s
	s = f.masked(s, p.Keep, float64(p.Fill))
	s = f.plus(s, p.Bias)
	seen, counted := f.visibleKeys(*p)
	s = f.masked(s, seen, math.Inf(-1))
	stages[ops.MaskedScores] = s
	s = f.softmax(s, 3, false)
	if p.ZeroNaN {
		s = f.of(pointwise.Where, f.of(pointwise.IsNaN, s), f.Scalar(s.DType(), 0), s)
	}
	if p.ZeroHidden {
		hidden := f.with(pointwise.Equal, stages[ops.MaskedScores], math.Inf(-1))
		s = f.of(pointwise.Where, hidden, f.Scalar(s.DType(), 0), s)
	}
	if p.Lengths != nil || p.Window > 0 {
		// A query may see no key, and then has no softmax.
		s = f.masked(s, seen, 0)
	}
	stages[ops.SoftmaxScores] = s
	if counted != nil {
		// A weight of 0 would not hide a NaN.
		p.V = f.masked(p.V, counted.Transpose(0, 1, 3, 2), 0)
	}
	return stages
}

// visibleKeys returns which keys each query sees, and which are within their sample's length.
// Both broadcast to the scores, and are nil if that is all of them.
func (f formula) visibleKeys(p attention.Problem) (seen, counted *tile.Tensor) {
	if p.Lengths == nil && !p.Causal {
		return nil, nil
	}
	queries, key := p.Q.Dim(2), f.counting(p.K.Dim(2))
	past := f.Scalar(tensor.Int64, float64(p.Past))
	if p.Lengths != nil {
		lengths := f.alongAxis(f.as(tensor.Int64, p.Lengths), 0, 4)
		counted = f.of(pointwise.Less, key, lengths)
		past = f.with(pointwise.Max, f.with(pointwise.Sub, lengths, float64(queries)), 0)
	}
	if !p.Causal {
		return counted, counted
	}
	position := f.of(pointwise.Add, f.counting(queries).Unsqueeze(1), past)
	seen = f.both(counted, f.of(pointwise.LessOrEqual, key, position))
	if p.Window > 0 {
		seen = f.both(seen, f.of(pointwise.Greater, key, f.with(pointwise.Sub, position, float64(min(p.Window, math.MaxInt32)))))
	}
	return seen, counted
}

// masked replaces the elements of x where keep, which may be nil, is false.
func (f formula) masked(x, keep *tile.Tensor, fill float64) *tile.Tensor {
	if keep == nil {
		return x
	}
	return f.of(pointwise.Where, keep, x, f.Scalar(x.DType(), fill))
}

// both joins a condition to a mask that may be nil.
func (f formula) both(mask, condition *tile.Tensor) *tile.Tensor {
	if mask == nil {
		return condition
	}
	return f.of(pointwise.And, mask, condition)
}

// groupedProduct multiplies each head of a by the head of b that its group shares.
func (f formula) groupedProduct(a, b *tile.Tensor, alpha float32) *tile.Tensor {
	batch, heads, rows := a.Dim(0), a.Dim(1), a.Dim(2)
	grouped := f.Graph.Reshape(a, batch, b.Dim(1), heads/b.Dim(1)*rows, a.Dim(3))
	return f.Graph.Reshape(f.Apply(&forms.MatMul{Alpha: alpha}, grouped, b), batch, heads, rows, b.Dim(3))
}

func growFusedAttention(f formula, op *forms.Attention) {
	f.yield(0, f.attend(f.fusedProblem(op, f.OutShape(0))))
}

func (f formula) fusedProblem(op *forms.Attention, resultShape []int) attention.Problem {
	out := slices.Concat([]int{1, 1}, resultShape)
	batch, heads, queries := out[len(out)-4], out[len(out)-3], out[len(out)-2]
	q, k, v := f.In(0), f.In(1), f.In(2)
	n := lengths.NodeOf(f.Context)
	return attention.Problem{
		Q:    q.Broadcast(batch, heads, queries, q.Dim(-1)),
		K:    k.Broadcast(batch, heads, k.Dim(-2), v.Dim(-2)).Transpose(0, 1, 3, 2),
		V:    v.Broadcast(batch, heads, v.Dim(-2), v.Dim(-1)),
		Keep: f.In(3), Bias: f.In(4), Lengths: n.Length(n.TrueIn[2].Shape[v.Rank()-2]),
		Rules: attention.Rules{Scale: op.Scale, Fill: op.Fill, ZeroNaN: op.ZeroNaN},
	}
}

func growAttention(f formula, op *ops.Attention) {
	p := f.standardProblem(op)
	f.yieldPresent(p)
	switch {
	case f.HasOut(3):
		y, scores := f.attendInStages(p, op.ScoresStage)
		f.yieldHeads(y)
		f.yield(3, scores)
	case f.HasOut(0):
		f.yieldHeads(f.attend(p))
	}
}

func (f formula) standardProblem(op *ops.Attention) attention.Problem {
	q, k, v := f.splitHeads(f.In(0), op.Heads), f.splitHeads(f.In(1), op.KeyHeads), f.splitHeads(f.In(2), op.KeyHeads)
	p := attention.Problem{Q: q}
	f.keysAndValues(&p, 4, k, v)
	p.Rules = attention.Rules{Scale: op.Scale, Fill: float32(math.Inf(-1)), Softcap: op.Softcap, Causal: op.Causal, Past: p.K.Dim(2) - k.Dim(2)}
	if !op.HasScale {
		p.Scale = scaleOrDefault(0, q)
	}
	if op.SoftmaxType == tensor.Float64 {
		p.Q = f.as(tensor.Float64, q)
	}
	if mask := f.In(3); mask != nil && mask.DType() == tensor.Bool {
		p.Keep = f.padKeys(mask, p.K.Dim(2), 0)
	} else if mask != nil {
		p.Bias = f.padKeys(f.as(p.Q.DType(), mask), p.K.Dim(2), math.Inf(-1))
	}
	if counts := f.In(6); counts != nil {
		f.keepOnly(&p, f.of(pointwise.Less, f.counting(p.K.Dim(2)), f.alongAxis(f.as(tensor.Int64, counts), 0, 4)))
	}
	// A query that is padding may see no key. PyTorch gives it zeros, where NaN would reach every token in the next layer.
	p.ZeroHidden = p.Keep != nil
	return p
}

// padKeys extends a mask that stops short of the last keys.
func (f formula) padKeys(mask *tile.Tensor, keys int, hidden float64) *tile.Tensor {
	if mask.Rank() == 0 || mask.Dim(-1) >= keys {
		return mask
	}
	rest := slices.Clone(mask.Shape())
	rest[len(rest)-1] = keys - mask.Dim(-1)
	return f.Graph.Contiguous(tile.Concat(len(rest)-1, mask, f.Scalar(mask.DType(), hidden).Broadcast(rest...)))
}

// keepOnly adds a condition to a problem's boolean mask.
func (f formula) keepOnly(p *attention.Problem, condition *tile.Tensor) {
	p.Keep = f.both(p.Keep, condition)
}

// A rotation is either kind of RotaryEmbedding, with its input split into heads.
type rotation struct {
	x, cos, sin *tile.Tensor
	// positions is nil if the cosines, which are the input cosInput, are not a table. The sines follow them.
	positions   *tile.Tensor
	cosInput    int
	interleaved bool
}

func (f formula) rotationOf(op *ops.RotaryEmbedding, cosInput int, positions *tile.Tensor) rotation {
	r := rotation{f.splitHeads(f.In(0), op.Heads), f.In(cosInput), f.In(cosInput + 1), positions, cosInput, op.Interleaved}
	if positions != nil {
		r.cos, r.sin = f.angles(r.cos, r.sin, positions)
	}
	return r
}

func growRotaryEmbedding(f formula, op *ops.RotaryEmbedding) {
	f.yieldRotated(f.rotationOf(op, 1, f.In(3)))
}

func (f formula) yieldRotated(r rotation) { f.yieldHeads(f.rotate(r.x, r.cos, r.sin, r.interleaved)) }

// angles looks up positions in tables of cosines and sines.
func (f formula) angles(cosines, sines, positions *tile.Tensor) (cos, sin *tile.Tensor) {
	return f.Apply(&ops.Gather{}, cosines, positions), f.Apply(&ops.Gather{}, sines, positions)
}

func (f formula) rotate(x, cos, sin *tile.Tensor, interleaved bool) *tile.Tensor {
	return attention.Rotate(f.Graph, f.as(tensor.Float32, x), f.as(tensor.Float32, cos), f.as(tensor.Float32, sin), interleaved)
}

func growLinearAttention(f formula, op *ops.LinearAttention) {
	r := attention.Recurrence{Q: f.splitHeads(f.wide(0), op.Heads), K: f.splitHeads(f.wide(1), op.KeyHeads), V: f.splitHeads(f.wide(2), op.KeyHeads),
		State: f.wide(3), Decay: f.splitHeads(f.wide(4), op.KeyHeads)}
	r.Scale = scaleOrDefault(op.Scale, r.Q)
	if r.State == nil {
		r.State = f.Scalar(tensor.Float32, 0)
	}
	if beta := f.wide(5); beta != nil {
		r.Beta = f.splitHeads(beta, beta.Dim(2))
	}
	answers, state := attention.Linear(f.Graph, r)
	f.yield(0, answers)
	f.yield(1, state)
}

func growCausalConv(f formula, op *ops.CausalConvWithState) {
	x, weights, past := f.In(0), f.In(1), f.In(3)
	if past == nil {
		past = f.Scalar(x.DType(), 0).Broadcast(x.Dim(0), x.Dim(1), weights.Dim(2)-1)
	}
	joined, conv := afterPast(past, x), &forms.Conv{Conv: ops.Conv{Group: x.Dim(1)}}
	if op.SiLU {
		conv.Activation.Name = "SiLU"
	}
	f.yield(1, joined.Slice(2, x.Dim(2), joined.Dim(2)))
	if x.Len() > 0 {
		x = f.Apply(conv, joined, weights, f.In(2))
	}
	f.yield(0, x)
}
