package attention

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tile"
)

const (
	floatBytes = 4
	// Fewer queries than leastPackedRows do not repay packing a head's keys and values.
	leastPackedRows = 4
	// A block has as many rows, in multiples of leastBlockRows, as keep its scores near blockFloats.
	leastBlockRows, mostBlockRows = 24, 48
	blockFloats                   = 32 << 10
)

// An attender is the vertex of Fused.
type attender struct {
	Rules
	group, queries, keys, width, valueWidth int
	// cut is where the second segment of keys begins.
	cut int
}

func (a *attender) cyclesPerQuery(queries int) float64 {
	const softmaxCycles, packedRate, memoryRate = 2, 12, 2
	rate := float64(packedRate)
	if queries < leastPackedRows {
		rate = memoryRate
	}
	return float64(a.keys) * (softmaxCycles + float64(a.width+a.valueWidth)/rate)
}

func wholePanels(n int) int { return intmath.CeilDiv(n, kernel.Panel) * kernel.Panel }

// scoreStride is an odd number of cache lines, so that the rows of a block do not crowd into few sets.
func (a *attender) scoreStride() int { return wholePanels(a.keys) | kernel.Panel }

func (a *attender) blockRows(queries int) int {
	rows := min(max(blockFloats/a.scoreStride()/leastBlockRows, 1)*leastBlockRows, mostBlockRows)
	if queries < rows+leastBlockRows {
		return queries
	}
	return rows
}

// scratch counts the floats of a block of scores, and of a packed head.
func (a *attender) scratch(queries int) int {
	floats := a.blockRows(queries) * a.scoreStride()
	if queries >= leastPackedRows {
		floats += (wholePanels(a.cut)+wholePanels(a.keys-a.cut))*a.width + a.keys*wholePanels(a.valueWidth)
	}
	return floats
}

// A matrix has adjacent columns or, if it has a panelStride, is packed for [kernel.Gemm].
type matrix struct {
	data                []float32
	stride, panelStride int
}

// rowsOf returns an operand's matrix for one head, from a row on.
func rowsOf(o *tile.Operand, batch, head, row int) matrix {
	if len(o.Data) == 0 {
		return matrix{}
	}
	return matrix{data: tile.Elements[float32](o)[offsetOf(o, batch, head, row):], stride: o.Strides[2]}
}

func offsetOf(o *tile.Operand, batch, head, row int) int {
	return batch*o.Strides[0] + head*o.Strides[1] + row*o.Strides[2]
}

// A segment is the keys [begin, end) of one head, with their values.
type segment struct {
	begin, end   int
	keys, values matrix
}

// A block is some queries of one head.
type block struct {
	operands                 []tile.Operand
	segments                 [segments]segment
	batch, head, first, rows int
	// The block's queries see no keys outside [hidden, visible).
	hidden, visible int
	scores          matrix
}

func (b *block) of(operand int) matrix { return rowsOf(&b.operands[operand], b.batch, b.head, b.first) }

func (a *attender) run(o []tile.Operand) error {
	shape, origin, scratch := o[outOperand].Shape, o[outOperand].Origin, tile.Elements[float32](&o[scratchOperand])
	rows := a.blockRows(shape[2])
	b := block{operands: o, scores: matrix{data: scratch, stride: a.scoreStride()}}
	for b.batch = range shape[0] {
		keys, past := a.keys, a.Past
		if lengths := &o[lengthsOperand]; len(lengths.Data) > 0 {
			keys = int(tile.Elements[int32](lengths)[b.batch*lengths.Strides[0]])
			past = max(keys-a.queries, 0)
		}
		past += origin[2]
		for b.head = range shape[1] {
			if head := origin[1] + b.head; b.head == 0 || head%a.group == 0 {
				b.hidden, b.visible = a.seenBy(past, shape[2], keys)
				a.load(&b, head/a.group-origin[1]/a.group, scratch[rows*b.scores.stride:], shape[2] >= leastPackedRows)
			}
			for b.first = 0; b.first < shape[2]; b.first += rows {
				b.rows = min(rows, shape[2]-b.first)
				b.hidden, b.visible = a.seenBy(past+b.first, b.rows, keys)
				o[outOperand].Tick((b.visible + 1) * (a.width + a.valueWidth))
				biased := a.score(&b)
				for row := range b.rows {
					begin, end := a.seenBy(past+b.first+row, 1, keys)
					a.weigh(&b, row, begin, end, biased)
				}
				a.mix(&b)
			}
		}
	}
	return nil
}

func (a *attender) isCapped() bool { return a.Softcap > 0 }

// seenBy returns the range of keys that some queries see, of which the first is at a position.
func (a *attender) seenBy(position, queries, keys int) (begin, end int) {
	if !a.Causal {
		return 0, keys
	}
	end = min(position+queries, keys)
	if a.Window > 0 {
		begin = min(max(position+1-a.Window, 0), end)
	}
	return begin, end
}

