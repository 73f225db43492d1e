package ops

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func init() {
	opdef.Define(opdef.Standard("Loop"), opdef.Arity{Inputs: opdef.Many, Outputs: opdef.Many, Gaps: true}, parseLoop)
	opdef.Define(opdef.Standard("Scan"), opdef.Arity{Required: 1, Inputs: opdef.Many, Outputs: opdef.Many}, parseScan)
}

// Iterator is a Loop or a Scan. Each input of its body stands at the position
// of the node's input that it stems from.
type Iterator interface {
	Caller
	Ports() *Iteration
	// FirstInputs describes what the body is given the first time that it runs.
	FirstInputs(in []*ir.Info) ([]*ir.Info, error)
	// Trips returns the number of iterations, given the body's outputs. It may be Unknown.
	Trips(in, results []*ir.Info) ir.Dim
}

// Iteration says what becomes of the inputs and outputs of an [Iterator].
type Iteration struct {
	nested
	// Carried counts the values that each iteration hands to the next. They are the node's first outputs.
	Carried int
	// Sliced describes the inputs that follow the carried ones, and Stacked the outputs that do.
	Sliced, Stacked []ScanAxis
	// Appended has the carried values that only grow, by their numbers. For these the body reads
	// nothing and gives the piece to be joined on along the axis: in front, if that is reversed.
	Appended map[int]ScanAxis

	firstInput, firstResult int
	declaredResults         []*ir.Info
}

// ScanAxis is the axis of a tensor that has a position for each iteration. It may be negative.
type ScanAxis struct {
	Axis    int
	Reverse bool
}

// Ports implements [Iterator].
func (it *Iteration) Ports() *Iteration { return it }

// Declare records what a file says of the body's outputs, for [Iteration.EmptyStack].
func (it *Iteration) Declare(results []*ir.Info) { it.declaredResults = results }

// EmptyStack describes stacked output k after no iteration. What is inferred
// of it comes first, then what is declared. Any other size is 0.
func (it *Iteration) EmptyStack(k int, inferred *ir.Info) (tensor.DType, []int, error) {
	declared := &ir.Info{}
	if i := it.Result(it.Carried + k); i < len(it.declaredResults) && it.declaredResults[i] != nil {
		if stacked, err := it.Stacked[k].Stack(it.declaredResults[i], ir.Int(0)); err == nil {
			declared = stacked
		}
	}
	if inferred.Kind != ir.KindTensor || !inferred.Ranked && inferred.DType == declared.DType {
		inferred = declared
	}
	if inferred.Kind != ir.KindTensor {
		return 0, nil, errors.New("its type cannot be told without an iteration")
	}
	shape := make([]int, max(inferred.Rank(), 1))
	for axis, d := range inferred.Shape {
		size, known := d.Int()
		if !known && declared.Rank() == inferred.Rank() {
			size, known = declared.Shape[axis].Int()
		}
		if known {
			shape[axis] = size
		}
	}
	return inferred.DType, shape, nil
}

// Input returns the position of carried value i among the inputs. The sliced ones are numbered on from them.
func (it *Iteration) Input(i int) int { return it.firstInput + i }

// Result returns the output of the body that makes an output of the node.
func (it *Iteration) Result(output int) int { return it.firstResult + output }

// IsFixed reports whether the body hands a carried value on as it got it.
func (it *Iteration) IsFixed(i int) bool {
	return it.bodies[0].Outputs[it.Result(i)] == it.bodies[0].Inputs[it.Input(i)]
}

// startCarried forgets the contents of the carried values that change.
func (it *Iteration) startCarried(in []*ir.Info) []*ir.Info {
	inputs := slices.Clone(in)
	for i := range it.Carried {
		if !it.IsFixed(i) {
			inputs[it.Input(i)] = in[it.Input(i)].Type()
		}
	}
	return inputs
}

// patientRounds bounds the search for invariants, in which a chain of carried values may widen one at a time.
const patientRounds = 8

