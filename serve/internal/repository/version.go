package repository

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/exported"
	"github.com/inlay/inlay/internal/textfile"
	pb "github.com/inlay/inlay/serve/internal/inferencepb"
)

// A Kind says what opens a model.
type Kind int

const (
	// Tensors is any ONNX file.
	Tensors Kind = iota
	// Embedding is for package embedding.
	Embedding
	// Language is for package generate.
	Language
)

// A Version is one set of a model's files.
type Version struct {
	Number int64
	Kind   Kind
	// Path is a file, or for a model of text it may be a folder.
	Path string
	// Err says why the files cannot be opened.
	Err error

	// The files are among those in folder whose names have the prefix. A numbered folder has nothing else, so the version owns it.
	folder, prefix string
	ownsFolder     bool
	config         *pb.ModelConfig
}

// fileVersion takes the files that are named after a model for its external data.
func fileVersion(path string) Version {
	v := Version{Number: soleVersion, Path: path, folder: filepath.Dir(path), prefix: filepath.Base(path)}
	described := v.folder
	if filepath.Base(described) == exported.HubFolder && !isDescribed(described) {
		described = filepath.Dir(described)
	}
	// The encoder of a translator is not itself a model of text.
	if !strings.HasPrefix(v.prefix, exported.EncoderStem) {
		v.Kind, v.Err = kindOf(described)
	}
	if v.Kind != Tensors {
		v.folder, v.prefix = described, ""
	}
	return v
}

func folderVersion(folder string, number int64, config *pb.ModelConfig) Version {
	v := Version{Number: number, Path: folder, folder: folder, config: config}
	// A model that was set up for Triton has clients that send tensors, whatever its exporter left beside it.
	if backendOf(config) == "" {
		v.Kind, v.Err = kindOf(folder)
	}
	if file := config.GetDefaultModelFilename(); file != "" {
		v.Path = filepath.Join(folder, file)
	} else if v.Kind == Tensors && v.Err == nil {
		v.Path, v.Err = soleFile(folder)
	}
	// Triton keeps a model with external data in a folder that is named like the file.
	if v.Kind == Tensors && v.Err == nil && exists(v.Path, usualFile) {
		v.Path = filepath.Join(v.Path, usualFile)
	}
	return v
}

func soleFile(folder string) (string, error) {
	paths := modelFilesIn(folder)
	if i := slices.IndexFunc(paths, func(path string) bool { return filepath.Base(path) == usualFile }); i >= 0 {
		return paths[i], nil
	}
	switch len(paths) {
	case 0:
		return "", errors.Errorf("%s has no %s", folder, usualFile)
	case 1:
		return paths[0], nil
	}
	return "", errors.Errorf("%s has several models and no %s: name one with default_model_filename in %s", folder, usualFile, configFile)
}

// kindOf tells a folder's kind by the files that its exporter left.
func kindOf(folder string) (Kind, error) {
	switch {
	case exists(folder, "modules.json"):
		return Embedding, nil
	case exists(folder, "genai_config.json"):
		return Language, nil
	case !exists(folder, "tokenizer.json"), exists(folder, "preprocessor_config.json"):
		// The second is for sound or pictures, which no route for text can bring.
		return Tensors, nil
	case exists(folder, "generation_config.json"):
		return Language, nil
	}
	var config struct{ Architectures []string }
	if err := textfile.OptionalJSON(filepath.Join(folder, "config.json"), &config); err != nil || len(config.Architectures) == 0 {
		return Tensors, err
	}
	endsIn := func(suffix string) bool { return strings.HasSuffix(config.Architectures[0], suffix) }
	switch {
	case endsIn("ForCausalLM"), endsIn("LMHeadModel"), endsIn("ForConditionalGeneration"):
		return Language, nil
	case endsIn("Model"):
		return Embedding, nil
	}
	return Tensors, nil
}
