package train

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// This file has the operators that work otherwise in training: Dropout and batch norm.

// The inputs of a BatchNormalization that hold its statistics.
const (
	meanInput     = 3
	varianceInput = 4
)

// findStatistics names the stored means and variances of the batch norms on which the output depends.
func findStatistics(g *ir.Graph, stored map[string]*ir.Value) (names []string, err error) {
	for _, n := range ancestors(g) {
		if _, isNorm := n.Op.(*ops.BatchNormalization); !isNorm {
			continue
		}
		for _, v := range n.Inputs[meanInput:] {
			if stored[v.Name] != v || slices.Contains(names, v.Name) {
				return nil, n.Blame(errors.Errorf("its statistic %q is not an initializer of its own, so it cannot be updated", v.Name))
			}
			names = append(names, v.Name)
		}
	}
	if names == nil {
		return nil, errors.New("batch statistics are asked for, but the model has no batch norm: its exporter may have folded them into the convolutions")
	}
	return names, nil
}

// ancestors lists the nodes on which the first output depends, in order.
func ancestors(g *ir.Graph) []*ir.Node {
	needed := map[*ir.Node]bool{g.Outputs[0].Producer: true}
	for _, n := range slices.Backward(g.Nodes) {
		for _, v := range n.Inputs {
			if v != nil && needed[n] {
				needed[v.Producer] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(g.Nodes), func(n *ir.Node) bool { return !needed[n] })
}

// setInferenceMode turns both off, whatever the file says. It notes the ratio of each Dropout that was on.
func (c *construction) setInferenceMode() {
	c.ratios = map[*ir.Node]float64{}
	for _, n := range c.g.Nodes {
		switch op := n.Op.(type) {
		case *ops.BatchNormalization:
			if op.Training && !c.readsRunningStatistics(n) {
				n.Op, n.Outputs = &ops.BatchNormalization{Epsilon: op.Epsilon, Momentum: op.Momentum}, n.Outputs[:1]
			}
		case *ops.Dropout:
			if ratio, isKnown := dropoutRatio(n); isKnown {
				c.ratios[n] = ratio
				n.Op, n.Inputs = &ops.Dropout{}, n.Inputs[:1]
			}
		}
	}
}

// dropoutRatio is known for a Dropout whose ratio and training_mode are constants. It is 0 if that mode is off.
func dropoutRatio(n *ir.Node) (ratio float64, isKnown bool) {
	op, isDropout := n.Op.(*ops.Dropout)
	isUnknown := func(v *ir.Value) bool { return v != nil && v.Info.Const == nil }
	if !isDropout || !op.MayTrain || slices.ContainsFunc(n.Inputs[1:], isUnknown) {
		return 0, false
	}
	infos := []*ir.Info{n.Inputs[0].Info, nil, n.Inputs[2].Info}
	if given := n.Inputs[1]; given != nil {
		infos[1] = given.Info
	}
	return op.Ratio(infos), true
}

// readsRunningStatistics reports whether the graph needs the further outputs of a batch norm.
func (c *construction) readsRunningStatistics(norm *ir.Node) bool {
	isRunning := func(v *ir.Value) bool { return v != nil && slices.Contains(norm.Outputs[1:], v) }
	return slices.ContainsFunc(c.g.Outputs, isRunning) ||
		slices.ContainsFunc(c.g.Nodes, func(n *ir.Node) bool { return slices.ContainsFunc(n.Inputs, isRunning) })
}

// setTrainingMode turns on the Dropouts that the file has on, and if it is asked for the batch norms.
func (c *construction) setTrainingMode() {
	seed := c.g.AddInput("seed", ir.TensorInfo(tensor.Uint64, ir.Shape{}))
	c.program.seed = seed.Name
	forward := ancestors(c.g)
	c.g.Nodes = nil
	for position, n := range forward {
		b := c.at(n.Name, n.Place)
		norm, isNorm := n.Op.(*ops.BatchNormalization)
		switch {
		case c.ratios[n] > 0:
			b.dropOut(n, &backward.Mask{Ratio: c.ratios[n], Stream: position}, seed)
		case isNorm && c.options.BatchStatistics:
			c.useBatchStatistics(b, n, norm)
		default:
			c.g.Nodes = append(c.g.Nodes, n)
		}
	}
}

// dropOut stands in for a Dropout, with a mask that can be drawn again.
func (b builder) dropOut(n *ir.Node, mask *backward.Mask, seed *ir.Value) {
	x := n.Inputs[0]
	kept := b.apply(mask, b.shapeOf(x), seed)
	results := []*ir.Value{b.where(kept, b.mul(x, b.number(x, 1/(1-mask.Ratio))), b.number(x, 0)), kept}
	for i, v := range n.Outputs {
		if v != nil {
			v.Producer = b.apply(&ops.Identity{}, results[i]).Producer
			v.Producer.Outputs[0] = v
		}
	}
}

// useBatchStatistics follows PyTorch, whose running variance is unbiased where ONNX's is not.
func (c *construction) useBatchStatistics(b builder, n *ir.Node, op *ops.BatchNormalization) {
	x, mean, variance := n.Inputs[0], n.Inputs[meanInput], n.Inputs[varianceInput]
	norm, err := c.g.NewNode(n.Name, &ops.BatchNormalization{Epsilon: op.Epsilon, Momentum: op.Momentum, Training: true}, n.Inputs, "y", n.Name+".mean", n.Name+".variance")
	*c.err = cmp.Or(*c.err, err)
	norm.Place, norm.Outputs[0], n.Outputs[0].Producer = n.Place, n.Outputs[0], norm
	c.g.Nodes = append(c.g.Nodes, norm)
	if c.purpose != stepping {
		return
	}
	wide := masterType(variance.Info.DType)
	kept := b.cast(variance, wide)
	kept = b.mul(kept, b.number(kept, float64(op.Momentum)))
	count := b.cast(b.div(b.apply(&ops.Size{}, x), b.apply(&ops.Size{}, variance)), wide)
	one := b.number(count, 1)
	correction := b.div(count, b.of(pointwise.Max, b.sub(count, one), one))
	added := b.sub(b.cast(norm.Outputs[2], wide), kept)
	c.g.Outputs = append(c.g.Outputs, b.cast(norm.Outputs[1], wide), b.add(kept, b.mul(added, correction)))
	c.updated = append(c.updated, mean.Name, variance.Name)
}
