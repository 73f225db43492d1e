package serve

import (
	"context"
	"slices"

	"github.com/inlay/inlay/embedding"
	"github.com/inlay/inlay/serve/internal/openai"
	"github.com/inlay/inlay/serve/internal/protocol"
	"github.com/inlay/inlay/serve/internal/queue"
)

// listModels gives those that OpenAI's routes serve.
func (x *exchange) listModels() error {
	newest := slices.CompactFunc(x.serving(), func(a, b *version) bool { return a.name == b.name })
	var models []any
	for _, v := range newest {
		if v.servesText() {
			models = append(models, openai.Model(v.name, v.loaded))
		}
	}
	return x.answer(openai.List(models))
}

func (x *exchange) showModel() error {
	if err := x.find(x.r.PathValue("name"), ""); err != nil {
		return err
	}
	return x.answer(openai.Model(x.version.name, x.version.loaded))
}

func (x *exchange) embed() error {
	x.isWork = true
	body, err := x.body()
	if err != nil {
		return err
	}
	request, err := openai.DecodeEmbeddings(body)
	if err != nil {
		return err
	}
	if err := x.find(request.Model, ""); err != nil {
		return err
	}
	v := x.version
	if v.embedder == nil {
		return protocol.Invalid("model %q serves %s, and not embeddings", v.name, v.serves())
	}
	embeddings, times, err := v.texts.Do(x.r.Context(), queue.Job[[]string]{Input: request.Texts, Rows: len(request.Texts), Kind: "texts"})
	if err != nil {
		return blameText(err)
	}
	x.times = times
	for _, e := range embeddings {
		x.metrics.tokens.WithLabelValues(v.name, "prompt").Add(float64(e.Tokens))
	}
	answer, err := request.Answer(v.name, embeddings)
	if err != nil {
		return err
	}
	return x.answer(answer)
}

func (v *version) embedBatch(ctx context.Context, requests [][]string) ([][]embedding.Embedding, error) {
	all, err := v.embedder.Embed(ctx, slices.Concat(requests...), embedding.Options{})
	if err != nil {
		return nil, err
	}
	parts := make([][]embedding.Embedding, len(requests))
	for i, texts := range requests {
		parts[i], all = all[:len(texts)], all[len(texts):]
	}
	return parts, nil
}
