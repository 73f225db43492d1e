package train

import (
	"context"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/passes"
	"github.com/inlay/inlay/tensor"
)

// A purpose is what a program does with the model.
type purpose int

const (
	// stepping keeps the variables as state. The others are given them as inputs.
	stepping purpose = iota
	differentiating
	evaluating
	predicting
	purposes
)

// A program is the model compiled for one purpose, with the names of the inputs and outputs that were added to it.
type program struct {
	*inlay.Session
	// variables has the input for each initializer that training changes.
	variables map[string]string
	// moments has the inputs of the optimizer's state, each under its weight's name and its own.
	moments map[string]string
	// gradients has an output for each trained tensor that has one, and predictions one for each of the model's.
	gradients, predictions map[string]string

	labels, shares, seed, scale, rates string
	loss, accuracy, overflowed         string
	trains, isScaled                   bool
	// optimizer is the one that settled the form of the update.
	optimizer Optimizer
}

func (s *Session) programFor(ctx context.Context, p purpose) (*program, error) {
	if s.programs[p] != nil {
		return s.programs[p], nil
	}
	c := &construction{Session: s, ctx: ctx, purpose: p}
	c.program = &program{variables: map[string]string{}, moments: map[string]string{}, gradients: map[string]string{}, predictions: map[string]string{}}
	var err error
	if c.program.Session, err = inlay.OpenGraph(c.build, append(slices.Clip(s.device), inlay.WithContext(ctx))...); err != nil {
		return nil, err
	}
	s.programs[p] = c.program
	return c.program, nil
}

// A construction is a program's graph in the making.
type construction struct {
	*Session
	builder
	ctx     context.Context
	purpose purpose
	program *program
	device  *devicex.Options
	// inputs has that of each variable.
	inputs map[string]*ir.Value
	// updated lists the statistics whose new values follow the first of the graph's outputs.
	updated []string
	// ratios has that of each Dropout that is on in training.
	ratios map[*ir.Node]float64
}

func (c *construction) build(device *devicex.Options) (*ir.Graph, error) {
	if device.MicroBatches > 1 {
		return nil, errors.New("training is sharded or replicated, but not pipelined: Accumulate cuts a batch into runs")
	}
	if c.purpose != stepping {
		device.Target.Replicas = 1
	}
	c.device, device.PerReplica = device, device.Target.ReplicaCount() > 1
	if err := c.importModel(); err != nil {
		return nil, err
	}
	if c.purpose == predicting {
		model := c.g.Outputs
		c.g.Outputs = nil
		for i, p := range c.model.Outputs {
			c.program.predictions[p.Name] = c.output(model[i])
		}
		return c.g, *c.err
	}
	c.g.Outputs[0] = c.scoresOf(c.g.Outputs[0])
	c.program.trains = c.purpose != evaluating
	if c.program.trains {
		c.setTrainingMode()
	}
	if err := c.simplify(); err != nil {
		return nil, err
	}
	c.addLoss()
	if c.purpose == evaluating || *c.err != nil {
		return c.g, *c.err
	}
	if err := c.addBackward(); err != nil {
		return nil, err
	}
	return c.g, *c.err
}

func (c *construction) importModel() error {
	options := onnx.GraphOptions{Variables: c.variables()}
	if c.purpose != predicting {
		options.Outputs = []string{c.options.Output}
	}
	g, err := c.model.Graph(c.ctx, options)
	if err != nil {
		return err
	}
	c.builder, c.inputs = builder{g: g, name: "loss", err: new(error)}, map[string]*ir.Value{}
	forward := g.Nodes
	g.Nodes = nil
	for i := len(c.model.Inputs); i < len(g.Inputs); i++ {
		name := g.Inputs[i].Name
		g.Inputs[i] = c.widened(g.Inputs[i])
		c.inputs[name], c.program.variables[name] = g.Inputs[i], g.Inputs[i].Name
	}
	g.Nodes = append(g.Nodes, forward...)
	c.setInferenceMode()
	return nil
}

// masterType is the type in which a variable is kept. Floats of 16 bits would lose small updates.
func masterType(dtype tensor.DType) tensor.DType { return expr.WorkingType(dtype) }

func master(stored *tensor.Tensor) *tensor.Tensor {
	if masterType(stored.DType()) == stored.DType() {
		return stored
	}
	wide, _ := elementwise.Convert(stored, masterType(stored.DType()), expr.Rounding{}) // every float widens
	return wide
}

// widened returns an input of the master type, from which the variable is then cast.
func (c *construction) widened(v *ir.Value) *ir.Value {
	if masterType(v.Info.DType) == v.Info.DType {
		return v
	}
	wide := c.g.NewValue(v.Name+"/master", ir.TensorInfo(masterType(v.Info.DType), v.Info.Shape))
	v.Producer = c.at(v.Name, nil).cast(wide, v.Info.DType).Producer
	v.Producer.Outputs[0] = v
	return wide
}

