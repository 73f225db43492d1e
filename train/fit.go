package train

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
)

// Plan says how [Session.Fit] goes through its data. The zero value is one shuffled epoch at a constant rate.
type Plan struct {
	// Batch is the rows of a step. 0 stands for the batch that the model fixes, or else 1.
	Batch int
	// Training ends after Epochs or after Steps, whichever comes first. Both count from the very first step, and 0 sets no bound.
	Epochs, Steps int
	// InOrder turns shuffling off, and DropLast leaves out an epoch's last batch if it is short.
	InOrder, DropLast bool
	// The rate rises from 0 to the optimizer's over WarmUp steps, and then follows Schedule.
	WarmUp   int
	Schedule Schedule
	// Validation, if not nil, is evaluated after each epoch and at the end.
	Validation *Data
	// AfterStep, if not nil, is told of each step, and may use the Session. An error ends training.
	AfterStep func(Report) error
}

// Schedule is how the rate changes after the warm-up.
type Schedule string

// Linear and Cosine fall to 0 at the end of training.
const (
	Constant Schedule = "constant"
	Linear   Schedule = "linear"
	Cosine   Schedule = "cosine"
)

// Report describes a step of [Session.Fit]. Step and Epoch count from 1.
type Report struct {
	Step, LastStep, Epoch int
	// Loss is from before the update. It is NaN if every label of the batch is [Ignored].
	Loss, Rate float64
	Time       time.Duration
	// Skipped says that there was no update, for that reason or since the scaled gradients overflowed.
	Skipped bool
	// EndsEpoch also holds for the last step. Validation is nil unless it does.
	EndsEpoch  bool
	Validation *Evaluation
}

// An order is all that decides, with the seed, which rows a step takes.
type order struct {
	Rows     int  `json:"rows"`
	Batch    int  `json:"batch"`
	InOrder  bool `json:"in_order"`
	DropLast bool `json:"drop_last"`
}

func (o order) String() string {
	text := fmt.Sprintf("batches of %d from %d rows", o.Batch, o.Rows)
	if o.InOrder {
		text += " in order"
	}
	if o.DropLast {
		text += " without the last"
	}
	return text
}

func (o order) stepsPerEpoch() int {
	if o.DropLast {
		return o.Rows / o.Batch
	}
	return intmath.CeilDiv(o.Rows, o.Batch)
}

// rowsOf depends only on the seed and the epoch, so that a checkpoint needs nothing more.
func (o order) rowsOf(seed uint64, epoch int) []int {
	if o.InOrder {
		return rowsFrom(0, o.Rows, o.Rows, false)
	}
	// Dropout's streams are numbered upwards, and these downwards.
	return rand.New(rand.NewPCG(seed, ^uint64(epoch))).Perm(o.Rows)
}

func (p *Plan) check() error {
	switch {
	case min(p.Batch, p.Epochs, p.Steps, p.WarmUp) < 0:
		return errors.New("the batch, epochs, steps and warm-up cannot be negative")
	case !slices.Contains([]Schedule{"", Constant, Linear, Cosine}, p.Schedule):
		return errors.Errorf("there is no schedule %q: the schedules are %s, %s and %s", p.Schedule, Constant, Linear, Cosine)
	}
	return nil
}

func (p *Plan) lastStep(perEpoch int) int {
	if p.Epochs == 0 {
		return cmp.Or(p.Steps, perEpoch)
	}
	return min(min(p.Epochs, math.MaxInt/perEpoch)*perEpoch, cmp.Or(p.Steps, math.MaxInt))
}

// factor multiplies the rate once so many steps have been taken.
func (p *Plan) factor(taken, last int) float64 {
	if taken < p.WarmUp {
		return float64(taken) / float64(p.WarmUp)
	}
	done := float64(taken-p.WarmUp) / float64(last-p.WarmUp)
	switch p.Schedule {
	case Linear:
		return 1 - done
	case Cosine:
		return (1 + math.Cos(math.Pi*done)) / 2
	}
	return 1
}

