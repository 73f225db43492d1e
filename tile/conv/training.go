package conv

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/tile"
)

// Training is the plans for the three products of a fully connected layer.
type Training struct {
	// Forward takes [batch, inputs] and weights [outputs, inputs].
	Forward *Plan
	// Backward is for [Params.InputGradient].
	Backward *Plan
	// Update takes the input as [inputs, batch] and the output's gradient as
	// [outputs, batch], and gives the weights' gradient as [inputs, outputs].
	// With groups, the second dimension of the first is [groups, batch].
	Update *Plan
	// Joint is set if all three have one partition, so that a tile works on the same weights in each.
	Joint bool
}

// NewTraining plans a layer whose parameters have no Dims. Separate plans pay
// for moving the weights to the second and their gradient from the third, and
// are taken if they fit and are faster even so. If neither kind fits, the one
// with fewer temporaries is. Constraints are on the forward pass, and force a joint plan.
func NewTraining(target *tile.Target, params Params, options Options) (*Training, error) {
	if len(params.Dims) > 0 || params.outputType() != params.InputType || options.Reference != nil {
		return nil, errors.New("a joint plan is for a product of one type without spatial dimensions, and takes no reference")
	}
	separate, unconstrained := &Training{}, options
	unconstrained.Constraints = Partition{}
	passes := [...]Params{params, params.InputGradient(), params.weightsGradient()}
	for i, plan := range separate.plans() {
		var err error
		if *plan, err = NewPlan(target, passes[i], unconstrained); err != nil {
			return nil, err
		}
	}
	if !separate.Forward.isTiled() || separate.Forward.FLOPs() == 0 {
		return separate, nil
	}
	joint, total, err := separate.joined(target, &options)
	if err != nil {
		return nil, errors.WithMessagef(err, "planning %v jointly", params)
	}
	if options.Constraints == (Partition{}) && separate.beats(total) {
		return separate, nil
	}
	return joint, nil
}

func (t *Training) plans() [3]**Plan { return [...]**Plan{&t.Forward, &t.Backward, &t.Update} }

// joined plans the same passes jointly, and returns too the tiling whose estimate is their total.
func (t *Training) joined(target *tile.Target, options *Options) (*Training, *tiling, error) {
	if err := options.validate(0); err != nil {
		return nil, nil, err
	}
	r, err := newRequest(target, &t.Forward.problem, 0, options)
	if err != nil {
		return nil, nil, err
	}
	r.joint = true
	if slices.Max(r.pinnedSerially[:]) > 1 {
		return nil, nil, errors.New("a joint plan cannot have a serial split")
	}
	total, err := r.solve(options.Context)
	if err != nil {
		return nil, nil, err
	}
	joint, passes := &Training{Joint: true}, total.passes()
	for i, plan := range joint.plans() {
		*plan = new(**t.plans()[i])
		(*plan).strategy = &passes[i]
	}
	return joint, total, nil
}

func (t *Training) beats(joint *tiling) bool {
	forward := t.Forward.tiling()
	weights := forward.weightsLayout()
	if forward.order == Swapped {
		weights = forward.inputLayout()
	}
	// Transposed, the weights go an element to a word.
	cycles, bytes, overflow := 2*(forward.target.SyncCycles+forward.stacked(&weights)), 0, 0
	for _, plan := range t.plans() {
		pass := (*plan).tiling()
		cycles, bytes, overflow = cycles+pass.estimate.Cycles, max(bytes, pass.estimate.Bytes), max(overflow, pass.overflow)
	}
	if overflow > 0 && joint.overflow > 0 {
		return bytes < joint.estimate.Bytes
	}
	return overflow == 0 && (joint.overflow > 0 || cycles < joint.estimate.Cycles)
}

// passes returns the forward, backward and update tilings that put each
// combination of batch, input and output channels on the same tile as t.
func (t *tiling) passes() (passes [3]tiling) {
	for i, other := range [...]int{inLoop, outLoop, batchLoop} {
		passes[i] = *t
		p := &passes[i]
		for _, n := range [...]*nest{&p.sizes, &p.block, &p.counts, &p.strides} {
			n[inLoop], n[other] = n[other], n[inLoop]
		}
		in, weights := p.inputLayout(), p.weightsLayout()
		p.estimateWith(&in, &weights)
	}
	return passes
}

// settleJointly is settle for all three passes: cycles add up, and memory is the most that one takes.
func (t *tiling) settleJointly() {
	t.settle()
	passes := t.passes()
	for _, p := range passes[1:] {
		t.estimate.Cycles += p.estimate.Cycles
		t.estimate.Bytes, t.overflow = max(t.estimate.Bytes, p.estimate.Bytes), max(t.overflow, p.overflow)
	}
}
