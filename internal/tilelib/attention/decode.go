package attention

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// blockBytes sizes a block of keys or values, which is multiplied while the next is fetched.
const blockBytes = 8 << 10

// A decoder serves a few queries, whose time goes in reading the keys and values. It reads each once for
// all the queries that share it. The keys of a head are cut into parts, so that one head can keep many
// threads busy. Each part leaves a partial softmax, and a second step combines those.
type decoder struct {
	job
	blockKeys int
}

func decode(g *tile.Graph, j job, p Problem, out *tile.Tensor) {
	// kernel.DotRows takes four keys at a time.
	d := &decoder{j, max(blockBytes/p.V.DType().Size()/max(j.width, j.valueWidth)&^3, 8)}
	const bytesPerCycle, macsPerCycle = 4, 8
	parts := partsOf(d.capacity)
	cycles := float64(d.capacity) * float64(d.width+d.valueWidth) * max(floatBytes/bytesPerCycle, float64(d.rows())/macsPerCycle)
	// Spare shares would each cost a short cache as much as a long one.
	d.shares = min(grid.Shares(g, float64(d.batch*d.keyHeads)*cycles), g.Target().Threads, d.batch*d.keyHeads*parts)
	partials := g.Variable("partial softmaxes", tensor.Float32, d.batch, d.keyHeads, parts, d.partialFloats())
	d.add(g, p, partials, tile.Work{CyclesPerItem: cycles, Run: d.run}, d.scratchFloats())

	members := g.Reshape(out, d.batch, d.keyHeads, d.group, d.queries, d.valueWidth)
	combine := tile.Work{Name: "combine attention", CyclesPerItem: float64(parts*d.partialFloats()) / macsPerCycle, Run: d.combine}
	g.Spread(combine, 2, tile.Out(members).Rows(), tile.In(partials).Rows(), tile.In(p.Lengths).Whole(), tile.Scratch(floatBytes*parts))
}

// partsOf grows as the square root of the keys, so that combining the parts stays a small share
// of the work. It is a power of two, which most numbers of threads divide.
func partsOf(keys int) int {
	const leastKeysToCut, mostParts = 64, 64
	parts := 1
	for parts < mostParts && keys >= leastKeysToCut*parts*parts {
		parts *= 2
	}
	return parts
}

func (d *decoder) seen(s sample) span { return d.seenBy(s, span{0, d.queries}) }

func (d *decoder) pieces(s sample) int { return partsOf(d.seen(s).size()) }

func (d *decoder) cost(s sample, _ int) int64 { return int64(d.seen(s).size()/d.pieces(s) + 1) }

// part returns the keys of a part. Past the last there are none.
func (d *decoder) part(s sample, i int) span {
	seen := d.seen(s)
	size := intmath.CeilDiv(seen.size(), d.pieces(s))
	return span{seen.begin + i*size, seen.begin + (i+1)*size}.within(seen)
}

// A partial is a softmax over some of the keys. For each row it has the largest score, and the totals
// of the weights and of the weighted values, where a weight is e^(score-largest).
type partial struct{ sums, largest, totals []float32 }

func (d *decoder) partialFloats() int { return wholeLines(d.rows() * (d.valueWidth + 2)) }

func (d *decoder) partialAt(floats []float32) partial {
	rows := d.rows()
	sums := rows * d.valueWidth
	return partial{floats[:sums], floats[sums:][:rows], floats[sums+rows:][:rows]}
}

// longestPart bounds the parts at every length up to the capacity.
func (d *decoder) longestPart() (keys int) {
	for length := d.capacity; length > 0; length /= 2 {
		keys = max(keys, intmath.CeilDiv(length, partsOf(length/2)))
	}
	return keys
}

func (d *decoder) bufferFloats() int { return d.blockKeys * max(d.width, d.valueWidth) }

// scratchFloats counts the scaled queries, a block of keys that may have to be widened, and the scores of a part.
func (d *decoder) scratchFloats() int {
	return wholeLines(d.rows()*d.width) + wholeLines(d.bufferFloats()) + d.rows()*wholeLines(d.longestPart())
}

func (d *decoder) run(o []tile.Operand) error {
	scratch := room(tile.Elements[float32](&o[scratchOperand]))
	queries, buffer := matrix{scratch.take(d.rows() * d.width), d.width}, scratch.take(d.bufferFloats())
	for h, parts := range d.deal(o, d) {
		d.gather(&h, queries)
		for i := parts.begin; i < parts.end; i++ {
			keys, next := d.part(h.sample, i), span{}
			if i+1 < parts.end {
				next = d.part(h.sample, i+1)
			}
			scores := matrix{scratch, wholeLines(keys.size())}
			result := d.partialAt(rowsOf(&o[outOperand], h.sample.index, h.index, i).data)
			d.score(&h, keys, queries, scores, buffer)
			d.weigh(&h, keys, scores, result)
			d.mix(&h, keys, next, scores, result.sums, buffer)
		}
	}
	return nil
}

