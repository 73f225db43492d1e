package attention

import (
	"bytes"
	"math"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A matrix has adjacent columns.
type matrix struct {
	data   []float32
	stride int
}

func (m matrix) row(i, columns int) []float32 { return m.data[i*m.stride:][:columns] }

// rowsOf returns an operand's matrix for one head, from a row on.
//
//go:noinline
func rowsOf(o *tile.Operand, batch, head, row int) matrix {
	if len(o.Data) == 0 {
		return matrix{}
	}
	return matrix{data: tile.Elements[float32](o)[offsetOf(o, batch, head, row):], stride: o.Strides[2]}
}

func offsetOf(o *tile.Operand, batch, head, row int) int {
	return batch*o.Strides[0] + head*o.Strides[1] + row*o.Strides[2]
}

// room is scratch memory that is handed out in whole cache lines.
type room []float32

const lineFloats = raw.CacheLine / floatBytes

func wholeLines(floats int) int { return intmath.RoundUp(floats, lineFloats) }

func (r *room) take(floats int) []float32 {
	taken := (*r)[:floats]
	*r = (*r)[wholeLines(floats):]
	return taken
}

// A head is one head of keys and values in a running vertex. The heads of queries that share it are its members.
type head struct {
	*job
	operands []tile.Operand
	sample   sample
	index    int
}

// of returns a member's matrix in an operand that has a row for each query, from a query on.
func (h *head) of(operand, member, query int) matrix {
	return rowsOf(&h.operands[operand], h.sample.index, h.index*h.group+member, query)
}

func (h *head) has(operand int) bool { return len(h.operands[operand].Data) > 0 }

// firstOf returns the first of some keys: no more than most, and all in one segment.
func (h *head) firstOf(keys span, most int) span {
	if keys.begin < h.cut {
		most = min(most, h.cut-keys.begin)
	}
	return span{keys.begin, min(keys.end, keys.begin+most)}
}

// stored returns the segment of the keys or the values that holds some of them, and its bytes from the first on.
func (h *head) stored(operand int, keys span) (*tile.Operand, []byte) {
	if keys.begin >= h.cut {
		operand, keys.begin = operand+1, keys.begin-h.cut
	}
	o := &h.operands[operand]
	if len(o.Data) == 0 {
		return o, nil
	}
	return o, o.Data[offsetOf(o, h.sample.index, h.index, keys.begin)*o.DType.Size():]
}

// adjacent returns the bytes of some keys or values of one segment, unless there are gaps between them.
func (h *head) adjacent(operand int, keys span) []byte {
	if keys.size() == 0 {
		return nil
	}
	o, data := h.stored(operand, keys)
	if data == nil || o.Strides[2] != o.Shape[3] {
		return nil
	}
	return data[:keys.size()*o.Shape[3]*o.DType.Size()]
}

// point makes some keys or values of one segment the B of a product.
func (h *head) point(args *kernel.StreamArgs, operand int, keys span) {
	o, data := h.stored(operand, keys)
	args.B, args.Halves.Data, args.LDB = nil, nil, 0
	switch {
	case data == nil:
	case o.DType == tensor.Float32:
		args.B, args.LDB = raw.As[float32](data), o.Strides[2]
	default:
		args.Halves.Data, args.Halves.BFloat, args.LDB = raw.As[uint16](data), o.DType == tensor.BFloat16, o.Strides[2]
	}
}

// read returns some keys or values of one segment. If they have 16 bits, it widens them in a buffer.
func (h *head) read(operand int, keys span, width int, buffer []float32) matrix {
	args := kernel.StreamArgs{Halves: kernel.Halves{Scratch: buffer}}
	h.point(&args, operand, keys)
	if args.Halves.Data == nil {
		return matrix{args.B, args.LDB}
	}
	return matrix{args.Halves.Widen(keys.size(), width, args.LDB), width}
}

// mask takes a query's scores for some keys through the soft cap, Keep, Bias unless it has been added, and the causal rule.
func (h *head) mask(scores []float32, member, query int, keys span, biased bool) {
	seen := h.seenBy(h.sample, span{query, query + 1}).within(keys)
	if scores = h.capSeen(scores, span{seen.begin - keys.begin, seen.end - keys.begin}); len(scores) == 0 {
		return
	}
	if h.has(keepOperand) {
		fillWhereFalse(scores, h.kept(member, query)[seen.begin:seen.end], h.Fill)
	}
	if !biased && h.has(biasOperand) {
		kernel.Add(scores, scores, h.of(biasOperand, member, query).data[seen.begin:seen.end])
	}
}

// kept returns Keep from a query's first key on.
func (h *head) kept(member, query int) []byte {
	keep := &h.operands[keepOperand]
	return keep.Data[offsetOf(keep, h.sample.index, h.index*h.group+member, query):]
}

// capSeen hides all but some of a query's scores, and returns those after the soft cap.
func (j *job) capSeen(scores []float32, seen span) []float32 {
	fill(scores[:seen.begin], float32(math.Inf(-1)))
	fill(scores[seen.end:], float32(math.Inf(-1)))
	scores = scores[seen.begin:seen.end]
	if j.Softcap > 0 && len(scores) > 0 {
		limit := []float32{j.Softcap}
		kernel.Div(scores, scores, limit)
		kernel.Tanh.Apply(scores, scores)
		kernel.Mul(scores, scores, limit)
	}
	return scores
}

func fill(x []float32, value float32) {
	for i := range x {
		x[i] = value
	}
}

// fillWhereFalse is quick for the usual masks, which start with a long run of true.
func fillWhereFalse(x []float32, keep []byte, value float32) {
	first := bytes.IndexByte(keep, 0)
	for i := first; first >= 0 && i < len(keep); i++ {
		if keep[i] == 0 {
			x[i] = value
		}
	}
}

// lowest is where a running maximum starts. It is finite, so that a score of -Inf less it is not NaN.
const lowest = -math.MaxFloat32

// normalize divides a query's sum of weighted values by the total of the weights, or else does as the rules
// say for a row with no softmax. The total is 0 if all the scores were -Inf, and NaN if one was NaN or +Inf.
func (j *job) normalize(sums []float32, total float32, s sample, query int) {
	switch {
	case total > 0:
		kernel.Mul(sums, sums, []float32{1 / total})
	case j.ZeroNaN, j.ZeroHidden && total == 0, j.seenBy(s, span{query, query + 1}).size() == 0:
		clear(sums)
	default:
		fill(sums, float32(math.NaN()))
	}
}
