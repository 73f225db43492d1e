package upgrade

import (
	"slices"
	"strings"

	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// The operators here are ONNX Runtime's fusions of ordinary ones. Taken apart,
// they are open to the same fusions and weight packing as any other model.

func microsoft(names string) (types []ir.OpType) {
	for name := range strings.FieldsSeq(names) {
		types = append(types, ir.OpType{Domain: opdef.Microsoft, Name: name})
	}
	return types
}

// plusInput adds an input to x, if it is given.
func (r *rewrite) plusInput(x *ir.Value, i int) *ir.Value {
	if !r.hasInput(i) {
		return x
	}
	return r.emit("Add", nil, x, r.input(i))
}

// split takes an output away from the node, and has compute give it instead.
func (r *rewrite) split(i int, compute func(name string) *ir.Value) {
	if r.hasOutput(i) {
		name := r.Outputs[i]
		r.finishers = append(r.finishers, func(outputs []*ir.Value) { outputs[i] = compute(name) })
	}
}

// keepOutputs leaves the node only its first outputs, of the most that it may list.
func (r *rewrite) keepOutputs(kept, most int) {
	if len(r.Outputs) > most {
		r.fail("gives at most %d outputs, but has %d", most, len(r.Outputs))
	}
	r.Outputs = r.Outputs[:min(kept, len(r.Outputs))]
}

func (r *rewrite) refuseStatistics(outputs ...int) {
	if slices.ContainsFunc(outputs, r.hasOutput) {
		r.fail("its statistics are not supported as outputs")
	}
}

// widenFloat16 has a node of float16 work in float32, and narrows some of its outputs again. The values
// inside ONNX Runtime's fused operator are float32, so they need not be within the range of float16.
func (r *rewrite) widenFloat16(outputs ...int) {
	if r.input(0).Info.DType != tensor.Float16 {
		return
	}
	r.Inputs = slices.Clone(r.Inputs)
	for i, x := range r.Inputs {
		if x != nil && x.Info.DType == tensor.Float16 {
			r.Inputs[i] = r.emit("Cast", attributes{"to": int64(tensor.Float32)}, x)
		}
	}
	for _, i := range outputs {
		r.then(i, "Cast", attributes{"to": int64(tensor.Float16)})
	}
}

func biasedGelu(approximate string) func(*rewrite) {
	return func(r *rewrite) {
		r.atMost(2)
		r.set("approximate", approximate)
		r.become("Gelu", r.plusInput(r.input(0), 1))
	}
}

func quickGelu(r *rewrite) {
	defaults(attributes{"alpha": float32(1.702)})(r)
	r.become("Swish", r.Inputs...)
}

func simplifiedLayerNorm(r *rewrite) {
	r.refuseStatistics(1)
	r.keepOutputs(1, 2)
	r.become("RMSNormalization", r.Inputs...)
}

// becomeNorm normalises a sum over its last axis, and passes the sum on as an output.
func (r *rewrite) becomeNorm(op string, sumOutput int, sum *ir.Value, parameters ...*ir.Value) {
	r.refuse("axis")
	defaults(attributes{"epsilon": float32(1e-12)})(r)
	r.split(sumOutput, func(name string) *ir.Value { return r.emitAs(name, "Identity", nil, sum) })
	r.become(op, append([]*ir.Value{sum}, parameters...)...)
}

func skipLayerNorm(r *rewrite) {
	r.atMost(5)
	r.widenFloat16(0, 3)
	sum, parameters := r.emit("Add", nil, r.plusInput(r.input(0), 4), r.input(1)), []*ir.Value{r.input(2)}
	if r.hasInput(3) {
		parameters = append(parameters, r.input(3))
	}
	r.becomeNorm("LayerNormalization", 3, sum, parameters...)
	r.keepOutputs(3, 4)
}

func skipSimplifiedLayerNorm(r *rewrite) {
	r.atMost(4)
	r.refuseStatistics(1, 2)
	r.widenFloat16(0, 3)
	r.becomeNorm("RMSNormalization", 3, r.emit("Add", nil, r.plusInput(r.input(0), 3), r.input(1)), r.input(2))
	r.keepOutputs(1, 4)
}

func embedLayerNorm(r *rewrite) {
	r.atMost(9)
	delete(r.Attributes, "mask_index_type") // only a hint for inferring shapes
	ids, int32s := r.input(0), attributes{"to": int64(tensor.Int32)}
	number := func(n int64) *ir.Value { return r.constant("number", tensor.Scalar(n)) }
	var positions *ir.Value
	if r.hasInput(8) {
		positions = r.input(8)
	} else {
		positions = r.emit("Range", nil, number(0), r.emit("Gather", nil, r.emit("Shape", nil, ids), number(1)), number(1))
	}
	sum := r.emit("Add", nil, r.emit("Gather", nil, r.input(2), ids), r.emit("Gather", nil, r.input(3), positions))
	if r.hasInput(1) || r.hasInput(4) {
		sum = r.emit("Add", nil, sum, r.emit("Gather", nil, r.input(4), r.input(1)))
	}
	// Without a mask, every length is given as 0.
	mark := r.emit("Less", nil, ids, ids)
	if r.hasInput(7) {
		mark = r.emit("Equal", nil, r.input(7), r.like(r.input(7), "one", tensor.Scalar(int32(1))))
	}
	r.split(1, func(name string) *ir.Value {
		return r.emitAs(name, "ReduceSum", attributes{"keepdims": int64(0)}, r.emit("Cast", int32s, mark), r.ints("tokens", 1))
	})
	r.becomeNorm("LayerNormalization", 2, sum, r.input(5), r.input(6))
	r.keepOutputs(1, 3)
}

func fusedMatMul(r *rewrite) {
	r.atMost(2)
	alpha := take(r, "alpha", float32(1))
	if alpha != 1 {
		r.widenFloat16(0)
	}
	a, b := r.transposedOperand(0, "A"), r.transposedOperand(1, "B")
	if alpha != 1 {
		r.then(0, "Mul", nil, r.like(a, "alpha", tensor.Scalar(alpha)))
	}
	r.become("MatMul", a, b)
}

func (r *rewrite) transposedOperand(i int, name string) *ir.Value {
	x := r.input(i)
	swaps, batchesFirst := take(r, "trans"+name, int64(0)) != 0, take(r, "transBatch"+name, int64(0)) != 0
	if (swaps || batchesFirst) && !x.Info.Ranked {
		r.fail("the rank of %s must be known for it to be transposed", name)
	}
	rank := x.Info.Rank()
	if rank < 2 || !swaps && !batchesFirst {
		return x
	}
	perm := make([]int64, rank)
	for d := range perm {
		perm[d] = int64(d)
	}
	if batchesFirst {
		perm = slices.Insert(perm[1:], rank-2, 0)
	}
	if swaps {
		slices.Reverse(perm[rank-2:])
	}
	return r.emit("Transpose", attributes{"perm": perm}, x)
}

// activationParameters lists the activations that products may have, with their attributes in order.
var activationParameters = map[string][]string{
	"Relu": nil, "Sigmoid": nil, "Tanh": nil, "Softplus": nil, "Softsign": nil, "HardSwish": nil,
	"LeakyRelu": {"alpha"}, "Elu": {"alpha"}, "ThresholdedRelu": {"alpha"}, "HardSigmoid": {"alpha", "beta"}, "Selu": {"alpha", "gamma"},
}

func (r *rewrite) thenActivate(name string, a attributes) {
	if _, ok := activationParameters[name]; ok {
		r.then(0, name, a)
	} else if name != "" {
		r.fail("activation %q is not supported", name)
	}
}

func fusedGemm(r *rewrite) {
	name, a := take(r, "activation", ""), attributes{}
	for _, parameter := range activationParameters[name] {
		if given := "activation_" + parameter; r.has(given) {
			a[parameter] = take(r, given, float32(0))
		}
	}
	r.thenActivate(name, a)
	r.become("Gemm", r.Inputs...)
}

func fusedConv(r *rewrite) {
	r.atMost(4)
	name, values := take(r, "activation", ""), take[[]float32](r, "activation_params", nil)
	switch parameters := activationParameters[name]; {
	case name == "Clip" && len(values) == 2:
		r.then(0, name, nil, r.like(r.input(0), "min", tensor.Scalar(values[0])), r.like(r.input(0), "max", tensor.Scalar(values[1])))
	case name == "Clip" || len(values) != len(parameters):
		r.fail("activation %q cannot take the parameters %v", name, values)
	default:
		a := attributes{}
		for i, parameter := range parameters {
			a[parameter] = values[i]
		}
		r.thenActivate(name, a)
	}
	if r.hasInput(3) {
		r.then(0, "Add", nil, r.input(3))
	}
	r.become("Conv", r.Inputs[:min(len(r.Inputs), 3)]...)
}

// optionalInput returns nil for an input that is omitted.
func (r *rewrite) optionalInput(i int) *ir.Value {
	if !r.hasInput(i) {
		return nil
	}
	return r.Inputs[i]
}

// projectedAttention is a product with joined weights, and then a MultiHeadAttention.
func projectedAttention(r *rewrite) {
	r.atMost(6)
	projected := r.plusInput(r.emit("MatMul", nil, r.input(0), r.input(1)), 2)
	r.becomeAttention(projected, r.optionalInput(3), r.optionalInput(5), r.optionalInput(4))
}

// quantizedAttention is projectedAttention with a product of 8-bit operands.
func quantizedAttention(r *rewrite) {
	const input, weights, bias, inputScale, weightScale, mask, inputZero, weightZero, past = 0, 1, 2, 3, 4, 5, 6, 7, 8
	r.atMost(9)
	name := r.Name + "/MatMulIntegerToFloat"
	projected := r.first(&Node{
		Name: name, Type: ir.OpType{Domain: opdef.Microsoft, Name: "MatMulIntegerToFloat"}, Outputs: []string{name},
		Inputs: []*ir.Value{r.input(input), r.input(weights), r.input(inputScale), r.input(weightScale),
			r.optionalInput(inputZero), r.optionalInput(weightZero), r.input(bias)},
	})
	r.becomeAttention(projected, r.optionalInput(mask), nil, r.optionalInput(past))
}

// becomeAttention attends over a joined query, key and value. The other values may be nil.
// The past and the present hold the keys and then the values.
func (r *rewrite) becomeAttention(projected, mask, scoreBias, past *ir.Value) {
	if take(r, "do_rotary", int64(0)) != 0 || take(r, "past_present_share_buffer", int64(0)) != 0 {
		r.fail("do_rotary and past_present_share_buffer are not supported")
	}
	inputs := append(r.projections(projected), nil, mask, scoreBias, nil, nil)
	for i := 0; i < 2 && past != nil; i++ {
		inputs[6+i] = r.emit("Gather", nil, past, r.constant("half", tensor.Scalar(int64(i))))
	}
	r.Type.Name, r.Inputs = "MultiHeadAttention", inputs
	r.keepOutputs(2, 2)
	if r.hasOutput(1) {
		present, first := r.Outputs[1], r.ints("first", 0)
		r.Outputs = []string{r.Outputs[0], r.Name + "/key", r.Name + "/value"}
		r.finishers = append(r.finishers, func(outputs []*ir.Value) {
			outputs[1] = r.emitAs(present, "Concat", attributes{"axis": int64(0)}, r.emit("Unsqueeze", nil, outputs[1], first), r.emit("Unsqueeze", nil, outputs[2], first))
		})
	}
}

// projections returns the query, key and value.
func (r *rewrite) projections(joined *ir.Value) []*ir.Value {
	split := &Node{Name: r.Name + "/Split", Type: opdef.Standard("Split"), Attributes: attributes{"axis": int64(-1)},
		Inputs:  []*ir.Value{joined},
		Outputs: []string{r.Name + "/q", r.Name + "/k", r.Name + "/v"}}
	if sizes := take[[]int64](r, "qkv_hidden_sizes", nil); len(sizes) > 0 {
		split.Inputs = append(split.Inputs, r.ints("sizes", sizes...))
	} else {
		split.Attributes["num_outputs"] = int64(3)
	}
	qkv := make([]*ir.Value, 3)
	copy(qkv, r.add(split))
	return qkv
}
