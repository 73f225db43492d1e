package attention

import (
	"math"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tile"
)

// These were tuned with BenchmarkPrompt on Zen 5.
const (
	// A stretch has as many keys as make stretchFloats once they are packed, so that it stays in L2.
	stretchFloats, leastStretchKeys = 64 << 10, 256
	// A block has up to mostBlockQueries, in multiples of the rows that kernel.Gemm takes at once.
	mostBlockQueries, tileQueries = 48, 6
	// A share that has rowsPerPacking queries of a head spends a few hundredths of its time on packing it.
	rowsPerPacking = 384
)

// A prefiller serves many queries, whose time goes in arithmetic. It packs a stretch of keys and values, and
// passes blocks of queries over it. The softmax of each query is carried on from one stretch to the next.
// The pieces of a head are its blocks, with those of the same queries together.
type prefiller struct {
	job
	stretchKeys, blockQueries int
}

func prefill(g *tile.Graph, j job, p Problem, out *tile.Tensor) {
	f := &prefiller{job: j}
	f.stretchKeys = wholePanels(max(stretchFloats/(f.width+f.valueWidth), leastStretchKeys))
	blocks := intmath.CeilDiv(f.queries, mostBlockQueries)
	// Most numbers of threads divide an even number of pieces better.
	blocks += f.keyHeads * f.group * blocks % 2
	f.blockQueries = intmath.RoundUp(intmath.CeilDiv(f.queries, blocks), tileQueries)

	const softmaxCycles, macsPerCycle = 2, 12
	cycles := float64(f.rows()) * float64(f.capacity) * (softmaxCycles + float64(f.width+f.valueWidth)/macsPerCycle)
	heads, threads := f.batch*f.keyHeads, g.Target().Threads
	f.shares = min(grid.Shares(g, float64(heads)*cycles), g.Target().Tiles)
	// Each head that two shares divide is packed by both.
	for f.shares > threads && heads%f.shares != 0 && heads*f.rows() < f.shares*rowsPerPacking {
		f.shares -= threads
	}
	scratchFloats := 0
	f.layOut(func(floats int) []float32 {
		scratchFloats += wholeLines(floats)
		return nil
	})
	f.add(g, p, out, tile.Work{CyclesPerItem: cycles, Run: f.run}, scratchFloats)
}

func wholePanels(n int) int { return intmath.RoundUp(n, kernel.Panel) }

// A block is some queries of one member.
type block struct {
	member  int
	queries span
}

func (f *prefiller) block(piece int) block {
	first := piece / f.group * f.blockQueries
	return block{piece % f.group, span{first, min(first+f.blockQueries, f.queries)}}
}

func (f *prefiller) pieces(sample) int { return f.group * intmath.CeilDiv(f.queries, f.blockQueries) }

func (f *prefiller) cost(s sample, piece int) int64 {
	// What a query costs whatever it sees, counted in keys.
	const overhead = 16
	queries := f.block(piece).queries
	return int64(queries.size()) * int64(f.seenBy(s, queries).size()+overhead)
}

// A workspace is the scratch memory of a prefiller.
type workspace struct {
	// keys, transposed, and values are a stretch in panels. widened is for those of 16 bits on their way there.
	keys, values, widened []float32
	scores                matrix
	// largest and totals are the running softmax of each row of a head, and the others that of a block's stretch.
	largest, totals, newLargest, newTotals []float32
}

func (f *prefiller) layOut(take func(floats int) []float32) workspace {
	keys := wholePanels(min(f.stretchKeys, f.capacity))
	// An odd number of cache lines keeps the rows of a block from crowding into few sets.
	stride := keys | lineFloats
	w := workspace{
		keys: take(keys * f.width), values: take(keys * wholePanels(f.valueWidth)), scores: matrix{take(f.blockQueries * stride), stride},
		largest: take(f.rows()), totals: take(f.rows()), newLargest: take(f.blockQueries), newTotals: take(f.blockQueries),
	}
	if f.widens {
		w.widened = take(keys * max(f.width, f.valueWidth))
	}
	return w
}

