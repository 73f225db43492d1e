package builtin

import (
	"math/bits"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/gather"
	"github.com/inlay/inlay/internal/tilelib/random"
	"github.com/inlay/inlay/internal/tilelib/reduce"
	"github.com/inlay/inlay/internal/tilelib/scan"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	registerGrow(growRandom)
	registerGrow(func(c *opx.Context, op *ops.Bernoulli) error {
		hit := expr.Arg(1).Less(expr.Arg(0).Cast(tensor.Float64))
		c.SetOut(0, elementwise.Map(c.Graph, hit.Cast(c.OutType(0)), c.In(0), uniformDraws(c, op.Seeded, tensor.Float64)))
		return nil
	})
	registerGrow(growMultinomial)
	register(func(op *ops.Dropout) opx.Opx { return dropout{op: op} })
}

func randomKey(c *opx.Context, s ops.Seeded) *tile.Tensor {
	if !s.HasSeed {
		return random.Key(c.Graph, nil)
	}
	return random.Key(c.Graph, &s.Seed)
}

var significandBits = map[tensor.DType]int{tensor.BFloat16: 8, tensor.Float16: 11, tensor.Float32: 24, tensor.Float64: 53}

// uniformDraws returns float64 numbers in [0, 1), in the output's shape, that another type holds without rounding up to 1.
func uniformDraws(c *opx.Context, s ops.Seeded, exactIn tensor.DType) *tile.Tensor {
	return random.Uniform(c.Graph, randomKey(c, s), significandBits[exactIn], c.OutShape(0))
}

func growRandom(c *opx.Context, op *ops.Random) error {
	var draws *tile.Tensor
	if op.Normal {
		draws = random.Normal(c.Graph, randomKey(c, op.Seeded), c.OutShape(0))
	} else {
		draws = uniformDraws(c, op.Seeded, c.OutType(0))
	}
	scaled := expr.Arg(0).Mul(expr.Const(op.Scale)).Add(expr.Const(op.Offset))
	c.SetOut(0, elementwise.Map(c.Graph, scaled.Cast(c.OutType(0)), draws))
	return nil
}

// growMultinomial finds each draw among the running sums of the weights by bisection, so no tile needs a whole row.
func growMultinomial(c *opx.Context, op *ops.Multinomial) error {
	g, f := c.Graph, formula{c}
	logits := f.as(tensor.Float64, c.In(0))
	classes := logits.Dim(1)
	sums := scan.Scan{}.Along(g, f.of(pointwise.Exp, f.of(pointwise.Sub, logits, f.over(reduce.Max, logits, 1))), 1)
	draws := f.of(pointwise.Mul, uniformDraws(c, op.Seeded, tensor.Float64), sums.Slice(1, classes-1, classes))
	class := zeroElement(c, tensor.Int64).Broadcast(c.OutShape(0)...)
	for step := 1 << bits.Len(uint(classes-1)) / 2; step > 0; step /= 2 {
		next := f.with(pointwise.Min, f.with(pointwise.Add, class, float64(step)), float64(classes-1))
		before := gather.Elements(sums, f.with(pointwise.Sub, next, 1), 1).Take(g)
		class = f.of(pointwise.Where, f.of(pointwise.LessOrEqual, before, draws), next, class)
	}
	f.yield(0, class)
	return nil
}

type dropout struct {
	unwindsFirst
	op *ops.Dropout
}

func (x dropout) Grow(c *opx.Context) error {
	ratio := x.op.Ratio(c.InInfo)
	if ratio == 0 {
		c.SetOut(0, c.In(0))
		c.SetOut(1, c.Constant(tensor.Scalar(true)).Broadcast(c.InShape(0)...))
		return nil
	}
	kept := formula{c}.with(pointwise.GreaterOrEqual, uniformDraws(c, x.op.Seeded, tensor.Float64), ratio)
	wide := expr.WorkingType(c.InType(0))
	scaled := expr.Arg(0).Cast(wide).Mul(expr.Arg(1).Cast(wide)).Mul(expr.Const(1 / (1 - ratio)))
	c.SetOut(0, elementwise.Map(c.Graph, scaled.Cast(c.InType(0)), c.In(0), kept))
	c.SetOut(1, kept)
	return nil
}
