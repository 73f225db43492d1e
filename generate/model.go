// Package generate streams text from a language model, or from a model that translates or transcribes.
//
// [Open] takes a folder as onnxruntime-genai's builder or Hugging Face Optimum wrote it, and
// [Model.Generate] answers a [Request]. A [Stream] keeps its key/value cache from one request to the next.
package generate

import (
	"cmp"
	"context"
	"io/fs"
	"iter"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/generate/internal/chat"
	"github.com/inlay/inlay/tokenizer"
)

// Model is a folder that is ready to generate. It is safe for concurrent use.
type Model struct {
	config    *config
	tokenizer *tokenizer.Tokenizer
	// template is nil if the folder has none, or if templateErr says why it cannot be used.
	template    *chat.Template
	templateErr error
	// encoder is nil for a model that only continues its prompt.
	encoder *encoder
	decoder *decoder
}

// Open opens a model's folder. Where that holds several variants, path may name the decoder's
// file instead, such as "smollm2/onnx/model_q4.onnx". The options apply to each of the model's Sessions.
func Open(path string, options ...inlay.Option) (*Model, error) {
	folder, err := rootOf(path)
	if err != nil {
		return nil, err
	}
	m := new(Model)
	if m.config, err = readConfig(folder); err != nil {
		return nil, err
	}
	files, err := findFiles(path, m.config)
	if err != nil {
		return nil, err
	}
	if m.tokenizer, err = tokenizer.Open(folder); errors.Is(err, fs.ErrNotExist) {
		return nil, errMissing(folder, "tokenizer.json")
	} else if err != nil {
		return nil, err
	}
	m.template, m.templateErr = chat.Open(folder, m.tokenizer)
	if m.decoder, err = openDecoder(files, m.config, options); err != nil {
		return nil, err
	}
	if m.decoder.hasSource {
		if m.encoder, err = openEncoder(folder, files, m.config, options); err != nil {
			_ = m.decoder.close() // The first error is the one to report.
			return nil, err
		}
	}
	return m, nil
}

// HasChatTemplate reports whether the model takes [Request.Messages].
func (m *Model) HasChatTemplate() bool { return m.template != nil || m.templateErr != nil }

// Generate is [Stream.Generate] on a stream that lasts for this one request.
func (m *Model) Generate(ctx context.Context, request Request) iter.Seq2[Piece, error] {
	return func(yield func(Piece, error) bool) {
		stream := m.NewStream()
		defer stream.Close()
		stream.Generate(ctx, request)(yield)
	}
}

// Close frees the model. Requests under way end with [inlay.ErrClosed], as later ones do.
func (m *Model) Close() error {
	if m.encoder == nil {
		return m.decoder.close()
	}
	return cmp.Or(m.decoder.close(), m.encoder.Close())
}
