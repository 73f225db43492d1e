package builtin_test

import (
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	x, box := o.Ramp(tensor.Float32, 2, 2, 4, 4), func(values ...float64) *tensor.Tensor { return o.F32(o.Dims(1, len(values)), values...) }
	bins := func(values ...float64) []tensor.Value {
		return o.Values(o.F32(o.Dims(1, 2, 1, len(values)/2), values...))
	}
	boxes, scores := o.F32(o.Dims(1, 3, 4), 0, 0, 2, 2, 2, 2.2, 0, 0, 5, 5, 6, 6), o.F32(o.Dims(1, 2, 3), 0.5, 0.9, 0.1, 0.7, 0.7, 0.8)
	selected := func(values ...int64) []tensor.Value { return o.Values(o.Shaped(o.Dims(len(values)/3, 3), values...)) }
	return []opxtest.Case{
		{Op: "RoiAlign", Attrs: onnx.Attributes{"output_width": 2, "spatial_scale": float32(0.5)}, In: o.Values(x, box(0, 0, 8, 4), o.I64(1)), Want: bins(34.5, 36.5, 50.5, 52.5)},
		{Op: "RoiAlign", Name: "max", Attrs: onnx.Attributes{"mode": "max", "sampling_ratio": 2}, In: o.Values(x, box(0, 0, 2, 2), o.I64(0)), Want: bins(5, 21)},
		{Op: "RoiAlign", Name: "opset 10", Opset: 10, In: o.Values(x, box(1, 1, 1, 1), o.I64(0)), Want: bins(7.5, 23.5)},
		{Op: "RoiAlign", Name: "vast", In: o.Values(x, box(-1e12, -1e12, 1e12, 1e12), o.I64(0)), Want: bins(0, 0)},
		{Op: "RoiAlign", Name: "no such image", In: o.Values(x, box(0, 0, 1, 1), o.I64(2)), Err: "batch index 2 is out of range"},
		{Op: "MaxRoiPool", Attrs: onnx.Attributes{"pooled_shape": []int{1, 3}}, In: o.Values(x, box(1, 0, 0, 5, 1)), Want: bins(37, 39, 0, 53, 55, 0)},
		{Op: "NonMaxSuppression", In: o.Values(boxes, scores, o.I64(2), o.F32(nil, 0.5)), Want: selected(0, 0, 1, 0, 0, 2, 0, 1, 2, 0, 1, 0)},
		{Op: "NonMaxSuppression", Name: "centres", Attrs: onnx.Attributes{"center_point_box": 1},
			In: o.Values(boxes, scores, o.I64(9), nil, o.F32(nil, 0.5)), Want: selected(0, 0, 1, 0, 1, 2, 0, 1, 0, 0, 1, 1)},
		{Op: "NonMaxSuppression", Name: "no limit given", In: o.Values(boxes, scores), Want: selected()},
		{Op: "NonMaxSuppression", Name: "bad threshold", In: o.Values(boxes, scores, o.I64(1), o.F32(nil, 2)), Err: "iou_threshold"},
	}
})
