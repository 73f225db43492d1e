package devicex

import (
	"slices"
	"time"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
)

// A fallbackCall is one execution of a fallback operator.
type fallbackCall struct {
	opx.HostCall
	run  *run
	node *ir.Node
	chip int
	// bodies has a run for each body that has been entered. It serves every iteration.
	bodies   []*run
	inBodies time.Duration
}

// runFallback returns the outputs of a fallback operator, which may be nil.
func (r *run) runFallback(f *lowering.Fallback) (outputs []tensor.Value, err error) {
	if f == nil {
		return nil, nil
	}
	values := make([]tensor.Value, len(f.Inputs)+len(f.Node.Outputs))
	c := &fallbackCall{run: r, node: f.Node, chip: f.Chip}
	c.Context, c.In, c.Out = r.ctx, values[:len(f.Inputs):len(f.Inputs)], values[len(f.Inputs):]
	c.CheckMemory, c.RunBody = c.checkMemory, c.runBody
	for i, source := range f.Inputs {
		if source != nil {
			c.In[i] = r.fetch(*source)
		}
	}
	began := r.profile.now()
	defer func() {
		if cause := recover(); cause != nil {
			err = errors.Errorf("panic: %v", cause)
		}
		c.end(began)
		if stopped := r.ctx.Err(); stopped != nil {
			err = stopped
		} else {
			err = f.Node.Blame(err)
		}
	}()
	if err := r.checkRoom(f.OutputBytes); err != nil {
		return nil, err
	}
	if err := f.Opx.RunOnHost(&c.HostCall); err != nil {
		return nil, err
	}
	for i, v := range f.Node.Outputs {
		if v != nil && c.Out[i] == nil {
			return nil, errors.Errorf("its Opx did not set output %d", i)
		}
	}
	r.bytes = intmath.SaturatingAdd(r.bytes, max(r.declared, c.outputBytes()))
	return c.Out, nil
}

func (c *fallbackCall) end(began time.Time) {
	r := c.run
	r.declared, r.results = 0, nil
	for _, body := range c.bodies {
		if body != nil {
			body.engine.End(true)
		}
	}
	r.profile.addFallback(c.node, r.profile.now().Sub(began)-c.inBodies)
}

func (c *fallbackCall) checkMemory(bytes int) error {
	r := c.run
	if err := r.checkRoom(max(bytes-r.declared, 0)); err != nil {
		return err
	}
	r.declared = max(r.declared, bytes)
	return nil
}

// outputBytes bounds what the outputs add. A container that may be made from another is left
// to what the operator declared, or appending to a sequence would take time for all its items.
func (c *fallbackCall) outputBytes() (total int) {
	isContainer := func(v tensor.Value) bool {
		_, isTensor := v.(*tensor.Tensor)
		return v != nil && !isTensor
	}
	m, derived := meter{run: c.run}, slices.ContainsFunc(c.In, isContainer)
	for _, v := range c.Out {
		if !derived || !isContainer(v) {
			total = intmath.SaturatingAdd(total, m.size(v))
		}
	}
	return total
}

func (c *fallbackCall) enter(index int) *run {
	r, graphs := c.run, c.node.Op.(ir.Nester).Bodies()
	if c.bodies == nil {
		c.bodies = make([]*run, len(graphs))
	}
	if c.bodies[index] == nil {
		g := graphs[index]
		c.bodies[index] = &run{Devicex: r.Devicex, ctx: r.ctx, profile: r.profile, parent: r, chip: c.chip, graph: g, graphNumber: r.cache.number(g), engine: r.engine.Nested()}
	}
	return c.bodies[index]
}

// runBody makes no copies of the results, since a fallback operator changes nothing.
func (c *fallbackCall) runBody(index int, inputs []tensor.Value) ([]tensor.Value, error) {
	body, entered := c.enter(index), c.run.profile.now()
	c.run.results = nil
	defer func() {
		// What the body made may live on in its results.
		c.run.bytes = intmath.SaturatingAdd(c.run.bytes, body.bytes)
		clear(body.values)
		body.bytes, body.strings = 0, stringTable{}
		c.inBodies += c.run.profile.now().Sub(entered)
	}()
	first, err := body.first(inputs, nil)
	if err != nil {
		return nil, err
	}
	last, err := body.runToLast(first, inputs)
	if err != nil {
		return nil, err
	}
	if err := body.execute(last, nil); err != nil {
		return nil, err
	}
	results := make([]tensor.Value, len(last.Results))
	for i, source := range last.Results {
		results[i] = body.fetch(source)
	}
	c.run.results = results
	return results, nil
}
