package train

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// This file adds the end of a step to its graph: from the gradients to the new weights.

// A parameter is a trained tensor, with a builder for the nodes of its update.
type parameter struct {
	Weight
	builder
	value, gradient *ir.Value
	// copies is how often the export has repeated it.
	copies int
}

// keepCopiesEqual gives the sum of their gradients to all the copies that lie along some axes.
func (p *parameter) keepCopiesEqual(axes []int) {
	p.copies = 1
	for _, axis := range axes {
		p.copies *= p.Shape[axis]
		sum := p.apply(&ops.Reduce{Name: "ReduceSum", KeepDims: true}, p.gradient, p.g.Constant(p.Name+"/axis", tensor.Vector(int64(axis))))
		p.gradient = p.apply(&ops.Expand{}, sum, p.shapeOf(p.value))
	}
}

// squaredNorm is that of the gradient of one copy.
func (p *parameter) squaredNorm() *ir.Value {
	squares := p.cast(p.sumOfSquares(p.gradient), tensor.Float32)
	if p.copies == 1 {
		return squares
	}
	return p.div(squares, p.number(squares, float64(p.copies)))
}

// leastPruned is the share of zeros from which a dense weight is taken to be pruned, if that is asked for.
const leastPruned = 0.5

// keepPattern gives no gradient to the zeros of a sparse weight, which then stay zeros under every optimizer.
func (p *parameter) keepPattern(stored *ir.Value, takesPruned bool) {
	if !stored.Sparse && (!takesPruned || stored.Info.Rank() < 2) {
		return
	}
	values := stored.Info.Const.Float64s()
	isKept, zeros := make([]bool, len(values)), 0
	for i, x := range values {
		if isKept[i] = x != 0; !isKept[i] {
			zeros++
		}
	}
	if stored.Sparse || float64(zeros) >= leastPruned*float64(len(values)) {
		pattern, _ := tensor.New(isKept, p.Shape...) // the counts agree
		p.gradient = p.where(p.g.Constant(p.Name+"/pattern", pattern), p.gradient, p.number(p.value, 0))
	}
}

// An update is what those of all parameters share.
type update struct {
	*construction
	optimizer *Optimizer
	// rates is the vector of them. It is read through a Commit by whatever overwrites a weight or a moment.
	rates *ir.Value
	// applies says whether the run changes them. It is nil if all runs do.
	applies *ir.Value
}

func (c *construction) addUpdate(parameters []*parameter, loss, scale *ir.Value) {
	c.builder, c.program.optimizer = c.at("update", c.place), c.options.Optimizer
	u := &update{construction: c, optimizer: &c.program.optimizer, rates: c.g.AddInput("rates", ir.TensorInfo(tensor.Float64, ir.Dims(int(rates))))}
	c.program.rates = u.rates.Name
	if c.batcher.accumulates {
		u.applies = u.flag(c.builder, isLast)
	}
	for _, p := range parameters {
		if c.batcher.accumulates {
			sum := u.newState(p, "sum")
			p.gradient = p.add(p.where(u.flag(p.builder, isFirst), p.number(sum, 0), sum), p.gradient)
			c.tie(sum, p.gradient)
		}
		p.gradient = c.overReplicas(p.builder, p.gradient)
	}
	factor, checked := u.measure(parameters, c.cast(loss, tensor.Float32), c.cast(scale, tensor.Float32))
	u.rates = c.apply(&backward.Commit{}, u.rates, checked)
	for _, p := range parameters {
		if u.suitsOnePass(p) {
			u.inOnePass(p, factor)
			continue
		}
		if factor != nil {
			p.gradient = p.mul(p.gradient, p.cast(factor, p.value.Info.DType))
		}
		if u.optimizer.Algorithm == sgd {
			u.descend(p)
		} else {
			u.adapt(p)
		}
	}
}

// measure returns what the gradients are to be multiplied by, or nil, and what must be finite for the step to go on.
func (u *update) measure(parameters []*parameter, loss, scale *ir.Value) (factor, checked *ir.Value) {
	if !u.program.isScaled && u.optimizer.ClipNorm == 0 {
		return nil, loss
	}
	squares := u.number(loss, 0)
	for _, p := range parameters {
		squares = p.add(squares, p.squaredNorm())
	}
	one := u.number(loss, 1)
	factor, checked = u.div(one, scale), loss
	norm := u.mul(u.of(pointwise.Sqrt, squares), factor)
	if u.program.isScaled {
		isFinite := u.of(pointwise.Less, norm, u.number(norm, math.Inf(1)))
		u.program.overflowed = u.output(u.of(pointwise.Not, isFinite))
		if u.applies != nil {
			isFinite = u.of(pointwise.And, u.applies, isFinite)
		}
		u.applies = isFinite
	} else {
		checked = u.add(loss, norm)
	}
	if u.optimizer.ClipNorm > 0 {
		const margin = 1e-6 // PyTorch's
		clip := u.div(u.rate(u.builder, clipNorm, tensor.Float32), u.add(norm, u.number(norm, margin)))
		factor = u.mul(factor, u.of(pointwise.Min, clip, one))
	}
	return factor, checked
}

