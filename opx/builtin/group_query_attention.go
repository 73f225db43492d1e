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
	if op.Rotary && q.Len() > 0 {
		cos, sin := f.angles(f.In(ops.CosinesInput), f.In(ops.SinesInput), a.positions)
		q, k = f.rotate(q, cos, sin, op.Interleaved), f.as(k.DType(), f.rotate(k, cos, sin, op.Interleaved))
	}
	p := attention.Problem{Q: q, K: a.present(0, k), V: a.present(1, v), Bias: f.In(ops.ScoreBiasInput), Lengths: a.keys}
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

// present puts the new tokens in one of the two caches, and yields that. Zeros follow them, but a State keeps what it held there.
func (a *groupQuery) present(cache int, tokens *tile.Tensor) *tile.Tensor {
	g, output := a.Graph, 1+cache
	size := a.room.Max(a.total)
	var present *tile.Tensor
	isState := false
	if output < len(a.OutInfo) {
		present, isState = a.node.Extend(pastKeyInput+cache, output)
		size = a.node.TrueOut[output].Shape[2]
	} else {
		present = a.unlistedPresent(cache, size, tokens)
	}
	if added, _ := size.Sub(a.room).Int(); isState && added > 0 {
		a.Must(present, dynamic.Zero(g, present, a.node.Sizes(tensor.Int32, a.room), []int{2}, []int{added}))
	}
	a.Must(present, dynamic.UpdateBatch(g, present, a.begin, tokens, []int{2}))
	if !isState {
		ragged.Fill(g, present, 2, a.end, a.node.Length(size), a.Scalar(present.DType(), 0))
	}
	a.yield(output, present)
	return present
}

// unlistedPresent makes room for the keys or values of a node that has no output for them.
func (a *groupQuery) unlistedPresent(cache int, size ir.Dim, tokens *tile.Tensor) *tile.Tensor {
	shape := slices.Clone(tokens.Shape())
	shape[2], _ = size.Int()
	present := a.Graph.Linear("present", tokens.DType(), shape...)
	if past := a.In(pastKeyInput + cache); past != nil {
		a.Graph.Copy(lengths.Corner(present, past.Shape()), past)
	}
	return present
}