// invariants describes the body's inputs and outputs in terms that hold for all iterations.
func invariants(op Iterator, in []*ir.Info) (inputs, results []*ir.Info, err error) {
	if inputs, err = op.FirstInputs(in); err != nil {
		return nil, nil, err
	}
	it := op.Ports()
	for round, widened := 0, true; widened; round++ {
		results, widened = inferBody(it.bodies[0], inputs), false
		for i := range it.Carried {
			before := inputs[it.Input(i)]
			if _, appended := it.Appended[i]; appended || it.IsFixed(i) {
				continue
			}
			after := eitherInfo(before, results[it.Result(i)])
			if round >= patientRounds {
				after = eitherInfo(after, &ir.Info{})
			}
			inputs[it.Input(i)], widened = after, widened || after != before
		}
	}
	return inputs, results, nil
}

func inferIterator(op Iterator, c *ir.Inference) error {
	inputs, results, err := invariants(op, c.In)
	if err != nil {
		return err
	}
	it := op.Ports()
	for i := range it.Carried {
		last := inputs[it.Input(i)].Type()
		if along, appended := it.Appended[i]; appended {
			last = along.grown(last, results[it.Result(i)])
		}
		c.Set(i, last)
	}
	for k, axis := range it.Stacked {
		info, err := axis.Stack(results[it.Result(it.Carried+k)], op.Trips(c.In, results))
		if err != nil {
			return errors.WithMessagef(err, "scan output %d", k)
		}
		c.Set(it.Carried+k, info)
	}
	return nil
}

// Stack describes so many values like one, stacked along the axis.
func (s ScanAxis) Stack(one *ir.Info, count ir.Dim) (*ir.Info, error) {
	if err := checkKind("it", one, ir.KindTensor); err != nil || !one.Ranked {
		return one, err
	}
	axis, err := infer.Axis(s.Axis, one.Rank()+1)
	return ir.TensorInfo(one.DType, slices.Insert(slices.Clone(one.Shape), axis, count)), err
}

// grown describes a tensor after any number of pieces, or none, have been joined to it along the axis.
func (s ScanAxis) grown(first, piece *ir.Info) *ir.Info {
	once, _, err := ir.Infer(&Concat{Axis: s.Axis}, []*ir.Info{first, piece}, 1)
	if err != nil || !once[0].Ranked {
		return eitherInfo(first, &ir.Info{})
	}
	axis, _ := infer.Axis(s.Axis, once[0].Rank())
	return eitherInfo(first, ir.TensorInfo(first.DType, infer.WithSize(once[0].Shape, axis, ir.Unknown())))
}

// The inputs that come before a Loop's carried values.
const (
	TripCountInput = iota
	ConditionInput
	loopControls
)

// Loop runs its body until a trip count is reached or its condition fails. If
// the node is given no condition, it starts as true, and the body's still counts.
type Loop struct {
	Iteration
	// declared is what the body declares of its counter and condition.
	declared [loopControls]ir.Info
}

func parseLoop(a *opdef.Attributes) ir.Op {
	op := &Loop{Iteration: Iteration{Carried: len(a.Inputs) - loopControls, firstInput: loopControls, firstResult: 1}}
	if op.Carried < 0 || slices.Contains(a.Inputs[loopControls:], false) {
		a.Fail("must list a trip count and a condition, and may omit only those")
	}
	inputs := a.Graph("body").Inputs
	for i, v := range inputs[:min(loopControls, len(inputs))] {
		op.declared[i] = *v.Info
	}
	op.nested = parseBodies(a, len(a.Inputs), op.firstResult, "body")
	op.Stacked = make([]ScanAxis, op.countStacked(a))
	return op
}

func (it *Iteration) countStacked(a *opdef.Attributes) int {
	count := len(it.bodies[0].Outputs) - it.Result(it.Carried)
	if count < 0 {
		a.Fail("body must give all %d carried values", it.Carried)
	}
	return max(count, 0)
}

func (*Loop) Type() ir.OpType { return opdef.Standard("Loop") }

func (op *Loop) Infer(c *ir.Inference) error { return inferIterator(op, c) }

// BodyInputs implements [Caller].
func (op *Loop) BodyInputs(in []*ir.Info) ([]*ir.Info, error) {
	inputs, _, err := invariants(op, in)
	return inputs, err
}

