package upgrade

import (
	"math"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// The operators here were experiments that ONNX withdrew, and that old files still hold.

// number takes a float attribute as a scalar in the type of the only input.
func (r *rewrite) number(name string, otherwise float32) *ir.Value {
	r.atMost(1)
	return r.like(r.input(0), name, tensor.Scalar(take(r, name, otherwise)))
}

func affine(r *rewrite) {
	r.become("Add", r.emit("Mul", nil, r.input(0), r.number("alpha", 1)), r.number("beta", 0))
}

func scale(r *rewrite) { r.become("Mul", r.input(0), r.number("scale", 1)) }

func scaledTanh(r *rewrite) { scaleAround(r, "Tanh") }

func parametricSoftplus(r *rewrite) { scaleAround(r, "Softplus") }

// scaleAround computes alpha * op(beta * x).
func scaleAround(r *rewrite, op string) {
	r.require("alpha", "beta")
	r.become("Mul", r.emit(op, nil, r.emit("Mul", nil, r.input(0), r.number("beta", 1))), r.number("alpha", 1))
}

func imageScaler(r *rewrite) {
	x, bias := r.input(0), take(r, "bias", []float32{0})
	perChannel, err := tensor.New(bias, len(bias), 1, 1)
	if err != nil {
		r.fail("bias: %v", err)
		return
	}
	r.become("Add", r.emit("Mul", nil, x, r.number("scale", 1)), r.like(x, "bias", perChannel))
}

// crop has a border of (left, top, right, bottom). A scale of (height, width)
// overrides the last two.
func crop(r *rewrite) {
	r.atMost(1)
	border, size := take[[]int64](r, "border", nil), take[[]int64](r, "scale", nil)
	if len(border) != 4 || len(size) != 0 && len(size) != 2 {
		r.fail("needs a border of 4 numbers, and a scale of 2 or none")
		return
	}
	starts, ends := []int64{border[1], border[0]}, []int64{-border[3], -border[2]}
	for i := range ends {
		if starts[i] < 0 || ends[i] > 0 {
			r.fail("border %v is negative", border)
		}
		if len(size) > 0 {
			ends[i] = starts[i] + size[i]
		} else if ends[i] == 0 {
			ends[i] = math.MaxInt64
		}
	}
	r.become("Slice", r.input(0), r.ints("starts", starts...), r.ints("ends", ends...), r.ints("axes", 2, 3))
}

// acrossChannels handles the MeanVarianceNormalization that treats each image alone.
func acrossChannels(r *rewrite) {
	r.atMost(1)
	axes := []int64{2, 3}
	if take(r, "across_channels", int64(0)) != 0 {
		axes = []int64{1, 2, 3}
	}
	if take(r, "normalize_variance", int64(1)) != 0 {
		r.set("axes", axes)
		return
	}
	r.become("Sub", r.input(0), r.emit("ReduceMean", nil, r.input(0), r.ints("axes", axes...)))
}
