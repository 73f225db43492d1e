package train

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// This file finds the scores behind a model's probabilities, whose logarithm would underflow.

// An activation is the Softmax, LogSoftmax or Sigmoid that a model ends in.
type activation struct {
	*ir.Node
	// loss is the one that takes its input.
	loss Loss
	// views are the nodes that rearrange its result, in order.
	views []*ir.Node
}

// finalActivation returns nil if there is none.
func finalActivation(output *ir.Value) *activation {
	var views []*ir.Node
	for n := output.Producer; n != nil; n = n.Inputs[0].Producer {
		switch n.Op.Type().Name {
		case "Identity", "Cast":
		case "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose":
			views = slices.Insert(views, 0, n)
		case "Softmax", "LogSoftmax":
			return &activation{n, CrossEntropy, views}
		case "Sigmoid":
			return &activation{n, BinaryCrossEntropy, views}
		default:
			return nil
		}
	}
	return nil
}

// scoresOf returns an output as it would be without the activation that the loss has in itself.
func (c *construction) scoresOf(output *ir.Value) *ir.Value {
	a := finalActivation(output)
	if a == nil || a.loss != c.options.Loss {
		return output
	}
	scores := a.Inputs[0]
	for _, n := range a.views {
		scores = c.at(n.Name, n.Place).apply(n.Op, append([]*ir.Value{scores}, n.Inputs[1:]...)...)
	}
	return scores
}

// classAxis returns the axis of the output over which a Softmax has normalised, or -1 if there is none.
func (a *activation) classAxis() int {
	var axis int
	switch op := a.Op.(type) {
	case *ops.Softmax:
		axis = op.Axis
	case *ops.LogSoftmax:
		axis = op.Axis
	}
	axis, err := infer.Axis(axis, a.Inputs[0].Info.Rank())
	if err != nil {
		return -1
	}
	for _, n := range a.views {
		if axis = axisAfter(n, axis); axis < 0 {
			break
		}
	}
	return axis
}

// axisAfter follows an axis through a view. A change of shape keeps it if it leaves alone the sizes from there on, but for ones.
func axisAfter(view *ir.Node, axis int) int {
	before, after := view.Inputs[0].Info.Shape, view.Outputs[0].Info.Shape
	if op, isTranspose := view.Op.(*ops.Transpose); isTranspose {
		return slices.Index(op.Permutation(len(before)), axis)
	}
	for i, size := range after {
		if size.Equal(before[axis]) && slices.EqualFunc(longDims(after[i:]), longDims(before[axis:]), ir.Dim.Equal) {
			return i
		}
	}
	return -1
}

// longDims leaves out the sizes that are known to be 1.
func longDims(shape ir.Shape) ir.Shape {
	return slices.DeleteFunc(slices.Clone(shape), func(size ir.Dim) bool { return size.Is(1) })
}

// classAxisOf returns the axis of classes of the value that cross-entropy reads.
func (o *Options) classAxisOf(output *ir.Value) (int, error) {
	const leastImageRank = 4
	usual := -1
	if output.Info.Rank() >= leastImageRank {
		usual = 1
	}
	axis, err := infer.Axis(cmp.Or(o.ClassAxis, usual), output.Info.Rank())
	if a := finalActivation(output); err == nil && a != nil && a.loss == CrossEntropy {
		own := a.classAxis()
		if own < 0 || o.ClassAxis != 0 && axis != own {
			return 0, a.Blame(errors.Errorf("it does not normalise axis %d of %q, so cross-entropy cannot take its place: give the axis of classes, or make its input %q the output",
				axis, o.Output, a.Inputs[0].Name))
		}
		axis = own
	}
	if err != nil || output.Info.Shape[axis].Is(1) {
		return 0, errors.Errorf("%q is %v, which has no axis of classes for cross-entropy; a single score takes %s", o.Output, output.Info, BinaryCrossEntropy)
	}
	return axis, nil
}
