// Package embedding turns texts into vectors, by a sentence-transformers model that was exported to ONNX.
//
// The model's folder declares how a text is cut short, how its tokens are pooled, and what
// is done to the result. A module or a setting that this package cannot honour is refused.
package embedding

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/suggest"
	"github.com/inlay/inlay/tokenizer"
)

// Model is safe for concurrent use.
type Model struct {
	config    *config
	tokenizer *tokenizer.Tokenizer
	encoder   *encoder
	// pooling is nil if the encoder's graph pools. The head is what follows either.
	pooling *pooling
	head    []layer
}

// Options changes how texts are embedded. The zero value does as the folder declares.
type Options struct {
	// Prompt is put before each text, such as "query: " for E5. PromptName picks one of
	// the folder's prompts instead. With neither, the folder's default applies, if it has one.
	Prompt, PromptName string
	// MaxTokens, if it is positive, cuts texts shorter than [Model.MaxTokens] does.
	MaxTokens int
}

// An Embedding is the result for one text.
type Embedding struct {
	Vector []float32
	// Tokens counts those that the model read: after any cut, and with the prompt and the tokeniser's own.
	Tokens int
}

// Open opens a model's folder, which has model.onnx at the top or under onnx. To choose another file,
// give its path instead, such as "minilm/onnx/model_quantized.onnx". The options apply to each of the model's Sessions.
func Open(path string, options ...inlay.Option) (*Model, error) {
	root, err := rootOf(path)
	if err != nil {
		return nil, err
	}
	m := new(Model)
	if m.config, err = readConfig(root); err != nil {
		return nil, err
	}
	file, err := findModel(path, m.config.folder)
	if err != nil {
		return nil, err
	}
	if m.tokenizer, err = m.config.openTokenizer(); err != nil {
		return nil, err
	}
	if m.encoder, err = openEncoder(file, m.config, options); err != nil {
		return nil, err
	}
	if err := m.openModules(options); err != nil {
		_ = m.Close() // The first error is the one to report.
		return nil, err
	}
	return m, nil
}

// MaxTokens returns the length to which texts are cut, or 0 if the model declares none.
func (m *Model) MaxTokens() int { return m.encoder.maxTokens }

// Session returns the transformer, for runs on token ids. It is closed with the Model.
func (m *Model) Session() *inlay.Session { return m.encoder.session }

// Embed returns an embedding for each text, in order. It runs texts of like length together, in
// batches of a bounded size, so one call with many texts is faster than a call for each.
func (m *Model) Embed(ctx context.Context, texts []string, options Options) ([]Embedding, error) {
	prompt, err := m.config.prompt(options)
	if err != nil {
		return nil, err
	}
	cut := tokenizer.Options{MaxTokens: lowerLimit(m.MaxTokens(), options.MaxTokens)}
	skipped, err := m.unpooledTokens(prompt, cut)
	if err != nil {
		return nil, err
	}
	rows := make([]row, len(texts))
	embeddings := make([]Embedding, len(texts))
	for i, text := range texts {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		ids, err := m.tokenizer.Encode(prompt+text, cut)
		if err != nil {
			return nil, errors.WithMessagef(err, "text %d", i+1)
		}
		if len(ids) <= skipped {
			return nil, errors.Errorf("text %d has no tokens to embed", i+1)
		}
		rows[i] = row{ids, &embeddings[i]}
	}
	for _, batch := range m.encoder.batches(rows) {
		vectors, err := m.embedBatch(ctx, batch, skipped)
		if err != nil {
			return nil, err
		}
		for i, r := range batch {
			*r.result = Embedding{vectors[i], len(r.ids)}
		}
	}
	return embeddings, nil
}

func (m *Model) embedBatch(ctx context.Context, batch []row, skipped int) ([][]float32, error) {
	vectors, width, err := m.encoder.run(ctx, batch)
	if err != nil {
		return nil, err
	}
	if m.pooling != nil {
		for i, states := range vectors {
			vectors[i] = m.pooling.pool(states[:len(batch[i].ids)*width], width, skipped)
		}
	}
	for _, l := range m.head {
		if err := l.apply(ctx, vectors); err != nil {
			return nil, err
		}
	}
	for i, vector := range vectors {
		// A copy, so that one vector does not keep a whole batch alive.
		vectors[i] = slices.Clone(vector[:lowerLimit(len(vector), m.config.TruncateDim)])
	}
	return vectors, nil
}

// unpooledTokens counts those at the start of each text that the pooling leaves out.
func (m *Model) unpooledTokens(prompt string, cut tokenizer.Options) (int, error) {
	if prompt == "" || m.config.pooling.IncludePrompt {
		return 0, nil
	}
	if m.pooling == nil {
		return 0, errors.New("the folder leaves prompts out of the pooling, which this file does itself: export it with last_hidden_state")
	}
	ids, err := m.tokenizer.Encode(prompt, cut)
	if err != nil || len(ids) == 0 {
		return 0, errors.WithMessage(err, "the prompt")
	}
	// What the tokeniser puts after the prompt alone will come after the text instead.
	bare, err := m.tokenizer.Encode(prompt, tokenizer.Options{Bare: true})
	if len(bare) > 0 && bare[len(bare)-1] == ids[len(ids)-1] {
		return len(ids), err
	}
	return len(ids) - 1, err
}

func (c *config) prompt(options Options) (string, error) {
	if options.Prompt != "" && options.PromptName != "" {
		return "", errors.New("give a prompt or the name of one, not both")
	}
	prompt, known := c.Prompts[cmp.Or(options.PromptName, c.DefaultPromptName)]
	switch {
	case known || options.PromptName == "":
		return cmp.Or(options.Prompt, prompt), nil
	case len(c.Prompts) == 0:
		return "", errors.Errorf("the folder has no prompt named %q, nor any other: give the prompt's text instead", options.PromptName)
	}
	return "", errors.Errorf("the folder has no prompt named %q%s", options.PromptName, suggest.Among(options.PromptName, slices.Sorted(maps.Keys(c.Prompts))))
}

// lowerLimit takes one that is not positive to be no limit.
func lowerLimit(a, b int) int {
	if a <= 0 || b <= 0 {
		return max(a, b, 0)
	}
	return min(a, b)
}

// Close frees the model. Calls under way end with [inlay.ErrClosed], as later ones do.
func (m *Model) Close() error {
	err := m.encoder.session.Close()
	for _, l := range m.head {
		err = cmp.Or(err, l.close())
	}
	return err
}
