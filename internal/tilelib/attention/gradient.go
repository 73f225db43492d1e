package attention

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Gradients are those of a Problem's tensors.
type Gradients struct{ Q, K, V *tile.Tensor }

// The further operands of a differentiator, whose outOperand is the gradient of the queries.
const (
	resultGradientOperand = scratchOperand + 1 + iota
	keyGradientOperand
	valueGradientOperand
)

// mostGradientQueries is the depth of the products that sum over a block's queries.
const mostGradientQueries = 96

// A differentiator computes the weights again, a block of queries at a time. One
// vertex takes all the blocks of a head of keys, in order, since they add to the same gradients.
type differentiator struct {
	job
	blockQueries int
}

// Gradient takes the gradient of a problem's result back on the host. The problem is of float32, is not empty, and has no
// soft cap and no lengths. The results do not depend on the number of threads, and lie in memory as that of Fused does.
func Gradient(g *tile.Graph, p Problem, result *tile.Tensor) Gradients {
	like := func(t *tile.Tensor) *tile.Tensor {
		return g.Variable("gradient", tensor.Float32, t.Dim(0), t.Dim(2), t.Dim(1), t.Dim(3)).Transpose(0, 2, 1, 3)
	}
	gradients, d := Gradients{like(p.Q), like(p.K), like(p.V)}, &differentiator{job: newJob(p)}
	d.cut = d.capacity
	d.blockQueries = intmath.CeilDiv(d.queries, intmath.CeilDiv(d.queries, mostGradientQueries))

	const softmaxCycles, macsPerCycle = 4, 12
	cycles := float64(d.rows()) * float64(d.capacity) * (softmaxCycles + float64(3*d.width+2*d.valueWidth)/macsPerCycle)
	heads := d.batch * d.keyHeads
	d.shares = min(grid.Shares(g, float64(heads)*cycles), g.Target().Tiles, heads)
	scratchFloats := 0
	d.layOut(func(floats int) []float32 {
		scratchFloats += wholeLines(floats)
		return nil
	})
	d.add(g, p, gradients.Q, tile.Work{CyclesPerItem: cycles, Run: d.run}, scratchFloats,
		tile.In(withRows(g, result)).Rows(), tile.Out(gradients.K).Rows(), tile.Out(gradients.V).Rows())
	return gradients
}

// A gradientSpace is the scratch memory of a differentiator.
type gradientSpace struct {
	// The workspace has the keys and the values, both transposed, and a block's weights.
	workspace
	// keyRows is the keys in panels, and blockRows a block's queries or the gradients of its results.
	keyRows, blockRows []float32
	// slopes is the gradient of a block's weights, and then of its scores. turned is for the transpose of either.
	slopes, turned matrix
}

func (d *differentiator) layOut(take func(floats int) []float32) (w gradientSpace) {
	keys, queries := wholePanels(d.capacity), d.blockQueries
	stride, turnedStride := keys|lineFloats, wholePanels(queries)|lineFloats
	w.keys, w.values, w.keyRows = take(keys*d.width), take(keys*d.valueWidth), take(keys*wholePanels(d.width))
	w.blockRows, w.largest, w.totals = take(queries*wholePanels(max(d.width, d.valueWidth))), take(queries), take(queries)
	w.scores, w.slopes, w.turned = matrix{take(queries * stride), stride}, matrix{take(queries * stride), stride}, matrix{take(keys * turnedStride), turnedStride}
	return w
}

func (d *differentiator) run(o []tile.Operand) error {
	scratch := room(tile.Elements[float32](&o[scratchOperand]))
	w := d.layOut(scratch.take)
	first, end := split.Even.Bounds(d.batch*d.keyHeads, d.shares, o[outOperand].Origin[0])
	for i := first; i < end; i++ {
		h := head{&d.job, o, d.sampleOf(i/d.keyHeads, nil), i % d.keyHeads}
		w.begin(&h)
		for member := range d.group {
			for query := 0; query < d.queries; query += d.blockQueries {
				w.goBack(&h, block{member, span{query, min(query+d.blockQueries, d.queries)}})
			}
		}
	}
	return nil
}

