package builtin

import (
	"cmp"
	"slices"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/reduce"
	"github.com/inlay/inlay/internal/tilelib/steps"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tile"
)

func registerRecurrentGradients() {
	register(func(op *backward.Traced) opx.Opx { return &recurrent{op: op.Layer.(*ops.Recurrent), isTraced: true} })
	registerFormula(growRecurrentGradient)
}

// startTrace makes a stack for each output of a traced layer.
func (s *recurrentSweep) startTrace() {
	for i := backward.TracedHidden; i < backward.TracedOutputs; i++ {
		if s.HasOut(i) {
			s.trace[i] = steps.NewStack(s.Graph, s.dtype, s.OutShape(i)[1:], 0)
		}
	}
}

// record adds a step to the trace, before it changes the state.
func (s *recurrentSweep) record(operands []*tile.Tensor) {
	g, gates := s.Graph, s.op.Gates()
	recurring, extra := slices.Clone(operands[recurringOperands:][:gates]), s.state[1]
	if s.op.LinearBeforeReset {
		extra, recurring[gates-1] = recurring[gates-1], s.Scalar(s.dtype, 0)
	}
	sums := g.Linear("sums", s.dtype, s.batch, gates*s.hidden)
	for gate, sum := range s.gatesOf(sums) {
		elementwise.MapInto(g, sum, sumOfTwo, operands[inputOperands+gate], recurring[gate])
	}
	for i, layer := range []*tile.Tensor{backward.TracedHidden: s.state[0], backward.TracedSums: sums, backward.TracedExtra: extra} {
		if s.trace[i] != nil {
			steps.Write(g, s.trace[i], 0, operands[positionOperand], layer)
		}
	}
}

var sumOfTwo = expr.Arg(0).Add(expr.Arg(1))

// A backwardSweep goes back through one direction of a layer. Its loop finds only the gradients of the gates' sums,
// and of the state. The products for X, W and R then take all steps at once.
type backwardSweep struct {
	*recurrence
	cellGradients
	direction int
	peepholes *tile.Tensor
	// state has the gradients of the hidden state and of the cell.
	state [2]*tile.Tensor
	// gates is [length, batch, blocks × hidden].
	gates *tile.Tensor
}

func growRecurrentGradient(f formula, op *backward.Recurrent) {
	r := (&recurrent{op: op.Layer.(*ops.Recurrent)}).at(f.Context)
	var gradients [backward.LayerInputs][]*tile.Tensor
	for d, isReversed := range r.op.Reversed {
		s := &backwardSweep{recurrence: r, direction: d}
		s.cellGradients = newCellGradients(r.op, r.dtype, d, f.HasIn(ops.RecurrentPeepholes), f.HasIn(ops.RecurrentLengths))
		s.run(!isReversed)
		for input := range gradients {
			if f.HasOut(input) {
				gradients[input] = append(gradients[input], s.gradientOf(input).Unsqueeze(0))
			}
		}
	}
	for input, directions := range gradients {
		switch {
		case directions == nil:
		case input == ops.RecurrentX:
			sum := directions[0]
			if len(directions) > 1 {
				sum = f.of(pointwise.Add, directions...)
			}
			f.yield(input, r.timeFirst(f.Graph.Reshape(sum, r.length, r.batch, sum.Dim(-1))))
		case input == ops.RecurrentHidden || input == ops.RecurrentCell:
			f.yield(input, r.timeFirst(tile.Concat(0, directions...)))
		default:
			f.yield(input, tile.Concat(0, directions...))
		}
	}
}

// own returns the direction's part of a weight or of the trace, in the working type, or nil.
func (s *backwardSweep) own(input int) *tile.Tensor {
	if !s.HasIn(input) {
		return nil
	}
	return s.as(s.dtype, s.In(input).Index(0, s.direction))
}

func (s *backwardSweep) traced(output int) *tile.Tensor { return s.own(backward.LayerInputs + output) }

