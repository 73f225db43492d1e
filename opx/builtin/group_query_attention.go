package builtin

import (
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/lengths"
	"github.com/inlay/inlay/internal/tilelib/attention"
	"github.com/inlay/inlay/internal/tilelib/ragged"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/dynamic"
)

func init() { registerFormula(growGroupQueryAttention) }

// The caches of GroupQueryAttention are its inputs from pastKeyInput on, and its outputs from 1 on.
const pastKeyInput = 3

// A groupQuery is a GroupQueryAttention whose samples' lengths are operands, so that one program serves them all.
type groupQuery struct {
	formula
	node lengths.Node
	op   *ops.GroupQueryAttention
	// room is the true length of the past, and total that of the longest sample.
	room, total ir.Dim
	// These have an int32 for each sample: its keys, and where its new tokens begin and end in the cache.
	keys, begin, end *tile.Tensor
	// positions has an int64 for each query.
	positions *tile.Tensor
}

func growGroupQueryAttention(f formula, op *ops.GroupQueryAttention) {
	a := groupQuery{formula: f, node: lengths.NodeOf(f.Context), op: op}
	total, _ := a.node.TrueIn[ops.TotalKeysInput].Elements()
	if a.total = total[0]; f.HasIn(pastKeyInput) {
		a.room = a.node.TrueIn[pastKeyInput].Shape[2]
	}
	q, k, v := a.heads()
	a.locate(q.Dim(0), q.Dim(2))
	caches := [...]cache{a.extend(0, k), a.extend(1, v)}
	if a.appendsAtOnce(q, caches) {
		q = a.appendAtOnce(q, k, v, caches)
	} else {
		q = a.appendInSteps(q, k, v, caches)
	}
	f.yield(1, caches[0].Tensor)
	f.yield(2, caches[1].Tensor)
	p := attention.Problem{Q: q, K: caches[0].Tensor, V: caches[1].Tensor, Bias: f.In(ops.ScoreBiasInput), Lengths: a.keys}
	p.Rules = attention.Rules{Scale: scaleOrDefault(op.Scale, q), Fill: float32(math.Inf(-1)), Softcap: op.Softcap, Causal: true, Window: max(op.Window, 0)}
	// A buffer may be far longer than what is in use, and a simulated target works through all that it is given.
	if used, fixed := a.total.Int(); fixed {
		p.K, p.V = p.K.Slice(2, 0, used), p.V.Slice(2, 0, used)
	}
	f.yieldHeads(f.attend(p))
}

func (a *groupQuery) heads() (q, k, v *tile.Tensor) {
	heads, keyHeads := a.op.Heads, a.op.KeyHeads
	if a.HasIn(1) {
		return a.splitHeads(a.In(0), heads), a.splitHeads(a.In(1), keyHeads), a.splitHeads(a.In(2), keyHeads)
	}
	all := a.splitHeads(a.In(0), heads+2*keyHeads)
	return all.Slice(1, 0, heads), all.Slice(1, heads, heads+keyHeads), all.Slice(1, heads+keyHeads, all.Dim(1))
}

// locate checks seqlens_k, and works out from it where each sample's tokens go.
func (a *groupQuery) locate(batch, queries int) {
	g := a.Graph
	a.keys, a.begin, a.end = g.Variable("keys", tensor.Int32, batch), g.Variable("begin", tensor.Int32, batch), g.Variable("end", tensor.Int32, batch)
	a.positions = g.Variable("positions", tensor.Int64, batch, queries)
	lastKeys := g.Reshape(a.as(tensor.Int64, a.In(ops.LastKeysInput)), batch)
	var given, first *tile.Tensor
	if a.op.Rotary && a.HasIn(ops.PositionsInput) && a.positions.Len() > 0 {
		given = a.as(tensor.Int64, a.In(ops.PositionsInput)).Broadcast(batch, queries)
		first = lengths.Corner(given, []int{1, 1})
	}
	g.Spread(tile.Work{Name: "locate tokens", CyclesPerItem: float64(10 + queries), Run: locateTokens}, 1,
		tile.Out(a.keys), tile.Out(a.begin), tile.Out(a.end), tile.Out(a.positions), tile.In(lastKeys),
		tile.In(a.node.Sizes(tensor.Int64, a.room, a.total)).Whole(), tile.In(given), tile.In(first).Whole())
}

