package inference

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay"
)

// mustBeValid panics while the pipeline is built, as Beam's own transforms do.
func mustBeValid(transform, path string, batchSize, threads int) {
	switch {
	case path == "":
		panic(errors.Errorf("%s: the model's path is empty", transform))
	case batchSize < 0:
		panic(errors.Errorf("%s: BatchSize is %d, and cannot be negative", transform, batchSize))
	case threads < 0:
		panic(errors.Errorf("%s: Threads is %d, and cannot be negative", transform, threads))
	}
}

// sessionOptions reads the model's files, since a job may outlast them, and a mapped file
// that is overwritten would turn every later record into a failure.
func sessionOptions(threads int) []inlay.Option {
	options := []inlay.Option{inlay.WithoutMapping()}
	if threads > 0 {
		options = append(options, inlay.WithThreads(threads))
	}
	return options
}