// gather brings the queries of all the members together, and scales them.
func (d *decoder) gather(h *head, queries matrix) {
	h.operands[outOperand].Tick(d.rows() * (d.width + d.valueWidth))
	for row := range d.rows() {
		query := h.of(queryOperand, row/d.queries, row%d.queries).row(0, d.width)
		kernel.Mul(queries.row(row, d.width), query, []float32{d.Scale})
	}
}

// following returns the block that is read after one of an operand's: the next of the same keys, or else the first of some others.
func (d *decoder) following(h *head, operand int, rest span, nextOperand int, next span) []byte {
	if rest.size() == 0 {
		operand, rest = nextOperand, next
	}
	return h.adjacent(operand, h.firstOf(rest, d.blockKeys))
}

func (d *decoder) score(h *head, keys span, queries, scores matrix, buffer []float32) {
	args := kernel.StreamArgs{M: d.rows(), K: d.width, A: queries.data, LDA: queries.stride, LDC: scores.stride, Halves: kernel.Halves{Scratch: buffer}}
	for rest := keys; rest.size() > 0; {
		block := h.firstOf(rest, d.blockKeys)
		rest.begin = block.end
		h.point(&args, keyOperand, block)
		args.N, args.C = block.size(), scores.data[block.begin-keys.begin:]
		args.Next = d.following(h, keyOperand, rest, valueOperand, keys)
		kernel.DotRows(&args)
		h.operands[outOperand].Tick(args.N * (args.K + args.M))
	}
}

func (d *decoder) weigh(h *head, keys span, scores matrix, result partial) {
	for row := range d.rows() {
		h.mask(scores.row(row, keys.size()), row/d.queries, row%d.queries, keys, false)
	}
	fill(result.largest, lowest)
	kernel.ExpRows(scores.data, keys.size(), scores.stride, result.largest, result.totals)
}

func (d *decoder) mix(h *head, keys, next span, weights matrix, sums, buffer []float32) {
	clear(sums)
	args := kernel.StreamArgs{M: d.rows(), N: d.valueWidth, LDA: weights.stride, C: sums, LDC: d.valueWidth, Halves: kernel.Halves{Scratch: buffer}}
	for rest := keys; rest.size() > 0; {
		block := h.firstOf(rest, d.blockKeys)
		rest.begin = block.end
		h.point(&args, valueOperand, block)
		args.K, args.A = block.size(), weights.data[block.begin-keys.begin:]
		args.Next = d.following(h, valueOperand, rest, keyOperand, next)
		kernel.MixRows(&args)
		h.operands[outOperand].Tick(args.K * (args.N + args.M))
	}
}

// combine weighs the partials of each query by their largest scores.
func (d *decoder) combine(o []tile.Operand) error {
	out, lengths, scratch := &o[0], tile.Elements[int32](&o[2]), tile.Elements[float32](&o[3])
	for i := range out.Shape[0] * out.Shape[1] {
		batch, head := i/out.Shape[1], i%out.Shape[1]
		s, partials := d.sampleOf(out.Origin[0]+batch, lengths), rowsOf(&o[1], batch, head, 0)
		factors := scratch[:d.pieces(s)]
		for row := range d.rows() {
			member, query := row/d.queries, row%d.queries
			sums := rowsOf(out, batch, head, member).data[query*out.Strides[3]:][:d.valueWidth]
			d.normalize(sums, d.combineRow(sums, partials, row, factors), s, query)
		}
	}
	return nil
}

// combineRow takes as many partials as there is room for factors, and returns the total of the weights.
func (d *decoder) combineRow(sums []float32, partials matrix, row int, factors []float32) (total float32) {
	part := func(i int) partial { return d.partialAt(partials.data[i*partials.stride:]) }
	for i := range factors {
		factors[i] = part(i).largest[row]
	}
	kernel.ExpRows(factors, len(factors), 0, []float32{lowest}, []float32{0})
	for i, factor := range factors {
		total += factor * part(i).totals[row]
	}
	clear(sums)
	kernel.MixRows(&kernel.StreamArgs{M: 1, N: len(sums), K: len(factors), A: factors, B: partials.data[row*len(sums):], LDB: partials.stride, C: sums})
	return total
}
