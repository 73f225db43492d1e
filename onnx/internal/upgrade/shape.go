package upgrade

import (
	"slices"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// squeezeAxes takes an empty list, as an attribute, for no list at all.
func squeezeAxes(r *rewrite) {
	if axes, ok := r.Attributes["axes"].([]int64); ok && len(axes) == 0 {
		delete(r.Attributes, "axes")
	}
	intsToInputs("axes")(r)
}

func splitSizes(r *rewrite) {
	if r.opset == 1 && r.hasInput(1) {
		r.setInput(1, r.toInt64(r.input(1)))
		return
	}
	r.atMost(1)
	if sizes := take[[]int64](r, "split", nil); len(sizes) > 0 {
		r.setInput(1, r.ints("split", sizes...))
	}
}

// toInt64 converts sizes or indices that an old opset may give as floats.
func (r *rewrite) toInt64(v *ir.Value) *ir.Value {
	return r.emit("Cast", attributes{"to": int64(tensor.Int64)}, v)
}

func splitEvenly(r *rewrite) {
	if !r.hasInput(1) {
		r.set("num_outputs", int64(len(r.Outputs)))
	}
}

func padInputs(r *rewrite) {
	r.require("pads")
	intsToInputs("pads")(r)
	if value := take(r, "value", float32(0)); value != 0 {
		r.setInput(2, r.like(r.input(0), "value", tensor.Scalar(value)))
	}
}

// tileOneAxis handles the inputs (data, tiles, axis). Early exporters already
// wrote the later form, with two.
func tileOneAxis(r *rewrite) {
	if !r.hasInput(2) {
		return
	}
	r.atMost(3)
	x, tiles, axis := r.input(0), r.input(1).Info.Const, r.input(2).Info.Const
	if !x.Info.Ranked || tiles == nil || axis == nil || len(tiles.Int64s()) != 1 || len(axis.Int64s()) != 1 {
		r.fail("in opset %d, tiles and axis must be constant numbers, and the input of known rank", r.opset)
		return
	}
	repeats, at := slices.Repeat([]int64{1}, x.Info.Rank()), axis.Int64s()[0]
	if at < 0 || at >= int64(len(repeats)) {
		r.fail("axis %d is out of range for %v", at, x.Info)
		return
	}
	repeats[at] = tiles.Int64s()[0]
	r.become("Tile", x, r.ints("repeats", repeats...))
}
