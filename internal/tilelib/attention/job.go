package attention

import (
	"slices"

	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tile"
)

// The operands of a vertex. The keys and values come in two segments, so that a
// cache and the tokens that are joined to it are both read where they lie.
const (
	outOperand = iota
	queryOperand
	keyOperand
	valueOperand   = keyOperand + segments
	keepOperand    = valueOperand + segments
	biasOperand    = keepOperand + 1
	lengthsOperand = biasOperand + 1
	scratchOperand = lengthsOperand + 1

	segments   = 2
	floatBytes = 4
)

// A job is a Problem as the vertices of Fused know it. Since the lengths come only at run time, each vertex
// is connected to all of every tensor, and works out which pieces of the work fall to its share.
type job struct {
	Rules
	batch, keyHeads, group, queries, capacity, width, valueWidth int
	// cut is where the second segment of keys begins.
	cut    int
	shares int
	// widens is whether the keys or the values have 16 bits.
	widens bool
}

func newJob(p Problem) job {
	j := job{Rules: p.Rules, batch: p.Q.Dim(0), keyHeads: p.K.Dim(1), group: p.Q.Dim(1) / p.K.Dim(1),
		queries: p.Q.Dim(2), capacity: p.K.Dim(2), width: p.K.Dim(3), valueWidth: p.V.Dim(3), cut: p.K.Dim(2),
		widens: min(p.K.DType().Size(), p.V.DType().Size()) < floatBytes}
	if j.capacity > j.queries && !(hasRows(p.K) && hasRows(p.V)) {
		j.cut -= j.queries
	}
	return j
}

// rows is how many queries share a head of keys.
func (j *job) rows() int { return j.group * j.queries }

// repaysPacking reports whether there are enough queries for each key. BenchmarkPrompt sets the bounds.
func (j *job) repaysPacking() bool {
	const fewQueries, fewRows, manyKeysPerQuery = 4, 48, 16
	return j.queries > fewQueries && (j.rows() > fewRows || j.capacity < manyKeysPerQuery*j.queries)
}

// add appends the compute set, whose items of work are the heads of keys. Further operands follow the scratch memory.
func (j *job) add(g *tile.Graph, p Problem, out *tile.Tensor, work tile.Work, scratchFloats int, further ...tile.Connection) {
	in := func(t *tile.Tensor) tile.Connection { return tile.In(withRows(g, t)).Rows() }
	mask := func(t *tile.Tensor) tile.Connection {
		return in(broadcastMask(withRows(g, t), j.batch, j.keyHeads*j.group, j.queries, j.capacity))
	}
	connections := []tile.Connection{
		tile.Out(out).Rows(), in(p.Q),
		in(p.K.Slice(2, 0, j.cut)), in(p.K.Slice(2, j.cut, j.capacity)), in(p.V.Slice(2, 0, j.cut)), in(p.V.Slice(2, j.cut, j.capacity)),
		mask(p.Keep), mask(p.Bias), tile.In(p.Lengths), tile.Scratch(floatBytes * scratchFloats),
	}
	work.CyclesPerItem *= float64(j.batch*j.keyHeads) / float64(j.shares)
	grid.Each(g, "attention", []int{j.shares}, []int{j.shares}, func(b *grid.Box) {
		share := slices.Concat(connections, further)
		share[outOperand].Origin = []int{b.Begin[0]}
		b.Add(work, 1, share...)
	})
}

func hasRows(t *tile.Tensor) bool {
	view, plain := t.Strided()
	return t.Len() == 0 || plain && (t.Rank() == 0 || view.Strides[t.Rank()-1] == 1)
}

// withRows makes once the copy of t, which may be nil, that the engine would make for each vertex.
func withRows(g *tile.Graph, t *tile.Tensor) *tile.Tensor {
	if t == nil || hasRows(t) {
		return t
	}
	distinct := t
	if view, plain := t.Strided(); plain {
		for d, stride := range view.Strides[:t.Rank()-1] {
			if stride == 0 {
				distinct = distinct.Slice(d, 0, 1)
			}
		}
	}
	return g.Contiguous(distinct).Broadcast(t.Shape()...)
}

// A span is the range [begin, end).
type span struct{ begin, end int }

func (s span) size() int { return s.end - s.begin }

// within returns the part of s that is in bounds, which may be empty.
func (s span) within(bounds span) span {
	begin := min(max(s.begin, bounds.begin), bounds.end)
	return span{begin, max(min(s.end, bounds.end), begin)}
}

// A sample is one of the batch, at its length.
type sample struct{ index, keys, past int }

// sampleOf looks up a sample in lengths that are empty, or broadcast to the batch.
func (j *job) sampleOf(index int, lengths []int32) sample {
	if len(lengths) == 0 {
		return sample{index, j.capacity, j.Past}
	}
	keys := int(lengths[min(index, len(lengths)-1)])
	return sample{index, keys, max(keys-j.queries, 0)}
}

// seenBy returns the keys that any of some queries sees.
func (j *job) seenBy(s sample, queries span) span {
	seen := span{0, s.keys}
	if !j.Causal {
		return seen
	}
	causal := span{0, s.past + queries.end}
	if j.Window > 0 {
		causal.begin = s.past + queries.begin + 1 - j.Window
	}
	return causal.within(seen)
}
