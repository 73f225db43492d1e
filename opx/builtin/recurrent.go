package builtin

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/steps"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

func init() {
	register(func(op *ops.Recurrent) opx.Opx { return &recurrent{op: op} })
}

// recurrent multiplies the inputs of all steps at once, and then repeats the
// step. It computes in float32 at least.
type recurrent struct {
	opx.Base
	op             *ops.Recurrent
	roundsOperands bool
	// isTraced says that the layer is in training, where its weights change from run to run.
	isTraced bool
	// cells has an entry for each direction.
	cells []cellFormulas
}

// A recurrence is a node at concrete sizes.
type recurrence struct {
	formula
	op                       *ops.Recurrent
	dtype                    tensor.DType
	length, batch, hidden    int
	roundsOperands, isTraced bool
}

func (x *recurrent) at(c *opx.Context) *recurrence {
	shape := c.InShape(ops.RecurrentX)
	r := &recurrence{formula{c}, x.op, expr.WorkingType(c.InType(0)), shape[0], shape[1], c.InShape(ops.RecurrentR)[2], x.roundsOperands, x.isTraced}
	if x.op.BatchFirst {
		r.length, r.batch = r.batch, r.length
	}
	return r
}

// products plans the multiplication by one direction of W or R. Most take all the gates at once,
// but a GRU that resets first needs two of its gates before it can multiply for the third.
func (r *recurrence) products(input int) []*conv.MatMul {
	rows, gates := r.batch, []int{r.op.Gates()}
	if input == ops.RecurrentW {
		rows *= r.length
	} else if r.op.Name == "GRU" && !r.op.LinearBeforeReset {
		gates = []int{2, 1}
	}
	plans, depth := make([]*conv.MatMul, len(gates)), r.InShape(input)[2]
	for i, count := range gates {
		plans[i] = r.plan(rows, depth, count*r.hidden)
	}
	return plans
}

func (r *recurrence) plan(rows, depth, columns int) *conv.MatMul {
	params := conv.MatMulParams{InputType: r.dtype, Left: []int{rows, depth}, Right: []int{depth, columns}}
	plan, err := conv.NewMatMul(r.Graph.Target(), params, planOptions(r.Context))
	if err != nil {
		panic(err)
	}
	return plan
}

func (x *recurrent) CreatorType(_ *opx.Context, input int) opx.CreatorType {
	if !x.isTraced && (input == ops.RecurrentW || input == ops.RecurrentR) {
		return opx.CanCreate
	}
	return opx.Deadend
}

func (x *recurrent) CreateInput(c *opx.Context, input int) (*tile.Tensor, error) {
	return x.at(c).createWeights(input), nil
}

func (r *recurrence) createWeights(input int) *tile.Tensor {
	directions := make([]*tile.Tensor, len(r.op.Reversed))
	for d := range directions {
		var blocks []*tile.Tensor
		for _, plan := range r.products(input) {
			blocks = append(blocks, plan.CreateRight(r.Graph, "weights").Transpose(1, 0))
		}
		directions[d] = tile.Concat(0, blocks...).Unsqueeze(0)
	}
	return tile.Concat(0, directions...)
}

// weights returns W or R in the working type and its product's layout, so that no step has to convert it.
func (r *recurrence) weights(input int) *tile.Tensor {
	t := r.In(input)
	if t.DType() == r.dtype && (!r.isTraced || input == ops.RecurrentW) {
		return t
	}
	widened := r.createWeights(input)
	elementwise.MapInto(r.Graph, widened, expr.Arg(0).Cast(r.dtype), t)
	return widened
}

// A gateProduct multiplies by some rows of the weights, and adds their bias.
type gateProduct struct {
	plan        *conv.MatMul
	right, bias *tile.Tensor
}

// gateProducts cuts one direction's weights, and its bias if there is one, among their plans.
func (r *recurrence) gateProducts(input int, weights, bias *tile.Tensor) (products []gateProduct) {
	begin := 0
	for _, plan := range r.products(input) {
		end := begin + plan.OutputShape()[1]
		p := gateProduct{plan: plan, right: weights.Slice(0, begin, end).Transpose(1, 0)}
		if bias != nil {
			p.bias = bias.Slice(0, begin, end)
		}
		products, begin = append(products, p), end
	}
	return products
}

