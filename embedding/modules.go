package embedding

import (
	"cmp"
	"context"
	"math"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/textfile"
)

const (
	sentenceOutput = "sentence_embedding"
	mostModules    = 32
)

// A module is an entry of modules.json.
type module struct{ Type, Path string }

// Versions of the library keep the same classes in different packages.
var classPattern = regexp.MustCompile(`^sentence_transformers\.(?:models|base|sentence_transformer)\.(?:\w+\.)*`)

func (m module) class() string { return classPattern.ReplaceAllString(m.Type, "") }

func (m module) configPath() string { return filepath.Join(m.Path, "config.json") }

func (c *config) readModules(root string) error {
	path := filepath.Join(root, modulesFile)
	var modules []module
	if err := textfile.JSON(path, &modules); err != nil {
		return err
	}
	// Dropout does nothing once a model is trained.
	modules = slices.DeleteFunc(modules, func(m module) bool { return m.class() == "Dropout" })
	for i, m := range modules {
		allowed := [][]string{{"Transformer"}, {"Pooling"}, {"Dense", "Normalize"}}[min(i, 2)]
		if !slices.Contains(allowed, m.class()) {
			return errors.Errorf("%s: %q is not supported there, only a Transformer, then a Pooling, then Dense and Normalize", path, m.Type)
		}
		if m.Path != "" && !filepath.IsLocal(m.Path) {
			return errors.Errorf("%s: the path %q leads out of the folder", path, m.Path)
		}
		modules[i].Path = filepath.Join(root, m.Path)
	}
	if len(modules) < 2 || len(modules) > mostModules {
		return errors.Errorf("%s lists %d modules, and must have a Transformer, a Pooling and at most %d in all", path, len(modules), mostModules)
	}
	c.folder, c.head = modules[0].Path, modules[2:]
	return c.pooling.read(modules[1].configPath())
}

// A layer changes sentence embeddings.
type layer interface {
	apply(ctx context.Context, vectors [][]float32) error
	close() error
}

// wiring names what a module reads and writes.
type wiring struct {
	Input  string `json:"module_input_name"`
	Output string `json:"module_output_name"`
}

func (m *Model) openModules(options []inlay.Option) error {
	head := m.config.head
	if m.encoder.output == sentenceOutput {
		// The graph holds the modules. Some exports leave out a last Normalize, and to repeat one changes nothing.
		if len(head) > 0 && head[len(head)-1].class() == "Normalize" {
			m.head = []layer{normalize{}}
		}
		return nil
	}
	m.pooling = &m.config.pooling
	for _, module := range head {
		var w wiring
		if err := textfile.OptionalJSON(module.configPath(), &w); err != nil {
			return err
		}
		if cmp.Or(w.Input, sentenceOutput) != sentenceOutput || cmp.Or(w.Output, sentenceOutput) != sentenceOutput {
			return errors.Errorf("%s: a module that works on anything but %s is not supported", module.configPath(), sentenceOutput)
		}
		if module.class() == "Normalize" {
			m.head = append(m.head, normalize{})
			continue
		}
		d, err := openDense(module, options)
		if err != nil {
			return err
		}
		m.head = append(m.head, d)
	}
	return nil
}

// normalize scales vectors to length 1.
type normalize struct{}

func (normalize) close() error { return nil }

func (normalize) apply(_ context.Context, vectors [][]float32) error {
	const shortest = 1e-12
	for _, vector := range vectors {
		var squares float64
		for _, x := range vector {
			squares += float64(x) * float64(x)
		}
		scale(vector, 1/max(math.Sqrt(squares), shortest))
	}
	return nil
}

func scale(vector []float32, factor float64) {
	for i, x := range vector {
		vector[i] = float32(float64(x) * factor)
	}
}