// simplify runs the passes that must come before the backward pass, and leaves the device those that come after.
func (c *construction) simplify() error {
	if *c.err != nil {
		return *c.err
	}
	first := *c.device
	first.Passes.Last, first.Passes.Dump = "merge", nil
	if first.Float16 {
		first.Passes.Last = "float16"
		first.Passes.Disable = append(slices.Clip(first.Passes.Disable), "loops", "pack", "widen", "fuse", "narrow")
	}
	if err := devicex.Rewrite(c.ctx, c.g, first); err != nil {
		return err
	}
	c.device.Float16, c.device.Place = false, nil
	c.device.Passes.Disable = slices.DeleteFunc(slices.Clone(c.device.Passes.Disable), func(pass string) bool { return pass == "float16" || pass == "place" })
	c.device.Passes.Disable = append(c.device.Passes.Disable, "capacity")
	// A node's gradient and its weights' updates take its place, and so stay on the chip that is chosen for it.
	for _, n := range c.g.Nodes {
		if n.Place == nil {
			n.Place = &ir.Place{Chip: ir.Unplaced, Stage: ir.Unplaced}
		}
	}
	return nil
}

// addBackward takes a graph whose outputs are the new statistics and then the loss.
func (c *construction) addBackward() error {
	var trained []Weight
	derivative := passes.Derivative{Of: len(c.updated), Recompute: c.options.Recompute}
	for _, w := range c.weights {
		if w.Trained {
			trained, derivative.For = append(trained, w), append(derivative.For, c.inputs[w.Name])
		}
	}
	c.program.isScaled = c.options.LossScale > 0 || computesInFloat16(c.g)
	derivative.Seed = c.g.AddInput("loss scale", ir.TensorInfo(c.g.Outputs[derivative.Of].Info.DType, ir.Shape{}))
	c.program.scale = derivative.Seed.Name
	places := placesOf(c.g, derivative.For)
	gradients, err := passes.Differentiate(c.ctx, c.g, derivative)
	if err != nil {
		return err
	}
	statistics, loss := c.g.Outputs[:derivative.Of], c.overReplicas(c.builder, c.g.Outputs[derivative.Of])
	c.g.Outputs = nil
	c.program.loss = c.output(loss)
	for i, name := range c.updated {
		c.tie(c.inputs[name], statistics[i])
	}
	var parameters []*parameter
	for i, w := range trained {
		if gradients[i] == nil && c.purpose == stepping {
			c.warn("no gradient reaches %q, so it stays as it is", w.Name)
			c.tie(c.inputs[w.Name], c.inputs[w.Name])
		} else if gradients[i] != nil {
			p := &parameter{Weight: w, builder: c.at(w.Name+"/update", places[i]), value: c.inputs[w.Name], gradient: gradients[i]}
			p.keepCopiesEqual(c.repeats[w.Name])
			p.keepPattern(c.stored[w.Name], c.device.Opx.Sparse)
			parameters = append(parameters, p)
		}
	}
	if len(parameters) == 0 {
		return errors.Errorf("no gradient reaches any trained tensor from %q", c.options.Output)
	}
	if c.purpose == stepping {
		c.addUpdate(parameters, loss, derivative.Seed)
		return nil
	}
	for _, p := range parameters {
		c.program.gradients[p.Name] = p.output(p.div(p.gradient, p.cast(derivative.Seed, p.value.Info.DType)))
	}
	return nil
}

func computesInFloat16(g *ir.Graph) bool {
	return slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool {
		return slices.ContainsFunc(n.Outputs, func(v *ir.Value) bool { return v != nil && v.Info.DType == tensor.Float16 })
	})
}

// placesOf returns the place of the first node that reads each of some values.
func placesOf(g *ir.Graph, values []*ir.Value) []*ir.Place {
	first := map[*ir.Value]*ir.Place{}
	for _, n := range slices.Backward(g.Nodes) {
		for _, v := range n.Inputs {
			first[v] = n.Place
		}
	}
	places := make([]*ir.Place, len(values))
	for i, v := range values {
		places[i] = first[v]
	}
	return places
}

// tie makes a value the next of an input.
func (c *construction) tie(input, next *ir.Value) {
	b := c.builder
	if next.Producer != nil {
		b = b.at(next.Producer.Name, next.Producer.Place)
	}
	b.output(next)
	c.device.Ties = append(c.device.Ties, devicex.Tie{Input: slices.Index(c.g.Inputs, input), Output: len(c.g.Outputs) - 1})
}

func (c *construction) overReplicas(b builder, x *ir.Value) *ir.Value {
	if !c.device.PerReplica {
		return x
	}
	return b.apply(&backward.AllReduce{}, x)
}
