package modeltest

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// ErrUnsuitable says that finite differences can tell nothing from a node's inputs.
var ErrUnsuitable = errors.New("finite differences need floats of 16 bits or more, in and out, outputs that are finite, repeatable and not all empty, and gradients within range")

// tolerances has one for each type in which a gradient is checked.
var tolerances = map[tensor.DType]float64{tensor.Float64: 1e-4, tensor.Float32: 2e-4, tensor.Float16: 1e-2, tensor.BFloat16: 8e-2}

// float32Differences is the least tolerance for an operator that does not take float64.
const float32Differences = 2e-3

// A gradientCheck is a node whose floats have been nudged off any kink or tie.
type gradientCheck struct {
	Node
	t *testing.T
	// varied lists the floats that are data, and settings the inputs whose contents shapes depend on.
	varied, settings []int
	seeds            [][]float64
	differences      map[int][]difference
	tolerance        float64
}

// CheckGradient compares the node's gradients with finite differences, which are taken in float64 if the
// operator allows. It returns [ErrUnsuitable], a [Refusal], or what does not agree.
func (n Node) CheckGradient(t *testing.T) error {
	c := &gradientCheck{Node: n, t: t, differences: map[int][]difference{}}
	r := rand.New(rand.NewPCG(1, 2))
	if err := c.chooseInputs(r); err != nil {
		return err
	}
	if err := c.chooseSeeds(); err != nil {
		return err
	}
	host, tiles := tile.Host(2), tiletest.Device(7)
	plain := Pass{Target: host, Wanted: c.varied, Constant: c.settings, Seeds: c.seeds, Disable: []string{"shapes"}}
	if _, err := c.Gradients(t, plain); err != nil {
		return err // before the differences, which take longer
	}
	wide, err := c.takeDifferences(r)
	if err != nil {
		return err
	}
	for _, target := range []tile.Target{host, tiles} {
		plain.Target = target
		symbolic := Pass{Target: target, Wanted: c.varied, Constant: c.settings, Symbolic: c.varied[:1], Seeds: c.seeds}
		if err := cmp.Or(c.compare("as they are", c.Node, plain), c.compare("of symbolic sizes, in the widest type", wide, symbolic)); err != nil {
			return err
		}
	}
	if err := cmp.Or(c.compareParts(host, tiles), c.compareUnknown(host)); err != nil {
		return err
	}
	if len(slices.Concat(c.seeds...)) == 0 {
		return ErrUnsuitable // the gradients are zeros, as they must be, but that shows too little
	}
	return nil
}

func (c *gradientCheck) chooseInputs(r *rand.Rand) error {
	g, _, err := c.graph(c.t, nil, nil)
	if err != nil {
		return err
	}
	c.In = slices.Clone(c.In)
	needed := neededInputs(g)
	for i, v := range c.In {
		x := asFloats(v)
		switch {
		case needed[fedName(i)]:
			c.settings = append(c.settings, i)
		case x != nil && tolerances[x.DType()] == 0:
			return ErrUnsuitable
		case x != nil:
			c.varied, c.In[i] = append(c.varied, i), nudged(x, r)
			c.tolerance = max(c.tolerance, tolerances[x.DType()])
		}
	}
	if len(c.varied) == 0 {
		return ErrUnsuitable
	}
	return nil
}

// neededInputs names the values whose contents a node's Infer asks for.
func neededInputs(g *ir.Graph) map[string]bool {
	needed := map[string]bool{}
	for _, n := range g.Nodes {
		infos := make([]*ir.Info, len(n.Inputs))
		for i, v := range n.Inputs {
			if v != nil {
				infos[i] = v.Info
			}
		}
		_, needs, _ := ir.Infer(n.Op, infos, len(n.Outputs)) // the loader has inferred it
		for _, i := range needs {
			needed[n.Inputs[i].Name] = true
		}
	}
	return needed
}

// nudged moves each element a little, and away from zero, so that it keeps its sign.
func nudged(x *tensor.Tensor, r *rand.Rand) *tensor.Tensor {
	elements := slices.Clone(x.Float64s())
	for i, e := range elements {
		elements[i] += math.Copysign(0.01+0.04*r.Float64(), e)
	}
	return like(x, elements)
}

