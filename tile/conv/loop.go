package conv

import (
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/dynamic"
)

// stepAxis is the axis of a stack along which a loop slices it, and layerAxis is that of its vectors.
var stepAxis, layerAxis = []int{0}, []int{1}

// mustSucceed is for calls whose arguments this package made itself.
func mustSucceed(err error) {
	if err != nil {
		panic(err)
	}
}

// loop runs a serial split. Each step slices its channels from the operands,
// convolves them, and adds the result to the sums or puts it in its place.
func (j *job) loop(g *tile.Graph) {
	if j.serialLoop == inLoop {
		j.loopOverInputs(g)
	} else {
		j.loopOverOutputs(g)
	}
}

// repeat adds a loop whose body is given the number of the step.
func (j *job) repeat(g *tile.Graph, body func(index *tile.Tensor)) {
	index := g.Variable("step", tensor.Uint32, 1)
	g.Map(index, j.start)
	zero(g, index)
	g.Repeat(j.steps, func() {
		body(index)
		g.Pointwise(tile.Work{Name: "next step", CyclesPerItem: 1, Run: func(o []tile.Operand) error {
			tile.Elements[uint32](&o[0])[0]++
			return nil
		}}, tile.InOut(index))
	})
}

// zero clears a tensor that fills its variables.
func zero(g *tile.Graph, t *tile.Tensor) {
	g.Pointwise(tile.Work{
		Name: "clear", CyclesPerItem: float64(t.DType().Size()) / float64(g.Target().VectorBytes),
		Run: func(o []tile.Operand) error {
			clear(o[0].Data)
			return nil
		},
	}, tile.Out(t))
}

// sliceable returns an operand as a stack whose slices need no exchange, rearranging it if it must.
func (l *layout) sliceable(g *tile.Graph, whole *tile.Tensor) *tile.Tensor {
	stack := l.stack(g, whole)
	own := l.createStack(g, "sliceable", stack.DType(), stack.Dim(0))
	if l.isEven() {
		if vectors := l.vectors(stack); vectors != nil && vectors.SameLayout(l.vectors(own)) {
			return stack
		}
	} else if stack.SameLayout(own) || l.holds(stack) {
		return stack
	}
	return copied(g, own, stack)
}

// slice takes a stack that is laid out as those of createStack are.
func (l *layout) slice(g *tile.Graph, stack, index *tile.Tensor) *tile.Tensor {
	slice := l.createStack(g, "slice", stack.DType(), 1)
	if l.isEven() {
		mustSucceed(dynamic.SliceInto(g, l.vectors(slice), l.vectors(stack), index, layerAxis))
	} else {
		mustSucceed(dynamic.SliceInto(g, slice, stack, index, stepAxis))
	}
	return slice.Squeeze(0).WithMetadata(stack.Metadata())
}

// sliceBoth takes the input and the weights of a step. Even layouts are sliced as one, which sends the index once.
func sliceBoth(g *tile.Graph, layouts [2]layout, stacks [2]*tile.Tensor, index *tile.Tensor) (in, weights *tile.Tensor) {
	if !layouts[0].isEven() || !layouts[1].isEven() {
		return layouts[0].slice(g, stacks[0], index), layouts[1].slice(g, stacks[1], index)
	}
	var results, to, from [2]*tile.Tensor
	for i, l := range layouts {
		slice := l.createStack(g, "slice", stacks[i].DType(), 1)
		results[i], to[i], from[i] = slice.Squeeze(0).WithMetadata(stacks[i].Metadata()), l.vectors(slice), l.vectors(stacks[i])
	}
	mustSucceed(dynamic.SliceInto(g, tile.Concat(0, to[:]...), tile.Concat(0, from[:]...), index, layerAxis))
	return results[0], results[1]
}

// loopOverInputs has each tile keep its own sums through all the steps, so those of different tiles are added up only once.
func (j *job) loopOverInputs(g *tile.Graph) {
	in, weights, out := j.inputLayout(), j.weightsLayout(), j.outputLayout()
	stacks := [2]*tile.Tensor{in.sliceable(g, j.operands.in), weights.sliceable(g, j.weights)}
	hasPartials := j.counts.depth() > 1
	if hasPartials {
		j.terms = j.layPartials(g)
	} else {
		j.output = out.create(g, "sums", j.out)
		j.terms = j.output.Unsqueeze(0)
	}
	zero(g, j.terms)
	j.repeat(g, func(index *tile.Tensor) {
		o := operands{Epilogue: epilogue.Identity}
		o.in, o.weights = sliceBoth(g, [2]layout{in, weights}, stacks, index)
		o.Accumulates = true
		convolutionPhase.add(g, &job{tiling: j.tiling, operands: o, output: j.output, terms: j.terms})
	})
	if hasPartials || j.result != j.out {
		j.output = out.create(g, "output", j.result)
	}
	if hasPartials {
		firstReductionPhase.add(g, j)
		reductionPhase.add(g, j)
	} else if j.result != j.out || !j.IsIdentity() {
		tailPhase.add(g, j)
	}
}

func (j *job) loopOverOutputs(g *tile.Graph) {
	weights, out := j.weightsLayout(), j.outputLayout()
	weightsStack, results := weights.sliceable(g, j.weights), out.createStack(g, "output", j.out, j.steps)
	if j.Residual != nil {
		g.Copy(results, out.stack(g, j.Residual))
	}
	var biases *tile.Tensor
	if j.Bias != nil && !j.BiasByRow {
		biases = g.Reshape(j.Bias, j.sizes[groupLoop], j.steps, j.sizes[outLoop]).MoveDim(1, 0)
	}
	j.repeat(g, func(index *tile.Tensor) {
		step := &job{tiling: j.tiling, operands: operands{in: j.operands.in, weights: weights.slice(g, weightsStack, index), Epilogue: j.Epilogue}}
		if biases != nil {
			bias, err := dynamic.Slice(g, biases, index, stepAxis, []int{1})
			mustSucceed(err)
			step.Bias = bias.Squeeze(0)
		}
		if j.Residual != nil {
			step.Residual = out.slice(g, results, index)
			step.output = step.OverwriteResidual()
		}
		runTogether(g, step)
		mustSucceed(dynamic.Update(g, results, index, step.output.Unsqueeze(0), stepAxis))
	})
	j.output = out.unstack(g, results)
}
