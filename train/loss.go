package train

import (
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// Loss is what training makes small. Each is a mean over the whole batch, as PyTorch's are by default.
type Loss string

const (
	// CrossEntropy takes scores, and an integer label for each set of them. Labels of [Ignored] do not count.
	// Where the model ends in a Softmax, it takes that operator's input.
	CrossEntropy Loss = "cross-entropy"
	// SquaredError takes labels of the output's shape.
	SquaredError Loss = "mse"
	// BinaryCrossEntropy takes scores, and labels of their shape from 0 to 1. Where the model ends in a Sigmoid, it takes that operator's input.
	BinaryCrossEntropy Loss = "bce"
	// OwnLoss is the value itself, which must have one element. It takes no labels.
	OwnLoss Loss = "own"
)

// Ignored is the label that cross-entropy leaves out, such as that of padding.
const Ignored = -100

// addLoss takes away the graph's first output, and appends its loss. Each element counts by its share, which is 0 for padding.
func (c *construction) addLoss() {
	y := c.g.Outputs[0]
	c.g.Outputs = c.g.Outputs[1:]
	if y.Producer != nil {
		c.place = y.Producer.Place
	}
	y = c.cast(y, masterType(y.Info.DType))
	open := ir.Shape(ir.UnknownDims(y.Info.Rank()))
	shares := c.g.AddInput("shares", ir.TensorInfo(y.Info.DType, open))
	c.program.shares = shares.Name
	var labels *ir.Value
	if c.options.Loss != OwnLoss {
		labels = c.g.AddInput("labels", ir.TensorInfo(c.batcher.labelType, open))
		c.program.labels = labels.Name
	}
	terms := c.termsOf(y, labels, shares)
	c.program.loss = c.output(c.sum(c.mul(terms, shares)))
	if c.purpose == evaluating && c.options.Loss == CrossEntropy {
		isRight := c.of(pointwise.Equal, c.apply(&ops.ArgMax{Axis: c.batcher.classAxis, KeepDims: true}, y), labels)
		c.program.accuracy = c.output(c.sum(c.where(isRight, shares, c.number(shares, 0))))
	}
}

func (c *construction) termsOf(y, labels, shares *ir.Value) *ir.Value {
	if c.options.Loss == OwnLoss {
		return y
	}
	if c.options.Loss == CrossEntropy {
		axis, zero := c.batcher.classAxis, c.number(y, 0)
		picked := c.apply(&ops.GatherElements{Axis: axis}, c.apply(&ops.LogSoftmax{Axis: axis}, y), labels)
		// A class that a mask rules out has a logarithm of minus infinity, which no share would cancel.
		return c.where(c.of(pointwise.Greater, shares, zero), c.of(pointwise.Neg, picked), zero)
	}
	labels = c.apply(&ops.Reshape{AllowZero: true}, labels, c.shapeOf(y))
	if c.options.Loss == BinaryCrossEntropy {
		return c.sub(c.of(pointwise.Softplus, y), c.mul(labels, y))
	}
	difference := c.sub(y, labels)
	return c.mul(difference, difference)
}

// labelTypeFor returns the type in which the device takes the labels for an output.
func (l Loss) labelTypeFor(output tensor.DType) tensor.DType {
	if l == CrossEntropy {
		return tensor.Int64
	}
	return masterType(output)
}