// load points the block at a head of keys and values.
func (a *attender) load(b *block, head int, room []float32, packs bool) {
	bounds := [...]int{0, a.cut, a.keys}
	for i := range b.segments {
		s := &b.segments[i]
		*s = segment{begin: max(bounds[i], b.hidden), end: min(bounds[i+1], b.visible)}
		n := s.end - s.begin
		if n <= 0 {
			continue
		}
		s.keys = rowsOf(&b.operands[keyOperand+i], b.batch, head, s.begin-bounds[i])
		s.values = rowsOf(&b.operands[valueOperand+i], b.batch, head, s.begin-bounds[i])
		if packs {
			s.keys, room = pack(room, s.keys.data, a.width, n, 1, s.keys.stride)
			s.values, room = pack(room, s.values.data, n, a.valueWidth, s.values.stride, 1)
		}
	}
}

// pack copies a matrix with any strides into panels, and returns them with the room that is left.
func pack(room, src []float32, rows, columns, rowStride, columnStride int) (matrix, []float32) {
	m, whole := matrix{room, kernel.Panel, rows * kernel.Panel}, columns/kernel.Panel
	to, from := []int{m.panelStride, m.stride, 1}, []int{kernel.Panel * columnStride, rowStride, columnStride}
	kernel.CopyStrided(raw.Bytes(room), raw.Bytes(src), floatBytes, []int{whole, rows, kernel.Panel}, to, from)
	if rest := columns % kernel.Panel; rest > 0 && rows > 0 {
		kernel.CopyStrided(raw.Bytes(room[whole*to[0]:]), raw.Bytes(src[whole*from[0]:]), floatBytes, []int{rows, rest}, to[1:], from[1:])
	}
	return m, room[rows*wholePanels(columns):]
}

// score multiplies queries by keys. It reports whether it could add the bias on the way.
func (a *attender) score(b *block) (biased bool) {
	q, bias := b.of(queryOperand), b.of(biasOperand)
	biased = b.operands[outOperand].Shape[2] >= leastPackedRows && !a.isCapped() && len(b.operands[keepOperand].Data) == 0
	for i := range b.segments {
		s := &b.segments[i]
		switch n := min(s.end, b.visible) - s.begin; {
		case n <= 0:
		case s.keys.panelStride == 0:
			for row := range b.rows {
				a.dots(b.scores.data[row*b.scores.stride+s.begin:][:n], q.data[row*q.stride:][:a.width], s.keys)
			}
		default:
			args := kernel.GemmArgs{M: b.rows, N: n, K: a.width, A: q.data, LDA: q.stride, Alpha: a.Scale,
				B: s.keys.data, LDB: s.keys.stride, PanelStride: s.keys.panelStride, C: b.scores.data[s.begin:], LDC: b.scores.stride}
			if biased && bias.data != nil {
				args.Residual, args.ResidualStride = bias.data[s.begin:], bias.stride
			}
			kernel.Gemm(&args)
		}
	}
	return biased
}

func (a *attender) dots(scores, query []float32, keys matrix) {
	for j := range scores {
		scores[j] = a.Scale * kernel.Dot(query, keys.data[j*keys.stride:][:len(query)])
	}
}

// weigh turns a range of a row's scores into weights, and clears the rest.
func (a *attender) weigh(b *block, row, begin, end int, biased bool) {
	scores := b.scores.data[row*b.scores.stride:][:b.visible]
	clear(scores[min(b.segments[0].begin, begin):begin])
	clear(scores[end:])
	scores = scores[begin:end]
	if begin == end {
		return
	}
	if a.isCapped() {
		limit := []float32{a.Softcap}
		kernel.Div(scores, scores, limit)
		kernel.Tanh.Apply(scores, scores)
		kernel.Mul(scores, scores, limit)
	}
	if keep := &b.operands[keepOperand]; len(keep.Data) > 0 {
		for j, kept := range keep.Data[offsetOf(keep, b.batch, b.head, b.first+row):][begin:end] {
			if kept == 0 {
				scores[j] = a.Fill
			}
		}
	}
	if !biased {
		if bias := b.of(biasOperand); bias.data != nil {
			kernel.Add(scores, scores, bias.data[row*bias.stride:][begin:end])
		}
	}
	if a.ZeroHidden && !slices.ContainsFunc(scores, isVisible) {
		clear(scores)
		return
	}
	kernel.Softmax(scores, scores)
	if a.ZeroNaN && math.IsNaN(float64(scores[0])) {
		clear(scores)
	}
}

func isVisible(score float32) bool { return !math.IsInf(float64(score), -1) }

// mix multiplies weights by values.
func (a *attender) mix(b *block) {
	out := b.of(outOperand)
	args := kernel.GemmArgs{M: b.rows, N: a.valueWidth, LDA: b.scores.stride, C: out.data, LDC: out.stride, Alpha: 1}
	for i := range b.segments {
		s := &b.segments[i]
		if args.K = min(s.end, b.visible) - s.begin; args.K <= 0 {
			continue
		}
		args.A, args.B, args.LDB, args.PanelStride = b.scores.data[s.begin:], s.values.data, s.values.stride, max(s.values.panelStride, kernel.Panel)
		kernel.Gemm(&args)
		args.Residual, args.ResidualStride = out.data, out.stride
	}
	if args.Residual == nil {
		args.K = 0
		kernel.Gemm(&args)
	}
}