func (c *gradientCheck) chooseSeeds() error {
	f, err := c.compile(c.t, c.varied)
	if err != nil {
		return err
	}
	outputs, err := f.run(nil, nil)
	again, _ := f.run(nil, nil)
	if err != nil {
		return errors.WithMessage(ErrUnsuitable, err.Error())
	}
	c.seeds = make([][]float64, len(outputs))
	for k, y := range outputs {
		if y == nil {
			continue
		}
		if tolerances[y.DType()] == 0 || !allFinite(y.Float64s()) || !slices.Equal(y.Bytes(), again[k].Bytes()) {
			return ErrUnsuitable
		}
		// Every type holds these exactly. An empty output has a seed too, which is not nil.
		c.seeds[k] = append([]float64{}, tensortest.Random(uint64(k), tensor.BFloat16, y.Len()).Float64s()...)
		c.tolerance = max(c.tolerance, tolerances[y.DType()])
	}
	if len(seeded(c.seeds)) == 0 {
		return ErrUnsuitable
	}
	return nil
}

func seeded(seeds [][]float64) (outputs []int) {
	for k, seed := range seeds {
		if seed != nil {
			outputs = append(outputs, k)
		}
	}
	return outputs
}

// takeDifferences returns the node in the type that they were taken in.
func (c *gradientCheck) takeDifferences(r *rand.Rand) (Node, error) {
	for _, dtype := range []tensor.DType{tensor.Float64, tensor.Float32} {
		wide := c.Node
		wide.In = slices.Clone(c.In)
		for _, i := range c.varied {
			x := asFloats(c.In[i])
			wide.In[i] = tensortest.Of(dtype, x.Shape(), x.Float64s()...)
		}
		f, err := wide.compile(c.t, c.varied)
		if err != nil {
			continue
		}
		outputs, err := f.run(nil, nil)
		if err != nil || slices.ContainsFunc(outputs, func(y *tensor.Tensor) bool { return y != nil && y.DType().Size() < 4 }) {
			continue
		}
		if dtype == tensor.Float32 {
			c.tolerance = max(c.tolerance, float32Differences)
		}
		for _, i := range c.varied {
			c.differences[i] = f.differences(asFloats(wide.In[i]), c.seeds, r)
			if slices.ContainsFunc(c.differences[i], func(d difference) bool { return d.overflows(asFloats(c.In[i]).DType(), c.seeds) }) {
				return wide, ErrUnsuitable
			}
		}
		return wide, nil
	}
	return c.Node, ErrUnsuitable
}

// compareParts wants one input at a time beside constants, and then takes the loss from one output at a time.
func (c *gradientCheck) compareParts(targets ...tile.Target) error {
	const most = 6
	var parts []Pass
	for _, i := range c.varied[:min(len(c.varied), most)] {
		parts = append(parts, Pass{Wanted: []int{i}, Constant: c.inputsBut([]int{i}), Seeds: c.seeds})
	}
	if outputs := seeded(c.seeds); len(outputs) > 1 {
		for _, k := range outputs[:min(len(outputs), most)] {
			seeds := make([][]float64, len(c.seeds))
			seeds[k] = c.seeds[k]
			parts = append(parts, Pass{Wanted: c.varied, Constant: c.settings, Seeds: seeds})
		}
	}
	for i, p := range parts {
		p.Target = targets[i%len(targets)]
		if err := c.compare("in part", c.Node, p); err != nil {
			return err
		}
	}
	return nil
}

// compareUnknown leaves every size and setting to the run. A gradient may refuse that, but not be wrong.
func (c *gradientCheck) compareUnknown(target tile.Target) error {
	err := c.compare("known only at run time", c.Node, Pass{Target: target, Wanted: c.varied, Symbolic: c.inputsBut(c.settings), Seeds: c.seeds})
	if errors.As(err, new(Refusal)) {
		c.t.Log(err)
		return nil
	}
	return err
}

func (c *gradientCheck) compare(inputs string, n Node, p Pass) error {
	gradients, err := n.Gradients(c.t, p)
	if err == errUnranked {
		return nil // with these inputs there is no loss to go back from
	}
	for k := 0; err == nil && k < len(gradients); k++ {
		err = errors.WithMessagef(agree(gradients[k].Float64s(), c.differences[p.Wanted[k]], p.Seeds, c.tolerance), "the gradient of input %d", p.Wanted[k])
	}
	return errors.WithMessagef(err, "on %s, with inputs %s, wanting %v from outputs %v", p.Target.Name, inputs, p.Wanted, seeded(p.Seeds))
}
