package ops

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// The inputs of a [Recurrent].
const (
	RecurrentX = iota
	RecurrentW
	RecurrentR
	RecurrentBias
	RecurrentLengths
	RecurrentHidden
	RecurrentCell
	RecurrentPeepholes
)

// Recurrent is an RNN, a GRU or an LSTM.
type Recurrent struct {
	Name string
	// Reversed has an entry for each direction.
	Reversed []bool
	// Activations has the functions f, g and h, as many as the cell uses, for each direction.
	Activations [][]GateActivation
	// Hidden is 0 if it is left to the weights.
	Hidden int
	// Clip bounds the sums of the gates, unless it is 0.
	Clip                                       float32
	BatchFirst, InputForget, LinearBeforeReset bool
}

// GateActivation is a function that a recurrent operator may name.
type GateActivation struct {
	Name        string
	Alpha, Beta float32
}

// gateActivations has the defaults of the parameters that each function takes.
var gateActivations = map[string][]float32{
	"Relu": nil, "Tanh": nil, "Sigmoid": nil, "Softsign": nil, "Softplus": nil,
	"LeakyRelu": {0.01}, "ThresholdedRelu": {1}, "Elu": {1},
	"Affine": {1, 0}, "ScaledTanh": {1, 1}, "HardSigmoid": {0.2, 0.5},
}

var recurrentCells = map[string]struct {
	gates, inputs, outputs int
	activations            []string
}{
	"RNN":  {1, 6, 2, []string{"Tanh"}},
	"GRU":  {3, 6, 2, []string{"Sigmoid", "Tanh"}},
	"LSTM": {4, 8, 3, []string{"Sigmoid", "Tanh", "Tanh"}},
}

func init() {
	for name, cell := range recurrentCells {
		opdef.Define(opdef.Standard(name), opdef.Arity{Required: 3, Inputs: cell.inputs, Outputs: cell.outputs}, func(a *opdef.Attributes) *Recurrent { return parseRecurrent(name, a) })
	}
}

func parseRecurrent(name string, a *opdef.Attributes) *Recurrent {
	op := &Recurrent{Name: name, Hidden: a.Int("hidden_size", 0), Clip: a.Float("clip", 0), BatchFirst: a.Bool("layout", false)}
	if a.Has("hidden_size") && op.Hidden < 1 || a.Has("clip") && !(op.Clip > 0) {
		a.Fail("hidden_size and clip must be positive")
	}
	direction := a.Choice("direction", "forward", "reverse", "bidirectional")
	op.Reversed = map[string][]bool{"forward": {false}, "reverse": {true}, "bidirectional": {false, true}}[direction]
	op.InputForget = name == "LSTM" && a.Bool("input_forget", false)
	op.LinearBeforeReset = name == "GRU" && a.Bool("linear_before_reset", false)

	defaults, names := recurrentCells[name].activations, a.Texts("activations")
	count := len(defaults) * len(op.Reversed)
	switch {
	case len(names) == 0:
		names = slices.Repeat(defaults, len(op.Reversed))
	case name == "RNN" && len(names) == 2:
		names = names[:count] // as the default is, whatever the direction
	case len(names) != count:
		a.Fail("activations must name %d functions, but are %q", count, names)
	}
	op.Activations = slices.Collect(slices.Chunk(parseGateActivations(a, names), len(defaults)))
	return op
}

// parseGateActivations deals alphas and betas, in order, to the functions that take them.
func parseGateActivations(a *opdef.Attributes, names []string) []GateActivation {
	given := [2][]float32{a.Floats("activation_alpha"), a.Floats("activation_beta")}
	activations := make([]GateActivation, len(names))
	for i, name := range names {
		for known := range gateActivations {
			if strings.EqualFold(name, known) {
				activations[i].Name = known
			}
		}
		if activations[i].Name == "" {
			a.Fail("activation %q is not supported", name)
		}
		var parameters [2]float32
		for p, otherwise := range gateActivations[activations[i].Name] {
			parameters[p] = otherwise
			if len(given[p]) > 0 {
				parameters[p], given[p] = given[p][0], given[p][1:]
			}
		}
		activations[i].Alpha, activations[i].Beta = parameters[0], parameters[1]
	}
	return activations
}

func (op *Recurrent) Type() ir.OpType { return opdef.Standard(op.Name) }

// Gates is how many blocks of rows the weights have.
func (op *Recurrent) Gates() int { return recurrentCells[op.Name].gates }

func (op *Recurrent) Infer(c *ir.Inference) error {
	x, r, lengths := c.In[RecurrentX], c.In[RecurrentR], c.Input(RecurrentLengths)
	if x.Rank() != 3 || r.Rank() != 3 {
		return errors.Errorf("X and R have shapes %v and %v, but must have rank 3", x.Shape, r.Shape)
	}
	steps, batch, directions, hidden := x.Shape[0], x.Shape[1], ir.Int(len(op.Reversed)), r.Shape[2]
	if op.Hidden > 0 {
		hidden = ir.Int(op.Hidden)
	}
	all, state := ir.Shape{steps, directions, batch, hidden}, ir.Shape{directions, batch, hidden}
	if op.BatchFirst {
		steps, batch = batch, steps
		all, state = ir.Shape{batch, steps, directions, hidden}, ir.Shape{batch, directions, hidden}
	}
	c.SetTensor(0, x.DType, all)
	c.SetTensor(1, x.DType, state)
	c.SetTensor(2, x.DType, state)

	if lengths != nil && lengths.DType != tensor.Int32 {
		return errors.Errorf("sequence_lens has type %v, but must have int32", lengths.DType)
	}
	rows := hidden.Mul(ir.Int(op.Gates()))
	return cmp.Or(
		infer.Floats.CheckOperands(x, c.In[RecurrentW], r, c.Input(RecurrentBias), c.Input(RecurrentHidden), c.Input(RecurrentCell), c.Input(RecurrentPeepholes)),
		infer.CheckShape("W", c.In[RecurrentW], directions, rows, x.Shape[2]),
		infer.CheckShape("R", r, directions, rows, hidden),
		infer.CheckShape("B", c.Input(RecurrentBias), directions, rows.Mul(ir.Int(2))),
		infer.CheckShape("sequence_lens", lengths, batch),
		infer.CheckShape("initial_h", c.Input(RecurrentHidden), state...),
		infer.CheckShape("initial_c", c.Input(RecurrentCell), state...),
		infer.CheckShape("P", c.Input(RecurrentPeepholes), directions, hidden.Mul(ir.Int(3))),
	)
}

// Gradient also has the forward node keep a trace of its steps.
func (op *Recurrent) Gradient(b *ir.Backward) error {
	inputs := make([]*ir.Value, backward.LayerInputs+backward.TracedOutputs)
	copy(inputs, b.Inputs)
	copy(inputs[backward.LayerInputs:], b.Out)
	b.Op = &backward.Traced{Layer: op, BatchFirst: op.BatchFirst}
	for i := backward.TracedHidden; i < backward.TracedOutputs; i++ {
		if i != backward.TracedExtra || op.Name == "LSTM" || op.LinearBeforeReset {
			inputs[backward.LayerInputs+i] = tape{b}.output(i)
		}
	}
	b.In = b.ApplyN(&backward.Recurrent{Layer: op}, len(b.Inputs), inputs...)
	for i, isWanted := range b.Wanted {
		if !isWanted {
			b.In[i].Producer.Outputs[i] = nil
		}
	}
	return nil
}
