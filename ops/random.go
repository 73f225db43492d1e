package ops

import (
	"cmp"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func init() {
	unary := opdef.Arity{Required: 1, Inputs: 1, Outputs: 1}
	for _, normal := range []bool{false, true} {
		opdef.Define((&Random{Normal: normal}).Type(), opdef.Arity{Outputs: 1}, func(a *opdef.Attributes) *Random {
			a.Require("shape")
			op := parseRandom(a, normal, tensor.Float32)
			op.Shape = a.Ints("shape")
			return op
		})
		opdef.Define((&Random{Normal: normal, Like: true}).Type(), unary, func(a *opdef.Attributes) *Random {
			op := parseRandom(a, normal, tensor.Undefined)
			op.Like = true
			return op
		})
	}
	opdef.Define(opdef.Standard("Bernoulli"), unary, func(a *opdef.Attributes) ir.Op {
		return &Bernoulli{Seeded: parseSeed(a), DType: a.DType("dtype", tensor.Undefined)}
	})
	opdef.Define(opdef.Standard("Multinomial"), unary, func(a *opdef.Attributes) ir.Op {
		return &Multinomial{Seeded: parseSeed(a), DType: a.DType("dtype", tensor.Int32), Samples: a.Int("sample_size", 1)}
	})
	opdef.Define(opdef.Standard("Dropout"), opdef.Arity{Required: 1, Inputs: 3, Outputs: 2}, func(a *opdef.Attributes) ir.Op {
		seed := opdef.Get(a, "seed", "an integer", int64(0))
		return &Dropout{Seeded: Seeded{float64(seed), a.Has("seed")}, MayTrain: len(a.Inputs) > 2 && a.Inputs[2]}
	})
}

// Seeded is part of an op that draws random numbers. With a seed it draws the
// same ones each time that it runs, on every target, and without it new ones.
type Seeded struct {
	Seed    float64
	HasSeed bool
}

// IsVolatile implements [ir.Volatile].
func (Seeded) IsVolatile() bool { return true }

func parseSeed(a *opdef.Attributes) Seeded { return Seeded{float64(a.Float("seed", 0)), a.Has("seed")} }

func parseRandom(a *opdef.Attributes, normal bool, dtype tensor.DType) *Random {
	op := &Random{Seeded: parseSeed(a), Normal: normal, DType: a.DType("dtype", dtype)}
	if normal {
		op.Offset, op.Scale = float64(a.Float("mean", 0)), float64(a.Float("scale", 1))
	} else {
		op.Offset = float64(a.Float("low", 0))
		op.Scale = float64(a.Float("high", 1)) - op.Offset
	}
	return op
}

// Random gives Offset plus Scale times numbers that are uniform in [0, 1), or standard normal.
type Random struct {
	Seeded
	// Like takes the shape from an input, and the type too if that is undefined.
	Normal, Like  bool
	Offset, Scale float64
	DType         tensor.DType
	Shape         []int
}

func (op *Random) Type() ir.OpType {
	name := "RandomUniform"
	if op.Normal {
		name = "RandomNormal"
	}
	if op.Like {
		name += "Like"
	}
	return opdef.Standard(name)
}

func (op *Random) Infer(c *ir.Inference) error {
	if op.Like {
		return inferLike(c, op.DType, infer.Floats)
	}
	c.SetTensor(0, op.DType, ir.Dims(op.Shape...))
	return infer.Floats.Check("the output", op.DType)
}

// Gradient is zero, since only the input's shape counts.
func (*Random) Gradient(*ir.Backward) error { return nil }

// Bernoulli gives 1 with the probabilities that its input has. An undefined type is the input's.
type Bernoulli struct {
	Seeded
	DType tensor.DType
}

func (*Bernoulli) Type() ir.OpType { return opdef.Standard("Bernoulli") }

func (op *Bernoulli) Infer(c *ir.Inference) error {
	return cmp.Or(infer.Floats.CheckOperands(c.In[0]), inferLike(c, op.DType, infer.Numbers|infer.Bool))
}

// Multinomial draws classes for each row of logarithms of weights.
type Multinomial struct {
	Seeded
	DType   tensor.DType
	Samples int
}

func (*Multinomial) Type() ir.OpType { return opdef.Standard("Multinomial") }

func (op *Multinomial) Infer(c *ir.Inference) error {
	x := c.In[0]
	if x.Rank() != 2 || x.Shape[1].Is(0) {
		return errors.Errorf("the input has shape %v, but must have rank 2 and at least one class", x.Shape)
	}
	c.SetTensor(0, op.DType, ir.Shape{x.Shape[0], ir.Int(op.Samples)})
	return cmp.Or(infer.Floats.CheckOperands(x), infer.Indexes.Check("the output", op.DType))
}

// Dropout passes its input on, unless its third input asks for training. The second is the ratio.
type Dropout struct {
	viewsFirst
	Seeded
	// MayTrain says that there is a third input.
	MayTrain bool
}

func (*Dropout) Type() ir.OpType { return opdef.Standard("Dropout") }

// IsVolatile implements [ir.Volatile].
func (op *Dropout) IsVolatile() bool { return op.MayTrain }

// Ratio returns the share of elements that is dropped, given inputs that Infer accepts and that have what it needs.
func (*Dropout) Ratio(in []*ir.Info) float64 { return dropoutRatio(&ir.Inference{In: in}) }

func dropoutRatio(c *ir.Inference) float64 {
	if c.Input(2) == nil {
		return 0
	}
	// While the mode is unknown the ratio is needed too, or there would be two cuts.
	if training := c.Need(2); training != nil && training.Int64s()[0] == 0 {
		return 0
	}
	if c.Input(1) == nil {
		return 0.5
	}
	if ratio := c.Need(1); ratio != nil && c.In[2].Const != nil {
		return ratio.Float64s()[0]
	}
	return 0
}

func (*Dropout) Infer(c *ir.Inference) error {
	const types = infer.Floats | infer.Float8s
	x, ratio, training := c.In[0], c.Input(1), c.Input(2)
	err := cmp.Or(types.CheckOperands(x), infer.CheckOneElement("the ratio", ratio), infer.CheckOneElement("training_mode", training))
	if ratio != nil {
		err = cmp.Or(err, types.Check("the ratio", ratio.DType))
	}
	if training != nil {
		err = cmp.Or(err, infer.Bool.Check("training_mode", training.DType))
	}
	if err != nil {
		return err
	}
	if r := dropoutRatio(c); !(r >= 0 && r < 1) {
		return errors.Errorf("the ratio is %v, but must be in [0, 1)", r)
	}
	c.Set(0, x.Type())
	c.SetTensor(1, tensor.Bool, x.Shape)
	return nil
}

// Gradient keeps the mask, which could not be drawn again. The ratio has no gradient.
func (op *Dropout) Gradient(b *ir.Backward) error {
	t, training := tape{b}, b.Input(2)
	if b.In[0] = b.Out[0]; training == nil {
		return nil
	}
	ratio := cmp.Or(b.Input(1), t.scalar(tensor.Float32, 0.5))
	scale := expr.Where(arg3, number1.Div(number1.Sub(arg2)), number1)
	b.In[0] = t.spell(expr.Where(arg1, arg0.Mul(scale), number0), b.Out[0], t.output(1), t.asScalar(ratio), t.asScalar(training))
	return nil
}
