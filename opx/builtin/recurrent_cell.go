package builtin

import (
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/pointwise"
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

// The gates of a GRU, and of an LSTM.
const (
	updateGate, resetGate, hiddenGate           = 0, 1, 2
	inputGate, outputGate, forgetGate, cellGate = 0, 1, 2, 3
)

// cellFormulas is the pointwise part of a step, in the order of evaluation.
// Each is one pass, and all but nextHidden may be nil.
type cellFormulas struct {
	// reset is what a GRU that resets first multiplies for its third gate.
	reset *expr.Expr
	// nextHidden reads the cell state that nextCell gave.
	nextCell, nextHidden *expr.Expr
	// output is the step's output, where that is not just the hidden state.
	output *expr.Expr
}

type cellBuilder struct {
	op          *ops.Recurrent
	activations []ops.GateActivation
	peepholes   bool
	dtype       tensor.DType
}

func newCellFormulas(op *ops.Recurrent, dtype tensor.DType, direction int, peepholes, lengths bool) cellFormulas {
	b := cellBuilder{op, op.Activations[direction], peepholes, dtype}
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
		active := isWithinLength()
		f.nextHidden = expr.Where(active, f.nextHidden, expr.Arg(hiddenOperand))
		f.output = expr.Where(active, expr.Arg(hiddenOperand), expr.Const(0))
		if f.nextCell != nil {
			f.nextCell = expr.Where(active, f.nextCell, expr.Arg(cellOperand))
		}
	}
	return f
}

func isWithinLength() *expr.Expr {
	return expr.Arg(positionOperand).Less(expr.Arg(lengthOperand).Cast(tensor.Int64))
}

// unlessEmpty is x for a sample whose length, argument 1, is not 0.
func unlessEmpty(x *expr.Expr) *expr.Expr {
	return expr.Where(expr.Arg(1).Greater(expr.Const(0)), x, expr.Const(0))
}

//go:noinline
func gateSum(gate int) *expr.Expr {
	return expr.Arg(inputOperands + gate).Add(expr.Arg(recurringOperands + gate))
}

// activate clips the sum of a gate, and applies f, g or h.
func (b cellBuilder) activate(function int, sum *expr.Expr) *expr.Expr {
	return b.apply(b.activations[function], b.clipped(sum))
}

func (b cellBuilder) clipped(sum *expr.Expr) *expr.Expr {
	if clip := float64(b.op.Clip); clip > 0 {
		return sum.Clamp(-clip, clip)
	}
	return sum
}

func (b cellBuilder) gru() (f cellFormulas) {
	z, r, previous := b.activate(0, gateSum(updateGate)), b.activate(0, gateSum(resetGate)), expr.Arg(hiddenOperand)
	if !b.op.LinearBeforeReset {
		f.reset = r.Mul(previous)
	}
	f.nextHidden = expr.Const(1).Sub(z).Mul(b.activate(1, b.hiddenGateSum(r))).Add(z.Mul(previous))
	return f
}

// hiddenGateSum is that of a GRU's third gate, given its second.
func (b cellBuilder) hiddenGateSum(reset *expr.Expr) *expr.Expr {
	if !b.op.LinearBeforeReset {
		return gateSum(hiddenGate)
	}
	return expr.Arg(inputOperands + hiddenGate).Add(reset.Mul(expr.Arg(recurringOperands + hiddenGate)))
}

func (b cellBuilder) lstm() (f cellFormulas) {
	cell := expr.Arg(cellOperand)
	gate := func(gate int) *expr.Expr { return b.activate(0, b.peepingSum(gate, cell)) }
	admitted, kept := gate(inputGate), gate(forgetGate)
	if b.op.InputForget {
		kept = expr.Const(1).Sub(admitted)
	}
	f.nextCell = kept.Mul(cell).Add(admitted.Mul(b.activate(1, gateSum(cellGate))))
	f.nextHidden = gate(outputGate).Mul(b.apply(b.activations[2], cell))
	return f
}

// peepingSum is that of an LSTM's gate, which may also look at a cell.
func (b cellBuilder) peepingSum(gate int, cell *expr.Expr) *expr.Expr {
	if !b.peepholes {
		return gateSum(gate)
	}
	return gateSum(gate).Add(expr.Arg(peepholeOperands + gate).Mul(cell))
}

func (b cellBuilder) apply(a ops.GateActivation, x *expr.Expr) *expr.Expr {
	alpha, beta := expr.Const(float64(a.Alpha)), expr.Const(float64(a.Beta))
	switch a.Name {
	case "Affine":
		return x.Mul(alpha).Add(beta)
	case "ScaledTanh":
		return x.Mul(beta).Apply(expr.Tanh).Mul(alpha)
	case "ThresholdedRelu":
		// Unlike the operator of that name, it lets alpha itself through.
		return expr.Where(x.Less(alpha), expr.Const(0), x)
	}
	return pointwise.Op{Name: a.Name, Alpha: a.Alpha, Beta: a.Beta}.Expr(b.dtype, x)
}
