package generate

import (
	"cmp"
	"encoding/json"
	"math"
	"path/filepath"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/textfile"
)

const (
	modelConfig      = "config.json"
	generationConfig = "generation_config.json"
	genaiConfig      = "genai_config.json"
)

// config is what a folder's JSON files say.
type config struct {
	tokenConfig
	context contextLimit
	// decoderFile and headSize are set only by onnxruntime-genai's builder.
	decoderFile string
	headSize    int
}

// tokenConfig is the part of generation_config.json that says which tokens a model needs, and not how to search.
type tokenConfig struct {
	EOS           idList    `json:"eos_token_id"`
	DecoderStart  *int64    `json:"decoder_start_token_id"`
	BOS           *int64    `json:"bos_token_id"`
	ForcedBOS     *int64    `json:"forced_bos_token_id"`
	Suppress      []int64   `json:"suppress_tokens"`
	BeginSuppress []int64   `json:"begin_suppress_tokens"`
	BadWords      [][]int64 `json:"bad_words_ids"`

	Multilingual        *bool            `json:"is_multilingual"`
	Languages           map[string]int64 `json:"lang_to_id"`
	Tasks               map[string]int64 `json:"task_to_id"`
	NoTimestamps        *int64           `json:"no_timestamps_token_id"`
	MaxInitialTimestamp *int64           `json:"max_initial_timestamp_index"`
}

// An idList is written as a list, or as one number.
type idList []int64

func (l *idList) UnmarshalJSON(data []byte) error {
	var id *int64
	if json.Unmarshal(data, &id) == nil && id != nil {
		*l = idList{*id}
		return nil
	}
	return json.Unmarshal(data, (*[]int64)(l))
}

// A contextLimit is the most tokens that a model takes, and where its folder says so.
type contextLimit struct {
	tokens int
	source string
}

// contextKeys are the names that families of models have for their context.
var contextKeys = []string{"max_target_positions", "max_position_embeddings", "n_positions", "max_seq_len"}

func readConfig(folder string) (*config, error) {
	var genai struct {
		Model *struct {
			EOS           idList `json:"eos_token_id"`
			ContextLength int    `json:"context_length"`
			Decoder       struct {
				Filename string
				HeadSize int `json:"head_size"`
			}
		}
	}
	var sizes map[string]any
	c := new(config)
	tokenFile := generationConfig
	if !isFile(folder, tokenFile) {
		tokenFile = modelConfig
	}
	read := func(name string, value any) error { return textfile.OptionalJSON(filepath.Join(folder, name), value) }
	err := cmp.Or(read(genaiConfig, &genai), read(modelConfig, &sizes), read(tokenFile, &c.tokenConfig))
	if err != nil {
		return nil, err
	}
	if m := genai.Model; m != nil {
		c.EOS = append(c.EOS, m.EOS...)
		c.decoderFile, c.headSize = m.Decoder.Filename, m.Decoder.HeadSize
		if m.ContextLength > 0 {
			c.context = contextLimit{m.ContextLength, "context_length in " + genaiConfig}
			return c, nil
		}
	}
	if sizes == nil && genai.Model == nil {
		return nil, errors.Errorf("%s has neither %s nor %s: copy it there, or %s", folder, modelConfig, genaiConfig, exportAdvice)
	}
	c.context, err = findContext(sizes)
	return c, errors.WithMessage(err, filepath.Join(folder, modelConfig))
}

func findContext(sizes map[string]any) (contextLimit, error) {
	for _, key := range contextKeys {
		n, isNumber := sizes[key].(float64)
		if !isNumber && sizes[key] != nil {
			return contextLimit{}, errors.Errorf("%s must be a number", key)
		}
		if n >= 1 {
			return contextLimit{int(min(n, math.MaxInt32)), key + " in " + modelConfig}, nil
		}
	}
	if text, ok := sizes["text_config"].(map[string]any); ok {
		return findContext(text)
	}
	return contextLimit{math.MaxInt32, "the most that is supported"}, nil
}