func (f *prefiller) run(o []tile.Operand) error {
	scratch := room(tile.Elements[float32](&o[scratchOperand]))
	w := f.layOut(scratch.take)
	for h, pieces := range f.deal(o, f) {
		fill(w.largest, lowest)
		clear(w.totals)
		queries := span{f.block(pieces.begin).queries.begin, f.block(pieces.end - 1).queries.end}
		for rest := f.seenBy(h.sample, queries); rest.size() > 0; {
			// Stretches end at the same keys in every share, and so round alike.
			stretch := h.firstOf(rest, f.stretchKeys-rest.begin%f.stretchKeys)
			rest.begin = stretch.end
			keys := h.read(keyOperand, stretch, f.width, w.widened)
			pack(w.keys, keys.data, f.width, stretch.size(), 1, keys.stride)
			values := h.read(valueOperand, stretch, f.valueWidth, w.widened)
			pack(w.values, values.data, stretch.size(), f.valueWidth, values.stride, 1)
			for piece := pieces.begin; piece < pieces.end; piece++ {
				w.attend(&h, f.block(piece), stretch)
			}
		}
		for piece := pieces.begin; piece < pieces.end; piece++ {
			w.finish(&h, f.block(piece))
		}
	}
	return nil
}

func pack(dst, src []float32, rows, columns, rowStride, columnStride int) {
	kernel.CopyToPanels(raw.Bytes(dst), raw.Bytes(src), floatBytes, rows, columns, rowStride, columnStride)
}

// attend adds to a block's results what it sees of the packed stretch.
func (w *workspace) attend(h *head, b block, stretch span) {
	seen := h.seenBy(h.sample, b.queries)
	keys := seen.within(stretch)
	if keys.size() == 0 {
		return
	}
	h.operands[outOperand].Tick(keys.size() * (h.width + h.valueWidth))
	scores := w.score(h, b, stretch, keys)
	out := h.of(outOperand, b.member, b.queries.begin)
	args := kernel.GemmArgs{M: b.queries.size(), N: h.valueWidth, K: keys.size(), A: scores.data, LDA: scores.stride, Alpha: 1,
		B: w.values[(keys.begin-stretch.begin)*kernel.Panel:], LDB: kernel.Panel, PanelStride: stretch.size() * kernel.Panel, C: out.data, LDC: out.stride}

	first := b.member*h.queries + b.queries.begin
	largest, totals := w.largest[first:][:args.M], w.totals[first:][:args.M]
	if keys.begin == seen.begin {
		kernel.ExpRows(scores.data, keys.size(), scores.stride, largest, totals)
	} else {
		copy(w.newLargest, largest)
		kernel.ExpRows(scores.data, keys.size(), scores.stride, w.newLargest[:args.M], w.newTotals[:args.M])
		w.carryOver(out, h.valueWidth, largest, totals)
		args.Residual, args.ResidualStride = out.data, out.stride
	}
	kernel.Gemm(&args)
}

// carryOver restates what a block has summed so far relative to its new largest scores, and adds the new totals.
func (w *workspace) carryOver(sums matrix, width int, largest, totals []float32) {
	for row := range largest {
		if w.newLargest[row] > largest[row] {
			factor := float32(math.Exp(float64(largest[row] - w.newLargest[row])))
			kernel.Mul(sums.row(row, width), sums.row(row, width), []float32{factor})
			largest[row] = w.newLargest[row]
			totals[row] *= factor
		}
		totals[row] += w.newTotals[row]
	}
}

// score returns a block's masked scores for some keys of the packed stretch.
func (w *workspace) score(h *head, b block, stretch, keys span) matrix {
	// The product must start at a panel.
	early := (keys.begin - stretch.begin) % kernel.Panel
	first, q := keys.begin-early, h.of(queryOperand, b.member, b.queries.begin)
	args := kernel.GemmArgs{M: b.queries.size(), N: keys.end - first, K: h.width, A: q.data, LDA: q.stride, Alpha: h.Scale,
		B: w.keys[(first-stretch.begin)*h.width:], LDB: kernel.Panel, PanelStride: h.width * kernel.Panel, C: w.scores.data, LDC: w.scores.stride}
	// The product can add the bias if nothing comes between them.
	biased := h.Softcap <= 0 && !h.has(keepOperand)
	if bias := h.of(biasOperand, b.member, b.queries.begin); biased && bias.data != nil {
		args.Residual, args.ResidualStride = bias.data[first:], bias.stride
	}
	kernel.Gemm(&args)
	scores := matrix{w.scores.data[early:], w.scores.stride}
	if !biased || h.Causal {
		for row := range args.M {
			h.mask(scores.row(row, keys.size()), b.member, b.queries.begin+row, keys, biased)
		}
	}
	return scores
}

func (w *workspace) finish(h *head, b block) {
	out := h.of(outOperand, b.member, 0)
	for query := b.queries.begin; query < b.queries.end; query++ {
		h.normalize(out.row(query, h.valueWidth), w.totals[b.member*h.queries+query], h.sample, query)
	}
}
