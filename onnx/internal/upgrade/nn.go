package upgrade

import (
	"slices"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func integerNorm(r *rewrite) {
	p := take(r, "p", float32(2))
	if p != float32(int32(p)) {
		r.fail("p is %v, and only whole numbers are supported", p)
	}
	r.Attributes["p"] = int64(p)
}

// batchNormalization tells training by is_test before opset 7, and after it by
// whether statistics are among the outputs.
func batchNormalization(r *rewrite) {
	if r.hasOutput(3) || r.hasOutput(4) {
		r.fail("the outputs saved_mean and saved_var are not supported")
	}
	training := r.hasOutput(1) || r.hasOutput(2)
	if r.opset < 7 {
		isTest := take(r, "is_test", int64(0)) != 0
		if isTest && training {
			r.fail("gives no statistics when is_test is set")
		}
		training = !isTest
	}
	if training {
		r.set("training_mode", int64(1))
		r.Outputs = slices.Concat(r.Outputs, make([]string, 3))[:3]
	} else {
		r.Outputs = r.Outputs[:min(len(r.Outputs), 1)]
	}
	if r.opset < 9 && take(r, "spatial", int64(1)) == 0 {
		statisticsPerActivation(r)
	}
}

// statisticsPerActivation makes a channel of each element of a sample.
func statisticsPerActivation(r *rewrite) {
	x, mean := r.input(0), r.input(3)
	if mean.Info.Ranked && mean.Info.Rank() == 1 && !r.has("training_mode") {
		return // statistics per channel apply alike, however they were gathered
	}
	r.then(0, "Reshape", attributes{"allowzero": int64(1)}, r.emit("Shape", nil, x))
	for i := 1; i < len(r.Outputs); i++ {
		r.then(i, "Reshape", nil, r.emit("Shape", nil, mean))
	}
	r.setInput(0, r.emit("Flatten", nil, x))
	for i := 1; i <= 4; i++ {
		r.setInput(i, r.flat(r.input(i)))
	}
}

func (r *rewrite) flat(v *ir.Value) *ir.Value { return r.emit("Reshape", nil, v, r.ints("flat", -1)) }

// scalePerGroup repeats each group's scale and bias for its channels.
func scalePerGroup(r *rewrite) {
	r.require("num_groups")
	groups := take(r, "num_groups", int64(1))
	r.Attributes["num_groups"] = groups
	channels := r.emit("Shape", attributes{"start": int64(1), "end": int64(2)}, r.input(0))
	perGroup := r.emit("Div", nil, channels, r.ints("groups", groups))
	for i := 1; i <= 2; i++ {
		column := r.emit("Reshape", nil, r.input(i), r.ints("column", groups, 1))
		r.setInput(i, r.flat(r.emit("Expand", nil, column, perGroup)))
	}
}

// dropout always infers, as runtimes do with the forms that have no input for the mode.
func dropout(r *rewrite) {
	r.atMost(1)
	if r.opset < 7 {
		delete(r.Attributes, "is_test")
	}
	r.setInput(1, r.constant("ratio", tensor.Scalar(take(r, "ratio", float32(0.5)))))
	if r.opset < 10 {
		r.then(1, "CastLike", nil, r.input(0))
	}
}

// batchedScan handles the Scan whose operands all have a batch axis first, by
// scanning the one sample of a batch of 1.
func batchedScan(r *rewrite) {
	if len(r.Inputs) == 0 || r.hasInput(0) {
		r.fail("sequence_lens is not supported in opset %d, and must be omitted", r.opset)
		return
	}
	rename("directions", "scan_input_directions")(r)
	r.Inputs = r.Inputs[1:]
	batch := r.ints("batch", 0)
	for i := range r.Inputs {
		if info := r.input(i).Info; info.Rank() > 0 && info.Shape[0].Differs(ir.Int(1)) {
			r.fail("in opset %d, only a batch of 1 is supported, but an input is %v", r.opset, info)
		}
		r.setInput(i, r.emit("Squeeze", nil, r.input(i), batch))
	}
	for i := range r.Outputs {
		r.then(i, "Unsqueeze", nil, batch)
	}
}
