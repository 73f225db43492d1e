package builtin

import (
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// The arguments of a cell's formulas. Those in the plural have one for each gate, in the order of the weights.
const (
	hiddenOperand = iota
	cellOperand
	positionOperand
	lengthOperand
	inputOperands
	recurringOperands = inputOperands + mostGates
	peepholeOperands  = recurringOperands + mostGates
	cellOperands      = peepholeOperands + mostGates

	mostGates = 4
)

// cellFormulas is the pointwise part of a step, in the order of evaluation.
// Each is one pass, and all but nextHidden may be nil.
type cellFormulas struct {
	// reset is what a GRU that resets first multiplies for its third gate.
	reset *elementwise.Expr
	// nextHidden reads the cell state that nextCell gave.
	nextCell, nextHidden *elementwise.Expr
	// output is the step's output, where that is not just the hidden state.
	output *elementwise.Expr
}

type cellBuilder struct {
	op          *ops.Recurrent
	activations []ops.GateActivation
	peepholes   bool
}

func newCellFormulas(op *ops.Recurrent, direction int, peepholes, lengths bool) cellFormulas {
	b := cellBuilder{op, op.Activations[direction], peepholes}
	var f cellFormulas
	switch op.Name {
	case "RNN":
		f.nextHidden = b.activate(0, gateSum(0))
	case "GRU":
		f = b.gru()
	case "LSTM":
		f = b.lstm()
	}
	if lengths {
		active := elementwise.Arg(positionOperand).Less(elementwise.Arg(lengthOperand).Cast(tensor.Int64))
		f.nextHidden = elementwise.Where(active, f.nextHidden, elementwise.Arg(hiddenOperand))
		f.output = elementwise.Where(active, elementwise.Arg(hiddenOperand), elementwise.Const(0))
		if f.nextCell != nil {
			f.nextCell = elementwise.Where(active, f.nextCell, elementwise.Arg(cellOperand))
		}
	}
	return f
}

func gateSum(gate int) *elementwise.Expr {
	return elementwise.Arg(inputOperands + gate).Add(elementwise.Arg(recurringOperands + gate))
}

// activate clips the sum of a gate, and applies f, g or h.
func (b cellBuilder) activate(function int, sum *elementwise.Expr) *elementwise.Expr {
	if clip := float64(b.op.Clip); clip > 0 {
		sum = sum.Clamp(-clip, clip)
	}
	return gateActivationExpr(b.activations[function], sum)
}

func (b cellBuilder) gru() (f cellFormulas) {
	const update, reset, hidden = 0, 1, 2
	z, r, previous := b.activate(0, gateSum(update)), b.activate(0, gateSum(reset)), elementwise.Arg(hiddenOperand)
	candidate := gateSum(hidden)
	if b.op.LinearBeforeReset {
		candidate = elementwise.Arg(inputOperands + hidden).Add(r.Mul(elementwise.Arg(recurringOperands + hidden)))
	} else {
		f.reset = r.Mul(previous)
	}
	f.nextHidden = elementwise.Const(1).Sub(z).Mul(b.activate(1, candidate)).Add(z.Mul(previous))
	return f
}

func (b cellBuilder) lstm() (f cellFormulas) {
	const input, output, forget, candidate = 0, 1, 2, 3
	cell := elementwise.Arg(cellOperand)
	gate := func(gate int) *elementwise.Expr {
		sum := gateSum(gate)
		if b.peepholes {
			sum = sum.Add(elementwise.Arg(peepholeOperands + gate).Mul(cell))
		}
		return b.activate(0, sum)
	}
	admitted, kept := gate(input), gate(forget)
	if b.op.InputForget {
		kept = elementwise.Const(1).Sub(admitted)
	}
	f.nextCell = kept.Mul(cell).Add(admitted.Mul(b.activate(1, gateSum(candidate))))
	f.nextHidden = gate(output).Mul(gateActivationExpr(b.activations[2], cell))
	return f
}

func gateActivationExpr(a ops.GateActivation, x *elementwise.Expr) *elementwise.Expr {
	alpha, beta := elementwise.Const(float64(a.Alpha)), elementwise.Const(float64(a.Beta))
	switch a.Name {
	case "Affine":
		return x.Mul(alpha).Add(beta)
	case "ScaledTanh":
		return x.Mul(beta).Apply(elementwise.Tanh).Mul(alpha)
	case "ThresholdedRelu":
		// Unlike the operator of that name, it lets alpha itself through.
		return elementwise.Where(x.Less(alpha), elementwise.Const(0), x)
	case "Relu":
		return x.Max(elementwise.Const(0))
	case "Tanh", "Sigmoid":
		return x.Apply(elementwise.Func(a.Name))
	}
	return composedActivation(&ops.Elementwise{Name: a.Name, Alpha: a.Alpha, Beta: a.Beta}, x)
}
