package embedding

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/textfile"
	"github.com/inlay/inlay/tokenizer"
)

// A config is what a folder declares. The exported fields are those of config_sentence_transformers.json.
type config struct {
	ModelType         string `json:"model_type"`
	Prompts           map[string]string
	DefaultPromptName string `json:"default_prompt_name"`
	TruncateDim       int    `json:"truncate_dim"`

	// folder is the transformer's, which has the tokeniser.
	folder    string
	maxTokens int
	lowerCase bool
	// listed says that the folder has a list of modules. The head is those after the pooling.
	listed  bool
	pooling pooling
	head    []module
}

func readConfig(root string) (*config, error) {
	c := &config{folder: root, listed: exists(root, modulesFile), pooling: pooling{modes: []poolingMode{mean}, IncludePrompt: true}}
	if err := textfile.OptionalJSON(filepath.Join(root, "config_sentence_transformers.json"), c); err != nil {
		return nil, err
	}
	if c.ModelType != "" && c.ModelType != "SentenceTransformer" {
		return nil, errors.Errorf("%s holds a %s, which does not give one dense vector for a text", root, c.ModelType)
	}
	if c.listed {
		if err := c.readModules(root); err != nil {
			return nil, err
		}
	}
	return c, c.readTransformer()
}

// tokenizerSettings are those of tokenizer_config.json. No limit is written as 1e30.
type tokenizerSettings struct {
	MaxLength      float64 `json:"model_max_length"`
	TruncationSide string  `json:"truncation_side"`
}

// transformerSettings are those of sentence_bert_config.json.
type transformerSettings struct {
	MaxLength  float64           `json:"max_seq_length"`
	LowerCase  bool              `json:"do_lower_case"`
	Tokenizer  tokenizerSettings `json:"tokenizer_args"`
	Processor  tokenizerSettings `json:"processor_kwargs"`
	Task       string            `json:"transformer_task"`
	Output     string            `json:"module_output_name"`
	Modalities map[string]any    `json:"modality_config"`
	Processing map[string]any    `json:"processing_kwargs"`
}

// architectureSettings are those of config.json.
type architectureSettings struct {
	Positions     float64 `json:"max_position_embeddings"`
	Architectures []string
	IsCausal      bool `json:"is_causal"`
}

func (c *config) readTransformer() error {
	var declared tokenizerSettings
	transformer := transformerSettings{Task: "feature-extraction", Output: "token_embeddings"}
	architecture := architectureSettings{IsCausal: true}
	if err := cmp.Or(
		textfile.OptionalJSON(filepath.Join(c.folder, "tokenizer_config.json"), &declared),
		textfile.OptionalJSON(filepath.Join(c.folder, transformerFileIn(c.folder)), &transformer),
		textfile.OptionalJSON(filepath.Join(c.folder, "config.json"), &architecture),
	); err != nil {
		return err
	}
	if what := transformer.unsupported(declared); what != "" {
		return errors.Errorf("%s declares %s, which is not supported", c.folder, what)
	}
	c.lowerCase = transformer.LowerCase
	chosen := cmp.Or(transformer.Processor.MaxLength, transformer.Tokenizer.MaxLength, transformer.MaxLength)
	c.maxTokens = cmp.Or(asLimit(chosen), lowerLimit(asLimit(declared.MaxLength), asLimit(architecture.Positions)))
	isDecoder := len(architecture.Architectures) > 0 && strings.HasSuffix(architecture.Architectures[0], "ForCausalLM")
	if !c.listed && isDecoder && architecture.IsCausal {
		c.pooling.modes = []poolingMode{lastToken}
	}
	return nil
}

// transformerFileIn knows the names that early versions gave the file.
func transformerFileIn(folder string) string {
	for _, family := range []string{"bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet"} {
		if name := "sentence_" + family + "_config.json"; exists(folder, name) {
			return name
		}
	}
	return "sentence_bert_config.json"
}

func (s transformerSettings) unsupported(declared tokenizerSettings) string {
	switch {
	case s.Task != "feature-extraction" || s.Output != "token_embeddings":
		return fmt.Sprintf("the task %q with the output %q", s.Task, s.Output)
	case s.Modalities["message"] != nil:
		return "that texts go through a chat template"
	case len(s.Processing) > 0:
		return "processing_kwargs"
	case slices.Contains([]string{s.Processor.TruncationSide, s.Tokenizer.TruncationSide, declared.TruncationSide}, "left"):
		return "truncation on the left"
	}
	return ""
}

func asLimit(length float64) int {
	if length < 1 || length > math.MaxInt32 {
		return 0
	}
	return int(length)
}

// openTokenizer makes lower-casing a normaliser, as sentence-transformers does, so that it spares special tokens.
func (c *config) openTokenizer() (*tokenizer.Tokenizer, error) {
	if !exists(c.folder, tokenizerFile) {
		return nil, errors.Errorf("%s lacks %s: copy it there, or save the model again with sentence-transformers", c.folder, tokenizerFile)
	}
	if !c.lowerCase {
		return tokenizer.Open(c.folder)
	}
	path := filepath.Join(c.folder, tokenizerFile)
	file := map[string]json.RawMessage{}
	if err := textfile.JSON(path, &file); err != nil || file == nil {
		return nil, cmp.Or(err, errors.Errorf("%s is not a tokeniser", path))
	}
	file["normalizer"] = fmt.Appendf(nil, `{"type": "Sequence", "normalizers": [{"type": "Lowercase"}, %s]}`, cmp.Or(string(file["normalizer"]), "null"))
	data, err := json.Marshal(file)
	if err != nil {
		return nil, err
	}
	t, err := tokenizer.Parse(data)
	return t, errors.WithMessage(err, path)
}