func (r *recurrence) multiply(p gateProduct, left *tile.Tensor) *tile.Tensor {
	if r.roundsOperands {
		left = r.Apply(&ops.DequantizeLinear{}, r.ApplyN(&ops.DynamicQuantizeLinear{}, 3, left)...)
	}
	return r.Must(p.plan.Multiply(r.Graph, left, p.right, conv.Tail{Bias: p.bias}))
}

// states counts those that a step hands on.
func (r *recurrence) states() int {
	if r.op.Name == "LSTM" {
		return 2
	}
	return 1
}

// timeFirst views X or an initial state with the batch second.
func (r *recurrence) timeFirst(t *tile.Tensor) *tile.Tensor {
	if !r.op.BatchFirst {
		return t
	}
	return t.Transpose(1, 0, 2)
}

func (x *recurrent) Grow(c *opx.Context) error {
	r := x.at(c)
	for d := len(x.cells); d < len(x.op.Reversed); d++ {
		x.cells = append(x.cells, newCellFormulas(x.op, r.dtype, d, c.HasIn(ops.RecurrentPeepholes), c.HasIn(ops.RecurrentLengths)))
	}
	r.checkLengths()
	var outputs [backward.TracedOutputs][]*tile.Tensor
	for d, s := range r.sweeps() {
		s.cellFormulas = x.cells[d]
		s.run(x.op.Reversed[d])
		for i, t := range []*tile.Tensor{s.outputs, s.state[0], s.state[1]} {
			if c.HasOut(i) {
				outputs[i] = append(outputs[i], t.Unsqueeze(t.Rank()-2))
			}
		}
		for i, t := range s.trace {
			if t != nil {
				outputs[i] = append(outputs[i], t.Unsqueeze(0))
			}
		}
	}
	for i, directions := range outputs {
		if c.HasOut(i) && i >= backward.TracedHidden {
			c.SetOut(i, tile.Concat(0, directions...))
		} else if c.HasOut(i) {
			t := tile.Concat(directions[0].Rank()-3, directions...)
			if x.op.BatchFirst {
				t = t.MoveDim(t.Rank()-2, 0)
			}
			r.yield(i, t)
		}
	}
	return nil
}

func (r *recurrence) checkLengths() {
	if !r.HasIn(ops.RecurrentLengths) {
		return
	}
	longest := r.length
	r.Graph.Spread(tile.Work{Name: "check lengths", CyclesPerItem: 1, Run: func(o []tile.Operand) error {
		for _, n := range tile.Elements[int32](&o[0]) {
			if n < 0 || int(n) > longest {
				return errors.Errorf("sequence_lens has %d, but must be from 0 to %d", n, longest)
			}
		}
		return nil
	}}, 1, tile.In(r.In(ops.RecurrentLengths)))
}

// A recurrentSweep is one direction.
type recurrentSweep struct {
	*recurrence
	cellFormulas
	// inputs is [length, batch, gates × hidden], and outputs [length, batch, hidden] or nil.
	inputs, outputs *tile.Tensor
	// state is the hidden state and, for an LSTM, the cell's.
	state              [2]*tile.Tensor
	peepholes, lengths *tile.Tensor
	recurring          []gateProduct
	// trace has a stack for each output that a traced layer adds.
	trace [backward.TracedOutputs]*tile.Tensor
}

