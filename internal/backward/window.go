package backward

import (
	"github.com/inlay/inlay/ir"
)

// This file has the gradients of the ops on images. Of is the forward op, and the first input the gradient of its output.

// ConvInput is the gradient of the input of a Conv or ConvTranspose. Its other inputs are the weights and the input's shape.
type ConvInput struct{ Of ir.Op }

func (*ConvInput) Type() ir.OpType { return private("ConvInputGradient") }

func (*ConvInput) Infer(c *ir.Inference) error {
	setShaped(c, 2)
	return nil
}

// ConvWeights is the gradient of the weights of a Conv or ConvTranspose. Its other inputs are the input and the weights' shape.
type ConvWeights struct{ Of ir.Op }

func (*ConvWeights) Type() ir.OpType             { return private("ConvWeightsGradient") }
func (*ConvWeights) Infer(c *ir.Inference) error { return (*ConvInput)(nil).Infer(c) }

// ConvBias is the gradient of the bias of either: the sum of each channel.
type ConvBias struct{}

func (*ConvBias) Type() ir.OpType { return private("ConvBiasGradient") }

func (*ConvBias) Infer(c *ir.Inference) error {
	c.SetTensor(0, c.In[0].DType, c.In[0].Shape[1:2])
	return nil
}

// Pool is the gradient of a pooling or an LRN. Its other inputs are the input, which a mean omits, and its shape.
type Pool struct{ Of ir.Op }

func (*Pool) Type() ir.OpType             { return private("PoolGradient") }
func (*Pool) Infer(c *ir.Inference) error { return (*ConvInput)(nil).Infer(c) }

// Resize is the gradient of a Resize. It has that op's region, scales and sizes where they bear on coordinates, and then the input's shape.
type Resize struct{ Of ir.Op }

// ResizeShape is the position of that shape.
const ResizeShape = 4

func (*Resize) Type() ir.OpType { return private("ResizeGradient") }

func (*Resize) Infer(c *ir.Inference) error {
	for input := 1; input < ResizeShape; input++ {
		if c.Input(input) != nil {
			c.Need(input)
		}
	}
	setShaped(c, ResizeShape)
	return nil
}

// BatchNorm gives the gradients of the five inputs of a BatchNormalization. It takes those inputs,
// with the gradient of the first output in the place of the bias, and then the gradients of the running statistics.
// X may be omitted if the statistics are stored, and neither the scale nor the variance wants a gradient.
type BatchNorm struct {
	Epsilon, Momentum float32
	Training          bool
}

// The inputs of a BatchNorm, and of the op that it is the gradient of.
const (
	NormX = iota
	NormScale
	NormBias
	NormMean
	NormVariance
	NormInputs
)

func (*BatchNorm) Type() ir.OpType { return private("BatchNormalizationGradient") }

func (*BatchNorm) Infer(c *ir.Inference) error {
	for output, like := range [...]int{NormBias, NormScale, NormScale, NormMean, NormVariance} {
		c.Set(output, c.In[like].Type())
	}
	return nil
}
