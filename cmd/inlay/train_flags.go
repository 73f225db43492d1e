package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/inlay/inlay/train"
)

type trainFlags struct {
	session                                   sessionFlags
	data, validation, out, checkpoint, resume string
	checkpointEvery                           int
	lists, profiles, asJSON                   bool
	html                                      string
	options                                   train.Options
	plan                                      train.Plan
	// given has the optimizer's flags, of which only those that were changed count.
	given train.Optimizer
}

var optimizers = map[string]func(rate float64) train.Optimizer{"sgd": train.SGD, "adam": train.Adam, "adamw": train.AdamW, "lamb": train.LAMB}

// trainChoices has the values of the flags that take one of a few.
var trainChoices = map[string][]string{
	"loss":      {string(train.CrossEntropy), string(train.SquaredError), string(train.BinaryCrossEntropy), string(train.OwnLoss)},
	"optimizer": {"sgd", "adam", "adamw", "lamb"},
	"schedule":  {string(train.Constant), string(train.Linear), string(train.Cosine)},
}

func (f *trainFlags) register(cmd *cobra.Command) {
	flags, o, p, given := cmd.Flags(), &f.options, &f.plan, &f.given
	flags.SortFlags = false
	flags.StringVar(&f.data, "data", "", "`FILE.npz` with a member for each input, and labels")
	flags.StringVar(&f.out, "out", "", "`FILE` to save the trained model as, which may be MODEL")
	flags.StringVar(&f.validation, "validation", "", "`FILE.npz` to evaluate after each epoch")
	flags.StringVar((*string)(&o.Loss), "loss", string(train.CrossEntropy), "cross-entropy, mse, bce, or own for an output that is the loss")
	flags.StringVar(&o.Output, "output", "", "`NAME` of the value that the loss reads, which may be an inner one (default the first output)")
	flags.IntVar(&o.ClassAxis, "class-axis", 0, "`axis` of that value's classes (default that of a final Softmax, else the last, or 1 from rank 4 on)")

	flags.IntVar(&p.Batch, "batch", 0, "`rows` of a step (default 1, or the batch that the model fixes)")
	flags.IntVar(&p.Epochs, "epochs", 0, "passes over the data (default 1, or as many as --steps takes)")
	flags.IntVar(&p.Steps, "steps", 0, "stop after this step")
	flags.BoolVar(&p.InOrder, "no-shuffle", false, "take the rows in the archive's order")
	flags.BoolVar(&p.DropLast, "drop-last", false, "leave out an epoch's last batch if it is short")
	flags.Uint64Var(&o.Seed, "seed", 0, "decides the shuffling and the masks of Dropout")

	flags.StringVar(&given.Algorithm, "optimizer", "adamw", "sgd, adam, adamw or lamb")
	flags.Float64Var(&given.Rate, "lr", 0.001, "learning `rate`")
	flags.StringVar((*string)(&p.Schedule), "schedule", string(train.Constant), "the rate after the warm-up: constant, or falling to 0 as linear or cosine")
	flags.IntVar(&p.WarmUp, "warmup", 0, "`steps` over which the rate rises from 0")
	flags.Float64Var(&given.Momentum, "momentum", 0, "momentum of sgd")
	flags.Float64Var(&given.Dampening, "dampening", 0, "dampening of sgd's momentum")
	flags.BoolVar(&given.Nesterov, "nesterov", false, "use Nesterov's form of momentum")
	flags.Float64Var(&given.Beta1, "beta1", 0.9, "what Adam's first moment keeps of itself")
	flags.Float64Var(&given.Beta2, "beta2", 0.999, "what Adam's second moment keeps of itself")
	flags.Float64Var(&given.Epsilon, "epsilon", 0, "Adam's epsilon (default 1e-8, or 1e-6 for lamb)")
	flags.Float64Var(&given.WeightDecay, "weight-decay", 0, "weight decay (default 0.01 for adamw and lamb, and else 0)")
	flags.StringArrayVar(&given.NoDecay, "no-decay", nil, "`PATTERN` of tensors that do not decay")
	flags.Float64Var(&given.ClipNorm, "clip", 0, "scale the gradients down to this joint `norm`")
	flags.BoolVar(&o.Recompute, "recompute", false, "compute most of the forward pass again in the backward pass, which takes less memory")
	flags.IntVar(&o.Accumulate, "accumulate", 1, "cut each batch into so many `runs`, which takes less memory")
	flags.Float64Var(&o.LossScale, "loss-scale", 0, "first loss `scale` (default 65536 in float16, and else none)")
	flags.BoolVar(&o.BatchStatistics, "batch-statistics", false, "have batch norms use each batch's statistics, and update those that are stored")

	flags.StringArrayVar(&o.Train, "train", nil, "train only what fits `PATTERN`: the name of a tensor or of a node that reads it, in which * is any text")
	flags.StringArrayVar(&o.Freeze, "freeze", nil, "do not train what fits `PATTERN`")
	flags.BoolVar(&f.lists, "list", false, "list the tensors and which would be trained, and do not train")

	flags.StringVar(&f.checkpoint, "checkpoint", "", "`FILE` to write a checkpoint to at the end (default that of --out + .checkpoint, if training stops early)")
	flags.IntVar(&f.checkpointEvery, "checkpoint-every", 0, "also write it every so many `steps`")
	flags.StringVar(&f.resume, "resume", "", "checkpoint `FILE` to go on from")
	flags.BoolVar(&f.profiles, "profile", false, "profile one step, and do not train")
	flags.StringVar(&f.html, "html", "", "`FILE` to write that profile's report to")
	flags.BoolVar(&f.asJSON, "json", false, "print a JSON object for each step, or for each tensor of --list, or for --profile")
	f.session.register(cmd, "host")
	for flag, choices := range trainChoices {
		complete(cmd, flag, choices...)
	}
	cmd.MarkFlagsMutuallyExclusive("list", "profile")
}

