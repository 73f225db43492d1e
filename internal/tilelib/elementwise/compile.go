package elementwise

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A program is an expression compiled for the types of its inputs.
type program struct {
	// inputs has a value for each input. Those that nothing reads have no register.
	inputs    []*value
	constants []*value
	steps     []step
	result    *value
	// registers is how many chunks of scratch memory it needs, of elements of widest bytes.
	registers, widest int
}

// A value is a chunk of elements of one type.
type value struct {
	dtype tensor.DType
	size  int
	// sources has a bit for each input that the value depends on.
	sources uint64
	// input is the position of the input that it is, or -1.
	input    int
	register int
	data     []byte // of a constant
	lastRead int
}

const noRegister = -1

// A step computes a value from up to three others.
type step struct {
	*routine
	out *value
	in  []*value
}

type conversion struct {
	from *value
	to   tensor.DType
}

type compiler struct {
	*program
	values  map[*expr.Expr]*value
	widened map[conversion]*value
}

// programFor compiles e, unless it was last compiled for the same types.
func programFor(e *expr.Expr, inputs []*tile.Tensor) *program {
	p, _ := e.Compiled.Load().(*program)
	if p != nil && slices.EqualFunc(p.inputs, inputs, func(v *value, t *tile.Tensor) bool { return v.dtype == typeOf(t) }) {
		return p
	}
	types := make([]tensor.DType, len(inputs))
	for i, t := range inputs {
		types[i] = typeOf(t)
	}
	p = compileProgram(e, types...)
	e.Compiled.Store(p)
	return p
}

func compileProgram(e *expr.Expr, inputs ...tensor.DType) *program {
	if len(inputs) > expr.MaxInputs {
		panic(errors.Errorf("an expression has %d inputs, but may have %d", len(inputs), expr.MaxInputs))
	}
	c := compiler{&program{}, map[*expr.Expr]*value{}, map[conversion]*value{}}
	for i, dtype := range inputs {
		v := c.newValue(dtype)
		v.input, v.sources = i, 1<<i
		c.inputs = append(c.inputs, v)
	}
	c.result = c.compile(e, tensor.Float32)
	if n := len(c.steps); n == 0 || c.steps[n-1].out != c.result {
		c.result = c.emit(copying, c.result.dtype, c.result)
	}
	c.allocateRegisters()
	return c.program
}

func typeOf(t *tile.Tensor) tensor.DType {
	if t == nil {
		return tensor.Undefined
	}
	return t.DType()
}

func (c *compiler) newValue(dtype tensor.DType) *value {
	c.widest = max(c.widest, dtype.Size())
	return &value{dtype: dtype, size: dtype.Size(), input: -1, register: noRegister}
}

func (c *compiler) emit(r *routine, dtype tensor.DType, in ...*value) *value {
	out := c.newValue(dtype)
	for _, v := range in {
		out.sources |= v.sources
		v.lastRead = len(c.steps)
	}
	c.steps = append(c.steps, step{r, out, in})
	return out
}

// compile returns the value of e. The type is for a constant, which has none.
func (c *compiler) compile(e *expr.Expr, context tensor.DType) *value {
	if e.Func == expr.Constant {
		t, err := tensor.FromFloat64s(context, []float64{e.Number})
		if err != nil {
			panic(err)
		}
		return c.constant(t)
	}
	v := c.values[e]
	if v == nil {
		v = c.compileTyped(e)
		c.values[e] = v
	}
	return v
}

func (c *compiler) constant(t *tensor.Tensor) *value {
	v := c.newValue(t.DType())
	v.data = t.Bytes()[:v.size]
	c.constants = append(c.constants, v)
	return v
}

func (c *compiler) compileTyped(e *expr.Expr) *value {
	switch e.Func {
	case expr.Argument:
		return c.inputs[e.Index]
	case expr.Conversion:
		return c.convert(c.compile(e.Operands[0], expr.WorkingType(e.To)), e.To, e.Rounding)
	case expr.Selection:
		dtype := c.commonType(expr.Selection, e.Operands[1:])
		condition := c.widen(c.compile(e.Operands[0], tensor.Bool), tensor.Bool)
		where := selecting(dtype.Size()).withLoop(selectionLoop(dtype))
		return c.emit(where, dtype, condition, c.compile(e.Operands[1], dtype), c.compile(e.Operands[2], dtype))
	case expr.Pow:
		return c.power(e.Operands[0], e.Operands[1])
	}
	return c.call(e.Func, e.Operands)
}

