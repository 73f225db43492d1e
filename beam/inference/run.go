package inference

import (
	"context"
	"fmt"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/batch"
	"github.com/inlay/inlay/ir"
)

func init() {
	beam.RegisterType(reflect.TypeFor[runFn]())
	registerEmitter[inlay.Values]()
}

// RunOptions adjusts [Run]. The zero value runs each record alone, and returns all of the model's outputs.
type RunOptions struct {
	// BatchSize, if it is above 1, is the most records that are joined into one run, along the first dimension
	// of each input. Set it only if each row of every output depends on just the same row of the inputs.
	// That is not checked, and an open first dimension does not prove it.
	BatchSize int
	// Outputs names the values to return, as [inlay.WithOutputs] does.
	Outputs []string
	// Threads is how many of a worker's cores a run may use. The default is all.
	Threads int
}

// Run turns a PCollection<KV<K, inlay.Values>> of inputs into one of outputs, by the ONNX file at a path on each worker.
// A record is what [inlay.Session.Run] takes, so it has any batch dimension that the model has, usually of size 1.
//
// The failures are a PCollection<KV<K, string>> of the errors of the records that the model refuses.
func Run(s beam.Scope, path string, inputs beam.PCollection, options RunOptions) (outputs, failures beam.PCollection) {
	const name = "inference.Run"
	mustBeValid(name, path, options.BatchSize, options.Threads)
	return beam.ParDo2(s.Scope(name), &runFn{Path: path, Options: options}, inputs)
}

type runFn struct {
	Path    string
	Options RunOptions
	batcher[inlay.Values, inlay.Values]
}

func (f *runFn) Setup(ctx context.Context) error {
	settings := fmt.Sprintf("run %q %d %q", f.Path, f.Options.Threads, f.Options.Outputs)
	session, held, err := acquire(ctx, settings, f.open)
	if err != nil {
		return errors.WithMessage(err, "opening the model on a worker")
	}
	if f.Options.BatchSize > 1 {
		if err := checkJoinable(session.Inputs()); err != nil {
			_ = held.release() // The first error is the one to report.
			return errors.WithMessagef(err, "%s cannot take a BatchSize of %d", f.Path, f.Options.BatchSize)
		}
	}
	f.task = runTask{session}
	f.size = f.Options.BatchSize
	f.lease = held
	return nil
}

func (f *runFn) open() (*inlay.Session, error) {
	options := sessionOptions(f.Options.Threads)
	if len(f.Options.Outputs) > 0 {
		options = append(options, inlay.WithOutputs(f.Options.Outputs...))
	}
	return inlay.Open(f.Path, options...)
}

// checkJoinable refuses a model to which no joined records could be given.
func checkJoinable(inputs []inlay.Port) error {
	for _, input := range inputs {
		info := input.Type
		if info.Kind != ir.KindTensor || info.Ranked && !startsOpen(info.Shape) {
			return errors.Errorf("input %q is %v, and has no open first dimension", input.Name, info)
		}
	}
	return nil
}

func startsOpen(shape ir.Shape) bool {
	if len(shape) == 0 {
		return false
	}
	_, fixed := shape[0].Int()
	return !fixed
}

type runTask struct {
	session *inlay.Session
}

func (runTask) inspect(inputs inlay.Values) (traits, error) {
	return traits{batch.KindOf(inputs), batch.BytesOf(inputs)}, nil
}

func (t runTask) run(ctx context.Context, records []inlay.Values) ([]inlay.Values, error) {
	outputs, err := t.session.Run(ctx, batch.JoinRequests(records))
	if err != nil || len(records) == 1 {
		return []inlay.Values{outputs}, err
	}
	return batch.SplitOutputs(outputs, records)
}
