package main

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/fileio"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem/local"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/textio"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/options/jobopts"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"
	"github.com/pkg/errors"

	"github.com/inlay/inlay/beam/inference"
)

type job struct {
	model, input, output, failures string
	options                        inference.EmbedOptions
}

type counts struct {
	embedded, failed, models int64
}

func (j *job) failuresFile() string { return cmp.Or(j.failures, j.output+".failures") }

func (j *job) check() error {
	switch {
	case j.model == "" || j.input == "" || j.output == "":
		return errors.New("give --model, --input and --output")
	case min(j.options.BatchSize, j.options.Threads, j.options.Text.MaxTokens) < 0:
		return errors.New("--batch_size, --threads and --max_tokens cannot be negative")
	case *jobopts.Async:
		return errors.New("--async is not supported, since the exit status says whether every line has a vector")
	case absolute(j.output) == absolute(j.failuresFile()):
		return errors.New("--output and --failures name one file")
	}
	for _, written := range []string{j.output, j.failuresFile()} {
		if matches, _ := filepath.Match(absolute(j.input), absolute(written)); matches {
			return errors.Errorf("%s would be both written and read, since --input matches it", written)
		}
	}
	return nil
}

func absolute(path string) string {
	full, _ := filepath.Abs(path)
	return cmp.Or(full, path)
}

func (j *job) run(ctx context.Context) (counts, error) {
	if err := checkMatches(ctx, j.input); err != nil {
		return counts{}, err
	}
	// textio.Write leaves a file as it was if there is nothing to write.
	for _, path := range []string{j.output, j.failuresFile()} {
		if err := truncate(ctx, path); err != nil {
			return counts{}, err
		}
	}
	result, err := prism.Execute(ctx, j.pipeline())
	if err != nil {
		return counts{}, err
	}
	totals := map[string]int64{}
	for _, counter := range result.Metrics().AllMetrics().Counters() {
		totals[counter.Name()] += counter.Result()
	}
	return counts{embedded: totals["records"], failed: totals[failedLinesName], models: totals["models_opened"]}, nil
}

func (j *job) pipeline() *beam.Pipeline {
	p, s := beam.NewPipelineWithRoot()
	files := fileio.ReadMatches(s, fileio.MatchFiles(s, j.input))
	// The first shuffle spreads the files over the workers, and the second the lines of each.
	texts, unread := beam.ParDo2(s, readLines, beam.Reshuffle(s, files))
	embeddings, refused := inference.Embed(s, j.model, beam.Reshuffle(s, texts), j.options)
	textio.Write(s, j.output, beam.ParDo(s, formatVector, embeddings))
	textio.Write(s, j.failuresFile(), beam.ParDo(s, formatFailure, beam.Flatten(s, unread, refused)))
	return p
}

func checkMatches(ctx context.Context, pattern string) error {
	fs, err := filesystem.New(ctx, pattern)
	if err != nil {
		return err
	}
	defer fs.Close()
	files, err := fs.List(ctx, pattern)
	if err == nil && len(files) == 0 {
		err = errors.New("no file matches it")
	}
	return errors.WithMessagef(err, "--input %s", pattern)
}

func truncate(ctx context.Context, path string) error {
	fs, err := filesystem.New(ctx, path)
	if err != nil {
		return err
	}
	defer fs.Close()
	return filesystem.Write(ctx, fs, path, nil)
}
