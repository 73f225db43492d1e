package builtin

import (
	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/tilelib/reduce"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

// forwardParams describes a Conv, or the convolution that a ConvTranspose is the transpose of.
func forwardParams(op ir.Op, dtype tensor.DType, in, weights []int) (p conv.Params, isTransposed bool) {
	transposed, isTransposed := op.(*ops.ConvTranspose)
	if !isTransposed {
		plain := *op.(*ops.Conv)
		if plain.Group < 1 { // A MultiConv does not know it until the channels are concrete.
			plain.Group = max(in[1]/max(weights[1], 1), 1)
		}
		return convParams(&plain, dtype, in, weights), false
	}
	w := transposed.Resolve(in[2:], weights[2:])
	p = conv.Params{InputType: dtype, Batch: in[0], Groups: transposed.Group, InChannels: weights[1], OutChannels: weights[0] / transposed.Group}
	for d, size := range w.Output {
		// Padding that is negative cuts the image, and an output_padding of a stride or more adds windows that the op has not.
		dim := conv.Dim{
			Input: size, Kernel: w.Kernel[d], InputTransform: conv.Transform{Padding: [2]int{w.PadsBefore[d], max(w.PadsAfter[d], 0)}},
			KernelTransform: conv.Transform{Dilation: w.Dilations[d]}, OutputTransform: conv.OutputTransform{Stride: w.Strides[d]},
		}
		reach := (in[2+d]-1)*w.Strides[d] + (w.Kernel[d]-1)*w.Dilations[d] + 1
		dim.OutputTransform.Truncation[1] = w.PadsBefore[d] + size + dim.InputTransform.Padding[1] - reach
		p.Dims = append(p.Dims, dim)
	}
	return p, true
}

func growConvInputGradient(c *opx.Context, op *backward.ConvInput) error {
	f, dtype := formula{c}, convolution{}.workingType(c)
	params, isTransposed := forwardParams(op.Of, dtype, c.OutShape(0), c.InShape(1))
	if !isTransposed {
		params = params.InputGradient()
	}
	plan, err := conv.NewMulti(c.Graph.Target(), []conv.Member{{Params: params, Options: planOptions(c)}}, conv.MultiOptions{})
	if err != nil {
		return err
	}
	results, err := plan.Convolution(c.Graph, []conv.Operands{{Input: f.as(dtype, c.In(0)), Weights: f.as(dtype, c.In(1)), TransposeAndFlip: !isTransposed}})
	if err != nil {
		return err
	}
	f.yield(0, results[0])
	return nil
}

func growConvWeightsGradient(c *opx.Context, op *backward.ConvWeights) error {
	f, dtype := formula{c}, convolution{}.workingType(c)
	params, isTransposed := forwardParams(op.Of, dtype, c.InShape(1), c.OutShape(0))
	plan, err := conv.NewMulti(c.Graph.Target(), []conv.Member{{Params: params, Options: planOptions(c)}}, conv.MultiOptions{})
	if err != nil {
		return err
	}
	gradients, inputs := []*tile.Tensor{f.as(dtype, c.In(0))}, []*tile.Tensor{f.as(dtype, c.In(1))}
	if isTransposed {
		gradients, inputs = inputs, gradients
	}
	deltas, err := plan.WeightDeltas(c.Graph, gradients, inputs)
	if err != nil {
		return err
	}
	f.yield(0, deltas[0])
	return nil
}

func growConvBiasGradient(f formula, _ *backward.ConvBias) {
	f.yield(0, f.over(reduce.Sum, f.wide(0), besideChannels(f.InInfo[0].Rank())...))
}

// besideChannels lists all the axes of an image but that of its channels.
func besideChannels(rank int) []int { return append(axisRange(2, rank), 0) }
