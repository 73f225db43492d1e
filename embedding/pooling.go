package embedding

import (
	"encoding/json"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/textfile"
)

// A poolingMode makes one vector of the tokens' own. It is told how many before them were left out.
type poolingMode func(tokens [][]float32, skipped int) []float32

// poolingModes has the name of each, and the flag that older files have. Those join the results in this order.
var poolingModes = []namedMode{
	{"cls", "pooling_mode_cls_token", firstToken},
	{"max", "pooling_mode_max_tokens", maximum},
	{"mean", "pooling_mode_mean_tokens", mean},
	{"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", sumOverRoot},
	{"weightedmean", "pooling_mode_weightedmean_tokens", meanByPosition},
	{"lasttoken", "pooling_mode_lasttoken", lastToken},
}

type namedMode struct {
	name, flag string
	pool       poolingMode
}

type pooling struct {
	IncludePrompt bool `json:"include_prompt"`
	// Names is a string, a list of them, or missing.
	Names json.RawMessage `json:"pooling_mode"`
	modes []poolingMode
}

// read keeps the present modes if the file names none.
func (p *pooling) read(path string) error {
	var flags map[string]any
	if err := textfile.JSON(path, &flags); err != nil {
		return errors.WithMessage(err, "the folder's pooling")
	}
	if err := textfile.JSON(path, p); err != nil {
		return err
	}
	var names []string
	if name, isOne := flags["pooling_mode"].(string); isOne {
		names = []string{name}
	} else if p.Names != nil && json.Unmarshal(p.Names, &names) != nil {
		return errors.Errorf("%s: pooling_mode is neither a name nor a list of names", path)
	}
	var modes []poolingMode
	for _, name := range names {
		at := slices.IndexFunc(poolingModes, func(mode namedMode) bool { return mode.name == name })
		if at < 0 {
			return errors.Errorf("%s: the pooling mode %q is not supported", path, name)
		}
		modes = append(modes, poolingModes[at].pool)
	}
	for _, mode := range poolingModes {
		if names == nil && flags[mode.flag] == true {
			modes = append(modes, mode.pool)
		}
	}
	if len(modes) > len(poolingModes) {
		return errors.Errorf("%s repeats a pooling mode", path)
	}
	if modes != nil {
		p.modes = modes
	}
	return nil
}

// pool takes the states of one text, token after token.
func (p *pooling) pool(states []float32, width, skipped int) (vector []float32) {
	tokens := slices.Collect(slices.Chunk(states, width))[skipped:]
	for _, mode := range p.modes {
		vector = append(vector, mode(tokens, skipped)...)
	}
	return vector
}

func firstToken(tokens [][]float32, _ int) []float32 { return tokens[0] }
func lastToken(tokens [][]float32, _ int) []float32  { return tokens[len(tokens)-1] }

func maximum(tokens [][]float32, _ int) []float32 {
	vector := slices.Clone(tokens[0])
	for _, token := range tokens {
		for i, x := range token {
			vector[i] = max(vector[i], x)
		}
	}
	return vector
}

func mean(tokens [][]float32, _ int) []float32 {
	return weightedSum(tokens, func(int) float64 { return 1 / float64(len(tokens)) })
}

func sumOverRoot(tokens [][]float32, _ int) []float32 {
	return weightedSum(tokens, func(int) float64 { return 1 / math.Sqrt(float64(len(tokens))) })
}

// meanByPosition weighs the text's nth token by n.
func meanByPosition(tokens [][]float32, skipped int) []float32 {
	count := float64(len(tokens))
	total := count * (float64(skipped) + (count+1)/2)
	return weightedSum(tokens, func(i int) float64 { return float64(skipped+i+1) / total })
}

func weightedSum(tokens [][]float32, weightOf func(index int) float64) []float32 {
	vector := make([]float32, len(tokens[0]))
	for index, token := range tokens {
		weight := float32(weightOf(index))
		for i, x := range token {
			vector[i] += weight * x
		}
	}
	return vector
}
