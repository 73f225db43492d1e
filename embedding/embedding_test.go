package embedding_test

import (
	"context"
	"math"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nlpodyssey/safetensors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/embedding"
	"github.com/inlay/inlay/internal/lmtest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

const (
	model       = "onnx/model.onnx"
	pooling     = "Pooling/config.json"
	transformer = "sentence_bert_config.json"
	library     = "config_sentence_transformers.json"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// changes are to the files of lmtest.Sentences. An empty one is removed.
type changes map[string]string

func (c changes) write(t *testing.T) string {
	files := lmtest.Folder{}
	for name, text := range c {
		files[name] = append([]byte(nil), text...)
	}
	folder := t.TempDir()
	require.NoError(t, lmtest.Sentences().With(files).Write(folder))
	return folder
}

func embed(t *testing.T, path string, options embedding.Options, text string) ([]float32, error) {
	m, err := embedding.Open(path)
	if err != nil {
		return nil, err
	}
	defer m.Close()
	embeddings, err := m.Embed(t.Context(), []string{text}, options)
	if err != nil {
		return nil, err
	}
	return embeddings[0].Vector, nil
}

func modules(classes ...string) string { return string(lmtest.Modules(classes...)) }

func encoderWith(change func(b *onnx.Builder)) string {
	b := lmtest.SentenceEncoder("batch", "count")
	change(b)
	return string(must(b.Bytes()))
}

// pooledInGraph adds the greatest of each feature.
func pooledInGraph(b *onnx.Builder) {
	b.NodeTo([]string{"sentence_embedding"}, "ReduceMax", onnx.Attributes{"keepdims": 0}, "last_hidden_state", b.Initializer("one", tensor.Vector[int64](1)))
	b.Output("sentence_embedding", tensor.Float32, "batch", 2)
}

func withDense(settings string) changes {
	view := func(values []float32, shape ...uint64) safetensors.TensorView {
		return must(safetensors.NewTensorView(safetensors.F32, shape, tensor.Vector(values...).Bytes()))
	}
	weights := map[string]safetensors.TensorView{"linear.weight": view([]float32{1, -2, 0.5, 0}, 2, 2), "linear.bias": view([]float32{1, 2}, 2)}
	return changes{
		"modules.json": modules("Dropout", "Dense"), "Dense/model.safetensors": string(must(safetensors.Serialize(weights, nil))),
		"Dense/config.json": `{"in_features": 2, "out_features": 2` + settings + `}`,
	}
}

// The tokens of "bga" have the features (2, 3), (7, 3) and (1, 3).
func TestWhatAFolderDeclares(t *testing.T) {
	const prompts = `{"prompts": {"query": "j", "other": "z"}, "default_prompt_name": "query"}`
	const apart = `{"pooling_mode": ["weightedmean", "cls"], "include_prompt": false}`
	for name, c := range map[string]struct {
		changes changes
		options embedding.Options
		want    []float64
	}{
		"mean":      {want: []float64{10. / 3, 3}},
		"one mode":  {changes: changes{pooling: "\ufeff{\"pooling_mode\": \"lasttoken\"}\r\n"}, want: []float64{1, 3}},
		"new modes": {changes: changes{pooling: `{"pooling_mode": ["weightedmean", "max"]}`}, want: []float64{19. / 6, 3, 7, 3}},
		"old modes": {
			changes: changes{pooling: `{"pooling_mode_mean_sqrt_len_tokens": true, "pooling_mode_max_tokens": false, "pooling_mode_cls_token": true}`},
			want:    []float64{2, 3, 10 / math.Sqrt(3), 9 / math.Sqrt(3)},
		},
		"normalised":        {changes: changes{"modules.json": modules("Normalize")}, want: []float64{10 / math.Sqrt(181), 9 / math.Sqrt(181)}},
		"dense":             {changes: withDense(""), want: []float64{math.Tanh(-5. / 3), math.Tanh(11. / 3)}},
		"residual":          {changes: withDense(`, "bias": false, "use_residual": true, "activation_function": "torch.nn.ReLU"`), want: []float64{10. / 3, 14. / 3}},
		"fewer features":    {changes: changes{library: `{"truncate_dim": 1}`}, want: []float64{10. / 3}},
		"cut":               {changes: changes{transformer: `{"max_seq_length": 2}`}, options: embedding.Options{MaxTokens: 9}, want: []float64{4.5, 2}},
		"cut by the caller": {options: embedding.Options{MaxTokens: 1}, want: []float64{2, 1}},
		"cut by positions": {
			changes: changes{transformer: "", "tokenizer_config.json": `{"model_max_length": 1e30}`, "config.json": `{"max_position_embeddings": 2}`},
			want:    []float64{4.5, 2},
		},
		"lower case":     {changes: changes{transformer: `{"do_lower_case": true}`}, options: embedding.Options{Prompt: "J"}, want: []float64{5, 4}},
		"default prompt": {changes: changes{library: prompts}, want: []float64{5, 4}},
		"named prompt":   {changes: changes{library: prompts}, options: embedding.Options{PromptName: "other"}, want: []float64{9, 4}},
		"prompt apart":   {changes: changes{library: prompts, pooling: apart}, want: []float64{29. / 9, 4, 2, 4}},
		"no modules":     {changes: changes{"modules.json": ""}, want: []float64{10. / 3, 3}},
		"decoder": {
			changes: changes{"modules.json": "", "config.json": `{"architectures": ["QwenForCausalLM"]}`, model: encoderWith(func(b *onnx.Builder) {
				b.Input("past_key_values.0.key", tensor.Float32, "batch", 2, "past", 4)
			})},
			want: []float64{1, 3},
		},
		"graph's pooling":  {changes: changes{"modules.json": "", model: encoderWith(pooledInGraph)}, want: []float64{7, 3}},
		"folder's pooling": {changes: changes{model: encoderWith(pooledInGraph)}, want: []float64{10. / 3, 3}},
		"fixed sizes":      {changes: changes{model: string(must(lmtest.SentenceEncoder(4, 7).Bytes()))}, want: []float64{10. / 3, 3}},
	} {
		got, err := embed(t, c.changes.write(t), c.options, "bga")
		require.NoError(t, err, name)
		require.Len(t, got, len(c.want), name)
		require.InDeltaSlice(t, c.want, got, 1e-6, name)
	}
}

func TestChoosingAFile(t *testing.T) {
	file := encoderWith(func(*onnx.Builder) {})
	folder := changes{model: "", "onnx/a.onnx": file, "onnx/b.onnx": "", "onnx/tokenizer.json": "{}", pooling: `{"pooling_mode": "max"}`}.write(t)
	for _, path := range []string{"", "onnx", "onnx/a.onnx"} {
		got, err := embed(t, filepath.Join(folder, path), embedding.Options{}, "bga")
		require.NoError(t, err, path)
		require.Equal(t, []float32{7, 3}, got)
	}
}

func TestRefusals(t *testing.T) {
	withoutWeights := withDense("")
	withoutWeights["Dense/model.safetensors"] = ""
	for want, c := range map[string]changes{
		"has no model.onnx":                  {model: ""},
		"has several models":                 {model: "", "a.onnx": "a", "onnx/b.onnx": "b"},
		"lacks tokenizer.json":               {"tokenizer.json": ""},
		"the folder's pooling":               {pooling: ""},
		`mode "median" is not supported`:     {pooling: `{"pooling_mode": "median"}`},
		`models.LSTM" is not supported`:      {"modules.json": modules("LSTM")},
		`"mine.Transformer" is not`:          {"modules.json": `[{"type": "mine.Transformer"}]`},
		"lists 0 modules":                    {"modules.json": "[]"},
		"leads out of the folder":            {"modules.json": strings.Replace(modules(), `"Pooling"`, `"../Pooling"`, 1)},
		"holds a SparseEncoder":              {library: `{"model_type": "SparseEncoder"}`},
		"truncation on the left":             {"tokenizer_config.json": `{"truncation_side": "left"}`},
		"a chat template":                    {transformer: `{"modality_config": {"message": {}}}`},
		`its input "pixels"`:                 {model: encoderWith(func(b *onnx.Builder) { b.Input("pixels", tensor.Float32, 1) })},
		"task feature-extraction":            {model: string(lmtest.Alphabet()["model.onnx"])},
		"lacks model.safetensors":            withoutWeights,
		`activation "torch.nn.Mish"`:         withDense(`, "activation_function": "torch.nn.Mish"`),
		"as floats of the shape [2 3]":       withDense(`, "in_features": 3`),
		"on anything but sentence_embedding": withDense(`, "module_input_name": "token_embeddings"`),
	} {
		_, err := embed(t, c.write(t), embedding.Options{}, "a")
		require.ErrorContains(t, err, want)
	}
	folder := changes{}.write(t)
	for text, want := range map[string]string{"": "text 1 has no tokens", "\xff": "text 1: the text is not valid UTF-8"} {
		_, err := embed(t, folder, embedding.Options{}, text)
		require.ErrorContains(t, err, want)
	}
	_, err := embed(t, folder, embedding.Options{PromptName: "query"}, "a")
	require.ErrorContains(t, err, `no prompt named "query"`)
}

func TestManyTextsFromManyGoroutines(t *testing.T) {
	var texts []string
	var want []embedding.Embedding
	for i := range 1000 {
		letter, length := i%26, 1+i*7%15
		texts = append(texts, strings.Repeat(string(rune('a'+letter)), length))
		want = append(want, embedding.Embedding{Vector: []float32{float32(letter + 1), float32(min(length, 10))}, Tokens: min(length, 10)})
	}
	m, err := embedding.Open(changes{pooling: `{"pooling_mode": "lasttoken"}`}.write(t))
	require.NoError(t, err)
	require.Equal(t, 10, m.MaxTokens())
	var callers sync.WaitGroup
	for first := range 4 {
		callers.Go(func() {
			got, err := m.Embed(t.Context(), texts[first:], embedding.Options{})
			assert.NoError(t, err)
			assert.Equal(t, want[first:], got)
		})
	}
	callers.Wait()

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = m.Embed(ctx, texts, embedding.Options{})
	require.ErrorIs(t, err, context.Canceled)
	require.NoError(t, m.Close())
	_, err = m.Embed(t.Context(), texts, embedding.Options{})
	require.ErrorIs(t, err, inlay.ErrClosed)
}