// sweeps adds the steps that come before the loop of each direction.
func (r *recurrence) sweeps() []*recurrentSweep {
	g, rows := r.Graph, r.op.Gates()*r.hidden
	x := r.timeFirst(r.wide(ops.RecurrentX))
	x = g.Reshape(x, r.length*r.batch, x.Dim(2))
	w, recurring := r.weights(ops.RecurrentW), r.weights(ops.RecurrentR)
	bias, peepholes := r.wide(ops.RecurrentBias), r.wide(ops.RecurrentPeepholes)
	sweeps := make([]*recurrentSweep, len(r.op.Reversed))
	for d := range sweeps {
		s := &recurrentSweep{recurrence: r}
		var inputBias, recurringBias *tile.Tensor
		if bias != nil {
			inputBias, recurringBias = bias.Index(0, d).Slice(0, 0, rows), bias.Index(0, d).Slice(0, rows, 2*rows)
		}
		if peepholes != nil {
			s.peepholes = peepholes.Index(0, d)
		}
		inputs := r.multiply(r.gateProducts(ops.RecurrentW, w.Index(0, d), inputBias)[0], x)
		s.inputs = steps.Readable(g, g.Reshape(inputs, r.length, r.batch, rows))
		s.recurring = r.gateProducts(ops.RecurrentR, recurring.Index(0, d), recurringBias)
		s.start(d)
		s.startTrace()
		sweeps[d] = s
	}
	return sweeps
}

// start sets the states to their initial values. A sample of length 0 ends with zeros.
func (s *recurrentSweep) start(direction int) {
	initial := expr.Arg(0).Cast(s.dtype)
	if s.HasIn(ops.RecurrentLengths) {
		s.lengths = s.In(ops.RecurrentLengths).Unsqueeze(1)
		initial = unlessEmpty(initial)
	}
	for i := range s.states() {
		input, value := ops.RecurrentHidden+i, s.Scalar(s.dtype, 0)
		if s.HasIn(input) {
			value = s.timeFirst(s.In(input)).Index(0, direction)
		}
		s.state[i] = s.Graph.Linear("state", s.dtype, s.batch, s.hidden)
		elementwise.MapInto(s.Graph, s.state[i], initial, value, s.lengths)
	}
	if s.HasOut(0) {
		s.outputs = steps.NewStack(s.Graph, s.dtype, []int{s.length, s.batch, s.hidden}, 0)
	}
}

// run walks the whole length, in reverse too: a shorter sample keeps its state wherever it has no input.
func (s *recurrentSweep) run(reverse bool) {
	if s.length == 0 {
		return
	}
	g, counter := s.Graph, steps.NewCounter(s.Graph)
	g.Repeat(s.length, func() {
		position := counter.Position(s.length, reverse)
		operands := s.operands(position)
		s.step(operands)
		if output := s.state[0]; s.outputs != nil {
			if s.output != nil {
				output = elementwise.Map(g, s.output, operands...)
			}
			steps.Write(g, s.outputs, 0, position, output)
		}
		counter.Advance()
	})
}

// operands lists what the formulas read, but for the products of the hidden state.
func (s *recurrentSweep) operands(position *tile.Tensor) []*tile.Tensor {
	operands := make([]*tile.Tensor, cellOperands)
	operands[hiddenOperand], operands[cellOperand] = s.state[0], s.state[1]
	operands[positionOperand], operands[lengthOperand] = position, s.lengths
	copy(operands[inputOperands:], s.gatesOf(steps.Read(s.Graph, s.inputs, position)))
	if s.peepholes != nil {
		copy(operands[peepholeOperands:], s.gatesOf(s.peepholes))
	}
	return operands
}

// gatesOf cuts the last dimension into a view for each gate.
func (r *recurrence) gatesOf(t *tile.Tensor) (gates []*tile.Tensor) {
	for begin := 0; begin < t.Dim(-1); begin += r.hidden {
		gates = append(gates, t.Slice(t.Rank()-1, begin, begin+r.hidden))
	}
	return gates
}

func (s *recurrentSweep) step(operands []*tile.Tensor) {
	g := s.Graph
	gates := s.gatesOf(s.multiply(s.recurring[0], s.state[0]))
	copy(operands[recurringOperands:], gates)
	if s.reset != nil {
		operands[recurringOperands+len(gates)] = s.multiply(s.recurring[1], elementwise.Map(g, s.reset, operands...))
	}
	if s.isTraced {
		s.record(operands)
	}
	if s.nextCell != nil {
		elementwise.MapInto(g, s.state[1], s.nextCell, operands...)
	}
	elementwise.MapInto(g, s.state[0], s.nextHidden, operands...)
}
