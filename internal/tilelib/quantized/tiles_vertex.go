package quantized

import (
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/tilelib/blocking"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// The operands of a codedVertex. The origin of packed zero points is the position of the first in its byte.
const (
	codedOut = iota
	codedLeft
	codedCodes
	codedScales
	codedZeros
	codedBias
	codedScratch
	codedOperands
)

// A codedVertex multiplies by a block of a Coded matrix, of which it expands atOnce columns at a time.
type codedVertex struct {
	Coding
	partials       tensor.DType
	atOnce, cycles int
	// continues has the product added to the output. There is then no bias.
	continues bool
}

func (v *codedVertex) Cycles(*tile.Target, []tile.Operand) int { return v.cycles }

func (v *codedVertex) Run(o []tile.Operand) error {
	out, a, scratch := &o[codedOut], &o[codedLeft], o[codedScratch].Data
	rows, depth, columns := a.Shape[0], a.Shape[1], out.Shape[2]
	// These stand for the registers of the matrix unit.
	left, weights, sums, addend := make([]float32, rows*depth), make([]float32, depth*v.atOnce), make([]float32, rows*v.atOnce), make([]float32, v.atOnce)
	blocking.Load(left, a, 0)
	for first := 0; first < columns; first += v.atOnce {
		width := min(v.atOnce, columns-first)
		out.Tick((rows + 1) * depth * width)
		for j := range width {
			v.expand(weights[j:], width, depth, o, first+j)
		}
		blocking.Hold(weights[:depth*width], a.DType, scratch)
		blocking.Multiply(kernel.GemmArgs{M: rows, N: width, K: depth, Alpha: 1, A: left, LDA: depth, B: weights, LDB: width, C: sums}, v.partials, scratch)
		if o[codedBias].Data != nil {
			blocking.Load(addend[:width], &o[codedBias], first)
		}
		for i := range rows {
			row := sums[i*width:][:width]
			if v.continues {
				blocking.Load(addend[:width], out, i*columns+first)
			}
			kernel.Add(row, row, addend[:width])
			blocking.Store(out, i*columns+first, row)
		}
	}
	return nil
}

// addUp sums its second operand over the first dimension.
func addUp(o []tile.Operand) error {
	sums, term := make([]float32, o[0].Len()), make([]float32, o[0].Len())
	for i := range o[1].Shape[0] {
		blocking.Load(term, &o[1], i*len(term))
		kernel.Add(sums, sums, term)
	}
	blocking.Store(&o[0], 0, sums)
	return nil
}

// expand writes the weights of a column, a stride apart.
func (v *codedVertex) expand(dst []float32, stride, depth int, o []tile.Operand, column int) {
	codes := o[codedCodes].Data[column*o[codedCodes].Strides[0]:]
	for block := 0; block*v.BlockSize < depth; block++ {
		scale, zero := floatAt(&o[codedScales], column, block), v.zero(&o[codedZeros], column, block)
		for k := block * v.BlockSize; k < min((block+1)*v.BlockSize, depth); k++ {
			if v.Levels != nil {
				dst[k*stride] = v.Levels[v.code(codes, k^1)] * scale
			} else {
				dst[k*stride] = (float32(v.code(codes, k)) - zero) * scale
			}
		}
	}
}

func (c Coding) code(packed []byte, i int) byte {
	bit := i * c.Bits
	return packed[bit/8] >> (bit % 8) & byte(1<<c.Bits-1)
}

func (c Coding) zero(zeros *tile.Operand, column, block int) float32 {
	switch zeros.DType {
	case tensor.Undefined:
		return float32(int(1) << (c.Bits - 1))
	case tensor.Uint8:
		return float32(c.code(zeros.Data[column*zeros.Strides[0]:], zeros.Origin[0]+block))
	}
	return floatAt(zeros, column, block)
}

func floatAt(o *tile.Operand, column, block int) float32 {
	var x [1]float32
	blocking.Load(x[:], o, column*o.Strides[0]+block)
	return x[0]
}