func (u *update) rate(b builder, r rate, dtype tensor.DType) *ir.Value {
	return b.cast(b.apply(&ops.Gather{}, u.rates, b.g.Constant("rate", tensor.Scalar(int64(r)))), dtype)
}

func (u *update) flag(b builder, r rate) *ir.Value { return u.rate(b, r, tensor.Bool) }

// times multiplies a value of a parameter's by one of the rates.
func (u *update) times(p *parameter, x *ir.Value, r rate) *ir.Value {
	return p.mul(x, u.rate(p.builder, r, p.value.Info.DType))
}

func (u *update) newState(p *parameter, name string) *ir.Value {
	return u.g.AddInput(p.Name+"/"+name, p.value.Info.Type())
}

// newMoment adds state that checkpoints hold.
func (u *update) newMoment(p *parameter, name string) *ir.Value {
	m := u.newState(p, name)
	u.program.moments[p.Name+"/"+name] = m.Name
	return m
}

// moment adds state that moves towards a value, and returns what it becomes.
func (u *update) moment(p *parameter, name string, keep, take rate, towards *ir.Value) *ir.Value {
	m := u.newMoment(p, name)
	return u.set(p, m, p.add(u.times(p, m, keep), u.times(p, towards, take)))
}

// set gives state its next value, unless the run changes nothing.
func (u *update) set(p *parameter, state, next *ir.Value) *ir.Value {
	if u.applies != nil {
		next = p.where(p.of(pointwise.Not, u.applies), state, next)
	}
	u.tie(state, next)
	return next
}

func (u *update) decays(p *parameter) bool {
	return !slices.ContainsFunc(u.optimizer.NoDecay, p.matches)
}

// decayed adds a weight's decay to its gradient, or to its change.
func (u *update) decayed(p *parameter, x *ir.Value) *ir.Value {
	if !u.decays(p) {
		return x
	}
	// A sum would be fused into the product that gives the gradient, and the decay would then need a pass and a buffer of its own.
	return p.sub(x, u.times(p, p.value, minusDecay))
}

// descend is SGD.
func (u *update) descend(p *parameter) {
	direction := u.decayed(p, p.gradient)
	if u.optimizer.Momentum > 0 {
		velocity := u.moment(p, "velocity", keep1, take1, direction)
		if u.optimizer.Nesterov {
			velocity = p.add(direction, u.times(p, velocity, keep1))
		}
		direction = velocity
	}
	u.set(p, p.value, p.sub(p.value, u.times(p, direction, stepSize)))
}

// adapt is Adam, AdamW and LAMB.
func (u *update) adapt(p *parameter) {
	gradient, weight := p.gradient, p.value
	if u.optimizer.Algorithm == adam {
		gradient = u.decayed(p, gradient)
	}
	mean := u.moment(p, "mean", keep1, take1, gradient)
	square := u.moment(p, "square", keep2, take2, p.mul(gradient, gradient))
	spread := p.add(p.of(pointwise.Sqrt, square), u.rate(p.builder, epsilon, weight.Info.DType))
	direction := p.div(mean, spread)
	switch {
	case u.optimizer.Algorithm == lamb:
		direction = u.decayed(p, u.times(p, direction, unbias))
		direction = p.mul(direction, p.trust(direction))
	case u.optimizer.Algorithm == adamW && u.decays(p):
		weight = u.times(p, weight, shrink)
	}
	u.set(p, p.value, p.sub(weight, u.times(p, direction, stepSize)))
}

// trust is the norm of a weight over that of its change, or 1 if either is 0.
func (p *parameter) trust(direction *ir.Value) *ir.Value {
	weight, change, zero := p.sumOfSquares(p.value), p.sumOfSquares(direction), p.number(p.value, 0)
	hasNorms := p.of(pointwise.Greater, p.of(pointwise.Min, weight, change), zero)
	return p.where(hasNorms, p.of(pointwise.Sqrt, p.div(weight, change)), p.number(p.value, 1))
}
