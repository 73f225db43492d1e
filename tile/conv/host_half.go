package conv

import (
	"cmp"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// This file has the host read weights of 16 bits beside an input of float32.

func (p Params) weightsType() tensor.DType { return cmp.Or(p.WeightsType, p.InputType) }

func (p *Plan) checkWeightsType() error {
	in, weights := p.params.InputType, p.params.weightsType()
	switch {
	case weights == in:
		return nil
	case in != tensor.Float32 || weights != tensor.Float16 && weights != tensor.BFloat16:
		return errors.Errorf("cannot multiply an input of type %v by weights of type %v", in, weights)
	case p.strategy != host{} && p.strategy != empty{}:
		return errors.Errorf("only the host, without constraints, multiplies an input of type %v by weights of type %v", in, weights)
	}
	return nil
}

// readsHalves reports whether the problem goes to kernels that widen weights themselves.
func (p *problem) readsHalves(alpha float32) bool {
	return p.directOnHost() && !p.depthwise() && !p.narrowOnHost() && alpha == 1
}

// wideningBytes returns the scratch that the kernels need for matrices of weights of a type.
func wideningBytes(dtype tensor.DType, rows, columns int) int {
	if dtype == tensor.Float32 {
		return 0
	}
	return kernel.HalfScratch(rows, columns) * tensor.Float32.Size()
}

// weightsFrom returns a vertex's weights from an offset on, in one of two types, and the scratch that widening them leaves.
func weightsFrom(o []tile.Operand, offset, rows, columns int) (floats []float32, halves kernel.Halves, scratch []float32) {
	weights, scratch := &o[weightsOperand], floatsFrom(&o[scratchOperand], 0)
	if weights.DType == tensor.Float32 {
		return floatsFrom(weights, offset), halves, scratch
	}
	taken := kernel.HalfScratch(rows, columns)
	halves = kernel.Halves{Data: tile.Elements[uint16](weights)[offset:], BFloat: weights.DType == tensor.BFloat16, Scratch: scratch[:taken]}
	return nil, halves, scratch[taken:]
}