// given returns the direction's part of the gradient of an output, with the batch before the last axis, or nil.
func (s *backwardSweep) given(output int) *tile.Tensor {
	t := s.In(backward.LayerInputs + output)
	if t == nil {
		return nil
	}
	if s.op.BatchFirst {
		t = t.MoveDim(0, t.Rank()-2)
	}
	return s.as(s.dtype, t.Index(t.Rank()-3, s.direction))
}

// operands lists what the formulas read of the forward pass. read takes a step, or all, out of a tensor of the trace.
func (s *backwardSweep) operands(read func(output int) *tile.Tensor) []*tile.Tensor {
	operands, zero := make([]*tile.Tensor, gradientOperands), s.Scalar(s.dtype, 0)
	copy(operands[inputOperands:], s.gatesOf(read(backward.TracedSums)))
	for gate := range s.op.Gates() {
		operands[recurringOperands+gate] = zero
	}
	if s.op.Name == "GRU" {
		operands[hiddenOperand] = read(backward.TracedHidden)
	}
	if s.op.Name == "LSTM" {
		operands[cellOperand] = read(backward.TracedExtra)
	} else if s.op.LinearBeforeReset {
		operands[recurringOperands+s.op.Gates()-1] = read(backward.TracedExtra)
	}
	if s.HasIn(ops.RecurrentPeepholes) {
		copy(operands[peepholeOperands:], s.gatesOf(s.peepholes))
	}
	if s.HasIn(ops.RecurrentLengths) {
		operands[lengthOperand] = s.In(ops.RecurrentLengths).Unsqueeze(1)
	}
	return operands
}

// planned copies some gates' rows of R into the layout of their product, which no step then has to do.
func (s *backwardSweep) planned(first, end int) gateProduct {
	rows := s.own(ops.RecurrentR).Slice(0, first*s.hidden, end*s.hidden)
	plan := s.plan(s.batch, rows.Dim(0), s.hidden)
	p := gateProduct{plan: plan, right: plan.CreateRight(s.Graph, "weights")}
	s.Graph.Copy(p.right, rows)
	return p
}

func (s *backwardSweep) run(reverse bool) {
	g := s.Graph
	s.peepholes = s.own(ops.RecurrentPeepholes)
	s.gates = steps.NewStack(g, s.dtype, []int{s.length, s.batch, s.blocks * s.hidden}, 0)
	for i := range s.states() {
		s.state[i] = g.Linear("state", s.dtype, s.batch, s.hidden)
		elementwise.MapInto(g, s.state[i], expr.Arg(0), cmp.Or(s.given(1+i), s.Scalar(s.dtype, 0)))
	}
	if s.length == 0 || s.batch == 0 {
		return
	}
	var tapes [backward.TracedOutputs]*tile.Tensor
	for i, t := range []*tile.Tensor{s.given(0), backward.TracedHidden: s.traced(backward.TracedHidden), s.traced(backward.TracedSums), s.traced(backward.TracedExtra)} {
		if t != nil && (i != backward.TracedHidden || s.op.Name == "GRU") {
			tapes[i] = steps.Readable(g, t)
		}
	}
	products := make([]gateProduct, len(s.passes))
	for i, pass := range s.passes {
		if pass.formula == nil {
			products[i] = s.planned(pass.first, pass.end)
		}
	}
	counter := steps.NewCounter(g)
	g.Repeat(s.length, func() {
		position := counter.Position(s.length, reverse)
		read := func(output int) *tile.Tensor {
			if tapes[output] == nil {
				return s.Scalar(s.dtype, 0)
			}
			return steps.Read(g, tapes[output], position)
		}
		operands := s.operands(read)
		operands[positionOperand], operands[outputGradientOperand] = position, read(0)
		steps.Write(g, s.gates, 0, position, s.step(operands, products))
		counter.Advance()
	})
}

