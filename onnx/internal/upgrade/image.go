package upgrade

import (
	"slices"

	"github.com/inlay/inlay/tensor"
)

// asymmetricResize handles the inputs (X, scales).
func asymmetricResize(r *rewrite) {
	r.atMost(2)
	r.set("coordinate_transformation_mode", "asymmetric")
	r.set("nearest_mode", "floor")
	r.become("Resize", r.input(0), nil, r.input(1))
}

// shrinkFirst splits off the axes that shrink. Opset 10 leaves the rounding
// open, and ONNX Runtime rounds up on those axes and down on the others.
func shrinkFirst(r *rewrite) {
	x, scales := r.input(0), r.input(1)
	known := scales.Info.Const
	if mode, _ := r.Attributes["mode"].(string); mode == "linear" ||
		known != nil && !slices.ContainsFunc(known.Float64s(), func(f float64) bool { return f < 1 }) {
		return
	}
	one := r.constant("one", tensor.Scalar[float32](1))
	shrink := attributes{"coordinate_transformation_mode": "asymmetric", "nearest_mode": "ceil"}
	r.setInput(0, r.emit("Resize", shrink, x, nil, r.emit("Min", nil, scales, one)))
	r.setInput(1, r.emit("Max", nil, scales, one))
}

func upsample(r *rewrite) {
	if r.opset < 7 && !r.has("scales") {
		r.require("height_scale", "width_scale")
		r.set("scales", []float32{1, 1, take(r, "height_scale", float32(1)), take(r, "width_scale", float32(1))})
	}
	if r.opset < 9 {
		r.atMost(1)
		r.require("scales")
		r.setInput(1, r.constant("scales", tensor.Vector(take[[]float32](r, "scales", nil)...)))
	}
	if mode, _ := r.Attributes["mode"].(string); mode == "bilinear" {
		r.Attributes["mode"] = "linear"
	}
	asymmetricResize(r)
}

func gridSampleMode(r *rewrite) {
	mode := take(r, "mode", "bilinear")
	if mode == "bilinear" || mode == "bicubic" {
		mode = mode[len("bi"):]
	}
	r.Attributes["mode"] = mode
}
