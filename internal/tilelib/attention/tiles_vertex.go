package attention

import (
	"math"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/tilelib/blocking"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// The operands of a blockVertex. The origin of the first is the block's first query and key.
const (
	blockOut = iota
	blockQueries
	blockKeys
	blockValues
	blockKeep
	blockBias
	blockLengths
	blockScratch
	blockOperands
)

// statistics counts the floats that follow a result for some of the keys: the largest score, and the total of the exponentials.
const statistics = 2

// A blockVertex attends with a block of queries to a block of keys, on a simulated tile.
type blockVertex struct {
	*job
	partials       tensor.DType
	atOnce, cycles int
	// continues says that the output holds the results for other keys.
	continues bool
}

func (v *blockVertex) Cycles(*tile.Target, []tile.Operand) int { return v.cycles }

// A blockRun is a running blockVertex. Its floats stand for the registers of the matrix and vector units.
type blockRun struct {
	*blockVertex
	o []tile.Operand
	// sample is counted from the block's first query and key, and whole from the problem's.
	sample, whole sample
	head          int
	// transposedKeys and values are those of the head. The rest have a row for each query at hand, but bias has one.
	transposedKeys, values, queries, scores, sums, bias, statistics []float32
}

func (v *blockVertex) Run(o []tile.Operand) error {
	shape, origin := o[blockKeys].Shape, o[blockOut].Origin
	keys, rows := shape[2], v.group*o[blockQueries].Shape[2]
	floats := func(n int) []float32 { return make([]float32, n) }
	r := blockRun{blockVertex: v, o: o, transposedKeys: floats(v.width * keys), values: floats(keys * v.valueWidth), bias: floats(keys),
		queries: floats(v.atOnce * v.width), scores: floats(v.atOnce * keys), sums: floats(v.atOnce * v.valueWidth), statistics: floats(v.atOnce * statistics)}
	for index := range shape[0] {
		r.whole = v.sampleOf(index, tile.Elements[int32](&o[blockLengths]))
		r.sample = sample{index: index, keys: min(max(r.whole.keys-origin[1], 0), keys), past: r.whole.past + origin[0] - origin[1]}
		for r.head = range shape[1] {
			r.loadHead()
			for first := 0; first < rows; first += v.atOnce {
				o[blockOut].Tick(v.atOnce * keys * (v.width + v.valueWidth))
				r.attend(span{first, min(first+v.atOnce, rows)})
			}
		}
	}
	return nil
}

// loadHead reads only the keys and values that count, since the others may hold NaN.
func (r *blockRun) loadHead() {
	k, v, key := &r.o[blockKeys], &r.o[blockValues], r.queries[:r.width]
	for i := range r.sample.keys {
		blocking.Load(key, k, offsetOf(k, r.sample.index, r.head, i))
		for d, x := range key {
			r.transposedKeys[d*r.sample.keys+i] = x
		}
		blocking.Load(r.values[i*r.valueWidth:][:r.valueWidth], v, offsetOf(v, r.sample.index, r.head, i))
	}
}

// offset finds a row in an operand that has one for each query, or else repeats some.
func (r *blockRun) offset(o *tile.Operand, row int) int {
	member, query := row%r.group, row/r.group
	return offsetOf(o, r.sample.index%o.Shape[0], (r.head*r.group+member)%o.Shape[1], query%o.Shape[2])
}

// attend solves some rows, which count the members of the group for one query after another.
func (r *blockRun) attend(rows span) {
	q, scratch, keys := &r.o[blockQueries], r.o[blockScratch].Data, r.sample.keys
	for i := range rows.size() {
		blocking.Load(r.queries[i*r.width:][:r.width], q, r.offset(q, rows.begin+i))
	}
	clear(r.sums)
	if keys > 0 {
		scores := kernel.GemmArgs{M: rows.size(), N: keys, K: r.width, Alpha: r.Scale, A: r.queries, LDA: r.width, B: r.transposedKeys, LDB: keys, C: r.scores}
		blocking.Multiply(scores, r.partials, scratch)
	}
	for i := range rows.size() {
		scores := r.scores[i*keys:][:keys]
		r.mask(scores, rows.begin+i)
		r.statistics[i*statistics], r.statistics[i*statistics+1] = softmax(scores)
	}
	if keys > 0 {
		blocking.Hold(r.scores[:rows.size()*keys], q.DType, scratch)
		sums := kernel.GemmArgs{M: rows.size(), N: r.valueWidth, K: keys, Alpha: 1, A: r.scores, LDA: keys, B: r.values, LDB: r.valueWidth, C: r.sums}
		blocking.Multiply(sums, r.partials, scratch)
	}
	for i := range rows.size() {
		r.store(rows.begin+i, r.sums[i*r.valueWidth:][:r.valueWidth], r.statistics[i*statistics:][:statistics])
	}
}

// mask takes a row of scores through the soft cap, Keep, Bias and the causal rule.
func (r *blockRun) mask(scores []float32, row int) {
	query := row / r.group
	seen := r.seenBy(r.sample, span{query, query + 1})
	if scores = r.capSeen(scores, seen); len(scores) == 0 {
		return
	}
	if keep := &r.o[blockKeep]; len(keep.Data) > 0 {
		fillWhereFalse(scores, keep.Data[r.offset(keep, row):][seen.begin:seen.end], r.Fill)
	}
	if bias := &r.o[blockBias]; len(bias.Data) > 0 {
		blocking.Load(r.bias[:len(scores)], bias, r.offset(bias, row)+seen.begin)
		kernel.Add(scores, scores, r.bias[:len(scores)])
	}
}

// softmax turns scores into weights, which are zeros if there is no softmax. It returns their statistics.
func softmax(scores []float32) (largest, total float32) {
	if len(scores) == 0 {
		return lowest, 0
	}
	largest = max(kernel.MaxOf(scores), lowest)
	kernel.Sub(scores, scores, []float32{largest})
	kernel.Exp.Apply(scores, scores)
	if total = kernel.Sum(scores); total > 0 {
		kernel.Mul(scores, scores, []float32{1 / total})
	} else {
		clear(scores)
	}
	return largest, total
}

func (r *blockRun) store(row int, sums, statistics []float32) {
	out, member, query := &r.o[blockOut], row%r.group, row/r.group
	width := out.Shape[4] / r.group
	offset := r.sample.index*out.Strides[1] + query*out.Strides[2] + r.head*out.Strides[3] + member*width
	switch total := statistics[1]; {
	case r.continues:
		merge(tile.Elements[float32](out)[offset:][:width], sums, statistics)
		return
	case width > len(sums):
		blocking.Store(out, offset+len(sums), statistics)
	case !(total > 0):
		r.normalize(sums, total, r.whole, out.Origin[0]+query)
	}
	blocking.Store(out, offset, sums)
}

// merge takes the sums and statistics for more keys into a result, which ends in its own statistics.
func merge(result, sums, statistics []float32) {
	own := result[len(sums):]
	largest := max(own[0], statistics[0])
	weigh := func(s []float32) float32 { return s[1] * float32(math.Exp(float64(s[0]-largest))) }
	old, added := weigh(own), weigh(statistics)
	total := old + added
	own[0], own[1] = largest, total
	for i := 0; total > 0 && i < len(sums); i++ {
		result[i] = (old*result[i] + added*sums[i]) / total
	}
}

// combine runs on the output, the results for each chain of keys, and the lengths.
func (j *job) combine(o []tile.Operand) error {
	out, partials := &o[0], tile.Elements[float32](&o[1])
	queries, heads, width := out.Shape[1], out.Shape[2], j.valueWidth
	result := make([]float32, width+statistics)
	for row := range out.Len() / width {
		partials = partials[copy(result, partials):]
		for range o[1].Shape[3] - 1 {
			merge(result, partials[:width], partials[width:len(result)])
			partials = partials[len(result):]
		}
		if total := result[width+1]; !(total > 0) {
			s := j.sampleOf(out.Origin[0]+row/heads/queries, tile.Elements[int32](&o[2]))
			j.normalize(result[:width], total, s, out.Origin[1]+row/heads%queries)
		}
		blocking.Store(out, row*width, result[:width])
	}
	return nil
}
