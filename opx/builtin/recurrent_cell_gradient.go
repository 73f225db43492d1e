package builtin

import (
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// The arguments that the formulas of a cell's gradient have, after those of the cell.
const (
	// These are the gradients of the step's output, and of the two states that it hands on.
	outputGradientOperand = cellOperands + iota
	hiddenGradientOperand
	cellGradientOperand
	// The passes make the rest.
	nextCellOperand
	wholeCellGradientOperand
	resetGradientOperand
	productOperand
	gateGradientOperands
	gradientOperands = gateGradientOperands + mostGates
)

// cellGradients is one step back through a cell.
type cellGradients struct {
	passes []cellPass
	// blocks counts the gradients of gates. A GRU that resets last has one for each of the two products of its third gate, that of R first.
	blocks int
	// forward takes no notice of lengths.
	forward cellFormulas
}

// A cellPass sets one operand to a formula, or else to the product of some gates' gradients and their rows of R.
type cellPass struct {
	into       int
	formula    *expr.Expr
	first, end int
}

type gradientBuilder struct {
	cellBuilder
	cellGradients
	lengths bool
	// hidden is the whole gradient of the new hidden state.
	hidden *expr.Expr
}

func newCellGradients(op *ops.Recurrent, dtype tensor.DType, direction int, peepholes, lengths bool) cellGradients {
	b := &gradientBuilder{cellBuilder: cellBuilder{op, op.Activations[direction], peepholes, dtype}, lengths: lengths}
	b.blocks, b.forward = op.Gates(), newCellFormulas(op, dtype, direction, peepholes, false)
	b.hidden = expr.Arg(hiddenGradientOperand).Add(expr.Arg(outputGradientOperand))
	switch op.Name {
	case "RNN":
		b.setGate(0, b.throughGate(0, gateSum(0), b.hidden))
		b.setState(hiddenGradientOperand, b.multiply(productOperand, 0, 1))
	case "GRU":
		b.gruGradients()
	case "LSTM":
		b.lstmGradients()
	}
	return b.cellGradients
}

// set adds a pass, and returns what reads its result.
//
//go:noinline
func (b *gradientBuilder) set(operand int, formula *expr.Expr) *expr.Expr {
	b.passes = append(b.passes, cellPass{into: operand, formula: formula})
	return expr.Arg(operand)
}

//go:noinline
func (b *gradientBuilder) multiply(operand, first, end int) *expr.Expr {
	b.passes = append(b.passes, cellPass{into: operand, first: first, end: end})
	return expr.Arg(operand)
}

// setGate gives zeros past the end of a sample.
func (b *gradientBuilder) setGate(block int, gradient *expr.Expr) *expr.Expr {
	if b.lengths {
		gradient = expr.Where(isWithinLength(), gradient, expr.Const(0))
	}
	return b.set(gateGradientOperands+block, gradient)
}

// setState changes nothing past the end of a sample.
func (b *gradientBuilder) setState(operand int, gradient *expr.Expr) {
	if b.lengths {
		gradient = expr.Where(isWithinLength(), gradient, expr.Arg(operand))
	}
	b.set(operand, gradient)
}

// throughGate takes the gradient of a gate to that of its sum.
func (b *gradientBuilder) throughGate(function int, sum, gradient *expr.Expr) *expr.Expr {
	gradient = b.through(b.activations[function], b.clipped(sum), gradient)
	if b.op.Clip > 0 {
		return expr.Where(sum.Apply(expr.Abs).Greater(expr.Const(float64(b.op.Clip))), expr.Const(0), gradient)
	}
	return gradient
}

// through takes the gradient of a function of x to that of x.
func (b *gradientBuilder) through(a ops.GateActivation, x, gradient *expr.Expr) *expr.Expr {
	alpha, beta := expr.Const(float64(a.Alpha)), expr.Const(float64(a.Beta))
	switch a.Name {
	case "Affine":
		return gradient.Mul(alpha)
	case "ScaledTanh":
		return b.through(ops.GateActivation{Name: "Tanh"}, x.Mul(beta), gradient).Mul(alpha).Mul(beta)
	case "ThresholdedRelu":
		return expr.Where(x.Less(alpha), expr.Const(0), gradient)
	}
	return pointwise.Op{Name: a.Name, Alpha: a.Alpha, Beta: a.Beta}.Gradients(gradient, b.apply(a, x), []*expr.Expr{x})[0]
}

func (b *gradientBuilder) gruGradients() {
	z, r, previous := b.activate(0, gateSum(updateGate)), b.activate(0, gateSum(resetGate)), expr.Arg(hiddenOperand)
	sum := b.hiddenGateSum(r)
	b.setGate(updateGate, b.throughGate(0, gateSum(updateGate), b.hidden.Mul(previous.Sub(b.activate(1, sum)))))
	ofSum, ofPrevious := b.throughGate(1, sum, b.hidden.Mul(expr.Const(1).Sub(z))), b.hidden.Mul(z)
	if b.op.LinearBeforeReset {
		b.blocks++
		ofSum = b.setGate(hiddenGate+1, ofSum)
		b.setGate(hiddenGate, ofSum.Mul(r))
		b.setGate(resetGate, b.throughGate(0, gateSum(resetGate), ofSum.Mul(expr.Arg(recurringOperands+hiddenGate))))
		b.setState(hiddenGradientOperand, ofPrevious.Add(b.multiply(productOperand, 0, hiddenGate+1)))
		return
	}
	b.setGate(hiddenGate, ofSum)
	ofReset := b.multiply(resetGradientOperand, hiddenGate, hiddenGate+1)
	b.setGate(resetGate, b.throughGate(0, gateSum(resetGate), ofReset.Mul(previous)))
	b.setState(hiddenGradientOperand, ofPrevious.Add(ofReset.Mul(r)).Add(b.multiply(productOperand, 0, hiddenGate)))
}

func (b *gradientBuilder) lstmGradients() {
	// peeped adds what a gate's sum takes from the gradient of a cell.
	peeped := func(ofCell *expr.Expr, gate int) *expr.Expr {
		if !b.peepholes {
			return ofCell
		}
		return ofCell.Add(expr.Arg(gateGradientOperands + gate).Mul(expr.Arg(peepholeOperands + gate)))
	}
	cell, next := expr.Arg(cellOperand), b.set(nextCellOperand, b.forward.nextCell)
	inputSum, forgetSum, outputSum := b.peepingSum(inputGate, cell), b.peepingSum(forgetGate, cell), b.peepingSum(outputGate, next)
	b.setGate(outputGate, b.throughGate(0, outputSum, b.hidden.Mul(b.apply(b.activations[2], next))))
	ofNext := b.through(b.activations[2], next, b.hidden.Mul(b.activate(0, outputSum)))
	ofNext = b.set(wholeCellGradientOperand, peeped(ofNext.Add(expr.Arg(cellGradientOperand)), outputGate))

	admitted, kept, candidate := b.activate(0, inputSum), b.activate(0, forgetSum), b.activate(1, gateSum(cellGate))
	ofForgetSum := b.throughGate(0, forgetSum, ofNext.Mul(cell))
	if b.op.InputForget {
		kept, candidate, ofForgetSum = expr.Const(1).Sub(admitted), candidate.Sub(cell), expr.Const(0).Cast(b.dtype)
	}
	b.setGate(inputGate, b.throughGate(0, inputSum, ofNext.Mul(candidate)))
	b.setGate(forgetGate, ofForgetSum)
	b.setGate(cellGate, b.throughGate(1, gateSum(cellGate), ofNext.Mul(admitted)))
	b.setState(cellGradientOperand, peeped(peeped(ofNext.Mul(kept), inputGate), forgetGate))
	b.setState(hiddenGradientOperand, b.multiply(productOperand, 0, mostGates))
}
