package ops

import (
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// A spelling turns expressions into elementwise nodes, which the passes then chain. Only the arguments that are used are read.
type spelling struct {
	tape
	// dtype is that in which numbers are computed.
	dtype  tensor.DType
	args   []*ir.Value
	values map[*expr.Expr]*ir.Value
}

// spell returns e of some arguments, in the type of the first.
//
//go:noinline
func (t tape) spell(e *expr.Expr, args ...*ir.Value) *ir.Value {
	return t.spelling(args).result(e, args[0].Info.DType)
}

func (t tape) spelling(args []*ir.Value) *spelling {
	return &spelling{t, expr.WorkingType(args[0].Info.DType), args, map[*expr.Expr]*ir.Value{}}
}

// result rounds to 16 bits only once. A single function of arguments of that type does so without casts.
func (s *spelling) result(e *expr.Expr, dtype tensor.DType) *ir.Value {
	if e.Func == expr.Argument {
		return s.converted(s.args[e.Index], dtype)
	}
	isSingle := true
	for _, operand := range e.Operands {
		isSingle = isSingle && operand.Func == expr.Argument && s.args[operand.Index].Info.DType == dtype
	}
	if isSingle && dtype != s.dtype {
		return (&spelling{s.tape, dtype, s.args, map[*expr.Expr]*ir.Value{}}).value(e)
	}
	return s.converted(s.value(e), dtype)
}

func (s *spelling) value(e *expr.Expr) *ir.Value {
	if s.values[e] == nil {
		s.values[e] = s.compute(e)
	}
	return s.values[e]
}

func (s *spelling) compute(e *expr.Expr) *ir.Value {
	name := string(e.Func)
	switch e.Func {
	case expr.Constant:
		return s.scalar(s.dtype, e.Number)
	case expr.Argument:
		if x := s.args[e.Index]; x.Info.DType == tensor.Bool {
			return x
		}
		return s.converted(s.args[e.Index], s.dtype)
	case expr.Selection:
		name = pointwise.Where.Name
	}
	operands := make([]*ir.Value, len(e.Operands))
	for i, operand := range e.Operands {
		operands[i] = s.value(operand)
	}
	return s.Apply(&Elementwise{Name: name}, operands...)
}

// The arguments and numbers of the formulas that Gradient methods spell.
var (
	arg0, arg1, arg2, arg3 = expr.Arg(0), expr.Arg(1), expr.Arg(2), expr.Arg(3)
	number0, number1       = expr.Const(0), expr.Const(1)
)
