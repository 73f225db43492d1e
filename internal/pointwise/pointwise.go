// Package pointwise is the table of elementwise operators. A row gives all that the
// loader, the passes and lowering know of one: see table.go.
package pointwise

import (
	"cmp"
	"iter"
	"maps"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// Op is a function with its attributes. It has the fields of ops.Elementwise, and converts to and from it.
type Op struct {
	Name                           string
	Alpha, Beta, Gamma             float32
	Bias, Lambda                   float32
	Approximate                    bool
	DetectNegative, DetectPositive bool
	Fmod                           bool
	Left                           bool
}

// Function is a row of the table.
type Function struct {
	Name string
	// inputs is a count, or opdef.Many. The last `optional` of them may be omitted.
	inputs, optional int
	// types is what the operands may be. A predicate gives bool, and any other function their type.
	types     infer.Types
	predicate bool
	// attributes, if not nil, reads them into op.
	attributes func(a *opdef.Attributes, op *Op)
	// rule, if not nil, replaces the usual one: operands of one type, which broadcast.
	rule func(f *Function, op Op, in []*ir.Info) (*ir.Info, error)
	// fusable lets a convolution or product take the function into its epilogue.
	// It must have one input, and no attributes but alpha and beta.
	fusable bool
	expr    formula
	// gradient is nil if there is none of use.
	gradient derivative
}

// A formula gives the expression of one use of a function.
type formula func(c call) *expr.Expr

type call struct {
	Op
	// dtype is that of the output.
	dtype tensor.DType
	// args has nil for an omitted input.
	args []*expr.Expr
}

var functions = map[string]*Function{}

//go:noinline
func define(f Function) *Function {
	functions[f.Name] = &f
	return &f
}

// Functions yields the rows, in no order.
func Functions() iter.Seq[*Function] { return maps.Values(functions) }

// Function returns the op's row, or nil if there is none of its name.
func (op Op) Function() *Function { return functions[op.Name] }

// Type returns the operator's type.
func (f *Function) Type() ir.OpType { return opdef.Standard(f.Name) }

// Arity says how many inputs and outputs a node may list.
func (f *Function) Arity() opdef.Arity {
	if f.inputs == opdef.Many {
		return opdef.Arity{Required: 1, Inputs: opdef.Many, Outputs: 1}
	}
	return opdef.Arity{Required: f.inputs - f.optional, Inputs: f.inputs, Outputs: 1}
}

// Parse reads the attributes of a node.
func (f *Function) Parse(a *opdef.Attributes) Op {
	op := Op{Name: f.Name}
	if f.attributes != nil {
		f.attributes(a, &op)
	}
	return op
}

// Describe checks the inputs, and returns the type and shape of the output.
func (op Op) Describe(in []*ir.Info) (*ir.Info, error) {
	f := op.Function()
	switch {
	case f == nil:
		return nil, errors.Errorf("there is no elementwise operator %q", op.Name)
	case len(in) < f.Arity().Required || len(in) > f.inputs:
		return nil, errors.Errorf("%s cannot take %d inputs", op.Name, len(in))
	case f.rule != nil:
		return f.rule(f, op, in)
	}
	return f.broadcast(in, in)
}

// Expr returns what the op computes from its arguments, for an output of the given type.
//
//go:noinline
func (op Op) Expr(dtype tensor.DType, args ...*expr.Expr) *expr.Expr {
	return op.Function().expr(call{op, dtype, args})
}

// broadcast describes an output whose type the operands decide, and whose shape all the inputs do.
func (f *Function) broadcast(in, operands []*ir.Info) (*ir.Info, error) {
	if err := f.types.CheckOperands(operands...); err != nil {
		return nil, err
	}
	shape := in[0].Shape
	for _, info := range in[1:] {
		var err error
		if shape, err = infer.Broadcast(shape, info.Shape); err != nil {
			return nil, err
		}
	}
	if f.predicate {
		return ir.TensorInfo(tensor.Bool, shape), nil
	}
	return ir.TensorInfo(operands[0].DType, shape), nil
}

func whereRule(f *Function, _ Op, in []*ir.Info) (*ir.Info, error) {
	out, err := f.broadcast(in, in[1:])
	return out, cmp.Or(infer.Bool.Check("the condition", in[0].DType), err)
}

func powRule(f *Function, _ Op, in []*ir.Info) (*ir.Info, error) {
	out, err := f.broadcast(in, in[:1])
	return out, cmp.Or(infer.Numbers.Check("the exponent", in[1].DType), err)
}

func modRule(f *Function, op Op, in []*ir.Info) (*ir.Info, error) {
	if !op.Fmod && in[0].DType.IsFloat() {
		return nil, errors.Errorf("fmod must be 1 for inputs of type %v", in[0].DType)
	}
	return f.broadcast(in, in)
}

func preluRule(f *Function, _ Op, in []*ir.Info) (*ir.Info, error) {
	out, err := f.broadcast(in[:1], in)
	return out, cmp.Or(err, infer.CheckBroadcastsTo("the slope", in[1], in[0].Shape))
}

// clipRule takes bounds of one element, whose rank has no bearing on the shape.
func clipRule(f *Function, _ Op, in []*ir.Info) (*ir.Info, error) {
	out, err := f.broadcast(in[:1], in)
	for i, bound := range in[1:] {
		err = cmp.Or(err, infer.CheckOneElement([]string{"min", "max"}[i], bound))
	}
	return out, err
}
