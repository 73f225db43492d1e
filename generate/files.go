package generate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/exported"
)

const (
	extension = ".onnx"

	uncachedStem = "decoder_model"
	encoderStem  = exported.EncoderStem

	exportAdvice = "export the model with `optimum-cli export onnx` or onnxruntime-genai's builder"
)

// decoderStems are Optimum's names for a decoder, best first. A variant has a suffix after one, such as "_q4".
var decoderStems = []string{"model", "decoder_model_merged", "decoder_with_past_model", uncachedStem}

// files names the decoder's file, and finds those that go with it.
type files struct{ decoder string }

// rootOf returns the folder that has the tokeniser and the configuration.
func rootOf(path string) (string, error) {
	path, isHub, err := exported.FolderOf(path)
	if err != nil {
		return "", err
	}
	parent := filepath.Join(path, "..")
	if isHub && !isFile(path, "tokenizer.json") && isFile(parent, "tokenizer.json") {
		return parent, nil
	}
	return path, nil
}

func findFiles(path string, c *config) (files, error) {
	if isFile(path) {
		return files{path}, nil
	}
	if c.decoderFile != "" {
		if !filepath.IsLocal(c.decoderFile) || !isFile(path, c.decoderFile) {
			return files{}, errors.Errorf("%s lacks %q, which %s names: copy it there, or build the model again", path, c.decoderFile, genaiConfig)
		}
		return files{filepath.Join(path, c.decoderFile)}, nil
	}
	var variants []string
	for _, folder := range []string{path, filepath.Join(path, exported.HubFolder)} {
		for _, stem := range decoderStems {
			if isFile(folder, stem+extension) {
				return files{filepath.Join(folder, stem+extension)}, nil
			}
		}
		entries, _ := os.ReadDir(folder) // The hub's folder need not exist.
		for _, entry := range entries {
			if name := entry.Name(); filepath.Ext(name) == extension && !strings.HasPrefix(name, encoderStem) {
				variants = append(variants, filepath.Join(folder, name))
			}
		}
	}
	return chooseVariant(path, variants)
}

// chooseVariant takes the best of some decoders if they are all of one variant.
func chooseVariant(folder string, paths []string) (files, error) {
	if len(paths) == 0 {
		return files{}, errors.Errorf("%s has no model.onnx or decoder_model_merged.onnx: %s", folder, exportAdvice)
	}
	best := files{paths[0]}
	for _, path := range paths[1:] {
		rank, suffix := files{path}.parse()
		bestRank, bestSuffix := best.parse()
		if rank < 0 || bestRank < 0 || suffix != bestSuffix {
			return files{}, errors.Errorf("%s has several models, so give the path of one: %s", folder, strings.Join(paths, ", "))
		}
		if rank < bestRank {
			best = files{path}
		}
	}
	return best, nil
}

// parse returns the place of the decoder's stem in decoderStems, or -1, and the rest of its name.
func (f files) parse() (rank int, suffix string) {
	name := filepath.Base(f.decoder)
	rank = slices.IndexFunc(decoderStems, func(stem string) bool { return strings.HasPrefix(name, stem) })
	if rank < 0 {
		return rank, extension
	}
	return rank, strings.TrimPrefix(name, decoderStems[rank])
}

// beside finds another part of the model: in the decoder's variant if there is one, or else plain.
func (f files) beside(stem string) (string, error) {
	folder := filepath.Dir(f.decoder)
	_, suffix := f.parse()
	for _, name := range []string{stem + suffix, stem + extension} {
		if isFile(folder, name) {
			return filepath.Join(folder, name), nil
		}
	}
	return "", errors.Errorf("%s lacks %s, which %s needs: copy it there, or export the model again", folder, stem+suffix, filepath.Base(f.decoder))
}

// isHalfOfPair reports whether the decoder was exported only for the tokens after the prompt.
func (f files) isHalfOfPair() bool {
	return strings.HasPrefix(filepath.Base(f.decoder), "decoder_with_past_model")
}

func isFile(parts ...string) bool {
	info, err := os.Stat(filepath.Join(parts...))
	return err == nil && !info.IsDir()
}

func errMissing(folder, name string) error {
	return errors.Errorf("%s lacks %s: copy it there from the model that was exported", folder, name)
}
