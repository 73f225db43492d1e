// Package attention holds the vertices of attention layers. Its tensors
// are shaped [batch, heads, tokens, width], and may have any strides but the last.
package attention

import (
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Problem is Softmax(scores)*V. The scores start as Scale*Q*Kᵀ, and go through
// the soft cap, Keep, Bias and the causal mask, in that order.
type Problem struct {
	// K and V may have fewer heads than Q. Each then serves a group of adjacent heads.
	Q, K, V *tile.Tensor
	// Keep and Bias may be nil, and broadcast to [batch, heads, queries, keys].
	// A score becomes Fill where Keep is false, and has Bias added.
	Keep, Bias *tile.Tensor
	// Lengths, which may be nil, is int32 of shape [batch] or [1], and says how many of each sample's
	// keys count. The rest of K, V, Keep and Bias may hold anything. A sample with no keys gives zeros.
	Lengths *tile.Tensor
	Rules
}

// Rules are the parameters of a Problem that are not tensors.
type Rules struct {
	Scale, Fill float32
	// Softcap, if it is positive, turns a score s into Softcap*tanh(s/Softcap).
	Softcap float32
	// Causal hides from query i the keys after Past+i. With Lengths, the queries
	// are the last of a sample's tokens, and max(length-queries, 0) stands for Past.
	Causal bool
	Past   int
	// Window, if it is positive, also hides from causal query i the keys up to
	// Past+i-Window. A query that then sees none gives zeros.
	Window int
	// ZeroNaN gives weights of 0, and not NaN, to a row that has no softmax, such as one of -Inf.
	ZeroNaN bool
	// ZeroHidden does that only for a row of -Inf.
	ZeroHidden bool
}

// Fused solves a problem on the host, and keeps only a block of scores at a time. K and V may be floats of 16
// bits. The result does not depend on the number of threads, and lies in memory as [batch, queries, heads, width].
func Fused(g *tile.Graph, p Problem) *tile.Tensor {
	batch, heads, queries := p.Q.Dim(0), p.Q.Dim(1), p.Q.Dim(2)
	out := g.Variable("attention", tensor.Float32, batch, queries, heads, p.V.Dim(3)).Transpose(0, 2, 1, 3)
	if out.Len() == 0 {
		return out
	}
	p.K, p.V = distinctHeads(p.K, p.V)
	if j := newJob(p); j.repaysPacking() {
		prefill(g, j, p, out)
	} else {
		decode(g, j, p, out)
	}
	return out
}

func broadcastMask(mask *tile.Tensor, shape ...int) *tile.Tensor {
	if mask == nil {
		return nil
	}
	return mask.Broadcast(shape...)
}

// largestGroup bounds the search for repeated heads, far above what models have.
const largestGroup = 256

// distinctHeads undoes the repetition by which exporters spell out grouped queries.
func distinctHeads(k, v *tile.Tensor) (*tile.Tensor, *tile.Tensor) {
	if k.Len() == 0 {
		return k, v
	}
	first, group := k.Slice(1, 0, 1), 1
	for group < min(k.Dim(1), largestGroup) && k.Slice(1, group, group+1).Equal(first) {
		group++
	}
	if group > 1 && k.Dim(1)%group == 0 {
		if fewK, fewV := oneOfEach(k, group), oneOfEach(v, group); fewK != nil && fewV != nil {
			return fewK, fewV
		}
	}
	return k, v
}

// oneOfEach returns the first of each group of heads if the others repeat it, and else nil.
func oneOfEach(t *tile.Tensor, group int) *tile.Tensor {
	grouped, ok := t.Reshape(t.Dim(0), t.Dim(1)/group, group, t.Dim(2), t.Dim(3))
	if !ok || !grouped.Slice(2, 0, 1).Broadcast(grouped.Shape()...).Equal(grouped) {
		return nil
	}
	return grouped.Index(2, 0)
}