// settle checks the call, and completes the options.
func (f *trainFlags) settle(cmd *cobra.Command) error {
	flags := cmd.Flags()
	for flag, choices := range trainChoices {
		if value := flags.Lookup(flag).Value.String(); !slices.Contains(choices, value) {
			return wrongCallf("--%s must be one of %s, not %q", flag, strings.Join(choices, ", "), value)
		}
	}
	for flag, n := range map[string]int{
		"batch": f.plan.Batch, "epochs": f.plan.Epochs, "steps": f.plan.Steps, "accumulate": f.options.Accumulate, "checkpoint-every": f.checkpointEvery,
	} {
		if flags.Changed(flag) && n < 1 {
			return wrongCallf("--%s must be at least 1, not %d", flag, n)
		}
	}
	isSGD := f.given.Algorithm == "sgd"
	switch {
	case f.plan.WarmUp < 0:
		return wrongCallf("--warmup cannot be %d", f.plan.WarmUp)
	case f.data == "" && !f.lists:
		return wrongCallf("--data must name an archive, with a member for each input and labels")
	case f.out == "" && !f.lists && !f.profiles:
		return wrongCallf("--out must name the file to save the trained model as")
	case f.html != "" && !f.profiles:
		return wrongCallf("--html needs --profile")
	case isSGD && slices.ContainsFunc([]string{"beta1", "beta2", "epsilon"}, flags.Changed):
		return wrongCallf("--beta1, --beta2 and --epsilon do not belong to sgd")
	case !isSGD && cmp.Or(f.given.Momentum != 0, f.given.Dampening != 0, f.given.Nesterov):
		return wrongCallf("--momentum, --dampening and --nesterov need --optimizer sgd")
	}
	f.options.Optimizer = f.changed(cmd, optimizers[f.given.Algorithm](f.given.Rate))
	f.options.Warn = func(warning string) { f.session.warn(name(warning)) }
	return nil
}

// changed returns an optimizer with what the flags say of it.
func (f *trainFlags) changed(cmd *cobra.Command, o train.Optimizer) train.Optimizer {
	for flag, field := range map[string]*float64{
		"lr": &o.Rate, "momentum": &o.Momentum, "dampening": &o.Dampening, "beta1": &o.Beta1, "beta2": &o.Beta2,
		"epsilon": &o.Epsilon, "weight-decay": &o.WeightDecay, "clip": &o.ClipNorm,
	} {
		if cmd.Flags().Changed(flag) {
			*field, _ = cmd.Flags().GetFloat64(flag) // each is of that type
		}
	}
	o.Nesterov, o.NoDecay = f.given.Nesterov, f.given.NoDecay
	return o
}