// FirstInputs knows that the condition holds, or the body would not be running.
func (op *Loop) FirstInputs(in []*ir.Info) ([]*ir.Info, error) {
	inputs, condition := op.startCarried(in), in[ConditionInput]
	err := cmp.Or(checkScalarOf("the trip count", in[TripCountInput], 1<<tensor.Int64), checkScalarOf("the condition", condition, infer.Bool))
	inputs[TripCountInput] = ir.TensorInfo(tensor.Int64, op.declared[TripCountInput].Shape)
	if declared := &op.declared[ConditionInput]; declared.Ranked || condition == nil {
		inputs[ConditionInput] = ir.WithElements(tensor.Bool, declared.Shape, ir.Dims(1))
	} else if condition.Ranked {
		inputs[ConditionInput] = ir.WithElements(tensor.Bool, slices.Repeat(ir.Dims(1), condition.Rank()), ir.Dims(1))
	}
	return inputs, err
}

// Trips implements [Iterator].
func (*Loop) Trips(in, results []*ir.Info) ir.Dim {
	starts, known := true, true
	if condition := in[ConditionInput]; condition != nil {
		starts, known = infer.KnownCondition(condition)
	}
	if known && !starts {
		return ir.Int(0)
	}
	if continues, _ := infer.KnownCondition(results[0]); !starts || !continues {
		return ir.Unknown()
	}
	if in[TripCountInput] != nil {
		if limit, known := in[TripCountInput].Elements(); known {
			return limit[0].Max(ir.Int(0))
		}
	}
	return ir.Unknown()
}

// Scan runs its body for each position along an axis of some inputs.
type Scan struct{ Iteration }

func parseScan(a *opdef.Attributes) ir.Op {
	a.Require("num_scan_inputs")
	sliced := a.Int("num_scan_inputs", 1)
	if sliced < 1 || sliced > len(a.Inputs) {
		a.Fail("num_scan_inputs is %d, but must be from 1 to %d", sliced, len(a.Inputs))
		return nil
	}
	op := &Scan{Iteration{nested: parseBodies(a, len(a.Inputs), 0, "body"), Carried: len(a.Inputs) - sliced}}
	op.Sliced, op.Stacked = parseScanAxes(a, "scan_input", sliced), parseScanAxes(a, "scan_output", op.countStacked(a))
	return op
}

func parseScanAxes(a *opdef.Attributes, stem string, count int) []ScanAxis {
	list := func(name string) []int {
		values := a.Ints(name)
		if len(values) == count {
			return values
		}
		if values != nil {
			a.Fail("attribute %q must have %d entries, but is %v", name, count, values)
		}
		return make([]int, count)
	}
	axes, directions, scanned := list(stem+"_axes"), list(stem+"_directions"), make([]ScanAxis, count)
	for i, direction := range directions {
		if direction != 0 && direction != 1 {
			a.Fail("%s_directions must be 0 or 1, but are %v", stem, directions)
		}
		scanned[i] = ScanAxis{axes[i], direction == 1}
	}
	return scanned
}

func (*Scan) Type() ir.OpType { return opdef.Standard("Scan") }

func (op *Scan) Infer(c *ir.Inference) error { return inferIterator(op, c) }

// BodyInputs implements [Caller].
func (op *Scan) BodyInputs(in []*ir.Info) ([]*ir.Info, error) {
	inputs, _, err := invariants(op, in)
	return inputs, err
}

// FirstInputs implements [Iterator].
func (op *Scan) FirstInputs(in []*ir.Info) ([]*ir.Info, error) {
	inputs, length := op.startCarried(in), op.Trips(in, nil)
	for k, sliced := range op.Sliced {
		whole := in[op.Carried+k]
		if err := checkKind("a scan input", whole, ir.KindTensor); err != nil {
			return nil, err
		}
		if !whole.Ranked {
			continue
		}
		axis, err := infer.Axis(sliced.Axis, whole.Rank())
		if err != nil {
			return nil, errors.WithMessagef(err, "scan input %d", k)
		}
		if whole.Shape[axis].Differs(length) {
			return nil, errors.Errorf("scan inputs must have one length, but have %v and %v", length, whole.Shape[axis])
		}
		inputs[op.Carried+k] = ir.TensorInfo(whole.DType, slices.Delete(slices.Clone(whole.Shape), axis, axis+1))
	}
	return inputs, nil
}

// Trips implements [Iterator].
func (op *Scan) Trips(in, _ []*ir.Info) ir.Dim {
	first := in[op.Carried]
	if axis, err := infer.Axis(op.Sliced[0].Axis, first.Rank()); err == nil {
		return first.Shape[axis]
	}
	return ir.Unknown()
}