// step returns the gradients of one step's gates, and takes those of the state back over it.
func (s *backwardSweep) step(operands []*tile.Tensor, products []gateProduct) *tile.Tensor {
	g := s.Graph
	gates := g.Linear("gates", s.dtype, s.batch, s.blocks*s.hidden)
	copy(operands[gateGradientOperands:], s.gatesOf(gates))
	operands[hiddenGradientOperand], operands[cellGradientOperand] = s.state[0], s.state[1]
	for i, pass := range s.passes {
		switch {
		case pass.formula == nil:
			operands[pass.into] = s.multiply(products[i], s.columns(gates, pass.first, pass.end))
		case operands[pass.into] == nil:
			operands[pass.into] = elementwise.Map(g, pass.formula, operands...)
		default:
			elementwise.MapInto(g, operands[pass.into], pass.formula, operands...)
		}
	}
	return gates
}

// columns views some blocks of a matrix.
func (s *backwardSweep) columns(t *tile.Tensor, first, end int) *tile.Tensor {
	return t.Slice(1, first*s.hidden, end*s.hidden)
}

// rows joins the steps and the batch.
func (s *backwardSweep) rows(t *tile.Tensor) *tile.Tensor {
	return s.Graph.Reshape(t, s.length*s.batch, t.Dim(-1))
}

func (s *backwardSweep) product(left, right *tile.Tensor) *tile.Tensor {
	return s.Apply(&ops.MatMul{}, left, right)
}

// gradientOf returns the direction's share, once the loop has run. That of X is a matrix.
func (s *backwardSweep) gradientOf(input int) *tile.Tensor {
	gates := s.rows(s.gates)
	ofInputs, ofRecurring := gates, s.columns(gates, 0, s.op.Gates())
	if s.op.LinearBeforeReset {
		ofInputs = tile.Concat(1, s.columns(gates, 0, 2), s.columns(gates, 3, 4))
	}
	switch input {
	case ops.RecurrentX:
		return s.product(ofInputs, s.own(ops.RecurrentW))
	case ops.RecurrentW:
		return s.product(ofInputs.Transpose(1, 0), s.rows(s.timeFirst(s.wide(ops.RecurrentX))))
	case ops.RecurrentR:
		return s.recurringGradient(ofRecurring)
	case ops.RecurrentBias:
		sums := s.over(reduce.Sum, gates, 0)
		if s.op.LinearBeforeReset {
			return tile.Concat(1, s.columns(sums, 0, 2), s.columns(sums, 3, 4), s.columns(sums, 0, 3)).Squeeze(0)
		}
		return tile.Concat(1, sums, sums).Squeeze(0)
	case ops.RecurrentPeepholes:
		return s.peepholeGradient(gates)
	}
	return s.initialGradient(s.state[input-ops.RecurrentHidden])
}

// inAllSteps computes a formula of the forward pass again, and returns it as rows.
func (s *backwardSweep) inAllSteps(e *expr.Expr) *tile.Tensor {
	return s.rows(elementwise.Map(s.Graph, e, s.operands(s.traced)...))
}

func (s *backwardSweep) recurringGradient(gates *tile.Tensor) *tile.Tensor {
	hidden := s.rows(s.traced(backward.TracedHidden))
	if s.forward.reset == nil {
		return s.product(gates.Transpose(1, 0), hidden)
	}
	third := s.product(s.columns(gates, 2, 3).Transpose(1, 0), s.inAllSteps(s.forward.reset))
	return tile.Concat(0, s.product(s.columns(gates, 0, 2).Transpose(1, 0), hidden), third)
}

func (s *backwardSweep) peepholeGradient(gates *tile.Tensor) *tile.Tensor {
	before := s.rows(s.traced(backward.TracedExtra))
	cells := []*tile.Tensor{inputGate: before, outputGate: s.inAllSteps(s.forward.nextCell), forgetGate: before}
	for gate, cell := range cells {
		cells[gate] = s.over(reduce.Sum, s.of(pointwise.Mul, s.columns(gates, gate, gate+1), cell), 0)
	}
	return tile.Concat(1, cells...).Squeeze(0)
}

// initialGradient allows for a sample of length 0, which ends with zeros.
func (s *backwardSweep) initialGradient(state *tile.Tensor) *tile.Tensor {
	if !s.HasIn(ops.RecurrentLengths) {
		return state
	}
	return elementwise.Map(s.Graph, unlessEmpty(expr.Arg(0)), state, s.In(ops.RecurrentLengths).Unsqueeze(1))
}