// own returns the head's matrix in an operand that has a row for each key.
func (h *head) own(operand int) matrix {
	return rowsOf(&h.operands[operand], h.sample.index, h.index, 0)
}

// begin packs a head, and clears its gradients.
func (w *gradientSpace) begin(h *head) {
	k, v := h.own(keyOperand), h.own(valueOperand)
	pack(w.keys, k.data, h.width, h.capacity, 1, k.stride)
	pack(w.values, v.data, h.valueWidth, h.capacity, 1, v.stride)
	pack(w.keyRows, k.data, h.capacity, h.width, k.stride, 1)
	dk, dv := h.own(keyGradientOperand), h.own(valueGradientOperand)
	for key := range h.capacity {
		clear(dk.row(key, h.width))
		clear(dv.row(key, h.valueWidth))
	}
}

// goBack sets the gradient of a block's queries, and adds to those of the keys and values.
func (w *gradientSpace) goBack(h *head, b block) {
	queries, keys := b.queries.size(), h.seenBy(h.sample, b.queries).end
	h.operands[outOperand].Tick(keys * (h.width + h.valueWidth))
	weights, g := w.score(h, b, span{0, h.capacity}, span{0, keys}), h.of(resultGradientOperand, b.member, b.queries.begin)
	fill(w.largest, lowest)
	kernel.ExpRows(weights.data, keys, weights.stride, w.largest[:queries], w.totals[:queries])
	kernel.Gemm(&kernel.GemmArgs{M: queries, N: keys, K: h.valueWidth, A: g.data, LDA: g.stride, Alpha: 1,
		B: w.values, LDB: kernel.Panel, PanelStride: h.valueWidth * kernel.Panel, C: w.slopes.data, LDC: w.slopes.stride})
	for row := range queries {
		query := b.queries.begin + row
		weights, slopes := weights.row(row, keys), w.slopes.row(row, keys)
		h.normalize(weights, w.totals[row], h.sample, query)
		kernel.SoftmaxGradient(slopes, weights)
		if h.has(keepOperand) {
			fillWhereFalse(slopes, h.kept(b.member, query)[:keys], 0)
		}
	}
	dq := h.of(outOperand, b.member, b.queries.begin)
	kernel.Gemm(&kernel.GemmArgs{M: queries, N: h.width, K: keys, A: w.slopes.data, LDA: w.slopes.stride, Alpha: h.Scale,
		B: w.keyRows, LDB: kernel.Panel, PanelStride: h.capacity * kernel.Panel, C: dq.data, LDC: dq.stride})
	w.addTurned(h.own(valueGradientOperand), weights, g, kernel.GemmArgs{M: keys, N: h.valueWidth, K: queries, Alpha: 1})
	w.addTurned(h.own(keyGradientOperand), w.slopes, h.of(queryOperand, b.member, b.queries.begin), kernel.GemmArgs{M: keys, N: h.width, K: queries, Alpha: h.Scale})
}

// addTurned adds aᵀ*b to a sum. The arguments have the sizes and Alpha.
func (w *gradientSpace) addTurned(sum, a, b matrix, p kernel.GemmArgs) {
	kernel.CopyStrided(raw.Bytes(w.turned.data), raw.Bytes(a.data), floatBytes, []int{p.M, p.K}, []int{w.turned.stride, 1}, []int{1, a.stride})
	pack(w.blockRows, b.data, p.K, p.N, b.stride, 1)
	p.A, p.LDA = w.turned.data, w.turned.stride
	p.B, p.LDB, p.PanelStride = w.blockRows, kernel.Panel, p.K*kernel.Panel
	p.C, p.LDC, p.Residual, p.ResidualStride = sum.data, sum.stride, sum.data, sum.stride
	kernel.Gemm(&p)
}
