package repository

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/pkg/errors"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/inlay/inlay/internal/textfile"
	pb "github.com/inlay/inlay/serve/internal/inferencepb"
)

const configFile = "config.pbtxt"

// ErrForeign is wrapped by the error for a model of Triton's that is not ONNX.
var ErrForeign = errors.New("only ONNX models can be served")

// readConfig returns nil if the folder has none.
func readConfig(folder string) (*pb.ModelConfig, error) {
	path := filepath.Join(folder, configFile)
	text, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	config := new(pb.ModelConfig)
	// Most of Triton's settings tune its backends and devices.
	if err := (prototext.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(text, config); err != nil {
		return nil, errors.WithMessage(err, path)
	}
	return config, errors.WithMessage(checkConfig(config), path)
}

func backendOf(config *pb.ModelConfig) string {
	return cmp.Or(config.GetBackend(), config.GetPlatform())
}

// checkConfig refuses the settings that would change what a client sends or gets.
func checkConfig(config *pb.ModelConfig) error {
	if backend := backendOf(config); !slices.Contains([]string{"", "onnxruntime", "onnxruntime_onnx"}, backend) {
		return errors.WithMessagef(ErrForeign, "the model is for %q", backend)
	}
	for _, input := range config.Input {
		if input.Reshape != nil {
			return errors.Errorf("input %q has a reshape, which is not supported: remove it, and send the model's own shape", input.Name)
		}
	}
	for _, output := range config.Output {
		if output.Reshape != nil {
			return errors.Errorf("output %q has a reshape, which is not supported: remove it, and expect the model's own shape", output.Name)
		}
	}
	switch file := config.DefaultModelFilename; {
	case config.SequenceBatching != nil:
		return errors.New("sequence_batching is not supported: requests carry no state")
	case config.MaxBatchSize < 0:
		return errors.Errorf("max_batch_size cannot be %d", config.MaxBatchSize)
	case file != "" && !filepath.IsLocal(file):
		return errors.Errorf("default_model_filename, %q, leads out of the model's folder", file)
	}
	return nil
}

// applyPolicy returns the versions that may be served, and how many of them should be.
func applyPolicy(policy *pb.ModelConfig_VersionPolicy, numbers []int64) (allowed []int64, wanted int) {
	if specific := policy.GetSpecific(); specific != nil {
		numbers = slices.DeleteFunc(numbers, func(n int64) bool { return !slices.Contains(specific.Versions, n) })
		return numbers, len(numbers)
	}
	if policy.GetAll() != nil {
		return numbers, len(numbers)
	}
	return numbers, max(1, int(policy.GetLatest().GetNumVersions()))
}
