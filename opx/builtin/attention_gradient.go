package builtin

import (
	"slices"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/attention"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/reduce"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// scoreGradients has that of the scores at each stage, or nil.
type scoreGradients [ops.SoftmaxScores + 1]*tile.Tensor

// attendBack returns the gradients of a problem's operands. That of its bias is in the shape of the scores, and only sure to be there if it is asked for.
func (d fusedGradient) attendBack(p attention.Problem, given scoreGradients, wantsBias bool) (_ attention.Gradients, bias *tile.Tensor) {
	dtype, shape := computedType(p), []int{p.Q.Dim(0), p.Q.Dim(1), p.Q.Dim(2), p.V.Dim(3)}
	g := d.gradient(0, dtype)
	switch _, isFused := d.op.Of.(*forms.Attention); {
	case g == nil:
		g = d.Scalar(dtype, 0).Broadcast(shape...)
	case !isFused:
		g = d.splitHeads(g, shape[1])
	}
	g = d.Graph.Reshape(g, shape...)
	isPlain := given == scoreGradients{} && !wantsBias && p.Softcap <= 0 && min(p.Q.Len(), p.K.Len(), p.V.Len()) > 0
	if !isPlain || dtype != tensor.Float32 || !d.Graph.Target().IsHost() {
		return d.attendBackInStages(p, g, given)
	}
	d.unify(&p)
	d.Graph.Scope().FLOPs += 2 * int64(shape[0]*shape[1]*shape[2]) * int64(p.K.Dim(2)) * int64(3*p.K.Dim(3)+2*p.V.Dim(3))
	return attention.Gradient(d.Graph, p, g), nil
}

// attendBackInStages undoes scoresInStages.
func (f formula) attendBackInStages(p attention.Problem, g *tile.Tensor, given scoreGradients) (gradients attention.Gradients, bias *tile.Tensor) {
	stages := f.scoresInStages(&p)
	arrive := func(s *tile.Tensor, stage int) *tile.Tensor { return f.plus(s, f.as(s.DType(), given[stage])) }
	weights := stages[ops.SoftmaxScores]
	gradients.V = f.summedOverGroup(weights, g, p.V.Dim(1), 1)
	s := arrive(f.groupedProduct(g, p.V.Transpose(0, 1, 3, 2), 1), ops.SoftmaxScores)
	s = f.standardized(s, f.over(reduce.Sum, f.of(pointwise.Mul, s, weights), 3), weights, nil)
	bias = arrive(s, ops.MaskedScores)
	s = arrive(f.masked(bias, p.Keep, 0), ops.CappedScores)
	if p.Softcap > 0 {
		tanh := expr.Arg(1).Div(expr.Const(float64(p.Softcap)))
		s = elementwise.Map(f.Graph, expr.Arg(0).Mul(expr.Const(1).Sub(tanh.Mul(tanh))), s, stages[ops.CappedScores])
	}
	s = arrive(s, ops.ScaledScores)
	gradients.Q, gradients.K = f.groupedProduct(s, p.K, p.Scale), f.summedOverGroup(s, p.Q, p.K.Dim(1), p.Scale)
	return gradients, bias
}

// summedOverGroup multiplies the transpose of each head of a by that head of b, and adds up the heads of each group.
func (f formula) summedOverGroup(a, b *tile.Tensor, groups int, alpha float32) *tile.Tensor {
	stacked := func(t *tile.Tensor) *tile.Tensor {
		return f.Graph.Reshape(t, t.Dim(0), groups, t.Dim(1)/groups*t.Dim(2), t.Dim(3))
	}
	return f.Apply(&forms.MatMul{Alpha: alpha}, stacked(a).Transpose(0, 1, 3, 2), stacked(b))
}

func (d fusedGradient) fusedAttentionGradient(op *forms.Attention) {
	const biasInput = 4
	gradients, bias := d.attendBack(d.fusedProblem(op, d.InShape(backward.FirstGradient)), scoreGradients{}, d.wants(biasInput))
	d.giveSum(0, gradients.Q)
	d.giveSum(1, gradients.K.Transpose(0, 1, 3, 2))
	d.giveSum(2, gradients.V)
	d.giveSum(biasInput, bias)
}

func (d fusedGradient) standardAttentionGradient(op *ops.Attention) {
	const maskInput, pastInput = 3, 4
	var given scoreGradients
	given[op.ScoresStage] = d.In(backward.FirstGradient + 3)
	gradients, bias := d.attendBack(d.standardProblem(op), given, d.wants(maskInput))
	d.giveHeads(gradients, pastInput)
	if !d.wants(maskInput) {
		return
	}
	if mask := d.InShape(maskInput); len(mask) > 0 {
		bias = bias.Slice(3, 0, mask[len(mask)-1])
	}
	d.giveSum(maskInput, bias)
}

func (d fusedGradient) multiHeadGradient(op *ops.MultiHeadAttention) {
	const joinedBiasInput, scoreBiasInput, pastInput = 3, 5, 6
	gradients, bias := d.attendBack(d.multiHeadProblem(op), scoreGradients{}, d.wants(scoreBiasInput))
	qkv := d.giveHeads(gradients, pastInput)
	d.giveSum(scoreBiasInput, bias)
	if !d.wants(joinedBiasInput) {
		return
	}
	for i, t := range qkv {
		if d.InInfo[i].Rank() == 3 {
			qkv[i] = d.Graph.Reshape(d.over(reduce.Sum, t, 0, 2), t.Dim(1)*t.Dim(3))
		} else {
			qkv[i] = d.Scalar(t.DType(), 0).Broadcast(t.Dim(1) * t.Dim(3))
		}
	}
	d.give(joinedBiasInput, tile.Concat(0, qkv[:]...))
}

// giveHeads undoes keysAndValues and splitHeads. It returns the gradients of the first three inputs, still in heads.
func (d fusedGradient) giveHeads(gradients attention.Gradients, pastInput int) [3]*tile.Tensor {
	qkv := [...]*tile.Tensor{gradients.Q, gradients.K, gradients.V}
	for i := 1; i < len(qkv); i++ {
		present := d.plus(qkv[i], d.gradient(i, qkv[i].DType()))
		past := present.Dim(2) - d.In(i).Dim(-2)
		d.give(pastInput+i-1, present.Slice(2, 0, past))
		qkv[i] = present.Slice(2, past, present.Dim(2))
	}
	for i, t := range qkv {
		d.giveJoined(i, t)
	}
	return qkv
}

// giveJoined is give for an input that has been through splitHeads.
func (d fusedGradient) giveJoined(input int, t *tile.Tensor) {
	if d.InInfo[input].Rank() == 3 {
		t = t.Transpose(0, 2, 1, 3)
	}
	d.give(input, t)
}

func (d fusedGradient) rotationGradient(r rotation) {
	g := d.splitHeads(d.gradient(0, tensor.Float32), r.x.Dim(1))
	d.giveJoined(0, d.rotate(g, r.cos, d.of(pointwise.Neg, r.sin), r.interleaved))
	if !d.wants(r.cosInput) && !d.wants(r.cosInput+1) {
		return
	}
	operands := slices.Concat(d.pairsOf(g, r), d.pairsOf(d.as(tensor.Float32, r.x), r))
	g0, g1, x0, x1 := expr.Arg(0), expr.Arg(1), expr.Arg(2), expr.Arg(3)
	for i, e := range [...]*expr.Expr{g0.Mul(x0).Add(g1.Mul(x1)), g1.Mul(x0).Sub(g0.Mul(x1))} {
		input := r.cosInput + i
		angles := d.sumTo(d.over(reduce.Sum, elementwise.Map(d.Graph, e, operands...), 1).Squeeze(1), r.cos.Shape())
		if r.positions != nil {
			zeros := d.Scalar(tensor.Float32, 0).Broadcast(d.InShape(input)...)
			angles = d.Apply(&backward.GatherAdd{}, zeros, d.Graph.Reshape(angles, r.cos.Shape()...), r.positions)
		}
		d.give(input, angles)
	}
}

// pairsOf returns the first and the second elements of the pairs that a rotation turns.
func (f formula) pairsOf(t *tile.Tensor, r rotation) []*tile.Tensor {
	pairs := r.cos.Dim(-1)
	if !r.interleaved {
		return []*tile.Tensor{t.Slice(3, 0, pairs), t.Slice(3, pairs, 2*pairs)}
	}
	t = f.Graph.Reshape(t.Slice(3, 0, 2*pairs), t.Dim(0), t.Dim(1), t.Dim(2), pairs, 2)
	return []*tile.Tensor{t.Index(4, 0), t.Index(4, 1)}
}