func (c *compiler) commonType(fn expr.Func, operands []*expr.Expr) tensor.DType {
	common := tensor.Undefined
	for _, e := range operands {
		if e.Func == expr.Constant {
			continue
		}
		dtype := c.compile(e, common).dtype
		if common != tensor.Undefined && dtype != common {
			panic(errors.Errorf("%s cannot combine %v with %v", fn, common, dtype))
		}
		common = dtype
	}
	if common == tensor.Undefined {
		return tensor.Float32
	}
	return common
}

func (c *compiler) call(fn expr.Func, operands []*expr.Expr) *value {
	dtype := c.commonType(fn, operands)
	working := expr.WorkingType(dtype)
	r, ok := routines[working][fn]
	if !ok || r.arity != len(operands) {
		panic(errors.Errorf("there is no %s of %d operands of type %v", fn, len(operands), dtype))
	}
	r = r.withLoop(functionLoop(fn, working))
	in := make([]*value, len(operands))
	for i, e := range operands {
		in[i] = c.widen(c.compile(e, working), working)
	}
	if r.result != tensor.Undefined {
		return c.emit(r, r.result, in...)
	}
	return c.convert(c.emit(r, working, in...), dtype, expr.Rounding{})
}

// power takes the exponent in the widest type of its kind, which holds it exactly.
func (c *compiler) power(base, exponent *expr.Expr) *value {
	x, y := c.compile(base, c.commonType(expr.Pow, []*expr.Expr{exponent})), c.compile(exponent, tensor.Float64)
	working, wide := expr.WorkingType(x.dtype), tensor.Uint64
	if x.dtype.IsFloat() || y.dtype.IsFloat() {
		wide = tensor.Float64
	} else if y.dtype.IsSigned() {
		wide = tensor.Int64
	}
	r, ok := powers[[2]tensor.DType{working, wide}]
	if !ok {
		panic(errors.Errorf("there is no Pow of %v", x.dtype))
	}
	return c.convert(c.emit(r, working, c.widen(x, working), c.widen(y, wide)), x.dtype, expr.Rounding{})
}

// widen converts a value once, however many functions read it.
func (c *compiler) widen(v *value, to tensor.DType) *value {
	if v.dtype == to {
		return v
	}
	key := conversion{v, to}
	if c.widened[key] == nil {
		c.widened[key] = c.convert(v, to, expr.Rounding{})
	}
	return c.widened[key]
}

func (c *compiler) convert(v *value, to tensor.DType, rounding expr.Rounding) *value {
	for v.dtype != to {
		r, reached := conversionStep(v.dtype, to, rounding)
		v = c.emit(r, reached, v)
	}
	return v
}

// allocateRegisters lets steps share registers. Inputs and constants keep their
// own, whose contents may serve one chunk after another.
func (p *program) allocateRegisters() {
	var free []int
	take := func(v *value) {
		v.register = p.registers
		p.registers++
	}
	for _, v := range p.constants {
		take(v)
	}
	for i, s := range p.steps {
		if n := len(free); n > 0 {
			s.out.register, free = free[n-1], free[:n-1]
		} else {
			take(s.out)
		}
		for k, v := range s.in {
			if v.register == noRegister {
				take(v)
			}
			if v.input < 0 && v.data == nil && v.lastRead == i && !slices.Contains(s.in[:k], v) {
				free = append(free, v.register)
			}
		}
	}
}

// cyclesPerElement estimates the program on one tile.
func (p *program) cyclesPerElement(target *tile.Target, on strategy) float64 {
	cycles := 0.0
	for i := range p.steps {
		s := &p.steps[i]
		cycles += s.cost / on.lanes(s, float64(target.VectorBytes)/float64(max(s.out.size, s.in[0].size)))
	}
	return cycles
}