// Fit trains on a data set, batch by batch. It checks every label first. It goes on from [Session.Steps],
// so after [Session.Restore] the same call takes the steps that were left, with the same rows and rates.
func (s *Session) Fit(ctx context.Context, data Data, plan Plan) error {
	if err := plan.check(); err != nil {
		return err
	}
	plan.Batch = cmp.Or(plan.Batch, s.batcher.fixedRows, 1)
	f := &fitting{Session: s, plan: plan}
	var err error
	if f.data, err = s.check(ctx, data, plan.Batch); err != nil {
		return err
	}
	if plan.Validation != nil {
		if f.validation, err = s.check(ctx, *plan.Validation, plan.Batch); err != nil {
			return errors.WithMessage(err, "validation")
		}
		if fixed := s.batcher.fixedRows; s.options.Loss == OwnLoss && fixed > 0 && f.validation.rows%fixed != 0 {
			return errors.Errorf("validation: %d rows make no whole batches of %d, and padding would change the model's own loss", f.validation.rows, fixed)
		}
	}
	f.order = order{Rows: f.data.rows, Batch: plan.Batch, InOrder: plan.InOrder, DropLast: plan.DropLast}
	if f.order.stepsPerEpoch() == 0 {
		return errors.Errorf("%d rows make no whole batch of %d", f.order.Rows, plan.Batch)
	}
	f.lastStep = plan.lastStep(f.order.stepsPerEpoch())
	if err := f.begin(ctx); err != nil {
		return err
	}
	for taken := s.Steps(); taken < f.lastStep; taken = s.Steps() {
		if err := f.advance(ctx, taken); err != nil {
			return err
		}
	}
	return nil
}

// A fitting is one call of Fit.
type fitting struct {
	*Session
	plan             Plan
	data, validation *dataSet
	order            order
	seed             uint64
	lastStep         int
	// rows is the order of the epoch, which counts from 1.
	epoch int
	rows  []int
}

// begin notes the order for checkpoints.
func (f *fitting) begin(ctx context.Context) error {
	if err := f.take(ctx); err != nil {
		return err
	}
	defer f.done()
	if err := f.checkShortBatch(ctx); err != nil {
		return err
	}
	if before := f.Session.order; f.progress.Steps > 0 && before != f.order && before != (order{}) {
		f.warn("the first %d steps had %v, but the rest have %v", f.progress.Steps, before, f.order)
	}
	if f.progress.Steps >= f.lastStep {
		f.warn("%d steps have been taken, and training ends at %d, so there is none to take", f.progress.Steps, f.lastStep)
	}
	f.Session.order, f.seed = f.order, f.options.Seed
	return nil
}

// checkShortBatch finds at the start what would fail only at the end of an epoch: rows that cannot be padded, or are too few for batch statistics.
func (f *fitting) checkShortBatch(ctx context.Context) error {
	short := f.order.Rows % f.order.Batch
	mayPad := f.options.Loss != OwnLoss && !f.options.BatchStatistics
	if mayPad || short == 0 || f.order.DropLast || f.lastStep < f.order.stepsPerEpoch() {
		return nil
	}
	picked, err := f.data.pick(rowsFrom(0, short, short, false))
	if err == nil {
		_, err = f.runsFor(ctx, f.programs[stepping], picked.Inputs, picked.Labels)
	}
	if errors.Is(err, errNoLabels) {
		return nil
	}
	return errors.WithMessage(err, "an epoch's last batch is short, and should be dropped")
}

func (f *fitting) advance(ctx context.Context, taken int) error {
	perEpoch := f.order.stepsPerEpoch()
	r := Report{Step: taken + 1, LastStep: f.lastStep, Epoch: taken/perEpoch + 1}
	r.EndsEpoch = r.Step%perEpoch == 0 || r.Step == f.lastStep
	if f.epoch != r.Epoch {
		f.epoch, f.rows = r.Epoch, f.order.rowsOf(f.seed, r.Epoch)
	}
	rows := f.rows[taken%perEpoch*f.order.Batch:]
	err := f.stepOn(ctx, rows[:min(len(rows), f.order.Batch)], &r)
	if err != nil {
		return errors.WithMessagef(err, "step %d", r.Step)
	}
	if r.EndsEpoch && f.validation != nil {
		if r.Validation, err = f.evaluateAll(ctx, f.validation, f.order.Batch); err != nil {
			return errors.WithMessage(err, "validation")
		}
	}
	if f.plan.AfterStep == nil {
		return nil
	}
	return f.plan.AfterStep(r)
}

// stepOn has the scheduled rate only during its turn, so other calls and checkpoints see the optimizer's own.
func (f *fitting) stepOn(ctx context.Context, rows []int, r *Report) error {
	picked, err := f.data.pick(rows)
	if err != nil {
		return err
	}
	if err := f.take(ctx); err != nil {
		return err
	}
	defer f.done()
	own, updates, start := f.options.Optimizer.Rate, f.progress.Updates, time.Now()
	defer func() { f.options.Optimizer.Rate = own }()
	r.Rate = own * f.plan.factor(r.Step-1, f.lastStep)
	f.options.Optimizer.Rate = r.Rate
	r.Loss, err = f.step(ctx, picked.Inputs, picked.Labels)
	if errors.Is(err, errNoLabels) {
		r.Loss, err = math.NaN(), nil
		f.progress.Steps++
	}
	r.Time, r.Skipped = time.Since(start), f.progress.Updates == updates
	return err
}
