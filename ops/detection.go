package ops

import (
	"cmp"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func init() {
	opdef.Define(opdef.Standard("RoiAlign"), opdef.Arity{Required: 3, Inputs: 3, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		op := &RoiAlign{
			Bins: []int{parseCountOrOne(a, "output_height"), parseCountOrOne(a, "output_width")}, Max: a.Choice("mode", "avg", "max") == "max",
			HalfPixel:     a.Choice("coordinate_transformation_mode", "half_pixel", "output_half_pixel") == "half_pixel",
			SamplingRatio: max(a.Int("sampling_ratio", 0), 0), SpatialScale: a.Float("spatial_scale", 1),
		}
		if op.SamplingRatio > maxSamplingRatio {
			a.Fail("attribute \"sampling_ratio\" is %d, but must be at most %d", op.SamplingRatio, maxSamplingRatio)
		}
		return op
	})
	opdef.Define(opdef.Standard("MaxRoiPool"), opdef.Arity{Required: 2, Inputs: 2, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		op := &MaxRoiPool{Bins: parseSizeList(a, "pooled_shape"), SpatialScale: a.Float("spatial_scale", 1)}
		if len(op.Bins) != 2 {
			a.Fail("attribute \"pooled_shape\" must have a height and a width")
		}
		return op
	})
	opdef.Define(opdef.Standard("NonMaxSuppression"), opdef.Arity{Required: 2, Inputs: 5, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &NonMaxSuppression{a.Bool("center_point_box", false)}
	})
}

// maxSamplingRatio bounds the work that one attribute can ask for.
const maxSamplingRatio = 1024

// inferRegions describes the bins of regions that are each given by some numbers.
func inferRegions(c *ir.Inference, numbers int, bins []int) error {
	x, regions := c.In[0], c.In[1]
	err := cmp.Or(infer.Floats.CheckOperands(x, regions), checkHasRank("the input", x, 4), checkHasRank("rois", regions, 2))
	if err != nil {
		return err
	}
	c.SetTensor(0, x.DType, append(ir.Shape{regions.Shape[0], x.Shape[1]}, ir.Dims(bins...)...))
	return infer.CheckShape("rois", regions, regions.Shape[0], ir.Int(numbers))
}

// RoiAlign pools interpolated samples in the bins of regions.
type RoiAlign struct {
	// Bins is the output's height and width.
	Bins           []int
	Max, HalfPixel bool
	// SamplingRatio is the number of samples along a bin, or 0 for about one to a pixel.
	SamplingRatio int
	SpatialScale  float32
}

func (*RoiAlign) Type() ir.OpType { return opdef.Standard("RoiAlign") }

func (op *RoiAlign) Infer(c *ir.Inference) error {
	if err := inferRegions(c, 4, op.Bins); err != nil {
		return err
	}
	return cmp.Or(infer.Indexes.Check("batch_indices", c.In[2].DType), infer.CheckShape("batch_indices", c.In[2], c.In[1].Shape[0]))
}

// MaxRoiPool takes the greatest pixel in the bins of regions.
type MaxRoiPool struct {
	Bins         []int
	SpatialScale float32
}

func (*MaxRoiPool) Type() ir.OpType                { return opdef.Standard("MaxRoiPool") }
func (op *MaxRoiPool) Infer(c *ir.Inference) error { return inferRegions(c, 5, op.Bins) }

// NonMaxSuppression lists the boxes that overlap no better one of their class.
type NonMaxSuppression struct {
	// Centered means that a box is its centre and its sizes, and not two corners.
	Centered bool
}

func (*NonMaxSuppression) Type() ir.OpType { return opdef.Standard("NonMaxSuppression") }

func (*NonMaxSuppression) Infer(c *ir.Inference) error {
	boxes, scores := c.In[0], c.In[1]
	if err := cmp.Or(infer.Floats.CheckOperands(boxes, scores, c.Input(3), c.Input(4)), checkHasRank("scores", scores, 3)); err != nil {
		return err
	}
	c.SetTensor(0, tensor.Int64, ir.Shape{ir.Unknown(), ir.Int(3)})
	return cmp.Or(infer.CheckShape("boxes", boxes, scores.Shape[0], scores.Shape[2], ir.Int(4)),
		infer.CheckIntegerList("max_output_boxes_per_class", c.Input(2)), infer.CheckOneElement("max_output_boxes_per_class", c.Input(2)),
		infer.CheckOneElement("iou_threshold", c.Input(3)), infer.CheckOneElement("score_threshold", c.Input(4)))
}
