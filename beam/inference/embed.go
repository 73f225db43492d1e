package inference

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"
	"unicode/utf8"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/pkg/errors"

	"github.com/inlay/inlay/embedding"
)

// defaultTexts is large because the model runs only texts of like length together.
const defaultTexts = 1024

func init() {
	beam.RegisterType(reflect.TypeFor[embedFn]())
	beam.RegisterType(reflect.TypeFor[embedding.Embedding]())
	registerEmitter[embedding.Embedding]()
}

// EmbedOptions adjusts [Embed]. The zero value does as the model's folder declares.
type EmbedOptions struct {
	// Text has the prompt, and the length to which texts are cut.
	Text embedding.Options
	// BatchSize is the most texts that are handed to the model at once. The default is 1,024.
	BatchSize int
	// Threads is how many of a worker's cores a run may use. The default is all.
	Threads int
}

// Embed turns a PCollection<KV<K, string>> of texts into a PCollection<KV<K, embedding.Embedding>>,
// by the model that [embedding.Open] finds at a path on each worker.
//
// The failures are a PCollection<KV<K, string>> of errors: for a text that is not UTF-8
// or has no tokens, or whose vector is not finite.
func Embed(s beam.Scope, path string, texts beam.PCollection, options EmbedOptions) (embeddings, failures beam.PCollection) {
	const name = "inference.Embed"
	mustBeValid(name, path, options.BatchSize, options.Threads)
	return beam.ParDo2(s.Scope(name), &embedFn{Path: path, Options: options}, texts)
}

type embedFn struct {
	Path    string
	Options EmbedOptions
	batcher[string, embedding.Embedding]
}

func (f *embedFn) Setup(ctx context.Context) error {
	settings := fmt.Sprintf("embed %q %d", f.Path, f.Options.Threads)
	model, held, err := acquire(ctx, settings, func() (*embedding.Model, error) {
		return embedding.Open(f.Path, sessionOptions(f.Options.Threads)...)
	})
	if err != nil {
		return errors.WithMessage(err, "opening the model on a worker")
	}
	// With no texts this checks the options, which would otherwise fail every record.
	if _, err := model.Embed(ctx, nil, f.Options.Text); err != nil {
		_ = held.release() // The first error is the one to report.
		return err
	}
	f.task = embedTask{model, f.Options.Text}
	f.size = cmp.Or(f.Options.BatchSize, defaultTexts)
	f.lease = held
	return nil
}

type embedTask struct {
	model   *embedding.Model
	options embedding.Options
}

func (embedTask) inspect(text string) (traits, error) {
	if !utf8.ValidString(text) {
		return traits{}, errors.New("the text is not UTF-8")
	}
	return traits{class: "text", bytes: int64(len(text))}, nil
}

func (t embedTask) run(ctx context.Context, texts []string) ([]embedding.Embedding, error) {
	embeddings, err := t.model.Embed(ctx, texts, t.options)
	if err != nil {
		return nil, err
	}
	for _, e := range embeddings {
		if slices.ContainsFunc(e.Vector, notFinite) {
			return nil, errors.New("the model gave a value that is not finite")
		}
	}
	return embeddings, nil
}

func notFinite(x float32) bool { return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) }