func locateTokens(o []tile.Operand) error {
	keys, begin, end := tile.Elements[int32](&o[0]), tile.Elements[int32](&o[1]), tile.Elements[int32](&o[2])
	positions, sizes := tile.Elements[int64](&o[3]), tile.Elements[int64](&o[5])
	given, first := tile.Elements[int64](&o[6]), tile.Elements[int64](&o[7])
	queries, room, total := int64(o[3].Shape[1]), sizes[0], sizes[1]
	for sample, last := range tile.Elements[int64](&o[4]) {
		// A sample may have fewer keys than queries only in a first prompt, which is padded on the right.
		if last < -1 || last >= total || total < queries || queries < total && last+1 < queries || last >= room+queries {
			return errors.Errorf("seqlens_k has %d, which does not suit %d queries, %d past keys and a total_sequence_length of %d", last, queries, room, total)
		}
		past := max(last+1-queries, 0)
		keys[sample], begin[sample], end[sample] = int32(last+1), int32(past), int32(past+queries)
		start := past
		if given != nil {
			start = first[0]
		}
		for i := range queries {
			positions[int64(sample)*queries+i] = start + i
		}
	}
	// ONNX Runtime reads all of position_ids only after a first prompt. In that, it counts on from the first.
	if total != queries {
		copy(positions, given)
	}
	return nil
}

// A cache is the present keys or values, before the new tokens are in. Zeros are to follow those, but a State keeps what it held there.
type cache struct {
	*tile.Tensor
	isState bool
	// size is its true length.
	size ir.Dim
}

func (a *groupQuery) extend(which int, tokens *tile.Tensor) (c cache) {
	if output := 1 + which; output < len(a.OutInfo) {
		c.Tensor, c.isState = a.node.Extend(pastKeyInput+which, output)
		c.size = a.node.TrueOut[output].Shape[2]
		return c
	}
	c.size = a.room.Max(a.total)
	shape := slices.Clone(tokens.Shape())
	shape[2], _ = c.size.Int()
	c.Tensor = a.Graph.Linear("present", tokens.DType(), shape...)
	if past := a.In(pastKeyInput + which); past != nil {
		a.Graph.Copy(lengths.Corner(c.Tensor, past.Shape()), past)
	}
	return c
}

func (a *groupQuery) appendsAtOnce(q *tile.Tensor, caches [2]cache) bool {
	inFloat32 := q.DType() == tensor.Float32 && (!a.op.Rotary || a.InType(ops.CosinesInput) == tensor.Float32)
	// Its vertices share the caches, so none may be handed a copy.
	inRows := !slices.ContainsFunc(caches[:], func(c cache) bool {
		view, plain := c.Strided()
		return !plain || view.Strides[3] != 1
	})
	return a.Graph.Target().IsHost() && inFloat32 && inRows && q.Len() > 0 && caches[0].isState == caches[1].isState
}

func (a *groupQuery) appendAtOnce(q, k, v *tile.Tensor, caches [2]cache) *tile.Tensor {
	tokens := attention.Tokens{
		Q: q, K: k, V: v, Positions: a.positions, KeyCache: caches[0].Tensor, ValueCache: caches[1].Tensor,
		Begin: a.begin, Sizes: a.node.Sizes(tensor.Int64, a.room, caches[0].size), KeepsOld: caches[0].isState,
	}
	if a.op.Rotary {
		tokens.Cos, tokens.Sin, tokens.Interleaved = a.In(ops.CosinesInput), a.In(ops.SinesInput), a.op.Interleaved
	}
	return attention.Append(a.Graph, tokens)
}

func (a *groupQuery) appendInSteps(q, k, v *tile.Tensor, caches [2]cache) *tile.Tensor {
	if a.op.Rotary && q.Len() > 0 {
		cos, sin := a.angles(a.In(ops.CosinesInput), a.In(ops.SinesInput), a.positions)
		q, k = a.rotate(q, cos, sin, a.op.Interleaved), a.as(k.DType(), a.rotate(k, cos, sin, a.op.Interleaved))
	}
	a.put(caches[0], k)
	a.put(caches[1], v)
	return q
}

func (a *groupQuery) put(c cache, tokens *tile.Tensor) {
	g := a.Graph
	if added, _ := c.size.Sub(a.room).Int(); c.isState && added > 0 {
		a.Must(c.Tensor, dynamic.Zero(g, c.Tensor, a.node.Sizes(tensor.Int32, a.room), []int{2}, []int{added}))
	}
	a.Must(c.Tensor, dynamic.UpdateBatch(g, c.Tensor, a.begin, tokens, []int{2}))
	if !c.isState {
		ragged.Fill(g, c.Tensor, 2, a.end, a.node.Length(c.size), a.Scalar(c.DType(), 0))
	}
}
