package train

import (
	"slices"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// On the host an update waits for memory. So the usual ones are a single op, which reads a weight and its
// moments once, where the elementwise nodes of update.go would take a pass for each.

// onePass is SGD with momentum, Adam or AdamW in float32. Its outputs are the new weight and moments.
// The moments must be state that nothing else reads, since they are overwritten without the passes knowing.
type onePass struct {
	Algorithm string
	Decays    bool
}

// The inputs of a onePass. The factor of the gradient may be omitted, and so may the flag that says whether the run applies.
const (
	weightInput = iota
	firstMomentInput
	secondMomentInput
	gradientInput
	ratesInput
	factorInput
	appliesInput
	onePassInputs
)

func init() {
	opx.Register(new(onePass).Type(), func(op ir.Op) opx.Opx { return &onePassOpx{op: op.(*onePass)} })
}

func (*onePass) Type() ir.OpType { return ir.OpType{Domain: opdef.Internal, Name: "Update"} }

// InPlacePriority implements [ir.InPlacer].
func (*onePass) InPlacePriority(input int) float64 {
	if input == weightInput {
		return 3
	}
	return 0
}

func (*onePass) Infer(c *ir.Inference) error {
	for i := range c.Out {
		c.Set(i, c.In[i].Type())
	}
	return nil
}

func (u *update) suitsOnePass(p *parameter) bool {
	o := u.optimizer
	isUsual := o.Algorithm == adam || o.Algorithm == adamW || o.Algorithm == sgd && o.Momentum > 0 && !o.Nesterov
	return isUsual && u.device.Target.IsHost() && p.value.Info.DType == tensor.Float32
}

func (u *update) inOnePass(p *parameter, factor *ir.Value) {
	inputs := make([]*ir.Value, onePassInputs)
	inputs[weightInput], inputs[gradientInput] = p.value, p.gradient
	inputs[ratesInput], inputs[factorInput], inputs[appliesInput] = u.rates, factor, u.applies
	outputs := []string{p.name + ".weight", p.name + ".mean"}
	if u.optimizer.Algorithm == sgd {
		inputs[firstMomentInput] = u.newMoment(p, "velocity")
	} else {
		inputs[firstMomentInput], inputs[secondMomentInput] = u.newMoment(p, "mean"), u.newMoment(p, "square")
		outputs = append(outputs, p.name+".square")
	}
	for i, next := range p.applyN(&onePass{u.optimizer.Algorithm, u.decays(p)}, inputs, outputs...) {
		u.tie(inputs[i], next)
	}
}

type onePassOpx struct {
	opx.Base
	op *onePass
}

// CreatorType lets the moments follow the weight's layout.
func (*onePassOpx) CreatorType(_ *opx.Context, input int) opx.CreatorType {
	if input < gradientInput {
		return opx.CanUnwind
	}
	return opx.Deadend
}

const (
	// updateChunk is short, so that the prefetcher follows all the operands at once.
	updateChunk = 256
	// updateCycles is for one element.
	updateCycles = 3
)

func (x *onePassOpx) Grow(c *opx.Context) error {
	weight := c.InPlace(weightInput)
	if weight == nil {
		weight = c.Graph.Duplicate("weight", c.In(weightInput))
	}
	c.SetOut(weightInput, weight)
	connections := []tile.Connection{tile.InOut(weight), tile.In(nil), tile.In(nil), tile.In(laidLike(c.Graph, weight, c.In(gradientInput)))}
	for i := firstMomentInput; i < len(c.OutInfo); i++ {
		c.SetOut(i, laidLike(c.Graph, weight, c.In(i)))
		connections[i] = tile.InOut(c.Out[i])
	}
	for i := ratesInput; i < onePassInputs; i++ {
		connections = append(connections, tile.In(c.In(i)).Whole())
	}
	scratch := tile.Scratch(updateChunk * tensor.Float32.Size())
	c.Graph.Pointwise(tile.Work{Name: "update", CyclesPerItem: updateCycles, Run: x.op.run}, append(connections, scratch)...)
	return nil
}

// laidLike returns t, or a copy if its elements lie in another order than the weight's.
func laidLike(g *tile.Graph, weight, t *tile.Tensor) *tile.Tensor {
	differs := func(b tile.Block) bool { return !slices.Equal(b.Views[0].Strides, b.Views[1].Strides) }
	if !slices.ContainsFunc(g.Zip(weight, t), differs) {
		return t
	}
	clone := g.Clone("operand", t.DType(), weight)
	g.Copy(clone, t)
	return clone
}

func (op *onePass) run(o []tile.Operand) error {
	if applies := o[appliesInput].Data; len(applies) > 0 && applies[0] == 0 {
		return nil
	}
	u := chunkUpdate{onePass: op, factor: tile.Elements[float32](&o[factorInput]), scratch: tile.Elements[float32](&o[onePassInputs])}
	for i, r := range tile.Elements[float64](&o[ratesInput])[:rates] {
		u.rates[i] = float32(r)
	}
	arrays, run := o[:ratesInput], adjacent(o[:ratesInput])
	for first := 0; first < o[weightInput].Len(); first += run {
		var rows [ratesInput][]float32
		for i := range arrays {
			rows[i] = elementsFrom(&arrays[i], first)
		}
		for begin := 0; begin < run; begin += updateChunk {
			u.apply(&rows, begin, min(begin+updateChunk, run))
		}
	}
	return nil
}

// adjacent returns how many elements at a time lie side by side in all of some operands of one shape.
func adjacent(operands []tile.Operand) int {
	last := len(operands[0].Shape) - 1
	for i := range operands {
		if o := &operands[i]; len(o.Data) > 0 && o.Strides[last] != 1 {
			return 1
		}
	}
	return operands[0].Shape[last]
}

// elementsFrom starts at a position in row-major order. It is nil for an operand that is omitted.
func elementsFrom(o *tile.Operand, position int) []float32 {
	if len(o.Data) == 0 {
		return nil
	}
	offset := 0
	for d, size := range slices.Backward(o.Shape) {
		offset += position % size * o.Strides[d]
		position /= size
	}
	return tile.Elements[float32](o)[offset:]
}

type chunkUpdate struct {
	*onePass
	rates           [rates]float32
	factor, scratch []float32
}

func (u *chunkUpdate) apply(rows *[ratesInput][]float32, begin, end int) {
	r, t := &u.rates, u.scratch[:end-begin]
	weight, mean, gradient := rows[weightInput][begin:end], rows[firstMomentInput][begin:end], rows[gradientInput][begin:end]
	decays := u.Decays && r[minusDecay] != 0
	if len(u.factor) > 0 {
		kernel.Mul(t, gradient, u.factor[:1])
		gradient = t
	}
	if decays && u.Algorithm != adamW {
		copy(t, gradient)
		kernel.Axpy(t, weight, -r[minusDecay])
		gradient = t
	}
	kernel.Mul(mean, mean, r[keep1:][:1])
	kernel.Axpy(mean, gradient, r[take1])
	if u.Algorithm == sgd {
		kernel.Axpy(weight, mean, -r[stepSize])
		return
	}
	square := rows[secondMomentInput][begin:end]
	kernel.Mul(t, gradient, gradient)
	kernel.Mul(square, square, r[keep2:][:1])
	kernel.Axpy(square, t, r[take2])
	kernel.Sqrt.Apply(t, square)
	kernel.Add(t, t, r[epsilon:][:1])
	kernel.Div(t, mean, t)
	if decays && u.Algorithm == adamW {
		kernel.Mul(weight, weight, r[shrink:][:1])
	}
	kernel.Axpy(weight, t, -r[stepSize])
}
